"""Assembles the diff of two or more audits."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from auditor.compare.candidates import candidates
from auditor.compare.conclusion import (
    conclude,
    describe_change,
    key_rows,
    main_changes,
    newly_raised,
    unique_rows,
    with_leaks,
)
from auditor.compare.conditions import are_paired, check_comparable, conditions, population_shifts
from auditor.compare.findings import finding_changes, question_changes
from auditor.compare.grades import grade_changes
from auditor.compare.loosening import loosenings
from auditor.compare.measures import confidence_of, measure_changes
from auditor.compare.periods import inherited
from auditor.compare.requirements import requirement_changes
from auditor.compare.review import review_of, with_review_changes
from auditor.compare.sites import pooled_changes
from auditor.compare.tree import differences
from auditor.record.base import Interval
from auditor.record.changes import (
    Changes,
    Conclusion,
    CurveChange,
    History,
    KeyChange,
    Loosening,
    Trend,
    Version,
)
from auditor.record.facts import OWN_FINDING
from auditor.record.record import Record
from auditor.record.rows import Curve, Severity
from auditor.wording import capital

MOST_IN_A_RECORD = 60  # material changes that are stored with `--against`


def compare(records: Sequence[Record], places: Sequence[str] = ()) -> Changes:
    """Return the changes between the last two records and, with more than two, the history and table of them all."""
    for earlier, later in pairwise(records):
        check_comparable(earlier, later)
    old, new = records[-2:]
    paired, relaxations = are_paired(old, new), loosenings(old, new)
    measures = measure_changes(old, new, paired)
    changes = Changes(
        old=_version(old),
        new=_version(new),
        terms=new.terms,
        document=old.card.document.overridden_by(new.card.document),
        confidence=confidence_of(old, new),
        paired=paired,
        conclusion=Conclusion(headline="", tone="caution", sentences=[]),  # written last, from all the rest
        conditions=conditions(old, new),
        population=[] if paired else population_shifts(old, new),
        loosened=[Loosening(key=each.key, text=each.text) for each in relaxations],
        key_metrics=_key_metrics(new),
        compared=sum(row.p_value is not None for row in measures),
        measures=measures,
        only_old=len(old.measures_by_key) - len(measures),
        only_new=len(new.measures_by_key) - len(measures),
        requirements=requirement_changes(old, new),
        findings=finding_changes(old, new, relaxations),
        questions=question_changes(old, new),
        checks=list(differences(_statuses(old), _statuses(new))),
        card=_card_changes(old, new),
        facts=list(differences(_facts(old), _facts(new))),
        sections=list(differences(old.sections.model_dump(mode="json"), new.sections.model_dump(mode="json"))),
        curves=_curve_changes(old, new),
        grades=grade_changes(old, new),
        pooled=list(pooled_changes(old, new, measures, paired)),
        history=_history(records) if len(records) > 2 else None,
        candidates=candidates(records, places) if len(records) > 2 else None,
    )
    changes = with_review_changes(changes, review_of(old), new)
    changes = with_leaks(changes, new.replace(checks=[*new.checks, *old.checks]))
    return changes.model_copy(update={"conclusion": conclude(changes)})


def with_changes(record: Record, earlier: Record) -> Record:
    """Return the record with the part of its diff from `earlier` that the dossier's chapter shows."""
    changes = compare([earlier, record])
    rows, keys = changes.measures, changes.key_metrics
    notable = [*main_changes(rows, keys, "worse"), *main_changes(rows, keys, "better")][:MOST_IN_A_RECORD]
    kept = unique_rows([*key_rows(rows, keys), *notable])
    card = [each for each in changes.card if not each.key.startswith(("document", "appendices"))]  # a review sets these
    compact = {"measures": kept, "card": card, "sections": [], "curves": [], "leaks": {}}
    carried = {"earlier_review": review_of(earlier), "earlier_periods": inherited(earlier)}
    return record.replace(changes=changes.model_copy(update=compact | carried))


def with_later_review(record: Record) -> Record:
    """Return the record with its stored diff brought up to date with a review that was added after the run."""
    if not (record.changes and record.changes.earlier_review):
        return record
    changes = with_leaks(with_review_changes(record.changes, record.changes.earlier_review, record), record)
    document = changes.document.overridden_by(record.card.document)
    update = {"new": _version(record), "conclusion": conclude(changes), "document": document, "leaks": {}}
    return record.replace(changes=changes.model_copy(update=update))


def failures(changes: Changes, least: Severity) -> list[str]:
    """Return the reasons to fail a CI gate: new findings of severity `least` or more, losses and loosenings."""
    return [
        *(f"{each.severity.capitalize()} finding: {each.title}" for each in newly_raised(changes.findings, least)),
        *(f"{capital(describe_change(row))}." for row in main_changes(changes.measures, changes.key_metrics, "worse")),
        *(each.text for each in changes.loosened),
    ]


def _key_metrics(record: Record) -> list[str]:
    required = [row.metric for row in record.requirements]
    return list(dict.fromkeys(filter(None, [record.study.headline, *record.study.key_metrics, *required])))


def _version(record: Record) -> Version:
    return Version(
        name=record.card.model.name,
        version=record.card.model.version,
        created=record.provenance.created,
        test=record.study.sets["test"],
        serious_findings=sum(finding.is_serious for finding in record.findings),
        conclusion=record.conclusion,
    )


def _statuses(record: Record) -> dict[str, str]:
    """Return the status of each check. The validator's findings are no check's, and are compared one by one."""
    return {check.code: check.status for check in record.checks if check.code != OWN_FINDING}


def _card_changes(old: Record, new: Record) -> list[KeyChange]:
    """Return the card's changes, with additions after edits and data sheets last, so that the first matter most."""
    changes = differences(old.card.model_dump(mode="json"), new.card.model_dump(mode="json"))

    def place(change: KeyChange) -> tuple[bool, ...]:
        return (True, change.key.startswith("data."), isinstance(change.new, str)) if change.old in (None, []) else ()

    return sorted(changes, key=place)


def _facts(record: Record) -> dict[str, Any]:
    study = record.study.model_dump(mode="json", exclude={"terms"})
    return study | record.provenance.model_dump(mode="json", include={"version", "libraries", "digests"})


def _curve_changes(old: Record, new: Record) -> list[CurveChange]:
    """Return the curves that both audits have, and that differ."""

    def key(curve: Curve) -> tuple:
        return curve.name, curve.label, frozenset(curve.group.items())

    before = {key(curve): curve for curve in old.curves}
    return [CurveChange(old=was, new=now) for now in new.curves if (was := before.get(key(now))) and was != now]


def _history(records: Sequence[Record]) -> History:
    latest, trends = records[-1], []
    for metric in _key_metrics(latest):
        rows = [record.measure(metric, at=latest.cut_off(metric)) for record in records]
        if any(row and row.value is not None for row in rows):
            values = [Interval(value=row.value, low=row.low, high=row.high) if row else Interval() for row in rows]
            trends.append(Trend(metric=metric, label=latest.label(metric), values=values))
    paired = [False, *(are_paired(*pair) for pair in pairwise(records))]
    return History(versions=[_version(record) for record in records], paired=paired, trends=trends)

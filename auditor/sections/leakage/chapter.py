"""The eight kinds of leakage of Kapoor and Narayanan (2023), each as tested, declared or unknown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from auditor import wording
from auditor.record.record import Record
from auditor.record.rows import SEVERITIES, Finding, Question
from auditor.report.charts import Axis, Figure, Forest, ForestPanel, ForestRow, Heading, Span, Spans
from auditor.report.phrases import SETS
from auditor.report.prose import sentences
from auditor.sections.leakage.results import LeakageTag, LeakEffect
from auditor.wording import lower_first


@dataclass(frozen=True)
class LeakageKind:
    """One row of the dossier's table of the kinds of leakage."""

    name: str
    basis: Literal["tested", "declared", "unknown"]
    state: str  # a finding's severity, "passed", or "neutral" where nothing is known
    note: str


class _Declaration(NamedTuple):
    is_fault: bool
    note: str


@dataclass(frozen=True)
class _KindEvidence:
    name: str
    codes: Sequence[str]  # of the checks for it; the first is the one that can rule it out
    pass_note: str
    card_key: str  # that would make it known
    declared: _Declaration | None = None


_POPULATION = {
    True: _Declaration(False, "It is drawn from the population in use."),
    False: _Declaration(True, "It is not drawn from the population in use."),
}


def kinds_of_leakage(record: Record, sampling_bias: Sequence[Finding]) -> list[LeakageKind]:
    """Return a row for each kind. `sampling_bias` holds the findings that the test set is unlike the population."""
    return [_kind(record, evidence) for evidence in _evidence(record, sampling_bias)]


def _evidence(record: Record, sampling_bias: Sequence[Finding]) -> list[_KindEvidence]:
    card, entities = record.card, record.terms.entities
    validation, use, tagged = card.validation, card.deployment, record.codes_tagged

    def chosen(role: str | None, what: str) -> _Declaration | None:
        return None if role is None else _Declaration(role == "test", f"{what} on the {role} set.")

    def split(how: str) -> _Declaration | None:
        return _Declaration(False, f"The split was made {how.replace('_', ' ')}.") if how in validation.split else None

    not_later = _Declaration(False, "The model will not be used on later data.")
    the_same = _Declaration(False, f"The model will serve the same {'series' if card.columns.series else entities}.")
    serves_the_same = use.new_entities is False or (card.traits.has_series and not use.new_entities)
    return [
        _KindEvidence(
            "No separate test set",
            tagged(LeakageTag.NO_TEST_SET),
            "No sign that the model has learnt the test rows.",
            "validation.tuned_on",
            chosen(validation.tuned_on, "The model was tuned"),
        ),
        _KindEvidence(
            "Preprocessing fitted on test rows",
            tagged(LeakageTag.PREPROCESSING),
            "The fitted values match the data without the test set.",
            "validation.preprocessing_fitted_on",
            chosen(validation.preprocessing_fitted_on, "It was fitted"),
        ),
        _KindEvidence(
            "Features selected on test rows",
            (),
            "",
            "validation.features_selected_on",
            chosen(validation.features_selected_on, "They were selected"),
        ),
        _KindEvidence("Duplicates", tagged(LeakageTag.DUPLICATES), "No copies beyond chance.", "columns.features"),
        _KindEvidence(
            "Features that should not be known",
            tagged(LeakageTag.ILLEGITIMATE_FEATURES),
            "No feature gives the outcome away or names a row.",
            "columns.features",
        ),
        _KindEvidence(
            "Training on the future",
            () if use.future is False else tagged(LeakageTag.TEMPORAL),
            "The test is out-of-time: its period is later.",
            "validation.split",
            not_later if use.future is False else split("by_time"),
        ),
        _KindEvidence(
            "Dependent rows",
            () if use.new_entities is False else tagged(LeakageTag.DEPENDENT_ROWS),
            f"The sets share no {entities}.",
            "validation.split",
            the_same if serves_the_same else split("by_entity"),
        ),
        _KindEvidence(
            "A test set unlike the population",
            [finding.code for finding in sampling_bias],  # only a finding counts: a pass does not rule this kind out
            "",
            "validation.representative",
            None if validation.representative is None else _POPULATION[validation.representative],
        ),
    ]


def _kind(record: Record, evidence: _KindEvidence) -> LeakageKind:
    """Combine the evidence on one kind. A fault outranks a pass, and a test outranks a declaration."""
    name, declared = evidence.name, evidence.declared
    worst = min(record.findings_of(*evidence.codes), key=lambda each: SEVERITIES.index(each.severity), default=None)
    is_tested = worst is not None and worst.code not in record.codes_tagged(LeakageTag.DECLARED)
    if declared and declared.is_fault and not (worst and worst.is_serious and is_tested):
        return LeakageKind(name, "declared", "flagged", declared.note)
    if worst:
        return LeakageKind(name, "tested" if is_tested else "declared", worst.severity, f"{worst.title}.")
    check = record.check(evidence.codes[0]) if evidence.codes else None
    if check and check.status == "passed":
        return LeakageKind(name, "tested", "passed", evidence.pass_note)
    if question := _open_question(record, evidence):
        return LeakageKind(name, "unknown", "neutral", f"An open question: {lower_first(question.title)}")
    if declared:
        return LeakageKind(name, "declared", "passed", declared.note)
    reason = (check.reason if check and check.applies else None) or f"Give `{evidence.card_key}`."
    remedy = sentences(reason)[-1]
    return LeakageKind(name, "unknown", "neutral", remedy if remedy.startswith("Give") else reason)


def _open_question(record: Record, evidence: _KindEvidence) -> Question | None:
    """Return a question of this kind's checks or, for a kind without any, one that its card key answers."""
    asked = (
        each
        for each in record.questions
        if (each.code in evidence.codes if evidence.codes else each.answered_by == evidence.card_key)
    )
    return next(asked, None)


MAX_CATEGORY_ROWS = 2


def has_temporal_leak(record: Record) -> bool:
    return bool(record.findings_tagged(LeakageTag.TEMPORAL))


def timeline_figure(record: Record) -> Figure | None:
    """Return the period of each set on one axis; None unless two sets have comparable periods."""
    dated = {role: facts for role, facts in record.study.sets.items() if facts.period}
    kinds = {wording.is_date(ends[0]) for facts in dated.values() if (ends := facts.period)}
    if len(dated) < 2 or len(kinds) > 1:
        return None
    in_days, periods = kinds.pop(), record.sections.design.periods
    overlaps = periods.overlaps if periods and record.card.expects_future else []
    early = {each.dataset for each in overlaps if each.rows > each.ties}
    rows = [
        Span(
            SETS[role],
            ends[0] if in_days else float(ends[0]),
            ends[1] if in_days else float(ends[1]),
            text="overlaps" if role in early else "",
            tone="alert" if role in early else "main" if role == "test" else "muted",
            note=f"{facts.rows:,}",
        )
        for role, facts in dated.items()
        if (ends := facts.period)
    ]
    caption = f"The period of each set, with its number of {record.terms.cases}."
    if periods and periods.by_series:
        caption += " Each series has its own origin, so the order in time is judged within each."
    alt = "; ".join(f"{SETS[role]}: {wording.period(facts.period)}" for role, facts in dated.items())
    return Figure(Spans(rows, Axis(kind="date") if in_days else Axis("Period")), caption, f"A timeline. {alt}.")


def results_figure(record: Record) -> Figure | None:
    """Return a forest plot of the headline metric: by set, without the affected rows, and of reference models."""
    if (metric := record.study.headline) is None:
        return None
    measures = {role: record.measure(metric, dataset=role) for role in ("train", "validation", "test")}
    sets = [ForestRow(f"{SETS[role]} set", [each], f"{each.n:,}") for role, each in measures.items() if each]
    cleaned, references = _without_affected_rows(record), _references(record, metric)
    if len(sets + cleaned + references) < 2:
        return None
    rows: list[ForestRow | Heading] = [*sets]
    for heading, part in (("Test set, without", cleaned), ("A reference model", references)):
        rows += [Heading(heading), *part] if part else []
    test, label = measures["test"], record.label(metric)
    caption = f"The {label} on each set, with its interval and the number of {record.terms.cases}."
    if cleaned:
        caption += " Leaving rows out does not undo what the model has learnt from a leak; fitting it again does."
    if references:
        caption += " The reference is a quick boosted model, fitted on the training set and measured on the test set."
    chart = Forest(rows, [ForestPanel(wording.capital(label), test.value if test else None)])
    return Figure(chart, caption, f"The {label} on each set, and without the rows or features that leak.")


def _without_affected_rows(record: Record) -> list[ForestRow]:
    found, card, total = record.sections.design, record.card, record.study.sets["test"].rows
    parts = (
        ("copied rows", found.copied_rows),
        (f"shared {record.terms.entities}", found.shared_entities if card.expects_new_entities else None),
        ("rows that are too early", found.periods if card.expects_future else None),
    )

    def row(name: str, effect: LeakEffect, affected: int | None = None) -> ForestRow:
        return ForestRow(name, [effect.others], "" if affected is None else f"{total - affected:,}")

    rows = [
        row(name if each.against == "train" else f"{name} (validation)", each.effect, each.rows)
        for name, part in parts
        if part
        for each in part.overlaps
        if each.effect
    ]
    leaks = found.giveaways.giveaways if found.giveaways else []
    rows += [
        row(f"rows where {each.within or each.columns[0]} {each.condition}", each.effect)
        for each in leaks
        if each.stands_out and each.effect
    ][:MAX_CATEGORY_ROWS]
    if len(rows) > 1 and (clean := found.without_leaks) and clean.effect:
        rows.append(row("all of these", clean.effect, clean.affected))
    return rows


def _references(record: Record, metric: str) -> list[ForestRow]:
    found = record.sections.design
    fit = found.fit  # a reference model that cannot read a feature, such as text, does not have the same ones
    comparison = fit.reference if fit and fit.metric == metric and not fit.reference_limits.unread else None
    results = {
        "with the same features": comparison.second if comparison else None,
        "without those known too late": found.late.reference_without if found.late else None,
        "without those that leak": found.giveaways.reference_without if found.giveaways else None,
    }
    return [ForestRow(name, [each]) for name, each in results.items() if each]

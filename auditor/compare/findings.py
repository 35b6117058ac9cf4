"""Classifies findings and questions as new, remaining or resolved. Resolved means shown to be better."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from auditor import wording
from auditor.card.policy import Policy
from auditor.compare.conditions import are_paired
from auditor.compare.loosening import Relaxation, features_are_gone
from auditor.compare.measures import confidence_of, gains, stored_estimates
from auditor.compare.requirements import combined_requirements, rules_of
from auditor.compare.thresholds import MIN_RESOLVING_SHARE
from auditor.policy.declared import lookup
from auditor.record.changes import FindingChange, FindingChanges, QuestionChange, QuestionChanges
from auditor.record.record import Record
from auditor.record.rows import Basis, Check, Finding, Measure, Question, Subject
from auditor.record.tags import Tag
from auditor.stats.estimates import Estimates, difference
from auditor.stats.significance import ALPHA
from auditor.wording import capital

FindingOrQuestion = Finding | Question
CARD_KEY = re.compile(r"`(\w+\.[\w.]+)")
RANGE = re.compile(r"\b(to|over|under|below|above|least|most|than)\b|[<>≤≥]")


def finding_changes(old: Record, new: Record, relaxations: list[Relaxation]) -> FindingChanges:
    """Classify the findings. One that is no longer raised remains, unless it is shown to be fixed.

    `compare.review` classifies the validator's own afresh.
    """
    earlier = matched(old.findings, new.findings, new)
    fresh, remaining = [], []
    for at, finding in enumerate(new.findings):
        if at in earlier:
            was = old.findings[earlier[at]]
            severity = None if was.severity == finding.severity else was.severity
            remaining.append(_finding_change(finding, old_severity=severity, was_waived=was.waiver is not None))
        else:
            fresh.append(_finding_change(finding, note=_why_not_worse(finding, old, new)))
    gone = [
        _finding_change(finding, note=_why_unresolved(finding, old, new, relaxations), waiver=None)
        for at, finding in enumerate(old.findings)
        if at not in earlier.values()
    ]
    unresolved = [finding for finding in gone if finding.note]
    return FindingChanges.of(fresh, remaining, [each for each in gone if not each.note], unresolved)


def _finding_change(finding: Finding, **more: object) -> FindingChange:
    return FindingChange.model_validate(dict(finding) | more)


def _why_not_worse(finding: Finding, old: Record, new: Record) -> str | None:
    """Return why a new finding is no sign that the model got worse; None if it may be one."""
    if not ((was := old.check(finding.code)) and was.was_made):
        return "The earlier audit did not make this check."
    if moves := movements(basis_of(finding, new.check(finding.code), new), old, new, are_paired(old, new)):
        is_worse = any(each.direction for each in moves)
        return None if is_worse else f"It is not clearly worse than before: {moves[0].text}."
    if any(each.code == finding.code and overlaps(finding, each, new) for each in old.questions):
        return "The earlier audit raised it as a question."
    return "It was already close to its limit." if _is_near_limit(finding, was, new) else None


def _why_unresolved(finding: Finding, old: Record, new: Record, relaxations: list[Relaxation]) -> str | None:
    """Return why a finding that is no longer raised is not shown to be fixed, or None if it is."""
    was, now = old.check(finding.code), new.check(finding.code)
    if was and (hiding := next((each for each in relaxations if each.hides(finding, was)), None)):
        return hiding.text
    if was and features_are_gone(finding, was, old, new):
        return None
    if now is None:
        return "The new audit does not have its check."
    if Tag.REQUIREMENT in now.tags:
        return _why_unmet(finding, old, new)
    asked = [each for each in new.questions if each.code == finding.code]
    if question := next((each for each in asked if overlaps(finding, each, new)), None):
        return f"It is now a question: {question.title}"
    if not now.was_made or (now.status == "inconclusive" and not asked):
        state = "is inconclusive" if now.was_made else "was not made"
        return f"Its check {state}. {now.reason or ''}".strip()
    return _why_not_covered(finding, old, new) or _why_not_better(finding, old, new, now)


def _why_not_better(finding: Finding, old: Record, new: Record, now: Check) -> str | None:
    """Return why the evidence shows no improvement, or None if it does.

    The finding's measures must be significantly better. If it has none, the check must pass by a wide margin, and the
    inputs must have changed.
    """
    if basis := basis_of(finding, old.check(finding.code), old):
        moves = sorted(movements(basis, old, new, are_paired(old, new)))
        if not moves:
            return "The new audit lacks the measure that it rests on."
        is_better = moves[-1].direction > 0 and moves[0].direction >= 0
        return None if is_better else f"{capital(moves[0].text)}, which is not clearly better."
    if _is_near_limit(finding, now, new):
        return "It is only just under its limit."
    if _inputs(old) == _inputs(new):
        return "The model and the data are the same, so chance or the tool made it go."
    if now.limit and now.near_limit is None and finding.severity != "high" and Tag.LEAK not in now.tags:
        return "The new audit does not record how far under its limit it is."
    return None


def _is_near_limit(finding: Finding, check: Check, new: Record) -> bool:
    return any(overlaps(finding, each, new) for each in check.near_limit or ())


def _inputs(record: Record) -> tuple[object, ...]:
    """Return everything whose change could fix a fault. Results stand in for a model that has no digest."""
    card = record.card.model_dump(exclude={"model": {"name", "version"}, "evaluation": {"seed", "confidence"}})
    card = {key: value for key, value in card.items() if key not in ("document", "appendices")}
    digests = {name: digest for name, digest in record.provenance.digests.items() if name != "card"}
    results = [row.value for row in record.measures if row.is_plain and not row.group]
    return card, digests, results, rules_of(record).model_dump(include=set(Policy.RULES))


def _why_unmet(finding: Finding, old: Record, new: Record) -> str | None:
    """Return why a requirement is still open, or None if the new results meet the old limit."""
    after = combined_requirements(new)
    for key, was in combined_requirements(old).items():
        if was.raised(finding):
            if (now := after.get(key)) is None:
                return "The requirement was dropped."
            if was.is_met_by(now):
                return _why_not_covered(finding, old, new)
            if now.is_looser_than(was):
                return f"The requirement was eased from {was.limit} to {now.limit}."
    return "The requirement is not shown to be met."


def _why_not_covered(finding: Finding, old: Record, new: Record) -> str | None:
    """Return a reason if the finding's group or set is absent from the new audit, so that the check missed it."""

    def has_group(record: Record) -> bool:
        return any(row.group == finding.group and row.value is not None for row in record.measures)

    if finding.group and has_group(old) and not has_group(new):
        return "The new audit has no results for its group."
    lost = [role for role in old.study.sets if role not in new.study.sets and role in (finding.dataset + finding.about)]
    return f"The new audit has no {lost[0]} set." if lost else None


def question_changes(old: Record, new: Record) -> QuestionChanges:
    """Classify the questions of two audits. One that is no longer asked remains, unless the new card answers it."""
    earlier = matched(old.questions, new.questions, new)
    now = [QuestionChange(**dict(each)) for each in new.questions]
    remaining, answered = [each for at, each in enumerate(now) if at in earlier], list[QuestionChange]()
    for question in (each for at, each in enumerate(old.questions) if at not in earlier.values()):
        is_answered, note = _fate(question, old, new)
        (answered if is_answered else remaining).append(QuestionChange(**dict(question), note=note))
    fresh = [each for at, each in enumerate(now) if at not in earlier]
    return QuestionChanges(new=fresh, answered=answered, remaining=remaining)


def _fate(question: Question, old: Record, new: Record) -> tuple[bool, str]:
    """Return whether a question that is no longer asked was answered, and what became of it."""
    if not ((check := new.check(question.code)) and check.was_made):
        return False, "The new audit did not make its check."
    keys = [question.answered_by, *CARD_KEY.findall(question.message)]  # the message may offer another
    key = next((each for each in keys if _is_newly_declared(each, old, new)), None)
    if any(overlaps(question, each, new) for each in new.findings_of(question.code)):
        return key is not None, "It is now a finding."
    if key is None:
        return False, f"It is no longer asked, but the card gives no new answer under {question.answered_by}."
    return True, f"The card now declares {key}."


def _is_newly_declared(key: str, old: Record, new: Record) -> bool:
    """Return whether the new card fills in a key that the old one left out, or turns a no into a yes."""

    def value(record: Record) -> object:
        if key == "columns.known_after_prediction" and (late := record.sections.design.late) and late.declared:
            return record.card.columns.known_after_prediction  # an empty list is an answer here
        return lookup(record.card, key)

    return not value(old) and value(new) not in (None, value(old))


class Movement(NamedTuple):
    direction: int  # 1 if significantly better, -1 if significantly worse, otherwise 0
    text: str  # such as "the gap in recall went from 0.155 to 0.173"


def movements(basis: list[Basis], old: Record, new: Record, paired: bool) -> list[Movement]:
    """Return the movement of each measure that both audits have, with Bonferroni's correction for their number."""
    found = (_movement(each, old, new, paired, ALPHA / len(basis)) for each in basis)
    return [each for each in found if each]


def basis_of(finding: Finding, check: Check | None, record: Record) -> list[Basis]:
    """Return the measures that a finding rests on, and that the record holds.

    Version 0.2.0 did not store them. For its subgroup and calibration findings they are inferred from the text.
    """
    basis = finding.basis
    if not basis and check and check.near_limit is None and check.section in ("subgroups", "calibration"):
        text = f"{finding.title} {finding.message}".casefold()
        named = [name for name, facts in record.metrics.items() if facts.label.casefold() in text]
        if "calibration" in check.section + check.code:
            named += [name for name, facts in record.metrics.items() if facts.ideal is not None and name not in named]
        if check.section == "calibration":
            basis = [Basis(metric=name) for name in named]
        elif finding.group:
            basis = [Basis(metric=name, group=finding.group, versus={}) for name in named]
    return [each for each in basis if _rows(each, record)]


def _rows(basis: Basis, record: Record) -> list[Measure]:
    """Return the measure and, for a gap, its reference. Return none unless all have an interval."""
    place = basis.model_dump(include={"dataset", "at", "scenario"})
    groups = [basis.group] if basis.versus is None else [basis.group, basis.versus]
    rows = [row for group in groups if (row := record.measure(basis.metric, group=group, **place))]
    return rows if len(rows) == len(groups) and all(row.low is not None for row in rows) else []


@np.errstate(all="ignore")
def _movement(basis: Basis, old: Record, new: Record, paired: bool, level: float) -> Movement | None:
    before, after = _rows(basis, old), _rows(basis, new)
    if not (before and after):
        return None
    was, now = (_estimate(record, rows, confidence_of(old, new)) for record, rows in ((old, before), (new, after)))
    if not (paired and basis.dataset == "test"):
        was = replace(was, draws=np.broadcast_to(was.value, was.draws.shape))
    facts, what = new.metrics[basis.metric], new.label(basis.metric, basis.at)
    if basis.versus is not None:
        facts, what = facts.model_copy(update={"better": None, "ideal": 0}), f"gap in {what}"
    moved = difference(now, was)
    if not facts.sign and facts.ideal is None:  # its check knows the good direction, and no longer flags it
        gain, p_value = abs(moved.value[0]), moved.p_value()[0]
    else:
        (gain,), (p_value,) = gains(was, now, moved, [facts])
    least = 0 if facts.ideal is None else MIN_RESOLVING_SHARE * abs(was.value[0] - facts.ideal)
    direction = int(np.sign(gain)) if p_value < level and abs(gain) > least else 0
    sign = 1 if basis.versus is None or was.value[0] >= 0 else -1
    first, second = (wording.number(wording.three_digits(sign * each.value[0])) for each in (was, now))
    went = f"stayed at {first}" if first == second else f"went from {first} to {second}"
    return Movement(direction, f"the {what} {went}")


def _estimate(record: Record, rows: list[Measure], confidence: float) -> Estimates:
    """Return the estimate of one measure, or of the gap between two."""
    each = stored_estimates(record, rows, [True] * len(rows), confidence)
    return each if len(rows) == 1 else difference(each[0], each[1])


def matched(old: Sequence[FindingOrQuestion], new: Sequence[FindingOrQuestion], record: Record) -> dict[int, int]:
    """Map the index of each new item to that of its match among the old. Exact matches are assigned first."""
    earlier: dict[int, int] = {}
    free = dict(enumerate(old))
    for test in (_is_same, lambda was, now: _is_similar(was, now, record)):
        for at, now in enumerate(new):
            candidates = (place for place, was in free.items() if was.code == now.code and test(was, now))
            if at not in earlier and (place := next(candidates, None)) is not None:
                earlier[at] = place
                del free[place]
    return earlier


def _is_same(was: FindingOrQuestion, now: FindingOrQuestion) -> bool:
    return (was.about, set(was.columns), was.group) == (now.about, set(now.columns), now.group)


def _is_similar(was: FindingOrQuestion, now: FindingOrQuestion | Subject, record: Record) -> bool:
    """Return whether two subjects differ only in some columns, a requirement's worst group, or a range's bounds."""
    if (was.columns or now.columns) and not set(was.columns) & set(now.columns):
        return False
    if was.code in record.codes_tagged(Tag.REQUIREMENT):
        return was.about == now.about
    return _subject(was) == _subject(now)


def overlaps(was: FindingOrQuestion, now: FindingOrQuestion | Subject, record: Record) -> bool:
    """Return whether two may be about the same fault: their columns intersect and their groups do not conflict."""
    if _is_similar(was, now, record):
        return True
    shares_columns = not (was.columns and now.columns) or bool(set(was.columns) & set(now.columns))
    return shares_columns and all(now.group.get(column, value) == value for column, value in was.group.items())


def _subject(raised: FindingOrQuestion | Subject) -> list[str]:
    parts = [raised.about, *(f"{column} {value}" for column, value in sorted(raised.group.items()))]
    return [_mask_bounds(part) for part in parts]


def _mask_bounds(text: str) -> str:
    """Mask the numbers in a range, as in "age over #". A bare number is a category, and is kept."""
    return re.sub(r"(?<!\w)[-−]?\d[\d.,]*", "#", text) if RANGE.search(text) else text

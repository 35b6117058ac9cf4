"""Classifies findings and questions as new, remaining or resolved. Resolved means shown to be better."""

from auditor.compare.conditions import are_paired
from auditor.compare.evidence import basis_of, movements
from auditor.compare.loosening import Relaxation, features_are_gone
from auditor.compare.matching import matched, overlaps
from auditor.compare.requirements import combined_requirements
from auditor.record.changes import FindingChange, FindingChanges, QuestionChange, QuestionChanges
from auditor.record.facts import OWN_FINDING
from auditor.record.record import Record
from auditor.record.rows import Check, Finding, Question
from auditor.record.tags import Tag
from auditor.wording import capital


def finding_changes(old: Record, new: Record, relaxations: list[Relaxation]) -> FindingChanges:
    """Classify the findings. One that is no longer raised remains, unless it is shown to be fixed."""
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
    return FindingChanges(
        new=fresh,
        remaining=[*remaining, *unresolved],
        changed=[finding for finding in remaining if finding.old_severity],
        waived=[finding for finding in (*fresh, *remaining) if finding.waiver],
        resolved=[finding for finding in gone if not finding.note],
        unresolved=unresolved,
    )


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
    if finding.code == OWN_FINDING:  # only the validator can close it, by taking it out of the policy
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
    digests = {name: digest for name, digest in record.provenance.digests.items() if name != "card"}
    results = [row.value for row in record.measures if row.is_plain and not row.group]
    return card, digests, results, record.policy and record.policy.rules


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
    """Classify the questions of two audits as new, answered or remaining."""
    earlier = matched(old.questions, new.questions, new)
    now = [QuestionChange(**dict(each)) for each in new.questions]
    remaining, answered = [each for at, each in enumerate(now) if at in earlier], []
    for question in (each for at, each in enumerate(old.questions) if at not in earlier.values()):
        if (check := new.check(question.code)) and check.was_made:
            answered.append(QuestionChange(**dict(question), note=_how_answered(question, new)))
        else:
            remaining.append(QuestionChange(**dict(question), note="The new audit did not make its check."))
    fresh = [each for at, each in enumerate(now) if at not in earlier]
    return QuestionChanges(new=fresh, answered=answered, remaining=remaining)


def _how_answered(question: Question, new: Record) -> str:
    is_finding = any(overlaps(question, each, new) for each in new.findings_of(question.code))
    return "It is now a finding." if is_finding else "The new audit no longer asks it."

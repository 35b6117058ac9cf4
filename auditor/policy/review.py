"""Adds to a finished record what only the policy can: its own findings, and its waivers."""

from collections.abc import Iterator
from datetime import date
from operator import attrgetter

from auditor import wording
from auditor.card.policy import Policy, Waiver
from auditor.card.schema import Card
from auditor.card.shape import loosely
from auditor.policy.declared import lookup, undeclared
from auditor.policy.governed import GovernedCard
from auditor.policy.register import stated
from auditor.record.base import Group
from auditor.record.facts import OWN_FINDING, REVIEW, UNDECLARED, AppliedPolicy
from auditor.record.record import Record
from auditor.record.rows import SEVERITIES, Check, Finding, failing
from auditor.record.tags import Tag

EXPIRY = attrgetter("expires")
QUESTIONS = {
    UNDECLARED: "Does the card declare all that the policy requires?",
    OWN_FINDING: "Is the validator’s own review free of findings?",
}
EXPLANATIONS = {
    UNDECLARED: "With `--policy`, each of its `required_declarations` that the card leaves out is a finding.",
    OWN_FINDING: "With `--policy`, each of its `findings` is reported, and counts like any other.",
}


def reviewed(record: Record, card_file: GovernedCard) -> Record:
    """Return the record with the policy's own checks, findings and waivers. Waived findings come last."""
    if card_file.policy is None:
        return record
    policy, written = card_file.policy.content, card_file.written.card
    raised = {UNDECLARED: _undeclared(record, written, policy)} if policy.required_declarations else {}
    if policy.findings:
        raised[OWN_FINDING] = [stated(each) for each in policy.findings if each.status == "open"]
    checks = [
        Check(code=code, section=REVIEW, question=QUESTIONS[code], status="flagged" if found else "passed")
        for code, found in raised.items()
    ]
    applied = AppliedPolicy(
        rules=policy,
        digest=card_file.policy.digest,
        first_requirement=len(written.requirements),
        overruled=_overruled(written, record.card),
        opinion=policy.opinion,
        signed=[each for each in policy.sign_off if each.version in (None, written.model.version)],
    )
    findings = [*record.findings, *(finding for found in raised.values() for finding in found)]
    return _waived(record.replace(policy=applied, checks=[*record.checks, *checks], findings=findings), policy.waivers)


def covers(waiver: Waiver, finding: Finding, group: Group) -> bool:
    """Return whether a waiver is about this finding in this group, whatever its date."""
    columns = set(map(loosely, finding.columns))
    return (
        waiver.code == finding.code
        and (not waiver.group or _folded(waiver.group) == _folded(group))
        and (not waiver.columns or (bool(columns) and columns <= set(map(loosely, waiver.columns))))
        and (waiver.about is None or loosely(waiver.about) in (loosely(finding.about), loosely(finding.title)))
    )


def _folded(group: Group) -> Group:
    return {loosely(column): value for column, value in group.items()}


def _undeclared(record: Record, card: Card, policy: Policy) -> list[Finding]:
    """Return one finding for each key that the policy names, so that a waiver of one never covers another."""
    missing = {key: undeclared(card, [key], record.study.sets) for key in map(loosely, policy.required_declarations)}
    return [
        Finding(
            code=UNDECLARED,
            severity=policy.undeclared_severity,
            title=f"The card does not declare {wording.listed(keys, most=3)}",
            message="The policy requires it, and only the model’s owners can supply it.",
            advice=f"Add {wording.listed((f'`{each}`' for each in keys), most=10)} to the card.",
            about=key,
        )
        for key, keys in missing.items()
        if keys
    ]


def _overruled(written: Card, in_force: Card) -> dict[str, float]:
    asked = {f"limits.{code}": limit for code, limit in written.limits.items() if limit != in_force.limits[code]}
    keys = ("evaluation.confidence", "evaluation.season")
    return asked | {key: lookup(written, key) for key in keys if lookup(written, key) != lookup(in_force, key)}


def _waived(record: Record, waivers: list[Waiver]) -> Record:
    findings, excused = [], set()
    for finding, index, groups in _with_groups(record):
        waiver = _waiver_of(finding, groups, waivers, record.provenance.created)
        expired = None if waiver else _waiver_of(finding, groups, waivers, date.min)
        findings.append(finding.model_copy(update={"waiver": waiver, "expired_waiver": expired}))
        if waiver:
            excused.add(index)
    requirements = [
        row.model_copy(update={"waived": row.index in excused and row.status == "not_met"})
        for row in record.requirements
    ]
    findings.sort(key=lambda finding: (finding.waiver is not None, SEVERITIES.index(finding.severity)))
    return record.replace(findings=findings, requirements=requirements)


def _with_groups(record: Record) -> Iterator[tuple[Finding, int | None, list[Group]]]:
    """Yield each finding, its requirement if it has one, and all the groups that it speaks for.

    A requirement that fails makes one finding, in the order of the requirements, however many groups fail it.
    """
    failed = failing(record.requirements)
    indices = iter(dict.fromkeys(row.index for row in failed))
    unmet = record.codes_tagged(Tag.REQUIREMENT)
    for finding in record.findings:
        index = next(indices, None) if finding.code in unmet else None
        yield finding, index, [row.group for row in failed if row.index == index] or [finding.group]


def _waiver_of(finding: Finding, groups: list[Group], waivers: list[Waiver], day: date) -> Waiver | None:
    """Return the waiver that expires first, if every group has one that holds on the day."""
    holding = sorted((waiver for waiver in waivers if waiver.expires >= day), key=EXPIRY, reverse=True)
    longest = [next((waiver for waiver in holding if covers(waiver, finding, group)), None) for group in groups]
    return min(filter(None, longest), key=EXPIRY) if all(longest) else None

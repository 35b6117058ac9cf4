"""Adds to a finished record what only the policy can: its own findings, and its waivers."""

from collections.abc import Iterator
from datetime import date
from operator import attrgetter

from auditor import wording
from auditor.card.policy import OwnFinding, Policy, Waiver
from auditor.card.read import digest_of
from auditor.card.schema import Card
from auditor.card.shape import loosely
from auditor.policy.declared import EVERY_SET, lookup, undeclared
from auditor.policy.governed import GovernedCard
from auditor.policy.register import adopted, covers, register_row, stated
from auditor.policy.standing import why_not_held, why_not_signed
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
    OWN_FINDING: "With `--policy`, each of its open `findings` is reported, and counts like any other.",
}


def reviewed(record: Record, card_file: GovernedCard) -> Record:
    """Return a new record with the policy's own checks, findings and waivers."""
    if card_file.policy is None:
        return record
    policy, written = card_file.policy.content, card_file.written.card
    if policy.required_declarations:
        record = _with_check(record, UNDECLARED, _undeclared(record, written, policy))
    applied = AppliedPolicy(
        rules=policy,
        digest=card_file.policy.digest,
        first_requirement=len(written.requirements),
        overruled=_overruled(written, record.card),
    )
    return with_review(record.replace(policy=applied), policy)


def with_review(record: Record, policy: Policy) -> Record:
    """Return the record with the policy's register and waivers, in place of any that it has."""
    applied = record.policy or AppliedPolicy(rules=policy, digest="", first_requirement=len(record.card.requirements))
    found = [each for each in record.findings if each.code != OWN_FINDING]
    adopters = [next((entry.id for entry in policy.findings if adopted(entry, [each])), None) for each in found]
    record = record.replace(
        policy=applied.model_copy(update={"rules": policy, "digest": digest_of(policy)}),
        checks=[check for check in record.checks if check.code != OWN_FINDING],
        findings=[each.model_copy(update={"id": id}) for each, id in zip(found, adopters, strict=True)],
    )
    if policy.findings:
        record = _with_check(record, OWN_FINDING, [stated(each) for each in policy.findings if _counts(each, record)])
    return _waived(record, policy.waivers)


def with_standing(record: Record) -> Record:
    """Return the record with those of its policy's opinion and sign-offs that were given for it."""
    if record.policy is None:
        return record
    rules = record.policy.rules
    standing = {
        "signed": [each for each in rules.sign_off if not why_not_signed(each, record)],
        "opinion": None if rules.opinion and why_not_held(rules.opinion, rules, record) else rules.opinion,
    }
    return record.replace(policy=record.policy.model_copy(update=standing))


def _counts(entry: OwnFinding, record: Record) -> bool:
    """Return whether an entry is a finding of its own: it is open, and adopts none that is as severe."""
    if found := adopted(entry, record.findings):
        # Closing it by hand does not make a fault that is still found any milder.
        return all(SEVERITIES.index(entry.severity) < SEVERITIES.index(each.severity) for each in found)
    return register_row(entry, record).is_open


def _with_check(record: Record, code: str, found: list[Finding]) -> Record:
    check = Check(code=code, section=REVIEW, question=QUESTIONS[code], status="flagged" if found else "passed")
    return record.replace(checks=[*record.checks, check], findings=[*record.findings, *found])


def _undeclared(record: Record, card: Card, policy: Policy) -> list[Finding]:
    """Return one finding for each key that the policy names, so that a waiver of one never covers another."""
    missing = {key: undeclared(card, [key], record.study.sets) for key in map(loosely, policy.required_declarations)}
    return [
        Finding(
            code=UNDECLARED,
            severity=policy.undeclared_severity,
            title=f"The card does not declare {_in_words(keys)}",
            message="The policy requires it, and only the model’s owners can supply it.",
            advice=f"Add {wording.listed((f'`{each}`' for each in keys), most=10)} to the card.",
            about=key,
        )
        for key, keys in missing.items()
        if keys
    ]


def _in_words(keys: list[str]) -> str:
    """Return card keys as a reader would say them: "its oversight (review and override)", "its test data (source)"."""
    topics: dict[str, list[str]] = {}
    for key in keys:
        *parents, name = (wording.spaced(step) for step in key.split(".") if step != EVERY_SET)
        topic = " ".join(reversed(parents)).replace("train data", "training data")
        topics.setdefault(topic or name, []).extend([name] if topic else [])
    named = (f"{topic} ({wording.listed(names, most=3)})" if names else topic for topic, names in topics.items())
    return f"its {wording.listed(named, most=3)}"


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
    findings.sort(key=_place)
    return record.replace(findings=findings, requirements=requirements)


def _place(finding: Finding) -> tuple:
    """Return a sort key. The order of waived findings does not depend on which of them was waived first."""
    among_waived = (finding.code, finding.title, finding.message) if finding.waiver else ()
    return finding.waiver is not None, SEVERITIES.index(finding.severity), among_waived


def _with_groups(record: Record) -> Iterator[tuple[Finding, int | None, list[Group]]]:
    """Yield each finding, its requirement if it has one, and all the groups that it speaks for.

    A requirement that fails makes one finding, however many groups fail it. Those of 0.2.0 do not name their
    requirement, and are in the order of the requirements, the waived ones last.
    """
    failed = failing(record.requirements)
    indices = iter(dict.fromkeys(row.index for row in sorted(failed, key=attrgetter("waived"))))
    unmet = record.codes_tagged(Tag.REQUIREMENT)
    for finding in record.findings:
        index = finding.requirement
        if index is None and finding.code in unmet:
            index = next(indices, None)
        yield finding, index, [row.group for row in failed if row.index == index] or [finding.group]


def _waiver_of(finding: Finding, groups: list[Group], waivers: list[Waiver], day: date) -> Waiver | None:
    """Return the waiver that expires first, if every group has one that holds on the day."""
    holding = sorted((waiver for waiver in waivers if waiver.expires >= day), key=EXPIRY, reverse=True)
    longest = [next((waiver for waiver in holding if covers(waiver, finding, group)), None) for group in groups]
    return min(filter(None, longest), key=EXPIRY) if all(longest) else None

"""Adds a review to a stored audit, without its model or its data."""

from collections.abc import Iterator

from auditor.card.base import Names
from auditor.card.policy import Policy
from auditor.compare.changes import with_later_review
from auditor.errors import InputError, nearest
from auditor.policy.files import Policies, PolicyFiles, merged, read_policies, unmet
from auditor.policy.governed import with_presentation
from auditor.policy.review import with_review, with_standing
from auditor.record.facts import OWN_FINDING, UNDECLARED
from auditor.record.key_use import unused_keys
from auditor.record.record import Record
from auditor.report.causes import group_by_cause
from auditor.report.conclusion import conclude

RUN_AGAIN = (
    "the audit was not run with this rule, and a review can neither add one nor change one. "
    "Leave it out, or audit again with `auditor run CARD --policy FILE`."
)


def add_review(record: Record, policy: Policies) -> Record:
    """Return the record as if it had been run with these files after its own policy. No measurement changes."""
    if (files := read_policies(policy)) is None:
        return record
    stored = record.policy.rules if record.policy else Policy()
    if mistakes := [*files.mistakes, *_new_rules(files, record), *_unknown_checks(files, record)]:
        raise InputError(*mistakes)
    review = files.content.model_dump(exclude=set(Policy.RULES), exclude_unset=True)
    rules = merged(stored, Policy.model_validate(review))
    result = with_review(record.replace(card=with_presentation(record.card, rules)), rules)
    if _weighed(result) != _weighed(record):  # or else the filed verdict stays, word for word
        result = result.replace(conclusion=conclude(result))
    if result.card != record.card:
        result = result.replace(unused_keys=unused_keys(result.card, result))
    return with_standing(with_later_review(result))


def _weighed(record: Record) -> tuple[list[tuple[str, str, bool]], list[list[int]]]:
    """Return what a review can change of the conclusion: the findings, and which of them are told as one."""
    causes = [each.numbers for each in group_by_cause(record.findings, record)]
    return [(each.title, each.severity, bool(each.waiver)) for each in record.findings], causes


def _new_rules(files: PolicyFiles, record: Record) -> Iterator[str]:
    """Yield a refusal of each rule that is not among those of the run."""
    stored = record.policy.rules if record.policy else Policy()
    in_force = stored.model_copy(update={"confidence": record.provenance.confidence})
    asked = Policy.model_validate(files.content.model_dump(exclude_defaults=True))
    keys = list(unmet(asked, in_force, Policy.RULES))
    for at, name in enumerate(asked.appendices):
        if name == "local_law_144" and name not in record.card.appendices:  # it has impact ratios measured
            keys.append(("appendices", at))
    yield from (files.problem(key, RUN_AGAIN) for key in keys)


def _unknown_checks(files: PolicyFiles, record: Record) -> Iterator[str]:
    known = [*(check.code for check in record.checks), UNDECLARED, OWN_FINDING]
    for key, code in files.references(Names.CHECK):
        if code not in known and key[0] != "limits":
            yield files.problem(key, f"the audit has no check '{code}'. {nearest(code, known)}")

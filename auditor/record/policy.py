"""The policy under which an audit was made."""

from auditor.card.policy import Policy, SignOff
from auditor.record.base import Part

REVIEW = "review"  # the section of the policy's own checks
UNDECLARED = "missing-declaration"
OWN_FINDING = "validator-finding"


class AppliedPolicy(Part):
    """The record's card is the one in force: it has the policy's requirements after its own, and the tighter limits."""

    rules: Policy
    digest: str
    first_requirement: int  # the requirements from this index on are the policy's
    overruled: dict[str, float] = {}  # what the card asked for and did not get, by card key
    signed: list[SignOff] = []  # the sign-offs that are not for some other version of the model

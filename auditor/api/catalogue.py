"""Every check that an audit can make, as `auditor checks` and the manual describe them."""

from typing import NamedTuple

from auditor.policy.review import EXPLANATIONS, QUESTIONS
from auditor.record.facts import REVIEW
from auditor.sections.catalogue import CHECKS


class CheckEntry(NamedTuple):
    code: str
    section: str
    question: str
    explanation: str
    limit: float | None = None


def catalogue() -> list[CheckEntry]:
    """Return the sections' checks, and then a policy's."""
    own = [CheckEntry(rule.code, rule.section, rule.question, rule.explanation, rule.limit) for rule in CHECKS]
    return own + [CheckEntry(code, REVIEW, question, EXPLANATIONS[code]) for code, question in QUESTIONS.items()]

"""The findings that let the answers into the test, and so flatter a score, as they are named inside a sentence."""

from collections.abc import Iterable

from auditor.record.facts import Terms
from auditor.record.rows import Finding

LEAKS = {
    "duplicate-rows": "copied rows",
    "entity-overlap": "{entities} shared with training",
    "time-overlap": "overlapping periods",
    "horizon-gap": "too short a gap before the test",
    "target-leakage": "a feature that gives the outcome away",
    "late-feature": "a feature that is known too late",
    "identifier-feature": "an identifier among the features",
    "preprocessing-leakage": "preprocessing that saw the test rows",
    "trained-on-test": "fitting on the test rows",
    "tuned-on-test": "choices made on the test set",
    "reused-test-set": "repeated use of the test set",
}


def leak_codes(findings: Iterable[Finding]) -> list[str]:
    """Of the serious leaks among these findings, each once."""
    return list(dict.fromkeys(each.code for each in findings if each.code in LEAKS and each.is_serious))


def leak_names(codes: Iterable[str], terms: Terms) -> list[str]:
    return [LEAKS[code].format(entities=terms.entities) for code in codes]

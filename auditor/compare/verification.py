"""Holds a stored audit against a fresh one of the inputs that it is said to describe."""

from dataclasses import dataclass
from math import isclose
from typing import Any

from auditor.compare.tree import differences
from auditor.record.changes import KeyChange
from auditor.record.record import Record

CLOSE = 2e-5  # relative; figures keep six digits, and other processors round the last one differently
NEARLY_ZERO = 1e-7  # the ends of a change of nothing are the root of a variance that is only rounding
# A waiver depends on the day, and replicates on the last digits of a sum. How a set was read is no result.
PASSED_OVER: dict[str, Any] = {
    "provenance": True,
    "card": True,
    "changes": True,
    "policy": {"digest"},
    "measures": {"__all__": {"replicates"}},
    "findings": {"__all__": {"waiver", "expired_waiver"}},
    "requirements": {"__all__": {"waived"}},
    "study": {"sets": {"__all__": {"source", "partitions"}}},
    # Two groups are equally easy to tell from each other, so rounding chooses the one that is named.
    "sections": {"subgroups": {"proxies": {"recoveries": {"__all__": {"group"}}}}},
}


@dataclass(frozen=True)
class Verification:
    inputs: list[str]  # the card, the model and the tables that are not the audited ones
    card: list[KeyChange]
    results: list[KeyChange]
    software: list[KeyChange]  # these may explain a difference, and are none themselves
    measures: int  # how many were worked out again

    @property
    def holds(self) -> bool:
        return not (self.inputs or self.card or self.results)


def verification(stored: Record, fresh: Record) -> Verification:
    was, now = stored.provenance, fresh.provenance
    results = differences(*(each.model_dump(mode="json", exclude=PASSED_OVER) for each in (stored, fresh)))
    is_later_release = was.version != now.version  # which may measure more, without contradicting anything
    nearly_zero = NEARLY_ZERO * _scale(fresh)
    return Verification(
        inputs=[name for name in was.digests | now.digests if was.digests.get(name) != now.digests.get(name)],
        card=list(differences(stored.card.model_dump(mode="json"), fresh.card.model_dump(mode="json"))),
        results=[
            each
            for each in results
            if not (_close(each.old, each.new, nearly_zero) or (is_later_release and each.old in (None, [], {})))
        ],
        software=list(differences(*({"auditor": each.version} | each.libraries for each in (was, now)))),
        measures=len(fresh.measures),
    )


def _scale(record: Record) -> float:
    """Below 1 where the outcome comes in small numbers, whose errors must not all pass for nothing."""
    headline = record.measure(record.study.headline)
    return min(abs(headline.value), 1) if headline and headline.value else 1


def _close(old: Any, new: Any, nearly_zero: float) -> bool:
    if isinstance(old, float) and isinstance(new, float):
        return isclose(old, new, rel_tol=CLOSE, abs_tol=nearly_zero)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(_close(*pair, nearly_zero) for pair in zip(old, new, strict=True))
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_close(old[key], new[key], nearly_zero) for key in old)
    return old == new

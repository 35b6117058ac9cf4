"""Shares out the rows that probes may send to a model. Each probe has a fixed share, so that results repeat."""

from typing import Literal

from auditor.study.study import Study

TEXT_BUDGET = 20_000  # a few minutes for a small transformer on a laptop
FEWEST_ROWS = 10  # of one copy, whatever the budget
Probe = Literal["stress", "required", "words", "importance", "other"]
# Eight small probes take the share of "other".
SHARES: dict[Probe, float] = {"stress": 0.4, "required": 0.2, "words": 0.15, "importance": 0.09, "other": 0.02}


def affordable(study: Study, wanted: int, copies: int, probe: Probe = "other") -> int:
    """Return how many of the `wanted` rows a probe may use, if it sends each to the model `copies` times."""
    default = TEXT_BUDGET if study.texts and study.model and study.model.may_be_slow else None
    if study.model is None or (budget := study.card.evaluation.probe_rows or default) is None:
        return wanted
    return min(wanted, max(int(SHARES[probe] * budget) // max(copies, 1), FEWEST_ROWS))

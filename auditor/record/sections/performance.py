"""The results of the performance section. Its measures, comparisons and curves are in the shared tables.

Curves: `roc` and `precision_recall` (labelled by subject or class), `score_distribution` (labelled by outcome),
`predicted_actual` (the median outcome and its 10th to 90th percentile, by band of prediction) and `residuals`.
"""

from typing import Literal

from auditor.record.base import Interval, Number, Part


class Unmeasured(Part):
    metric: str
    reason: str


class Overall(Part):
    unmeasured: list[Unmeasured] = []  # metrics whose input is missing


class Confusion(Part):
    """Rows are actual classes and columns predicted ones, in the order of the study's classes."""

    counts: list[list[int]]


class BaselineFacts(Part):
    name: str  # the `subject` of its measures
    label: str  # as it is written inside a sentence
    description: str
    built_in: bool
    judged_by: str | None = None  # the first of the task's headline metrics that it shares with the model


class Baselines(Part):
    baselines: list[BaselineFacts]


class Claim(Part):
    metric: str
    claimed: Number
    measured: Interval
    status: Literal["consistent", "overstated", "understated", "not_measured"]
    p_value: Number = None


class Claims(Part):
    claims: list[Claim]


class Performance(Part):
    overall: Overall | None = None
    confusion: Confusion | None = None
    baselines: Baselines | None = None
    claims: Claims | None = None

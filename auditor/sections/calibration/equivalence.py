"""Equivalence tests of an estimate against a limit, which all calibration checks share."""

from collections.abc import Callable
from math import exp, nan
from typing import NamedTuple, TypeVar

import numpy as np

from auditor import wording
from auditor.analysis.measures import interval
from auditor.analysis.registry import Inconclusive
from auditor.record.rows import Finding
from auditor.sections.calibration import thresholds
from auditor.sections.calibration.results import IntervalWithDof
from auditor.stats.estimates import Estimates
from auditor.stats.metric import ROWS
from auditor.stats.significance import rows_for_half_width
from auditor.stats.sums import ResampledSums
from auditor.study.dataset import Dataset

T = TypeVar("T")


def interval_with_dof(estimates: Estimates, group: int = 0) -> IntervalWithDof:
    return IntervalWithDof(**dict(interval(estimates, group)), freedom=estimates.dof[group])


def p_value_within(estimate: IntervalWithDof, low: float, high: float, confidence: float) -> float:
    """Return the p-value of the hypothesis that the true value is in [low, high], or NaN without an interval."""
    value, below, above, dof = np.array([[estimate.value, estimate.low, estimate.high, estimate.freedom]], float).T
    return float(Estimates(value[None], below, above, dof, confidence).p_value(value.clip(low, high))[0])


def effective_sample_size(
    dataset: Dataset, sums: ResampledSums, means: np.ndarray, variance: np.ndarray | None = None
) -> np.ndarray:
    """Return each group's number of independent, unweighted cases whose mean would vary as these replicates do.

    `variance` is that of one case; by default, of a binary outcome.
    """
    variance = means[0] * (1 - means[0]) if variance is None else variance
    rows_per_unit = dataset.resampler.rows_per_unit
    if rows_per_unit == 1 and not any(map(dataset.example.cases.has, ("weight", "exposure"))):
        return sums.rows
    # Censored rows show no outcome, and the few large weights that stand in for them may vary too little by chance.
    rows = sums[ROWS][0] ** 2 / sums.squared_weights if dataset.card.traits.has_censoring else sums.rows
    effective = np.minimum(variance / means[1:].var(axis=0), rows)
    return np.where(variance > 0, effective, rows / rows_per_unit)


def rows_needed(rows: int, half_width: float, distance: float) -> int:
    """Return the sample size at which the interval would clear a limit at `distance`, and at least twice `rows`."""
    needed = rows_for_half_width(rows, half_width, distance)
    return 2 * rows if needed is None else max(needed, 2 * rows)


class Deviation(NamedTuple):
    """An estimate that should be 0, or a ratio that should be 1, and the distance from that which is material."""

    estimate: IntervalWithDof
    material: float  # for a ratio, on the log scale
    is_ratio: bool = False

    def _range(self, multiple: float) -> tuple[float, float]:
        margin = multiple * self.material
        return (exp(-margin), exp(margin)) if self.is_ratio else (-margin, margin)

    def _contains(self, multiple: float, *values: float | None) -> bool:
        low, high = self._range(multiple)
        return all(value is not None and low <= value <= high for value in values)

    @property
    def half_width(self) -> float:
        """Return half the width of the interval, or NaN without one."""
        low, high = self.estimate.low, self.estimate.high
        return nan if low is None or high is None else (high - low) / 2

    @property
    def is_large(self) -> bool:
        return self.estimate.value is not None and not self._contains(1, self.estimate.value)

    @property
    def is_ruled_out(self) -> bool:
        """Return whether the interval excludes a material error, as a pass requires."""
        return not self.is_large and self._contains(thresholds.RULED_OUT, self.estimate.low, self.estimate.high)

    def p_value(self, confidence: float) -> float:
        """Return the p-value of the hypothesis that the true error is tolerable, or NaN without an interval."""
        return p_value_within(self.estimate, *self._range(thresholds.TOLERATED), confidence)


def judge_each_set(judge: Callable[[T, str], Finding | None], test: T, monitoring: T | None) -> list[Finding]:
    """Judge the monitoring set and the test set apart. `judge` takes a set's results and its role.

    Without a finding, the check is inconclusive if `judge` raised Inconclusive for either set.
    """
    findings, reasons = [], []
    for role, results in (("monitoring", monitoring), ("test", test)):
        try:
            if results is not None and (finding := judge(results, role)):
                findings.append(finding if role == "test" else _as_monitoring_finding(finding))
        except Inconclusive as reason:
            reasons.append(str(reason) if role == "test" else _monitoring_sentence(str(reason)))
    if reasons and not findings:
        raise Inconclusive(reasons[-1])
    return findings


def _monitoring_sentence(sentence: str) -> str:
    return f"In the monitoring data, {wording.lower_first(sentence)}"


def _as_monitoring_finding(finding: Finding) -> Finding:
    basis = [each.model_copy(update={"dataset": "monitoring"}) for each in finding.basis]
    title = _monitoring_sentence(finding.title)
    return finding.model_copy(update={"title": title, "about": "monitoring", "dataset": "monitoring", "basis": basis})

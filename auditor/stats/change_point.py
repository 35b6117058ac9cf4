"""Finds the point at which a metric steps up or down."""

from typing import NamedTuple

import numpy as np

from auditor.stats.contrasts import cautious_p_value, in_errors
from auditor.stats.estimates import Estimates, difference
from auditor.stats.metric import Metric
from auditor.stats.significance import bonferroni
from auditor.stats.sums import Sums


class ChangePoint(NamedTuple):
    first_after: int  # the first step after the change
    before: Estimates
    after: Estimates
    gap: Estimates
    p_value: float  # corrected for the points tried


@np.errstate(all="ignore")
def change_point(steps: Sums, metric: Metric) -> ChangePoint | None:
    """The cut of consecutive steps at which the two sides differ most surely. None if no cut can be measured."""
    size = len(steps.rows)
    is_before = 1.0 * (np.arange(size)[:, None] < np.arange(1, size))
    before = steps.regrouped(lambda values: values @ is_before).measure(metric)
    after = steps.regrouped(lambda values: values @ (1 - is_before)).measure(metric)
    gap, each, counts = difference(after, before), steps.measure(metric), steps.count(metric)

    # A short side can look steady by luck, so its error is at least what the steps as a whole imply.
    known = np.isfinite(each.value) & (counts > 0)
    variance = np.nansum((each.draws[1:].var(axis=0) * counts**2)[known]) / counts[known].sum()
    error = np.sqrt(variance * (1 / (counts @ is_before) + 1 / (counts @ (1 - is_before))))
    error = np.maximum(error, gap.draws[1:].std(axis=0))
    strength = np.where(np.isfinite(gap.low), in_errors(gap, error), np.nan)
    if np.isnan(strength).all():
        return None
    cut = int(np.nanargmax(strength))

    # Periods also differ through what their cases share, such as the weather. That is no lasting change.
    level = np.where(is_before[:, cut], before.value[cut], after.value[cut])
    scatter = ((each.value - level) ** 2 * counts)[known].sum() / variance / max(known.sum() - 2, 1)
    p_value = cautious_p_value(gap[cut], error[cut] * np.sqrt(np.fmax(scatter, 1)))[0]
    return ChangePoint(cut + 1, before[cut], after[cut], gap[cut], bonferroni(p_value, size - 1))

"""Finds the point at which a metric steps up or down."""

from typing import NamedTuple

import numpy as np

from auditor.stats.contrasts import cautious_p_value, z_score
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
    """Return the most significant single change point among consecutive steps; None if no split can be measured."""
    size = len(steps.rows)
    is_before = 1.0 * (np.arange(size)[:, None] < np.arange(1, size))
    before = steps.regrouped(lambda values: values @ is_before).measure(metric)
    after = steps.regrouped(lambda values: values @ (1 - is_before)).measure(metric)
    gap, each, counts = difference(after, before), steps.measure(metric), steps.count(metric)

    # A short segment can have a low variance by chance, so its standard error is at least the pooled one.
    known = np.isfinite(each.value) & (counts > 0)
    variance = np.nansum((each.draws[1:].var(axis=0) * counts**2)[known]) / counts[known].sum()
    error = np.sqrt(variance * (1 / (counts @ is_before) + 1 / (counts @ (1 - is_before))))
    error = np.maximum(error, gap.draws[1:].std(axis=0))
    z_scores = np.where(np.isfinite(gap.low), z_score(gap, error), np.nan)
    if np.isnan(z_scores).all():
        return None
    cut = int(np.nanargmax(z_scores))

    # Allow for period effects, such as the weather, which are not a lasting change.
    level = np.where(is_before[:, cut], before.value[cut], after.value[cut])
    overdispersion = ((each.value - level) ** 2 * counts)[known].sum() / variance / max(known.sum() - 2, 1)
    p_value = cautious_p_value(gap[cut], error[cut] * np.sqrt(np.fmax(overdispersion, 1)))[0]
    return ChangePoint(cut + 1, before[cut], after[cut], gap[cut], bonferroni(p_value, size - 1))

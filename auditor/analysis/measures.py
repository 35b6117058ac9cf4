"""Turns cases and estimates into the record's measures and contrasts, withholding what could disclose a small group."""

from collections.abc import Callable, Collection, Iterable, Sequence
from math import isnan
from typing import Any

import numpy as np

from auditor import wording
from auditor.record.base import Contrast, Interval
from auditor.record.record import Record
from auditor.record.replicates import pack
from auditor.record.rows import Measure
from auditor.stats.cases import Cases
from auditor.stats.contrasts import pool_into
from auditor.stats.estimates import Estimates, difference
from auditor.stats.merging import Distinct
from auditor.stats.metric import Metric
from auditor.stats.resampling import BUCKETS, Resampler, fingerprint
from auditor.stats.significance import ALPHA
from auditor.stats.sums import ResampledSums, tally_cases
from auditor.study.groups import Grouping
from auditor.study.privacy import Disclosure
from auditor.study.study import Study

REASONS = {
    Disclosure.ROUNDED: "Rounded, and with a small group counted in, so that subtraction cannot find that one.",
    Disclosure.SHIELDING: "Withheld, so that a small group cannot be found by subtraction.",
    Disclosure.TOO_SMALL: "Withheld, since the group is too small to stay anonymous.",
}


def interval(estimates: Estimates, group: int = 0, disclosure: int = Disclosure.SHOWN) -> Interval:
    """Return one group's estimate and interval: exact, rounded or empty, as its `disclosure` allows."""
    return Interval(**_disclosed_bounds(estimates, group, int(disclosure)))


def _disclosed_bounds(estimates: Estimates, group: int, disclosure: int) -> dict[str, Any]:
    value, low, high = estimates.value[group], estimates.low[group], estimates.high[group]
    if disclosure == Disclosure.SHOWN:
        return {"value": value, "low": low, "high": high}
    if disclosure == Disclosure.ROUNDED:  # outwards, since an interval must not round to no width
        return {"value": two_digits(value), "low": two_digits(low, np.floor), "high": two_digits(high, np.ceil)}
    return {}


def two_digits(value: float, to_whole: Callable[[float], float] = np.round) -> float:
    """Round to two decimals or, from 10 upwards, to two significant digits."""
    step = 10 ** (np.floor(np.log10(abs(value))) - 1) if 10 <= abs(value) < np.inf else 0.01
    return float(f"{to_whole(value / step) * step:.12g}")


def measures(
    sums: ResampledSums,
    metrics: Iterable[Metric],
    grouping: Grouping | None = None,
    *,
    only: Iterable[int] | None = None,
    paired: Collection[Metric] = (),
    **where: Any,
) -> list[Measure]:
    """Return a measure for each metric and group, or for `only` some groups.

    `where` sets their dataset, subject or scenario. The `paired` metrics keep their bootstrap replicates, for the
    paired comparison of a diff.
    """
    groups = range(len(sums.rows)) if only is None else list(only)
    safe = pool_into(sums, grouping.host) if grouping else sums
    disclosure = grouping.disclosure.tolist() if grouping else [Disclosure.SHOWN] * len(sums.rows)
    sizes, rows = sums.rows.tolist(), []
    for metric in metrics if groups else ():
        estimates, counts = safe.measure(metric), safe.count(metric).tolist()
        for index in groups:
            level = disclosure[index]
            fields = {
                "group": grouping.groups[index] if grouping else {},
                **_disclosed_bounds(estimates, index, level),
                **where,
            }
            if level != Disclosure.SHOWN:
                fields["reason"] = REASONS[level]
            else:
                fields["count"] = round(counts[index])
                if isnan(fields["value"]):
                    fields["reason"] = f"Not estimable: {metric.undefined}."
                elif metric in paired:
                    fields["replicates"] = pack(estimates.draws[1:, index] - fields["value"])
            rows.append(Measure(metric=metric.name, at=metric.at, n=round(sizes[index]), **fields))
    return rows


def are_independent(study: Study) -> bool:
    """Return whether each test row is its own resampling unit, and has no weight."""
    return study.test.resampler.rows_per_unit == 1 and not study.test.example.cases.has("weight")


def resampler_of(study: Study, units: np.ndarray, outcomes: np.ndarray) -> Resampler:
    """Return a cluster bootstrap over these units, with the study's seed and confidence level."""
    distinct, settings = Distinct.of(units), study.card.evaluation
    few = distinct if len(distinct) <= BUCKETS else None
    return Resampler.of(
        fingerprint(units, outcomes), few, len(units) / len(distinct), settings.seed, settings.confidence
    )


def sums_by_group(cases: Cases, resampler: Resampler, metric: Metric, sizes: Sequence[int]) -> ResampledSums:
    """Return a metric's sums for consecutive groups of cases with these sizes."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    return tally_cases(cases, group, len(sizes), resampler, [metric])


def estimate_on(cases: Cases, resampler: Resampler, metric: Metric) -> Estimates:
    """Return a metric's estimate and interval on these cases."""
    return sums_by_group(cases, resampler, metric, [len(cases)]).measure(metric)


def comparison_metric(study: Study) -> Metric | None:
    """Return the metric for comparing models and sets: ROC AUC, which needs no threshold, or else the headline."""
    return next((metric for metric in study.metrics if metric.name == "roc_auc"), study.headline)


def distance_from_perfect(metric: Metric, value: float | None) -> float:
    """Return the distance of a result from a perfect one; NaN if it is unknown."""
    return np.nan if value is None else 1 - value if metric.sign > 0 else value


def contrast(metric: Metric, first: Estimates, second: Estimates) -> Contrast:
    """Return the gain of `first` over `second` with its p-value. For an error metric the gain is relative."""
    gap = difference(first, second)
    if metric.sign > 0:
        gain = gap.value[0]
    else:
        gain = -gap.value[0] / max(first.value[0], second.value[0], np.finfo(float).tiny)
    return Contrast(first=interval(first), second=interval(second), gain=gain, p_value=gap.p_value()[0])


def is_significant(p_value: float | None) -> bool:
    return p_value is not None and p_value < ALPHA


def describe_size_needed(record: Record, rows: float) -> str:
    """Describe a sample size: in cases or, where whole queries or series are resampled, as a multiple of those."""
    if not record.traits.has_exchangeable_rows:
        return f"{wording.about(max(rows / record.study.sets['test'].rows, 2))} times as many {record.study.unit}"
    return f"{wording.about(rows)} {record.terms.cases}"

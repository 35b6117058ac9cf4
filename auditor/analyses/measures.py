"""Turns estimates into rows of the record, and withholds what would give a small group away."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np

from auditor.record.base import Interval
from auditor.record.replicates import pack
from auditor.record.rows import Measure
from auditor.stats.contrasts import pooled
from auditor.stats.estimates import Estimates
from auditor.stats.metric import ROWS, Metric, Total
from auditor.stats.sums import Sums
from auditor.study.groups import Grouping
from auditor.study.privacy import Disclosure

REASONS = {
    Disclosure.ROUNDED: "Rounded, and with a small group counted in, so that subtraction cannot find that one.",
    Disclosure.SHIELDING: "Withheld, so that a small group cannot be found by subtraction.",
    Disclosure.TOO_SMALL: "Withheld, since the group is too small to stay anonymous.",
}


def exact_mean(sums: Sums, term: Total, group: int = 0) -> float:
    return sums[term][0, group] / sums[ROWS][0, group]


def interval(estimates: Estimates, group: int = 0, disclosure: int = Disclosure.SHOWN) -> Interval:
    return Interval(**_ends(estimates, group, disclosure))


def _ends(estimates: Estimates, group: int, disclosure: int) -> dict[str, Any]:
    ends = {"value": estimates.value[group], "low": estimates.low[group], "high": estimates.high[group]}
    if disclosure == Disclosure.SHOWN:
        return ends
    if disclosure != Disclosure.ROUNDED:
        return {}
    outwards: list[Any] = [np.round, np.floor, np.ceil]  # an interval must not round to no width
    return {name: two_digits(end, to_whole) for (name, end), to_whole in zip(ends.items(), outwards, strict=True)}


def two_digits(value: float, to_whole: Callable[[float], float] = np.round) -> float:
    """Two decimals or, from 10 upwards, two significant digits."""
    step = 10 ** (np.floor(np.log10(abs(value))) - 1) if 10 <= abs(value) < np.inf else 0.01
    return float(f"{to_whole(value / step) * step:.12g}")


def measures(
    sums: Sums,
    metrics: Iterable[Metric],
    grouping: Grouping | None = None,
    *,
    only: Iterable[int] | None = None,
    paired: Collection[Metric] = (),
    **where: Any,
) -> list[Measure]:
    """A row for each metric and group, or `only` some groups. `where` gives its dataset, subject or scenario.

    The `paired` metrics keep their replicates, so that a diff can pair them.
    """
    rows, groups = [], list(range(len(sums.rows)) if only is None else only)
    safe = pooled(sums, grouping.host) if grouping else sums
    for metric in metrics:
        estimates, counts = safe.measure(metric), safe.count(metric)
        for index in groups:
            how = grouping.disclosure[index] if grouping else Disclosure.SHOWN
            fields = {"group": grouping.groups[index] if grouping else {}, **_ends(estimates, index, how), **where}
            if how != Disclosure.SHOWN:
                fields["reason"] = REASONS[how]
            else:
                fields["count"] = round(counts[index])
                if np.isnan(estimates.value[index]):
                    fields["reason"] = f"Not estimable: {metric.undefined}."
                elif metric in paired:
                    fields["replicates"] = pack(estimates.draws[1:, index] - estimates.value[index])
            rows.append(Measure(metric=metric.name, at=metric.at, n=round(sums.rows[index]), **fields))
    return rows

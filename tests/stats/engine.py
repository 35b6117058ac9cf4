"""Drives the resampling engine on arrays."""

from functools import reduce

import numpy as np

from auditor.stats.cases import Cases
from auditor.stats.merging import Distinct, MapReduce, add
from auditor.stats.resampling import BUCKETS, Resampler, splitmix64
from auditor.stats.sums import tally


def resampled(units=None, seed=0, **arrays):
    """A resampler, and cases in its buckets. By default each row is a unit."""
    rows = len(arrays["actual"])
    hashed = splitmix64(np.arange(rows) if units is None else units)
    distinct = Distinct.of(hashed)
    resampler = Resampler.of(
        (seed, 0), distinct if len(distinct) <= BUCKETS else None, rows / len(distinct), seed, 0.95
    )
    return resampler, Cases(resampler.bucket_of(hashed), **arrays)


def fold_over(cases, group=None, parts=1, histogram=False):
    group = np.zeros(len(cases), np.intp) if group is None else group
    pieces = np.array_split(np.arange(len(cases)), parts)

    def run(count):
        return reduce(add, (count(cases.take(rows), group[rows]) for rows in pieces))

    return MapReduce(run, group.max() + 1, cases.take(np.arange(0, len(cases), 7)) if histogram else None)


def sums_of(metrics, group=None, parts=1, histogram=False, **arrays):
    resampler, cases = resampled(**arrays)
    return tally(fold_over(cases, group, parts, histogram), resampler, metrics)


def measured(metric, **arrays):
    return sums_of([metric], **arrays).measure(metric)

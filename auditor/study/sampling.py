"""Seeded samples, for the analyses that cannot afford every row."""

import numpy as np

from auditor.stats.resampling import mix
from auditor.study.rows import Rows
from auditor.tasks import Task

SEARCH_ROWS = 50_000  # the most that a search for leaks, slices or proxies reads


def sample(rows: Rows, size: int, task: Task, seed: int, *, enrich: bool = False) -> Rows:
    """The rows with the lowest hashes, so that named cases are drawn alike in any order and any version."""
    if len(rows) <= size:
        return rows
    priority = mix(rows.unit if task.needs_whole_units else rows.key, 1000 + seed)
    strata = task.strata(rows.outcomes)
    strata = np.zeros(len(rows), np.intp) if strata is None else strata
    counts = np.bincount(strata)
    quotas = np.ceil(counts * size / len(rows))
    if enrich:
        quotas = np.maximum(quotas, np.minimum(counts, size // (2 * len(counts))))
    last = np.zeros(len(counts), np.uint64)
    for stratum in np.flatnonzero(counts):
        place = int(quotas[stratum]) - 1
        last[stratum] = np.partition(priority[strata == stratum], place)[place]
    chosen = priority <= last[strata]
    if not enrich or (quotas == np.ceil(counts * size / len(rows))).all():
        return rows.take(chosen)
    return rows.take(chosen).reweighted((counts / np.maximum(quotas, 1) * quotas.sum() / len(rows))[strata[chosen]])

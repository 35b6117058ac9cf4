"""One of a study's sets (training, validation, test or monitoring), and seeded samples of it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from auditor.stats.resampling import mix
from auditor.study.rows import Rows, Source
from auditor.tasks.base import Task

SEARCH_ROWS = 50_000  # the most that a search for leaks, slices or proxies reads


@dataclass(frozen=True)
class Sampler:
    """Bottom-k stratified sampling on row hashes: the same cases are drawn in any row order or partitioning."""

    task: Task
    size: int
    enrich: bool

    def draw(self, source: Source, gather: Callable[[list[Rows]], Rows]) -> Rows:
        counts = source.fold(lambda rows: np.bincount(self._strata(rows), minlength=len(self.task.classes) + 1))
        quotas = proportional = np.ceil(counts * self.size / counts.sum()).astype(np.intp)
        if self.enrich:
            quotas = np.maximum(quotas, np.minimum(counts, self.size // (2 * np.count_nonzero(counts))))

        def lowest(rows: Rows) -> tuple[list[np.ndarray], ...]:
            priority, strata = self._priority(rows), self._strata(rows)
            return tuple([_lowest(priority[strata == stratum], quota)] for stratum, quota in enumerate(quotas))

        candidates = zip(source.fold(lowest), quotas, strict=True)
        cutoffs = np.array(
            [_lowest(np.concatenate(each), quota).max(initial=0) for each, quota in candidates], np.uint64
        )
        sample = gather(source.fold(lambda rows: [rows.take(self._priority(rows) <= cutoffs[self._strata(rows)])]))
        if (quotas == proportional).all():
            return sample
        return sample.reweighted((counts / np.maximum(quotas, 1) * quotas.sum() / counts.sum())[self._strata(sample)])

    def _priority(self, rows: Rows) -> np.ndarray:
        return mix(rows.unit if self.task.needs_whole_units else rows.key, 1000 + self.task.card.evaluation.seed)

    def _strata(self, rows: Rows) -> np.ndarray:
        strata = self.task.strata(rows.outcomes)
        return np.zeros(len(rows), np.intp) if strata is None else strata


def _lowest(values: np.ndarray, count: int) -> np.ndarray:
    return values if len(values) <= count else np.partition(values, count)[:count].copy()

"""Ways of splitting the pooled rows. Each gives pairs of positions: those to fit on, and those held out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from auditor import importing
from auditor.analysis.registry import NotAssessed
from auditor.sections.refit.pool import Pool
from auditor.study.study import Study

Pair = tuple[np.ndarray, np.ndarray]
HELD_OUT = 0.25  # by `holdout`
IGNORE_ENTITIES = ("given", "k_fold", "stratified")


class Use(NamedTuple):
    """What the model will meet, and folds must therefore imitate."""

    new_entities: bool = False
    future: bool = False


@dataclass(frozen=True, eq=False)
class Splitter:
    study: Study
    pool: Pool
    method: str
    apart: bool  # whether an entity's rows stay on one side
    folds: int

    @classmethod
    def named(cls, study: Study, pool: Pool, method: str) -> "Splitter":
        apart = method == "grouped" or (method not in IGNORE_ENTITIES and use_of(study, pool).new_entities)
        return cls(study, pool, method, apart, study.card.refit.folds)

    @classmethod
    def imitating(cls, study: Study, pool: Pool, use: Use) -> "Splitter":
        """The folds that keep entities apart, or time in order, or both, or neither."""
        at_random = "stratified" if study.task.classes else "k_fold"
        method = "rolling_origin" if use.future else "grouped" if use.new_entities else at_random
        return replace(cls.named(study, pool, method), apart=use.new_entities)

    def split(self, rows: np.ndarray) -> list[Pair]:
        if self.apart and self.pool.entity is None:
            raise NotAssessed("Both sets need a column of entities. Give `columns.entity`.")
        try:
            return [(rows[np.sort(fit)], rows[np.sort(held)]) for fit, held in self._within(rows)]
        except ValueError:
            raise NotAssessed("There are too few cases, or entities, for these folds. Lower `refit.folds`.") from None

    def _within(self, rows: np.ndarray) -> Iterable[Pair]:
        with importing.ONE_AT_A_TIME:
            from sklearn import model_selection as ms

        groups = self.pool.entity[rows] if self.apart and self.pool.entity is not None else np.arange(len(rows))
        actual, seed = self.pool.rows.outcomes.actual[rows], self.study.card.evaluation.seed
        shuffled: dict[str, Any] = {"n_splits": self.folds, "shuffle": True, "random_state": seed}
        match self.method:
            case "given":
                return [(np.flatnonzero(rows < self.pool.trained), np.flatnonzero(rows >= self.pool.trained))]
            case "holdout":
                return ms.GroupShuffleSplit(1, test_size=HELD_OUT, random_state=seed).split(rows, groups=groups)
            case "k_fold":
                return ms.KFold(**shuffled).split(rows)
            case "stratified":
                return ms.StratifiedKFold(**shuffled).split(rows, self._strata(actual))
            case "grouped":
                return ms.GroupKFold(self.folds).split(rows, groups=groups)
            case "repeated":
                chance = shuffled | {"random_state": np.random.RandomState(seed)}
                folds = (ms.GroupKFold if self.apart else ms.KFold)(**chance)
                repeats = range(self.study.card.refit.repeats)
                return [pair for _ in repeats for pair in folds.split(rows, groups=groups if self.apart else None)]
            case "leave_one_out":
                if (count := len(np.unique(groups))) > self.study.card.refit.max_fits:
                    raise NotAssessed(f"It needs {count:,} fits. Raise `refit.max_fits`.")
                return ms.LeaveOneGroupOut().split(rows, groups=groups)
            case "rolling_origin":
                return self._rolling(rows, groups)
        return self._resamples(groups)

    def _strata(self, actual: np.ndarray) -> np.ndarray:
        """The classes, or the quarters of a numeric outcome."""
        return actual if self.study.task.classes else np.searchsorted(np.quantile(actual, [0.25, 0.5, 0.75]), actual)

    def _rolling(self, rows: np.ndarray, groups: np.ndarray) -> Iterator[Pair]:
        """The later half in blocks, each predicted from the rows whose outcomes were known before it began."""
        if self.pool.time is None:
            raise NotAssessed("Both sets need a column of times. Give `columns.time`.")
        time = self.pool.time[rows]
        known = np.sort(time[~np.isnan(time)])
        if len(known) < 2 or known[0] == known[-1]:
            raise NotAssessed("The rows do not differ in time. Check `columns.time`.")
        starts = np.unique(known[len(known) * (self.folds + np.arange(self.folds)) // (2 * self.folds)])
        starts = starts[starts > known[0]] if starts[-1] > known[0] else known[known > known[0]][:1]
        for turn, (start, end) in enumerate(zip(starts, [*starts[1:], np.inf], strict=True)):
            earlier, held = time < start - self.pool.gap, (time >= start) & (time < end)
            if np.isin(groups[earlier], groups[held]).mean() > 0.5:  # most entities span both, so they take turns
                held &= groups % self.folds == turn
            yield np.flatnonzero(earlier & ~np.isin(groups, groups[held])), np.flatnonzero(held)

    def _resamples(self, groups: np.ndarray) -> Iterator[Pair]:
        rng, (names, group) = self.study.rng("bootstrap"), np.unique(groups, return_inverse=True)
        for _ in range(self.study.card.refit.resamples):
            drawn = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))[group]
            yield np.repeat(np.arange(len(groups)), drawn), np.flatnonzero(drawn == 0)


def use_of(study: Study, pool: Pool) -> Use:
    """As far as the rows allow it to be imitated. A forecast is of series that it knows."""
    card = study.card
    is_new = card.expects_new_entities and (not study.traits.has_series or bool(card.deployment.new_entities))
    return Use(is_new and pool.entity is not None, card.expects_future and pool.time is not None)

"""Pools the training and test rows, and splits them afresh into folds."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from auditor import environment
from auditor.analysis import needs
from auditor.analysis.measures import resampler_of
from auditor.analysis.registry import NotAssessed
from auditor.analysis.views import elapsed
from auditor.sections.leakage import duplicate_rows, overlaps
from auditor.sections.leakage.row_hashes import row_hashers
from auditor.sections.leakage.time_overlap import outcome_delay
from auditor.sections.refit import thresholds
from auditor.stats.binning import quantile_edges
from auditor.stats.resampling import splitmix64
from auditor.study.rows import Rows
from auditor.study.study import Study

Fold = tuple[np.ndarray, np.ndarray]  # the positions to fit on, and those held out
HOLDOUT_SHARE = 0.25
UNGROUPED_METHODS = ("given", "k_fold", "stratified")


@dataclass(frozen=True, eq=False)
class PooledRows:
    """The training rows and then the test rows, each in the order of its file."""

    rows: Rows
    training_rows: int  # these come first
    available: int  # the rows of both sets, before sampling
    entity: np.ndarray | None  # each row's rank among the sorted entities
    time: np.ndarray | None  # in days or periods; NaN where blank
    gap: float  # the time until an outcome is known
    is_duplicate: np.ndarray  # a copy of a later row, beyond chance
    duplicates_leak: bool  # whether duplicates are shared by the training and test sets

    def positions(self, *, duplicates: bool = False) -> np.ndarray:
        return np.flatnonzero(~self.is_duplicate | duplicates)


def pool_rows(study: Study) -> PooledRows:
    """Return both sets as one, sampled down to `refit.max_rows`."""
    sets = [needs.dataset(study, role, *needs.features(study), outcomes=True) for role in ("train", "test")]
    available = sum(map(len, sets))
    share = min(1, study.card.refit.max_rows / available)
    train, test = (each.sample(max(1, int(share * len(each)))) for each in sets)
    rows = _concatenate(study, train, test)
    is_duplicate, duplicates_leak = _find_duplicates(study, rows, len(train))
    return replace(
        pooled(study, rows, len(train), available), is_duplicate=is_duplicate, duplicates_leak=duplicates_leak
    )


def pooled(study: Study, rows: Rows, training_rows: int, available: int) -> PooledRows:
    """Return rows with the entities and times by which they are split. None is marked as a duplicate."""
    time = None if rows.time is None else elapsed(rows)
    entity = None if rows.entity is None else _entity_ranks(rows.frame[study.card.columns.entity], rows.entity)
    return PooledRows(
        rows, training_rows, available, entity, time, outcome_delay(study, rows), overlaps.empty_mask(rows), False
    )


def _concatenate(study: Study, train: Rows, test: Rows) -> Rows:
    """Return the rows of both sets, with only the fields that both have, and a resampler of their own."""
    unshared: dict[str, Any] = {
        name: None for name in ("entity", "time") if _dtype_kind(train, name) != _dtype_kind(test, name)
    }
    extras = [name for name in train.outcomes.extra if name in test.outcomes.extra]

    def harmonised(rows: Rows) -> Rows:
        weight = rows.outcomes.weights if study.card.columns.weight else None
        outcomes = rows.outcomes.replace(weight=weight, extra={name: rows.outcomes.extra[name] for name in extras})
        return replace(rows, outcomes=outcomes, scored=None, **unshared)

    rows = Rows.joined([harmonised(train), harmonised(test)])
    unit = np.where(rows.unit == rows.key, splitmix64(np.arange(len(rows))), rows.unit)  # positions recur in each set
    return replace(rows, unit=unit, resampler=resampler_of(study, unit, rows.outcomes.actual))


def _dtype_kind(rows: Rows, name: str) -> str | None:
    return None if (values := getattr(rows, name)) is None else values.dtype.kind


def _entity_ranks(names: pd.Series, hashes: np.ndarray) -> np.ndarray:
    """Return each row's entity as a rank in scikit-learn's sort order, which breaks its ties. Each blank is its own."""
    named = hashes != 0
    _, first, inverse = np.unique(hashes[named], return_index=True, return_inverse=True)
    texts = names[named].iloc[first].astype("str")
    numbers = pd.to_numeric(texts, errors="coerce")
    ranks = len(first) + np.cumsum(~named) - 1
    order = np.argsort((texts if numbers.isna().any() else numbers).to_numpy(), kind="stable")
    ranks[named] = np.argsort(order)[inverse]
    return ranks


def _find_duplicates(study: Study, rows: Rows, training_rows: int) -> tuple[np.ndarray, bool]:
    """Return which rows are duplicates, and whether they cross the given split.

    If none do, those of an oversampled training set are marked, since new folds would put them on both sides.
    """
    is_duplicate = overlaps.empty_mask(rows)
    try:
        matches = duplicate_rows.duplicate_masks(study)["test", "train"]
    except NotAssessed:
        return is_duplicate, False
    if len(matches.copies) > thresholds.MIN_LEAK_SHARE * len(study.test):
        keys, is_trained = matches.hasher.keys(rows), np.arange(len(rows)) < training_rows
        is_in_training = is_trained | matches.shared.holds(keys)
        return is_in_training & matches.is_unusual(rows) & pd.Index(keys).duplicated(keep="last"), True
    keys = row_hashers(study, "test", "train")[0].keys(rows)
    train, test = pd.Index(keys[:training_rows]), pd.Index(keys[training_rows:])
    if train.duplicated(keep=False).mean() > 2 * test.isin(train).mean() + thresholds.OVERSAMPLED_SHARE:
        is_duplicate[:training_rows] = train.duplicated(keep="last")
    return is_duplicate, False


class SplitConstraints(NamedTuple):
    """What folds must imitate of deployment: unseen entities, later times, both or neither."""

    new_entities: bool = False
    future: bool = False


@dataclass(frozen=True, eq=False)
class Splitter:
    study: Study
    pooled: PooledRows
    method: str
    by_entity: bool  # whether an entity's rows stay on one side
    folds: int

    @classmethod
    def named(cls, study: Study, pooled: PooledRows, method: str) -> "Splitter":
        new_entities = deployment_constraints(study, pooled).new_entities
        by_entity = method == "grouped" or (new_entities and method not in UNGROUPED_METHODS)
        return cls(study, pooled, method, by_entity, study.card.refit.folds)

    @classmethod
    def under(cls, study: Study, pooled: PooledRows, constraints: SplitConstraints) -> "Splitter":
        """Return the splitter that keeps entities apart and time in order, as far as the constraints ask."""
        random_method = "stratified" if study.traits.has_classes else "k_fold"
        method = "rolling_origin" if constraints.future else "grouped" if constraints.new_entities else random_method
        return replace(cls.named(study, pooled, method), by_entity=constraints.new_entities)

    def split(self, rows: np.ndarray) -> list[Fold]:
        if self.by_entity and self.pooled.entity is None:
            raise NotAssessed("Both sets need a column of entities. Give `columns.entity`.")
        try:
            return [(rows[np.sort(fit)], rows[np.sort(held)]) for fit, held in self._split_positions(rows)]
        except ValueError:
            raise NotAssessed("There are too few cases, or entities, for these folds. Lower `refit.folds`.") from None

    def _split_positions(self, rows: np.ndarray) -> Iterable[Fold]:
        with environment.IMPORT_LOCK:
            from sklearn import model_selection as ms

        groups = self.pooled.entity[rows] if self.by_entity and self.pooled.entity is not None else np.arange(len(rows))
        actual, seed = self.pooled.rows.outcomes.actual[rows], self.study.card.evaluation.seed
        shuffled: dict[str, Any] = {"n_splits": self.folds, "shuffle": True, "random_state": seed}
        match self.method:
            case "given":
                is_training = rows < self.pooled.training_rows
                return [(np.flatnonzero(is_training), np.flatnonzero(~is_training))]
            case "holdout":
                return ms.GroupShuffleSplit(1, test_size=HOLDOUT_SHARE, random_state=seed).split(rows, groups=groups)
            case "k_fold":
                return ms.KFold(**shuffled).split(rows)
            case "stratified":
                return ms.StratifiedKFold(**shuffled).split(rows, self._strata(actual))
            case "grouped":
                return _balanced_group_folds(groups, self.folds)
            case "repeated":
                names, group = np.unique(groups, return_inverse=True)
                folds = ms.RepeatedKFold(
                    n_splits=self.folds, n_repeats=self.study.card.refit.repeats, random_state=seed
                )
                return [_holding_out(np.isin(group, held)) for _, held in folds.split(names)]
            case "leave_one_out":
                if (count := len(np.unique(groups))) > self.study.card.refit.max_fits:
                    raise NotAssessed(f"It needs {count:,} fits. Raise `refit.max_fits`.")
                return ms.LeaveOneGroupOut().split(rows, groups=groups)
            case "rolling_origin":
                return self._rolling_origin(rows, groups)
        return self._bootstrap(groups)

    def _strata(self, actual: np.ndarray) -> np.ndarray:
        """Return the classes, or the quartiles of a numeric outcome."""
        if self.study.traits.has_classes:
            return actual
        return np.searchsorted(quantile_edges(actual, 4), actual)

    def _rolling_origin(self, rows: np.ndarray, groups: np.ndarray) -> Iterator[Fold]:
        """Yield the later half in blocks, each with the rows whose outcomes were known before it began."""
        if self.pooled.time is None:
            raise NotAssessed("Both sets need a column of times. Give `columns.time`.")
        time = self.pooled.time[rows]
        known = np.sort(time[~np.isnan(time)])
        if len(known) < 2 or known[0] == known[-1]:
            raise NotAssessed("The rows do not differ in time. Check `columns.time`.")
        starts = np.unique(known[len(known) * (self.folds + np.arange(self.folds)) // (2 * self.folds)])
        starts = starts[starts > known[0]] if starts[-1] > known[0] else known[known > known[0]][:1]
        for turn, (start, end) in enumerate(zip(starts, [*starts[1:], np.inf], strict=True)):
            earlier, held = time < start - self.pooled.gap, (time >= start) & (time < end)
            if np.isin(groups[earlier], groups[held]).mean() > 0.5:  # most entities span both, so they take turns
                held &= groups % self.folds == turn
            yield np.flatnonzero(earlier & ~np.isin(groups, groups[held])), np.flatnonzero(held)

    def _bootstrap(self, groups: np.ndarray) -> Iterator[Fold]:
        rng, (names, group) = self.study.rng("bootstrap"), np.unique(groups, return_inverse=True)
        for _ in range(self.study.card.refit.resamples):
            drawn = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))[group]
            yield np.repeat(np.arange(len(groups)), drawn), np.flatnonzero(drawn == 0)


def _balanced_group_folds(groups: np.ndarray, folds: int) -> list[Fold]:
    """Put each group, largest first, in the emptiest fold, as `GroupKFold` does. Its ties vary with its version."""
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < folds:
        raise ValueError("There are fewer groups than folds.")
    fold_of, filled = np.empty(len(sizes), np.intp), np.zeros(folds, np.intp)
    for each in np.argsort(sizes, kind="stable")[::-1]:
        fold_of[each] = filled.argmin()
        filled[fold_of[each]] += sizes[each]
    return [_holding_out(fold_of[group] == fold) for fold in range(folds)]


def _holding_out(is_held: np.ndarray) -> Fold:
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)


def deployment_constraints(study: Study, pooled: PooledRows) -> SplitConstraints:
    """Return the card's constraints, as far as the rows can meet them. A forecast is of known series by default."""
    card = study.card
    is_new = card.expects_new_entities and (not study.traits.has_series or bool(card.deployment.new_entities))
    return SplitConstraints(is_new and pooled.entity is not None, card.expects_future and pooled.time is not None)

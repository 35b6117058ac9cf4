"""Finds out which rows the steps of a scikit-learn pipeline were fitted on, from their fitted values."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from auditor import environment
from auditor.analysis import needs
from auditor.analysis.registry import NotAssessed
from auditor.errors import ModelError
from auditor.inputs.models.scikit import wrapped_estimators
from auditor.sections.leakage import thresholds
from auditor.sections.leakage.results import FittedStep
from auditor.stats.merging import add
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.rows import Rows
from auditor.study.study import Study

MEAN, MEDIAN = None, 0.5
# The attributes that hold a statistic of each input column, and which quantile each is.
STATISTIC_ATTRIBUTES: dict[str, dict[str, float | None]] = {
    "StandardScaler": {"mean_": MEAN},
    "PCA": {"mean_": MEAN},
    "RobustScaler": {"center_": MEDIAN},
    "MinMaxScaler": {"data_min_": 0.0, "data_max_": 1.0},
}
IMPUTER_STATISTICS = {"mean": MEAN, "median": MEDIAN}
BATCH_ROWS = 50_000  # each step on the way copies them
# For steps that must be refitted to be tested: the attribute that holds the fitted values.
FITTED_ATTRIBUTES = {
    "StandardScaler": "var_",  # one that centres shows its means instead
    "MaxAbsScaler": "n_samples_seen_",
    "QuantileTransformer": "quantiles_",
    "PowerTransformer": "lambdas_",
    "KBinsDiscretizer": "bin_edges_",
    "KNNImputer": "_fit_X",
    "TargetEncoder": "encodings_",
    "TfidfVectorizer": "idf_",
    "VarianceThreshold": "variances_",
    "SelectKBest": "scores_",
    "SelectPercentile": "scores_",
}


@dataclass(frozen=True)
class ColumnSums:
    """Counts and sums for each column. Unlike a median, they add up over sets and partitions."""

    known: np.ndarray  # the count of finite values
    total: np.ndarray
    size: np.ndarray  # the sum of the absolute values
    below: np.ndarray  # the count of values below the statistic
    at: np.ndarray  # and equal to it

    def __add__(self, other: "ColumnSums") -> "ColumnSums":
        return ColumnSums(**{name: values + getattr(other, name) for name, values in vars(self).items()})

    @property
    def mean(self) -> np.ndarray:
        return self.total / self.known


SumsByRole = dict[str, ColumnSums]


class ColumnStatistic(NamedTuple):
    """The mean or a quantile of each column, as a scaler or an imputer stores it."""

    values: np.ndarray
    quantile: float | None  # or MEAN

    def summarise(self, columns: Iterable[np.ndarray]) -> ColumnSums:
        counted = [_count(column[np.isfinite(column)], own) for column, own in zip(columns, self.values, strict=True)]
        return ColumnSums(*np.transpose(counted))

    def matches(self, rows: ColumnSums, tolerance: np.ndarray | float = 0) -> np.ndarray:
        """Return, for each column, whether these rows give the stored value."""
        if self.quantile is MEAN:
            agrees = np.abs(rows.mean - self.values) <= tolerance
        else:
            place, may_lie_between = self.quantile * rows.known, self.quantile == MEDIAN
            agrees = (rows.below <= place) & (place <= rows.below + rows.at) & ((rows.at > 0) | may_lie_between)
        return agrees | (rows.known == 0) | np.isnan(self.values)


def _count(known: np.ndarray, value: float) -> np.ndarray:
    """Return the fields of `ColumnSums` for one column."""
    slack = thresholds.FLOAT32_RTOL * abs(value)
    below, up_to = np.count_nonzero(known < value - slack), np.count_nonzero(known <= value + slack)
    return np.array([len(known), known.sum(), np.abs(known).sum(), below, up_to - below])


def mean_tolerance(sums: SumsByRole) -> np.ndarray:
    """Return how close a mean must be to match: far closer than the training and test means are to each other."""
    train, test = sums["train"], sums["test"]
    rounding = thresholds.FLOAT32_RTOL * train.size / train.known.clip(1)
    return thresholds.MEAN_TOLERANCE * np.nan_to_num(np.abs(train.mean - test.mean)) + rounding


def development_sets(study: Study) -> dict[str, Dataset]:
    """Return, by role, the sets that a step may have been fitted on."""
    return {
        role: dataset
        for role, dataset in study.sets.items()
        if role != "monitoring" and set(study.features) <= set(dataset.columns)
    }


def _role_unions(roles: Iterable[str], *, with_test: bool) -> list[tuple[str, ...]]:
    """Return the combinations of roles that include, or exclude, the test set. The largest comes first."""
    others = [role for role in roles if role != "test"]
    chosen = [each for count in range(len(others), 0, -1) for each in combinations(others, count)]
    return [(*each, "test") for each in (*chosen, ())] if with_test else chosen


def union_sums(sums: SumsByRole, *, with_test: bool) -> list[ColumnSums]:
    """Return the sums of each of the `_role_unions`."""
    return [reduce(add, (sums[role] for role in roles)) for roles in _role_unions(sums, with_test=with_test)]


InputPath = tuple[Callable[[Any], Any], ...]  # the transforms between the input table and a step


def _input_of(path: InputPath, frame: pd.DataFrame) -> Any:
    """Return the input of the step at the end of a path."""
    return reduce(lambda x, transform: transform(x), path, frame)


def _steps_of(step: Any, path: InputPath = ()) -> Iterator[tuple[Any, InputPath]]:
    """Yield every step of a fitted scikit-learn model, with the path that leads to it."""
    if hasattr(step, "steps"):
        for _, part in step.steps:
            yield from _steps_of(part, path)
            path += (part.transform,) if hasattr(part, "transform") else ()
    elif hasattr(step, "transformers_"):
        for name, part, _ in step.transformers_:
            if places := getattr(step, "_transformer_to_input_indices", {}).get(name):
                yield from _steps_of(part, (*path, partial(_columns, places=places)))
    else:
        for branch in wrapped_estimators(step) or [part for _, part in getattr(step, "transformer_list", [])]:
            yield from _steps_of(branch, path)
        yield getattr(step, "initial_imputer_", step), path  # an iterative imputer starts from a simple one


def _columns(x: Any, places: Sequence[int]) -> Any:
    return x.iloc[:, list(places)] if isinstance(x, pd.DataFrame) else x[:, places]


class StoredStatistic(NamedTuple):
    step: str
    path: InputPath
    statistic: ColumnStatistic

    def summarise(self, frame: pd.DataFrame) -> ColumnSums:
        x = _input_of(self.path, frame)
        return self.statistic.summarise(np.asarray(x.toarray() if hasattr(x, "toarray") else x, float, order="F").T)


def steps_by_statistics(study: Study) -> list[FittedStep]:
    """Test the steps that store a mean or a quantile of each column, by comparing those with the sets."""
    if (model := study.model) is None:
        return []
    if not (stored := [each for step, path in _steps_of(model.estimator) for each in _statistics_of(step, path)]):
        return []

    def count(rows: Rows) -> dict[int, ColumnSums]:
        frames = (model.conform(rows.frame.iloc[at : at + BATCH_ROWS]) for at in range(0, len(rows), BATCH_ROWS))
        return reduce(add, ({index: each.summarise(frame) for index, each in enumerate(stored)} for frame in frames))

    # The developers may or may not have left out the rows that the audit does.
    variants = [sets := development_sets(study)]
    if any(dataset.excluded for dataset in sets.values()):
        variants.append({role: dataset.as_read for role, dataset in sets.items()})
    try:
        counted = [{role: dataset.fold(count) for role, dataset in variant.items()} for variant in variants]
    except (ValueError, TypeError, ModelError):
        raise NotAssessed("The model's own steps cannot read every row. Check the features in `data.train`.") from None
    return [
        _match_statistic(each, [{role: sums[index] for role, sums in variant.items()} for variant in counted])
        for index, each in enumerate(stored)
    ]


def _statistics_of(step: Any, path: InputPath) -> Iterator[StoredStatistic]:
    if not getattr(step, "with_mean", True):  # it is usually given a sparse matrix, too large to fill in
        return
    name = type(step).__name__
    kept = STATISTIC_ATTRIBUTES.get(name, {})
    if name == "SimpleImputer" and step.strategy in IMPUTER_STATISTICS and pd.isna(step.missing_values):
        kept = {"statistics_": IMPUTER_STATISTICS[step.strategy]}
    for attribute, quantile in kept.items():
        if (values := getattr(step, attribute, None)) is not None:
            yield StoredStatistic(name, path, ColumnStatistic(np.asarray(values, float), quantile))


def _match_statistic(stored: StoredStatistic, variants: list[SumsByRole]) -> FittedStep:
    tolerance = mean_tolerance(variants[0])

    def closest(*, with_test: bool) -> tuple[ColumnSums, np.ndarray]:
        """Return the sums of the union that matches most columns, and the mask of those columns."""
        pools = (pool for each in variants for pool in union_sums(each, with_test=with_test))
        tried = ((pool, stored.statistic.matches(pool, tolerance)) for pool in pools)
        return max(tried, key=lambda each: each[1].sum())

    (_, matches_without), (pool, matches_with) = closest(with_test=False), closest(with_test=True)
    only_with_test = matches_with & ~matches_without
    is_rare = (pool.at <= thresholds.MAX_MEDIAN_TIES) | (stored.statistic.quantile != MEDIAN)
    is_beyond_chance = (only_with_test & is_rare).any() or only_with_test.sum() >= thresholds.MIN_MATCHING_COLUMNS
    if matches_with.all() and is_beyond_chance:
        return FittedStep(step=stored.step, saw_test=True, values=only_with_test.sum())
    is_clean = matches_without.all() and not matches_with.all()
    return FittedStep(
        step=stored.step, saw_test=False if is_clean else None, values=(matches_without & ~matches_with).sum()
    )


def steps_by_refitting(study: Study) -> list[FittedStep]:
    """Test the other known steps, by fitting a clone of each with and without the test rows."""
    steps = _steps_of(study.model.estimator) if study.model else ()
    return [
        _match_clone(study, step, path)
        for step, path in steps
        if type(step).__name__ in FITTED_ATTRIBUTES and not getattr(step, "with_mean", False)
    ]


def _match_clone(study: Study, step: Any, path: InputPath) -> FittedStep:
    whole = {
        role: each.sample(SEARCH_ROWS) for role, each in development_sets(study).items() if len(each) <= SEARCH_ROWS
    }
    for with_test in (False, True):
        for roles in _role_unions(whole, with_test=with_test):
            if set(roles) <= set(whole) and _is_reproduced(study, step, path, [whole[role] for role in roles]):
                return FittedStep(step=type(step).__name__, saw_test=with_test, values=len(_fitted_values(step)))
    return FittedStep(step=type(step).__name__, saw_test=None, values=0)


def _is_reproduced(study: Study, step: Any, path: InputPath, parts: list[Rows]) -> bool:
    with environment.IMPORT_LOCK:
        from sklearn.base import clone

    try:
        x = _input_of(path, needs.model(study).conform(pd.concat([rows.frame for rows in parts], ignore_index=True)))
        y = np.concatenate([rows.outcomes.actual for rows in parts])
        copy = clone(step).fit(x, np.array(study.task.classes)[y.astype(np.intp)] if study.traits.has_classes else y)
        stored, again = _fitted_values(step), _fitted_values(copy)
    except (ValueError, TypeError, LookupError, AttributeError, ModelError):  # it was not fitted on rows like these
        return False
    return stored.shape == again.shape and np.allclose(stored, again, thresholds.REFIT_RTOL, 0, equal_nan=True)


def _fitted_values(step: Any) -> np.ndarray:
    """Return a step's fitted values, sorted so that the order of the rows does not matter."""
    values = getattr(step, FITTED_ATTRIBUTES[type(step).__name__])
    is_ragged = isinstance(values, list) or np.asarray(values).dtype == object
    return np.sort(np.concatenate(list(values)) if is_ragged else values, axis=None)

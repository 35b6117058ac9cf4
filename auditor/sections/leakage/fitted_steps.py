"""Finds out which rows the steps of a scikit-learn pipeline were fitted on, from their fitted values."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from auditor import environment
from auditor.analysis import needs
from auditor.analysis.registry import NotAssessed
from auditor.errors import ModelError
from auditor.inputs.models.scikit import wrapped_estimators
from auditor.sections.leakage.column_statistics import (
    MEAN,
    MEDIAN,
    ColumnStatistic,
    ColumnSums,
    SumsByRole,
    development_sets,
    mean_tolerance,
    role_unions,
    union_sums,
)
from auditor.sections.leakage.results import FittedStep
from auditor.sections.leakage.thresholds import MAX_MEDIAN_TIES, MIN_MATCHING_COLUMNS, REFIT_RTOL
from auditor.stats.merging import add
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.rows import Rows
from auditor.study.study import Study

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


InputPath = tuple[Callable[[Any], Any], ...]  # the transforms between the input table and a step


def input_of(path: InputPath, frame: pd.DataFrame) -> Any:
    """Return the input of the step at the end of a path."""
    return reduce(lambda x, transform: transform(x), path, frame)


def steps_of(step: Any, path: InputPath = ()) -> Iterator[tuple[Any, InputPath]]:
    """Yield every step of a fitted scikit-learn model, with the path that leads to it."""
    if hasattr(step, "steps"):
        for _, part in step.steps:
            yield from steps_of(part, path)
            path += (part.transform,) if hasattr(part, "transform") else ()
    elif hasattr(step, "transformers_"):
        for name, part, _ in step.transformers_:
            if places := getattr(step, "_transformer_to_input_indices", {}).get(name):
                yield from steps_of(part, (*path, partial(_columns, places=places)))
    else:
        for branch in wrapped_estimators(step) or [part for _, part in getattr(step, "transformer_list", [])]:
            yield from steps_of(branch, path)
        yield getattr(step, "initial_imputer_", step), path  # an iterative imputer starts from a simple one


def _columns(x: Any, places: Sequence[int]) -> Any:
    return x.iloc[:, list(places)] if isinstance(x, pd.DataFrame) else x[:, places]


class StoredStatistic(NamedTuple):
    step: str
    path: InputPath
    statistic: ColumnStatistic

    def summarise(self, frame: pd.DataFrame) -> ColumnSums:
        x = input_of(self.path, frame)
        return self.statistic.summarise(np.asarray(x.toarray() if hasattr(x, "toarray") else x, float, order="F").T)


def steps_by_statistics(study: Study) -> list[FittedStep]:
    """Test the steps that store a mean or a quantile of each column, by comparing those with the sets."""
    if (model := study.model) is None:
        return []
    if not (stored := [each for step, path in steps_of(model.estimator) for each in _statistics_of(step, path)]):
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
        tried = (pool for each in variants for pool in union_sums(each, with_test=with_test))
        return max(
            ((pool, stored.statistic.matches(pool, tolerance)) for pool in tried), key=lambda each: each[1].sum()
        )

    (_, matches_without), (pool, matches_with) = closest(with_test=False), closest(with_test=True)
    only_with_test = matches_with & ~matches_without
    is_rare = (pool.at <= MAX_MEDIAN_TIES) | (stored.statistic.quantile != MEDIAN)
    if matches_with.all() and ((only_with_test & is_rare).any() or only_with_test.sum() >= MIN_MATCHING_COLUMNS):
        return FittedStep(step=stored.step, saw_test=True, values=only_with_test.sum())
    is_clean = matches_without.all() and not matches_with.all()
    return FittedStep(
        step=stored.step, saw_test=False if is_clean else None, values=(matches_without & ~matches_with).sum()
    )


def steps_by_refitting(study: Study) -> list[FittedStep]:
    """Test the other known steps, by fitting a clone of each with and without the test rows."""
    steps = steps_of(study.model.estimator) if study.model else ()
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
        for roles in role_unions(whole, with_test=with_test):
            if set(roles) <= set(whole) and _is_reproduced(study, step, path, [whole[role] for role in roles]):
                return FittedStep(step=type(step).__name__, saw_test=with_test, values=len(_fitted_values(step)))
    return FittedStep(step=type(step).__name__, saw_test=None, values=0)


def _is_reproduced(study: Study, step: Any, path: InputPath, parts: list[Rows]) -> bool:
    with environment.IMPORT_LOCK:
        from sklearn.base import clone

    try:
        x = input_of(path, needs.model(study).conform(pd.concat([rows.frame for rows in parts], ignore_index=True)))
        y = np.concatenate([rows.outcomes.actual for rows in parts])
        copy = clone(step).fit(x, np.array(study.task.classes)[y.astype(np.intp)] if study.traits.has_classes else y)
        stored, again = _fitted_values(step), _fitted_values(copy)
    except (ValueError, TypeError, LookupError, AttributeError, ModelError):  # it was not fitted on rows like these
        return False
    return stored.shape == again.shape and np.allclose(stored, again, REFIT_RTOL, 0, equal_nan=True)


def _fitted_values(step: Any) -> np.ndarray:
    """Return a step's fitted values, sorted so that the order of the rows does not matter."""
    values = getattr(step, FITTED_ATTRIBUTES[type(step).__name__])
    is_ragged = isinstance(values, list) or np.asarray(values).dtype == object
    return np.sort(np.concatenate(list(values)) if is_ragged else values, axis=None)

"""Steps that store a mean or a quantile of each column, which is held against those of the sets."""

from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from auditor.analysis.registry import NotAssessed
from auditor.errors import ModelError
from auditor.sections.leakage.preprocessing.fingerprints import (
    MEAN,
    MEDIAN,
    Fingerprint,
    Tallies,
    Tally,
    development_sets,
    pools,
    tolerance_of,
)
from auditor.sections.leakage.preprocessing.routes import Route, follow, steps_of
from auditor.sections.leakage.results import FittedStep
from auditor.stats.merging import add
from auditor.study.rows import Rows
from auditor.study.study import Study

# The attributes that hold a statistic of each input column, and which quantile each is.
STORED: dict[str, dict[str, float | None]] = {
    "StandardScaler": {"mean_": MEAN},
    "PCA": {"mean_": MEAN},
    "RobustScaler": {"center_": MEDIAN},
    "MinMaxScaler": {"data_min_": 0.0, "data_max_": 1.0},
}
IMPUTED = {"mean": MEAN, "median": MEDIAN}
ROWS_AT_ONCE = 50_000  # each step on the way copies them
FEW_TIES = 3
SEVERAL = 3  # a coarse column's median can match by chance; those of so many do not


class Stored(NamedTuple):
    step: str
    route: Route
    fingerprint: Fingerprint

    def tally(self, frame: pd.DataFrame) -> Tally:
        x = follow(self.route, frame)
        return self.fingerprint.tally(np.asarray(x.toarray() if hasattr(x, "toarray") else x, float, order="F").T)


def stored_steps(study: Study) -> list[FittedStep]:
    if (model := study.model) is None:
        return []
    if not (stored := [each for step, route in steps_of(model.estimator) for each in _stored_in(step, route)]):
        return []

    def count(rows: Rows) -> dict[int, Tally]:
        frames = (model.conform(rows.frame.iloc[at : at + ROWS_AT_ONCE]) for at in range(0, len(rows), ROWS_AT_ONCE))
        return reduce(add, ({index: each.tally(frame) for index, each in enumerate(stored)} for frame in frames))

    # The developers may or may not have left out the rows that the audit does.
    readings = [sets := development_sets(study)]
    if any(dataset.excluded for dataset in sets.values()):
        readings.append({role: dataset.as_read for role, dataset in sets.items()})
    try:
        counted = [{role: dataset.fold(count) for role, dataset in reading.items()} for reading in readings]
    except (ValueError, TypeError, ModelError):
        raise NotAssessed("The model's own steps cannot read every row. Check the features in `data.train`.") from None
    return [
        _verdict(each, [{role: tallies[index] for role, tallies in reading.items()} for reading in counted])
        for index, each in enumerate(stored)
    ]


def _stored_in(step: Any, route: Route) -> Iterator[Stored]:
    if not getattr(step, "with_mean", True):  # it is usually given a sparse matrix, too large to fill in
        return
    name = type(step).__name__
    kept = STORED.get(name, {})
    if name == "SimpleImputer" and step.strategy in IMPUTED and pd.isna(step.missing_values):
        kept = {"statistics_": IMPUTED[step.strategy]}
    for attribute, quantile in kept.items():
        if (values := getattr(step, attribute, None)) is not None:
            yield Stored(name, route, Fingerprint(np.asarray(values, float), quantile))


def _verdict(stored: Stored, readings: list[Tallies]) -> FittedStep:
    tolerance = tolerance_of(readings[0])

    def closest(*, with_test: bool) -> tuple[Tally, np.ndarray]:
        """The union that explains most columns, and which those are."""
        tried = (pool for each in readings for pool in pools(each, with_test=with_test))
        return max(((pool, stored.fingerprint.fits(pool, tolerance)) for pool in tried), key=lambda each: each[1].sum())

    (_, fits_clean), (pool, fits_tainted) = closest(with_test=False), closest(with_test=True)
    telling = fits_tainted & ~fits_clean
    is_rare = (pool.at <= FEW_TIES) | (stored.fingerprint.quantile != MEDIAN)
    if fits_tainted.all() and ((telling & is_rare).any() or telling.sum() >= SEVERAL):
        return FittedStep(step=stored.step, saw_test=True, values=telling.sum())
    is_clean = fits_clean.all() and not fits_tainted.all()
    return FittedStep(step=stored.step, saw_test=False if is_clean else None, values=(fits_clean & ~fits_tainted).sum())

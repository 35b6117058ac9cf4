"""The statistics that a fitted scikit-learn pipeline has stored, and the way from a table to each of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from auditor.inputs.models.pipelines import inner

# The attribute that holds a statistic of each input column, and its quantile; None stands for the mean.
STORED: dict[str, list[tuple[str, float | None]]] = {
    "StandardScaler": [("mean_", None)],
    "PCA": [("mean_", None)],
    "RobustScaler": [("center_", 0.5)],
    "MinMaxScaler": [("data_min_", 0.0), ("data_max_", 1.0)],
}
IMPUTED: dict[str, float | None] = {"mean": None, "median": 0.5}
SAME = 2e-7  # values this close, as a share, are one value in single precision

Route = tuple[Callable[[Any], Any], ...]


@dataclass(frozen=True)
class Tally:
    """For each column. These add over sets and their parts, which a median itself does not."""

    known: np.ndarray
    total: np.ndarray
    size: np.ndarray  # the sum of the absolute values
    below: np.ndarray  # the values under the stored one
    at: np.ndarray

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: values + getattr(other, name) for name, values in vars(self).items()})


def tally(x: np.ndarray, stored: np.ndarray) -> Tally:
    known, slack = np.isfinite(x), SAME * np.abs(stored)
    below = (x < stored - slack).sum(axis=0)
    gains, losses = (x.sum(axis=0, where=known & side) for side in (x > 0, x < 0))  # without a copy of the table
    return Tally(
        known.sum(axis=0),
        gains + losses,
        gains - losses,
        below,
        (x <= stored + slack).sum(axis=0) - below,
    )


@dataclass(frozen=True, eq=False)
class Fingerprint:
    step: str
    values: np.ndarray
    quantile: float | None
    route: Route = ()

    def tally(self, frame: pd.DataFrame) -> Tally:
        x = follow(self.route, frame)
        return tally(np.asarray(x.toarray() if hasattr(x, "toarray") else x, float), self.values)

    def fits(self, rows: Tally, tolerance: np.ndarray | float = 0) -> np.ndarray:
        """For each column, whether the stored value is what these rows give."""
        if self.quantile is None:
            agrees = np.abs(rows.total / rows.known - self.values) <= tolerance
        else:
            place = self.quantile * rows.known
            agrees = (rows.below <= place) & (place <= rows.below + rows.at) & ((rows.at > 0) | (self.quantile == 0.5))
        return agrees | (rows.known == 0) | np.isnan(self.values)


def fingerprints(estimator: Any) -> list[Fingerprint]:
    return [found for step, route in steps_of(estimator) for found in _stored(step, route)]


def follow(route: Route, frame: pd.DataFrame) -> Any:
    """What reaches a step."""
    return reduce(lambda x, move: move(x), route, frame)


def steps_of(step: Any, route: Route = ()) -> Iterator[tuple[Any, Route]]:
    if hasattr(step, "steps"):
        for _, part in step.steps:
            yield from steps_of(part, route)
            route += (part.transform,) if hasattr(part, "transform") else ()
    elif hasattr(step, "transformers_"):
        for name, part, _ in step.transformers_:
            if places := getattr(step, "_transformer_to_input_indices", {}).get(name):
                yield from steps_of(part, (*route, partial(_columns, places=places)))
    else:
        for branch in inner(step) or [part for _, part in getattr(step, "transformer_list", [])]:
            yield from steps_of(branch, route)
        yield getattr(step, "initial_imputer_", step), route  # an iterative imputer starts from a simple one


def _columns(x: Any, places: Sequence[int]) -> Any:
    return x.iloc[:, list(places)] if isinstance(x, pd.DataFrame) else x[:, places]


def _stored(step: Any, route: Route) -> Iterator[Fingerprint]:
    name = type(step).__name__
    kept = STORED.get(name, [])
    if name == "SimpleImputer" and step.strategy in IMPUTED and pd.isna(step.missing_values):
        kept = [("statistics_", IMPUTED[step.strategy])]
    # A scaler that does not centre is usually given a sparse matrix, which may be too large to fill in.
    for attribute, quantile in kept if getattr(step, "with_mean", True) else []:
        if (values := getattr(step, attribute, None)) is not None:
            yield Fingerprint(name, np.asarray(values, float), quantile, route)

"""The values that each feature can validly take, so that a changed table is one that the model could meet."""

from dataclasses import dataclass
from math import floor, log10
from typing import Any

import numpy as np
import pandas as pd

from auditor.card.explanations import Range
from auditor.inputs.values import label_of
from auditor.study.once import once
from auditor.study.privacy import showable_values
from auditor.study.study import Study

ROWS = 10_000
FEW_VALUES = 50  # so few may be codes or grades, between which nothing is valid
QUARTILES_IN_SD = 1.349
TAIL = 0.005
POINT_MASS = 0.25  # a value this common among many others is a default or a sentinel, and no measurement
UNSEEN = "(never seen)"


@dataclass(frozen=True, eq=False)
class Quantity:
    """A feature that is measured or counted."""

    name: str
    centre: float
    spread: float  # the standard deviation, or less where outliers inflate it
    valid: tuple[float, float]  # as declared, or else as seen
    usual: tuple[float, float]  # as declared, or else without the tails, which are single people's values
    possible: tuple[float, float]  # as declared, or else anything that keeps the sign, and a share a share
    steps: np.ndarray | None  # all of its values, where they are few
    is_whole: bool
    sentinel: float

    def nearest(self, values: np.ndarray, within: tuple[float, float]) -> np.ndarray:
        """The closest values that the feature can take."""
        values = values.clip(*within)
        if self.steps is None:
            return np.round(values).clip(np.ceil(within[0]), np.floor(within[1])) if self.is_whole else values
        inside = self.steps[(self.steps >= within[0]) & (self.steps <= within[1])]
        steps = inside if len(inside) else self.steps
        return np.where(np.isnan(values), np.nan, steps[np.searchsorted((steps[1:] + steps[:-1]) / 2, values)])

    def tidy(self, values: np.ndarray) -> np.ndarray:
        """Usual values, to the digits that a document shows."""
        return self.nearest(np.round(values, _decimals(self.spread)), self.usual)


@dataclass(frozen=True, eq=False)
class Category:
    """Text, true or false, or codes; also what only a copy of a real value can stand in for, such as a date."""

    name: str
    levels: dict[str, Any]  # those that a document may name, by label, the commonest first
    commonest: Any
    unseen: Any = None  # a value that the model cannot know, where there can be one


Domain = Quantity | Category


@once
def domains(study: Study) -> dict[str, Domain]:
    frame = study.test.sample(ROWS).frame
    return {name: _domain(study, frame[name], position) for position, name in enumerate(study.features)}


def quantities(study: Study) -> dict[str, Quantity]:
    return {name: domain for name, domain in domains(study).items() if isinstance(domain, Quantity)}


def _domain(study: Study, column: pd.Series, position: int) -> Domain:
    name, expected = str(column.name), study.model.kinds.get(position) if study.model else None
    holds_codes = expected is not None and expected.name in ("levels", "category", "text")
    if column.dtype.kind in "iuf" and not holds_codes and name not in study.card.columns.identifiers:
        known = column.to_numpy(float)
        values, counts = np.unique(known := known[np.isfinite(known)], return_counts=True)
        if len(values) > 2:
            return _quantity(study, name, known, values, counts)
    common = column.value_counts().loc[lambda counts: counts > 0].index
    showable = frozenset() if column.dtype.kind in "mM" else showable_values(study.test, name)
    levels = {label_of(value): value for value in common[:FEW_VALUES] if label_of(value) in showable}
    can_be_new = holds_codes or (column.dtype.kind == "O" and not (expected and expected.name == "number"))
    unseen = _unseen(list(common), None if expected is None else expected.levels) if can_be_new else None
    return Category(name, levels, next(iter(common), np.nan), unseen)


def _unseen(seen: list[Any], known: pd.Index | None) -> Any:
    values = [*seen, *([] if known is None else known)]
    labels = {label_of(value) for value in values}
    if labels <= {"0", "1"} or labels <= {"true", "false"}:
        return None
    if isinstance(seen[0] if seen else "", str):
        return UNSEEN
    return max(
        (int(value) + 1 for value in values if pd.api.types.is_number(value) and np.isfinite(value)), default=None
    )


def _quantity(study: Study, name: str, known: np.ndarray, values: np.ndarray, counts: np.ndarray) -> Quantity:
    tail = min(max(TAIL, study.card.privacy.min_group / len(known)), 0.25)
    low, lower, centre, upper, high = np.quantile(known, [tail, 0.25, 0.5, 0.75, 1 - tail])
    is_whole = bool((values == np.round(values)).all())
    are_few = len(values) <= (FEW_VALUES if is_whole else min(FEW_VALUES, len(known) / 5))
    spread = float(known.std() if are_few else min(known.std(), (upper - lower) / QUARTILES_IN_SD or np.inf))
    declared = study.card.explanations.ranges.get(name, Range())

    def unless_declared(start: float, end: float) -> tuple[float, float]:
        start, end = (start if declared.min is None else declared.min), (end if declared.max is None else declared.max)
        return (start, max(start, end)) if declared.max is None else (min(start, end), end)

    first, last = values[0], values[-1]
    sentinel = values[counts.argmax()] if not are_few and counts.max() > POINT_MASS * len(known) else np.nan
    lowest = first if first >= 0 or first == sentinel else -np.inf
    return Quantity(
        name,
        float(centre),
        spread,
        valid=unless_declared(first, last),
        usual=unless_declared(*np.round([low, high], _decimals(spread)).clip(first, last)),
        possible=unless_declared(lowest, last if first >= 0 and last <= 1 else np.inf),
        steps=values if are_few else None,
        is_whole=is_whole,
        sentinel=sentinel,
    )


def _decimals(spread: float) -> int:
    return 1 - floor(log10(spread / 2))

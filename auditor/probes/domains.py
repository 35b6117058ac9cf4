"""The values that each feature can validly take, so that perturbed rows stay realistic."""

import re
from dataclasses import dataclass
from math import floor, log10
from typing import Any

import numpy as np
import pandas as pd

from auditor.inputs.models.feature_types import FeatureType
from auditor.inputs.values import LOOKS_LIKE_A_DATE, label_of
from auditor.probes.perturbing import column_of, floats
from auditor.sections.explanations.settings import Range
from auditor.study.memoize import memoize
from auditor.study.privacy import shared_range, showable_values
from auditor.study.rows import Rows
from auditor.study.study import Study

DOMAIN_ROWS = 10_000
FEW_VALUES = 50  # up to this many distinct values may be codes or grades, with nothing valid between them
REPEATS, REPEATS_IF_WHOLE = 5, 2  # the mean count per value at which the values seen are taken to be all
NORMAL_IQR = 1.349  # the interquartile range of a standard normal distribution
TAIL, WIDEST_TAIL = 0.005, 0.25  # the least and the largest share trimmed from each end of the usual range
POINT_MASS = 0.25  # a value this common among many others is a default or a sentinel, and no measurement
UNSEEN = "~never seen"  # it sorts last: XGBoost raises only then, and otherwise takes it for the next known level


@dataclass(frozen=True, eq=False)
class NumericDomain:
    """The domain of a feature that is measured or counted."""

    name: str
    centre: float
    spread: float  # the standard deviation, or less where outliers inflate it
    valid: tuple[float, float]  # as declared, or else as seen
    usual: tuple[float, float]  # as declared, or else without the tails, which are single people's values
    possible: tuple[float, float]  # as declared, or else unbounded, but non-negative or within [0, 1] if the data is
    steps: np.ndarray | None  # all of its values, where they are few
    shown: np.ndarray | None  # those of them that a document may show
    is_whole: bool
    sentinel: float  # a point mass that stands for a default; NaN if there is none

    def nearest(self, values: np.ndarray, within: tuple[float, float]) -> np.ndarray:
        """Return the closest values that the feature can take, within the bounds."""
        return self._closest(values, within, self.steps)

    def tidy(self, values: np.ndarray) -> np.ndarray:
        """Return the closest values in the usual range that are round or common enough for a document to show."""
        rounded = np.round(values, _decimals(self.spread)) if self.shown is None else values
        return self._closest(rounded, self.usual, self.shown)

    def _closest(self, values: np.ndarray, within: tuple[float, float], steps: np.ndarray | None) -> np.ndarray:
        values = values.clip(*within)
        if steps is None:
            return np.round(values).clip(np.ceil(within[0]), np.floor(within[1])) if self.is_whole else values
        inside = steps[(steps >= within[0]) & (steps <= within[1])]
        steps = inside if len(inside) else steps
        return np.where(np.isnan(values), np.nan, steps[np.searchsorted((steps[1:] + steps[:-1]) / 2, values)])


@dataclass(frozen=True, eq=False)
class CategoricalDomain:
    """The domain of text, booleans, codes and dates: features that can only take values that were seen."""

    name: str
    levels: dict[str, Any]  # those that a document may name, by label, the commonest first
    commonest: Any
    unseen: Any = None  # a value that the model cannot know, where there can be one


Domain = NumericDomain | CategoricalDomain


@memoize
def feature_domains(study: Study) -> dict[str, Domain]:
    rows = study.test.sample(DOMAIN_ROWS)
    return {name: _domain(study, rows, name, position) for position, name in enumerate(study.features)}


@memoize
def numeric_domains(study: Study) -> dict[str, NumericDomain]:
    return {name: domain for name, domain in feature_domains(study).items() if isinstance(domain, NumericDomain)}


def _domain(study: Study, rows: Rows, name: str, position: int) -> Domain:
    column, expected = column_of(rows, name), study.model.kinds.get(position) if study.model else None
    if name in study.texts:
        return CategoricalDomain(name, {}, next(iter(rows.frame[name].dropna()), np.nan))
    holds_codes = expected is not None and expected.name in ("levels", "category", "text")
    if column.dtype.kind in "iuf" and not holds_codes and name not in study.card.identifiers:
        numbers = np.where(np.isfinite(column), floats(column), np.nan)
        if len(np.unique(numbers[~np.isnan(numbers)])) > 2:
            return _numeric_domain(study, rows, name, numbers)
    return _categorical_domain(study, rows, name, expected, holds_codes)


def _categorical_domain(
    study: Study, rows: Rows, name: str, expected: FeatureType | None, holds_codes: bool
) -> CategoricalDomain:
    column, counts = column_of(rows, name), rows.frame[name].value_counts(sort=False)
    common = list(counts[counts > 0].sort_values(ascending=False, kind="stable").index)
    showable = frozenset() if column.dtype.kind in "mM" else showable_values(study.test, name)
    levels = {label_of(value): value for value in common[:FEW_VALUES] if label_of(value) in showable}
    is_text = column.dtype.kind == "O" and not (expected and expected.name == "number")
    can_be_new = holds_codes or (
        is_text and not all(re.match(LOOKS_LIKE_A_DATE, str(value)) for value in common[:FEW_VALUES])
    )
    unseen = _unseen(common, None if expected is None else expected.levels) if can_be_new and common else None
    return CategoricalDomain(name, levels, next(iter(common), np.nan), unseen)


def _unseen(seen: list[Any], known: pd.Index | None) -> Any:
    """Return a new category in the format of the others, so that a failure is due to the value alone."""
    values = [*seen, *([] if known is None else known)]
    labels = {label_of(value) for value in values}
    if labels <= {"0", "1"} or labels <= {"true", "false"}:
        return None
    if isinstance(seen[0], str):
        return str(max(map(int, labels)) + 1) if all(label.isdecimal() for label in labels) else UNSEEN
    return max(
        (int(value) + 1 for value in values if pd.api.types.is_number(value) and np.isfinite(value)), default=None
    )


def _numeric_domain(study: Study, rows: Rows, name: str, numbers: np.ndarray) -> NumericDomain:
    known, minimum = numbers[is_known := ~np.isnan(numbers)], study.card.privacy.min_group
    values, counts = np.unique(known, return_counts=True)
    tail = min(max(TAIL, minimum / len(known)), WIDEST_TAIL)
    low, lower, centre, upper, high = np.quantile(known, [tail, 0.25, 0.5, 0.75, 1 - tail])
    is_whole = bool((values == np.round(values)).all())
    are_few = len(values) <= min(FEW_VALUES, len(known) / (REPEATS_IF_WHOLE if is_whole else REPEATS))
    spread = float(known.std() if are_few else min(known.std(), (upper - lower) / NORMAL_IQR or np.inf))
    shown = _showable_steps(known, rows.person[is_known], minimum, spread) if are_few else None
    usual = np.clip([low, high], *shared_range(study.test, rows, numbers))
    declared = study.card.explanations.ranges.get(name, Range())

    def unless_declared(start: float, end: float) -> tuple[float, float]:
        start, end = (start if declared.min is None else declared.min), (end if declared.max is None else declared.max)
        return (start, max(start, end)) if declared.max is None else (min(start, end), end)

    first, last = values[0], values[-1]
    sentinel = values[counts.argmax()] if not are_few and counts.max() > POINT_MASS * len(known) else np.nan
    lowest = first if first >= 0 or first == sentinel else -np.inf
    return NumericDomain(
        name,
        float(centre),
        spread,
        valid=unless_declared(first, last),
        usual=unless_declared(*(_rounded_inwards(usual, _decimals(spread)) if shown is None else usual)),
        possible=unless_declared(lowest, last if first >= 0 and last <= 1 else np.inf),
        steps=values if are_few else None,
        shown=shown,
        is_whole=is_whole,
        sentinel=sentinel,
    )


def _showable_steps(known: np.ndarray, person: np.ndarray, minimum: int, spread: float) -> np.ndarray | None:
    """Return the values that enough people share, plus round ones if needed; None if they cover under half."""
    held = pd.DataFrame({"value": known, "person": person}).drop_duplicates()["value"]
    values, people = np.unique(held, return_counts=True)
    is_safe = people >= minimum
    if people[is_safe].sum() < people.sum() / 2:
        is_safe |= values == np.round(values, _decimals(spread))
    return values[is_safe] if people[is_safe].sum() >= people.sum() / 2 else None


def _rounded_inwards(ends: np.ndarray, decimals: int) -> np.ndarray:
    """Round a range's ends towards each other, so that both stay within the data."""
    low, high = np.round(ends * 10.0**decimals, 6)
    return np.sort(np.round(np.array([np.ceil(low), np.floor(high)]) / 10.0**decimals, decimals)) + 0.0


def _decimals(spread: float) -> int:
    return 1 - floor(log10(spread / 2))

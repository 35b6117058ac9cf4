"""Hashes of cells that survive rounding and retyping, so that copies of a row get the same key."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np
import pandas as pd

from auditor.probes.encoding import Feature, features, numbers
from auditor.sections.leakage.identifier_feature import identifying
from auditor.stats.resampling import mix
from auditor.stats.rounding import FULL, Precision, precision_of
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study
from auditor.tasks.labels import SYNONYMS

LOOKED_AT = 2000  # rows, to see how a set's numbers were rounded
USUAL_DECIMALS = (1, 2, 3, 4)
SOME_ROWS = 0.005  # the share of a set that must be rounded further than the rest, for that to be followed up
FEWEST_STEPS = 8
BLURRED_CELLS = 1e6  # that blurred numbers must make together, so that rows still differ


@dataclass(frozen=True)
class Recipe:
    """The columns that make a row what it is, and how finely each is read."""

    features: Sequence[Feature]
    precisions: Sequence[Precision]
    outcome: Precision | None
    steps: float | None = None  # into which the usual range of each number is cut, if it is blurred

    @property
    def is_blurred(self) -> bool:
        return self.steps is not None

    def cells(self, rows: Rows) -> Iterator[np.ndarray]:
        """A hash of each cell, column by column."""
        for feature, precision in zip(self.features, self.precisions, strict=True):
            plain = _bits(self._read(rows, feature, precision)) if feature.is_number else _words(rows, feature.name)
            yield mix(plain, crc32(feature.name.encode()))
        if self.outcome:
            yield mix(_bits(self.outcome.apply(rows.outcomes.actual)))

    def _read(self, rows: Rows, feature: Feature, precision: Precision) -> np.ndarray:
        values = precision.apply(numbers(rows, feature))
        span = _span(feature)
        return np.rint(values * (self.steps / span)) if self.steps and span else values

    def keys(self, rows: Rows) -> np.ndarray:
        """The sum of the cells' hashes, from which any one of them can be taken out again."""
        return sum(self.cells(rows), np.zeros(len(rows), np.uint64))

    def coarser(self, decimals: int) -> "Recipe":
        return replace(self, precisions=[each & Precision(decimals) for each in self.precisions])

    def blurred(self) -> "Recipe":
        """Reads numbers so coarsely that slight noise seldom changes them."""
        columns = sum(_span(each) > 0 for each in self.features)
        return replace(self, steps=max(FEWEST_STEPS, BLURRED_CELLS ** (1 / max(columns, 1))))


def _span(feature: Feature) -> float:
    """The usual range of a number that has many values; otherwise 0."""
    return float(np.ptp(feature.edges)) if feature.edges is not None and len(feature.edges) > FEWEST_STEPS else 0.0


def _bits(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)


def _words(rows: Rows, column: str) -> np.ndarray:
    labels = rows.labels(column)
    text = np.array([SYNONYMS.get(label, label) for label in labels.categories.str.lower().tolist()], object)
    return np.append(pd.util.hash_array(text, categorize=False), np.uint64(0))[labels.codes]


@memoize
def recipes(study: Study, *roles: str) -> list[Recipe]:
    """At the precision that these sets share and, if only some rows were rounded further, at theirs too.

    Identifiers and the time are left out: a copy is often given new ones.
    """
    ignored = {*identifying(study), study.card.columns.time}
    chosen = features(study, [name for name in study.features if name not in ignored])
    samples = [study.sets[role].sample(LOOKED_AT) for role in roles]
    precisions = [
        precision_of(*(numbers(rows, each) for rows in samples)) if each.is_number else FULL for each in chosen
    ]
    outcomes = [rows.outcomes.actual for rows in samples]
    shared = Recipe(chosen, precisions, None if any(each is None for each in outcomes) else precision_of(*outcomes))
    newly_rounded = np.diff(np.max([list(_shares_rounded(rows, shared)) for rows in samples], axis=0), prepend=0)
    if newly_rounded.max() < SOME_ROWS:
        return [shared]
    return [shared, shared.coarser(USUAL_DECIMALS[newly_rounded.argmax()])]


def _shares_rounded(rows: Rows, recipe: Recipe) -> Iterator[float]:
    """For each of USUAL_DECIMALS, the share of rows that have no more, though their columns do."""
    columns = [
        (numbers(rows, feature), precision.decimals)
        for feature, precision in zip(recipe.features, recipe.precisions, strict=True)
        if feature.is_number
    ]
    for decimals in USUAL_DECIMALS:
        finer = [Precision(decimals).holds(values) for values, own in columns if own > decimals]
        yield float(np.all(finer, axis=0).mean()) if finer else 0.0

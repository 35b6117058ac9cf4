"""Tells copies of rows from rows that are alike by chance.

In coarse data many rows have a twin by chance, but then still more have a near miss: a row that differs in one
column. Copies have none. So rows are ranked by how unusual their values are, and twins count as copies only as far
down that ranking as they clearly outnumber what the near misses predict, or else the twins that the earlier set
has within itself. The first finds rows that were repeated before the split, and the second copies in coarse data.
Copies with slight noise are sought among blurred rows, by the second rule alone: like cases are no repeated ones.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditor.sections.leakage import overlaps
from auditor.sections.leakage.row_hashes import Recipe
from auditor.stats.merging import Distinct
from auditor.study.dataset import Dataset
from auditor.study.rows import Rows
from auditor.study.sampling import SEARCH_ROWS

DEPENDENCE = 10  # related columns make twins likelier than near misses suggest; this factor allows for it
UNUSUAL = 0.1  # the most twins that a row may expect, were its columns unrelated, and still count as a copy
DEFAULT = 0.05  # a value this common, such as 0, may stand in many columns at once
FEWEST = 3
FEWEST_IN_COARSE_DATA = 10
BANDS = 10
UNSEEN = 0.25  # twins allowed for in a band of rarity that shows none
NONE = Distinct(np.zeros(0, np.uint64))


@dataclass(frozen=True, eq=False)
class Rarity:
    recipe: Recipe
    counts: list[pd.Series]  # of each value of each column in the earlier set, the commonest first

    def __call__(self, rows: Rows) -> np.ndarray:
        """Minus the log of the chance of each row's values. A column's default value counts for nothing."""
        total = np.zeros(len(rows))
        for cells, counts in zip(self.recipe.cells(rows), self.counts, strict=True):
            shares = counts.to_numpy() / counts.sum()
            place = counts.index.get_indexer(pd.Index(cells))  # an unseen value gets -1, the place of the rarest
            total -= np.log(np.where((place == 0) & (shares[0] > DEFAULT), 1, shares[place]))
        return total


@dataclass(frozen=True, eq=False)
class Twins:
    """Marks the rows of the later set that are copies."""

    recipe: Recipe
    alike: int = 0  # rows that have a twin, by chance or not
    copies: Distinct = NONE  # the `Rows.key` of each, since hashing a row's cells again costs far more
    shared: Distinct = NONE  # the recipe's keys that both sets have
    is_unusual: overlaps.Marker = overlaps.nothing  # too unusual to have a twin by chance

    def __call__(self, rows: Rows) -> np.ndarray:
        return self.copies.holds(rows.key)


def twins_of(recipe: Recipe, later: Dataset, earlier: Dataset) -> Twins:
    if not len(shared := later.in_common(earlier, recipe.keys)):
        return Twins(recipe)
    alike = overlaps.count(later, lambda rows: shared.holds(recipe.keys(rows)))
    if alike < FEWEST:
        return Twins(recipe, alike)
    rarity = Rarity(recipe, [pd.Series(cells).value_counts() for cells in recipe.cells(earlier.sample(SEARCH_ROWS))])
    if (least := _least_rarity(rarity, shared, later.sample(SEARCH_ROWS), earlier)) is None:
        return Twins(recipe, alike)

    def is_unusual(rows: Rows) -> np.ndarray:
        return rarity(rows) >= least

    def copies_in(rows: Rows) -> Distinct:
        twins = rows.take(shared.holds(recipe.keys(rows)))
        return Distinct.of(twins.key[is_unusual(twins)])

    return Twins(recipe, alike, later.fold(copies_in), shared, is_unusual)


def _least_rarity(rarity: Rarity, shared: Distinct, rows: Rows, earlier: Dataset) -> float | None:
    """Down to which twins clearly outnumber those that chance gives; None if they never do."""
    recipe, own = rarity.recipe, rarity(rows)
    unusual = np.flatnonzero(own >= np.log(len(earlier) / UNUSUAL))
    unusual = unusual[np.argsort(-own[unusual], kind="stable")]
    rows, own = rows.take(unusual), own[unusual]
    if (is_twin := shared.holds(recipe.keys(rows))).sum() < FEWEST:
        return None
    doubts = np.minimum(DEPENDENCE * _near_misses(rarity, rows, earlier), DEPENDENCE)
    by_outcome = doubts[-1] if recipe.outcome else 0
    surpluses = [np.cumsum(is_twin - 2 * _twins_within(rarity, earlier, own) - by_outcome) - FEWEST_IN_COARSE_DATA]
    if not recipe.is_blurred:
        surpluses.append(np.cumsum(is_twin - doubts.max(axis=0)) - FEWEST + 0.5)
    return min((own[surplus.argmax()] for surplus in surpluses if surplus.max() > 0), default=None)


def _twins_within(rarity: Rarity, earlier: Dataset, wanted: np.ndarray) -> np.ndarray:
    """The twins that the earlier set's own rows have in it, at about each wanted rarity."""
    rows = earlier.sample(SEARCH_ROWS)
    own = rarity(rows)
    edges = np.quantile(own, np.arange(1, BANDS) / BANDS)
    band, has_twin = np.searchsorted(edges, own), pd.Index(rarity.recipe.keys(rows)).duplicated(keep=False)
    shares = (np.bincount(band, has_twin, BANDS) + UNSEEN) / (np.bincount(band, minlength=BANDS) + 1)
    return shares[np.searchsorted(edges, wanted)] * len(earlier) / len(rows)


def _near_misses(rarity: Rarity, rows: Rows, earlier: Dataset) -> np.ndarray:
    """The twins to expect, by column and row: those that differ in that column alone, times the odds of agreeing."""
    recipe, keys = rarity.recipe, rarity.recipe.keys(rows)
    wanted = [keys - cells for cells in recipe.cells(rows)]

    def matches(part: Rows) -> np.ndarray:
        whole = recipe.keys(part)
        all_but_one = [
            _occurrences(whole - cells, each) for cells, each in zip(recipe.cells(part), wanted, strict=True)
        ]
        return np.array(all_but_one) - _occurrences(whole, keys)

    agree = np.array([(each * (each - 1)).sum() / max(each.sum() * (each.sum() - 1), 1) for each in rarity.counts])
    return earlier.fold(matches) * (agree / np.maximum(1 - agree, 0.5))[:, None]


def _occurrences(values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """How often each wanted value occurs. The wanted ones are few, so it is they that are put in a table."""
    codes, distinct = pd.factorize(wanted)
    place = pd.Index(distinct).get_indexer(pd.Index(values))
    return np.bincount(place[place >= 0], minlength=len(distinct)).astype(np.int32)[codes]

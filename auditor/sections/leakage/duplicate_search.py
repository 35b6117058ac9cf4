"""Separates duplicates from rows that match by chance.

In coarse data many rows have an exact match by chance, but then still more have a near miss: a row that differs in one
column. Duplicates have none. So rows are ranked by the rarity of their values, and matches count as duplicates only
down to the rarity at which they clearly exceed an expected count. That count comes either from the near misses, which
finds rows repeated before the split, or from the match rate within the earlier set, which works in coarse data.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from auditor.sections.leakage import overlaps
from auditor.sections.leakage.row_hashes import RowHasher
from auditor.sections.leakage.thresholds import (
    DEFAULT_VALUE_SHARE,
    DEPENDENCE_FACTOR,
    MATCH_PSEUDOCOUNT,
    MAX_EXPECTED_MATCHES,
    MIN_EXCESS_MATCHES,
    MIN_EXCESS_OVER_BASE_RATE,
)
from auditor.stats.binning import quantile_edges
from auditor.stats.merging import Distinct
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.rows import Rows

RARITY_BANDS = 10
NO_KEYS = Distinct(np.zeros(0, np.uint64))


@dataclass(frozen=True, eq=False)
class Rarity:
    hasher: RowHasher
    counts: list[pd.Series]  # of each value of each column in the earlier set, the commonest first

    def __call__(self, rows: Rows) -> np.ndarray:
        """Return each row's negative log-likelihood under independent columns, ignoring default values such as 0."""
        total = np.zeros(len(rows))
        for cells, counts in zip(self.hasher.cells(rows), self.counts, strict=True):
            shares = counts.to_numpy() / counts.sum()
            place = counts.index.get_indexer(pd.Index(cells))  # an unseen value gets -1, the place of the rarest
            total -= np.log(np.where((place == 0) & (shares[0] > DEFAULT_VALUE_SHARE), 1, shares[place]))
        return total


@dataclass(frozen=True, eq=False)
class Duplicates:
    """The duplicates in the later of two sets. Calling it returns their row mask."""

    hasher: RowHasher
    matches: int = 0  # rows with a match, including chance matches
    copies: Distinct = NO_KEYS  # the `Rows.key` of each duplicate, which is far cheaper than hashing its cells again
    shared: Distinct = NO_KEYS  # the row hashes that occur in both sets
    is_unusual: overlaps.RowMask = overlaps.empty_mask  # rows too rare to match by chance

    def __call__(self, rows: Rows) -> np.ndarray:
        return self.copies.holds(rows.key)


def find_duplicates(hasher: RowHasher, later: Dataset, earlier: Dataset) -> Duplicates:
    """Return the duplicates. Where equal features always have equal outcomes, the outcome is no further evidence."""
    found = _search(hasher, later, earlier)
    if hasher.outcome is None or not len(found.copies):
        return found
    by_features = _search(replace(hasher, outcome=None), later, earlier)
    return by_features if by_features.matches == found.matches else found


def _search(hasher: RowHasher, later: Dataset, earlier: Dataset) -> Duplicates:
    if not len(shared := later.in_common(earlier, hasher.keys)):
        return Duplicates(hasher)
    matches = overlaps.count(later, lambda rows: shared.holds(hasher.keys(rows)))
    if matches < MIN_EXCESS_MATCHES:
        return Duplicates(hasher, matches)
    rarity = Rarity(hasher, [pd.Series(cells).value_counts() for cells in hasher.cells(earlier.sample(SEARCH_ROWS))])
    if (cutoff := _rarity_cutoff(rarity, shared, later.sample(SEARCH_ROWS), earlier)) is None:
        return Duplicates(hasher, matches)

    def is_unusual(rows: Rows) -> np.ndarray:
        return rarity(rows) >= cutoff

    def duplicates_in(rows: Rows) -> Distinct:
        matched = rows.take(shared.holds(hasher.keys(rows)))
        return Distinct.of(matched.key[is_unusual(matched)])

    return Duplicates(hasher, matches, later.fold(duplicates_in), shared, is_unusual)


def _rarity_cutoff(rarity: Rarity, shared: Distinct, rows: Rows, earlier: Dataset) -> float | None:
    """Return the rarity above which exact matches exceed their expected count; None if they never do."""
    hasher, rarities = rarity.hasher, rarity(rows)
    unusual = np.flatnonzero(rarities >= np.log(len(earlier) / MAX_EXPECTED_MATCHES))
    unusual = unusual[np.argsort(-rarities[unusual], kind="stable")]
    rows, rarities = rows.take(unusual), rarities[unusual]
    if (is_match := shared.holds(hasher.keys(rows))).sum() < MIN_EXCESS_MATCHES:
        return None
    expected = np.minimum(DEPENDENCE_FACTOR * _expected_matches(rarity, rows, earlier), DEPENDENCE_FACTOR)
    by_outcome = expected[-1] if hasher.outcome else 0
    excesses = [
        np.cumsum(is_match - 2 * _match_rate_within(rarity, earlier, rarities) - by_outcome)
        - MIN_EXCESS_OVER_BASE_RATE,
        np.cumsum(is_match - expected.max(axis=0)) - MIN_EXCESS_MATCHES + 0.5,
    ]
    return min((rarities[excess.argmax()] for excess in excesses if excess.max() > 0), default=None)


def _match_rate_within(rarity: Rarity, earlier: Dataset, wanted: np.ndarray) -> np.ndarray:
    """Return the matches to expect at each `wanted` rarity, from the earlier set's matches with itself."""
    rows = earlier.sample(SEARCH_ROWS)
    rarities = rarity(rows)
    edges = quantile_edges(rarities, RARITY_BANDS)
    band, has_match = np.searchsorted(edges, rarities), pd.Index(rarity.hasher.keys(rows)).duplicated(keep=False)
    shares = (np.bincount(band, has_match, RARITY_BANDS) + MATCH_PSEUDOCOUNT) / (
        np.bincount(band, minlength=RARITY_BANDS) + 1
    )
    return shares[np.searchsorted(edges, wanted)] * len(earlier) / len(rows)


def _expected_matches(rarity: Rarity, rows: Rows, earlier: Dataset) -> np.ndarray:
    """Return the matches to expect by column and row: the near misses in a column, times its odds of agreeing."""
    hasher, keys = rarity.hasher, rarity.hasher.keys(rows)
    wanted = [keys - cells for cells in hasher.cells(rows)]

    def near_misses(part: Rows) -> np.ndarray:
        whole = hasher.keys(part)
        all_but_one = [
            _occurrences(whole - cells, each) for cells, each in zip(hasher.cells(part), wanted, strict=True)
        ]
        return np.array(all_but_one) - _occurrences(whole, keys)

    agree = np.array([(each * (each - 1)).sum() / max(each.sum() * (each.sum() - 1), 1) for each in rarity.counts])
    return earlier.fold(near_misses) * (agree / np.maximum(1 - agree, 0.5))[:, None]


def _occurrences(values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Count each `wanted` value in `values`. Only the wanted ones, which are few, go into a hash table."""
    codes, distinct = pd.factorize(wanted)
    place = pd.Index(distinct).get_indexer(pd.Index(values))
    return np.bincount(place[place >= 0], minlength=len(distinct)).astype(np.int32)[codes]

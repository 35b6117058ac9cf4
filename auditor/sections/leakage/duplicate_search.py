"""Separates duplicates from rows that match by chance, as probabilistic record linkage does.

A match counts by how rare the values are on which it agrees: the frequency-based weights of Fellegi and Sunter (1969).
Columns that go together share their weight, as in a dependence tree (Chow and Liu 1968). Matches are then taken from
the rarest down, while chance explains few of them. The outcome is held out to confirm them: rows that match in their
features and differ in their outcome are no copies, and show how many others match by chance.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from auditor.sections.leakage import overlaps, thresholds
from auditor.sections.leakage.near_copies import exceeds_chance
from auditor.sections.leakage.row_hashes import RowHasher
from auditor.stats.merging import Distinct
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.rows import Rows

NO_KEYS = Distinct(np.zeros(0, np.uint64))
MAX_WEIGHED_COLUMNS = 50  # the finest; leaving one out only makes a match look likelier
DEPENDENCE_ROWS = 5000
SCREENED_COLUMNS = 5


@dataclass(frozen=True, eq=False)
class ValueFrequencies:
    """The chance that another row agrees with a row in one column: the u-probability of Fellegi and Sunter."""

    values: pd.Index
    chances: np.ndarray  # by value, and last for one that was not seen

    @classmethod
    def of(cls, cells: np.ndarray) -> "ValueFrequencies":
        codes, values = pd.factorize(cells)
        counts = np.bincount(codes)
        once, twice = (np.count_nonzero(counts == each) + 1 for each in (1, 2))
        # The matched row is left out. A value that no other row has gets the estimate of Good and Turing (Good 1953).
        return cls(pd.Index(values), np.append(counts - 1, 0).clip(min(2 * twice / once, 1)) / len(cells))

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        return self.chances[self.values.get_indexer(pd.Index(cells))]


@dataclass(frozen=True, eq=False)
class ChanceMatches:
    """Calling it returns the number of earlier rows that are expected to match each row by chance."""

    hasher: RowHasher
    frequencies: dict[int, ValueFrequencies]  # by the position of the column, given agreement in the coarser ones
    defaults: Distinct  # the hashes of rows so common, such as all zeros, that they are a kind of case
    earlier_rows: int

    @classmethod
    def of(cls, hasher: RowHasher, earlier: Dataset) -> "ChanceMatches":
        columns = [ValueFrequencies.of(cells) for cells in hasher.cells(earlier.sample(SEARCH_ROWS))]
        cells = np.array(list(hasher.cells(earlier.sample(DEPENDENCE_ROWS))))
        chances = np.array([each(own) for each, own in zip(columns, cells, strict=True)])
        order = np.argsort(chances.mean(axis=1), kind="stable")[:MAX_WEIGHED_COLUMNS][::-1].tolist()
        frequencies = {
            index: replace(columns[index], chances=np.maximum(columns[index].chances ** share, floor))
            for index, share, floor in zip(order, *_dependence(cells[order], chances[order]), strict=True)
        }
        keys, counts = np.unique(cells.sum(axis=0), return_counts=True)
        is_default = counts > max(thresholds.DEFAULT_ROW_SHARE * counts.sum(), thresholds.MIN_DEFAULT_ROWS)
        return cls(hasher, frequencies, Distinct(keys[is_default]), len(earlier))

    def __call__(self, rows: Rows) -> np.ndarray:
        chance, keys = np.ones(len(rows)), np.zeros(len(rows), np.uint64)
        for index, cells in enumerate(self.hasher.cells(rows)):
            keys += cells
            if index in self.frequencies:
                chance *= self.frequencies[index](cells)
        return self.earlier_rows * np.where(self.defaults.holds(keys), 1, chance)


def _dependence(cells: np.ndarray, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how each column agrees, at most, among rows that agree in one or in all of the columns before it.

    The first result is the share of its weight that is left: 1 for an independent column, and 0 for a determined one.
    The second is the agreement beyond chance in values other than its commonest, which no rarity makes less likely.
    The arguments are columns by rows, the coarsest column first. Only distinct rows are compared, since copies agree.
    """
    distinct = np.unique(cells.sum(axis=0), return_index=True)[1]  # in the order of their hashes, so at random
    repeats, usual = cells.shape[1] - len(distinct), chances.mean(axis=1)
    cells, chances = cells[:, distinct], chances[:, distinct]
    is_rare = chances < chances.max(axis=1, keepdims=True)
    agreement, floors = usual.copy(), np.zeros(len(cells))
    for index, blocks in enumerate(zip(cells[:-1], cells.cumsum(axis=0), strict=False), start=1):
        for block in blocks:
            order = np.argsort(block, kind="stable")
            pairs = np.flatnonzero(block[order[1:]] == block[order[:-1]])
            first, second = order[pairs], order[pairs + 1]
            agrees, rare = cells[index:, first] == cells[index:, second], is_rare[index:, first]
            agreement[index:] = np.maximum(agreement[index:], agrees.sum(axis=1) / (len(pairs) + 1))
            excess = ((agrees - chances[index:, first]) * rare).sum(axis=1)
            floors[index:] = np.maximum(floors[index:], excess / (rare.sum(axis=1) + 1))
        # If the rows that chance makes agree this far all turn out to be repeats, these columns fix the others.
        expected = usual[index] * len(pairs)
        if expected >= thresholds.MIN_KEY_COLLISIONS and agrees[0].sum() < expected / 2 < repeats:
            agreement[index + 1 :] = 1
            break
    return np.log(agreement) / np.log(usual), floors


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
    """Return the rows of `later` that match a row of `earlier`, in features and outcome, beyond chance."""
    # Most sets share no row even in a few columns, which are far cheaper to hash.
    screens = [hasher.finest(SCREENED_COLUMNS)] if len(hasher.features) > 2 * SCREENED_COLUMNS else []
    for each in (*screens, hasher):
        if not len(shared := later.in_common(earlier, each.keys)):
            return Duplicates(hasher)
    matches = overlaps.count(later, lambda rows: shared.holds(hasher.keys(rows)))
    if len(shared) < thresholds.MIN_DUPLICATES:
        return Duplicates(hasher, matches)
    sample, chance = later.sample(SEARCH_ROWS), ChanceMatches.of(hasher, earlier)
    keys, expected = hasher.keys(sample), chance(sample)
    is_match, distinct = shared.holds(keys), np.unique(keys, return_index=True)[1]
    known = earlier.sample(SEARCH_ROWS)
    known_keys, known_expected = hasher.keys(known), chance(known)
    rate_within = _rate_within(known_keys, known_expected) * len(earlier) / len(known)
    cutoff = _chance_cutoff(expected[distinct], is_match[distinct], rate_within)
    if cutoff is not None and hasher.outcome:
        features = replace(hasher, outcome=None).keys
        is_suspect = later.in_common(earlier, features).holds(features(sample)) & (expected <= cutoff)
        cutoff = cutoff if outcomes_confirm(sample, is_match, is_suspect) else None
    is_most = cutoff is not None and np.mean(expected[is_match] <= cutoff) >= 0.5
    if not is_most and len(sample) + len(known) == len(later) + len(earlier):  # samples would lose half of some pairs
        lopsided = _lopsided_cutoff(np.r_[keys, known_keys], np.r_[expected, known_expected], len(keys))
        cutoff = max((each for each in (cutoff, lopsided) if each is not None), default=None)
    if cutoff is None:
        return Duplicates(hasher, matches)

    def is_unusual(rows: Rows) -> np.ndarray:
        return chance(rows) <= cutoff

    def duplicates_in(rows: Rows) -> Distinct:
        matched = rows.take(shared.holds(hasher.keys(rows)))
        return Distinct.of(matched.key[is_unusual(matched)])

    return Duplicates(hasher, matches, later.fold(duplicates_in), shared, is_unusual)


def _rate_within(keys: np.ndarray, expected: np.ndarray) -> float:
    """Return an upper estimate of the share of rare earlier rows that match another earlier row."""
    keys = keys[expected <= thresholds.MAX_EXPECTED_MATCHES]
    matched = pd.Index(keys).duplicated(keep=False).sum() + thresholds.EXCEPTION_PSEUDOCOUNT
    return float(matched / max(len(keys), 1))


def _chance_cutoff(expected: np.ndarray, is_match: np.ndarray, rate_within: float) -> float | None:
    """Return the expected count up to which matches most exceed a multiple of chance; None if they never clearly do.

    Chance cannot match a later row more often than it matches the earlier rows with each other. Where that is seldom,
    the expected counts need a smaller margin.
    """
    bounded = np.where(expected <= thresholds.MAX_EXPECTED_MATCHES, 2 * np.maximum(expected, rate_within), np.inf)
    levels, level = np.unique(expected, return_inverse=True)
    excess = np.bincount(level, is_match - np.minimum(thresholds.MATCHES_OVER_CHANCE * expected, bounded)).cumsum()
    needed = max(thresholds.MIN_DUPLICATES - 0.5, thresholds.MIN_SHARE_OF_MATCHES * is_match.sum())
    return levels[excess.argmax()] if excess.max() > needed else None


def _lopsided_cutoff(keys: np.ndarray, expected: np.ndarray, later_rows: int) -> float | None:
    """Return the expected count up to which pairs of equal rows lie across the sets far more often than within one.

    However coarse the data, a split that is blind to such pairs parts at most half of them, so a sign test needs no
    model of chance. The later set's rows come first.
    """
    _, first, place, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    in_later = np.bincount(place[:later_rows], minlength=len(counts))
    if np.count_nonzero(counts - in_later > 1) < thresholds.MIN_DUPLICATES:
        return None  # repeats were probably dropped from the earlier set, which leaves only the pairs across
    for cutoff in thresholds.PAIR_CUTOFFS:
        is_parted = in_later[(counts == 2) & (expected[first] <= cutoff)] == 1
        parted, pairs = int(is_parted.sum()), len(is_parted)
        if parted >= thresholds.MIN_PARTED_SHARE * pairs and exceeds_chance(parted, pairs, 0.5):
            return cutoff
    return None


def outcomes_confirm(rows: Rows, is_match: np.ndarray, is_suspect: np.ndarray) -> bool:
    """Return whether few of the suspects that share their outcome do so by chance, going by those that do not."""
    _, outcome, counts = np.unique(rows.outcomes.actual, return_inverse=True, return_counts=True)
    usual = counts[outcome[is_suspect]].mean() / (len(rows) + 1)
    by_chance = (is_suspect & ~is_match).sum() * usual / (1 - usual)
    return bool(by_chance <= thresholds.MAX_CHANCE_SHARE * (is_suspect & is_match).sum())

"""Finds rows that were made from an earlier row: by noise, by interpolation (SMOTE), or by editing one field.

A row is a suspect if its nearest earlier row, or line through two, is far closer than the tenth: Lowe's (2004) test.
Suspects count as copies only if they are far more than chance gives, and if nearly all have the outcome of that
neighbour, which they do not share with the further ones. Chance is never measured within the earlier set, where a
random split leaves copies too.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from auditor.probes.encoding import encoded_values
from auditor.sections.leakage import thresholds
from auditor.sections.leakage.row_hashes import row_hashers, text_hashes
from auditor.stats.resampling import splitmix64
from auditor.stats.rounding import Precision
from auditor.stats.significance import ALPHA
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study

EARLIER_ROWS = 4 * SEARCH_ROWS
LATER_ROWS = (500, 5000)  # as many within this range as PAIRS allows
PAIRS = 40_000_000
SHUFFLED_ROWS = 500
PILOT_ROWS = 200
MAX_FEATURES = 50
MIN_LINE_FEATURES = 3  # in a plane, some line passes near any point
MIN_LINE_BINS = 20  # rounding takes the values of a coarser number off the line
REFERENCE = 10  # the neighbour with which the nearest is compared
FURTHER = slice(5, 15)  # the neighbours that show what is usual nearby
DIMENSION_FROM, DIMENSION_TO = 5, 20  # the neighbours that give the intrinsic dimension; copies lie nearer

CANDIDATES = 40  # found by a fast approximation, for each row, and then measured exactly
LINE_ENDS = 20  # the neighbours through which lines are drawn
LINE_TOLERANCE = 1e-10  # keeps rounding from ranking the lines of a grid, and two equal rows from making a line
MISMATCH = 2.0  # the mean squared difference of two standardised numbers
BLOCKS = 1024  # of earlier rows; each offers its nearest as a candidate
DISTANCES_AT_ONCE = 2_000_000
MAX_DEVIATIONS = 100  # keeps single precision usable beside a wild value
HASH_BYTES = 4  # coordinates that stand for a category in the approximation


class PointSet(NamedTuple):
    """Rows by features. Numbers are NaN where blank, and categories are hashed."""

    numbers: np.ndarray
    categories: np.ndarray


@dataclass(frozen=True)
class Neighbours:
    """The positions and distances of each row's neighbours, the nearest first."""

    positions: np.ndarray
    distances: np.ndarray

    @classmethod
    def ranked(cls, candidates: np.ndarray, squares: np.ndarray) -> "Neighbours":
        order = np.argsort(squares, axis=1, kind="stable")
        return cls(np.take_along_axis(candidates, order, 1), np.sqrt(np.take_along_axis(squares, order, 1)))


def find_neighbours(later: PointSet, earlier: PointSet) -> tuple[Neighbours, Neighbours]:
    """Return the neighbours by all features, and by all but the one in which each pair differs most.

    The squared distance adds, for a number, the squared difference in standard deviations and, for a category or a
    blank, a constant if the two differ: the heterogeneous Euclidean-overlap metric (Wilson and Martinez, 1997).
    """
    later, earlier = _standardised(later, earlier)
    candidates = _candidates(_coordinates(later), _coordinates(earlier), CANDIDATES)
    total, largest = np.zeros((2, *candidates.shape))
    columns = ([*each.numbers.T, *each.categories.T] for each in (later, earlier))
    for own, others in zip(*columns, strict=True):
        squares = _squared_differences(own[:, None], others[candidates])
        total += squares
        np.maximum(largest, squares, out=largest)
    return Neighbours.ranked(candidates, total), Neighbours.ranked(candidates, total - largest)


def find_lines(later: np.ndarray, earlier: np.ndarray, classes: np.ndarray) -> Neighbours:
    """Return the nearest lines through two earlier rows of one class (Li and Lu, 1999), each by one of those rows.

    SMOTE (Chawla et al., 2002) puts each new row on such a line. The first two arguments hold rows by features.
    """
    points = (PointSet(each, np.zeros((len(each), 0), np.uint64)) for each in (later, earlier))
    own, others = map(_coordinates, _standardised(*points))
    candidates = _candidates(own, others, LINE_ENDS)
    offsets = (others.T[candidates] - own.T[:, None]).astype(float)
    products = offsets @ offsets.transpose(0, 2, 1)
    one, other = np.triu_indices(LINE_ENDS, 1)
    first, second, both = products[:, one, one], products[:, other, other], products[:, one, other]
    squares = ((first * second - both**2).clip(0) + LINE_TOLERANCE) / (first + second - 2 * both).clip(
        LINE_TOLERANCE**2
    )
    ends = classes[candidates]
    return Neighbours.ranked(candidates[:, one], np.where(ends[:, one] == ends[:, other], squares, 1 / LINE_TOLERANCE))


def _squared_differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if first.dtype.kind != "f":
        return MISMATCH * (first != second)
    squares = (first - second) ** 2
    if not np.isnan(squares).any():
        return squares
    return np.where(np.isnan(squares), MISMATCH * (np.isnan(first) != np.isnan(second)), squares)


def _standardised(later: PointSet, earlier: PointSet) -> list[PointSet]:
    scaled = [np.zeros(each.numbers.shape, np.float32, order="F") for each in (later, earlier)]
    for index, column in enumerate(earlier.numbers.T):
        known = column[~np.isnan(column)]
        if len(known) and (spread := known.std()) > 0:
            for result, each in zip(scaled, (later, earlier), strict=True):
                deviations = (each.numbers[:, index] - known.mean()) / spread
                result[:, index] = deviations.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
    return [PointSet(numbers, each.categories) for numbers, each in zip(scaled, (later, earlier), strict=True)]


def _coordinates(points: PointSet) -> np.ndarray:
    """Return coordinates by rows, whose Euclidean distance is close to the true one. A category is a random point."""
    scale = np.float32(np.sqrt(6 * MISMATCH / HASH_BYTES) / 256)
    hashed = [
        ((column >> np.uint64(8 * byte)).astype(np.uint8) - np.float32(128)) * scale
        for column in points.categories.T
        for byte in range(HASH_BYTES)
    ]
    return np.array([*(np.where(np.isnan(column), 0, column) for column in points.numbers.T), *hashed], np.float32)


def _candidates(later: np.ndarray, earlier: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of about the nearest earlier rows. Taking the minima of blocks saves sorting them all."""
    size = earlier.shape[1]
    blocks = size if size <= 4 * BLOCKS else BLOCKS
    depth, count = -(-size // blocks), min(count, blocks)
    targets = np.zeros((len(earlier) + 1, depth * blocks), np.float32)
    targets[:-1, :size], targets[-1, :size], targets[-1, size:] = earlier, np.einsum("ij,ij->j", earlier, earlier), 1e30
    queries = np.vstack([-2 * later, np.ones(later.shape[1], np.float32)]).T
    found = []
    for part in np.array_split(queries, min(len(queries), 1 + len(queries) * size // DISTANCES_AT_ONCE)):
        scores = (part @ targets).reshape(len(part), depth, blocks)
        # Each block's number goes into the spare bits of its minimum, since NumPy breaks ties by version and processor.
        minima = (scores.min(axis=1).astype(float).view(np.int64) | np.arange(blocks)).view(float)
        best = np.sort(np.argpartition(minima, count - 1, axis=1)[:, :count])
        found.append(scores[np.arange(len(part))[:, None], :, best].argmin(axis=2) * blocks + best)
    return np.concatenate(found)


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """Samples of two sets, with the neighbours of each later row by all features, and by all but one."""

    later: Rows
    earlier: Rows
    points: tuple[PointSet, PointSet]
    by_all: Neighbours
    by_all_but_one: Neighbours
    interpolable: list[int]  # the positions of the numbers in which SMOTE would show; none without classes


def entities_return(study: Study) -> bool:
    return study.traits.has_series or study.card.deployment.new_entities is False


@memoize
def neighbourhoods(study: Study, role: str, against: str) -> Neighbourhoods | None:
    """Return the neighbours; None without outcomes or enough rows, or where entities are meant to return."""
    hasher = row_hashers(study, role, against)[0]
    is_only_text = all(each.name in study.texts for each in hasher.features)
    if entities_return(study) or is_only_text or hasher.outcome is None or len(study.sets[against]) < 2 * DIMENSION_TO:
        return None
    earlier = study.sets[against].sample(EARLIER_ROWS)
    later = study.sets[role].sample(int(np.clip(PAIRS // len(earlier), *LATER_ROWS)))
    features = sorted(hasher.features, key=lambda each: -each.bins)[:MAX_FEATURES]

    def points(rows: Rows) -> PointSet:
        numbers = [encoded_values(rows, each) for each in features if each.is_number]
        labels = [text_hashes(rows, each.name) for each in features if not each.is_number]
        return PointSet(
            np.array(numbers).reshape(-1, len(rows)).T, np.array(labels, np.uint64).reshape(-1, len(rows)).T
        )

    both = points(later), points(earlier)
    bins = [each.bins for each in features if each.is_number and study.traits.has_classes]
    interpolable = [index for index, count in enumerate(bins) if count > MIN_LINE_BINS]
    return Neighbourhoods(later, earlier, both, *find_neighbours(*both), interpolable)


def is_isolated(neighbours: Neighbours, ratio: float) -> np.ndarray:
    """Return which rows have a nearest neighbour within this ratio of the distance to the reference neighbour."""
    return neighbours.distances[:, 0] < ratio * neighbours.distances[:, REFERENCE - 1]


def chance_of_isolation(neighbours: Neighbours, ratio: float) -> float:
    """Return the share of rows that `is_isolated` marks if rows are locally a Poisson process.

    The volumes within the nearer neighbours are then uniform shares of that within the reference. The dimension that
    turns distance into volume is the maximum-likelihood estimate (Levina and Bickel, 2004).
    """
    inner, outer = neighbours.distances[:, [DIMENSION_FROM - 1, DIMENSION_TO - 1]].T
    if not (growth := np.log(outer[inner > 0] / inner[inner > 0])).any():
        return 1.0
    dimension = np.sum(1 / np.arange(DIMENSION_FROM, DIMENSION_TO)) / growth.mean()
    return float(1 - (1 - ratio**dimension) ** (REFERENCE - 1))


def exceeds_chance(count: int, total: int, chance: float, alpha: float = thresholds.NEIGHBOUR_ALPHA) -> bool:
    """Return whether `count` of `total` is significantly more than `chance` gives, by the binomial test."""
    return count > 0 and bool(bdtrc(count - 1, total, chance) < alpha)


def find_near_copies(found: Neighbourhoods, precision: Precision, is_exact_copy: np.ndarray) -> np.ndarray:
    """Return a mask of the near copies among the later rows, apart from those that are known to be exact."""
    later, earlier = (precision.apply(rows.outcomes.actual) for rows in (found.later, found.earlier))
    # Whether identical rows are copies is for the exact search to say.
    is_open = ~is_exact_copy & (found.by_all.distances[:, 0] > 0)
    copies = np.zeros(len(later), bool)
    for neighbours, when_shuffled in _searches(found):
        agrees = earlier[neighbours.positions[:, : FURTHER.stop]] == later[:, None]
        for ratio in thresholds.COPY_DISTANCE_RATIOS:
            suspects = is_open & is_isolated(neighbours, ratio)
            most_chance = suspects.sum() / max(is_open.sum(), 1) * _tolerated_false_discoveries(agrees[suspects])
            if chance_of_isolation(neighbours, ratio) < most_chance:
                differs = _shuffled_neighbours(found)[0].distances[:, 0] > 0
                if is_isolated(when_shuffled(), ratio)[differs].sum() < most_chance * max(differs.sum(), 1):
                    copies |= suspects & agrees[:, 0]
    return copies


def _searches(found: Neighbourhoods) -> Iterator[tuple[Neighbours, Callable[[], Neighbours]]]:
    """Yield the neighbours by each distance, with a function that returns those of `_shuffled` rows."""
    yield found.by_all, lambda: _shuffled_neighbours(found)[0]
    yield found.by_all_but_one, lambda: _shuffled_neighbours(found)[1]
    if len(found.interpolable) < MIN_LINE_FEATURES:
        return
    later, earlier = (each.numbers[:, found.interpolable] for each in found.points)
    lines = partial(find_lines, earlier=earlier, classes=found.earlier.outcomes.actual)
    # SMOTE makes many rows or none, so a few show whether to search them all.
    if len(later) <= 2 * PILOT_ROWS or _are_often_isolated(lines(later[np.argsort(found.later.key)[:PILOT_ROWS]])):
        yield lines(later), cache(lambda: lines(_shuffled(found).numbers[:, found.interpolable]))


def _are_often_isolated(pilot: Neighbours) -> bool:
    return any(
        exceeds_chance(int(is_isolated(pilot, ratio).sum()), PILOT_ROWS, chance_of_isolation(pilot, ratio), ALPHA)
        for ratio in thresholds.COPY_DISTANCE_RATIOS
    )


def _tolerated_false_discoveries(agrees: np.ndarray) -> float:
    """Return the share of suspects that may be chance: 0, unless nearly all have their nearest neighbour's outcome."""
    count, usual = int(agrees[:, 0].sum()), (agrees[:, FURTHER].sum() + 1) / (agrees[:, FURTHER].size + 2)
    if count < thresholds.MIN_NEAR_COPIES or (count / len(agrees) - usual) / (1 - usual) < thresholds.MIN_COPY_KAPPA:
        return 0.0
    rates = thresholds.MAX_FALSE_DISCOVERY_RATES.items()
    return max((rate for alpha, rate in rates if exceeds_chance(count, len(agrees), usual, alpha)), default=0.0)


def _shuffled(found: Neighbourhoods) -> PointSet:
    """Return some of the later rows, once each of their columns is shuffled.

    Coarse values are no Poisson process, and this permutation null keeps their ties.
    """
    order, rng = np.argsort(splitmix64(found.later.key)), np.random.default_rng(0)
    return PointSet(*(rng.permuted(each[order], axis=0)[:SHUFFLED_ROWS] for each in found.points[0]))


@memoize
def _shuffled_neighbours(found: Neighbourhoods) -> tuple[Neighbours, Neighbours]:
    return find_neighbours(_shuffled(found), found.points[1])

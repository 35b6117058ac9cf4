"""Finds each row's nearest rows in another set, with features of any type.

The squared distance adds, for a number, the squared difference in standard deviations and, for a category or a blank,
a constant if the two differ: the heterogeneous Euclidean-overlap metric (Wilson and Martinez, 1997).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

CANDIDATES = 40  # found by a fast approximation, for each row, and then measured exactly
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
    """Return the neighbours by all features, and by all but the one in which each pair differs most."""
    later, earlier = _standardised(later, earlier)
    candidates = _candidates(_coordinates(later), _coordinates(earlier))
    total, largest = np.zeros((2, *candidates.shape))
    for own, others in zip(
        [*later.numbers.T, *later.categories.T], [*earlier.numbers.T, *earlier.categories.T], strict=True
    ):
        squares = _squared_differences(own[:, None], others[candidates])
        total, largest = total + squares, np.maximum(largest, squares)
    return Neighbours.ranked(candidates, total), Neighbours.ranked(candidates, total - largest)


def _squared_differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if first.dtype.kind != "f":
        return MISMATCH * (first != second)
    squares = (first - second) ** 2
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


def _candidates(later: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Return the positions of about the nearest earlier rows. Taking the minima of blocks saves sorting them all."""
    size = earlier.shape[1]
    blocks = size if size <= 4 * BLOCKS else BLOCKS
    depth, count = -(-size // blocks), min(CANDIDATES, blocks)
    targets = np.zeros((len(earlier) + 1, depth * blocks), np.float32)
    targets[:-1, :size], targets[-1, :size], targets[-1, size:] = earlier, np.einsum("ij,ij->j", earlier, earlier), 1e30
    queries = np.vstack([-2 * later, np.ones(later.shape[1], np.float32)]).T
    found = []
    for part in np.array_split(queries, min(len(queries), 1 + len(queries) * size // DISTANCES_AT_ONCE)):
        scores = (part @ targets).reshape(len(part), depth, blocks)
        best = np.argpartition(scores.min(axis=1), count - 1, axis=1)[:, :count]
        found.append(scores[np.arange(len(part))[:, None], :, best].argmin(axis=2) * blocks + best)
    return np.concatenate(found)

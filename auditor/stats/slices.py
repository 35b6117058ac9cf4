"""Scores every slice of one or two conditions, from a histogram for each pair of columns."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

PAIR_PENALTY = 0.5  # standard errors that a second condition must add; chosen by judgement


class SliceColumn(NamedTuple):
    bins: np.ndarray  # of each row
    conditions: np.ndarray  # a row for each condition, marking the bins that meet it


class SliceCandidate(NamedTuple):
    score: float
    conditions: tuple[tuple[int, int], ...]  # (column index, condition index) pairs

    def holds(self, columns: Sequence[SliceColumn]) -> np.ndarray:
        """Return a mask of the rows in the slice."""
        met = [columns[column].conditions[condition][columns[column].bins] for column, condition in self.conditions]
        return np.logical_and.reduce(met)


@np.errstate(all="ignore")
def best_slices(
    columns: Sequence[SliceColumn],
    excess: np.ndarray,
    variance: np.ndarray,
    rows: tuple[float, float],
    most_paired: int,
) -> tuple[list[SliceCandidate], int]:
    """Return the best slice of each column and each pair, best first, and the number of slices scored.

    A slice's score is the z-score of its total `excess`. `rows` bounds its size. Only the `most_paired` columns
    that score best alone are paired.
    """
    found, scored = [], 0

    def score(indices: tuple[int, ...]) -> float:
        nonlocal scored
        total, spread, count = _totals([columns[index] for index in indices], (excess, variance, None))
        allowed = (count >= rows[0]) & (count <= rows[1]) & (spread > 0)
        scores = np.where(allowed, total / np.sqrt(spread), -np.inf) - PAIR_PENALTY * (len(indices) - 1)
        best = map(int, np.unravel_index(scores.argmax(), scores.shape))
        found.append(SliceCandidate(float(scores.max()), tuple(zip(indices, best, strict=True))))
        scored += int(allowed.sum())
        return found[-1].score

    alone = [score((index,)) for index in range(len(columns))]
    for pair in combinations(sorted(np.argsort(np.negative(alone), kind="stable")[:most_paired].tolist()), 2):
        score(pair)
    return sorted(found, key=lambda candidate: -candidate.score), scored


def _totals(columns: list[SliceColumn], amounts: Sequence[np.ndarray | None]) -> Iterator[np.ndarray]:
    """Yield each amount's total in every slice, with one axis per column."""
    first, last = columns[0], columns[-1]
    shape = tuple(column.conditions.shape[1] for column in columns)
    cell = first.bins if first is last else first.bins * shape[1] + last.bins
    for amount in amounts:
        totals = first.conditions @ np.bincount(cell, amount, np.prod(shape)).reshape(shape).astype(float)
        yield totals if first is last else totals @ last.conditions.T

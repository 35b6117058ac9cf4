"""Scores every slice of one or two conditions, from a histogram for each pair of columns."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

SECOND_CONDITION = 0.5  # standard errors that a second condition must add, to earn its place


class Column(NamedTuple):
    bins: np.ndarray  # of each row
    conditions: np.ndarray  # a row for each condition, marking the bins that meet it


class Candidate(NamedTuple):
    score: float
    conditions: tuple[tuple[int, int], ...]  # each a column's place, and a condition's place in it

    def holds(self, columns: Sequence[Column]) -> np.ndarray:
        met = [columns[column].conditions[condition][columns[column].bins] for column, condition in self.conditions]
        return np.logical_and.reduce(met)


@np.errstate(all="ignore")
def best_slices(
    columns: Sequence[Column], excess: np.ndarray, variance: np.ndarray, rows: tuple[float, float], most_paired: int
) -> tuple[list[Candidate], int]:
    """The best slice of each column and of each pair, the best first, and the number of slices that were scored.

    A slice's score is its total `excess` in standard errors. `rows` bounds its size. Only the columns that score
    best alone, `most_paired` of them, are paired.
    """
    found, scored = [], 0

    def score(places: tuple[int, ...]) -> float:
        nonlocal scored
        total, spread, count = _totals([columns[place] for place in places], (excess, variance, None))
        allowed = (count >= rows[0]) & (count <= rows[1]) & (spread > 0)
        scores = np.where(allowed, total / np.sqrt(spread), -np.inf) - SECOND_CONDITION * (len(places) - 1)
        best = map(int, np.unravel_index(scores.argmax(), scores.shape))
        found.append(Candidate(float(scores.max()), tuple(zip(places, best, strict=True))))
        scored += int(allowed.sum())
        return found[-1].score

    alone = [score((place,)) for place in range(len(columns))]
    for pair in combinations(sorted(np.argsort(np.negative(alone), kind="stable")[:most_paired].tolist()), 2):
        score(pair)
    return sorted(found, key=lambda candidate: -candidate.score), scored


def _totals(columns: list[Column], amounts: Sequence[np.ndarray | None]) -> Iterator[np.ndarray]:
    """Each amount's total in every slice, with an axis for each column."""
    first, last = columns[0], columns[-1]
    shape = tuple(column.conditions.shape[1] for column in columns)
    cell = first.bins if first is last else first.bins * shape[1] + last.bins
    for amount in amounts:
        totals = first.conditions @ np.bincount(cell, amount, np.prod(shape)).reshape(shape).astype(float)
        yield totals if first is last else totals @ last.conditions.T

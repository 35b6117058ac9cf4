"""Perturbs columns, and scores the perturbed copies in large batches, tracing a failure to the copy at fault.

Columns are bare arrays, since an audit makes thousands and a Series costs more to create than to fill. An edit keeps
their dtype and categories, unless they must become floats to hold a blank.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from typing import Any, TypeVar
from zlib import crc32

import numpy as np
import pandas as pd

from auditor.errors import InputError
from auditor.stats.cases import Cases
from auditor.stats.resampling import splitmix64
from auditor.study.memoize import memoize
from auditor.study.predictor import unpredicted
from auditor.study.rows import Rows
from auditor.study.study import Study

Column = Any  # a NumPy array of numbers or booleans, or else a pandas array
Changes = dict[str, Column]  # new columns, matched to rows by position
K = TypeVar("K")

BATCH_ROWS = 60_000
BATCH_CELLS = 4_000_000  # of the inputs, and of the outputs
PIECES = 4  # a failed batch is split this many ways; bisection takes more calls when many copies fail


def keyed_uniform(study: Study, keys: np.ndarray, purpose: str) -> np.ndarray:
    """Return a uniform number in (0, 1) hashed from each key, so that a row draws the same in any sample or order."""
    hashed = splitmix64(keys, crc32(f"{study.card.evaluation.seed} {purpose}".encode()))
    return ((hashed >> np.uint64(12)) + 0.5) / 2.0**52


@memoize
def column_of(rows: Rows, name: str) -> Column:
    return as_column(rows.frame[name])


def as_column(series: pd.Series) -> Column:
    return series.to_numpy() if series.dtype.kind in "biuf" else series.array


def floats(column: Column) -> np.ndarray:
    return np.asarray(column, float)


def with_numbers(column: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Return the column with new numbers, in its own dtype. Where either value is blank, the old one stays."""
    if column.dtype.kind in "iu":
        numbers = numbers.clip(np.iinfo(column.dtype).min, np.iinfo(column.dtype).max)
    stays = ~np.isfinite(numbers) | ~np.isfinite(column) | (numbers == column)
    return np.where(stays, column, np.where(stays, 0, numbers).astype(column.dtype))


def with_value(column: Column, value: Any) -> Column:
    """Return the column with one value in every row."""
    if pd.isna(value):
        return blanked(column)
    if isinstance(column, np.ndarray):
        return np.full_like(column, value)
    if isinstance(column, pd.Categorical) and value not in column.categories:
        column = column.add_categories([value])
    return pd.Series([value], dtype=column.dtype).array.take(np.zeros(len(column), np.intp))


def blanked(column: Column, where: np.ndarray | bool = True) -> Column:
    if not np.any(where):
        return column
    if isinstance(column, np.ndarray):
        return np.where(where, np.nan, column)
    return column.take(np.where(where, -1, np.arange(len(column))), allow_fill=True)


def replace_where(column: Column, other: Column, where: np.ndarray) -> Column:
    """Return the column with the values of `other` where the mask is true."""
    return concat_columns([column, other]).take(np.arange(len(column)) + len(column) * where)


def concat_columns(pieces: list[Column]) -> Column:
    """Concatenate pieces of one column, without pandas' fallback to the object dtype."""
    if all(isinstance(piece, np.ndarray) for piece in pieces):
        return np.concatenate(pieces)
    if isinstance(pieces[0], pd.Categorical):
        widest = max((piece.dtype for piece in pieces), key=lambda dtype: len(dtype.categories))
        pieces = [piece.astype(widest, copy=False) for piece in pieces]
    return pieces[0]._concat_same_type(pieces)  # a documented part of pandas' interface for arrays


def differs(column: Column, other: Column) -> np.ndarray:
    """Return a mask of the unequal values. Two blanks are equal."""
    both = concat_columns([column, other])
    old, new = both[: len(column)], both[len(column) :]
    return (old != new) & ~(pd.isna(old) & pd.isna(new))


def draw_donors(rows: Rows, rng: np.random.Generator, within: np.ndarray | None = None) -> np.ndarray:
    """Return a random donor row for each row, independent of row order, and from its own `within` group if given."""
    alike = np.zeros(len(rows)) if within is None else within
    order, weight = np.lexsort((rows.key, alike)), rows.facts.weight
    drawn = np.empty(len(rows), np.intp)
    if weight is None or within is not None or not weight.any():
        drawn[order] = order[np.lexsort((rng.random(len(rows)), alike[order]))]
    else:
        drawn[order] = rng.choice(order, len(rows), p=weight[order] / weight.sum())
    return drawn


def shuffled(rows: Rows, names: Sequence[str], drawn: np.ndarray) -> Changes:
    """Return the named features with the values of each row's donor."""
    return {name: column_of(rows, name).take(drawn) for name in names}


@dataclass(frozen=True, eq=False)
class PerturbedCopy:
    """The rows, or those at the positions `at`, with some columns replaced."""

    changes: Changes = field(default_factory=dict)
    at: np.ndarray | None = None

    def positions(self, rows: Rows) -> np.ndarray:
        return np.arange(len(rows)) if self.at is None else self.at


@dataclass(frozen=True)
class ModelFailure:
    """The model raised, or returned NaN if `error` is None. Only the type is kept: the message may quote a row."""

    error: str | None = None


def rows_per_copy(budget: int, copies: int, least: int, most: int) -> int:
    """Return the rows that each copy gets from a budget, within bounds. A time budget would not be reproducible."""
    return min(max(budget // max(copies, 1), least), most)


def with_changes(rows: Rows, changes: Changes) -> Rows:
    """Return the rows with some columns replaced, and without predictions."""
    return replace(rows, table=rows.table.with_columns(changes), taken_from=None, scored=None, labelled={})


def predict_copies(
    study: Study, rows: Rows, copies: Sequence[PerturbedCopy], start: Changes | None = None
) -> list[Cases | ModelFailure]:
    """Return each copy's predictions or failure, in order. The changes in `start` apply first, to every copy."""
    columns = {name: column_of(rows, name) for name in study.features} | (start or {})
    results: dict[PerturbedCopy, Cases | ModelFailure] = {}
    for batch in _batches(study, rows, columns, copies):
        results |= _predict_batch(study, rows, columns, batch)
    return [results[copy] for copy in copies]


def successful_predictions(study: Study, rows: Rows, copies: Mapping[K, PerturbedCopy]) -> dict[K, Cases]:
    """Return the predictions of the copies on which the model does not fail."""
    results = zip(copies, predict_copies(study, rows, list(copies.values())), strict=True)
    return {key: result for key, result in results if isinstance(result, Cases)}


def successful_prediction_sets(
    study: Study, rows: Rows, sets: Mapping[K, Sequence[PerturbedCopy]]
) -> dict[K, list[Cases]]:
    """Return the predictions of the sets of copies in which the model fails on none."""
    found = successful_predictions(study, rows, {copy: copy for own in sets.values() for copy in own})
    return {key: [found[copy] for copy in own] for key, own in sets.items() if all(copy in found for copy in own)}


def _batches(
    study: Study, rows: Rows, columns: Changes, copies: Sequence[PerturbedCopy]
) -> Iterator[list[PerturbedCopy]]:
    """Yield batches within the size limits. Copies that widen a dtype go apart, so that the rest keep their dtypes."""
    capacity = min(BATCH_ROWS, BATCH_CELLS // max(len(columns), len(study.task.classes), 1))
    widening = {copy for copy in copies if any(new.dtype != columns[name].dtype for name, new in copy.changes.items())}
    for widens in (False, True):
        batch: list[PerturbedCopy] = []
        filled = 0
        for copy in (copy for copy in copies if (copy in widening) == widens):
            size = len(copy.positions(rows))
            if batch and filled + size > capacity:
                yield batch
                batch, filled = [], 0
            batch.append(copy)
            filled += size
        if batch:
            yield batch


def _predict_batch(
    study: Study, rows: Rows, columns: Changes, batch: list[PerturbedCopy]
) -> dict[PerturbedCopy, Cases | ModelFailure]:
    """Score a batch in one call, and split it recursively if the model raises."""
    origin, lines = _interleaved(rows, batch)
    frame = pd.DataFrame({name: _batch_column(name, old, origin, lines) for name, old in columns.items()})
    try:
        cases = study.predict(rows.facts.take(origin), frame)
    except InputError as error:
        if len(batch) == 1:
            return {batch[0]: ModelFailure(type(error.__cause__ or error).__name__)}
    else:
        failed = unpredicted(cases)
        return {copy: ModelFailure() if failed[own].any() else cases.take(own) for copy, own in lines.items()}
    results: dict[PerturbedCopy, Cases | ModelFailure] = {}
    size = ceil(len(batch) / PIECES)
    for first in range(0, len(batch), size):
        results |= _predict_batch(study, rows, columns, batch[first : first + size])
    return results


def _interleaved(rows: Rows, batch: list[PerturbedCopy]) -> tuple[np.ndarray, dict[PerturbedCopy, np.ndarray]]:
    """Return the source row of each line of the batch's table, and the lines of each copy.

    The versions of a row are adjacent, since trees score runs of similar rows faster.
    """
    positions = [copy.positions(rows) for copy in batch]
    origin, ends = np.concatenate(positions), np.cumsum([len(each) for each in positions])
    order = np.argsort(origin, kind="stable")
    return origin[order], dict(zip(batch, np.split(np.argsort(order), ends[:-1]), strict=True))


def _batch_column(name: str, old: Column, origin: np.ndarray, lines: dict[PerturbedCopy, np.ndarray]) -> Column:
    """Return one column of the batch's table, by a single `take` from its old values followed by its new ones."""
    changing = [copy for copy in lines if name in copy.changes]
    if not changing:
        return old.take(origin)
    source, edited = origin.copy(), np.concatenate([lines[copy] for copy in changing])
    source[edited] = len(old) + np.arange(len(edited))
    return concat_columns([old, *(copy.changes[name] for copy in changing)]).take(source)

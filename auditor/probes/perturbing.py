"""Edits columns while keeping their dtype and categories, unless they must become floats to hold a blank.

Columns are bare arrays, since an audit makes thousands and a Series costs more to create than to fill.
"""

from collections.abc import Sequence
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd

from auditor.stats.resampling import splitmix64
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study

Column = Any  # a NumPy array of numbers or booleans, or else a pandas array
Changes = dict[str, Column]  # new columns, matched to rows by position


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

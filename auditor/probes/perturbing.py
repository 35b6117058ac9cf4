"""The one way to change a column. It keeps its type and levels; only blanked integers and booleans become floats."""

from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd

from auditor.stats.resampling import mix
from auditor.study.rows import Rows
from auditor.study.study import Study

Changes = dict[str, pd.Series]  # new columns, matched to rows by position


def chance(study: Study, keys: np.ndarray, purpose: str) -> np.ndarray:
    """A number between 0 and 1 for each key, so that a case meets the same fate in any sample, order or version."""
    hashed = mix(keys, crc32(f"{study.card.evaluation.seed} {purpose}".encode()))
    return ((hashed >> np.uint64(12)) + 0.5) / 2.0**52


def floats(column: pd.Series) -> np.ndarray:
    return column.to_numpy(float)


def with_numbers(column: pd.Series, numbers: np.ndarray) -> pd.Series:
    """The column with these numbers in it. Where a number or the old value is blank, the old value stays."""
    old = column.to_numpy()
    if old.dtype.kind in "iu":
        numbers = numbers.clip(np.iinfo(old.dtype).min, np.iinfo(old.dtype).max)
    stays = ~np.isfinite(numbers) | ~np.isfinite(old) | (numbers == old)
    return pd.Series(np.where(stays, old, np.where(stays, 0, numbers).astype(old.dtype)))


def with_value(column: pd.Series, value: Any) -> pd.Series:
    """The column with one value in every row."""
    if pd.isna(value):
        return blanked(column)
    if isinstance(column.dtype, pd.CategoricalDtype) and value not in column.cat.categories:
        column = column.cat.add_categories([value])
    return pd.Series(pd.Series([value], dtype=column.dtype).array.take(np.zeros(len(column), np.intp)))


def blanked(column: pd.Series, where: np.ndarray | bool = True) -> pd.Series:
    if not np.any(where):
        return column
    return (column.astype(float) if column.dtype.kind in "biu" else column).mask(np.broadcast_to(where, len(column)))


def mixed(column: pd.Series, other: pd.Series, where: np.ndarray) -> pd.Series:
    """The other column's values where marked."""
    rows = np.arange(len(column))
    return joined([column, other]).take(rows + len(column) * where).reset_index(drop=True)


def joined(pieces: list[pd.Series]) -> pd.Series:
    """Pieces of one column, end to end. Left to itself, pandas would turn unlike pieces into objects."""
    if len({piece.dtype for piece in pieces}) > 1:
        if isinstance(pieces[0].dtype, pd.CategoricalDtype):
            widest = max((piece.dtype for piece in pieces), key=lambda dtype: len(dtype.categories))
            pieces = [piece.astype(widest) for piece in pieces]
        elif pieces[0].dtype.kind in "biuf":
            pieces = [piece.astype(float) for piece in pieces]
    return pd.concat(pieces, ignore_index=True)


def differs(column: pd.Series, other: pd.Series) -> np.ndarray:
    codes = pd.factorize(joined([column, other]))[0]
    return codes[: len(column)] != codes[len(column) :]


def donors(rows: Rows, rng: np.random.Generator, within: np.ndarray | None = None) -> np.ndarray:
    """For each row, another at random, whatever their order; from those that are alike in `within`, if given."""
    alike = np.zeros(len(rows)) if within is None else within
    order, weight = np.lexsort((rows.key, alike)), rows.facts.weight
    drawn = np.empty(len(rows), np.intp)
    if weight is None or within is not None or not weight.any():
        drawn[order] = order[np.lexsort((rng.random(len(rows)), alike[order]))]
    else:
        drawn[order] = rng.choice(order, len(rows), p=weight[order] / weight.sum())
    return drawn


def shuffled(rows: Rows, names: list[str], drawn: np.ndarray) -> Changes:
    """These features, all taken from each row's donor."""
    return {name: rows.frame[name].take(drawn) for name in names}

"""Parses columns with a list of numbers in each cell, as Python, NumPy, JSON, R, Spark and Postgres write them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from auditor.inputs.numbers import MISSING, TRIAL_ROWS, plain_numbers

NUMPY_SCALAR = r"np\.float\d+\(([^)]*)\)"
# The last list in a cell, since Spark's struct has its `values` after the type, the size and the indices.
BEFORE_LIST = r"(?s)^(?:.*\[|.*[({])\s*"
AFTER_LIST = r"(?s)[\s,]*[\])}].*"
IN_BRACKETS = r"(?s)[\[({].*[\])}]"
SEPARATOR = r"\s*[,;]\s*|\s+"


def holds_vectors(values: pd.Series) -> bool:
    """Return whether most of the first non-blank cells are lists of two or more numbers."""
    if values.dtype.kind != "O":
        return False
    first = values[values.notna() & ~values.isin(MISSING)].head(TRIAL_ROWS)
    vectors, unread = as_vectors(first)
    return vectors.shape[1] > 1 and bool(unread.mean() < 0.5)


def as_vectors(values: pd.Series, width: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return a matrix with a row for each cell (NaN if blank), and a mask of the cells that are no list of that width.

    `width` defaults to the commonest length.
    """
    texts = values.astype("str").str.strip()
    is_filled = (texts.notna() & ~texts.isin(MISSING)).to_numpy()
    cells = pc.replace_substring_regex(pa.array(texts.fillna(""), pa.large_string()), NUMPY_SCALAR, r"\1")
    is_list = np.asarray(pc.match_substring_regex(cells, IN_BRACKETS))
    for surrounding in (BEFORE_LIST, AFTER_LIST):
        cells = pc.replace_substring_regex(cells, surrounding, "")
    items = pc.split_pattern_regex(cells, SEPARATOR)
    lengths = np.asarray(pc.list_value_length(items))
    width = width or int(np.bincount(lengths[is_list], minlength=1).argmax())
    fits = is_list & (lengths == width)
    numbers, is_text = plain_numbers(pc.list_flatten(items.filter(fits)).to_pandas())
    vectors = np.full((len(values), width), np.nan)
    vectors[fits] = numbers.reshape(fits.sum(), width)
    fits[fits] = ~is_text.reshape(fits.sum(), width).any(axis=1)
    return vectors, is_filled & ~fits

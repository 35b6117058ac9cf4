"""Parses formatted numbers: 1,234.5, 1.234,5, 12%, $40, (3), and NA for a missing one."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from auditor.inputs.strings import as_arrow_strings

# These mean "no value" among numbers, and only there: NA is also a region, and None a category.
MISSING = (
    *("", "NA", "N/A", "n/a", "na", "N.A.", "n.a.", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null", "Null"),
    *("None", "?", "-", "--", "–", "—", ".", r"\N", "#N/A", "#NA", "#DIV/0!", "#VALUE!", "#NUM!", "#NULL!", "#REF!"),
)
DASHES = ("-", "–", "—")
PLAIN = r"(?i)^[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf|infinity)$"
GROUPING = " \u00a0\u202f\u2009'’"
CURRENCY = "$€£¥₹"
# As Excel's accounting formats show zero: a dash that is padded to the decimal places, or beside a currency sign.
ACCOUNTING_ZERO = rf"^(\s+-\s{{2,}}|\s*[{CURRENCY}]\s*-\s*|\s*-\s*[{CURRENCY}]\s*)$"
TRIAL_ROWS = 100  # tried first, which quickly rules out most columns of text
NUMPY_SCALAR = r"np\.float\d+\(([^)]*)\)"
# The last list in a cell, since Spark's struct has its `values` after the type, the size and the indices.
BEFORE_LIST = r"(?s)^(?:.*\[|.*[({])\s*"
AFTER_LIST = r"(?s)[\s,]*[\])}].*"
IN_BRACKETS = r"(?s)[\[({].*[\])}]"
SEPARATOR = r"\s*[,;]\s*|\s+"


def parse_numbers(values: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return any column as float64, and a mask of the values that are neither numbers nor blanks."""
    if values.dtype.kind in "biuf":
        return values.to_numpy(dtype=np.float64, na_value=np.nan), np.zeros(len(values), dtype=bool)
    if isinstance(values.dtype, pd.CategoricalDtype):
        numbers, unread = parse_numbers(values.cat.categories.to_series())
        codes = values.cat.codes.to_numpy()
        return np.append(numbers, np.nan)[codes], np.append(unread, False)[codes]
    texts = without_missing(pc.utf8_trim_whitespace(as_arrow_strings(values)))
    readable = pc.match_substring_regex(texts, PLAIN)
    numbers = pc.if_else(readable, texts, None).cast(pa.float64()).to_numpy()
    return numbers, ~np.asarray(readable.fill_null(True), bool)


def without_missing(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    is_missing = pc.is_in(texts, pa.array(MISSING, texts.type))
    return pc.if_else(is_missing, None, texts) if pc.any(is_missing).as_py() else texts


def missing_markers(texts: pa.ChunkedArray) -> dict[str, int]:
    """Return each missing-value marker in a column, with its first row."""
    marks = texts.filter(pc.is_in(texts, pa.array(MISSING, texts.type))).unique()
    return {mark.as_py(): pc.index(texts, mark).as_py() for mark in marks}


def all_match(texts: pa.ChunkedArray, pattern: str) -> bool:
    parts = (texts[:TRIAL_ROWS], texts)
    return all(pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py() for part in parts)


def cast_number(texts: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Return integers if possible, otherwise floats, or None unless every value is a plain number."""
    for kind in (pa.int64(), pa.float64()):
        try:
            texts[:TRIAL_ROWS].cast(kind)  # a failing cast is slow to give up
            return texts.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None


def formatted_numbers(texts: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray | None:
    """Parse with this decimal mark, allowing thousands, currencies and percentages. Return None if any value fails."""
    is_bare = all_match(texts, rf"^-?(0|[1-9]\d*)([{decimal}]\d+)?([eE][-+]?\d+)?$")
    bare = texts if is_bare else _strip_formatting(texts, decimal)
    return None if bare is None else cast_number(pc.replace_substring(bare, decimal, "."))


def _strip_formatting(texts: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray | None:
    """Return only the sign, digits, decimal mark and exponent of each value, or None if any is not a number."""
    grouping = f"[{GROUPING}{',' if decimal == '.' else '.'}]"
    whole = rf"(0|[1-9]\d*|[1-9]\d{{0,2}}({grouping}\d{{3}})+|[1-9]\d?({grouping}\d\d)+{grouping}\d{{3}})"
    number = rf"({whole}([{decimal}]\d+)?|[{decimal}]\d+)([eE][-+]?\d+)?"
    unit = rf"([{GROUPING}]?[{CURRENCY}][{GROUPING}]?)?"
    amount = rf"{unit}{number}{unit}"
    pattern = rf"^({unit}[-+−]?{amount}([{GROUPING}]?%)?|{unit}\({amount}\)|{amount}-|[-+]?[iI]nf)$"
    if not all_match(texts, pattern):
        return None
    if sum(bool(pc.any(pc.match_substring(texts, sign)).as_py()) for sign in CURRENCY) > 1:
        return None  # amounts in two currencies are not on one scale
    signed = pc.replace_substring_regex(texts, r"^(.*)-$|^.*\((.*)\)$|^.*−(.*)$", r"-\1\2\3")
    return pc.replace_substring(pc.replace_substring_regex(signed, rf"{grouping}|[{CURRENCY}]|^\+", ""), "%", "e-2")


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
    texts = without_missing(pc.utf8_trim_whitespace(as_arrow_strings(values))).combine_chunks()
    is_filled = np.asarray(texts.is_valid())
    cells = pc.replace_substring_regex(texts.fill_null(""), NUMPY_SCALAR, r"\1")
    is_list = np.asarray(pc.match_substring_regex(cells, IN_BRACKETS))
    for surrounding in (BEFORE_LIST, AFTER_LIST):
        cells = pc.replace_substring_regex(cells, surrounding, "")
    items = pc.split_pattern_regex(cells, SEPARATOR)
    lengths = np.asarray(pc.list_value_length(items))
    width = width or int(np.bincount(lengths[is_list], minlength=1).argmax())
    fits = is_list & (lengths == width)
    numbers, is_text = parse_numbers(pc.list_flatten(items.filter(pa.array(fits))).to_pandas())
    vectors = np.full((len(values), width), np.nan)
    vectors[fits] = numbers.reshape(fits.sum(), width)
    fits[fits] = ~is_text.reshape(fits.sum(), width).any(axis=1)
    return vectors, is_filled & ~fits

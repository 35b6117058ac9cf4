"""Reads the columns that have a role in an audit, and refuses values that cannot have it."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from auditor.errors import InputError
from auditor.inputs.models.model import ROUNDING
from auditor.inputs.partitions import Partitions
from auditor.inputs.table import SourceTable
from auditor.inputs.values import as_labels, as_numbers
from auditor.stats.cases import Cases
from auditor.wording import counted


def refuse(table: SourceTable, column: str, wrong: np.ndarray, problem: str) -> None:
    """Raise InputError at the first row of the mask `wrong`, if there is any."""
    if count := int(np.count_nonzero(wrong)):
        others = f" ({'At least ' * table.is_part}{counted(count - 1, 'more row')} like it.)" if count > 1 else ""
        raise InputError(f"{table.place(int(np.argmax(wrong)), column)}: {problem}{others}")


def finite_numbers(table: SourceTable, column: str) -> np.ndarray:
    """Return a column as floats, with NaN where blank. Infinite values are refused."""
    values = as_numbers(table, column)
    refuse(table, column, np.isinf(values), "the value is infinite. Correct it, or leave it blank.")
    return values


def probabilities(table: SourceTable, column: str) -> np.ndarray:
    values = finite_numbers(table, column)
    outside = (values < -ROUNDING) | (values > 1 + ROUNDING)
    if outside.any():
        percentages = np.nanmin(values) >= 0 and 2 < np.nanmax(values) <= 100
        remedy = "If these are percentages, divide them by 100. If" if percentages else "Correct it or, if"
        problem = f"{values[outside][0]:g} is no probability, which lies between 0 and 1."
        refuse(table, column, outside, f"{problem} {remedy} the column only ranks cases, name it under `score`.")
    return values.clip(0, 1)


def weights(table: SourceTable, column: str | None) -> np.ndarray | None:
    if column is None or column not in table.frame:
        return None
    values = finite_numbers(table, column)
    refuse(table, column, ~(values >= 0), "a weight is blank or negative. Give every row a weight of 0 or more.")
    return values


def has_amounts(table: SourceTable, stated: Iterable[float | str]) -> bool:
    """Return whether the table has every column that these card values name."""
    return all(amount in table.frame for amount in stated if isinstance(amount, str))


def amounts(table: SourceTable, amount: float | str, needed: np.ndarray) -> np.ndarray | float:
    """Return a card value: a constant, or the column that it names, which must be filled where `needed`."""
    if not isinstance(amount, str):
        return amount
    values = finite_numbers(table, amount)
    refuse(table, amount, needed & np.isnan(values), "`decision.value` needs an amount here. Fill it in.")
    return values


def hash_identifiers(values: pd.Series) -> np.ndarray:
    """Hash each identifier's text, so that 7, 7.0 and "7" are equal. A blank gives 0."""
    if not (pd.api.types.is_integer_dtype(values) or pd.api.types.infer_dtype(values) == "string"):
        values = pd.Series(as_labels(values))
    codes, distinct = pd.factorize(values)
    text = pc.utf8_trim_whitespace(pa.array(distinct).cast(pa.large_string())).to_numpy(zero_copy_only=False)
    hashes = np.where(text == "", np.uint64(0), pd.util.hash_array(text, categorize=False))
    return np.append(hashes, np.uint64(0))[codes]


def require(table: SourceTable, column: str, task: str) -> None:
    if column not in table.frame:
        raise InputError(f"{table.name}: there is no column '{column}'. Every set of a {task} needs it.")


def is_filled(table: SourceTable, column: str | None) -> bool:
    """Return whether the column exists and has at least one value."""
    return column in table.frame and bool(table.frame[column].notna().any())


def filled_hashes(table: SourceTable, column: str, noun: str, task: str) -> np.ndarray:
    """Hash an identifier column. Raises InputError if it is absent or has a blank."""
    require(table, column, task)
    hashes = hash_identifiers(table.frame[column])
    refuse(table, column, hashes == 0, f"the {noun} is blank. Fill it in on every row.")
    return hashes


def first_filled(hashes: np.ndarray | None, others: np.ndarray) -> np.ndarray:
    """Return `hashes` where they are nonzero, and `others` elsewhere."""
    return others if hashes is None else np.where(hashes, hashes, others)


def outcomes_only(table: SourceTable, actual: np.ndarray | None) -> Cases:
    """Return cases with outcomes alone. Their buckets depend on the whole set, and are assigned later."""
    return Cases(np.zeros(len(table), np.intp), actual=actual)


def history(sets: Mapping[str, Partitions], target: str) -> tuple[str, SourceTable]:
    """Return the role and table that baselines learn from: the training set if it has outcomes, else the test set."""
    role = "train" if "train" in sets and is_filled(sets["train"].sample, target) else "test"
    return role, sets[role].sample

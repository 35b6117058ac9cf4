"""Gives a column the type that a model was trained on."""

from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any, Literal

import numpy as np
import pandas as pd

from auditor.errors import ModelError
from auditor.inputs.numbers import MISSING, plain_numbers
from auditor.inputs.values import as_labels, label_of

# The `str` type, with one Python object for each level. From Arrow, an encoder would make and hash one for each row.
SHARED_TEXT = pd.StringDtype("python", na_value=np.nan)
TIE_BREAK = 1e-3  # small beside the overlap of two sets of levels


@dataclass(frozen=True, eq=False)
class Candidates:
    """The stored lists of levels that a column may have, in a model that does not say which column each belongs to."""

    position: int  # of the column, among the learner's own
    levels: dict[int, pd.Index]  # by the list's place, which follows the order of the columns
    is_listed: bool  # whether the learner splits on it as a category


@dataclass(frozen=True, eq=False)
class Kind:
    """What a model expects of one column.

    "levels" are values that an encoder knows; a "category" must also arrive as a pandas category with these levels.
    "any" is for a model that does not say: its columns follow the reference table, where they can.
    """

    name: Literal["number", "text", "levels", "category", "any"]
    levels: pd.Index | None = None
    dtype: Any = None  # for "any", the type in the reference table
    is_hashed: bool = False  # text of which the model keeps only hashes, so that its spelling must be found
    candidates: "Candidates | None" = None  # for a number that may prove to be a category

    @cached_property
    def is_text(self) -> bool:
        if self.candidates:
            return self.candidates.is_listed and all(map(_has_text, self.candidates.levels.values()))
        if self.levels is None:
            return self.name in ("text", "category")
        return _has_text(self.levels)

    def accepts(self, dtype: Any) -> bool:
        """Whether any column of this type may go to the model as it is."""
        if self.name == "number":
            return dtype.kind in "biufmM"
        if self.name == "text":
            return dtype == "str"
        if self.name == "any":
            return dtype == self.dtype
        return self.name == "levels" and self.levels is not None and {dtype.kind, self.levels.dtype.kind} <= set("biuf")

    def converted(self, column: pd.Series) -> Any:
        """The values of a column that it does not accept."""
        if self.name == "number":
            return _numbers(column)
        if self.name == "text":
            return _text(column)
        if self.name == "any":
            return _like(column, self.dtype)
        return self._recoded(column)

    @cached_property
    def _known(self) -> dict[Any, Any]:
        """Each level under its own value and under its label. The first tells "1.0" from "1" where both are known."""
        levels = [] if self.levels is None else list(self.levels)
        texts = [level for level in levels if isinstance(level, str)]
        return {label_of(level): level for level in levels} | dict(zip(texts, texts, strict=True))

    def _level(self, value: Any) -> Any:
        if (key := value) in self._known or (key := label_of(value)) in self._known:
            return self._known[key]
        if isinstance(value, str) and value.strip() in MISSING:
            return np.nan  # the model never met "NA" or "?", so whoever trained it had read them as blanks
        if self.is_text:
            return self._known.get(value.strip(), value) if isinstance(value, str) else label_of(value)
        try:  # digits that a file spells 01234 were the number 1234 to a model trained on numbers
            return pd.to_numeric(value) if isinstance(value, str) else value
        except ValueError:
            return value

    def _recoded(self, column: pd.Series) -> Any:
        assert self.levels is not None
        codes, distinct = pd.factorize(column.array)
        values = [self._level(value) for value in distinct.tolist()]
        if self.name == "category":
            unseen = pd.Index(values).dropna().unique().difference(self.levels, sort=False)
            levels = self.levels.append(unseen) if len(unseen) else self.levels
            recodes = np.append(levels.get_indexer(pd.Index(values, dtype=object)), -1)
            return pd.Categorical.from_codes(recodes[codes], levels)
        if self.is_text:
            return pd.array(values, dtype=SHARED_TEXT).take(codes, allow_fill=True)
        return pd.Series(values, dtype=None if values else float).array.take(codes, allow_fill=True)


NUMBER = Kind("number")
TEXT = Kind("text")
HASHED = Kind("text", is_hashed=True)
Kinds = dict[int, Kind]  # by the feature's position


def levels_of(values: Any, name: Literal["levels", "category"] = "levels") -> Kind:
    return Kind(name, pd.Index([value for value in values if not pd.isna(value)]))


def with_categories_placed(kinds: Kinds, reference: pd.DataFrame) -> Kinds:
    """Give each stored list of levels to the column whose values fit it best, keeping the order of both.

    This is a weighted longest common subsequence. The other candidates stay numbers.
    """
    open_columns = {source: kind.candidates for source, kind in kinds.items() if kind.candidates}
    best: dict[int, tuple[float, Kinds]] = {-1: (0.0, {})}  # by the last list that has been placed
    for source, candidates in sorted(open_columns.items(), key=lambda item: item[1].position):
        values, before = reference.iloc[:, source], dict(best)
        seen = set(as_labels(values).categories)
        for place, levels in candidates.levels.items():
            known = set(map(label_of, levels))
            overlap = len(seen & known) / max(len(seen | known), 1)
            hints = 1 + candidates.is_listed + isinstance(values.dtype, pd.CategoricalDtype)
            fit, placed = max((each for last, each in before.items() if last < place), key=itemgetter(0))
            option = fit + overlap + TIE_BREAK * hints, placed | {source: levels_of(levels, "category")}
            best[place] = max(best.get(place, option), option, key=itemgetter(0))
    return kinds | dict.fromkeys(open_columns, NUMBER) | max(best.values(), key=itemgetter(0))[1]


def _has_text(levels: pd.Index) -> bool:
    return any(isinstance(level, str) for level in levels)


def kind_like(reference: pd.Series) -> Kind:
    if not isinstance(reference.dtype, pd.CategoricalDtype):
        return Kind("any", dtype=reference.dtype)
    levels = reference.cat.categories
    return NUMBER if levels.dtype.kind == "b" else Kind("category", levels)


def _numbers(column: pd.Series) -> np.ndarray:
    numbers, unread = plain_numbers(column)
    if unread.any():
        raise ModelError(
            f"The model needs numbers in '{column.name}', but that column holds text. "
            "Give it the data in the form it was trained on, or save it in a pipeline with its encoders."
        )
    return numbers


def _text(column: pd.Series) -> Any:
    """A boolean becomes True, as Python spelled it to the model."""
    return (column if pd.api.types.is_bool_dtype(column) else pd.Series(as_labels(column))).astype("str").array


def _like(column: pd.Series, dtype: Any) -> Any:
    if dtype == "str":
        return _text(column)
    if dtype.kind not in "biuf":
        return column
    numbers, unread = plain_numbers(column)
    if unread.any():
        return column
    with np.errstate(invalid="ignore", over="ignore"):
        cast = numbers.astype(dtype)
    return cast if np.array_equal(cast, numbers, equal_nan=True) else numbers

"""Converts a column to the type, levels and spelling that a model was trained on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any, Literal

import numpy as np
import pandas as pd

from auditor.errors import ModelError
from auditor.inputs.numbers import MISSING, parse_numbers
from auditor.inputs.strings import SHARED_STRINGS, as_strings, is_string
from auditor.inputs.values import as_labels, label_of

TIE_BREAK = 1e-3  # small beside the overlap of two sets of levels

Spelling = Callable[[pd.Series], pd.Series]
PROBE_ROWS = 300
UNSEEN = "(no such category)"
# The usual ways in which a table reaches a model through pandas. Of those that fit equally, the first is taken.
SPELLINGS: tuple[Spelling, ...] = (
    lambda texts: texts,
    lambda texts: " " + texts,  # read from a file with a space after each comma
    lambda texts: texts.str.lower().replace({"true": "1", "false": "0"}),
    lambda texts: texts.str.capitalize(),  # booleans made text
    lambda texts: texts.str.upper(),
    lambda texts: texts.str.replace(r"^0+(\d)", r"\1", regex=True),  # codes read as whole numbers
    lambda texts: texts + ".0",  # codes read as floats, then made text
)


@dataclass(frozen=True, eq=False)
class LevelCandidates:
    """The stored lists of levels that could belong to a column, in a model that does not say which does."""

    position: int  # of the column, among the learner's own
    levels: dict[int, pd.Index]  # by the list's place, which follows the order of the columns
    is_listed: bool  # whether the learner splits on it as a category


@dataclass(frozen=True, eq=False)
class FeatureType:
    """What a model expects of one column.

    "levels" are values that an encoder knows; a "category" must also arrive as a pandas category with these levels.
    "any" is for a model that does not say: its columns follow the reference table, where they can.
    """

    name: Literal["number", "text", "levels", "category", "any"]
    levels: pd.Index | None = None
    blank_is_none: bool = False  # an encoder takes None and NaN for two levels, and pandas 2 reads Parquet as None
    dtype: Any = None  # for "any", the type in the reference table
    is_hashed: bool = False  # text of which the model keeps only hashes, so that its spelling must be found
    is_vectorised: bool = False  # free text, whose words a vectoriser counts
    candidates: "LevelCandidates | None" = None  # for a number that may prove to be a category

    @cached_property
    def is_text(self) -> bool:
        if self.candidates:
            return self.candidates.is_listed and all(map(_has_text, self.candidates.levels.values()))
        if self.levels is None:
            return self.name in ("text", "category")
        return _has_text(self.levels)

    def accepts(self, dtype: Any) -> bool:
        """Return whether a column of this dtype can go to the model unconverted."""
        if self.name == "number":
            return dtype.kind in "biufmM"
        if self.name == "text":
            return is_string(dtype) and not self.is_vectorised
        if self.name == "any":
            return dtype == self.dtype
        return self.name == "levels" and self.levels is not None and {dtype.kind, self.levels.dtype.kind} <= set("biuf")

    def converted(self, column: pd.Series) -> Any:
        """Return the column's values in this type."""
        if self.name == "number":
            return _to_numbers(column)
        if self.is_vectorised:  # it raises on a blank, which is how a file holds an empty text
            return (column if is_string(column.dtype) else pd.Series(_to_text(column))).fillna("").array
        if self.name == "text":
            return _to_text(column)
        if self.name == "any":
            return _cast_if_lossless(column, self.dtype)
        return self._recoded(column)

    @cached_property
    def _known(self) -> dict[Any, Any]:
        """Each level, keyed by its label and, for text, by itself, which tells "1.0" from "1" if both are levels."""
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
        codes, distinct = pd.factorize(column)
        values = [self._level(value) for value in distinct.tolist()]
        if self.name == "category":
            unseen = pd.Index(values).dropna().unique().difference(self.levels, sort=False)
            levels = self.levels.append(unseen) if len(unseen) else self.levels
            recodes = np.append(levels.get_indexer(pd.Index(values, dtype=object)), -1)
            return pd.Categorical.from_codes(recodes[codes], levels)
        if self.is_text and self.blank_is_none:
            levels_or_none = np.array([None if pd.isna(value) else value for value in (*values, None)], object)
            return pd.Series(levels_or_none[codes], column.index, dtype=object)
        if self.is_text:
            return pd.array(values, dtype=SHARED_STRINGS).take(codes, allow_fill=True)
        return pd.Series(values, dtype=None if values else float).array.take(codes, allow_fill=True)


NUMBER = FeatureType("number")
TEXT = FeatureType("text")
VECTORISED = FeatureType("text", is_vectorised=True)
HASHED = FeatureType("text", is_hashed=True)
FeatureTypes = dict[int, FeatureType]  # by the feature's position


def levels_of(values: Any, name: Literal["levels", "category"] = "levels") -> FeatureType:
    levels = pd.Index([value for value in values if not pd.isna(value)])
    return FeatureType(name, levels, blank_is_none=[value for value in values if pd.isna(value)] == [None])


def assign_categories(kinds: FeatureTypes, reference: pd.DataFrame) -> FeatureTypes:
    """Give each stored list of levels to the column whose values fit it best, keeping the order of both.

    This is a weighted longest common subsequence. The other candidates stay numbers.
    """
    open_columns = {source: kind.candidates for source, kind in kinds.items() if kind.candidates}
    best: dict[int, tuple[float, FeatureTypes]] = {-1: (0.0, {})}  # by the last list that has been placed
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


def kind_like(reference: pd.Series) -> FeatureType:
    """Return the type of a reference column, for a model that does not record its own."""
    if not isinstance(reference.dtype, pd.CategoricalDtype):
        return FeatureType("any", dtype=reference.dtype)
    levels = reference.cat.categories
    return NUMBER if levels.dtype.kind == "b" else FeatureType("category", levels)


def _to_numbers(column: pd.Series) -> np.ndarray:
    numbers, unread = parse_numbers(column)
    if unread.any():
        raise ModelError(
            f"The model needs numbers in '{column.name}', but that column holds text. "
            "Give it the data in the form it was trained on, or save it in a pipeline with its encoders."
        )
    return numbers


def _to_text(column: pd.Series) -> Any:
    """Return the values as text. Booleans are spelled True and False, as Python gave them to the model."""
    return as_strings(column if pd.api.types.is_bool_dtype(column) else pd.Series(as_labels(column))).array


def _cast_if_lossless(column: pd.Series, dtype: Any) -> Any:
    if is_string(dtype):
        return _to_text(column)
    if dtype.kind not in "biuf":
        return column
    numbers, unread = parse_numbers(column)
    if unread.any():
        return column
    with np.errstate(invalid="ignore", over="ignore"):
        cast = numbers.astype(dtype)
    return cast if np.array_equal(cast, numbers, equal_nan=True) else numbers


def find_spelling(
    predict: Callable[[pd.DataFrame], np.ndarray], reference: pd.DataFrame, column: str
) -> Spelling | None:
    """Return the spelling of a column's categories that the model recognises, or None if it recognises none.

    A model that keeps only hashes, as CatBoost does, silently takes a misspelled category for an unseen one.
    So the right spelling is the one whose predictions differ most often from those for an unseen category.
    """
    rows = reference.sample(min(len(reference), PROBE_ROWS), random_state=0)
    distinct = reference[column].dropna().drop_duplicates()

    def predicted(texts: pd.Series | str) -> np.ndarray:
        changed = rows.copy(deep=False)
        changed[column] = texts
        return predict(changed)

    unseen = predicted(UNSEEN)

    def recognised(spelling: Spelling) -> int:
        if spelling(distinct).nunique() < len(distinct):
            return -1  # it would merge categories
        return int((predicted(spelling(rows[column]).fillna(UNSEEN)) != unseen).sum())

    counts = [recognised(spelling) for spelling in SPELLINGS]
    return SPELLINGS[int(np.argmax(counts))] if max(counts) > 0 else None

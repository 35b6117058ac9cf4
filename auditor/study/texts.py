"""Decides which columns hold free text, and measures a text by numbers that can be banded and compared."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from auditor.card.schema import Card
from auditor.inputs.free_text import Words, is_free_text
from auditor.inputs.models import Model
from auditor.inputs.strings import as_arrow_strings
from auditor.study.memoize import memoize
from auditor.study.rows import Rows


def text_columns(card: Card, model: Model | None, features: Sequence[str], frame: pd.DataFrame) -> tuple[str, ...]:
    """Return the columns of free text: as the card says, or else the features that the model or their values show."""
    if card.columns.text is not None:
        return tuple(card.columns.text)
    labels = {*card.columns.identifiers, *card.columns.grouped_by, card.columns.series, card.columns.time}

    def is_text(place: int, name: str) -> bool:
        kind = model.kinds.get(place) if model else None
        if kind and (kind.is_vectorised or kind.levels is not None):
            return kind.is_vectorised
        return name not in labels and is_free_text(frame[name])

    return tuple(name for place, name in enumerate(features) if is_text(place, name))


@memoize
def words_in(rows: Rows, column: str) -> Words:
    return Words.of(rows.frame[column])


def word_counts(rows: Rows, column: str) -> np.ndarray:
    """Return each text's length in words; NaN for a blank."""
    return np.where(rows.frame[column].isna(), np.nan, words_in(rows, column).counts)


@memoize
def share_outside(rows: Rows, column: str, vocabulary: tuple[str, ...]) -> np.ndarray:
    """Return the share of each text's words that are not in the vocabulary; NaN where it has none."""
    words = words_in(rows, column)
    outside = np.append(0, np.cumsum(~words.vocabulary.isin(vocabulary)[words.codes]))
    return np.diff(outside[words.counts.cumsum()], prepend=0) / np.where(words.counts, words.counts, np.nan)


@memoize
def is_in_one_case(rows: Rows, column: str) -> tuple[np.ndarray, np.ndarray]:
    """Return 1 for each text that is all in capitals, and then for each all in lower case; NaN for a blank."""
    texts = as_arrow_strings(rows.frame[column])
    upper, lower = (test(texts).cast("float64").to_numpy() for test in (pc.utf8_is_upper, pc.utf8_is_lower))
    return upper, lower

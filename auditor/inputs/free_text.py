"""Free text: how a column of it is told from categories and codes, and how it is split into words."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from auditor.inputs.strings import as_arrow_strings, is_string

INSPECTED_ROWS = 1000
# By judgement. Long labels, such as diagnoses, repeat more; codes, dates and most names have fewer words.
MIN_DISTINCT, MIN_DISTINCT_SHARE, MIN_MEAN_WORDS = 30, 0.5, 3.5
UNSPACED = "[\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f]"  # Chinese, Japanese and Thai: each character counts as a word
OUTER_PUNCTUATION = r"^[^\pL\pN]+|[^\pL\pN\pM]+$"


@dataclass(frozen=True, eq=False)
class Words:
    """The words of some texts, one text after another, in lower case and without the punctuation around them."""

    vocabulary: pd.Index
    codes: np.ndarray  # each word's place in the vocabulary
    counts: np.ndarray  # the number of words in each text; a blank has none

    @classmethod
    def of(cls, values: pd.Series) -> Self:
        texts = as_arrow_strings(values).combine_chunks().fill_null("")
        if not pc.all(pc.string_is_ascii(texts)).as_py():
            texts = pc.replace_substring_regex(texts, f"({UNSPACED})", r" \1 ")
        split = pc.utf8_split_whitespace(texts)
        written = split.flatten().dictionary_encode()
        plain = pc.replace_substring_regex(pc.utf8_lower(written.dictionary), OUTER_PUNCTUATION, "")
        spellings = plain.to_numpy(zero_copy_only=False)
        recodes, vocabulary = pd.factorize(np.where(spellings == "", None, spellings))
        codes = recodes.astype(np.int32)[written.indices.to_numpy()]
        ends = split.offsets.to_numpy()
        ends = ends - np.searchsorted(np.flatnonzero(codes < 0), ends)
        return cls(pd.Index(vocabulary, dtype=object), codes[codes >= 0], np.diff(ends))

    @property
    def owners(self) -> np.ndarray:
        """The position of the text that each word is in."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def occurrences(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the distinct pairs of a text and a word in it, as two arrays."""
        size = max(len(self.vocabulary), 1)
        return np.divmod(pd.unique(self.owners.astype(np.int64) * size + self.codes), size)


def is_free_text(values: pd.Series) -> bool:
    """Return whether a column holds texts of several words, of which most differ."""
    if not is_string(values.dtype):
        return False
    some = values.iloc[:: 1 + len(values) // INSPECTED_ROWS].dropna()
    if some.nunique() < max(MIN_DISTINCT, MIN_DISTINCT_SHARE * len(some)):
        return False
    words = Words.of(some)
    has_letters = np.array([word[0].isalpha() for word in words.vocabulary], bool)
    return bool(has_letters[words.codes].sum() >= MIN_MEAN_WORDS * len(some))


def without_word(text: str, word: str) -> str:
    """Return the text without any occurrence of one of its `Words`."""
    pattern = word if re.fullmatch(UNSPACED, word) else rf"(?<!\w)(?<!\w['’-]){re.escape(word)}(?!['’-]?\w) ?"
    return re.sub(pattern, "", text, flags=re.IGNORECASE)

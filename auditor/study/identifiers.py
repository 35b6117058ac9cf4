"""Guesses whether a column is an identifier, from its name and its values.

`init` proposes roles that the user then checks, so it takes the wide patterns `ID` and `ENTITY`. A check raises a
finding, so it takes the narrower `is_named_like_id` and `identifier_kind`.
"""

import re
from typing import Literal

import numpy as np
import pandas as pd

from auditor.inputs.strings import is_string
from auditor.inputs.values import LOOKS_LIKE_A_DATE

ID_WORDS = {"id", "uid", "uuid", "guid", "key", "#", "serial", "ssn", "mrn", "unnamed", "rowid", "rownum"}
NUMBER_SUFFIX = re.compile(r"(?:[\W_](?i:no|nr|num|number|ref|code)|[a-z](?:No|Nr|Num|Number|Ref|Code))\.?$")
SCREENING_ROWS = 500  # enough to rule out most columns cheaply
MIN_UNIQUE_SHARE = 0.9  # the share of distinct values, by judgement; duplicated rows keep it below 1
MIN_CONSECUTIVE = 20  # pairs of consecutive values, by judgement
MIN_ROWS_FOR_TEXT_ID = 20  # in fewer rows, any text may happen not to repeat

# Patterns for `name_matches`.
ID_WORD = r"ids?|uuid|guid|key|ref|reference|number|num|nbr|nr|no"
ID = rf"(.+ )?({ID_WORD})|id .+|index|idx|row|instant"
EXPLICIT_ID = r"(.+ )?(id|uuid|guid)|id .+"
PERSON = "patient|customer|client|user|subject|person|member|account|employee|student|applicant|borrower|household"
ENTITY = rf"({PERSON}|participant|device|machine|company|firm) ?({ID_WORD}|code)?|mrn"


def words(name: str) -> str:
    """Return a name as lower-case words: `customerID` and `Customer-Id` both give `customer id`."""
    return " ".join(re.findall(r"[^\W\d_]+|\d+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name))).casefold()


def name_contains(name: str, pattern: str) -> bool:
    return re.search(rf"\b(?:{pattern})\b", words(name)) is not None


def name_matches(name: str, pattern: str) -> bool:
    return re.fullmatch(pattern, words(name)) is not None


def words_of(name: str) -> set[str]:
    """Return the lower-case ASCII words of a name. Unlike `words`, split `IDNumber`, keep `#` and drop digits."""
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#", name)}


def is_named_like_id(name: str) -> bool:
    return bool(words_of(name) & ID_WORDS)


def identifier_kind(values: pd.Series, name: str) -> Literal["counter", "unique"] | None:
    """Return "counter" for a running number, "unique" for another code that differs in every row, or else None.

    `values` must have no missing values.
    """
    head = values.head(SCREENING_ROWS)
    if len(values) < MIN_CONSECUTIVE or values.dtype.kind in "bM" or head.nunique() < MIN_UNIQUE_SHARE * len(head):
        return None
    if values.dtype.kind in "iuf":
        if (head % 1 != 0).any():
            return None
        if is_counter(values.to_numpy(float)):
            return "counter"
        is_code = is_named_like_id(name) or bool(NUMBER_SUFFIX.search(name))
    else:  # free text, which has spaces, and dates never repeat either
        is_text_or_date = head.astype("str").str.contains(rf"\s|^(?:{LOOKS_LIKE_A_DATE})").mean() >= 0.5
        is_code = is_named_like_id(name) or not is_text_or_date
    return "unique" if is_code and values.nunique() >= MIN_UNIQUE_SHARE * len(values) else None


def is_counter(values: np.ndarray) -> bool:
    """Return whether the values look like serial numbers: many are consecutive, and almost none tie.

    Measurements that lie so close together would tie at least half as often as they are consecutive.
    """
    steps = np.diff(np.sort(values))
    neighbours = np.count_nonzero(steps == steps[steps > 0].min(initial=np.inf))
    return bool(neighbours >= MIN_CONSECUTIVE and np.count_nonzero(steps == 0) <= (1 - MIN_UNIQUE_SHARE) * neighbours)


def holds_codes(values: pd.Series) -> bool:
    """Return whether a column holds text without spaces or slashes."""
    is_text = is_string(values.dtype) and len(values) >= MIN_ROWS_FOR_TEXT_ID
    return is_text and not values.str.contains(r"[\s/]").any()

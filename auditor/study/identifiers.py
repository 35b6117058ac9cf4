"""Guesses whether a column is an identifier, from its name and its values.

`init` proposes roles that the user then checks, so it takes the wide patterns `ID` and `ENTITY`. A check decides
by the values alone, with `identifier_kind`, and takes the narrower `is_named_like_id` for no more than a low finding.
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
MIN_RANDOM_CODE = 1e6  # smaller numbers that are spread evenly may well be amounts, by judgement
MIN_ROWS_FOR_UNIFORMITY = 200  # in fewer, a bell curve may pass as uniform
MIN_ROWS_FOR_TEXT_ID = 20  # in fewer rows, any text may happen not to repeat

# Patterns for `name_matches`.
ID_WORD = r"ids?|uuid|guid|key|ref|reference|number|num|nbr|nr|no"
ID = rf"(.+ )?({ID_WORD})|id .+|index|idx|row|instant"
EXPLICIT_ID = r"(.+ )?(id|uuid|guid)|id .+"
PERSON = "patient|customer|client|user|subject|person|member|account|employee|student|applicant|borrower|household"
ENTITY = rf"({PERSON}|participant|device|machine|company|firm) ?({ID_WORD}|code)?|mrn"
CASE = rf"{ID}|{ENTITY}|(.+ )?index|case"
SUFFIX = r"( (id|idx|index|no|nr|num|number|name|code))?"
REPEAT = rf"(cv )?(repeat|rep|repetition){SUFFIX}"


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
    return bool(words_of(name) & ID_WORDS or NUMBER_SUFFIX.search(name))


def never_repeats(values: pd.Series) -> bool:
    """Return whether a column holds text or whole numbers, nearly all different. It must have no missing values."""
    head = values.head(SCREENING_ROWS)
    if len(values) < MIN_CONSECUTIVE or values.dtype.kind in "bM" or head.nunique() < MIN_UNIQUE_SHARE * len(head):
        return False
    is_whole = values.dtype.kind != "f" or not (head % 1 != 0).any()
    return bool(is_whole and values.nunique() >= MIN_UNIQUE_SHARE * len(values))


def identifier_kind(values: pd.Series) -> Literal["counter", "unique"] | None:
    """Return "counter" for a running number, "unique" for another code that differs in every row, or else None.

    `values` must have no missing values.
    """
    if not never_repeats(values):
        return None
    if values.dtype.kind in "iuf":
        numbers = values.to_numpy(float)
        return "counter" if is_counter(numbers) else "unique" if _are_drawn_at_random(numbers) else None
    # Free text and dates never repeat either. A code has no spaces, or else digits and a fixed length.
    text = values.head(SCREENING_ROWS).astype("str")
    is_formatted = text.str.len().nunique() == 1 and text.str.contains(r"\d").all()
    is_code = is_formatted or text.str.contains(r"\s").mean() < 0.5
    return "unique" if is_code and text.str.contains(rf"^(?:{LOOKS_LIKE_A_DATE})").mean() < 0.5 else None


def _are_drawn_at_random(values: np.ndarray) -> bool:
    """Return whether long numbers are uniform over a wide range, by the Kolmogorov-Smirnov test at the 1% level.

    Amounts thin out towards their ends, and timestamps and coordinates span a small part of their size.
    """
    low, high = values.min(), values.max()
    if len(values) < MIN_ROWS_FOR_UNIFORMITY or high < MIN_RANDOM_CODE or not 0 <= low < high / 2:
        return False
    distance = np.abs((np.sort(values) - low) / (high - low) - np.linspace(0, 1, len(values))).max()
    return bool(distance < 1.63 / np.sqrt(min(len(values), SCREENING_ROWS)))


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

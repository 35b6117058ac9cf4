"""Finds how categories were spelled for a model that keeps only their hashes, as CatBoost does.

Such a model takes a misspelled category for an unseen one, without a sign. So the spelling that it knows is the one
for which its predictions differ from those for a category that it cannot have seen.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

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


def known_spelling(
    predict: Callable[[pd.DataFrame], np.ndarray], reference: pd.DataFrame, column: str
) -> Spelling | None:
    """None if the model recognises no category in any spelling."""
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

"""What happens to a text under the scenarios of typos, letter case and truncation."""

import re
from math import ceil
from random import Random

import pandas as pd

from auditor.probes.perturbing import Column, column_of, keyed_uniform
from auditor.sections.stress.settings import StressScenario
from auditor.study.rows import Rows
from auditor.study.study import Study

LONG_ENOUGH = re.compile(r"[^\W\d_]{3,}")  # to be mistyped
KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
NEXT_KEY = {key: row[place + 1 if row[place + 1 :] else place - 1] for row in KEYBOARD for place, key in enumerate(row)}


def edited_texts(study: Study, rows: Rows, scenario: StressScenario, name: str, size: float) -> Column:
    """Return the column with every text edited. Blanks stay blank."""
    column = column_of(rows, name)

    def edit(text: str, seed: float) -> str:
        if scenario.kind == "typos":
            return with_typos(text, size, Random(seed))
        if scenario.kind == "truncation":
            return text[: ceil((1 - size) * len(text))]
        return text.upper() if scenario.letters == "upper" else text.lower()

    pairs = zip(column.tolist(), keyed_uniform(study, rows.key, f"typos {name}").tolist(), strict=True)
    edited = [edit(text, seed) if isinstance(text, str) else text for text, seed in pairs]
    return pd.Series(edited, dtype=rows.frame[name].dtype).array


def with_typos(text: str, share: float, random: Random) -> str:
    """Give a share of the words one of Damerau's (1964) four errors. A larger share adds to those of a smaller one."""

    def mistyped(match: re.Match[str]) -> str:
        word, draw, which = match[0], random.random(), random.random()
        if draw >= share:
            return word
        at, error = divmod(int(which * 4 * (len(word) - 1)), 4)
        first, second = word[at], word[at + 1]
        slips = (first, first + second * 2, second + first, first + NEXT_KEY.get(second, first))
        return word[:at] + slips[error] + word[at + 2 :]

    return LONG_ENOUGH.sub(mistyped, text)

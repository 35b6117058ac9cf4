"""Reads the numbers in a table's column, with all the digits that its text rounds away."""

import re
from collections.abc import Sequence
from datetime import date, datetime
from typing import NamedTuple

from auditor.wording import SCALES, TRACE_MARK, Trace

SCALE = "|".join(SCALES)
# A number as `wording` writes it. One that was rounded is followed by its mark.
NUMBER = rf"(?:p [<=] |under |over )?[+−]?\d+(?:,\d{{3}})*(?:\.\d+)?%?{TRACE_MARK}?%?(?:\s(?:{SCALE})\b)?"
QUANTITY = re.compile(
    rf"(?<![\w.,“-])(?P<value>{NUMBER})(?:\s(?P<bracket>\()?(?P<low>{NUMBER})\sto\s(?P<high>{NUMBER})(?(bracket)\)))?"
    r"(?![\w”-]|[.,]\d)"
)
DAY = re.compile(r"\d{1,2}\xa0[A-Z][a-z]+ \d{4}")
STATUS_SHAPE = re.compile("[■▲●□○×]\xa0")
MOST_WORDS = 5  # beside a cell's numbers; one with more is a sentence


class Number(NamedTuple):
    value: float
    format: str  # Excel's code for showing it as the dossier does


Cell = Number | str | float | date | None


class Column(NamedTuple):
    title: str
    cells: Sequence[Cell]


def columns_of(title: str, texts: Sequence[str], trace: Trace, *, is_label: bool, is_numeric: bool) -> list[Column]:
    """Return a column of the dossier as those of a sheet: an estimate and each end of its interval has its own.

    Where numbers stand among a few words, the text is kept and the numbers follow it. A label, such as a group called
    "007", stays text: unless the column is set as numbers, only those that the audit itself formatted are read.
    """
    texts = [STATUS_SHAPE.sub("", text) for text in texts]
    shown = Column(trace.removed(title), [_text(trace.removed(text)) for text in texts])
    found = [
        [match for match in QUANTITY.finditer(text) if is_numeric or trace.removed(match[0]) != match[0]]
        for text in texts
    ]
    is_alone = [bool(own) and own[0][0] == text for own, text in zip(found, texts, strict=True)]
    if all(alone or not own for alone, own in zip(is_alone, found, strict=True)):
        return _number_columns(shown.title, [own[0] if own else None for own in found], shown.cells, trace)
    is_prose = any(len(re.findall(r"[^\W\d]{2,}", QUANTITY.sub("", text))) > MOST_WORDS for text in texts)
    is_exact = not any(_is_rounded(match["value"], trace) for own in found for match in own)
    if not is_numeric and (is_label or is_prose or is_exact):
        return [shown]
    columns, count = [shown], max(map(len, found))
    for place in range(count):
        name = f"{shown.title}: number{f' {place + 1}' * (count > 1)}"
        matches = [own[place] if own[place:] else None for own in found]
        columns += _number_columns(name, matches, [None] * len(texts), trace)
    return columns


def _text(text: str) -> Cell:
    if DAY.fullmatch(text):
        try:
            return datetime.strptime(text.replace("\xa0", " "), "%d %B %Y").date()
        except ValueError:
            return text
    return None if text in ("", "–") else text.replace("\xa0", " ")


def _number_columns(
    title: str, matches: Sequence[re.Match[str] | None], otherwise: Sequence[Cell], trace: Trace
) -> list[Column]:
    def read(match: re.Match[str] | None, part: str) -> Number | None:
        if not (match and match[part]):
            return None
        scale = re.search(SCALE, match["high" if part == "low" else part])  # "490 to 535 million"
        return _number(match[part], SCALES[scale[0]] if scale else 1, trace)

    name = re.sub(r", [\d.]+% interval$", "", title)
    columns = [Column(name, [read(match, "value") or text for match, text in zip(matches, otherwise, strict=True)])]
    if any(match and match["low"] for match in matches):
        ends = [Column(f"{name}: {end}", [read(match, end) for match in matches]) for end in ("low", "high")]
        return [*columns, *ends]
    return columns


def _is_rounded(text: str, trace: Trace) -> bool:
    return _number(text, 1, trace) != _number(trace.removed(text), 1, trace)


def _number(text: str, scale: float, trace: Trace) -> Number:
    digits = re.sub(r"[^\d.−]", "", text).replace("−", "-")
    traced = trace.value_in(text)
    value = float(digits) if traced is None else traced
    if text.startswith("p "):
        return Number(value, "[<0.001]0.0E+00;0.000")
    decimals = len(digits.partition(".")[2]) if scale == 1 else 0
    code = "#,##0" + ("." + "0" * decimals) * bool(decimals) + "%" * ("%" in text)
    return Number(value / 100 if "%" in text else value * scale, f"+{code};-{code};{code}" if "+" in text else code)

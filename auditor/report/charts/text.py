"""Measures text, and wraps or truncates it to a width."""

import re
import unicodedata

from auditor.report.charts.style import TEXT_SIZE
from auditor.report.fonts import advance

# Scripts whose letters join or change places (Hebrew to Khmer, and their presentation forms), and combining marks.
NEEDS_SHAPING = re.compile("[\u0300-\u036f\u0590-\u109f\u1780-\u18af\u200c-\u200f\ufb1d-\ufdff\ufe70-\ufeff]")


def _advance(letter: str, bold: bool) -> float:
    """Return a letter's width in ems. That of a system font is estimated, to be the same on every machine."""
    if (known := advance(letter, bold)) is not None:
        return known
    return 1.0 if unicodedata.east_asian_width(letter) in "WF" else 0.62


def width_of(text: str, bold: bool = False, size: float = TEXT_SIZE) -> float:
    return size * sum(_advance(letter, bold) for letter in text)


def _fitting(text: str, width: float, bold: bool) -> int:
    """Return how many leading characters fit in the width."""
    for place, letter in enumerate(text):
        width -= width_of(letter, bold)
        if width < -0.01:
            return place
    return len(text)


def cut(text: str, width: float, bold: bool = False) -> str:
    """Truncate text to one line. The middle is dropped, since long names often differ only at their end."""
    text = " ".join(text.split())
    if _fitting(text, width, bold) == len(text):
        return text
    room = width - width_of("…", bold)
    head, tail = _fitting(text, 0.65 * room, bold), _fitting(text[::-1], 0.35 * room, bold)
    return f"{text[:head]}…{text[len(text) - tail :]}"


def wrapped(text: str, width: float, most: int = 2, bold: bool = False) -> list[str]:
    """Wrap text into at most `most` lines, and truncate the last."""
    rest, lines = " ".join(text.split()), list[str]()
    while len(lines) < most - 1 and (fits := _fitting(rest, width, bold)) < len(rest):
        end = max(rest.rfind(" ", 0, fits + 1), rest.rfind("_", 0, fits), rest.rfind("-", 0, fits)) + 1
        end = end if end > fits / 3 else max(fits, 1)
        lines.append(rest[:end].rstrip())
        rest = rest[end:]
    return [*lines, cut(rest, width, bold)] if rest else lines

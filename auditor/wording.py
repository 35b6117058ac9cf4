"""How numbers, dates and lists are written, in findings and documents alike."""

import re
from collections.abc import Iterable, Mapping
from datetime import date
from math import ceil, log10
from typing import Protocol

NO_VALUE = "not estimable"


class Bounded(Protocol):
    @property
    def value(self) -> float | None: ...
    @property
    def low(self) -> float | None: ...
    @property
    def high(self) -> float | None: ...


def number(value: float | None, decimals: int | None = None, *, signed: bool = False) -> str:
    """Format a number with thousands separators and a true minus sign. By default, about three digits."""
    if value is None:
        return NO_VALUE
    if decimals is None:
        decimals = 0 if value == round(value) else max(0, ceil(-log10(abs(value))) + (1 if abs(value) < 1 else 2))
    decimals = min(decimals, 12)
    return f"{value:{'+' if signed and round(value, decimals) else ''}z,.{decimals}f}".replace("-", "−")


def three_digits(value: float) -> float:
    return float(f"{value:.3g}")


def exact(value: float) -> str:
    """Format a number that someone typed, such as a limit, with all of its digits."""
    return f"{value:,.12g}".replace("-", "−")


def between(low: float | None, high: float | None) -> str:
    """at least 0.7; at most 0.9; 0.7 to 0.9"""
    if low is not None and high is not None:
        return f"{exact(low)} to {exact(high)}"
    return f"at least {exact(low)}" if low is not None else "" if high is None else f"at most {exact(high)}"


def decimals_of(estimate: Bounded) -> int | None:
    """Return the decimals that an estimate's interval supports."""
    if estimate.low is None or estimate.high is None or estimate.high <= estimate.low:
        return None
    supported = ceil(-log10((estimate.high - estimate.low) / 3))
    if (estimate.value is None or abs(estimate.value) < 10) and estimate.high - estimate.low < 30:
        supported = max(supported, 1)
    is_about_one = 0.1 < max(abs(estimate.low), abs(estimate.high)) < 3
    return min(max(supported, 2), 4) if is_about_one else max(supported, 0)


def point(estimate: Bounded, *, signed: bool = False) -> str:
    """0.76"""
    return number(estimate.value, decimals_of(estimate), signed=signed)


def span(estimate: Bounded, *, signed: bool = False) -> str:
    """0.74 to 0.78"""
    if estimate.low is None or estimate.high is None:
        return ""
    return " to ".join(number(end, decimals_of(estimate), signed=signed) for end in (estimate.low, estimate.high))


def estimate(estimate: Bounded, *, signed: bool = False) -> str:
    """0.76 (0.74 to 0.78)"""
    text, ends = point(estimate, signed=signed), span(estimate, signed=signed)
    return f"{text} ({ends})" if ends else text


def percent(share: float | None) -> str:
    """Format a share as a percentage that never rounds to 0% or 100% unless it is exactly that."""
    if share is None:
        return NO_VALUE
    gap = 100 * min(abs(share), abs(1 - share))
    if 0 < gap < 0.05:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return number(100 * share, 1 if 0 < gap < 3 else 0) + "%"


def percent_estimate(share: Bounded) -> str:
    """76% (74% to 78%), with more digits where the ends would read alike."""
    if share.value is None or share.low is None or share.high is None:
        return percent(share.value)
    shares = share.value, share.low, share.high
    value, low, high = map(percent, shares)
    if low == high and (width := 100 * (share.high - share.low)) > 0:
        value, low, high = (number(100 * each, ceil(-log10(width))) + "%" for each in shares)
    return f"{value} ({low} to {high})"


def exact_percent(share: float) -> str:
    """Format a share that someone typed, such as a confidence level: 97.5%"""
    return f"{exact(100 * share)}%"


def about(count: float) -> str:
    """Format a count that is itself an estimate, rounded up to two digits."""
    step = 10 ** max(0, ceil(log10(max(count, 1))) - 2)
    return f"{ceil(count / step) * step:,}"


def p_value(p: float | None) -> str:
    if p is None:
        return NO_VALUE
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """1 row; 2,000 rows"""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def listed(items: Iterable[str], most: int = 6, last: str = "and") -> str:
    """a, b and c"""
    words = list(items)
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} more"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def in_quotes(names: Iterable[str], most: int = 6) -> str:
    """“age” and “sex”"""
    return listed((f"“{name}”" for name in names), most)


def spaced(column: str) -> str:
    """Replace the underscores in a column's name with spaces."""
    return re.sub(r"(?<=[^\W_])_(?=[^\W_])", " ", column)


def group(values: Mapping[str, str]) -> str:
    """sex “female” and area “town”"""
    return listed(f"{spaced(column)} “{value}”" for column, value in values.items())


def under(scenario: str | None) -> str:
    """Return " under “scenario”", or nothing without a scenario."""
    return f" under “{scenario}”" if scenario else ""


def is_date(moment: str) -> bool:
    """Return whether a stored time is an ISO date, and not the number of a period."""
    return moment[4:5] == "-"


def day(value: date | str) -> str:
    """2 January 2026. The number of a period stays as it is."""
    text = str(value)
    if not is_date(text):
        return text
    parsed = date.fromisoformat(text[:10])
    return f"{parsed.day}\N{NO-BREAK SPACE}{parsed:%B %Y}"


def period(ends: tuple[str, str] | None) -> str:
    if ends is None:
        return ""
    first, last = map(day, ends)
    if not is_date(ends[0]):
        return f"period {first}" if first == last else f"periods {first} to {last}"
    year = last[last.rindex(" ") :]
    return first if first == last else f"{first.removesuffix(year)} to {last}"


def capital(text: str) -> str:
    """Capitalise the first letter, and leave the others as they are."""
    return text[:1].upper() + text[1:]


def lower_first(sentence: str) -> str:
    """Put the first letter in lower case. An abbreviation, such as ROC, keeps its capitals."""
    return sentence if sentence[:2].isalpha() and sentence[:2].isupper() else sentence[:1].lower() + sentence[1:]


def paragraph(*sentences: str | None) -> str:
    """Join the sentences that are not empty."""
    return " ".join(filter(None, sentences))

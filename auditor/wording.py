"""How numbers, dates and lists are written, in findings and documents alike."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import date
from math import ceil, floor, log10
from typing import Protocol

NO_VALUE = "not estimable"
SCALES = {"quintillion": 1e18, "quadrillion": 1e15, "trillion": 1e12, "billion": 1e9, "million": 1e6}
IRREGULAR = {"people": "person", "children": "child", "women": "woman", "men": "man", "series": "series"}
IRREGULAR |= {"diagnoses": "diagnosis", "analyses": "analysis", "movies": "movie", "species": "species"}
FIRST_MARK = 0xF0000  # Unicode's last two planes are for private use
TRACE_MARK = "[\U000f0000-\U0010ffff]"


class Bounded(Protocol):
    @property
    def value(self) -> float | None: ...
    @property
    def low(self) -> float | None: ...
    @property
    def high(self) -> float | None: ...


class Trace:
    """The values behind formatted numbers. Each number's text ends in a private character that stands for its value."""

    def __init__(self) -> None:
        self._marks: dict[float, str] = {}
        self._values: dict[str, float] = {}

    def mark(self, value: float) -> str:
        mark = self._marks.setdefault(value, chr(FIRST_MARK + len(self._marks)))
        self._values[mark] = value
        return mark

    def value_in(self, text: str) -> float | None:
        return next((self._values[letter] for letter in text if letter in self._values), None)

    def removed(self, text: str) -> str:
        return re.sub(TRACE_MARK, "", text)


_TRACE: ContextVar[Trace | None] = ContextVar("trace", default=None)


@contextmanager
def tracing() -> Iterator[Trace]:
    """Trace every number that is formatted meanwhile, so that a spreadsheet can have the digits that were rounded."""
    token = _TRACE.set(trace := Trace())
    try:
        yield trace
    finally:
        _TRACE.reset(token)


def is_tracing() -> bool:
    return _TRACE.get() is not None


def _traced(text: str, value: float) -> str:
    return text + trace.mark(value) if (trace := _TRACE.get()) else text


def number(value: float | None, decimals: int | None = None, *, signed: bool = False) -> str:
    """Format a number with thousands separators and a true minus sign. By default, about three digits."""
    if value is None:
        return NO_VALUE
    if decimals is None:
        decimals = 0 if value == round(value) else max(0, ceil(-log10(abs(value))) + (1 if abs(value) < 1 else 2))
    decimals = min(decimals, 12)
    text = f"{value:{'+' if signed and round(value, decimals) else ''}z,.{decimals}f}"
    return _traced(text.replace("-", "−"), value)


def scale_of(value: float) -> str | None:
    """Return "million", "billion" and so on for a value that is so large."""
    return next((word for word, size in SCALES.items() if abs(value) >= size), None)


def scaled_decimals(values: Sequence[float], scale: str) -> int:
    """Return the decimals that give the largest value three digits on this scale, and keep the others apart."""
    scaled = {value / SCALES[scale] for value in values}
    least = max(0, 2 - floor(log10(max(map(abs, scaled)) or 1)))
    return next((each for each in range(least, 12) if len({round(x, each) for x in scaled}) == len(scaled)), 12)


def amount(value: float | None, decimals: int | None = None, *, signed: bool = False) -> str:
    """Format a number for a sentence: as `number` does, but "512 million" from a million up."""
    if value is None or not (scale := scale_of(value)):
        return number(value, decimals, signed=signed)
    return f"{number(value / SCALES[scale], scaled_decimals([value], scale), signed=signed)} {scale}"


def with_unit(title: str, unit: str | None) -> str:
    """Exposure (EUR). A title that already ends in brackets gets it within them: Exposure (EUR, millions)."""
    if not unit:
        return title
    return f"{title[:-1]}, {unit})" if title.endswith(")") else f"{title} ({unit})"


def three_digits(value: float) -> float:
    return float(f"{value:.3g}")


def exact(value: float) -> str:
    """Format a number that someone typed, such as a limit, with all of its digits."""
    return _traced(f"{value:,.12g}".replace("-", "−"), value)


def between(low: float | None, high: float | None) -> str:
    """at least 0.7; at most 0.9; 0.7 to 0.9"""
    if low is not None and high is not None:
        return f"{_limit(low)} to {_limit(high)}"
    return f"at least {_limit(low)}" if low is not None else "" if high is None else f"at most {_limit(high)}"


def _limit(value: float) -> str:
    """Format a limit exactly, in millions or billions if it is a round number."""
    scale = scale_of(value)
    return f"{exact(value / SCALES[scale])} {scale}" if scale and value == three_digits(value) else exact(value)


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
    """0.76; 512 million"""
    return amount(estimate.value, decimals_of(estimate), signed=signed)


def span(estimate: Bounded, *, signed: bool = False) -> str:
    """0.74 to 0.78"""
    if estimate.low is None or estimate.high is None:
        return ""
    return " to ".join(number(end, decimals_of(estimate), signed=signed) for end in (estimate.low, estimate.high))


def estimate(estimate: Bounded, *, signed: bool = False) -> str:
    """0.76 (0.74 to 0.78); 512 million (490 to 535 million)"""
    known = [each for each in (estimate.value, estimate.low, estimate.high) if each is not None]
    if estimate.value is not None and (scale := scale_of(estimate.value)):
        decimals = scaled_decimals(known, scale)
        value, *bounds = (number(each / SCALES[scale], decimals, signed=signed) for each in known)
        return f"{value} {scale} ({' to '.join(bounds)} {scale})" if bounds[1:] else f"{value} {scale}"
    text, ends = point(estimate, signed=signed), span(estimate, signed=signed)
    return f"{text} ({ends})" if ends else text


def percent(share: float | None) -> str:
    """Format a share as a percentage that never rounds to 0% or 100% unless it is exactly that."""
    if share is None:
        return NO_VALUE
    gap = 100 * min(abs(share), abs(1 - share))
    if 0 < gap < 0.05:
        return _traced("under 0.1%" if share < 0.5 else "over 99.9%", 100 * share)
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
    return _traced("p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}", p)


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """1 row; 2,000 rows"""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def singular(plural: str) -> str:
    """Return the singular of a plural noun, such as one of the card's terms: "positive case", "day of delay"."""
    head, *rest = re.split(r"(?= (?:of|in|with|on|at|for|to|from|per|who|that) )", plural, maxsplit=1)
    before, space, noun = head.rpartition(" ")
    regular = re.sub(r"(?<=ss|sh|ch|zz)es$|(?<=x)es$|(?<![su])s$", "", re.sub(r"(?<=\w\w)ies$", "y", noun))
    return "".join([before, space, IRREGULAR.get(noun, regular), *rest])


def count_of(count: int, plural: str) -> str:
    """1 admission; 2,000 admissions"""
    return counted(count, singular(plural), plural)


def out_of(count: int, total: int, plural: str) -> str:
    """its only feature; both of its features; all 5 of its features; 2 of its 5 features"""
    if total == 1:
        return f"its only {singular(plural)}" if count else f"none of its {plural}"
    if count == total:
        return f"{'both' if total == 2 else f'all {total:,}'} of its {plural}"
    return f"{f'{count:,}' if count else 'none'} of its {total:,} {plural}"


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
    """sex “female” and area “town”: a group as a label. A sentence takes `where`."""
    return listed(f"{spaced(column)} “{value}”" for column, value in values.items())


def where(values: Mapping[str, str]) -> str:
    """where sex is “female” and area is “town”"""
    clauses = listed(f"{column} is “{value}”" for column, value in values.items())
    return clauses and f"where {clauses}"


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
    """Put the first letter in lower case. An abbreviation or an eponym (ROC, F1, Harrell's C) keeps its capitals."""
    is_name = re.match(r"[A-Z](?:[a-z]?[A-Z]|[\d²/_-]|[a-z]+['’]s [A-Z]\b)", sentence)
    return sentence if is_name else sentence[:1].lower() + sentence[1:]


def paragraph(*sentences: str | None) -> str:
    """Join the sentences that are not empty."""
    return " ".join(filter(None, sentences))

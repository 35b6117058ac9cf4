"""Infers the format of a column of dates, and parses it."""

import re
import warnings
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

# Tried after separators are replaced by spaces. Ambiguous formats have a description, for the error message.
FORMATS = {
    "%d %m %Y": "day first",
    "%m %d %Y": "month first",
    "%d %m %y": "day first",
    "%m %d %y": "month first",
    **dict.fromkeys(["%Y %m %d", "%m %Y", "%Y %b %d", "%Y %b", "%b %Y", "%B %Y", "%b %y", "%d%b%Y"], ""),
    **dict.fromkeys(["%d %b %Y", "%d %B %Y", "%d %b %y", "%d %B %y", "%b %d %Y", "%B %d %Y"], ""),
}
DAY_AND_TIME = r"^(?P<day>.*?)(?:[T ,]+(?P<clock>\d{1,2}:\d\d.*))?$"
WEEKDAY = r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
ISO_WEEK = r"\d{4}-?W\d\d"
QUARTER = r"^(?:(\d{4})[- ]?Q([1-4])|Q([1-4])[- ]?(\d{4}))$"
# Matches at the start of a text. It excludes version numbers such as 1.2.3.
LOOKS_LIKE_A_DATE = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d)(?:[T ,]|$)"
    r"|\d{4}-\d\d$"
)
ARROW_TEXT = pd.ArrowDtype(pa.large_string())  # on its own `str`, pandas extracts in a Python loop
SET_FORMAT = "set columns.time_format in the card"


class UnreadableDate(ValueError):
    def __init__(self, texts: pd.Series, at_fault: pd.Series, problem: str, formats: Sequence[str] = ()) -> None:
        self.formats = formats  # the candidates, if the format is ambiguous
        self.position = int(at_fault.to_numpy().argmax())
        super().__init__(f"'{texts.iloc[self.position][:40]}' {problem}")


def parse_dates(texts: pd.Series, format: str | None) -> pd.Series:
    """Return naive datetimes in UTC. A time without a zone is taken to be in UTC."""
    if format is not None:
        times = _parse(texts, format)
        problem = f"does not match columns.time_format ({format}). Correct the one or the other."
    else:
        times = _parse_inferred(texts)
        problem = f"is not a date written like the others. Write all as 2024-01-31, or {SET_FORMAT}."
    if (unread := texts.notna() & times.isna()).any():
        raise UnreadableDate(texts, unread, problem)
    return times


def _parse(texts: pd.Series, format: str) -> pd.Series:
    try:
        times = pd.to_datetime(texts.mask(texts.isin(["now", "today"])), format=format, errors="coerce", utc=True)
    except ValueError:
        raise UnreadableDate(texts, texts.notna(), f"cannot be read: '{format}' is no format like %d/%m/%Y.") from None
    return times.dt.tz_convert(None)


def _parse_inferred(texts: pd.Series) -> pd.Series:
    known = texts.dropna()
    if known.str.fullmatch(ISO_WEEK).all():
        return _parse(texts.str.replace("-", "") + "1", "%GW%V%u")
    if known.str.fullmatch(QUARTER).all():
        parts = texts.str.extract(QUARTER).astype(float)
        months = parts[0].fillna(parts[3]) * 100 + parts[1].fillna(parts[2]) * 3 - 2
        return _parse(months.astype("Int64").astype("str"), "%Y%m")
    iso = _parse(texts, "ISO8601")
    if iso.count() == len(known):
        return iso
    parts = texts.str.replace(WEEKDAY, "", regex=True).astype(ARROW_TEXT).str.extract(DAY_AND_TIME)
    times = _parse_days(parts["day"].astype("str"), texts) + _parse_times_of_day(parts["clock"].astype("str"))
    return times if times.count() > iso.count() else iso


def _parse_days(days: pd.Series, texts: pd.Series) -> pd.Series:
    """Parse with the format that fits most days. Raise if a second format fits them all and gives other dates."""
    codes, distinct = pd.factorize(days)
    spaced = pd.Series(distinct).str.replace(r"(\d)(?:st|nd|rd|th)\b", r"\1", regex=True)
    spaced = spaced.str.replace(r"[-/., ]+", " ", regex=True).str.strip()
    parsed = {format: _parse(spaced, format) for format in FORMATS}
    best, second = sorted(parsed, key=lambda format: -parsed[format].count())[:2]
    if parsed[second].count() == len(distinct) and not parsed[best].equals(parsed[second]):
        differs = pd.Series((parsed[best] != parsed[second]).to_numpy()[codes] & (codes >= 0))
        formats = {_format_like(format, texts[differs].iloc[0]): FORMATS[format] for format in (best, second)}
        choices = " or ".join(f'"{format}" ({order})' for format, order in formats.items())
        problem = f"can be read in two ways, and no other date settles it: {SET_FORMAT} to {choices}."
        raise UnreadableDate(texts, differs, problem, list(formats))
    return pd.Series(parsed[best].array.take(codes, allow_fill=True))


def _format_like(format: str, example: str) -> str:
    """Return `format` with the separator and the time of day that `example` has."""
    separator = next((character for character in example if character in "-/."), " ")
    clock = ("", " %H:%M", " %H:%M:%S")[min(example.count(":"), 2)]
    if half_day := re.search(r"(?i)( ?)[ap]m$", example):
        clock = f"{clock.replace('%H', '%I')}{half_day[1]}%p"
    return format.replace(" ", separator) + clock


def _parse_times_of_day(texts: pd.Series) -> pd.Series:
    """Return the time since midnight in UTC, or zero where none is given."""
    codes, distinct = pd.factorize(texts.fillna("").replace("", "00:00"))
    with warnings.catch_warnings(action="ignore"):  # an unknown zone is refused, so needs no warning
        times = _parse("2000-01-01 " + pd.Series(distinct), "mixed") - pd.Timestamp("2000-01-01")
    return pd.Series(times.array.take(codes))

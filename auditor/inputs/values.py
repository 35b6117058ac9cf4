"""Converts a column to the type that its role needs: numbers, times (inferring their format) or labels."""

import re
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from auditor.errors import InputError
from auditor.inputs.numbers import MISSING, TRIAL_ROWS, parse_numbers
from auditor.inputs.strings import as_strings
from auditor.inputs.table import EXACT_IN_FLOAT, SourceTable
from auditor.wording import listed

WHOLE = r"^(-?(?:0|[1-9][0-9]*))\.0+$"  # 1.0 is the label 1, but 01.0 and 1.10 are codes
BOOLEANS = ("true", "false")
FEW_LEVELS = 200  # up to which a loop labels them sooner than pandas does
YYYYMMDD = (1800_01_01, 2299_12_31)
NAMES_A_DATE = r"(?i)date|day|stamp|[ _](on|at)$"
# Numeric date encodings, by their name in `columns.time_format`: the unit and the origin.
EPOCHS = {
    "excel": ("D", "1899-12-30"),
    "unix": ("s", "1970-01-01"),
    "unix_ms": ("ms", "1970-01-01"),
    "unix_us": ("us", "1970-01-01"),
    "unix_ns": ("ns", "1970-01-01"),
    "unix_days": ("D", "1970-01-01"),
    "sas": ("D", "1960-01-01"),
    "sas_seconds": ("s", "1960-01-01"),
}
NEVER_ASSUMED = ("unix_days", "sas", "sas_seconds")  # each fits the same numbers as another epoch, ten years apart
RECENT = ("1980-01-01", "2060-01-01")  # a number is taken for a date only if it falls in these years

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


def as_numbers(table: SourceTable, column: str) -> np.ndarray:
    """Return the column as float64, with NaN for blanks. Raise InputError for a cell that is not a number."""
    values = table.frame[column]
    numbers, unread = parse_numbers(values)
    if unread.any():
        row = int(unread.argmax())
        others = f", nor are {unread.sum() - 1:,} more in this column" if unread.sum() > 1 else ""
        raise InputError(
            f"{table.place(row, column)}: '{str(values.iloc[row])[:40]}' is not a number{others}. "
            "Write a plain number, or leave the cell empty."
        )
    return numbers


def as_times(
    table: SourceTable, column: str, format: str | None = None, *, dated_until: date | None = None
) -> pd.Series:
    """Return the column as naive UTC datetimes, or as float64 if it counts periods or years.

    `dated_until` says that the card needs dates, up to about that day. Numbers that could be dates are then read
    as such, or refused.
    """
    values = table.frame[column]
    if format in EPOCHS and values.dtype.kind != "M":
        return pd.Series(_from_epoch(as_numbers(table, column), format), name=column)
    numbers = _all_numbers(values) if format is None and values.dtype.kind != "M" else None
    if numbers is not None and _counts_periods(numbers):
        is_dated = dated_until or re.search(NAMES_A_DATE, column)
        return pd.Series(_as_dates_if_recent(numbers, table, column, dated_until) if is_dated else numbers, name=column)
    try:
        return as_dates(values, format)
    except UnreadableDate as error:
        raise InputError(f"{table.place(error.position, column)}: {error}") from None


def as_dates(values: pd.Series, format: str | None) -> pd.Series:
    """Return naive UTC datetimes, parsing each distinct value once."""
    if values.dtype.kind == "M":
        return values if values.dt.tz is None else values.dt.tz_convert(None)
    codes, distinct = pd.factorize(values)
    texts = _labels_of(distinct)
    try:
        times = parse_dates(texts.where(~texts.isin(MISSING)), format)
    except UnreadableDate as error:
        error.position = int((codes == error.position).argmax())
        raise
    return pd.Series(times.array.take(codes, allow_fill=True), name=values.name)


def _from_epoch(numbers: np.ndarray, epoch: str) -> pd.DatetimeIndex:
    unit, origin = EPOCHS[epoch]
    return pd.to_datetime(numbers, unit=unit, origin=origin, errors="coerce").round("s")


def _as_dates_if_recent(numbers: np.ndarray, table: SourceTable, column: str, dated_until: date | None) -> Any:
    """Return dates if the numbers are all recent ones under an epoch that may be assumed, and else the numbers."""
    if np.isnan(numbers).all():
        return numbers
    row = int(np.nanargmax(numbers))
    last_days = {}
    for epoch, (unit, origin) in EPOCHS.items():
        first, last = ((pd.Timestamp(end) - pd.Timestamp(origin)) / pd.Timedelta(1, unit) for end in RECENT)
        if first <= np.nanmin(numbers) and numbers[row] < last:
            last_days[epoch] = _from_epoch(numbers[[row]], epoch)[0].date()
    for epoch, day in last_days.items():
        if epoch not in NEVER_ASSUMED and (dated_until is None or day.year <= dated_until.year + 1):
            return _from_epoch(numbers, epoch)
    if last_days and dated_until:
        choices = " or ".join(f"{epoch} (if that is {day})" for epoch, day in last_days.items())
        raise InputError(
            f"{table.place(row, column)}: `validation.horizon_days` needs dates, and {numbers[row]:.15g} is a number. "
            f"Write dates as 2024-01-31, or set `columns.time_format` to {choices}."
        )
    return numbers


def _counts_periods(numbers: np.ndarray) -> bool:
    """Return whether the numbers are anything other than dates written as 20240131."""
    known = numbers[~np.isnan(numbers)]
    if not known.size or known.min() < YYYYMMDD[0] or known.max() > YYYYMMDD[1]:
        return True
    month, day = known // 100 % 100, known % 100
    return not np.all((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31) & (known % 1 == 0))


def label_of(value: Any) -> str:
    """Return a value's canonical label, whatever its type: 1, 1.0 and "1" all give "1", and a blank gives ""."""
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    text = (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
    return text.lower() if text.lower() in BOOLEANS else re.sub(WHOLE, r"\1", text)


def quoted(labels: Iterable[str], most: int = 6) -> str:
    """Return the labels as 'a', 'b' and 'c', for a message."""
    return listed((f"'{label}'" for label in labels), most)


def label_key(label: str) -> str:
    """Return a key that ignores case, spacing and a final stop: "Zürich", "ZÜRICH" and "Zürich." share one."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")


def as_labels(column: pd.Series) -> pd.Categorical:
    """Return `label_of` each value, with blanks missing. Only the levels in use are kept, in their natural order."""
    ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered
    in_order = ordered or column.dtype.kind in "biufM"
    codes, distinct = pd.factorize(column)
    ranks, distinct = pd.factorize(distinct, sort=True) if in_order else (np.arange(len(distinct)), distinct)
    recodes, levels = pd.factorize(_labels_or_blanks(distinct), sort=not in_order)
    if not in_order and (order := _numeric_order(levels.to_series())) is not None:
        recodes, levels = np.append(np.argsort(order), -1)[recodes], levels[order]
    return pd.Categorical.from_codes(np.append(recodes[ranks], -1)[codes], levels, ordered=ordered, validate=False)


def _numeric_order(levels: pd.Series) -> np.ndarray | None:
    if levels.empty or str(levels.iloc[0])[:2].isalpha():  # most columns hold words, and need no trial
        return None
    numbers = _all_numbers(levels)
    return None if numbers is None or np.isnan(numbers).any() else np.argsort(numbers, kind="stable")


def _all_numbers(values: pd.Series) -> np.ndarray | None:
    if parse_numbers(values.head(TRIAL_ROWS))[1].any():  # spares a million dates or names the trial
        return None
    numbers, unread = parse_numbers(values)
    return None if unread.any() else numbers


def _labels_or_blanks(distinct: pd.Index) -> pd.Series:
    if 0 < len(distinct) <= FEW_LEVELS:
        return pd.Series([label_of(value) or None for value in distinct.array])
    texts = _labels_of(distinct)
    return texts.where(texts != "")


def _labels_of(distinct: pd.Index) -> pd.Series:
    """Return `label_of` each value, vectorised for integers and text."""
    if isinstance(distinct, pd.CategoricalIndex):
        distinct = distinct.astype(distinct.categories.dtype)
    values = pd.Series(distinct)
    if values.dtype.kind == "f" and values.abs().max() < EXACT_IN_FLOAT and (values % 1 == 0).all():
        values = values.astype(np.int64)  # whole numbers, in a column with a blank
    if values.dtype.kind in "iu":
        return pa.array(values).cast(pa.large_string()).to_pandas()
    if pd.api.types.infer_dtype(values) == "string":
        texts = values.str.strip()
        special = texts.str.endswith("0") & texts.str.contains(".", regex=False) | texts.str.lower().isin(BOOLEANS)
        return texts.mask(special, texts[special].map(label_of)) if special.any() else texts
    return pd.Series([label_of(value) for value in values.array], dtype="str")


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
    if len(known) and known.str.fullmatch(ISO_WEEK).all():
        return _parse(texts.str.replace("-", "") + "1", "%GW%V%u")
    if len(known) and known.str.fullmatch(QUARTER).all():
        parts = texts.str.extract(QUARTER).astype(float)
        months = parts[0].fillna(parts[3]) * 100 + parts[1].fillna(parts[2]) * 3 - 2
        return _parse(as_strings(months.astype("Int64")), "%Y%m")
    iso = _parse(texts, "ISO8601")
    if iso.count() == len(known):
        return iso
    parts = texts.str.replace(WEEKDAY, "", regex=True).astype(ARROW_TEXT).str.extract(DAY_AND_TIME)
    times = _parse_days(as_strings(parts["day"]), texts) + _parse_times_of_day(as_strings(parts["clock"]))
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

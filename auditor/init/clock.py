"""Guesses the column of time, and its format."""

from contextlib import suppress

import pandas as pd

from auditor.init.draft import Draft
from auditor.init.evidence import Evidence, holds_numbers, mentions
from auditor.inputs.dates import UnreadableDate
from auditor.inputs.numbers import MISSING
from auditor.inputs.values import YYYYMMDD, as_dates

CLOCK = r"date|datetime|time|timestamp|ds|period"
OTHER_DATE = r"birth\w*|dob|born|death|expir\w+"
ORIGIN = r"origin|cutoff|cut off"
TRIAL_ROWS = 50
LONGEST_DATE = 60  # characters

Times = list[pd.Series]  # for each table


def propose_time(evidence: Evidence, draft: Draft) -> Times | None:
    """Takes a column of dates. Counted periods are left to `propose_forecast`, as they may be days of the month."""
    names = [name for name in evidence.shared() if not mentions(name, f"{OTHER_DATE}|{ORIGIN}")]
    for name in sorted(names, key=lambda name: (not mentions(name, CLOCK), evidence.test[name].hasnans)):
        columns = [table[name] for table in evidence.tables]
        readings = _readings(columns) if all(map(holds_dates, columns)) else {}
        if readings:
            evidence.take([name])
        if len(readings) == 1:
            ((format, times),) = readings.items()
            draft.guess("columns.time", name, "it holds dates; the test set is then expected to follow training")
            if format:
                draft.guess("columns.time_format", format, "the one format that fits every date")
            return times
        if readings:
            first, second = readings
            draft.offer("columns.time", name, "use it together with time_format")
            draft.offer("columns.time_format", first, f'or "{second}": the dates fit both')
            draft.to_do.append(
                f"The dates in '{name}' can be read day first or month first. Set `time` and `time_format`."
            )
            return None
    draft.offer("columns.time", "COLUMN", "when each case arose")
    return None


def holds_dates(values: pd.Series) -> bool:
    """Judged by the first values, which spares most columns a trial of every format on every row."""
    if values.dtype.kind == "M":
        return True
    first = values.dropna().head(TRIAL_ROWS)
    if not _may_be_dates(first):
        return False
    try:
        as_dates(first, None)
    except UnreadableDate as error:
        return bool(error.formats)
    return True


def _may_be_dates(values: pd.Series) -> bool:
    if holds_numbers(values):
        return mentions(str(values.name), CLOCK) and not values.empty and bool(values.between(*YYYYMMDD).all())
    texts = values.astype("str")[~values.isin(MISSING)]
    fits = texts.str.contains(r"\d\d") & texts.str.contains(r"[-/. WQ]") & (texts.str.len() <= LONGEST_DATE)
    return not texts.empty and bool(fits.all())


def _readings(columns: list[pd.Series]) -> dict[str | None, Times]:
    """The dates under each format that fits every table. The format is None where none needs stating."""
    try:
        return {None: [as_dates(values, None) for values in columns]}
    except UnreadableDate as error:
        formats = error.formats
    readings: dict[str | None, Times] = {}
    for format in formats:
        with suppress(UnreadableDate):
            readings[format] = [as_dates(values, format) for values in columns]
    return readings

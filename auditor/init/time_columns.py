"""Guesses the time column and its format, and whether the rows are series to forecast."""

from contextlib import suppress

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from auditor.init.context import SAMPLE_ROWS, GuessContext, holds_fractions, holds_numbers
from auditor.init.draft import Draft
from auditor.inputs.numbers import MISSING
from auditor.inputs.strings import as_strings
from auditor.inputs.values import YYYYMMDD, UnreadableDate, as_dates, as_labels
from auditor.study.identifiers import name_contains, name_matches

TIME_NAME = r"date|datetime|time|timestamp|ds|period"
OTHER_DATE = r"birth\w*|dob|born|death|expir\w+"
ORIGIN = r"origin|cutoff|cut off"
TRIAL_ROWS = 50
MAX_DATE_LENGTH = 60  # characters

Times = list[pd.Series]  # the time column of each table

PERIOD = r"(t|time|period|step|hour|day|week|month|quarter|year)( (index|idx|number|no|id))?"
SEASONS = {1 / 24: 24, 1: 7, 7: 52, 30: 12, 91: 4}  # by the days from one period to the next
STEP_TOLERANCE = 0.1  # months differ in length
MIN_REGULAR_SHARE = 0.9
REASONS = {"time": "it counts periods", "series": "each has a row a period", "origin": "by its name"}


def propose_time(context: GuessContext, draft: Draft) -> Times | None:
    """Propose a column of dates, and return its parsed values, or None if there is none or its format is ambiguous.

    Numbered periods are left to `propose_forecast`, since they could be days of the month.
    """
    names = [name for name in context.shared() if not name_contains(name, f"{OTHER_DATE}|{ORIGIN}")]
    if stated := draft.stated("columns.time"):
        names = [name for name in context.shared() if name == stated]
    for name in sorted(names, key=lambda name: (not name_contains(name, TIME_NAME), context.test[name].hasnans)):
        columns = [table[name] for table in context.tables]
        parsed = _parse_by_format(columns) if all(map(holds_dates, columns)) else {}
        if parsed:
            context.assign_first([name])
        if len(parsed) == 1:
            ((format, times),) = parsed.items()
            draft.guess("columns.time", name, "it holds dates; the test set is then expected to follow training")
            if format:
                draft.guess("columns.time_format", format, "the one format that fits every date")
            return times
        if parsed and (stated_format := draft.stated("columns.time_format")):
            draft.guess("columns.time", name, "it holds dates; the test set is then expected to follow training")
            return parsed.get(stated_format)
        if parsed:
            first, second = parsed
            draft.suggest("columns.time", name, "use it together with time_format")
            draft.suggest("columns.time_format", first, f'or "{second}": the dates fit both')
            draft.to_do.append(
                f"The dates in '{name}' can be read day first or month first. Set `time` and `time_format`."
            )
            return None
    draft.suggest("columns.time", "COLUMN", "when each case arose")
    return None


def holds_dates(values: pd.Series) -> bool:
    """Return whether the first values parse as dates. Trying every format on every row would be slow."""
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
        return name_contains(str(values.name), TIME_NAME) and not values.empty and bool(values.between(*YYYYMMDD).all())
    texts = as_strings(values)[~values.isin(MISSING)].fillna("")
    fits = texts.str.contains(r"\d\d") & texts.str.contains(r"[-/. WQ]") & (texts.str.len() <= MAX_DATE_LENGTH)
    return not texts.empty and bool(fits.all())


def _parse_by_format(columns: list[pd.Series]) -> dict[str | None, Times]:
    """Return the parsed dates for each format that fits every table. The key is None if the format is unambiguous."""
    try:
        return {None: [as_dates(values, None) for values in columns]}
    except UnreadableDate as error:
        formats = error.formats
    parsed: dict[str | None, Times] = {}
    for format in formats:
        with suppress(UnreadableDate):
            parsed[format] = [as_dates(values, format) for values in columns]
    return parsed


def propose_forecast(context: GuessContext, draft: Draft, dates: Times | None) -> bool:
    """Return whether the test set continues regular series of the training set. If so, propose their columns."""
    if context.train is None:
        return False
    counted = [name for name in context.shared() if name_matches(name, PERIOD) and holds_numbers(context.test[name])]
    time_columns = {None: dates} if dates else {name: [table[name] for table in context.tables] for name in counted}
    keys = [name for name in context.shared() if not holds_fractions(context.test[name])]
    origins = [name for name in context.unassigned() if name_contains(name, ORIGIN)]
    origin = next((name for name in origins if _holds_times(context.test[name])), None)
    for time_column, times in time_columns.items():
        days = [_in_days(each) for each in times]
        for series in [None, *(name for name in keys if name != time_column)]:
            if (step := _regular_step(context, days, series, has_origins=origin is not None)) is not None:
                _propose_columns(context, draft, time=time_column, series=series, origin=origin)
                _propose_season(draft, step if dates else None)
                return True
    return False


def _propose_columns(context: GuessContext, draft: Draft, **found: str | None) -> None:
    for key, name in found.items():
        if name:
            draft.guess(f"columns.{key}", context.assign_first([name]), REASONS[key])


def _propose_season(draft: Draft, days_apart: float | None) -> None:
    for days, season in SEASONS.items():
        if days_apart and abs(days_apart / days - 1) < STEP_TOLERANCE:
            draft.guess("evaluation.season", season, "from the spacing of the dates")
    draft.suggest("evaluation.season", 12, "the number of periods in a season")


def _regular_step(
    context: GuessContext, times: list[np.ndarray], series: str | None, has_origins: bool
) -> float | None:
    """Return the median step within a series, or None unless steps are regular and test rows follow training rows."""
    if series and _has_early_duplicates(context.tables[0][series], times[0]):
        return None
    codes = _series_codes(context, series)
    train, test = (pd.DataFrame({"series": code, "time": time}) for code, time in zip(codes, times, strict=True))
    if train.duplicated().any() or (not has_origins and test.duplicated().any()):
        return None
    is_later = (
        test.groupby("series", observed=True)["time"]
        .min()
        .sub(train.groupby("series", observed=True)["time"].max())
        .dropna()
        > 0
    )
    tested = test["series"].nunique() if context.is_whole else max(len(is_later), 1)  # other histories may be unread
    if is_later.sum() < MIN_REGULAR_SHARE * tested:
        return None
    gaps = train.sort_values("time").groupby("series", observed=True)["time"].diff().dropna()
    if len(gaps) < len(train) / 2:
        return None
    step = float(gaps.median())
    return step if np.isclose(gaps, step, rtol=STEP_TOLERANCE).mean() >= MIN_REGULAR_SHARE else None


def _has_early_duplicates(series: pd.Series, times: np.ndarray) -> bool:
    """Return whether the first rows repeat a (series, time) pair, which quickly rules out most columns."""
    return bool(pd.MultiIndex.from_arrays([series.head(SAMPLE_ROWS), times[:SAMPLE_ROWS]]).has_duplicates)


def _series_codes(context: GuessContext, series: str | None) -> list[np.ndarray]:
    """Return integer codes for the series of each table, consistent between the tables."""
    if series is None:
        return [np.zeros(len(table), dtype=int) for table in context.tables]
    labels = [as_labels(table[series]) for table in context.tables]
    return np.split(union_categoricals(labels, ignore_order=True).codes, [len(labels[0])])


def _holds_times(values: pd.Series) -> bool:
    return holds_numbers(values) or holds_dates(values)


def _in_days(times: pd.Series) -> np.ndarray:
    """Return dates as days since 1970, and numbered periods unchanged."""
    days = (times - pd.Timestamp(0)) / pd.Timedelta(days=1) if times.dtype.kind == "M" else times
    return pd.to_numeric(days, errors="coerce").to_numpy(float)

"""Guesses the column of time and its format, and whether the rows are series to forecast."""

import numpy as np
import pandas as pd

from auditor.inputs.dates import UnreadableDate, parse_dates
from auditor.inputs.values import YYYYMMDD, as_labels
from auditor.starter.draft import Draft
from auditor.starter.evidence import Evidence, holds_fractions, holds_numbers, is_called, mentions

CLOCK = r"date|datetime|time|timestamp|ds|period"
PERIOD = r"(t|time|period|step|hour|day|week|month|quarter|year)( (index|idx|number|no|id))?"
OTHER_DATE = r"birth\w*|dob|born|death|expir\w+"
ORIGIN = r"origin|cutoff|cut off"
SEASONS = {1 / 24: 24, 1: 7, 7: 52, 30: 12, 91: 4}  # by the days from one period to the next
STEP_TOLERANCE = 0.1  # months differ in length
REGULAR_SHARE = 0.9
TRIAL_ROWS = 50

Times = list[pd.Series]  # for each table


def propose_time(evidence: Evidence, draft: Draft) -> Times | None:
    """Takes a column of dates. Counted periods are left to `propose_forecast`, as they may be days of the month."""
    names = [name for name in evidence.shared() if not mentions(name, f"{OTHER_DATE}|{ORIGIN}")]
    for name in sorted(names, key=lambda name: (not mentions(name, CLOCK), evidence.test[name].hasnans)):
        readings = _readings([table[name] for table in evidence.tables], name)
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


def propose_forecast(evidence: Evidence, draft: Draft, dates: Times | None) -> bool:
    """Whether the test set carries on regular series from the training set. If so, proposes their columns."""
    if evidence.train is None:
        return False
    counted = [name for name in evidence.shared() if is_called(name, PERIOD) and holds_numbers(evidence.test[name])]
    clocks = {"": dates} if dates else {name: [table[name] for table in evidence.tables] for name in counted}
    keys = [name for name in evidence.shared() if not holds_fractions(evidence.test[name])]
    origins = [evidence.test[name] for name in evidence.free() if mentions(name, ORIGIN)]
    origin = next((str(values.name) for values in origins if holds_numbers(values) or holds_dates(values)), None)
    for clock, times in clocks.items():
        for series in [None, *(name for name in keys if name != clock)]:
            if (step := _step(evidence, times, series, origin)) is None:
                continue
            found = {"time": clock, "series": series, "origin": origin}
            reasons = {"time": "it counts periods", "series": "each has a row a period", "origin": "by its name"}
            for key, name in found.items():
                if name:
                    draft.guess(f"columns.{key}", evidence.take([name]), reasons[key])
            seasons = [season for days, season in SEASONS.items() if dates and abs(step / days - 1) < STEP_TOLERANCE]
            if seasons:
                draft.guess("evaluation.season", seasons[0], "from the spacing of the dates")
            draft.offer("evaluation.season", 12, "the number of periods in a season")
            return True
    return False


def _step(evidence: Evidence, times: Times, series: str | None, origin: str | None) -> float | None:
    """The usual gap within a series, if the gaps are regular and each tested series follows its history."""
    train, test = (
        pd.DataFrame({"series": as_labels(table[series]).astype("str") if series else "", "time": _in_days(time)})
        for table, time in zip(evidence.tables, times, strict=True)
    )
    if train.duplicated().any() or (origin is None and test.duplicated().any()):
        return None
    follows = test.groupby("series")["time"].min().sub(train.groupby("series")["time"].max()).dropna() > 0
    gaps = train.sort_values("time").groupby("series")["time"].diff().dropna()
    if follows.sum() < REGULAR_SHARE * test["series"].nunique() or len(gaps) < len(train) / 2:
        return None
    step = float(gaps.median())
    return step if np.isclose(gaps, step, rtol=STEP_TOLERANCE).mean() >= REGULAR_SHARE else None


def _in_days(times: pd.Series) -> np.ndarray:
    days = (times - pd.Timestamp(0, tz=times.dt.tz)) / pd.Timedelta(days=1) if times.dtype.kind == "M" else times
    return pd.to_numeric(days, errors="coerce").to_numpy(float)


def holds_dates(values: pd.Series) -> bool:
    return bool(_readings([values], str(values.name)))


def _readings(columns: list[pd.Series], name: str) -> dict[str | None, Times]:
    """The dates under each format that fits every table. The format is None where none needs stating."""
    if all(values.dtype.kind == "M" for values in columns):
        return {None: columns}
    if not all(_may_be_dates(values, name) for values in columns):
        return {}
    texts = [pd.Series(as_labels(values)).astype("str") for values in columns]
    formats: list[str | None] = [None]
    for each in texts:
        try:
            parse_dates(each.dropna().drop_duplicates(), None)
        except UnreadableDate as error:
            formats = list(error.formats)
    readings = {}
    for format in formats:
        try:
            readings[format] = [parse_dates(each, format) for each in texts]
        except UnreadableDate:
            continue
    return readings


def _may_be_dates(values: pd.Series, name: str) -> bool:
    """A quick look, which spares most columns a trial of every format."""
    known = values.dropna()
    if holds_numbers(values):
        return mentions(name, CLOCK) and bool(known.between(*YYYYMMDD).all()) and not known.empty
    first = known.head(TRIAL_ROWS).astype("str")
    return not known.empty and bool(first.str.contains(r"\d\d").all() and first.str.contains(r"[-/. WQ]").all())

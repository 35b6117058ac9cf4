"""Guesses whether the rows are series to forecast, and their columns."""

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from auditor.init.clock import ORIGIN, Times, holds_dates
from auditor.init.draft import Draft
from auditor.init.evidence import SAMPLE_ROWS, Evidence, holds_fractions, holds_numbers, is_called, mentions
from auditor.inputs.values import as_labels

PERIOD = r"(t|time|period|step|hour|day|week|month|quarter|year)( (index|idx|number|no|id))?"
SEASONS = {1 / 24: 24, 1: 7, 7: 52, 30: 12, 91: 4}  # by the days from one period to the next
STEP_TOLERANCE = 0.1  # months differ in length
REGULAR_SHARE = 0.9
REASONS = {"time": "it counts periods", "series": "each has a row a period", "origin": "by its name"}


def propose_forecast(evidence: Evidence, draft: Draft, dates: Times | None) -> bool:
    """Whether the test set carries on regular series from the training set. If so, proposes their columns."""
    if evidence.train is None:
        return False
    counted = [name for name in evidence.shared() if is_called(name, PERIOD) and holds_numbers(evidence.test[name])]
    clocks = {None: dates} if dates else {name: [table[name] for table in evidence.tables] for name in counted}
    keys = [name for name in evidence.shared() if not holds_fractions(evidence.test[name])]
    origins = [name for name in evidence.free() if mentions(name, ORIGIN)]
    origin = next((name for name in origins if _holds_times(evidence.test[name])), None)
    for clock, times in clocks.items():
        days = [_in_days(each) for each in times]
        for series in [None, *(name for name in keys if name != clock)]:
            if (step := _step(evidence, days, series, has_origins=origin is not None)) is not None:
                _propose_columns(evidence, draft, time=clock, series=series, origin=origin)
                _propose_season(draft, step if dates else None)
                return True
    return False


def _propose_columns(evidence: Evidence, draft: Draft, **found: str | None) -> None:
    for key, name in found.items():
        if name:
            draft.guess(f"columns.{key}", evidence.take([name]), REASONS[key])


def _propose_season(draft: Draft, days_apart: float | None) -> None:
    for days, season in SEASONS.items():
        if days_apart and abs(days_apart / days - 1) < STEP_TOLERANCE:
            draft.guess("evaluation.season", season, "from the spacing of the dates")
    draft.offer("evaluation.season", 12, "the number of periods in a season")


def _step(evidence: Evidence, times: list[np.ndarray], series: str | None, has_origins: bool) -> float | None:
    """The usual gap within a series, if the gaps are regular and each tested series follows its history."""
    if series and _repeats_soon(evidence.tables[0][series], times[0]):
        return None
    codes = _series_codes(evidence, series)
    train, test = (pd.DataFrame({"series": code, "time": time}) for code, time in zip(codes, times, strict=True))
    if train.duplicated().any() or (not has_origins and test.duplicated().any()):
        return None
    follows = test.groupby("series")["time"].min().sub(train.groupby("series")["time"].max()).dropna() > 0
    tested = test["series"].nunique() if evidence.is_whole else max(len(follows), 1)  # other histories may be unread
    if follows.sum() < REGULAR_SHARE * tested:
        return None
    gaps = train.sort_values("time").groupby("series")["time"].diff().dropna()
    if len(gaps) < len(train) / 2:
        return None
    step = float(gaps.median())
    return step if np.isclose(gaps, step, rtol=STEP_TOLERANCE).mean() >= REGULAR_SHARE else None


def _repeats_soon(series: pd.Series, times: np.ndarray) -> bool:
    """Whether the first rows already give a series two rows in a period, which rules out most columns quickly."""
    return bool(pd.MultiIndex.from_arrays([series.head(SAMPLE_ROWS), times[:SAMPLE_ROWS]]).has_duplicates)


def _series_codes(evidence: Evidence, series: str | None) -> list[np.ndarray]:
    """For each table, a number for each row's series that is the same in both."""
    if series is None:
        return [np.zeros(len(table), dtype=int) for table in evidence.tables]
    labels = [as_labels(table[series]) for table in evidence.tables]
    return np.split(union_categoricals(labels, ignore_order=True).codes, [len(labels[0])])


def _holds_times(values: pd.Series) -> bool:
    return holds_numbers(values) or holds_dates(values)


def _in_days(times: pd.Series) -> np.ndarray:
    """Counted periods stay as they are."""
    days = (times - pd.Timestamp(0)) / pd.Timedelta(days=1) if times.dtype.kind == "M" else times
    return pd.to_numeric(days, errors="coerce").to_numpy(float)

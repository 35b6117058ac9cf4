"""The calendar and history of each series as known at each forecast origin, and the baselines and scales from it."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditor.card.data import Columns
from auditor.inputs.regrouping import Tables
from auditor.inputs.table import SourceTable
from auditor.inputs.values import as_times
from auditor.tasks import columns

NO_ENTRY = -1  # the index of no entry; every array that it indexes ends in a sentinel
MIN_SEASONS = 1.5  # in the history, for a season to be assumed
HOUR, DAY, WEEK, YEAR = 1 / 24, 1.0, 7.0, 365.25
# The length of a period in days, its name, and the periods in its usual season.
USUAL_PERIODS = (
    (HOUR, "hour", 24),
    (DAY, "day", 7),
    (WEEK, "week", 52),
    (YEAR / 12, "month", 12),
    (YEAR / 4, "quarter", 4),
    (YEAR, "year", 1),
)
TOLERANCE = 0.1  # of a period, since months differ in length and clocks change
YEAR_AND_MONTH = (1900_01, 2199_12)


@dataclass(frozen=True)
class Calendar:
    """Maps dates or period numbers to an axis on which one period has length 1."""

    step: float = 1.0
    period: str = "period"  # what a period is called
    usual_season: int = 1
    open_days: tuple[bool, ...] | None = None  # from Monday, for daily data that never has some days of the week
    numbered_in_year: int | None = None  # 12 for numbers such as 202403, and 52 or 53 for such numbers of weeks

    @classmethod
    def of(cls, series: np.ndarray, times: np.ndarray, season: int | None) -> "Calendar":
        """Infer the calendar from distinct times, sorted within each series. `season` is the card's, if given."""
        are_dates, in_year = times.dtype.kind == "M", _numbered_in_year(times)
        gaps = np.diff(cls(numbered_in_year=in_year).place(times))[np.diff(series) == 0]
        step = _usual_gap(gaps) if len(gaps) else 1.0
        if not (in_year or (are_dates and len(gaps))):
            return cls(step)
        usual = (each[1:] for each in USUAL_PERIODS if abs(step / each[0] - 1) < TOLERANCE)
        period, usual_season = next(usual, ("period", max(round(DAY / step), 1)))
        if period == "day" and (season is None or season % 7) and (open_days := _open_days(times)):
            return cls(DAY, "working day", sum(open_days), open_days)
        return cls(step, period, usual_season, numbered_in_year=in_year)

    def place(self, times: np.ndarray) -> np.ndarray:
        """Return each time's position, in periods."""
        if self.open_days:  # a closed day counts as the open day before it
            next_days = times.astype("datetime64[D]") + np.timedelta64(1, "D")
            return np.busday_count("1970-01-01", next_days, self.open_days).astype(float)
        if self.numbered_in_year:
            return _days_of(times.astype(np.int64), self.numbered_in_year) / self.step
        days = (times - np.datetime64("1970-01-01")) / np.timedelta64(1, "D") if times.dtype.kind == "M" else times
        return days / self.step


def _usual_gap(gaps: np.ndarray) -> float:
    """Return the shortest common gap. Longer gaps are periods without a row."""
    short = np.quantile(gaps, 0.1, method="lower")
    return float(gaps[(gaps > short / 1.25) & (gaps < short * 1.25)].mean())


def _open_days(times: np.ndarray) -> tuple[bool, ...] | None:
    """Return which weekdays occur, or None if all do or the span is too short to tell."""
    days = times.astype("datetime64[D]").astype(np.int64)
    is_open = np.bincount((days + 3) % 7, minlength=7) > 0  # 1 January 1970 was a Thursday
    return None if is_open.all() or np.ptp(days) < 3 * WEEK else tuple(is_open.tolist())


def _numbered_in_year(times: np.ndarray) -> int | None:
    """Return 12 if the times are YYYYMM, 52 if they are YYYYWW, and else None."""
    if times.dtype.kind == "M" or times.min() < YEAR_AND_MONTH[0] or times.max() > YEAR_AND_MONTH[1]:
        return None
    within = times % 100
    if (times % 1).any() or within.min() < 1 or within.max() > 53:
        return None
    return 12 if within.max() <= 12 else 52


def _days_of(numbers: np.ndarray, in_year: int) -> np.ndarray:
    """Convert YYYYMM or ISO YYYYWW numbers to days since 1970."""
    year, within = numbers // 100 - 1970, numbers % 100 - 1
    if in_year == 12:
        return (year + within / 12) * YEAR
    fourth_of_january = year.astype("datetime64[Y]").astype("datetime64[D]").astype(np.int64) + 3
    return fourth_of_january - (fourth_of_january + 3) % 7 + within * WEEK


class Observations(NamedTuple):
    """The rows of one set."""

    series: np.ndarray  # hashes
    time: np.ndarray
    origin: np.ndarray | None
    value: np.ndarray  # NaN where blank


class Frequency(NamedTuple):
    calendar: Calendar
    season: int  # in periods


class SeriesHistory:
    """One entry per series and time in any set, sorted by both. `entry` looks up a row's."""

    def __init__(self, sets: dict[str, Observations], season: int | None, calendar: Calendar | None = None) -> None:
        """Where several sets have a value for an entry, the first wins. A missing season or calendar is inferred."""
        observed = ((each.series, each.time, each.value) for each in sets.values())
        series, time, value = map(np.concatenate, zip(*observed, strict=True))
        self._hashes, self._times = pd.Index(np.sort(pd.unique(series))), np.sort(pd.unique(time))
        self._keys, entry = np.unique(self._key(series, time), return_inverse=True)
        self.series, moment = np.divmod(self._keys, len(self._times) + 1)
        self._first = np.searchsorted(self.series, np.arange(len(self._hashes)))[self.series]

        known = np.flatnonzero(~np.isnan(value))
        known = known[~pd.Index(entry[known]).duplicated()]
        self._value = np.full(len(self._keys) + 1, np.nan)
        self._value[entry[known]] = value[known]
        role = np.repeat(np.arange(len(sets)), [len(each.value) for each in sets.values()])
        source = np.full(len(self._keys), NO_ENTRY)
        source[entry[known]] = role[known]
        self._is_known = source != NO_ENTRY
        self._is_training, self._is_past = (
            np.isin(source, [index for index, name in enumerate(sets) if name in roles])
            for roles in (["train"], ["train", "validation"])
        )

        self._calendar = calendar or Calendar.of(self.series, self._times[moment - 1], season)
        self._place = self._calendar.place(self._times)[moment - 1]
        elapsed = np.cumsum(np.round(np.diff(self._place, prepend=self._place[0])).clip(min=1))
        self._period = (elapsed - elapsed[self._first]).astype(np.int64)  # since the start of its series
        self._season = season or self._assumed_season()
        self.frequency = Frequency(self._calendar, self._season)

    def _assumed_season(self) -> int:
        """Return the calendar's season if the median series has enough history for it, and else 1."""
        spans = np.bincount(self.series, self._is_past if self._is_past.any() else self._is_known)
        usual = self._calendar.usual_season
        return usual if np.median(spans) >= MIN_SEASONS * usual else 1

    def _key(self, series: np.ndarray, time: np.ndarray) -> np.ndarray:
        return self._hashes.get_indexer(series) * (len(self._times) + 1) + np.searchsorted(self._times, time, "right")

    def entry(self, series: np.ndarray, time: np.ndarray) -> np.ndarray:
        """Return the last entry up to each time. It belongs to the previous series if this one starts later."""
        return np.searchsorted(self._keys, self._key(series, time), "right") - 1

    def _latest(self, mask: np.ndarray, up_to: np.ndarray, entry: np.ndarray) -> np.ndarray:
        """Return the last entry in `mask` up to `up_to`, within the series of `entry`."""
        latest = np.append(np.maximum.accumulate(np.where(mask, np.arange(len(mask)), NO_ENTRY)), NO_ENTRY)[up_to]
        return np.where(latest >= self._first[entry], latest, NO_ENTRY)

    def from_origin(self, entry: np.ndarray, series: np.ndarray, origin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the last entry known at a stated origin, and the horizon."""
        at_origin = self.entry(series, origin)
        following = np.maximum(at_origin + 1, self._first[entry])
        lead = np.ceil(self._place[following] - self._calendar.place(origin) - TOLERANCE).clip(min=1)
        horizon = lead.astype(np.int64) + self._period[entry] - self._period[following]
        return self._latest(self._is_known, at_origin, entry), horizon

    def from_past(self, entry: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Like `from_origin` where no origin is stated: only the training and validation sets count as known."""
        last = self._latest(self._is_past, entry - 1, entry)
        return last, self._period[entry] - np.where(last == NO_ENTRY, -1, self._period[last])

    def naive(self, last: np.ndarray) -> np.ndarray:
        return self._value[last]

    def seasonal_naive(self, entry: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Return the latest known value at the same phase of the season, or else the naive forecast."""
        same_phase = self._same_phase(entry, last)
        return self._value[np.where(same_phase == NO_ENTRY, last, same_phase)]

    def mean(self, last: np.ndarray) -> np.ndarray:
        return self._expanding_mean(self._value[:-1])[last]

    def scale(self, entry: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Return the denominator of MASE: the mean absolute seasonal difference in the training set.

        Where that is 0 or unknown, fall back to all history at the origin, and then to differences at lag 1.
        """
        scale = self._training_scale[self.series[entry]]
        for lag in dict.fromkeys([self._season, 1]):
            if (lacking := ~(scale > 0) & (last != NO_ENTRY)).any():
                scale[lacking] = self._expanding_mean(self._absolute_differences(self._is_known, lag))[last[lacking]]
        return np.where(scale > 0, scale, np.nan)

    @cached_property
    def _training_scale(self) -> np.ndarray:
        return (
            pd.Series(self._absolute_differences(self._is_training, self._season))
            .groupby(self.series)
            .mean()
            .to_numpy()
        )

    @cached_property
    def past(self) -> pd.DataFrame:
        """Each series' mean size and share of zeros in the training and validation sets; NaN if it is in neither."""
        values = pd.Series(np.abs(self._value[:-1])).where(self._is_past)
        return pd.DataFrame({"volume": values, "zeros": 1 - np.sign(values)}).groupby(self.series).mean()

    def _absolute_differences(self, mask: np.ndarray, lag: int) -> np.ndarray:
        """Return the absolute difference at `lag` between entries in `mask`; NaN without such a pair."""
        keys = self.series * (self._period.max() + 1 + lag) + self._period
        earlier = np.searchsorted(keys, keys - lag)
        is_pair = mask & mask[earlier] & (keys[earlier] == keys - lag)
        return np.where(is_pair, np.abs(self._value[:-1] - self._value[earlier]), np.nan)

    def _expanding_mean(self, values: np.ndarray) -> np.ndarray:
        running = pd.DataFrame({"sum": np.nan_to_num(values), "count": ~np.isnan(values)}).groupby(self.series).cumsum()
        return np.append((running["sum"] / running["count"]).to_numpy(), np.nan)

    def _same_phase(self, entry: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Return the latest known entry, up to `last`, with the same series and seasonal phase."""
        phase = np.unique(self.series * self._season + self._period % self._season, return_inverse=True)[1]
        size, known = len(phase), np.flatnonzero(self._is_known)
        keys = np.append(np.sort(phase[known] * size + known), NO_ENTRY)
        found_phase, found = np.divmod(keys[np.searchsorted(keys[:-1], phase[entry] * size + last, "right") - 1], size)
        return np.where(found_phase == phase[entry], found, NO_ENTRY)


@dataclass(frozen=True)
class SeriesReader:
    """Reads a forecast's rows. Methods take all sets' tables, or partitions that hold the same whole series."""

    named: Columns
    time: str  # the column
    kind_of_time: str  # its `dtype.kind` in the test set
    with_origins: Collection[str]  # roles; a table that is split into sets may leave the origins of the history blank

    def series(self, table: SourceTable) -> np.ndarray:
        if self.named.series is None:
            return np.ones(len(table), np.uint64)
        return columns.filled_hashes(table, self.named.series, "series", "forecast")

    def frequency(self, tables: Tables, season: int | None) -> Frequency:
        return SeriesHistory(self._observed(tables), season).frequency

    def with_history(self, tables: Tables, frequency: Frequency) -> Tables:
        """Derive each row's series, time, horizon and history summaries, and in the test set its baselines."""
        if not (observed := self._observed(tables)):
            return tables
        history = SeriesHistory(observed, frequency.season, frequency.calendar)
        return tables | {
            role: tables[role].with_derived(**_derived(history, rows, is_tested=role == "test"))
            for role, rows in observed.items()
        }

    def _observed(self, tables: Tables) -> dict[str, Observations]:
        return {role: self._observations(role, table) for role, table in tables.items() if len(table)}

    def _observations(self, role: str, table: SourceTable) -> Observations:
        columns.require(table, self.time, "forecast")
        series, time, origin = self.series(table), self._times(table, self.time), None
        if role in self.with_origins:
            origin = self._times(table, str(self.named.origin))
            problem = "the origin is not before the time forecast. Give the last period that was known."
            columns.refuse(table, str(self.named.origin), origin >= time, problem)
        remedy = "name the column that tells them apart under `columns.series` or, in a back-test, `columns.origin`"
        is_repeat = pd.DataFrame({"series": series, "time": time, "origin": origin}).duplicated().to_numpy()
        columns.refuse(table, self.time, is_repeat, f"the series has this time twice. Remove the repeats, or {remedy}.")
        target = self.named.target
        value = columns.finite_numbers(table, target) if target in table.frame else np.full(len(table), np.nan)
        return Observations(series, time, origin, value)

    def _times(self, table: SourceTable, column: str) -> np.ndarray:
        times = as_times(table, column, self.named.time_format).to_numpy()
        columns.refuse(table, column, ~np.isfinite(times), "the time is blank. A forecast needs it on every row.")
        problem = f"dates and period numbers are mixed. Write times as '{self.time}' has them in the test set."
        columns.refuse(table, column, np.full(len(times), times.dtype.kind != self.kind_of_time), problem)
        return times.astype("datetime64[us]") if times.dtype.kind == "M" else times


def _derived(history: SeriesHistory, rows: Observations, is_tested: bool) -> dict[str, np.ndarray]:
    entry = history.entry(rows.series, rows.time)
    if rows.origin is None:
        last, horizon = history.from_past(entry)
    else:
        last, horizon = history.from_origin(entry, rows.series, rows.origin)
    derived = {
        "series": rows.series,
        "time": rows.time,
        "horizon": horizon,
        "has_history": last != NO_ENTRY,
        "scale": history.scale(entry, last),
        **{name: values.to_numpy()[history.series[entry]] for name, values in history.past.items()},
    }
    if is_tested:
        derived["naive"], derived["mean"] = history.naive(last), history.mean(last)
        derived["seasonal_naive"] = history.seasonal_naive(entry, last)
    return derived

"""Infers the frequency and the seasonal period of time series."""

from dataclasses import dataclass

import numpy as np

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
            return np.busday_count("1970-01-01", times.astype("datetime64[D]") + 1, self.open_days).astype(float)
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

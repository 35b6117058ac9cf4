"""What was known of each series at any moment, and the simple forecasts that follow from it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditor.tasks.forecast_calendar import TOLERANCE, Calendar

NOWHERE = -1  # in place of an entry; every array that it indexes ends in a spare value for it
FEWEST_SEASONS = 1.5  # in the history, for a season to be assumed


class Observations(NamedTuple):
    """The rows of one set."""

    series: np.ndarray  # hashes
    time: np.ndarray
    origin: np.ndarray | None
    value: np.ndarray  # NaN where blank


class Rhythm(NamedTuple):
    calendar: Calendar
    season: int  # in periods


class History:
    """An entry for each series and time that any set has, in order. Rows find theirs with `entry`."""

    def __init__(self, sets: dict[str, Observations], season: int | None, calendar: Calendar | None = None) -> None:
        """Where several sets have a value for one entry, the first counts. What is not given is worked out."""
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
        source = np.full(len(self._keys), NOWHERE)
        source[entry[known]] = role[known]
        self._is_known = source != NOWHERE
        self._is_training, self._is_past = (
            np.isin(source, [index for index, name in enumerate(sets) if name in roles])
            for roles in (["train"], ["train", "validation"])
        )

        self._calendar = calendar or Calendar.of(self.series, self._times[moment - 1], season)
        self._place = self._calendar.place(self._times)[moment - 1]
        elapsed = np.cumsum(np.round(np.diff(self._place, prepend=self._place[0])).clip(min=1))
        self._period = (elapsed - elapsed[self._first]).astype(np.int64)  # since the start of its series
        self._season = season or self._assumed_season()
        self.rhythm = Rhythm(self._calendar, self._season)

    def _assumed_season(self) -> int:
        """The calendar's, if a usual series has enough of them behind it."""
        spans = np.bincount(self.series, self._is_past if self._is_past.any() else self._is_known)
        usual = self._calendar.usual_season
        return usual if np.median(spans) >= FEWEST_SEASONS * usual else 1

    def _key(self, series: np.ndarray, time: np.ndarray) -> np.ndarray:
        return self._hashes.get_indexer(series) * (len(self._times) + 1) + np.searchsorted(self._times, time, "right")

    def entry(self, series: np.ndarray, time: np.ndarray) -> np.ndarray:
        """The last entry up to that time: an earlier series' if this one starts later."""
        return np.searchsorted(self._keys, self._key(series, time), "right") - 1

    def _latest(self, among: np.ndarray, up_to: np.ndarray, entry: np.ndarray) -> np.ndarray:
        """The last of the marked entries, up to one, in the series of `entry`."""
        latest = np.append(np.maximum.accumulate(np.where(among, np.arange(len(among)), NOWHERE)), NOWHERE)[up_to]
        return np.where(latest >= self._first[entry], latest, NOWHERE)

    def from_origin(self, entry: np.ndarray, series: np.ndarray, origin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The last entry known at a stated origin, and the horizon."""
        at_origin = self.entry(series, origin)
        following = np.maximum(at_origin + 1, self._first[entry])
        lead = np.ceil(self._place[following] - self._calendar.place(origin) - TOLERANCE).clip(min=1)
        horizon = lead.astype(np.int64) + self._period[entry] - self._period[following]
        return self._latest(self._is_known, at_origin, entry), horizon

    def from_past(self, entry: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same where no origin is stated, so that only the training and validation sets were known."""
        last = self._latest(self._is_past, entry - 1, entry)
        return last, self._period[entry] - np.where(last == NOWHERE, -1, self._period[last])

    def naive(self, last: np.ndarray) -> np.ndarray:
        return self._value[last]

    def seasonal_naive(self, entry: np.ndarray, last: np.ndarray) -> np.ndarray:
        """The latest known value from the same point of the season; else the naive forecast."""
        same_point = self._same_point(entry, last)
        return self._value[np.where(same_point == NOWHERE, last, same_point)]

    def mean(self, last: np.ndarray) -> np.ndarray:
        return self._mean_up_to(self._value[:-1])[last]

    def scale(self, entry: np.ndarray, last: np.ndarray) -> np.ndarray:
        """The mean change from one season to the next in the training set.

        Where that shows none, it is taken from all that was known at the origin, and then from period to period.
        """
        scale = self._training_scale[self.series[entry]]
        for lag in dict.fromkeys([self._season, 1]):
            if (lacking := ~(scale > 0) & (last != NOWHERE)).any():
                scale[lacking] = self._mean_up_to(self._changes(self._is_known, lag))[last[lacking]]
        return np.where(scale > 0, scale, np.nan)

    @cached_property
    def _training_scale(self) -> np.ndarray:
        return pd.Series(self._changes(self._is_training, self._season)).groupby(self.series).mean().to_numpy()

    @cached_property
    def past(self) -> pd.DataFrame:
        """Each series' mean size and share of zeros in the training and validation sets; NaN if it is in neither."""
        values = pd.Series(np.abs(self._value[:-1])).where(self._is_past)
        return pd.DataFrame({"volume": values, "zeros": 1 - np.sign(values)}).groupby(self.series).mean()

    def _changes(self, among: np.ndarray, lag: int) -> np.ndarray:
        """How far each marked entry is from the marked one `lag` periods earlier; NaN without such a pair."""
        line = self.series * (self._period.max() + 1 + lag) + self._period
        earlier = np.searchsorted(line, line - lag)
        is_pair = among & among[earlier] & (line[earlier] == line - lag)
        return np.where(is_pair, np.abs(self._value[:-1] - self._value[earlier]), np.nan)

    def _mean_up_to(self, values: np.ndarray) -> np.ndarray:
        running = pd.DataFrame({"sum": np.nan_to_num(values), "count": ~np.isnan(values)}).groupby(self.series).cumsum()
        return np.append((running["sum"] / running["count"]).to_numpy(), np.nan)

    def _same_point(self, entry: np.ndarray, last: np.ndarray) -> np.ndarray:
        """The latest known entry, up to `last`, of the same series and point of the season."""
        point = np.unique(self.series * self._season + self._period % self._season, return_inverse=True)[1]
        size, known = len(point), np.flatnonzero(self._is_known)
        line = np.append(np.sort(point[known] * size + known), NOWHERE)
        found_point, found = np.divmod(line[np.searchsorted(line[:-1], point[entry] * size + last, "right") - 1], size)
        return np.where(found_point == point[entry], found, NOWHERE)

"""Reads a forecast's rows, and works out for each what was known of its series when the forecast was made."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditor.card.data import Columns
from auditor.inputs.regrouping import Tables
from auditor.inputs.table import Table
from auditor.inputs.values import as_times
from auditor.tasks import columns
from auditor.tasks.forecast_history import NOWHERE, History, Observations, Rhythm


@dataclass(frozen=True)
class SeriesReader:
    """Its methods take the tables of all the sets, or partitions of them that hold the same whole series."""

    named: Columns
    time: str  # the column
    kind_of_time: str  # NumPy's letter for it, in the test set
    with_origins: Collection[str]  # roles; a table that is split into sets may leave the origins of the history blank

    def series(self, table: Table) -> np.ndarray:
        if self.named.series is None:
            return np.ones(len(table), np.uint64)
        return columns.filled_hashes(table, self.named.series, "series", "forecast")

    def rhythm(self, tables: Tables, season: int | None) -> Rhythm:
        return History(self._observed(tables), season).rhythm

    def looked_back(self, tables: Tables, rhythm: Rhythm) -> Tables:
        """With each row's series, time, horizon and past among what is derived; in the test set, its baselines too."""
        if not (observed := self._observed(tables)):
            return tables
        history = History(observed, rhythm.season, rhythm.calendar)
        return tables | {
            role: tables[role].with_derived(**_derived(history, rows, is_tested=role == "test"))
            for role, rows in observed.items()
        }

    def _observed(self, tables: Tables) -> dict[str, Observations]:
        return {role: self._observations(role, table) for role, table in tables.items() if len(table)}

    def _observations(self, role: str, table: Table) -> Observations:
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

    def _times(self, table: Table, column: str) -> np.ndarray:
        times = as_times(table, column, self.named.time_format).to_numpy()
        columns.refuse(table, column, ~np.isfinite(times), "the time is blank. A forecast needs it on every row.")
        problem = f"dates and period numbers are mixed. Write times as '{self.time}' has them in the test set."
        columns.refuse(table, column, np.full(len(times), times.dtype.kind != self.kind_of_time), problem)
        return times.astype("datetime64[us]") if times.dtype.kind == "M" else times


def _derived(history: History, rows: Observations, is_tested: bool) -> dict[str, np.ndarray]:
    entry = history.entry(rows.series, rows.time)
    if rows.origin is None:
        last, horizon = history.from_past(entry)
    else:
        last, horizon = history.from_origin(entry, rows.series, rows.origin)
    derived = {
        "series": rows.series,
        "time": rows.time,
        "horizon": horizon,
        "has_history": last != NOWHERE,
        "scale": history.scale(entry, last),
        **{name: values.to_numpy()[history.series[entry]] for name, values in history.past.items()},
    }
    if is_tested:
        derived["naive"], derived["mean"] = history.naive(last), history.mean(last)
        derived["seasonal_naive"] = history.seasonal_naive(entry, last)
    return derived

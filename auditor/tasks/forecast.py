"""The later values of one series or many, in long form: a row for each series, time and origin."""

from collections.abc import Callable, Mapping
from math import isqrt
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from auditor.card.read import CardFile
from auditor.errors import InputError
from auditor.inputs.models import Model
from auditor.inputs.table import Table
from auditor.inputs.values import as_times
from auditor.stats.cases import Cases
from auditor.stats.metrics import forecast
from auditor.stats.resampling import mix
from auditor.tasks import columns
from auditor.tasks.base import BuiltIn
from auditor.tasks.forecast_history import NOWHERE, History, Observations
from auditor.tasks.regression import Regression
from auditor.wording import counted

ENOUGH_SERIES = 10  # to resample them, and to band them by volume
FEWEST_BLOCKS = 5  # of time, when overlapping forecasts call for longer ones
INTERMITTENT = 1 - 1 / 1.32  # the share of zeros at which sales are 1.32 periods apart (Syntetos and Boylan)
NO_HISTORY = "no history"
VOLUMES = ("low", "medium", "high", NO_HISTORY)
PATTERNS = ("steady", "intermittent", NO_HISTORY)


class Located(NamedTuple):
    entry: np.ndarray  # each row's place in the history
    last: np.ndarray  # that of the last value known at its origin
    horizon: np.ndarray


class Forecast(Regression):
    name = "forecast"
    headlines = ("mase", "mae")
    key_metrics = ("mase", "wape", "mae", "mean_error", "mean_prediction")
    needs_whole_table = True
    cases_word = "forecasts"

    def __init__(self, card_file: CardFile, tables: Mapping[str, Table], model: Model | None) -> None:
        super().__init__(card_file, tables, model)
        if self.columns.time is None:
            remedy = "a forecast needs the column of dates or period numbers. Name it here, or set `task: regression`."
            raise InputError(card_file.problem(("columns", "time"), remedy))
        self.metrics, self._time, test = forecast.METRICS, self.columns.time, tables["test"]
        if not len(test.frame):
            raise InputError(f"{test.name}: the test set has no rows. Give a table with rows.")
        self._kind_of_time = as_times(test, self._time, self.columns.time_format).dtype.kind
        observed = {role: self._observations(table) for role, table in tables.items() if len(table.frame)}
        self.history = History(observed, self.card.evaluation.season)

        tested = self._locate(test)
        self._has_history = bool((tested.last != NOWHERE).any())
        self._usual_scale = pd.Series(self.history.scale(tested.entry, tested.last)).median()
        series = np.unique(self.history.series[tested.entry])
        self.tested_times = np.unique(observed["test"].time)
        self._blocks = self._blocks_of_time(len(series), int(tested.horizon.max()))
        self._of_series = self._describe(series)
        self.derived = self._derived_names(tables, tested.horizon)
        self.breakdowns = [*self.derived.values()]
        # The name of a series that belongs to an entity would give the entity away.
        if self.columns.series and not self.columns.entity and self.columns.series not in self.columns.identifiers:
            self.breakdowns += [self.columns.series]

    def _times(self, table: Table, column: str) -> np.ndarray:
        times = as_times(table, column, self.columns.time_format).to_numpy()
        columns.refuse(table, column, ~np.isfinite(times), "the time is blank. A forecast needs it on every row.")
        problem = f"dates and period numbers are mixed. Write times as '{self._time}' has them in the test set."
        columns.refuse(table, column, np.full(len(times), times.dtype.kind != self._kind_of_time), problem)
        return times.astype("datetime64[us]") if times.dtype.kind == "M" else times

    def _series(self, table: Table) -> np.ndarray:
        if self.columns.series is None:
            return np.ones(len(table.frame), np.uint64)
        return columns.filled_hashes(table, self.columns.series, "series")

    def _origins(self, table: Table) -> np.ndarray | None:
        """A table that is split into sets may leave them blank in the history."""
        column = self.columns.origin
        if column is None or column not in table.frame or table.frame[column].isna().all():
            return None
        return self._times(table, column)

    def _observations(self, table: Table) -> Observations:
        for column in filter(None, (self.columns.series, self._time)):
            columns.require(table, column, self.name)
        series, time, origin = self._series(table), self._times(table, self._time), self._origins(table)
        if origin is not None:
            problem = "the origin is not before the time forecast. Give the last period that was known."
            columns.refuse(table, str(self.columns.origin), origin >= time, problem)
        remedy = "name the column that tells them apart under `columns.series` or, in a back-test, `columns.origin`"
        is_repeat = pd.DataFrame({"series": series, "time": time, "origin": origin}).duplicated().to_numpy()
        columns.refuse(
            table, self._time, is_repeat, f"the series has this time twice. Remove the repeats, or {remedy}."
        )
        outcomes = self._outcomes(table)
        return Observations(series, time, np.full(len(time), np.nan) if outcomes is None else outcomes)

    def _locate(self, table: Table) -> Located:
        series, origin = self._series(table), self._origins(table)
        entry = self.history.entry(series, self._times(table, self._time))
        if origin is None:
            return Located(entry, *self.history.from_past(entry))
        return Located(entry, *self.history.from_origin(entry, series, origin))

    def _blocks_of_time(self, series: int, longest_horizon: int) -> np.ndarray | None:
        """The block of each time in the history, where there are too few series to resample."""
        tested = self.tested_times
        count = len(tested) // isqrt(len(tested))
        if self.columns.origin:  # forecasts from one origin err together
            count = min(count, max(len(tested) // longest_horizon, FEWEST_BLOCKS))
        if series >= min(ENOUGH_SERIES, max(count, 2)):
            return None
        since = np.arange(len(self.history.times)) - np.searchsorted(self.history.times, tested[0])
        return since * count // (since[np.searchsorted(self.history.times, tested[-1])] + 1)

    def _describe(self, tested: np.ndarray) -> dict[str, pd.Categorical]:
        """The kinds of series, told from the time before the test, so that no outcome decides its own group."""
        volume, zeros = (self.history.past[name].to_numpy() for name in ("volume", "zeros"))
        kinds: dict[str, Any] = {"demand_pattern": (zeros > INTERMITTENT, PATTERNS)}
        if len(known := volume[tested][~np.isnan(volume[tested])]) >= ENOUGH_SERIES:
            kinds["volume_band"] = (np.searchsorted(np.quantile(known, [1 / 3, 2 / 3]), volume), VOLUMES)
        return {
            name: pd.Categorical.from_codes(np.where(np.isnan(volume), len(labels) - 1, codes), labels, ordered=True)
            for name, (codes, labels) in kinds.items()
        }

    def _derived_names(self, tables: Mapping[str, Table], horizon: np.ndarray) -> dict[str, str]:
        """A column of the user's is never replaced. It serves as the horizon if it holds just that."""
        taken = {name for table in tables.values() for name in table.frame}
        if "horizon" in taken and np.array_equal(tables["test"].frame.get("horizon"), horizon):
            taken.remove("horizon")
        return {name: f"{name} (derived)" if name in taken else name for name in ("horizon", *self._of_series)}

    def with_breakdowns(self, table: Table) -> Table:
        rows = self._locate(table)
        derived: dict[str, Any] = {
            name: kind[self.history.series[rows.entry]] for name, kind in self._of_series.items()
        }
        named = {self.derived[name]: values for name, values in (derived | {"horizon": rows.horizon}).items()}
        return table.with_columns({name: values for name, values in named.items() if name not in table.frame})

    def facts(self, table: Table) -> Cases:
        rows = self._locate(table)
        facts = super().facts(table).with_extra(series=self.history.series[rows.entry], **rows._asdict())
        if np.isnan(self._usual_scale):
            return facts
        return facts.with_extra(scale=self.history.scale(rows.entry, rows.last))

    def loss(self, cases: Cases) -> np.ndarray:
        """Scaled, or else the largest series would always look the worst."""
        return super().loss(cases) / np.nan_to_num(cases.extra.get("scale", 1.0), nan=self._usual_scale)

    @property
    def resamples_time(self) -> bool:
        return self._blocks is not None

    def units(self, table: Table) -> np.ndarray | None:
        if self._blocks is not None:
            return mix(self._blocks[np.searchsorted(self.history.times, self._times(table, self._time))])
        return columns.entities_or(self._series(table), table, self.columns.entity)

    def unit_words(self, cases: str, entities: str) -> str:
        return "blocks of time" if self.resamples_time else entities if self.columns.entity else "series"

    def baselines(self) -> list[BuiltIn]:
        if not self._has_history:
            return super().baselines()
        history, season = self.history, counted(self.history.season, self.history.calendar.period)
        rules = [
            self._rule("naive", "Repeats the last known value of the series.", history.naive),
            self._rule("mean", "The mean of all known values of the series.", history.mean),
        ]
        if history.season == 1 and not self.card.evaluation.season:
            return rules
        description = f"Repeats the last known season of {season}, or the last value where that is unknown."
        return [self._rule("seasonal_naive", description, history.seasonal_naive), *rules]

    def _rule(self, name: str, description: str, predict: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> BuiltIn:
        def for_every_row(facts: Cases) -> Cases:
            predicted = predict(facts.extra["entry"], facts.extra["last"])
            return facts.replace(predicted=np.nan_to_num(predicted, nan=self._mean))

        return BuiltIn(name, f"the {name.replace('_', ' ')} forecast", description, for_every_row)

"""Forecasts of one or many series, in long form: one row per series, time and origin."""

from math import isqrt
from typing import Any

import numpy as np
import pandas as pd

from auditor.card.read import CardFile
from auditor.errors import InputError
from auditor.inputs.models import Model
from auditor.inputs.regrouping import Regrouped
from auditor.inputs.table import SourceTable
from auditor.inputs.values import as_times
from auditor.stats.binning import quantile_edges
from auditor.stats.cases import Cases
from auditor.stats.merging import Distinct, add
from auditor.stats.metrics import forecast
from auditor.stats.resampling import splitmix64
from auditor.tasks import columns
from auditor.tasks.base import BuiltInBaseline, Sets
from auditor.tasks.forecast_history import SeriesReader
from auditor.tasks.regression import Regression
from auditor.wording import counted

MIN_SERIES = 10  # to resample them, and to band them by volume
MIN_BLOCKS = 5  # of time, when overlapping forecasts call for longer ones
INTERMITTENT = 1 - 1 / 1.32  # the share of zeros at which sales are 1.32 periods apart (Syntetos and Boylan)
NO_HISTORY = "no history"
VOLUMES = ("low", "medium", "high", NO_HISTORY)
PATTERNS = ("steady", "intermittent", NO_HISTORY)
BASELINE_NAMES = ("seasonal_naive", "naive", "mean")


class Forecast(Regression):
    name = "forecast"
    headlines = ("mase", "mae")
    key_metrics = ("mase", "wape", "mae", "mean_error", "mean_prediction")
    case_noun = "forecasts"

    def __init__(self, card_file: CardFile, sets: Sets, model: Model | None) -> None:
        super().__init__(card_file, sets, model)
        time, origin = self.columns.time, self.columns.origin
        if time is None:
            remedy = "a forecast needs the column of dates or period numbers. Name it here, or set `task: regression`."
            raise InputError(card_file.problem(("columns", "time"), remedy))
        self.metrics = forecast.METRICS
        kind_of_time = as_times(sets["test"].sample, time, self.columns.time_format).dtype.kind
        with_origins = [role for role, each in sets.items() if columns.is_filled(each.sample, origin)]
        self._reader = SeriesReader(self.columns, time, kind_of_time, with_origins)

    def arrange(self, sets: Sets) -> Sets:
        """Repartition by series, so that each row is in one partition with all of its history."""
        reader, season = self._reader, self.card.evaluation.season
        by_series = Regrouped.of(sets, reader.series)
        self.frequency = frequency = by_series.from_largest(lambda tables: reader.frequency(tables, season))
        with_history = by_series.changed(lambda tables: reader.with_history(tables, frequency))
        arranged = {role: each.settled() for role, each in with_history.items()}
        self._summarise_series(arranged, user_columns={name for each in sets.values() for name in each.sample.frame})
        return arranged

    def _summarise_series(self, sets: Sets, user_columns: set[str]) -> None:
        """Learn the series, times, scales and derived columns.

        A derived column never replaces one of `user_columns`. Their `horizon` is reused if it equals the derived one.
        """
        test = everywhere = sets["test"].fold(_test_summary)
        for role in sets.keys() - {"test"}:
            everywhere = add(everywhere, sets[role].fold(_series_and_times))
        self.series, self._times = everywhere["series"].values, everywhere["times"].values
        self.tested_times, self._has_history = test["times"].values, test["with_history"] > 0
        self._median_scale = _median_of_counts(pd.concat(test["scales"]))
        self._blocks = self._blocks_of_time(len(test["series"]), max(test["longest_horizons"]))
        self.resamples_time = self._blocks is not None
        volumes = pd.concat(test["volumes"]).dropna()
        self._volume_edges = quantile_edges(volumes.to_numpy(), 3) if len(volumes) >= MIN_SERIES else None

        user_columns = user_columns if test["other_horizons"] else user_columns - {"horizon"}
        kinds = ["horizon", "demand_pattern", *["volume_band"] * (self._volume_edges is not None)]
        self.derived = {kind: f"{kind} (derived)" if kind in user_columns else kind for kind in kinds}
        self.breakdowns = [*self.derived.values()]
        # The name of a series that belongs to an entity would give the entity away.
        if self.columns.series and not self.columns.entity and self.columns.series not in self.columns.identifiers:
            self.breakdowns += [self.columns.series]

    def _blocks_of_time(self, series: int, longest_horizon: int) -> np.ndarray | None:
        """Return the bootstrap block of each time in any set, or None if there are enough series to resample."""
        test = self.tested_times
        count = len(test) // isqrt(len(test))
        if self.columns.origin:  # forecasts from one origin err together
            count = min(count, max(len(test) // longest_horizon, MIN_BLOCKS))
        if series >= min(MIN_SERIES, max(count, 2)):
            return None
        first, last = np.searchsorted(self._times, test[[0, -1]])
        return (np.arange(len(self._times)) - first) * count // (last - first + 1)

    def with_breakdowns(self, table: SourceTable) -> SourceTable:
        """Add horizon, demand pattern and volume band. They use history only, so no outcome decides its own group."""
        volume = table.derived["volume"]

        def kind(codes: np.ndarray, labels: tuple[str, ...]) -> pd.Categorical:
            known = np.where(np.isnan(volume), labels.index(NO_HISTORY), codes)
            return pd.Categorical.from_codes(known, pd.Index(labels), ordered=True)

        found: dict[str, Any] = {"demand_pattern": kind(table.derived["zeros"] > INTERMITTENT, PATTERNS)}
        if self._volume_edges is not None:
            found["volume_band"] = kind(np.searchsorted(self._volume_edges, volume), VOLUMES)
        found["horizon"] = table.derived["horizon"]
        named = {self.derived[name]: values for name, values in found.items()}
        return table.with_columns({name: values for name, values in named.items() if name not in table.frame})

    def facts(self, table: SourceTable) -> Cases:
        """`extra["series"]` is an index into `self.series`."""
        wanted = ["horizon", "has_history", *BASELINE_NAMES, *["scale"] * (not np.isnan(self._median_scale))]
        extra = {name: table.derived[name] for name in wanted if name in table.derived}
        return super().facts(table).with_extra(series=np.searchsorted(self.series, table.derived["series"]), **extra)

    def loss(self, cases: Cases) -> np.ndarray:
        """Return the scaled absolute error, so that the largest series do not always look the worst."""
        return super().loss(cases) / np.nan_to_num(cases.extra.get("scale", 1.0), nan=self._median_scale)

    def units(self, table: SourceTable, entity: np.ndarray | None) -> np.ndarray:
        if self._blocks is not None:
            return splitmix64(self._blocks[np.searchsorted(self._times, table.derived["time"])])
        return columns.first_filled(entity, table.derived["series"])

    def unit_noun(self, cases: str, entities: str) -> str:
        return "blocks of time" if self.resamples_time else entities if self.columns.entity else "series"

    def baselines(self) -> list[BuiltInBaseline]:
        if not self._has_history:
            return super().baselines()
        baselines = [
            self._baseline("naive", "Repeats the last known value of the series."),
            self._baseline("mean", "The mean of all known values of the series."),
        ]
        if self.frequency.season == 1 and not self.card.evaluation.season:
            return baselines
        season = counted(self.frequency.season, self.frequency.calendar.period)
        description = f"Repeats the last known season of {season}, or the last value where that is unknown."
        return [self._baseline("seasonal_naive", description), *baselines]

    def _baseline(self, name: str, description: str) -> BuiltInBaseline:
        def predict(facts: Cases) -> Cases:
            return facts.replace(predicted=np.nan_to_num(facts.extra[name], nan=self._mean))

        return BuiltInBaseline(name, f"the {name.replace('_', ' ')} forecast", description, predict)


def _series_and_times(table: SourceTable) -> dict[str, Any]:
    return {"series": Distinct.of(table.derived["series"]), "times": Distinct.of(table.derived["time"])}


def _test_summary(table: SourceTable) -> dict[str, Any]:
    derived = table.derived
    return _series_and_times(table) | {
        "with_history": int(derived["has_history"].sum()),
        "longest_horizons": [int(derived["horizon"].max())],
        "other_horizons": int(not np.array_equal(table.frame.get("horizon", ()), derived["horizon"])),
        "scales": [pd.Series(derived["scale"]).value_counts()],
        "volumes": [pd.Series(derived["volume"]).groupby(derived["series"]).first()],
    }


def _median_of_counts(counts: pd.Series) -> float:
    """Return the median of the values in the index, each repeated by its count."""
    if counts.empty:
        return np.nan
    reached = counts.sort_index().cumsum()
    middle = [(reached.iloc[-1] + 1) // 2, reached.iloc[-1] // 2 + 1]
    return float(np.mean(reached.index[reached.searchsorted(middle)]))

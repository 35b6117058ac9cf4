"""Assigns rows to the periods that are compared: whole datasets, or time steps that may span several."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from auditor.analysis.banding import min_disclosable_rows
from auditor.analysis.registry import NotAssessed
from auditor.analysis.scored_sets import is_scored
from auditor.analysis.views import date_of, elapsed, is_dated
from auditor.sections.drift.results import TimeWindow
from auditor.sections.drift.thresholds import MIN_DECLARED_STEP_ROWS, MIN_STEP_EVENTS, MIN_STEP_ROWS
from auditor.stats.binning import band_starts, bin_of
from auditor.stats.merging import add
from auditor.stats.metric import Metric, Term
from auditor.stats.sums import ResampledSums
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.facts import format_time
from auditor.study.memoize import memoize
from auditor.study.rows import WHOLE, Grouper, Rows, View
from auditor.study.study import Study

PeriodCodes = Callable[[Rows], np.ndarray]
Span = tuple[str, str]  # the first and the last day
PAIRS = (("train", "test"), ("test", "monitoring"))
STEPS, MOST_STEPS = 20, 48  # by default, and with windows of a declared length
MOST_QUARTERS = 8
MIN_STEPS_TO_SLIDE = 4
CALIBRATION_METRICS = ("observed_expected", "mean_error", "log_loss")
TRACKED_METRICS = (*CALIBRATION_METRICS, "recall", "selection_rate")


@dataclass(frozen=True, eq=False)
class PeriodSplit:
    """Assigns each row of some datasets to one of `size` periods, or to none (-1)."""

    size: int
    codes: Mapping[Dataset, PeriodCodes]

    @classmethod
    def whole(cls, dataset: Dataset, chosen: Callable[[Rows], np.ndarray] | None = None) -> "PeriodSplit":
        """Return a single period of all rows, or of those in the `chosen` mask."""
        return cls(1, {dataset: WHOLE.codes if chosen is None else lambda rows: chosen(rows) - 1})

    def merged(self, into: np.ndarray) -> "PeriodSplit":
        """Return the periods renumbered by `into`, where -1 drops one."""
        table = np.append(into, -1).astype(np.intp)

        def recode(codes: PeriodCodes) -> PeriodCodes:
            return lambda rows: table[codes(rows)]

        return PeriodSplit(int(table.max()) + 1, {dataset: recode(codes) for dataset, codes in self.codes.items()})

    def only(self, chosen: np.ndarray) -> "PeriodSplit":
        """Return the periods in the mask, merged into one."""
        return self.merged(chosen - 1)

    def cut(self, first_after: int) -> tuple["PeriodSplit", "PeriodSplit"]:
        """Return all periods before `first_after` as one, and all the rest as another."""
        is_after = np.arange(self.size) >= first_after
        return self.only(~is_after), self.only(is_after)

    def among(self, split: Grouper, group: int) -> "PeriodSplit":
        """Return the same periods, restricted to one group of the split."""

        def narrowed(codes: PeriodCodes) -> PeriodCodes:
            return lambda rows: np.where(split.codes(rows) == group, codes(rows), -1)

        return PeriodSplit(self.size, {dataset: narrowed(codes) for dataset, codes in self.codes.items()})

    def tally(self, wanted: Iterable[Metric | Term], by: Grouper = WHOLE, view: View | None = None) -> ResampledSums:
        """Return the sums for each period and each group of `by`, ordered by period first."""
        wanted, size = list(wanted), self.size * by.size

        def split(codes: PeriodCodes) -> Grouper:
            """Put the rows without a period in one extra group, which is dropped."""
            if codes is WHOLE.codes:
                return Grouper(size + 1, by.codes)
            return Grouper(
                size + 1, lambda rows: np.where((at := codes(rows)) < 0, size, at * by.size + by.codes(rows))
            )

        tallies = (dataset.tally(wanted, split(codes), view) for dataset, codes in self.codes.items())
        return reduce(add, tallies).only(slice(size))


def with_pending_rows(dataset: Dataset) -> Dataset:
    """Return the dataset, including for a monitoring set the rows whose outcomes are still to come."""
    return dataset.as_read if dataset.role == "monitoring" else dataset


def dataset_pairs(study: Study) -> list[tuple[Dataset, Dataset]]:
    """Return the (reference, later) pairs that the study has."""
    return [(study.sets[first], study.sets[second]) for first, second in PAIRS if {first, second} <= set(study.sets)]


def scored_monitoring(study: Study) -> Dataset:
    """Return the monitoring set, or raise `NotAssessed` unless it has predictions."""
    if "monitoring" not in study.sets:
        raise NotAssessed("There is no later data. Give `data.monitoring`.")
    found = study.sets["monitoring"]
    if not found.has_predictions:
        raise NotAssessed("The monitoring set has no predictions. Add them to `data.monitoring`.")
    if not is_scored(found):
        raise NotAssessed("The model fails on rows of `data.monitoring`. Look there for new categories and blanks.")
    return found


def rows_with_predictions(
    study: Study, dataset: Dataset, chosen: Callable[[Rows], Any] = lambda rows: True
) -> PeriodSplit:
    """Return one period of the chosen rows that have a prediction, with or without an outcome."""
    signal, source = study.task.signal, with_pending_rows(dataset) if is_scored(with_pending_rows(dataset)) else dataset
    return PeriodSplit.whole(source, lambda rows: np.isfinite(signal(rows.cases)) & chosen(rows))


@dataclass(frozen=True, eq=False)
class Timeline:
    """Time cut into steps. A sliding window is two steps long, and advances by one."""

    steps: PeriodSplit
    spans: Sequence[tuple[str, str]]  # the first and the last day of each step

    @property
    def width(self) -> int:
        """The number of steps in a window."""
        return 2 if self.steps.size >= MIN_STEPS_TO_SLIDE else 1

    def layers(self) -> list[PeriodSplit]:
        """Return the windows as layers without overlap: window `i` is period `i // width` of layer `i % width`."""
        size, width = self.steps.size, self.width
        places = [(np.arange(size) - offset) // width for offset in range(width)]
        return [self.steps.merged(np.where(at < (size - offset) // width, at, -1)) for offset, at in enumerate(places)]

    def window(self, first: int, last: int, rows: float) -> TimeWindow:
        return TimeWindow(start=self.spans[first][0], end=self.spans[last][1], n=round(rows))


def tracked_metrics(study: Study) -> list[Metric]:
    """Return the headline metric, and the key metrics of calibration and of decisions."""
    named = [each for name in TRACKED_METRICS for each in study.key_metrics if each.name == name]
    return list(dict.fromkeys([*study.key_metrics[:1], *named]))


def labelled_sets(study: Study) -> list[Dataset]:
    """Return those of the test and monitoring sets that have both outcomes and predictions."""
    sets = [study.sets[role] for role in ("test", "monitoring") if role in study.sets]
    return [dataset for dataset in sets if dataset.has_outcomes and is_scored(dataset)]


@memoize
def measured_timeline(study: Study) -> Timeline | None:
    """Return the timeline of the test set and the monitoring rows with known outcomes."""
    sets = labelled_sets(study)
    return make_timeline(study, PeriodSplit(1, dict.fromkeys(sets, WHOLE.codes))) if sets else None


class SampledTimes(NamedTuple):
    days: np.ndarray  # sorted
    scale: float  # rows in the set for each row in the sample

    def rows_before(self, day: float) -> float:
        return np.searchsorted(self.days, day) * self.scale


def make_timeline(study: Study, whole: PeriodSplit) -> Timeline | None:
    """Return the timeline, or None if a set has no time, or there are too few cases or days for two steps."""
    sampled, is_date = [], False
    for dataset, chosen in whole.codes.items():
        if (rows := dataset.sample(SEARCH_ROWS)).time is None:
            return None
        days = elapsed(rows)
        if len(known := days[(chosen(rows) >= 0) & ~np.isnan(days)]):
            sampled.append(SampledTimes(np.sort(known), len(dataset) / len(rows)))
            is_date = is_dated(rows)
    if not sampled or not len(starts := _step_starts(study, sampled)):
        return None

    days, text = np.sort(np.concatenate([each.days for each in sampled])), date_of if is_date else format_time
    spans = [(text(each[0]), text(each[-1])) for each in np.split(days, np.searchsorted(days, starts))]
    return Timeline(
        PeriodSplit(len(spans), {dataset: _stepped(codes, starts) for dataset, codes in whole.codes.items()}), spans
    )


def quarters(study: Study, dataset: Dataset) -> tuple[list[Span | None], Callable[[PeriodSplit], PeriodSplit]]:
    """Return the spans of a set's latest calendar quarters, and a function that splits some of its rows by them.

    A quarter with few rows joins its neighbour, and the first holds all earlier rows. Undated rows make one period.
    """
    rows = dataset.sample(SEARCH_ROWS)
    days = np.array([]) if rows.time is None else np.sort(elapsed(rows)[~np.isnan(elapsed(rows))])
    if not (len(days) and is_dated(rows)):
        return [(format_time(days[0]), format_time(days[-1])) if len(days) else None], lambda whole: whole
    months = np.unique(np.floor(days).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) // 3) * 3
    tried = months[-MOST_QUARTERS:][1:].astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
    fewest = max(min_disclosable_rows(study.test), MIN_DECLARED_STEP_ROWS)
    starts = _merge_small_steps(tried, [SampledTimes(days, len(dataset) / len(rows))], fewest)

    def split(whole: PeriodSplit) -> PeriodSplit:
        return PeriodSplit(len(starts) + 1, {each: _stepped(codes, starts) for each, codes in whole.codes.items()})

    return [(date_of(each[0]), date_of(each[-1])) for each in np.split(days, np.searchsorted(days, starts))], split


def _stepped(chosen: PeriodCodes, starts: np.ndarray) -> PeriodCodes:
    @memoize
    def step(rows: Rows) -> np.ndarray:
        days = elapsed(rows)
        return np.where((chosen(rows) < 0) | np.isnan(days), -1, bin_of(days, starts))

    return step


def _step_starts(study: Study, sampled: list[SampledTimes]) -> np.ndarray:
    """Return the start of each step after the first. One starts with the monitoring set, if that comes later."""
    fewest = min_disclosable_rows(study.test)
    if length := study.card.monitoring.window_days:
        return _merge_small_steps(_equal_length_starts(sampled, length), sampled, max(fewest, MIN_DECLARED_STEP_ROWS))
    rows = max(_rows_per_step(study), fewest)
    return _merge_small_steps(_equal_count_starts(sampled, rows), sampled, max(fewest, rows // 2))


def _equal_length_starts(sampled: list[SampledTimes], window: float) -> np.ndarray:
    first, last = min(each.days[0] for each in sampled), max(each.days[-1] for each in sampled)
    step, anchor = max(window / 2, (last - first) / MOST_STEPS), sampled[-1].days[0]
    return anchor + step * np.arange(np.ceil((first - anchor) / step), (last - anchor) // step + 1)


def _equal_count_starts(sampled: list[SampledTimes], rows: int) -> np.ndarray:
    inner = [band_starts(days, min(round(len(days) * scale / rows), STEPS)) for days, scale in sampled]
    return np.unique(np.concatenate([*inner, [each.days[0] for each in sampled]]))


def _merge_small_steps(tried: np.ndarray, sampled: list[SampledTimes], fewest: int) -> np.ndarray:
    """Return those of the starts that leave at least `fewest` rows in every step."""
    total, passed, starts = sum(each.rows_before(np.inf) for each in sampled), 0.0, []
    for start in tried:
        before = sum(each.rows_before(start) for each in sampled)
        if min(before - passed, total - before) >= fewest:
            starts.append(start)
            passed = before
    return np.array(starts)


@memoize
def _rows_per_step(study: Study) -> int:
    """Return the size of a step, raised so that each is expected to hold enough of the rarer class."""
    rows = max(sum(map(len, labelled_sets(study))) // STEPS, MIN_STEP_ROWS)
    if not study.traits.has_positive_class or not study.test.has_outcomes:
        return rows
    share = study.test.sample(SEARCH_ROWS).outcomes.actual.mean()
    return max(rows, int(MIN_STEP_EVENTS / max(min(share, 1 - share), 1e-6)))

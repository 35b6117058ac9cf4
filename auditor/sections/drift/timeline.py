"""Cuts time into steps. A sliding window is two steps long, and moves on by one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from auditor.analysis.banding import band_starts, fewest_rows
from auditor.analysis.scored_sets import is_scored
from auditor.analysis.times import date_of, elapsed, is_dated
from auditor.sections.drift.periods import Codes, Periods
from auditor.sections.drift.results import Window
from auditor.stats.binning import bin_of
from auditor.stats.metric import Metric
from auditor.study.dataset import Dataset
from auditor.study.facts import moment
from auditor.study.memoize import memoize
from auditor.study.rows import WHOLE, Rows
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

STEPS, MOST_STEPS = 20, 48  # by default, and with windows of a declared length
ROWS_A_STEP = 100
EVENTS_A_STEP = 15
FEWEST_ROWS = 30  # a step of a declared length that has fewer joins the next
FEWEST_TO_SLIDE = 4
CALIBRATION = ("observed_expected", "mean_error", "log_loss")
WATCHED = (*CALIBRATION, "recall", "selection_rate")


@dataclass(frozen=True, eq=False)
class Timeline:
    steps: Periods
    spans: Sequence[tuple[str, str]]  # the first and the last day of each step

    @property
    def width(self) -> int:
        """Of a window, in steps."""
        return 2 if self.steps.size >= FEWEST_TO_SLIDE else 1

    def layers(self) -> list[Periods]:
        """The windows, in layers that do not overlap: window `i` is period `i // width` of layer `i % width`."""
        size, width = self.steps.size, self.width
        places = [(np.arange(size) - offset) // width for offset in range(width)]
        return [self.steps.merged(np.where(at < (size - offset) // width, at, -1)) for offset, at in enumerate(places)]

    def window(self, first: int, last: int, rows: float) -> Window:
        return Window(start=self.spans[first][0], end=self.spans[last][1], n=round(rows))


def watched(study: Study) -> list[Metric]:
    """The headline, a measure of calibration, and those of the decisions."""
    named = sorted((each for each in study.key_metrics if each.name in WATCHED), key=lambda m: WATCHED.index(m.name))
    return list(dict.fromkeys([*study.key_metrics[:1], *named]))


def with_outcomes(study: Study) -> list[Dataset]:
    sets = [study.sets[role] for role in ("test", "monitoring") if role in study.sets]
    return [dataset for dataset in sets if dataset.has_outcomes and is_scored(dataset)]


@memoize
def measured_timeline(study: Study) -> Timeline | None:
    """Over the test set and the later cases whose outcomes are known."""
    sets = with_outcomes(study)
    return timeline(study, Periods(1, dict.fromkeys(sets, WHOLE.codes))) if sets else None


class Sampled(NamedTuple):
    """The times of a sample of one set."""

    days: np.ndarray  # rising
    stands_for: float  # the rows of the set, for each one of the sample

    def rows_before(self, day: float) -> float:
        return np.searchsorted(self.days, day) * self.stands_for


def timeline(study: Study, whole: Periods) -> Timeline | None:
    """None where a set has no time, or where there are too few cases or days for two steps."""
    sampled, is_date = [], False
    for dataset, chosen in whole.codes.items():
        if (rows := dataset.sample(SEARCH_ROWS)).time is None:
            return None
        days = elapsed(rows)
        if len(known := days[(chosen(rows) >= 0) & ~np.isnan(days)]):
            sampled.append(Sampled(np.sort(known), len(dataset) / len(rows)))
            is_date = is_dated(rows)
    if not sampled or not len(starts := _starts(study, sampled)):
        return None

    def stepped(chosen: Codes) -> Codes:
        @memoize
        def step(rows: Rows) -> np.ndarray:
            days = elapsed(rows)
            return np.where((chosen(rows) < 0) | np.isnan(days), -1, bin_of(days, starts))

        return step

    days, text = np.sort(np.concatenate([each.days for each in sampled])), date_of if is_date else moment
    spans = [(text(each[0]), text(each[-1])) for each in np.split(days, np.searchsorted(days, starts))]
    return Timeline(Periods(len(spans), {dataset: stepped(codes) for dataset, codes in whole.codes.items()}), spans)


def _starts(study: Study, sampled: list[Sampled]) -> np.ndarray:
    """Where each step after the first begins. One begins with the monitoring set, if that follows the test set."""
    fewest = fewest_rows(study.test)
    if length := study.card.monitoring.window_days:
        return _well_filled(_of_one_length(sampled, length), sampled, max(fewest, FEWEST_ROWS))
    rows = max(_rows_a_step(study), fewest)
    return _well_filled(_of_one_size(sampled, rows), sampled, max(fewest, rows // 2))


def _of_one_length(sampled: list[Sampled], window: float) -> np.ndarray:
    first, last = min(each.days[0] for each in sampled), max(each.days[-1] for each in sampled)
    step, anchor = max(window / 2, (last - first) / MOST_STEPS), sampled[-1].days[0]
    return anchor + step * np.arange(np.ceil((first - anchor) / step), (last - anchor) // step + 1)


def _of_one_size(sampled: list[Sampled], rows: int) -> np.ndarray:
    inner = [band_starts(days, min(round(len(days) * stands_for / rows), STEPS)) for days, stands_for in sampled]
    return np.unique(np.concatenate([*inner, [each.days[0] for each in sampled]]))


def _well_filled(tried: np.ndarray, sampled: list[Sampled], fewest: int) -> np.ndarray:
    """The starts that leave at least so many rows in each step."""
    total, passed, starts = sum(each.rows_before(np.inf) for each in sampled), 0.0, []
    for start in tried:
        before = sum(each.rows_before(start) for each in sampled)
        if min(before - passed, total - before) >= fewest:
            starts.append(start)
            passed = before
    return np.array(starts)


@memoize
def _rows_a_step(study: Study) -> int:
    rows = max(sum(map(len, with_outcomes(study))) // STEPS, ROWS_A_STEP)
    if not study.traits.has_positive_class or not study.test.has_outcomes:
        return rows
    share = study.test.sample(SEARCH_ROWS).outcomes.actual.mean()
    return max(rows, int(EVENTS_A_STEP / max(min(share, 1 - share), 1e-6)))

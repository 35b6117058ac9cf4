"""Cuts time into steps. A sliding window is two steps long, and moves on by one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from auditor.analyses.banding import band_starts, fewest_rows
from auditor.analyses.drift.periods import Codes, Periods, is_scored
from auditor.analyses.times import date_of, elapsed, is_dated
from auditor.record.sections.drift import Window
from auditor.stats.binning import bin_of
from auditor.stats.metric import Metric
from auditor.study.dataset import Dataset
from auditor.study.facts import moment
from auditor.study.once import once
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


@once
def measured_timeline(study: Study) -> Timeline | None:
    """Over the test set and the later cases whose outcomes are known."""
    sets = with_outcomes(study)
    return timeline(study, Periods(1, dict.fromkeys(sets, WHOLE.codes))) if sets else None


def timeline(study: Study, whole: Periods) -> Timeline | None:
    """None where a set has no time, or where there are too few cases or days for two steps."""
    samples = {dataset: dataset.sample(SEARCH_ROWS) for dataset in whole.codes}
    if any(rows.time is None for rows in samples.values()):
        return None
    seen = {dataset: elapsed(rows)[whole.codes[dataset](rows) >= 0] for dataset, rows in samples.items()}
    seen = {dataset: np.sort(known) for dataset, days in seen.items() if len(known := days[~np.isnan(days)])}
    if not seen or not len(starts := _starts(study, seen, [len(each) / len(samples[each]) for each in seen])):
        return None

    def stepped(chosen: Codes) -> Codes:
        @once
        def step(rows: Rows) -> np.ndarray:
            days = elapsed(rows)
            return np.where((chosen(rows) < 0) | np.isnan(days), -1, bin_of(days, starts))

        return step

    days, is_date = np.sort(np.concatenate(list(seen.values()))), is_dated(samples[next(iter(seen))])
    ends = [each[[0, -1]] for each in np.split(days, np.searchsorted(days, starts))]
    spans = [(_text(first, is_date), _text(last, is_date)) for first, last in ends]
    return Timeline(Periods(len(spans), {dataset: stepped(codes) for dataset, codes in whole.codes.items()}), spans)


def _text(days: float, is_date: bool) -> str:
    return date_of(days) if is_date else moment(days)


def _starts(study: Study, seen: dict[Dataset, np.ndarray], stands_for: list[float]) -> np.ndarray:
    """Where each step after the first begins. One begins with the monitoring set, if that follows the test set."""
    sampled, fewest = list(zip(seen.values(), stands_for, strict=True)), fewest_rows(study.test)
    if length := study.card.monitoring.window_days:
        first, last = min(days[0] for days, _ in sampled), max(days[-1] for days, _ in sampled)
        step, anchor = max(length / 2, (last - first) / MOST_STEPS), sampled[-1][0][0]
        tried = anchor + step * np.arange(np.ceil((first - anchor) / step), (last - anchor) // step + 1)
        fewest = max(fewest, FEWEST_ROWS)
    else:
        rows = max(_rows_a_step(study), fewest)
        inner = [band_starts(days, min(round(len(days) * each / rows), STEPS)) for days, each in sampled]
        tried, fewest = np.unique(np.concatenate([*inner, [days[0] for days, _ in sampled]])), max(fewest, rows // 2)
    total, last_count, starts = sum(len(days) * each for days, each in sampled), 0.0, []
    for start in tried:
        before = sum(np.searchsorted(days, start) * each for days, each in sampled)
        if min(before - last_count, total - before) >= fewest:
            starts.append(start)
            last_count = before
    return np.array(starts)


@once
def _rows_a_step(study: Study) -> int:
    rows = max(sum(map(len, with_outcomes(study))) // STEPS, ROWS_A_STEP)
    if study.task.name != "binary" or not study.test.has_outcomes:
        return rows
    share = study.test.sample(SEARCH_ROWS).outcomes.actual.mean()
    return max(rows, int(EVENTS_A_STEP / max(min(share, 1 - share), 1e-6)))

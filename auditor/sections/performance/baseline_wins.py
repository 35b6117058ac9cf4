"""Horizons and kinds of series in which a baseline forecasts better than the model."""

from typing import NamedTuple

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.measures import describe_size_needed
from auditor.analysis.registry import Inconclusive, NotApplicable, check
from auditor.record.base import side_of
from auditor.record.record import Record
from auditor.record.rows import MODEL, Finding, Measure
from auditor.record.tags import Tag
from auditor.sections.performance.forecasts import forecasts
from auditor.sections.performance.results import ForecastBreakdown, Forecasts, ForecastSlice, PerformanceTag
from auditor.sections.performance.thresholds import EXCESS_ERROR_LIMIT, MIN_SLICE_ROWS
from auditor.stats.significance import ALPHA, holm, rows_for_half_width

KINDS_OF_SERIES = {"demand_pattern", "volume_band"}


class SliceRatio(NamedTuple):
    """The ratio of the model's error to one baseline's, in one slice."""

    breakdown: ForecastBreakdown
    part: ForecastSlice
    baseline: str
    excess: float  # the ratio minus 1
    low: float  # the lower confidence bound of the ratio
    p_value: float

    @property
    def group(self) -> dict[str, str]:
        return {self.breakdown.column: self.part.label}


@check(
    "baseline-wins",
    "Does the model hold its lead at every horizon, and for every kind of series?",
    reads=forecasts,
    limit=EXCESS_ERROR_LIMIT,
    related=[Tag.BASELINE],
    tags=[Tag.GROUP_RESULT, PerformanceTag.FORECAST_SLICES],
    enforces="baselines",
)
def baseline_wins(found: Forecasts, record: Record, limit: float) -> list[Finding]:
    """Compares a forecast with each baseline by horizon, volume, demand pattern and segment.

    A baseline wins where the model's headline error is larger than its own by more than the limit (0.1 is a tenth),
    and by more than chance explains after correcting for all the comparisons. The finding is medium: keep the
    baseline there. It is low when that baseline is better overall too, which `no-better-than-baseline` reports.
    """
    needs.outcomes(record)
    ratios = [
        SliceRatio(breakdown, part, each.baseline, each.value - 1, each.low, each.p_value)
        for breakdown in found.breakdowns
        for part in breakdown.slices
        if part.rows >= MIN_SLICE_ROWS
        for each in part.ratios
        if each.value is not None and each.low is not None and each.p_value is not None
    ]
    if not ratios:
        raise NotApplicable("There are too few series and origins to compare horizons or kinds of series.")
    corrected = holm(np.array([ratio.p_value for ratio in ratios]))
    significant = [ratio for ratio, p_value in zip(ratios, corrected, strict=True) if p_value < ALPHA]
    if any(ratio.excess > limit for ratio in significant):
        return [_finding(record, significant, limit)]
    if uncertain := [ratio for ratio in ratios if ratio.excess > limit]:
        raise Inconclusive(_inconclusive_reason(record, min(uncertain, key=lambda ratio: ratio.p_value)))
    return []


def _finding(record: Record, significant: list[SliceRatio], limit: float) -> Finding:
    """Return one finding for all losses. Breakdowns overlap, so the one with the clearest loss leads."""
    lost, *others = _by_breakdown([ratio for ratio in significant if ratio.excess > limit])
    worst, rival, where = lost[0], _baseline_label(record, lost[0]), _where(record, lost)
    title, message = f"The model loses to {rival} {where}", _evidence_sentence(record, worst)
    is_local = not _loses_overall(record, worst.baseline)
    wins = [each for each in significant if each.baseline == worst.baseline and each.excess < -limit]
    if is_local and wins:
        best = min(
            wins, key=lambda each: ((each.breakdown.kind, each.part.label) != ("volume_band", "high"), each.excess)
        )
        won = _where(record, [best])
        title = f"The model beats {rival} {won}, and loses {where}"
        if {worst.breakdown.kind, best.breakdown.kind} <= KINDS_OF_SERIES:
            title = title.removesuffix(_series_noun(record)) + "ones"
        message += f" {wording.capital(won)} its error is {wording.percent(-best.excess)} smaller."
    if others:
        also = (
            f"to {_baseline_label(record, each[0])} {_where(record, each)}".removeprefix(f"to {rival} ")
            for each in others
        )
        message += f" It also loses {'; '.join(also)}."
    return Finding(
        severity="medium" if is_local else "low",
        title=title,
        message=message,
        advice=f"Keep {rival} {where} until a model beats it there.{_rmse_caveat(record, worst)}",
        columns=list(worst.group),
        group=worst.group,
    )


def _by_breakdown(losses: list[SliceRatio]) -> list[list[SliceRatio]]:
    """Group the losses by breakdown, the clearest first, keeping in each those to its clearest winner."""
    by_column: dict[str, list[SliceRatio]] = {}
    for loss in sorted(losses, key=lambda each: -each.low):
        kept = by_column.setdefault(loss.breakdown.column, [])
        if not kept or kept[0].baseline == loss.baseline:
            kept.append(loss)
    return list(by_column.values())


def _baseline_label(record: Record, ratio: SliceRatio) -> str:
    described = record.sections.performance.baselines
    labels = {baseline.name: baseline.label for baseline in described.baselines} if described else {}
    return labels.get(ratio.baseline, ratio.baseline)


def _where(record: Record, ratios: list[SliceRatio]) -> str:
    """Return a phrase for some slices of one breakdown, such as "on intermittent products"."""
    breakdown = ratios[0].breakdown
    labels = [part.label for part in breakdown.slices if any(part is each.part for each in ratios)]
    if breakdown.kind == "horizon":
        noun = "horizons" if len(labels) > 1 or " " in labels[0] else "horizon"
        return f"at {noun} {wording.listed(_horizon_ranges(labels), most=4)}"
    if breakdown.kind in ("segment", "series"):
        values = wording.listed((f"“{label}”" for label in labels), 3, "or")
        return f"where {record.column_label(breakdown.column)} is {values}"
    suffix = "-volume" * (breakdown.kind == "volume_band")
    kinds = ("new" if label == "no history" else label + suffix for label in labels)
    return f"on {wording.listed(kinds)} {_series_noun(record)}"


def _series_noun(record: Record) -> str:
    return record.card.terms.entities or "series"


def _horizon_ranges(horizons: list[str]) -> list[str]:
    """Merge consecutive horizons, or bands of them, into ranges such as "3 to 6"."""
    runs: list[list[int]] = []
    for label in horizons:
        ends = [int(end) for end in label.split(" to ")]
        if runs and ends[0] == runs[-1][-1] + 1:
            runs[-1] = [runs[-1][0], ends[-1]]
        else:
            runs.append(ends)
    return [" to ".join(map(str, dict.fromkeys(run))) for run in runs]


def _slice_measures(record: Record, metric: str | None, ratio: SliceRatio) -> list[Measure]:
    """Return the metric in the slice, for the model and then for the baseline."""
    rows = (record.measure(metric, subject=name, group=ratio.group) for name in (MODEL, ratio.baseline))
    return [row for row in rows if row]


def _evidence_sentence(record: Record, ratio: SliceRatio) -> str:
    ours, theirs = _slice_measures(record, record.study.headline, ratio)
    size = f"{ratio.part.series:,} series, {record.cases(ours.n)}"
    where = f"{wording.capital(_where(record, [ratio]))} ({size})"
    if ours.value is None:  # withheld
        return f"{where} its {record.label(ours.metric)} is about {wording.percent(ratio.excess)} larger."
    return (
        f"{where} its {record.label(ours.metric)} is {wording.estimate(ours)}, against "
        f"{wording.estimate(theirs)}: an error {wording.percent(ratio.excess)} larger."
    )


def _loses_overall(record: Record, baseline: str) -> bool:
    rows = (row for row in record.comparisons if (row.against, row.metric) == (baseline, record.study.headline))
    return any(side_of(row) > 0 for row in rows)


def _rmse_caveat(record: Record, ratio: SliceRatio) -> str:
    """Return a warning if the model wins on RMSE: absolute errors reward forecasting the median, often zero."""
    errors = [row.value for row in _slice_measures(record, "rmse", ratio) if row.value is not None]
    caveat = " If rare, large misses cost most, compare again: the model’s squared error is the smaller."
    return caveat if len(errors) == 2 and errors[0] < errors[1] else ""


def _inconclusive_reason(record: Record, ratio: SliceRatio) -> str:
    margin = 2 * (ratio.excess + 1 - ratio.low)  # Holm's correction about doubles the margin of error
    needed = rows_for_half_width(record.study.sets["test"].rows, margin, ratio.excess)
    more = "" if needed is None else f" About {describe_size_needed(record, needed)} would settle it."
    return (
        f"{wording.capital(_where(record, [ratio]))} the error is {wording.percent(ratio.excess)} larger than that "
        f"of {_baseline_label(record, ratio)}, which may be chance.{more}"
    )

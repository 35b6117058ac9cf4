"""A forecast against its baselines by horizon, by kind of series and by segment."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np

from auditor.analysis import needs
from auditor.analysis.measures import interval, measures
from auditor.analysis.registry import Evidence, analysis
from auditor.record.rows import Measure
from auditor.sections.performance.results import ErrorRatio, ForecastBreakdown, ForecastDesign, Forecasts, ForecastSlice
from auditor.stats.contrasts import pool_into
from auditor.stats.merging import Distinct
from auditor.stats.metric import POSITIVE
from auditor.study.baselines import baselines_of
from auditor.study.groups import Grouping
from auditor.study.memoize import memoize
from auditor.study.privacy import Disclosure, is_private_series
from auditor.study.rows import Rows
from auditor.study.study import Study
from auditor.tasks.forecast import Forecast

MAX_HORIZONS = 52  # more are banded
MAX_SLICES = 30  # of a segment, or series; the subgroups section and `by_series` take those with more
BASELINE_METRICS = ("mase", "wape", "mae", "rmse")
MODEL_METRICS = (*BASELINE_METRICS, "mean_error", "mean_prediction", "interval_coverage", "interval_width")


def forecast_task(study: Study) -> Forecast:
    """Return the study's task, or raise NotApplicable if it has no series."""
    needs.trait(study, study.traits.has_series)
    return cast(Forecast, study.task)


@analysis("performance.forecasts", "Forecast errors by horizon and kind of series")
def forecasts(study: Study) -> Evidence[Forecasts]:
    design = design_of(study)
    if study.headline is None:
        return Evidence(Forecasts(design=design))
    found = [_breakdown(study, kind, grouping) for kind, grouping in _groupings(study) if grouping.size > 1]
    part = Forecasts(design=design, breakdowns=[breakdown for breakdown, _ in found])
    return Evidence(part, [row for _, rows in found for row in rows])


@memoize
def design_of(study: Study) -> ForecastDesign:
    """Count the series, origins and horizons of the test set."""
    task, origin = forecast_task(study), study.card.columns.origin

    def count_partition(rows: Rows) -> dict[str, Any]:
        # A series is never in two partitions, so the partitions' counts add up.
        extra = rows.outcomes.extra
        is_scaled = ~np.isnan(extra.get("scale", np.full(len(rows), np.nan)))
        return {
            "series": len(Distinct.of(extra["series"])),
            "scaled": len(Distinct.of(extra["series"][is_scaled])),
            "without_history": int((~extra["has_history"]).sum()),
            "origins": dict.fromkeys(rows.labels(origin).categories, 1) if origin else {},
            "horizons": Distinct.of(extra["horizon"]),
        }

    counted = study.test.fold(count_partition)
    return ForecastDesign(
        series=counted["series"],
        series_unscaled=counted["series"] - counted["scaled"],
        rows_without_history=counted["without_history"],
        origins=len(counted["origins"]) or None,
        horizons=(int(counted["horizons"].values[0]), int(counted["horizons"].values[-1])),
        period=task.frequency.calendar.period,
        season=task.frequency.season,
        resamples_time=task.resamples_time,
    )


def _groupings(study: Study) -> Iterator[tuple[Any, Grouping]]:
    """Yield each kind of breakdown with its grouping of the test rows."""
    task, named = forecast_task(study), study.card.columns
    yield from ((kind, study.grouping(column)) for kind, column in task.derived.items() if kind != "horizon")
    if named.series in task.breakdowns and design_of(study).series <= MAX_SLICES:
        grouping = study.grouping(str(named.series))
        yield "series", replace(grouping, disclosure=np.full(grouping.size, Disclosure.SHOWN))
    segments = (study.grouping(column) for column in named.segments if column not in task.breakdowns)
    yield from (("segment", grouping) for grouping in segments if grouping.size <= MAX_SLICES)
    yield "horizon", _horizons(study, task.derived["horizon"])


def _horizons(study: Study, column: str) -> Grouping:
    """Group the rows by horizon, in bands of equal width where there are more than MAX_HORIZONS."""
    first, last = design_of(study).horizons
    if (width := -(-(last - first + 1) // MAX_HORIZONS)) == 1:
        return study.grouping(column)
    starts = np.arange(first, last + 1, width)

    def band(rows: Rows) -> np.ndarray:
        return (rows.outcomes.extra["horizon"] - first) // width

    counts = study.test.fold(lambda rows: np.bincount(band(rows), minlength=len(starts)))
    used = np.flatnonzero(counts)
    groups = [{column: f"{start} to {min(start + width - 1, last)}"} for start in starts[used]]
    shown = np.full(len(used), Disclosure.SHOWN)
    return Grouping(len(used), lambda rows: np.searchsorted(used, band(rows)), (column,), groups, counts[used], shown)


def _breakdown(study: Study, kind: Any, grouping: Grouping) -> tuple[ForecastBreakdown, list[Measure]]:
    """Return the error ratios in each group, and the group's measures for the model and every baseline."""
    headline, cases = needs.headline(study), study.test.example.cases
    metrics, shared = (study.task.measurable(cases, names) for names in (MODEL_METRICS, BASELINE_METRICS))
    if is_private_series(
        study.test, grouping.columns[0]
    ):  # other metrics would disclose the size of one person's outcomes
        metrics = shared = [headline]
    ours = study.test.tally(metrics, grouping)
    rows, ratios = measures(ours, metrics, grouping, paired=[headline]), {}
    for rival in baselines_of(study):
        theirs = study.test.tally(shared, grouping, rival.view)
        rows += measures(theirs, shared, grouping, subject=rival.name)
        own, other = (pool_into(sums, grouping.host).measure(headline).draws for sums in (ours, theirs))
        ratios[rival.name] = ours.estimate(own / other, POSITIVE)

    def ratios_in(index: int) -> list[ErrorRatio]:
        """Return a group's ratios. They are rounded if it is withheld only to protect another group."""
        how = Disclosure.ROUNDED if grouping.disclosure[index] else Disclosure.SHOWN
        return [
            ErrorRatio(baseline=name, p_value=ratio[index].p_value(1)[0], **interval(ratio, index, how).model_dump())
            for name, ratio in ratios.items()
            if not grouping.is_too_small[index]
        ]

    column, series = grouping.columns[0], _count_series(study, grouping)
    slices = [
        ForecastSlice(label=group[column], rows=grouping.rows[index], series=series[index], ratios=ratios_in(index))
        for index, group in enumerate(grouping.groups)
    ]
    return ForecastBreakdown(kind=kind, column=column, slices=slices), rows


def _count_series(study: Study, grouping: Grouping) -> np.ndarray:
    """Count the distinct series in each group."""

    def count(rows: Rows) -> np.ndarray:
        pairs = Distinct.of(rows.outcomes.extra["series"] * grouping.size + grouping.codes(rows))
        return np.bincount(pairs.values % grouping.size, minlength=grouping.size)

    return study.test.fold(count)

"""A forecast against its baselines: by horizon, kind of series and segment, series by series, and over time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from auditor.analysis import needs
from auditor.analysis.curves import CurveFamily
from auditor.analysis.measures import interval, measures
from auditor.analysis.registry import Evidence, NotApplicable, analysis
from auditor.record.rows import MODEL, Curve, Measure
from auditor.sections.performance.results import (
    BySeries,
    ErrorRatio,
    ForecastBreakdown,
    ForecastDesign,
    Forecasts,
    ForecastSlice,
    SeriesResult,
)
from auditor.stats.contrasts import pool_into
from auditor.stats.merging import Distinct
from auditor.stats.metric import POSITIVE
from auditor.study.baselines import BaselinePredictor, baselines_of
from auditor.study.groups import Grouping
from auditor.study.memoize import memoize
from auditor.study.privacy import Disclosure, is_private_series, pseudonyms
from auditor.study.rows import Rows
from auditor.study.study import Study
from auditor.tasks.forecast import Forecast

MAX_HORIZONS = 52  # more are banded
MAX_SLICES = 30  # of a segment, or series; the subgroups section and `by_series` take those with more
BASELINE_METRICS = ("mase", "wape", "mae", "rmse")
MODEL_METRICS = (*BASELINE_METRICS, "mean_error", "mean_prediction", "interval_coverage", "interval_width")
WORST_SERIES = 5
MAX_POINTS = 120
RATIO_EDGES = 2 ** np.linspace(-2, 2, 25)  # the outer bins take all beyond them
RATIOS = CurveFamily(
    "series_ratios", "Error against the best baseline, by series", "Model’s error ÷ baseline’s", "Share of series"
)


def _forecast_task(study: Study) -> Forecast:
    """Return the study's task, or raise NotApplicable if it has no series."""
    needs.trait(study, study.traits.has_series)
    return cast(Forecast, study.task)


@analysis("performance.forecasts", "Forecast errors by horizon and kind of series")
def forecasts(study: Study) -> Evidence[Forecasts]:
    design = _design_of(study)
    if study.headline is None:
        return Evidence(Forecasts(design=design))
    found = [_breakdown(study, kind, grouping) for kind, grouping in _groupings(study) if grouping.size > 1]
    part = Forecasts(design=design, breakdowns=[breakdown for breakdown, _ in found])
    return Evidence(part, [row for _, rows in found for row in rows])


@memoize
def _design_of(study: Study) -> ForecastDesign:
    """Count the series, origins and horizons of the test set."""
    task, origin = _forecast_task(study), study.card.columns.origin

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
    task, named = _forecast_task(study), study.card.columns
    yield from ((kind, study.grouping(column)) for kind, column in task.derived.items() if kind != "horizon")
    if named.series in task.breakdowns and _design_of(study).series <= MAX_SLICES:
        grouping = study.grouping(str(named.series))
        yield "series", replace(grouping, disclosure=np.full(grouping.size, Disclosure.SHOWN))
    segments = (study.grouping(column) for column in named.segments if column not in task.breakdowns)
    yield from (("segment", grouping) for grouping in segments if grouping.size <= MAX_SLICES)
    yield "horizon", _horizons(study, task.derived["horizon"])


def _horizons(study: Study, column: str) -> Grouping:
    """Group the rows by horizon, in bands of equal width where there are more than MAX_HORIZONS."""
    first, last = _design_of(study).horizons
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
    column = grouping.columns[0]
    if is_private_series(study.test, column):
        metrics = shared = [headline]  # other metrics would disclose the size of one person's outcomes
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

    series = _count_series(study, grouping)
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


@memoize
def _best_baseline(study: Study) -> BaselinePredictor:
    """Return the baseline with the lowest headline error on the test set."""
    headline = needs.headline(study)
    return min(
        baselines_of(study), key=lambda rival: study.test.tally([headline], view=rival.view).measure(headline).value[0]
    )


@analysis("performance.by_series", "Forecast errors by series")
def by_series(study: Study) -> Evidence[BySeries]:
    """Count the series in which the model beats its best baseline, and list those where it trails most."""
    task, column = _forecast_task(study), study.card.columns.series
    if column is None or _design_of(study).series == 1:
        raise NotApplicable("There is one series.")
    best, errors = _best_baseline(study).name, _errors_by_series(study)
    pair = errors[["rows", MODEL, best]].set_axis(["rows", MODEL, "baseline"], axis=1)
    excess = (pair[MODEL] - pair["baseline"]).mask(np.isclose(pair[MODEL], pair["baseline"]), 0)
    worst = pair.loc[excess[excess > 0].nlargest(WORST_SERIES).index]
    worst = worst.assign(name=_display_names(study, _series_attributes(study, worst.index, [column])[column]))
    part = BySeries(
        baseline=best,
        compared=len(pair),
        won=(excess < 0).sum(),
        lost=(excess > 0).sum(),
        worst=[SeriesResult.model_validate(row) for row in worst.to_dict("records")],
    )
    kinds = [column, *(name for kind, name in task.derived.items() if kind != "horizon")]

    def every_series() -> pd.DataFrame:
        described = _series_attributes(study, errors.index, kinds)
        return pd.concat([described, _display_names(study, described[column]).rename("in the dossier"), errors], axis=1)

    return Evidence(part, curves=[_ratio_histogram(pair)], workpapers={"series": every_series})


def _display_names(study: Study, names: pd.Series) -> pd.Series:
    """Return the names that the documents print: pseudonyms, where the series are people."""
    is_private = is_private_series(study.test, study.card.columns.series)
    return pd.Series(pseudonyms(study.test, names), names.index) if is_private else names


def _errors_by_series(study: Study) -> pd.DataFrame:
    """Return a row for each series: its number of forecasts, and the headline error of the model and each baseline."""
    task, rivals = _forecast_task(study), baselines_of(study)
    size = len(task.series)

    def totals(rows: Rows) -> np.ndarray:
        cases = rows.cases
        weight = cases.weights * ~np.isnan(cases.extra.get("scale", 1.0))
        losses = (weight * task.loss(each) for each in (cases, *(rival.view(rows) for rival in rivals)))
        return np.array([np.bincount(cases.extra["series"], values, size) for values in (None, weight, *losses)])

    rows, weight, *losses = study.test.fold(totals)
    errors = pd.DataFrame(np.transpose(losses / weight), columns=[MODEL, *(rival.name for rival in rivals)])
    return errors.assign(rows=rows.astype(int)).dropna()


def _series_attributes(study: Study, series: pd.Index, columns: list[str]) -> pd.DataFrame:
    """Return the values of these columns in the first row of each series."""

    def first_rows(rows: Rows) -> list[pd.DataFrame]:
        codes = pd.Index(rows.outcomes.extra["series"])
        first = rows.take(codes.isin(series) & ~codes.duplicated())
        labels = pd.DataFrame({name: first.labels(name) for name in columns}, first.outcomes.extra["series"])
        return [labels.astype(object)]

    return pd.concat(study.test.fold(first_rows)).groupby(level=0).first().loc[series]


def _ratio_histogram(errors: pd.DataFrame) -> Curve:
    """Return a histogram, over the series, of the model's error divided by the baseline's."""
    ratios = (errors[MODEL] / errors["baseline"]).fillna(1).clip(RATIO_EDGES[0], RATIO_EDGES[-1])
    return RATIOS.line(np.sqrt(RATIO_EDGES[:-1] * RATIO_EDGES[1:]), np.histogram(ratios, RATIO_EDGES)[0] / len(ratios))


@analysis("performance.forecast_path", "Forecasts and outcomes over time")
def forecast_path(study: Study) -> Evidence[None]:
    """Average the outcomes and forecasts over all series, by horizon or, in a back-test, by time."""
    times, design, rival = _forecast_task(study).tested_times, _design_of(study), _best_baseline(study)
    periods = len(times) if design.origins else design.horizons[1]
    width = -(-periods // MAX_POINTS)

    def totals(rows: Rows) -> np.ndarray:
        cases = rows.cases
        place = np.searchsorted(times, rows.times) if design.origins else cases.extra["horizon"] - 1
        summed = (1, place + 1, cases.actual, cases.predicted, rival.view(rows).predicted)
        return np.array([np.bincount(place // width, cases.weights * values, MAX_POINTS) for values in summed])

    weight, *sums = study.test.fold(totals)
    x, *lines = (np.array(sums)[:, weight > 0] / weight[weight > 0]).tolist()
    x_label = f"{design.period}s {'into the test' if design.origins else 'ahead'}".capitalize()
    y_label = "Mean over the series" if design.series > 1 else "Value"
    plot = CurveFamily("forecast_path", "Forecast and outcome", x_label, y_label)
    curves = [plot.line(x, y, label=label) for label, y in zip(("actual", MODEL, rival.name), lines, strict=True)]
    return Evidence(None, curves=curves)

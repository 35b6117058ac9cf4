"""A forecast against its best baseline, series by series and period by period."""

import numpy as np
import pandas as pd

from auditor.analysis import needs
from auditor.analysis.curves import CurveFamily
from auditor.analysis.registry import Evidence, NotApplicable, analysis
from auditor.record.rows import MODEL, Curve
from auditor.sections.performance.forecast_breakdowns import design_of, forecast_task
from auditor.sections.performance.results import BySeries, SeriesResult
from auditor.study.baselines import BaselinePredictor, baselines_of
from auditor.study.memoize import memoize
from auditor.study.privacy import is_private_series, pseudonyms
from auditor.study.rows import Rows
from auditor.study.study import Study

WORST_SERIES = 5
MAX_POINTS = 120
RATIO_EDGES = 2 ** np.linspace(-2, 2, 25)  # the outer bins take all beyond them
RATIOS = CurveFamily(
    "series_ratios", "Error against the best baseline, by series", "Model’s error ÷ baseline’s", "Share of series"
)


@memoize
def best_baseline(study: Study) -> BaselinePredictor:
    """Return the baseline with the lowest headline error on the test set."""
    headline = needs.headline(study)
    return min(
        baselines_of(study), key=lambda rival: study.test.tally([headline], view=rival.view).measure(headline).value[0]
    )


@analysis("performance.by_series", "Forecast errors by series")
def by_series(study: Study) -> Evidence[BySeries]:
    """Count the series in which the model beats its best baseline, and list those where it trails most."""
    task, column = forecast_task(study), study.card.columns.series
    if column is None or design_of(study).series == 1:
        raise NotApplicable("There is one series.")
    best, errors = best_baseline(study).name, _errors_by_series(study)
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
    task, rivals = forecast_task(study), baselines_of(study)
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
        return [pd.DataFrame({name: first.labels(name) for name in columns}, first.outcomes.extra["series"], dtype=str)]

    return pd.concat(study.test.fold(first_rows)).groupby(level=0).first().loc[series]


def _ratio_histogram(errors: pd.DataFrame) -> Curve:
    """Return a histogram, over the series, of the model's error divided by the baseline's."""
    ratios = (errors[MODEL] / errors["baseline"]).fillna(1).clip(RATIO_EDGES[0], RATIO_EDGES[-1])
    return RATIOS.line(np.sqrt(RATIO_EDGES[:-1] * RATIO_EDGES[1:]), np.histogram(ratios, RATIO_EDGES)[0] / len(ratios))


@analysis("performance.forecast_path", "Forecasts and outcomes over time")
def forecast_path(study: Study) -> Evidence[None]:
    """Average the outcomes and forecasts over all series, by horizon or, in a back-test, by time."""
    times, design, rival = forecast_task(study).tested_times, design_of(study), best_baseline(study)
    periods = len(times) if design.origins else design.horizons[1]
    width = -(-periods // MAX_POINTS)

    def totals(rows: Rows) -> np.ndarray:
        cases = rows.cases
        place = np.searchsorted(times, rows.time) if design.origins else cases.extra["horizon"] - 1
        summed = (1, place + 1, cases.actual, cases.predicted, rival.view(rows).predicted)
        return np.array([np.bincount(place // width, cases.weights * values, MAX_POINTS) for values in summed])

    weight, *sums = study.test.fold(totals)
    x, *lines = (np.array(sums)[:, weight > 0] / weight[weight > 0]).tolist()
    x_label = f"{design.period}s {'into the test' if design.origins else 'ahead'}".capitalize()
    plot = CurveFamily(
        "forecast_path", "Forecast and outcome", x_label, "Mean over the series" if design.series > 1 else "Value"
    )
    curves = [plot.line(x, y, label=label) for label, y in zip(("actual", MODEL, rival.name), lines, strict=True)]
    return Evidence(None, curves=curves)

"""A forecast against its best baseline, series by series and period by period."""

import numpy as np
import pandas as pd

from auditor.analyses import needs
from auditor.analyses.performance.forecast_breakdowns import design_of, forecast_task
from auditor.analyses.registry import Evidence, NotApplicable, analysis
from auditor.record.rows import MODEL, Curve
from auditor.record.sections.performance import BySeries, SeriesResult
from auditor.study.baselines import Baseline, baselines_of
from auditor.study.once import once
from auditor.study.rows import Rows
from auditor.study.study import Study

WORST = 5
MOST_POINTS = 120
RATIO_EDGES = 2 ** np.linspace(-2, 2, 25)  # the outer bins take all beyond them


@once
def best_baseline(study: Study) -> Baseline:
    headline = needs.headline(study)
    return min(
        baselines_of(study), key=lambda rival: study.test.tally([headline], view=rival.view).measure(headline).value[0]
    )


@analysis("Forecast errors by series")
def by_series(study: Study) -> Evidence[BySeries]:
    task, column = forecast_task(study), study.card.columns.series
    if column is None or design_of(study).series == 1:
        raise NotApplicable("There is one series.")
    rival, size = best_baseline(study), int(task.history.series[-1]) + 1

    def totals(rows: Rows) -> np.ndarray:
        cases = rows.cases
        weight = cases.weights * ~np.isnan(cases.extra.get("scale", 1.0))
        summed = (None, weight, weight * task.loss(cases), weight * task.loss(rival.view(rows)))
        return np.array([np.bincount(cases.extra["series"], values, size) for values in summed])

    rows, weight, *losses = study.test.fold(totals)
    errors = pd.DataFrame({"rows": rows.astype(int), "model": losses[0] / weight, "baseline": losses[1] / weight})
    excess = (errors["model"] - errors["baseline"]).mask(np.isclose(errors["model"], errors["baseline"]), 0).dropna()
    errors = errors.loc[excess.sort_values(ascending=False, kind="stable").index]

    def named(chosen: pd.DataFrame) -> pd.DataFrame:
        return chosen.set_axis(_names(study, column, chosen.index.to_numpy())).rename_axis("name").reset_index()

    worst = errors.head(min(WORST, (excess > 0).sum()) * (column in task.breakdowns))
    part = BySeries(
        baseline=rival.name,
        compared=len(errors),
        won=(excess < 0).sum(),
        lost=(excess > 0).sum(),
        worst=[SeriesResult.model_validate(row) for row in named(worst).to_dict("records")],
    )
    return Evidence(part, curves=[_ratios(errors)], workpapers={"baseline-wins": lambda: named(errors)})


def _names(study: Study, column: str, series: np.ndarray) -> list[str]:
    def first_rows(rows: Rows) -> list[pd.Series]:
        codes = pd.Index(rows.outcomes.extra["series"])
        chosen = codes.isin(series) & ~codes.duplicated()
        return [pd.Series(rows.take(chosen).labels(column).astype(str), codes[chosen])]

    return pd.concat(study.test.fold(first_rows)).groupby(level=0).first()[series].tolist()


def _ratios(errors: pd.DataFrame) -> Curve:
    ratios = (errors["model"] / errors["baseline"]).fillna(1).clip(RATIO_EDGES[0], RATIO_EDGES[-1])
    return Curve(
        name="series_ratios",
        title="Error against the best baseline, by series",
        x_label="Model’s error ÷ baseline’s",
        y_label="Share of series",
        x=np.sqrt(RATIO_EDGES[:-1] * RATIO_EDGES[1:]).tolist(),
        y=(np.histogram(ratios, RATIO_EDGES)[0] / len(ratios)).tolist(),
    )


@analysis("Forecasts and outcomes over time")
def forecast_path(study: Study) -> Evidence[None]:
    """Means over the series, which line up by horizon or, in a back-test, by time."""
    times, design, rival = forecast_task(study).tested_times, design_of(study), best_baseline(study)
    periods = len(times) if design.origins else design.horizons[1]
    width = -(-periods // MOST_POINTS)

    def totals(rows: Rows) -> np.ndarray:
        cases = rows.cases
        place = np.searchsorted(times, rows.time) if design.origins else cases.extra["horizon"] - 1
        summed = (1, place + 1, cases.actual, cases.predicted, rival.view(rows).predicted)
        return np.array([np.bincount(place // width, cases.weights * values, MOST_POINTS) for values in summed])

    weight, *sums = study.test.fold(totals)
    x, *lines = (np.array(sums)[:, weight > 0] / weight[weight > 0]).tolist()
    labels = {
        "title": "Forecast and outcome",
        "x_label": f"{design.period}s {'into the test' if design.origins else 'ahead'}".capitalize(),
        "y_label": "Mean over the series" if design.series > 1 else "Value",
    }
    curves = [
        Curve.model_validate({"name": "forecast_path", "label": label, "x": x, "y": y} | labels)
        for label, y in zip(("actual", MODEL, rival.name), lines, strict=True)
    ]
    return Evidence(None, curves=curves)

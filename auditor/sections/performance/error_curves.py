"""Predicted against actual numbers, and the distribution of the errors."""

import numpy as np

from auditor.analysis import needs
from auditor.analysis.curves import Plot
from auditor.analysis.histograms import densities, even_edges
from auditor.analysis.registry import Evidence, analysis
from auditor.record.rows import Curve
from auditor.stats.metrics.regression import error
from auditor.study.privacy import shared_range
from auditor.study.rows import Rows
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

BANDS = 20
FEWEST_IN_A_BAND = 20
QUANTILES = (0.1, 0.5, 0.9)
RESIDUALS = Plot("residuals", "Errors", "Actual minus predicted", "Share of cases")
PREDICTED_ACTUAL = Plot("predicted_actual", "Predicted against actual", "Predicted", "Actual")


@analysis("performance.error_curves", "Predicted against actual")
def error_curves(study: Study) -> Evidence[None]:
    needs.trait(study, study.traits.predicts_amounts)
    needs.cases(study, "actual")
    sample = study.test.sample(SEARCH_ROWS)
    errors = error(sample.cases)
    edges = even_edges(errors.clip(*shared_range(study.test, sample, errors)))
    (shares,) = densities(study.test, edges, lambda rows: error(rows.cases))
    return Evidence(None, curves=[*_predicted_actual(study, sample), RESIDUALS.histogram(edges, shares)])


def _predicted_actual(study: Study, sample: Rows) -> list[Curve]:
    """Percentiles by band of prediction, in place of a scatter plot of people."""
    cases = sample.cases
    if (count := min(BANDS, len(cases) // FEWEST_IN_A_BAND)) < 2:
        return []
    bands = [cases.take(rows) for rows in np.array_split(np.lexsort((cases.bucket, cases.predicted)), count)]
    percentiles = np.array(
        [np.quantile(band.actual, QUANTILES, weights=band.weights, method="inverted_cdf") for band in bands]
    )
    low, middle, high = percentiles.clip(*shared_range(study.test, sample, cases.actual)).T
    x = [np.average(band.predicted, weights=band.weights) for band in bands]
    return [PREDICTED_ACTUAL.line(x, middle, low=low, high=high)]

"""Whether predicted numbers are right on average, at every level of the prediction."""

import numpy as np

from auditor import wording
from auditor.analyses import needs
from auditor.analyses.calibration.diagram import BANDS, diagram, in_bands, smooth_line
from auditor.analyses.calibration.tested import p_outside
from auditor.analyses.measures import measures
from auditor.analyses.overall import overall_sums
from auditor.analyses.registry import Evidence, Inconclusive, analysis, check
from auditor.record.record import Record
from auditor.record.rows import MODEL, Finding
from auditor.record.sections.calibration import Diagram, Means
from auditor.stats.cases import Cases
from auditor.stats.metric import ROWS, Terms, metric
from auditor.stats.metrics.binary import EVENTS
from auditor.stats.metrics.regression import ACTUAL, ACTUAL_SQUARED, mean_error, rmse
from auditor.stats.significance import EVIDENCE, holm
from auditor.study.rows import Rows
from auditor.study.study import Study

NEGLIGIBLE = 0.1  # of the outcomes' standard deviation


@metric("mean outcome")
def _mean_outcome(s: Terms) -> np.ndarray:
    """The bands' predictions are taken as fixed, so only the errors are resampled."""
    errors = mean_error(s)
    return errors - errors[0] + s[EVENTS][0] / s[ROWS][0]


def _predictions(rows: Rows) -> Cases:
    return rows.cases.replace(score=rows.cases.predicted)


@analysis("Observed against predicted means")
def means(study: Study) -> Evidence[Means]:
    needs.task(study, "regression", "forecast")
    needs.cases(study, "actual")
    overall = overall_sums(study)
    variance = overall.mean(ACTUAL_SQUARED)[0] - overall.mean(ACTUAL)[0] ** 2
    bands = in_bands(study, _predictions, BANDS, _mean_outcome)
    found = Means(
        diagram=Diagram(label=MODEL, **diagram(study, _predictions, bands, _mean_outcome)),
        rmse=overall.measure(rmse).value[0],
        spread=np.sqrt(max(variance, 0)),
    )
    rows = measures(overall, [mean_error], paired=[mean_error])
    return Evidence(found, rows, smooth_line(study, _predictions, MODEL))


@check(
    "biased-predictions",
    "Are predictions right on average, low and high alike?",
    reads=means,
    limit=0.5,
    related=("residual-pattern",),
)
def biased_predictions(found: Means, record: Record, limit: float) -> list[Finding]:
    """Compares the mean outcome with the mean prediction in ten bands of the prediction.

    The finding is medium when a band is shown to be off, and the gaps come to more than the limit times the root mean
    squared error: at the default of 0.5, a correction would remove a quarter of the squared error. Gaps under a tenth
    of the outcomes' standard deviation are ignored.
    """
    bands, confidence = found.diagram.bands, record.provenance.confidence
    predicted, observed = np.array([(band.predicted, band.observed.value) for band in bands], float).T
    gaps, material = observed - predicted, max(limit * (found.rmse or 0), NEGLIGIBLE * (found.spread or 0))
    unsettled = Inconclusive(f"A material bias is neither shown nor ruled out. Test on more {record.study.unit}.")
    if not np.sqrt(np.average(gaps**2, weights=[band.n for band in bands])) > material:
        if not np.median(np.array([band.observed.high for band in bands], float) - observed) <= material:
            raise unsettled
        return []
    p_values = [
        p_outside(band.observed, centre - material / 2, centre + material / 2, confidence)
        for band, centre in zip(bands, predicted, strict=True)
    ]
    if not (shown := holm(np.array(p_values)) < EVIDENCE).any():
        raise unsettled
    worst = bands[int(np.argmax(np.abs(gaps) * shown))]
    state = "low" if (gaps[shown] > 0).all() else "high" if (gaps[shown] < 0).all() else "high in places, low in others"
    return [
        Finding(
            severity="medium",
            title=f"Predictions are too {state}",
            message=f"For {worst.n:,} {record.terms.cases} predicted at about {wording.number(worst.predicted)}, the "
            f"mean outcome was {wording.estimate(worst.observed)}. Errors of one sign do not cancel in a total.",
            advice="Correct the predictions on recent cases, or retrain, before adding them up or planning from them.",
        )
    ]

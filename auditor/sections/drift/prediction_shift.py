"""Compares the model's output between sets, and checks for a shift in the monitoring set."""

import numpy as np
import pandas as pd

from auditor.analysis.registry import Evidence, Inconclusive, NotApplicable, NotAssessed, analysis, check
from auditor.analysis.scored_sets import is_scored
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.drift.distributions import CategoryBins, NumericBins, measure_shift
from auditor.sections.drift.periods import dataset_pairs, rows_with_predictions
from auditor.sections.drift.results import DistributionShift, DriftTag, PredictionShift
from auditor.study.dataset import Dataset
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study
from auditor.wording import exact, number


def output_bins(study: Study, reference: Dataset, later: Dataset) -> NumericBins | CategoryBins:
    """Return the bins of the score, or of the predicted class where there is no single score."""
    classes, signal = list(study.task.classes), study.task.signal

    def predicted_class(rows: Rows) -> pd.Categorical:
        return pd.Categorical.from_codes(np.nan_to_num(rows.cases.predicted, nan=-1).astype(np.intp), pd.Index(classes))

    if study.traits.has_output_per_class or (study.traits.has_classes and not reference.example.cases.has("score")):
        return CategoryBins.of(predicted_class, reference, later, classes)
    return NumericBins.of(lambda rows: signal(rows.cases), reference, later)


@memoize
def output_shift(study: Study, reference: Dataset, later: Dataset) -> DistributionShift:
    bins = output_bins(study, reference, later)
    return measure_shift(bins, rows_with_predictions(study, reference), rows_with_predictions(study, later))


@analysis("drift.predictions", "Shifts in the predictions")
def predictions(study: Study) -> Evidence[list[PredictionShift]]:
    scored = [pair for pair in dataset_pairs(study) if all(map(is_scored, pair))]
    return Evidence(
        [PredictionShift(reference=a.role, later=b.role, shift=output_shift(study, a, b)) for a, b in scored]
    )


@check(
    "prediction-shift",
    "Are later predictions like the tested ones?",
    reads=predictions,
    limit=0.25,
    tags=[DriftTag.PREDICTIONS],
)
def prediction_shift(found: list[PredictionShift], record: Record, limit: float) -> list[Finding]:
    """Compares the model's output between the test and the monitoring set. It needs no features and no outcomes.

    The limit is a population stability index (PSI), as for `covariate-shift`, and the finding is medium. The training
    set is not judged, since many sound models are surer of the rows that they were fitted on. Nor are forecasts,
    which follow trends and seasons by design.
    """
    shift = next((each.shift for each in found if each.later == "monitoring"), None)
    if record.traits.has_series:
        raise NotApplicable("A forecast is expected to move with time.")
    if shift is None:
        raise NotAssessed("There are no later predictions. Give `data.monitoring`.")
    if not shift.is_past(limit):
        if not shift.is_within(limit):
            raise Inconclusive(f"A shift is neither shown nor ruled out. More later {record.terms.cases} would tell.")
        return []
    return [
        Finding(
            severity="medium",
            title="In the monitoring data, the predictions have shifted since the test",
            message=f"The model's output {shift.movement} (PSI {number(shift.psi.value, 2)}; the "
            f"limit is {exact(limit)}). Whatever was planned on the tested numbers, such as a workload, may be off.",
            advice="Look for the inputs that moved, and measure the model again on recent outcomes.",
            dataset="monitoring",
        )
    ]

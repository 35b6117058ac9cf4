"""The sets on which the model can be measured, and their sums, which are computed once for all sections."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from auditor.analysis.banding import min_disclosable_rows
from auditor.analysis.measures import comparison_metric
from auditor.errors import InputError, ModelError
from auditor.stats.cases import Cases
from auditor.stats.metric import Metric
from auditor.stats.metrics.multiclass import of_class
from auditor.stats.sums import ResampledSums
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study

NO_TRAINING_RESULT = "The training set cannot be scored. Give `model.path`, or stored predictions in `data.train`."
HALVES_SALT = 5


@memoize
def is_scored(dataset: Dataset) -> bool:
    """Return whether a set has predictions. A model may reject later rows, as for an unseen category."""
    try:
        return dataset.has_predictions and dataset.fold(lambda rows: len(rows.cases)) > 0
    except InputError:
        return False


def labelled_monitoring(study: Study, *parts: str) -> Dataset | None:
    """Return the monitoring set if it has outcomes, these parts of the cases, and enough rows to show results."""
    found = study.sets.get("monitoring")
    if found is None or not (found.has_outcomes and is_scored(found)) or len(found) < min_disclosable_rows(found):
        return None
    return found if found.example.cases.has(*parts) else None


@memoize
def overall_sums(study: Study) -> ResampledSums:
    """Return the test set's sums for `study.metrics` and for the one-against-rest metrics of each class."""
    of_classes = (own for index in range(len(study.task.classes)) for own in metrics_of_class(study, index).values())
    return study.test.tally([*study.metrics, *of_classes])


def metrics_of_class(study: Study, index: int) -> dict[Metric, Metric]:
    """Map each binary metric that can be measured to its one-against-rest form for a class."""
    cases = study.test.example.cases
    return {each: own for each in study.task.class_metrics if not (own := of_class(each, index)).lacks(cases)}


def metrics_of_set(study: Study, role: str) -> list[Metric]:
    """Return the key metrics, and the one for comparing sets, that this set can be measured on."""
    cases = study.sets[role].example.cases
    metrics = dict.fromkeys([*study.key_metrics, comparison_metric(study)])
    return [metric for metric in metrics if metric and not metric.lacks(cases)]


@memoize
def sums_of_set(study: Study, role: str) -> ResampledSums | None:
    """Return a set's sums for its key metrics; None if it cannot be scored."""
    dataset = study.sets.get(role)
    if not (dataset and dataset.has_predictions and dataset.has_outcomes):
        return None
    try:
        return dataset.tally(wanted) if comparison_metric(study) in (wanted := metrics_of_set(study, role)) else None
    except ModelError:
        return None


@dataclass(frozen=True, eq=False)
class Holdout:
    source: Literal["validation", "half"]
    cases: Cases  # to choose on
    measured: Callable[[Rows], np.ndarray]  # mask of the test rows that took no part in the choice


@memoize
def _is_measured(rows: Rows) -> np.ndarray:
    return rows.folds(2, HALVES_SALT) == 1


def scored_validation(study: Study, *parts: str) -> Dataset | None:
    """Return the validation set, if it has outcomes, predictions and these parts of the cases."""
    found = study.sets.get("validation")
    return found if found and found.has_predictions and found.example.cases.has("actual", *parts) else None


def holdout(study: Study, validation: Dataset | None) -> Holdout:
    """Return the validation set to tune on or, without one, half of the test set's units."""
    if validation is None:
        rows = study.test.sample(SEARCH_ROWS)
        return Holdout("half", rows.cases.take(~_is_measured(rows)), _is_measured)
    return Holdout("validation", validation.sample(SEARCH_ROWS).cases, lambda test: np.ones(len(test), bool))

"""The model's output in one shape for every task, and the effects of perturbations on it."""

import numpy as np

from auditor.stats.cases import Cases
from auditor.study.study import Study

CONSTANT = 1e-12  # a relative spread this small is rounding error


def outputs(study: Study, cases: Cases) -> np.ndarray:
    """Return the output as one column or, with more than two classes, one for each."""
    if not study.traits.has_output_per_class:
        return study.task.signal(cases)[:, None]
    if cases.probability is None:
        return 1.0 * (cases.predicted[:, None] == np.arange(len(study.task.classes)))
    return cases.probability


def decides(study: Study) -> bool:
    """Return whether the model predicts a class, and not only a score or an amount."""
    return study.traits.has_classes and study.test.example.cases.has("predicted")


def squared_offsets(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each row's squared distance from the weighted mean row."""
    return ((values - np.average(values, axis=0, weights=weights)) ** 2).sum(axis=1)


def variance(values: np.ndarray, weights: np.ndarray) -> float:
    """Return the weighted variance, summed over the columns."""
    return float(np.average(squared_offsets(values, weights), weights=weights))


def spread_of(study: Study, cases: Cases) -> float:
    """Return the output's standard deviation, or 1 if it is constant, so that it is safe to divide by."""
    values = outputs(study, cases)
    spread = float(np.sqrt(variance(values, cases.weights)))
    return spread if spread > CONSTANT * np.abs(values).max() else 1.0


def movement(study: Study, before: Cases, after: Cases) -> np.ndarray:
    """Return how far each prediction moved, in standard deviations of the output."""
    return np.linalg.norm(outputs(study, after) - outputs(study, before), axis=1) / spread_of(study, before)


def mean_movement(study: Study, before: Cases, after: Cases) -> float:
    return float(np.average(movement(study, before, after), weights=before.weights))

"""The gain from Platt scaling or isotonic regression, measured on rows that they were not fitted on."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy.special import expit

from auditor import environment
from auditor.analysis import needs
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotApplicable, NotAssessed, analysis
from auditor.analysis.scored_sets import overall_sums, scored_validation
from auditor.sections.calibration.diagram import MAX_CLASSES
from auditor.sections.calibration.results import Recalibration, RecalibrationEffect
from auditor.stats.binning import band_starts, bin_of, crosstab
from auditor.stats.cases import Cases
from auditor.stats.estimates import difference
from auditor.stats.fitted import log_odds
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.rows import Rows, View
from auditor.study.study import Study

FOLDS = 5
CELLS = 200  # the fits use this many narrow bands, whose counts add up over the parts of a table
MIN_OUTCOME_CASES = 10
EMPTY_CELL_WEIGHT = 1e-9  # the weight that subtraction may leave in a cell without cases
Calibrator = Callable[[np.ndarray], np.ndarray]  # from log odds to a probability
FitCalibrator = Callable[
    [np.ndarray, np.ndarray, np.ndarray], Calibrator
]  # given each cell's log odds, events and weight


def _platt(x: np.ndarray, events: np.ndarray, weight: np.ndarray) -> Calibrator:
    """Fit Platt scaling with Platt's smoothed targets, which keep the fit finite if the classes are separable."""
    with environment.IMPORT_LOCK:
        from sklearn.linear_model import LogisticRegression

    others = weight - events
    soft = events * (events.sum() + 1) / (events.sum() + 2) + others / (others.sum() + 2)
    model = LogisticRegression(C=1e6, solver="newton-cholesky")
    model.fit(np.tile(x, 2)[:, None], np.repeat([1, 0], len(x)), np.concatenate([soft, weight - soft]))
    intercept, slope = model.intercept_[0], model.coef_[0, 0]
    return lambda odds: expit(intercept + slope * odds)


def _isotonic(x: np.ndarray, events: np.ndarray, weight: np.ndarray) -> Calibrator:
    """Fit isotonic regression. Each step gets half a case of each outcome, so that none predicts 0 or 1."""
    with environment.IMPORT_LOCK:
        from scipy.optimize import isotonic_regression

    fitted = isotonic_regression(events / weight, weights=weight)
    rates = (fitted.x[fitted.blocks[:-1]] * fitted.weights + 0.5) / (fitted.weights + 1)
    monotone = isotonic_regression(rates, weights=fitted.weights).x
    ends = np.column_stack([x[fitted.blocks[:-1]], x[fitted.blocks[1:] - 1]]).ravel()
    return lambda odds: np.interp(odds, ends, monotone.repeat(2))


METHODS: dict[Literal["platt", "isotonic"], FitCalibrator] = {"platt": _platt, "isotonic": _isotonic}


@analysis("calibration.recalibration", "Recalibration")
def recalibration(study: Study) -> Evidence[Recalibration]:
    needs.trait(study, study.traits.has_classes)
    needs.cases(study, "actual", "probability")
    if len(study.task.classes) > MAX_CLASSES:
        raise NotApplicable(f"Recalibration is tried for at most {MAX_CLASSES} classes.")
    validation = scored_validation(study, "probability")
    cells = _cell_sums(validation or study.test)
    all_folds = cells.sum(axis=1, keepdims=True)
    _, events, weight = all_folds.sum(axis=(1, 3)).T
    if np.minimum(events, weight - events).max() < MIN_OUTCOME_CASES:
        raise NotAssessed(f"It takes {MIN_OUTCOME_CASES} cases of each outcome. Give more in `data.validation`.")
    # A fold is recalibrated by a fit to all the others.
    training_cells = all_folds if validation else all_folds - cells
    metrics = study.task.measurable(study.test.example.cases, ("brier", "log_loss"))
    before = overall_sums(study)
    effects = []
    for method, fit in METHODS.items():
        calibrators = [[_fit_calibrator(fit, table) for table in of_class] for of_class in training_cells]
        after = study.test.tally(metrics, view=_recalibrated_view(calibrators))
        effects += [
            RecalibrationEffect(
                method=method,
                metric=metric.name,
                before=interval(before.measure(metric)),
                after=interval(after.measure(metric)),
                change=interval(difference(after.measure(metric), before.measure(metric))),
            )
            for metric in metrics
        ]
    return Evidence(Recalibration(fitted_on="validation" if validation else "cross-fitted", remedies=effects))


def _one_vs_rest(cases: Cases) -> list[Cases]:
    if cases.probability.ndim == 1:
        return [cases]
    return [cases.one_against_rest(index) for index in range(cases.probability.shape[1])]


def _cell_sums(dataset: Dataset) -> np.ndarray:
    """Return weighted sums by class, fold, quantity (log odds, events, weight) and cell. Weights average 1."""
    sample = dataset.sample(SEARCH_ROWS).cases
    starts = [band_starts(cases.probability, CELLS) for cases in _one_vs_rest(sample)]
    mean_weight = sample.weights.mean()

    def count(rows: Rows) -> np.ndarray:
        fold, tables, shape = rows.folds(FOLDS), [], (FOLDS, 2 * CELLS)  # a value that many share may add a cell
        for cases, cuts in zip(_one_vs_rest(rows.cases), starts, strict=True):
            codes, weight = (fold, bin_of(cases.probability, cuts)), cases.weights
            amounts = (weight * log_odds(cases.probability), weight * cases.actual, weight)
            tables.append([crosstab(codes, shape, each) for each in amounts])
        return np.array(tables).swapaxes(1, 2) / mean_weight

    return dataset.fold(count)


def _fit_calibrator(fit: FitCalibrator, table: np.ndarray) -> Calibrator:
    odds, events, weight = table[:, table[-1] > EMPTY_CELL_WEIGHT]
    return fit(odds / weight, events.clip(0, weight), weight) if len(weight) else expit


def _recalibrated_view(calibrators: list[list[Calibrator]]) -> View:
    """Return a view that applies `calibrators[class][fold]`. Multiclass probabilities are normalised afterwards."""

    def view(rows: Rows) -> Cases:
        fold, columns = rows.folds(len(calibrators[0])), []
        members = [np.flatnonzero(fold == index) for index in range(len(calibrators[0]))]
        for cases, by_fold in zip(_one_vs_rest(rows.cases), calibrators, strict=True):
            columns.append(values := log_odds(cases.probability))
            for chosen, apply in zip(members, by_fold, strict=True):
                values[chosen] = apply(values[chosen])
        probability = columns[0] if len(columns) == 1 else (np.array(columns) / np.sum(columns, axis=0)).T
        return rows.cases.replace(probability=probability)

    return view

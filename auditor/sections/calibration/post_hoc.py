"""Post-hoc calibration: Platt scaling, isotonic regression and split conformal prediction.

Each is fitted on some rows and measured on others. None raises a finding.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy.special import expit

from auditor import environment
from auditor.analysis import needs
from auditor.analysis.banding import by_outcome, restrict_split
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotApplicable, NotAssessed, analysis
from auditor.analysis.scored_sets import Holdout, holdout, overall_sums, scored_validation
from auditor.sections.calibration.diagram import MAX_CLASSES
from auditor.sections.calibration.results import Conformal, Coverage, Recalibration, RecalibrationEffect
from auditor.stats.binning import band_starts, bin_of, crosstab
from auditor.stats.calibration import conformal_quantile
from auditor.stats.cases import Cases
from auditor.stats.estimates import difference
from auditor.stats.fitted import log_odds
from auditor.stats.metric import Total, extra, share_of
from auditor.stats.sums import ResampledSums
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.groups import GroupTable, withhold
from auditor.study.memoize import memoize
from auditor.study.privacy import Disclosure
from auditor.study.rows import WHOLE, Rows, View
from auditor.study.study import Study

FOLDS = 5
CELLS = 200  # the fits use this many narrow bands, whose counts add up over the parts of a table
MIN_OUTCOME_CASES = 10
EMPTY_CELL_WEIGHT = 1e-9  # the weight that subtraction may leave in a cell without cases
Calibrator = Callable[[np.ndarray], np.ndarray]  # from log odds to a probability
# Takes each cell's log odds, events and weight.
FitCalibrator = Callable[[np.ndarray, np.ndarray, np.ndarray], Calibrator]

MIN_TAIL_CASES = 3  # cases beyond the quantile; with fewer, it would disclose an individual's error
MAX_GROUPS = 50
ROUNDING = 1e-12  # 1 - (1 - p) need not be p
DECIMALS = 12  # groups that differ only past these are tied

SIZE = extra("size")
SINGLE = Total(lambda c: c.extra["size"] == 1)
EMPTY = Total(lambda c: c.extra["size"] == 0)
COVERAGE = share_of(extra("covered"))


def _platt(x: np.ndarray, events: np.ndarray, weight: np.ndarray) -> Calibrator:
    """Fit Platt scaling with Platt's smoothed targets, which keep the fit finite if the classes are separable."""
    with environment.IMPORT_LOCK:
        from sklearn.linear_model import LogisticRegression

    others = weight - events
    soft = events * (events.sum() + 1) / (events.sum() + 2) + others / (others.sum() + 2)
    model = LogisticRegression(solver="newton-cholesky")  # its penalty has had several names, so the rows outweigh it
    model.fit(np.tile(x, 2)[:, None], np.repeat([1, 0], len(x)), 1e6 * np.concatenate([soft, weight - soft]))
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


@analysis("calibration.conformal", "Uncertainty of single predictions")
def conformal(study: Study) -> Evidence[Conformal]:
    needs.trait(study, study.traits.predicts_outcomes)
    classes, level = study.task.classes, study.card.calibration.coverage
    output = "probability" if study.traits.has_classes else "predicted"
    needs.cases(study, "actual", output)
    is_validation_used = "validation" in (study.card.validation.tuned_on, study.card.validation.calibrated_on)
    held_out = holdout(study, None if is_validation_used else scored_validation(study, output))
    if len(held_out.cases) < (min_cases := round(MIN_TAIL_CASES / (1 - level))):
        raise NotAssessed(f"It takes {min_cases:,} cases that can be set aside. Give them as `data.validation`.")
    quantile = conformal_quantile(_nonconformity(held_out.cases), held_out.cases.weights, level)

    def view(rows: Rows) -> Cases:
        return _with_sets(rows, quantile)

    overall = study.test.tally([COVERAGE, SIZE, SINGLE, EMPTY], restrict_split(WHOLE, held_out.measured), view)
    if not overall.rows[0]:
        raise NotAssessed("No case is left to measure on. Give `data.validation`.")
    return Evidence(
        Conformal(
            level=level,
            calibrated_on=held_out.source,
            calibration_rows=len(held_out.cases),
            overall=_coverage(overall, 0, {}),
            by_class=_by_class(study, held_out, view) if classes else [],
            by_group=_by_group(study, held_out, view),
            single=overall.mean(SINGLE)[0] if classes else None,
            empty=overall.mean(EMPTY)[0] if classes else None,
        )
    )


def _nonconformity(cases: Cases) -> np.ndarray:
    """Return the absolute error, or one minus the probability of the true class."""
    return 1 - cases.probability_of_outcome if cases.has("probability") else np.abs(cases.actual - cases.predicted)


@memoize
def _with_sets(rows: Rows, quantile: float) -> Cases:
    """Return the cases with the size of each conformal set or interval, and whether it covers the outcome."""
    cases, probability = rows.cases, rows.cases.get("probability")
    if probability is None:
        return cases.with_extra(covered=_nonconformity(cases) <= quantile, size=np.full(len(cases), 2 * quantile))
    scores = (probability, 1 - probability) if probability.ndim == 1 else (1 - each for each in probability.T)
    size = sum((each <= quantile + ROUNDING for each in scores), np.zeros(len(cases), np.int16))
    return cases.with_extra(covered=_nonconformity(cases) <= quantile + ROUNDING, size=size)


def _coverage(sums: ResampledSums, index: int, group: dict[str, str]) -> Coverage:
    coverage = interval(sums.measure(COVERAGE), index)
    return Coverage(group=group, n=round(sums.rows[index]), coverage=coverage, size=sums.mean(SIZE)[index])


def _by_class(study: Study, held_out: Holdout, view: View) -> list[Coverage]:
    classes = study.task.classes
    sums = study.test.tally([COVERAGE, SIZE], restrict_split(by_outcome(len(classes)), held_out.measured), view)
    return [_coverage(sums, index, {study.card.columns.target: name}) for index, name in enumerate(classes)]


def _by_group(study: Study, held_out: Holdout, view: View) -> list[Coverage]:
    """Return the least covered groups, of those that privacy allows among the measured rows."""
    groupings = [study.grouping(column) for column in study.card.columns.grouped_by]
    tables = [GroupTable.of(study.test, restrict_split(grouping, held_out.measured)) for grouping in groupings]
    found = []
    for grouping, (table, disclosure) in zip(groupings, withhold(study.test, tables, {}).items(), strict=True):
        sums = study.test.tally([COVERAGE, SIZE], table.split, view)
        shown = np.flatnonzero(
            (np.maximum(grouping.disclosure, disclosure[:-1]) == Disclosure.SHOWN) & (sums.rows[:-1] > 0)
        )
        order = np.argsort(sums.measure(COVERAGE).high[shown].round(DECIMALS), kind="stable")
        found += [_coverage(sums, index, grouping.groups[index]) for index in shown[order[:MAX_GROUPS]]]
    return sorted(found, key=lambda row: 1 if row.coverage.high is None else row.coverage.high)[:MAX_GROUPS]

"""Cross-validates the model: by several methods, against a linear model, nested, and along two curves."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from auditor import environment
from auditor.analysis import needs
from auditor.analysis.learner import Hyperparameters, Learner, final_step
from auditor.analysis.measures import distance_from_perfect
from auditor.analysis.reference_models import linear_model
from auditor.analysis.registry import NotAssessed
from auditor.errors import nearest
from auditor.probes.encoding import encode_features, encoded_matrix
from auditor.record.base import Interval
from auditor.sections.refit import thresholds
from auditor.sections.refit.results import (
    BiasVariance,
    ComplexityCurve,
    CrossValidatedScore,
    CurvePoint,
    LearningCurve,
    MethodResult,
    SimpleModel,
    Tuning,
)
from auditor.sections.refit.runner import FitJob, FitResult, RefitRunner, held_out
from auditor.sections.refit.splits import Fold, SplitConstraints, Splitter, deployment_constraints
from auditor.stats.estimates import critical_value
from auditor.stats.metrics.regression import error
from auditor.stats.resampling import splitmix64
from auditor.study.predictor import Predictor
from auditor.tasks.base import OutputSpec
from auditor.tasks.binary import ASSUMED_THRESHOLD

METHODS_WITH_FOLDS = ("k_fold", "repeated", "stratified", "grouped", "rolling_origin")
INNER_FOLDS = 3
BUDGET_SHARE = 0.7  # of the fits that are left, so that the curves still get theirs
FILE_PARAMETERS = {"input", "input_borders"}  # a card must not be able to make a model open files
TRAINING_SHARES = (0.125, 0.25, 0.5, 1)
PENALTY_FACTORS = (1e-3, 0.03, 1, 30, 1e3)
# The first of these that a model has is varied. A penalty (None) is multiplied by PENALTY_FACTORS.
COMPLEXITY_PARAMETERS: dict[str, tuple[int, ...] | None] = {
    "num_leaves": (2, 4, 8, 31, 127),
    "max_depth": (1, 2, 3, 5, 8, 12),
    "n_neighbors": (1, 3, 10, 30, 100),
    "C": None,
    "alpha": None,
}
IN_BAG_SHARE = 0.632  # the share of cases that a bootstrap sample holds


def main_splitter(runner: RefitRunner) -> Splitter:
    """Return the splitter for curves and comparisons: the card's first method with folds, or that of `deployment`."""
    study, pooled = runner.study, runner.pooled
    if method := next((each for each in study.card.refit.methods if each in METHODS_WITH_FOLDS), None):
        return Splitter.named(study, pooled, method)
    return Splitter.under(study, pooled, deployment_constraints(study, pooled))


def requested_methods(runner: RefitRunner) -> list[str]:
    study, pooled = runner.study, runner.pooled
    defaults = [main_splitter(runner).method, Splitter.under(study, pooled, SplitConstraints()).method]
    if not deployment_constraints(study, pooled).future:  # a resample has no order in time
        defaults.append("bootstrap")
    return list(dict.fromkeys(study.card.refit.methods or defaults))


def _fit_folds(runner: RefitRunner, splitter: Splitter) -> tuple[list[Fold], list[FitResult]]:
    splits = splitter.split(runner.pooled.positions())
    return splits, runner.run(f"Refitting: {splitter.method.replace('_', ' ')}", [runner.jobs(splits)])[0]


def summarise(runner: RefitRunner, splitter: Splitter, fitted: list[FitResult]) -> MethodResult:
    scores = runner.scores(fitted)
    return MethodResult(method=splitter.method, entities_apart=splitter.by_entity, fits=len(fitted), scores=scores)


def validate(runner: RefitRunner, method: str) -> list[MethodResult]:
    """Return the result of one method. The bootstrap gives two: out of bag, and Efron's .632 estimate."""
    splitter = Splitter.named(runner.study, runner.pooled, method)
    fitted = _fit_folds(runner, splitter)[1]
    found = summarise(runner, splitter, fitted)
    if method != "bootstrap":
        return [found]
    rows = runner.pooled.positions()
    apparent = runner.scores(runner.run("Refitting on every row", [runner.jobs([(rows, rows)])])[0])
    scores_632 = {
        name: CrossValidatedScore(value=point_632(own, score.value))
        for name, score in found.scores.items()
        if (own := apparent[name].value) is not None and score.value is not None
    }
    return [
        found.model_copy(update={"method": "out_of_bag"}),
        found.with_numbers(method="bootstrap_632", scores=scores_632, fits=len(fitted) + 1),
    ]


def bias_variance(runner: RefitRunner) -> BiasVariance | None:
    """Decompose the squared error, predicting each case by the bootstrap copies that did not see it."""
    if not runner.study.traits.has_independent_amounts:
        return None
    splits, fitted = _fit_folds(runner, Splitter.named(runner.study, runner.pooled, "bootstrap"))
    known = [(held, error(each.held)) for (_, held), each in zip(splits, fitted, strict=True) if each.held is not None]
    if len(known) < 2:
        raise NotAssessed("Too few of the copies could be fitted.")
    case, errors = map(np.concatenate, zip(*known, strict=True))
    bias, variance = bias_and_variance(case, errors, runner.fitter.facts.weights)
    return BiasVariance(bias_and_noise=max(bias, 0), variance=variance, resamples=len(known))


def simple_model(runner: RefitRunner) -> SimpleModel | None:
    """Compare the model with a linear or logistic one on the same folds, by Nadeau and Bengio's corrected t-test."""
    study, classes, classify = runner.study, runner.study.task.classes, runner.study.traits.has_classes
    inputs = encode_features(study, [name for name in study.features if name not in runner.dropped])
    if not inputs or study.texts:
        return None
    estimator = linear_model(study, inputs)
    if runner.metric.name == "balanced_accuracy":  # or it would lose by favouring the commonest class
        final_step(estimator)[1].set_params(class_weight="balanced")
    output = OutputSpec("probability" if classify else "number")
    predictor = Predictor(study.task, study.card.columns, None, ASSUMED_THRESHOLD, output)
    learner = Learner(estimator, study.card.evaluation.seed, predictor, np.array(classes) if classify else None)
    frame = pd.DataFrame(encoded_matrix(runner.pooled.rows, inputs)).add_prefix("x")
    fitter = replace(runner.fitter, learner=learner, table=replace(runner.fitter.table, frame=frame))

    splits = main_splitter(runner).split(runner.pooled.positions())
    (own,) = runner.run("Refitting the model", [runner.jobs(splits)])
    (simple,) = runner.run("Fitting a simple model", [[FitJob(*pair) for pair in splits]], fitter)
    folds = [runner.score(held_out(each)).folds or [None] * len(splits) for each in (own, simple)]
    both = np.array(folds, float)
    both = both[:, ~np.isnan(both).any(axis=0)]
    if both.shape[1] < 2:
        raise NotAssessed("Fewer than two folds could be scored.")
    fitted_on, tested_on = np.sum([[len(fit), len(held)] for fit, held in splits], axis=0)
    mean, half_width, p_value = corrected_t(both[0] - both[1], tested_on / fitted_on, study.card.evaluation.confidence)
    return SimpleModel(
        kind="logistic" if classify else "linear",
        model=both[0].mean(),
        simple=both[1].mean(),
        difference=Interval(value=mean, low=mean - half_width, high=mean + half_width),
        p_value=p_value,
    )


def _qualified_parameter(learner: Learner, name: str, key: str) -> str:
    """Return a parameter's full name in the pipeline. One of the last step may be given without its prefix."""
    estimator = learner.blank()
    prefix, final = final_step(estimator)
    own = {*final.get_params(), *inspect.signature(type(final)).parameters} - {"kwargs"}
    known = {each: each for each in estimator.get_params()} | {each: prefix + each for each in sorted(own)}
    if name not in known or name.rpartition("__")[2] in FILE_PARAMETERS:
        raise NotAssessed(f"The model has no setting '{name}' to vary. {nearest(name, known)} Correct `{key}`.")
    return known[name]


def nested_cross_validation(runner: RefitRunner) -> Tuning | None:
    """Score each outer fold with the candidate that did best in the inner folds of its training rows."""
    candidates = _candidates(runner)
    if len(candidates) < 2:
        return None
    splitter = main_splitter(runner)
    outer = splitter.split(runner.pooled.positions())
    inner = [replace(splitter, folds=INNER_FOLDS).split(fit) for fit, _ in outer]
    cost = len(outer) + sum(map(len, inner))
    count = min(len(candidates), max(2, int(BUDGET_SHARE * runner.fits_left / cost)))
    drawn = runner.study.rng("candidates").choice(len(candidates), count, replace=False)
    tried = [candidates[int(index)] for index in np.sort(drawn)]

    batches = [runner.jobs(splits, settings) for splits in (outer, *inner) for settings in tried]
    results = runner.run("Nested cross-validation", batches)
    scores = np.array([_signed_score(runner, fitted) for fitted in results]).reshape(-1, count)
    nested = runner.score([results[best][fold].held for fold, best in enumerate(scores[1:].argmax(axis=1))])
    if nested.value is None or np.isinf(scores[0].max()):
        raise NotAssessed("No candidate could be fitted in every fold.")
    return Tuning(
        source="card" if runner.study.card.refit.grid else "search",
        candidates=len(candidates),
        tried=count,
        unnested=runner.metric.sign * scores[0].max(),
        nested=nested,
        optimism=scores[0].max() - runner.metric.sign * nested.value,
    )


def _signed_score(runner: RefitRunner, fitted: list[FitResult]) -> float:
    """Return the score, signed so that higher is better, or -inf if any fold failed."""
    value = None if any(each.error for each in fitted) else runner.score(held_out(fitted)).value
    return -np.inf if value is None else runner.metric.sign * value


def _candidates(runner: RefitRunner) -> Any:
    """Return the settings of the card's grid, or of the model's own search. A grid stays lazy, as it may be vast."""
    with environment.IMPORT_LOCK:
        from sklearn.model_selection import ParameterGrid

    learner = runner.fitter.learner
    if grid := runner.study.card.refit.grid:
        varied = {_qualified_parameter(learner, name, "refit.grid"): values for name, values in grid.items()}
        return ParameterGrid({name: [value] for name, value in learner.chosen.items()} | varied)
    searched: list[Hyperparameters] = getattr(needs.model(runner.study).estimator, "cv_results_", {}).get("params", [])
    return list({repr(settings): settings for settings in searched}.values()) if learner.chosen else []


def _point(runner: RefitRunner, at: str, fitted: Sequence[FitResult]) -> CurvePoint:
    return CurvePoint(
        at=at, train=runner.score([each.train for each in fitted]).value, held_out=runner.score(held_out(fitted))
    )


def learning_curve(runner: RefitRunner) -> LearningCurve:
    """Return the results on nested subsamples of each fold, which hold whole entities if the folds are grouped."""
    splitter, pooled = main_splitter(runner), runner.pooled
    units = pooled.entity if splitter.by_entity and pooled.entity is not None else np.arange(len(pooled.rows))
    priority = splitmix64(units, runner.study.card.evaluation.seed) >> np.uint64(12)
    splits = splitter.split(pooled.positions())

    def subsample(fit: np.ndarray, share: float) -> np.ndarray:
        return fit[priority[fit] <= np.quantile(priority[fit], share)] if len(fit) else fit

    batches = [runner.jobs([(subsample(fit, share), held) for fit, held in splits]) for share in TRAINING_SHARES]
    rows = [round(np.mean([len(job.fit) for job in batch])) for batch in batches]
    results = runner.run("Learning curve", batches)
    points = [_point(runner, f"{count:,}", fitted) for count, fitted in zip(rows, results, strict=True)]
    ends = (points[-1].train, points[-2].held_out.value, points[-1].held_out.value)
    if None in ends:
        raise NotAssessed("Too few of the copies could be fitted.")
    train_error, half_error, full_error = (distance_from_perfect(runner.metric, each) for each in ends)
    return LearningCurve(
        rows=rows,
        points=points,
        limited_by="variance" if full_error - train_error > thresholds.HIGH_VARIANCE_GAP * full_error else "bias",
        still_improving=half_error - full_error > thresholds.STILL_IMPROVING * half_error,
    )


def complexity_curve(runner: RefitRunner) -> ComplexityCurve | None:
    learner, asked = runner.fitter.learner, runner.study.card.refit.complexity
    setting, values = (asked.setting, asked.values) if asked else _default_parameter(final_step(learner.blank())[1])
    if not values:
        return None
    name = _qualified_parameter(learner, setting, "refit.complexity")
    splits = main_splitter(runner).split(runner.pooled.positions())
    in_use = learner.blank().get_params().get(name, "its default")
    batches = [runner.jobs(splits, None if value == in_use else {**learner.chosen, name: value}) for value in values]
    results = runner.run("Complexity curve", batches)
    points = [_point(runner, _label(value), fitted) for value, fitted in zip(values, results, strict=True)]
    if not (scored := [(each.at, each.held_out.value) for each in points if each.held_out.value is not None]):
        raise NotAssessed("No copy could be fitted with these values. Correct `refit.complexity`.")
    best, _ = max(scored, key=lambda pair: runner.metric.sign * pair[1])
    return ComplexityCurve(
        setting=setting, in_use=_label(in_use) if in_use in values else None, best=best, points=points
    )


def _default_parameter(final: Any) -> tuple[str, list[Any]]:
    """Return the parameter to vary for this kind of estimator, and its values, including the one in use."""
    parameters = final.get_params()
    if type(final).__name__.startswith("CatBoost"):
        name = "max_depth" if "max_depth" in parameters else "depth"
        return name, sorted({2, 4, 6, 8, parameters.get(name, 6)})
    for name, values in COMPLEXITY_PARAMETERS.items():
        if name in parameters and values:
            return name, sorted({*values, parameters[name]}, key=lambda value: np.inf if value is None else value)
        if isinstance(parameters.get(name), int | float) and 0 < parameters[name] < np.inf:
            return name, [parameters[name] * factor for factor in PENALTY_FACTORS]
    return "", []


def _label(value: Any) -> str:
    return "none" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


@np.errstate(all="ignore")
def corrected_t(differences: np.ndarray, test_to_train: float, confidence: float) -> tuple[float, float, float]:
    """Return the mean difference over folds, its interval's half-width and a two-sided p-value.

    This is the corrected resampled t-test (Nadeau and Bengio 2003), which allows for overlapping training sets.
    """
    mean, dof = differences.mean(), len(differences) - 1
    error = np.sqrt(differences.var(ddof=1) * (1 / len(differences) + test_to_train))
    p_value = 2 * stdtr(dof, -abs(mean) / error) if mean else 1.0
    return mean, float(critical_value(dof, confidence) * error), p_value


def point_632(apparent: float, out_of_bag: float) -> float:
    """Return Efron's .632 estimate from the apparent and the out-of-bag score."""
    return (1 - IN_BAG_SHARE) * apparent + IN_BAG_SHARE * out_of_bag


@np.errstate(all="ignore")
def bias_and_variance(case: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Decompose the mean squared error of repeated predictions into squared bias plus noise, and variance.

    `case` numbers the case of each error, and indexes `weights`. Cases that were predicted once are left out.
    """
    count, total, squares = (np.bincount(case, each, len(weights)) for each in (None, errors, errors**2))
    variance, repeated = (squares - total**2 / count) / (count - 1), count > 1
    weights = weights[repeated] / weights[repeated].sum()
    return float(weights @ (squares / count - variance)[repeated]), float(weights @ variance[repeated])

"""Learning and complexity curves: training and held-out results by the number of rows, and by one parameter."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from auditor.analysis.learner import final_step
from auditor.analysis.measures import distance_from_perfect
from auditor.analysis.registry import NotAssessed
from auditor.sections.refit import thresholds
from auditor.sections.refit.methods import main_splitter, qualified_parameter
from auditor.sections.refit.results import ComplexityCurve, CurvePoint, LearningCurve
from auditor.sections.refit.runner import FitResult, RefitRunner, held_out
from auditor.stats.resampling import splitmix64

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


def _point(runner: RefitRunner, at: str, fitted: Sequence[FitResult]) -> CurvePoint:
    return CurvePoint(
        at=at, train=runner.score([each.train for each in fitted]).value, held_out=runner.score(held_out(fitted))
    )


def learning_curve(runner: RefitRunner) -> LearningCurve:
    """Return the results on nested subsamples of each fold, which hold whole entities if the folds are grouped."""
    splitter, pooled = main_splitter(runner), runner.pooled
    units = pooled.entity if splitter.by_entity and pooled.entity is not None else np.arange(len(pooled.rows))
    priority, splits = (
        splitmix64(units, runner.study.card.evaluation.seed) >> np.uint64(12),
        splitter.split(pooled.positions()),
    )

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
    name, splits = (
        qualified_parameter(learner, setting, "refit.complexity"),
        main_splitter(runner).split(runner.pooled.positions()),
    )
    in_use = learner.blank().get_params().get(name, "its default")
    batches = [runner.jobs(splits, None if value == in_use else {**learner.chosen, name: value}) for value in values]
    results = runner.run("Complexity curve", batches)
    points = [_point(runner, _label(value), fitted) for value, fitted in zip(values, results, strict=True)]
    if not (scored := [(each.at, each.held_out.value) for each in points if each.held_out.value is not None]):
        raise NotAssessed("No copy could be fitted with these values. Correct `refit.complexity`.")
    best, _ = max(scored, key=lambda pair: runner.sign * pair[1])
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

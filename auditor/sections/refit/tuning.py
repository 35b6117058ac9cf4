"""Nested cross-validation: how optimistic the score of the best of several settings is."""

import inspect
from dataclasses import replace
from typing import Any

import numpy as np

from auditor import importing
from auditor.analysis import needs
from auditor.analysis.learner import Learner, Settings, final_step
from auditor.analysis.registry import NotAssessed
from auditor.errors import nearest
from auditor.sections.refit.methods import main_splitter
from auditor.sections.refit.results import Tuning
from auditor.sections.refit.runner import FitResult, RefitRunner, held_out

INNER_FOLDS = 3
BUDGET_SHARE = 0.7  # of the fits that are left, so that the curves still get theirs
FILE_PARAMETERS = {"input", "input_borders"}  # a card must not be able to make a model open files


def qualified_parameter(learner: Learner, name: str, key: str) -> str:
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
        unnested=runner.sign * scores[0].max(),
        nested=nested,
        optimism=scores[0].max() - runner.sign * nested.value,
    )


def _signed_score(runner: RefitRunner, fitted: list[FitResult]) -> float:
    """Return the score, signed so that higher is better, or -inf if any fold failed."""
    value = None if any(each.error for each in fitted) else runner.score(held_out(fitted)).value
    return -np.inf if value is None else runner.sign * value


def _candidates(runner: RefitRunner) -> Any:
    """Return the settings of the card's grid, or of the model's own search. A grid stays lazy, as it may be vast."""
    with importing.ONE_AT_A_TIME:
        from sklearn.model_selection import ParameterGrid

    learner = runner.fitter.learner
    if grid := runner.study.card.refit.grid:
        varied = {qualified_parameter(learner, name, "refit.grid"): values for name, values in grid.items()}
        return ParameterGrid({name: [value] for name, value in learner.chosen.items()} | varied)
    searched: list[Settings] = getattr(needs.model(runner.study).estimator, "cv_results_", {}).get("params", [])
    return list({repr(settings): settings for settings in searched}.values()) if learner.chosen else []

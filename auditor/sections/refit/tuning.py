"""Nested cross-validation: what choosing the best of several settings adds to a score."""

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
from auditor.sections.refit.runner import Fitted, RefitRunner, held_out

INNER_FOLDS = 3
SHARE_OF_FITS = 0.7  # of those that are left, so that the curves still get theirs
READS_FILES = {"input", "input_borders"}  # a card must not make a model open what its data names


def full_name(learner: Learner, name: str, key: str) -> str:
    """A parameter of the last step may be named without its prefix."""
    estimator = learner.blank()
    prefix, final = final_step(estimator)
    own = {*final.get_params(), *inspect.signature(type(final)).parameters} - {"kwargs"}
    known = {each: each for each in estimator.get_params()} | {each: prefix + each for each in sorted(own)}
    if name not in known or name.rpartition("__")[2] in READS_FILES:
        raise NotAssessed(f"The model has no setting '{name}' to vary. {nearest(name, known)} Correct `{key}`.")
    return known[name]


def tuning(bench: RefitRunner) -> Tuning | None:
    """Each outer fold is scored with the candidate that did best in folds within its training rows."""
    candidates = _candidates(bench)
    if len(candidates) < 2:
        return None
    splitter = main_splitter(bench)
    outer = splitter.split(bench.pool.positions())
    inner = [replace(splitter, folds=INNER_FOLDS).split(fit) for fit, _ in outer]
    cost = len(outer) + sum(map(len, inner))
    count = min(len(candidates), max(2, int(SHARE_OF_FITS * bench.fits_left / cost)))
    drawn = bench.study.rng("candidates").choice(len(candidates), count, replace=False)
    tried = [candidates[int(place)] for place in np.sort(drawn)]

    batches = [bench.jobs(pairs, settings) for pairs in (outer, *inner) for settings in tried]
    results = bench.run("Nested cross-validation", batches)
    merit = np.array([_merit(bench, fitted) for fitted in results]).reshape(-1, count)
    nested = bench.score([results[best][fold].held for fold, best in enumerate(merit[1:].argmax(axis=1))])
    if nested.value is None or np.isinf(merit[0].max()):
        raise NotAssessed("No candidate could be fitted in every fold.")
    return Tuning(
        source="card" if bench.study.card.refit.grid else "search",
        candidates=len(candidates),
        tried=count,
        unnested=bench.sign * merit[0].max(),
        nested=nested,
        optimism=merit[0].max() - bench.sign * nested.value,
    )


def _merit(bench: RefitRunner, fitted: list[Fitted]) -> float:
    """A candidate that fails in a fold is never chosen."""
    value = None if any(each.error for each in fitted) else bench.score(held_out(fitted)).value
    return -np.inf if value is None else bench.sign * value


def _candidates(bench: RefitRunner) -> Any:
    """A sequence of settings. A grid is not written out, since it may be vast."""
    with importing.ONE_AT_A_TIME:
        from sklearn.model_selection import ParameterGrid

    learner = bench.fitter.learner
    if grid := bench.study.card.refit.grid:
        varied = {full_name(learner, name, "refit.grid"): values for name, values in grid.items()}
        return ParameterGrid({name: [value] for name, value in learner.chosen.items()} | varied)
    searched: list[Settings] = getattr(needs.model(bench.study).estimator, "cv_results_", {}).get("params", [])
    return list({repr(settings): settings for settings in searched}.values()) if learner.chosen else []

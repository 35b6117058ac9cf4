"""Cross-validates a model that has no test set: a copy is fitted for each fold, on rows outside it."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from auditor.analysis import needs
from auditor.analysis.learner import learner_of
from auditor.analysis.registry import NotAssessed
from auditor.analysis.views import elapsed
from auditor.errors import InputError
from auditor.inputs.models import Model
from auditor.inputs.models.survival import adapter_for
from auditor.record.facts import Refitting
from auditor.record.rows import MODEL
from auditor.sections.refit.splits import Fold, PooledRows, SplitConstraints, Splitter, deployment_constraints, pooled
from auditor.stats.merging import Distinct
from auditor.study.folds import Folds
from auditor.study.predictor import Predictor
from auditor.study.rows import NO_FOLD, Rows
from auditor.study.study import Study
from auditor.tasks import columns

SALT = 41


def cross_fit(study: Study) -> Folds:
    """Return the folds with their fitted copies. Raises InputError if the model cannot be cross-validated.

    The study's test set is the model's own training rows. Only its features and outcomes are read here.
    """
    try:
        with warnings.catch_warnings(action="ignore"), threadpool_limits(1), np.errstate(all="ignore"):
            return _cross_fit(study)
    except NotAssessed as reason:
        problem = f"there is no test set, and the model cannot be cross-validated. {reason}"
        raise InputError(study.card_file.problem(("evaluation", "refit"), problem)) from reason


def _cross_fit(study: Study) -> Folds:
    if not study.test.has_outcomes:
        raise NotAssessed(f"{study.test.name} has no outcomes.")
    rows, settings = study.test.sample(study.card.refit.max_rows), study.card.refit
    pool = pooled(study, rows, len(rows), len(study.test))
    if folds := study.folds:
        constraints, fold = SplitConstraints(), folds.of(rows)
        fitted = [np.flatnonzero(fold != each) for each in range(len(folds.names))]
    else:
        constraints = deployment_constraints(study, pool)
        splits = Splitter.under(study, pool, constraints).split(pool.positions())
        if not (splits := [(fit, held) for fit, held in splits if len(fit) and len(held)])[1:]:
            raise NotAssessed("The rows are too few, or too close in time, for two folds. Give `data.test`.")
        folds = Folds([str(each + 1) for each in range(len(splits))], _fold_of(pool, splits, constraints))
        fitted = [fit for fit, _ in splits]
    if len(fitted) > settings.max_fits:
        raise NotAssessed(f"It needs {len(fitted):,} fits. Raise `refit.max_fits`.")
    _require_every_class(study, rows, fitted)

    copies = {MODEL: _copies(study, rows, fitted)}
    for baseline in study.card.baselines:  # a challenger may have learnt these rows too
        if (rival := study.rivals[baseline.name]).model and baseline.output == study.card.model.output:
            with suppress(NotAssessed):  # the baseline's description then says that it may be flattered
                copies[baseline.name] = _copies(replace(study, predictor=rival), rows, fitted)
    refitting = Refitting(**constraints._asdict(), sampled=len(rows) if len(rows) < len(study.test) else None)
    return replace(folds, refitting=refitting, copies=copies, fitted_on=[Distinct.of(rows.key[at]) for at in fitted])


def _require_every_class(study: Study, rows: Rows, fitted: Sequence[np.ndarray]) -> None:
    for index, name in enumerate(study.task.classes):
        if not all((rows.outcomes.actual[at] == index).any() for at in fitted):
            raise NotAssessed(f"The outcome '{name}' is so rare that one fold's copy would never see it.")


def _copies(study: Study, rows: Rows, fitted: Sequence[np.ndarray]) -> list[Predictor]:
    """Fit a copy on each selection of the rows. A search for settings is repeated, which nests the validation."""
    model, horizon = needs.model(study), study.card.evaluation.horizon
    follow_up = study.task.whole_follow_up(rows.table) if adapter_for(model.estimator) else None
    learner = learner_of(study, whole_search=True, with_follow_up=follow_up is not None)
    actual, weights = learner.target(rows.facts)
    if follow_up is not None:
        actual, weights = follow_up, columns.weights(rows.table, study.card.columns.weight)
    table = replace(rows.table, frame=model.conform(rows.frame))

    def fit(at: np.ndarray) -> Model | str:
        try:
            return learner.fit(table.take(at).frame, actual[at], None if weights is None else weights[at])
        except Exception as error:  # the user's estimator may raise anything, and its message may quote a row
            return type(error).__name__

    copies = study.workers.map("Fitting a copy for each fold", fit, fitted)
    if error := next((each for each in copies if isinstance(each, str)), None):
        raise NotAssessed(f"A copy could not be fitted ({error}). It must fit on the rows with no further argument.")
    models = [each for each in copies if not isinstance(each, str)]
    for each in models:
        if each.over_time and horizon:
            if horizon > each.over_time.last:
                raise NotAssessed("One fold's copy sees no follow-up as long as the horizon. Choose an earlier one.")
            each.set_horizon(horizon)
    return [replace(learner.predictor, model=each) for each in models]


def _fold_of(pool: PooledRows, splits: list[Fold], constraints: SplitConstraints) -> Callable[[Rows], np.ndarray]:
    """Return a function that gives a pooled row its fold, and any other row a fold whose copy may predict it."""
    keys, count, gap = pd.Index(pool.rows.key), len(splits), pool.gap
    folds = np.full(len(keys), NO_FOLD)
    for fold, (_, held) in enumerate(splits):
        folds[held] = fold
    seen = [Distinct.of(pool.rows.person[fit]) for fit, _ in splits] if constraints.new_entities else []
    time = pool.time if constraints.future else None
    ends = [] if time is None else [time[fit].max() + gap for fit, _ in splits]

    def fold_of(rows: Rows) -> np.ndarray:
        place = keys.get_indexer(pd.Index(rows.key))
        found, others = folds[place], rows.take(place < 0)
        may_predict = np.ones((count, len(others)), bool)
        for fold, entities in enumerate(seen):
            may_predict[fold] &= ~entities.holds(others.person)
        for fold, end in enumerate(ends):
            may_predict[fold] &= elapsed(others) > end
        # In time order the latest copy is taken. Otherwise any is, at random.
        rank = (np.arange(count)[:, None] + (0 if ends else others.folds(count, SALT))) % count
        found[place < 0] = np.where(may_predict.any(axis=0), ((rank + 1) * may_predict).argmax(axis=0), NO_FOLD)
        return found

    return fold_of

"""Runs fits on the workers within the budget, and scores them by the audit's own metrics."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256

import numpy as np
import pandas as pd

from auditor.analysis import measures
from auditor.analysis.learner import Hyperparameters, Learner
from auditor.analysis.measures import interval
from auditor.analysis.registry import NotAssessed
from auditor.inputs.table import SourceTable
from auditor.sections.refit.results import CrossValidatedScore
from auditor.sections.refit.splits import Fold, PooledRows
from auditor.stats.cases import Cases
from auditor.stats.estimates import Estimates
from auditor.stats.metric import Metric
from auditor.study.predictor import unpredicted
from auditor.study.study import Study
from auditor.wording import counted

MAX_SCORED_TRAINING_ROWS = 5000
MIN_FOLD_ROWS = 5  # smaller folds, and those of one unit, are scored together


@dataclass(frozen=True, eq=False)
class FitJob:
    fit: np.ndarray  # positions among the pooled rows
    held: np.ndarray
    dropped: tuple[str, ...] = ()  # features that are made constant, since a pipeline may need them by name
    settings: Hyperparameters | None = None

    @property
    def key(self) -> Hashable:
        rows = sha256(self.fit.tobytes() + self.held.tobytes()).digest(), len(self.fit)
        return rows, self.dropped, _settings_key(self.settings)


@dataclass(frozen=True, eq=False)
class FitResult:
    """A fitted copy's predictions for its held-out and training rows. There are none if it failed."""

    held: Cases | None = None
    train: Cases | None = None
    error: str = ""  # the exception's type alone, since its message may quote a row


@dataclass(frozen=True, eq=False)
class Fitter:
    """Fits and applies one copy of the model. It is all that a worker process is sent."""

    learner: Learner
    table: SourceTable  # the features alone
    facts: Cases

    def __call__(self, job: FitJob) -> FitResult:
        facts, scored_training = self.facts.take(job.fit), job.fit[:: len(job.fit) // MAX_SCORED_TRAINING_ROWS + 1]
        rows = np.concatenate([job.held, scored_training])
        try:
            model = self.learner.fit(self._frame(job.fit, job), *self.learner.target(facts), job.settings)
            cases = self.learner.predict(model, self.facts.take(rows), self._frame(rows, job))
        except Exception as error:  # the user's estimator may raise anything; the record counts each failure
            return FitResult(error=type(error).__name__)
        if not len(job.held) or unpredicted(cases).any():
            return FitResult(error="no prediction")
        held, train = map(cases.take, np.split(np.arange(len(rows)), [len(job.held)]))
        return FitResult(held, train)

    def _frame(self, rows: np.ndarray, job: FitJob) -> pd.DataFrame:
        columns = {name: self.table.frame[name] for name in job.dropped}
        fixed = {name: each.take(np.full(len(rows), each.notna().argmax())) for name, each in columns.items()}
        return self.table.take(rows).with_columns(fixed).frame


@dataclass(eq=False)
class RefitRunner:
    study: Study
    pooled: PooledRows
    fitter: Fitter
    metrics: list[Metric]  # the first is used for curves and comparisons
    dropped: tuple[str, ...]  # the leaking features
    # By job, and by whether it fitted the audited model.
    cache: dict[tuple[Hashable, bool], FitResult] = field(default_factory=dict)

    @property
    def metric(self) -> Metric:
        return self.metrics[0]

    @property
    def fits_left(self) -> int:
        return self.study.card.refit.max_fits - len(self.cache)

    def jobs(self, splits: Sequence[Fold], settings: Hyperparameters | None = None) -> list[FitJob]:
        return [FitJob(fit, held, self.dropped, settings) for fit, held in splits]

    def run(
        self, title: str, batches: Sequence[Sequence[FitJob]], fitter: Fitter | None = None
    ) -> list[list[FitResult]]:
        """Return the results of each batch, reusing earlier fits. Raise NotAssessed if they exceed the budget."""
        keys = {job: (job.key, fitter is None) for batch in batches for job in batch}
        new = {key: job for job, key in keys.items() if key not in self.cache}
        if len(new) > self.fits_left:
            raise NotAssessed(f"It needs {counted(len(new), 'more fit')}. Raise `refit.max_fits`.")
        self.cache |= zip(new, self.study.workers.map(title, fitter or self.fitter, list(new.values())), strict=True)
        return [[self.cache[keys[job]] for job in batch] for batch in batches]

    def score(self, folds: Sequence[Cases | None], metric: Metric | None = None) -> CrossValidatedScore:
        return self.score_with_draws(folds, metric or self.metric)[0]

    def score_with_draws(
        self, folds: Sequence[Cases | None], metric: Metric
    ) -> tuple[CrossValidatedScore, Estimates | None]:
        """Return the mean over folds, or the pooled result if they are too small, with its resampled estimates."""
        fitted = [each for each in folds if each is not None and not metric.lacks(each)]
        if not fitted:
            return CrossValidatedScore(), None
        cases, sizes, resampler = Cases.joined(fitted), [len(each) for each in fitted], self.pooled.rows.resampler
        pooled = measures.estimate_on(cases, resampler, metric)
        pooled_result = CrossValidatedScore(**dict(interval(pooled)), pooled=pooled.value[0]), pooled
        if min(sizes) < MIN_FOLD_ROWS or any(np.ptp(each.bucket) == 0 for each in fitted):
            return pooled_result
        sums = measures.sums_by_group(cases, resampler, metric, sizes)
        draws = sums.measure(metric).draws
        if not (known := ~np.isnan(draws[0])).any():
            return pooled_result
        averaged = sums.estimate(draws[:, known].mean(axis=1, keepdims=True), metric.bounds, pooled=True)
        mean, value_of = pooled if len(fitted) == 1 else averaged, dict(zip(fitted, draws[0], strict=True))
        fold_values = [None if each is None else value_of.get(each) for each in folds]
        return CrossValidatedScore(**dict(interval(mean)), pooled=pooled.value[0], folds=fold_values), mean

    def scores(self, fitted: Sequence[FitResult]) -> dict[str, CrossValidatedScore]:
        return {metric.name: self.score(held_out(fitted), metric) for metric in self.metrics}


def held_out(fitted: Sequence[FitResult]) -> list[Cases | None]:
    return [each.held for each in fitted]


def _settings_key(settings: Hyperparameters | None) -> Hashable:
    """Return a hashable form of the settings. An estimator is keyed by identity, since its repr may be truncated."""
    if settings is None:
        return None
    return tuple((name, id(each) if hasattr(each, "fit") else repr(each)) for name, each in sorted(settings.items()))

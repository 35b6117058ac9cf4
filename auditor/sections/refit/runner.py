"""Runs fits on the workers within the budget, and scores them by the audit's own metrics."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256

import numpy as np
import pandas as pd

from auditor.analysis import resampling
from auditor.analysis.learner import Learner, Settings
from auditor.analysis.measures import interval
from auditor.analysis.registry import NotAssessed
from auditor.inputs.table import Table
from auditor.sections.refit.pool import Pool
from auditor.sections.refit.results import Score
from auditor.sections.refit.splits import Pair
from auditor.stats.cases import Cases
from auditor.stats.estimates import Estimates
from auditor.stats.metric import Metric
from auditor.study.predictor import unpredicted
from auditor.study.study import Study
from auditor.wording import counted

TRAINING_ROWS = 5000  # the most on which a copy's training result is measured
SMALLEST_FOLD = 5  # in rows; smaller folds, and those of one person, are scored together


@dataclass(frozen=True, eq=False)
class Job:
    fit: np.ndarray
    held: np.ndarray
    constant: tuple[str, ...] = ()  # features to take out; a pipeline may ask for them by name, so they must stay
    settings: Settings | None = None

    @property
    def key(self) -> Hashable:
        rows = sha256(self.fit.tobytes() + self.held.tobytes()).digest(), len(self.fit)
        return rows, self.constant, _identity(self.settings)


@dataclass(frozen=True, eq=False)
class Fitted:
    """A copy's predictions. There are none if it failed."""

    held: Cases | None = None
    train: Cases | None = None
    error: str = ""  # its kind alone, since the text may quote a row


@dataclass(frozen=True, eq=False)
class Fitter:
    """All that a worker is sent."""

    learner: Learner
    table: Table  # the features alone
    facts: Cases

    def __call__(self, job: Job) -> Fitted:
        facts, seen = self.facts.take(job.fit), job.fit[:: len(job.fit) // TRAINING_ROWS + 1]
        rows = np.concatenate([job.held, seen])
        try:
            model = self.learner.fit(self._frame(job.fit, job), facts.actual, facts.weight, job.settings)
            cases = self.learner.predict(model, self.facts.take(rows), self._frame(rows, job))
        except Exception as error:  # the user's estimator may raise anything
            return Fitted(error=type(error).__name__)
        if not len(job.held) or unpredicted(cases).any():
            return Fitted(error="no prediction")
        held, train = map(cases.take, np.split(np.arange(len(rows)), [len(job.held)]))
        return Fitted(held, train)

    def _frame(self, rows: np.ndarray, job: Job) -> pd.DataFrame:
        columns = {name: self.table.frame[name] for name in job.constant}
        fixed = {name: each.take(np.full(len(rows), each.notna().argmax())) for name, each in columns.items()}
        return self.table.take(rows).with_columns(fixed).frame


@dataclass(eq=False)
class RefitRunner:
    study: Study
    pool: Pool
    fitter: Fitter
    metrics: list[Metric]  # the first decides
    constant: tuple[str, ...]  # the features that an honest model goes without
    done: dict[tuple[Hashable, bool], Fitted] = field(default_factory=dict)  # by job, and whether of the audited model

    @property
    def metric(self) -> Metric:
        return self.metrics[0]

    @property
    def sign(self) -> int:
        """Multiplies a result, so that more is better."""
        return 1 if self.metric.better == "higher" else -1

    @property
    def fits_left(self) -> int:
        return self.study.card.refit.max_fits - len(self.done)

    @property
    def failures(self) -> dict[str, int]:
        return dict(Counter(each.error for each in self.done.values() if each.error))

    @property
    def total_failure(self) -> str | None:
        """The first error, if no copy of the audited model could be fitted."""
        errors = [fitted.error for (_, is_audited), fitted in self.done.items() if is_audited]
        return errors[0] if errors and all(errors) else None

    def jobs(self, pairs: Sequence[Pair], settings: Settings | None = None) -> list[Job]:
        return [Job(fit, held, self.constant, settings) for fit, held in pairs]

    def run(self, title: str, batches: Sequence[Sequence[Job]], fitter: Fitter | None = None) -> list[list[Fitted]]:
        """All the batches or, if the budget is too small, none. No fit is made twice."""
        keys = {job: (job.key, fitter is None) for batch in batches for job in batch}
        new = {key: job for job, key in keys.items() if key not in self.done}
        if len(new) > self.fits_left:
            raise NotAssessed(f"It needs {counted(len(new), 'more fit')}. Raise `refit.max_fits`.")
        self.done |= zip(new, self.study.workers.map(title, fitter or self.fitter, list(new.values())), strict=True)
        return [[self.done[keys[job]] for job in batch] for batch in batches]

    def score(self, folds: Sequence[Cases | None], metric: Metric | None = None) -> Score:
        return self.measured(folds, metric or self.metric)[0]

    def measured(self, folds: Sequence[Cases | None], metric: Metric) -> tuple[Score, Estimates | None]:
        fitted = [each for each in folds if each is not None and not metric.lacks(each)]
        if not fitted:
            return Score(), None
        cases, sizes, resampler = Cases.joined(fitted), [len(each) for each in fitted], self.pool.rows.resampler
        pooled = resampling.measured(cases, resampler, metric)
        together = Score(**dict(interval(pooled)), pooled=pooled.value[0]), pooled
        if min(sizes) < SMALLEST_FOLD or any(np.ptp(each.bucket) == 0 for each in fitted):
            return together
        sums = resampling.tallied(cases, resampler, metric, sizes)
        draws = sums.measure(metric).draws
        if not (known := ~np.isnan(draws[0])).any():
            return together
        averaged = sums.estimate(draws[:, known].mean(axis=1, keepdims=True), metric.bounds, pooled=True)
        mean, value_of = pooled if len(fitted) == 1 else averaged, dict(zip(fitted, draws[0], strict=True))
        each_fold = [None if each is None else value_of.get(each) for each in folds]
        return Score(**dict(interval(mean)), pooled=pooled.value[0], folds=each_fold), mean

    def scores(self, fitted: Sequence[Fitted]) -> dict[str, Score]:
        return {metric.name: self.score(held_out(fitted), metric) for metric in self.metrics}

    def with_table(self, learner: Learner, frame: pd.DataFrame) -> Fitter:
        return replace(self.fitter, learner=learner, table=replace(self.fitter.table, frame=frame))


def held_out(fitted: Sequence[Fitted]) -> list[Cases | None]:
    return [each.held for each in fitted]


def _identity(settings: Settings | None) -> Hashable:
    """An estimator's text may be cut short, so it is told by its place in memory."""
    if settings is None:
        return None
    return tuple((name, id(each) if hasattr(each, "fit") else repr(each)) for name, each in sorted(settings.items()))

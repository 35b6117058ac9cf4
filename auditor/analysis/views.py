"""Functions of a batch of rows that several sections share: views of its cases, its times, and workpapers."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from auditor.stats.cases import Cases
from auditor.stats.metrics.rates import per_exposure
from auditor.study.memoize import memoize
from auditor.study.rows import Rows, View
from auditor.study.study import Study


def as_given(rows: Rows) -> Cases:
    return rows.cases


def without_predictions(rows: Rows) -> Cases:
    """Return the cases without predictions, which needs no call of the model."""
    return rows.facts


def inputs_only(rows: Rows) -> Cases:
    """Return the cases for counting rows or describing their inputs, where a censored row is as good as any."""
    return rows.facts.ignoring_censoring()


def of_class(index: int) -> View:
    """Return the view of one class against the rest."""
    return lambda rows: rows.cases.one_against_rest(index)


@memoize
def top_label(rows: Rows) -> Cases:
    """Return binary cases: the highest probability, and whether its class was the true one."""
    cases = rows.cases
    confidence = cases.probability.max(axis=1)
    is_correct = 1.0 * (cases.probability.argmax(axis=1) == cases.actual)
    return cases.replace(actual=is_correct, probability=confidence, score=confidence)


def original_score_sign(study: Study) -> int:
    """Return the sign that turns an internal score, where higher means positive, back to its original scale."""
    is_negated = study.card.columns.score_direction == "lower" and not study.test.example.cases.has("probability")
    return -1 if is_negated else 1


def is_dated(rows: Rows) -> bool:
    return rows.time is not None and rows.time.dtype.kind == "M"


def elapsed(rows: Rows) -> np.ndarray:
    """Return each row's time as days since 1970, or as the number of its period; NaN where missing."""
    return (rows.times - np.datetime64(0, "s")) / np.timedelta64(1, "D") if is_dated(rows) else rows.times.astype(float)


def date_of(days: float) -> str:
    """Return the ISO date that lies this many days after 1970."""
    return str(np.datetime64(int(np.floor(days)), "D"))


def workpaper_of(study: Study, mask: Callable[[Rows], np.ndarray]) -> Callable[[], pd.DataFrame]:
    """Return a function that collects the masked test rows, with the model's output, for a workpaper."""
    signal = study.task.signal

    def part(rows: Rows) -> list[pd.DataFrame]:
        selected = mask(rows)
        return [rows.workpaper(selected, model_output=signal(rows.cases)[selected])]

    return lambda: pd.concat(study.test.fold(part))


def prediction_as_score(rows: Rows) -> Cases:
    """Return amounts with their prediction as the score: as rates, if they have an exposure."""
    cases = per_exposure(rows.cases)
    return cases.replace(score=cases.predicted)

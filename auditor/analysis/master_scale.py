"""Finds the master scale of a rating system: the value that every case of a grade is given."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from auditor.inputs.values import label_key
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study
from auditor.tasks import columns

MAX_STEPS = 30  # master scales have up to about 25 grades
SCALE_ROUNDING = 0.05  # relative: a value with two digits is within this of the exact one
RowValues = Callable[[Rows], np.ndarray]


def look_up(rows: Rows, column: str, by_key: dict[str, float], default: float) -> np.ndarray:
    """Return the entry for each row's label. `by_key` is keyed by `label_key`."""
    labels = rows.labels(column)
    return np.array([*(by_key.get(label_key(label), default) for label in labels.categories), default])[labels.codes]


def scale_by_grade(study: Study) -> dict[str, float]:
    """Return each grade's value, from the card's mapping or else from predictions that are stored beside a model."""
    stated = study.card.calibration.master_scale
    return stated if isinstance(stated, dict) else {} if stated else stored_scale(study)


def master_scale(study: Study) -> RowValues | None:
    """Return a reader of each row's master-scale value, which is NaN where there is none."""
    grade, column = study.card.calibration.grade, study.card.calibration.master_scale
    if grade and isinstance(column, str):
        read = columns.probabilities if study.traits.has_positive_class else columns.finite_numbers
        return lambda rows: read(rows.table, column) if column in rows.frame else np.full(len(rows), np.nan)
    by_key = {label_key(label): value for label, value in scale_by_grade(study).items()}
    return (lambda rows: look_up(rows, grade, by_key, np.nan)) if grade and by_key else None


@memoize
def stored_scale(study: Study) -> dict[str, float]:
    """Return each declared grade's stored prediction, if it has just one and a model is audited in its place."""
    grade = study.card.calibration.grade
    if not (grade and (stored := _stored_values(study))):
        return {}
    rows = study.test.sample(SEARCH_ROWS)
    stated = master_scale(study) if study.card.calibration.master_scale else None
    if stated and (np.abs(stated(rows) - stored[0]) > SCALE_ROUNDING * np.abs(stored[0])).any():
        return {}
    pairs = pd.DataFrame({"grade": rows.labels(grade), "value": stored[0]}).dropna().drop_duplicates()
    is_scale = pairs["grade"].is_unique and pairs["value"].nunique() > 1
    return dict(zip(pairs["grade"], pairs["value"], strict=True)) if is_scale else {}


def is_banded(study: Study) -> bool:
    """Return whether stored predictions are a few steps, with the model's mean in each between its neighbours."""
    if not (found := _stored_values(study)):
        return False
    stored, computed = found
    means = pd.Series(computed).groupby(stored).mean()
    if not 2 < len(means) <= MAX_STEPS or len(np.unique(computed)) <= len(means):
        return False
    steps, mean = means.index.to_numpy(), means.to_numpy()
    is_rounding = np.isclose(np.median(np.diff(steps)), np.diff(steps).min())  # even steps
    return not is_rounding and bool((mean[1:] > steps[:-1]).all() and (mean[:-1] < steps[1:]).all())


def _stored_values(study: Study) -> tuple[np.ndarray, np.ndarray] | None:
    """Return a sample's stored probabilities or amounts, and the model's. None unless there are both."""
    rows, traits = study.test.sample(SEARCH_ROWS), study.traits
    has_both = study.model and not study.folds and study.predictor.has_columns_in(rows.table)
    if not (has_both and study.card.columns.stored and (traits.has_positive_class or traits.predicts_amounts)):
        return None
    part, stored = (
        "predicted" if traits.predicts_amounts else "probability",
        study.predictor.from_columns(rows.facts, rows.table),
    )
    return (getattr(stored, part), getattr(rows.cases, part)) if stored.has(part) and rows.cases.has(part) else None

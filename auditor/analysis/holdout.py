"""Data on which to tune something, such as a threshold, apart from the test rows that then evaluate it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from auditor.stats.cases import Cases
from auditor.study.dataset import Dataset
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

HALVES_SALT = 5


@dataclass(frozen=True, eq=False)
class Holdout:
    source: Literal["validation", "half"]
    cases: Cases  # to choose on
    measured: Callable[[Rows], np.ndarray]  # mask of the test rows that took no part in the choice


@memoize
def _is_measured(rows: Rows) -> np.ndarray:
    return rows.folds(2, HALVES_SALT) == 1


def scored_validation(study: Study, *parts: str) -> Dataset | None:
    """Return the validation set, if it has outcomes, predictions and these parts of the cases."""
    found = study.sets.get("validation")
    return found if found and found.has_predictions and found.example.cases.has("actual", *parts) else None


def holdout(study: Study, validation: Dataset | None) -> Holdout:
    """Return the validation set to tune on or, without one, half of the test set's units."""
    if validation is None:
        rows = study.test.sample(SEARCH_ROWS)
        return Holdout("half", rows.cases.take(~_is_measured(rows)), _is_measured)
    return Holdout("validation", validation.sample(SEARCH_ROWS).cases, lambda test: np.ones(len(test), bool))

"""Rows on which to choose something, apart from the test rows that then measure it."""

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
    measured: Callable[[Rows], np.ndarray]  # marks the test rows that had no part in the choice


@memoize
def _is_measured(rows: Rows) -> np.ndarray:
    return rows.folds(2, HALVES_SALT) == 1


def scored_validation(study: Study, *parts: str) -> Dataset | None:
    """The validation set, if its cases have outcomes and these parts."""
    found = study.sets.get("validation")
    return found if found and found.has_predictions and found.example.cases.has("actual", *parts) else None


def holdout(study: Study, validation: Dataset | None) -> Holdout:
    """The validation set or, without one, half of the test set's units."""
    if validation is None:
        rows = study.test.sample(SEARCH_ROWS)
        return Holdout("half", rows.cases.take(~_is_measured(rows)), _is_measured)
    return Holdout("validation", validation.sample(SEARCH_ROWS).cases, lambda test: np.ones(len(test), bool))

"""Steps whose fitted values no running total gives. A copy of each is fitted with and without the test rows."""

from typing import Any

import numpy as np
import pandas as pd

from auditor import importing
from auditor.analysis import needs
from auditor.sections.leakage.preprocessing.fingerprints import development_sets, unions
from auditor.sections.leakage.preprocessing.routes import Route, follow, steps_of
from auditor.sections.leakage.results import FittedStep
from auditor.study.rows import Rows
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

# The attribute that holds what each kind of step has learnt.
LEARNT = {
    "StandardScaler": "var_",  # one that centres shows its means instead
    "MaxAbsScaler": "n_samples_seen_",
    "QuantileTransformer": "quantiles_",
    "PowerTransformer": "lambdas_",
    "KBinsDiscretizer": "bin_edges_",
    "KNNImputer": "_fit_X",
    "TargetEncoder": "encodings_",
    "TfidfVectorizer": "idf_",
    "VarianceThreshold": "variances_",
    "SelectKBest": "scores_",
    "SelectPercentile": "scores_",
}
SAME = 1e-6


def refitted_steps(study: Study) -> list[FittedStep]:
    steps = steps_of(study.model.estimator) if study.model else ()
    return [
        _verdict(study, step, route)
        for step, route in steps
        if type(step).__name__ in LEARNT and not getattr(step, "with_mean", False)
    ]


def _verdict(study: Study, step: Any, route: Route) -> FittedStep:
    whole = {
        role: each.sample(SEARCH_ROWS) for role, each in development_sets(study).items() if len(each) <= SEARCH_ROWS
    }
    for with_test in (False, True):
        for roles in unions(whole, with_test=with_test):
            if set(roles) <= set(whole) and _is_reproduced(study, step, route, [whole[role] for role in roles]):
                return FittedStep(step=type(step).__name__, saw_test=with_test, values=len(_learnt(step)))
    return FittedStep(step=type(step).__name__, saw_test=None, values=0)


def _is_reproduced(study: Study, step: Any, route: Route, parts: list[Rows]) -> bool:
    with importing.ONE_AT_A_TIME:
        from sklearn.base import clone

    try:
        x = follow(route, needs.model(study).conform(pd.concat([rows.frame for rows in parts], ignore_index=True)))
        y = np.concatenate([rows.outcomes.actual for rows in parts])
        copy = clone(step).fit(x, np.array(study.task.classes)[y.astype(np.intp)] if study.task.classes else y)
        stored, again = _learnt(step), _learnt(copy)
    except Exception:  # the user's steps may raise anything
        return False
    return stored.shape == again.shape and np.allclose(stored, again, SAME, 0, equal_nan=True)


def _learnt(step: Any) -> np.ndarray:
    """Sorted, so that the order of the rows changes nothing."""
    values = getattr(step, LEARNT[type(step).__name__])
    is_ragged = isinstance(values, list) or np.asarray(values).dtype == object
    return np.sort(np.concatenate(list(values)) if is_ragged else values, axis=None)

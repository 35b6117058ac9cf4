"""Makes and fits copies of a model. The audited one is only ever read."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

import joblib
import numpy as np
import pandas as pd

from auditor import importing
from auditor.analyses import needs
from auditor.analyses.registry import NotAssessed
from auditor.inputs.models import Model, load_model
from auditor.inputs.models.extras import library_of
from auditor.inputs.values import label_of
from auditor.study.study import Study
from auditor.tasks.classification import Classification

Settings = Mapping[str, Any]
BOOSTERS = ("xgboost", "lightgbm", "catboost")
# A copy writes neither to the terminal nor to a disk, and one thread keeps its digits the same.
CONTAINED: Settings = {"verbose": False, "memory": None}
CONTAINED_BOOSTERS: dict[str | None, Settings] = {
    "xgboost": {"n_jobs": 1, "verbosity": 0, "early_stopping_rounds": None, "callbacks": None},
    "lightgbm": {"n_jobs": 1, "verbose": -1, "early_stopping_round": 0},
    "catboost": {"thread_count": 1, "allow_writing_files": False, "use_best_model": False},
}
CATBOOST_VOICES = ("verbose", "silent", "logging_level")  # it takes only one of these
# A model that was fitted on an array, or on a column of texts, may refuse a table.
FORMS: tuple[Callable[[pd.DataFrame], Any], ...] = (lambda x: x, lambda x: x.to_numpy(), lambda x: x.squeeze(axis=1))
ONE_FIT_AT_A_TIME = Lock()


@dataclass(frozen=True, eq=False)
class Learner:
    estimator: Any  # never fitted
    seed: int
    threshold: float | None
    labels: np.ndarray | None = None  # the model's own name for each of the study's classes
    chosen: Settings = field(default_factory=dict)  # what a search settled on

    def blank(self, settings: Settings | None = None) -> Any:
        """An unfitted copy, with every source of chance seeded."""
        estimator = _unfitted(self.estimator)
        if changes := self.chosen if settings is None else settings:
            estimator.set_params(**_unfitted(dict(changes)))
        for part in _parts(estimator):
            _contain(part, self.seed)
        return estimator

    def fit(self, frame: pd.DataFrame, actual: np.ndarray, weights: Any, settings: Settings | None = None) -> Model:
        """`frame` holds the features alone. Raises whatever the estimator does."""
        outcomes = actual if self.labels is None else self.labels[actual.astype(np.intp)]
        features, errors = frame, []
        if library_of(final_step(self.estimator)[1]) == "catboost":  # it takes no blank category
            features = frame.fillna({name: "nan" for name in frame if frame[name].dtype == "str"})
        for form in FORMS:
            estimator = self.blank(settings)
            keyword = weight_keyword(estimator) if weights is not None else None
            turn = ONE_FIT_AT_A_TIME if any(map(_shares_chance, _parts(estimator))) else nullcontext()
            try:
                with turn, joblib.parallel_config(backend="sequential"):
                    estimator.fit(form(features), outcomes, **({keyword: weights} if keyword else {}))
            except Exception as error:
                errors.append(error)
                continue
            copy = load_model(estimator, trust=True)
            copy.bind(list(frame), frame, training=True)
            return copy
        raise errors[0]


def learner_of(study: Study, *, whole_search: bool = False) -> Learner:
    """Of a search, the estimator that it chose, unless the search itself is to be repeated."""
    fitted, labels = needs.model(study).estimator, None
    is_search = hasattr(fitted, "best_params_") and not whole_search
    source = fitted.estimator if is_search else fitted
    try:
        if not (hasattr(source, "get_params") and hasattr(source, "fit")):
            raise TypeError("it is no estimator")
        estimator = _unfitted(source)
        for old, new in zip(_parts(source), _parts(estimator), strict=True):
            if old is new or getattr(new, "cv", None) == "prefit":
                raise TypeError("a frozen part would remember the held-out rows")
            _keep_rounds(old, new)
        if isinstance(study.task, Classification):
            places = study.task.labels.order_of(map(label_of, fitted.classes_))
            labels = np.asarray(fitted.classes_)[[places.index(each) for each in range(len(study.task.classes))]]
        chosen = fitted.best_params_ if is_search else {}
        learner = Learner(estimator, study.card.evaluation.seed, study.task.threshold, labels, chosen)
        learner.blank()
    except Exception:  # the user's estimator may raise anything
        raise NotAssessed(
            "The model cannot be copied and fitted afresh. For `evaluation.refit`, give `model.path` as a scikit-learn "
            "estimator or pipeline with no frozen part."
        ) from None
    return learner


def final_step(estimator: Any) -> tuple[str, Any]:
    """The step that learns, and the prefix of its parameters' names."""
    if not hasattr(estimator, "steps"):
        return "", estimator
    name, step = estimator.steps[-1]
    prefix, final = final_step(step)
    return f"{name}__{prefix}", final


def weight_keyword(estimator: Any) -> str | None:
    prefix, final = final_step(estimator)
    return f"{prefix}sample_weight" if "sample_weight" in inspect.signature(final.fit).parameters else None


def _parts(value: Any) -> Iterator[Any]:
    """Every estimator and splitter inside a value, however deep."""
    if isinstance(value, list | tuple | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _parts(each)
    elif hasattr(value, "get_n_splits"):
        yield value
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield value
        yield from _parts(value.get_params(deep=False))


def _unfitted(value: Any) -> Any:
    """As scikit-learn's `clone`, which refuses a CatBoost model that lists its categories."""
    with importing.ONE_AT_A_TIME:
        from sklearn.base import clone

    if not any(library_of(part) == "catboost" for part in _parts(value)):
        return clone(value, safe=False)
    if isinstance(value, dict):
        return {name: _unfitted(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_unfitted, value))
    return type(value)(**_unfitted(value.get_params(deep=False)))


def _contain(part: Any, seed: int) -> None:
    if hasattr(part, "get_n_splits"):
        if getattr(part, "shuffle", True) and hasattr(part, "random_state") and part.random_state is None:
            part.random_state = seed
        return
    own, library = part.get_params(deep=False), library_of(part)
    changes = dict(CONTAINED_BOOSTERS.get(library) or {name: CONTAINED[name] for name in CONTAINED if name in own})
    if own.get("random_state", seed) is None:
        changes["random_state"] = seed
    if library == "catboost":
        voice = next((name for name in CATBOOST_VOICES if name in own), "verbose")
        changes[voice] = {"verbose": False, "silent": True, "logging_level": "Silent"}[voice]
    if changes:
        part.set_params(**changes)


def _keep_rounds(fitted: Any, copy: Any) -> None:
    """A copy has no set on which to stop early, so it runs as many rounds as the model kept."""
    library = library_of(fitted)
    if library == "xgboost" and hasattr(fitted, "best_iteration"):
        copy.set_params(n_estimators=fitted.best_iteration + 1)
    elif library == "lightgbm" and getattr(fitted, "best_iteration_", None):
        copy.set_params(n_estimators=fitted.best_iteration_)
    elif library == "catboost" and fitted.is_fitted():
        names = (name for name in ("n_estimators", "num_boost_round", "num_trees") if name in copy.get_params())
        rate = {} if "eta" in copy.get_params() else {"learning_rate": fitted.learning_rate_}
        copy.set_params(**{next(names, "iterations"): fitted.tree_count_}, **rate)


def _shares_chance(part: Any) -> bool:
    """LIBSVM and LIBLINEAR draw from one generator for the whole process, and code that we do not know may."""
    module = type(part).__module__
    is_known = module.startswith("sklearn.") or library_of(part) in BOOSTERS
    return not is_known or module.startswith("sklearn.svm") or getattr(part, "solver", None) == "liblinear"

"""Fits faithful, quiet and repeatable clones of the audited model, which itself is never changed."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any

import joblib
import numpy as np
import pandas as pd

from auditor import environment
from auditor.analysis import needs
from auditor.analysis.registry import NotAssessed
from auditor.inputs.models import Model, adapt
from auditor.inputs.models.model import library_of
from auditor.inputs.strings import string_columns
from auditor.inputs.values import label_of
from auditor.stats.cases import Cases
from auditor.stats.metrics.rates import per_exposure
from auditor.study.predictor import Predictor
from auditor.study.study import Study
from auditor.tasks.classification import Classification

Hyperparameters = Mapping[str, Any]
# A model that was fitted on an array, or on a column of texts, may refuse a table.
INPUT_FORMATS: tuple[Callable[[pd.DataFrame], Any], ...] = (
    lambda x: x,
    lambda x: x.to_numpy(),
    lambda x: x.squeeze(axis=1),
)
GLOBAL_RNG_LOCK = Lock()
BOOSTERS = ("xgboost", "lightgbm", "catboost")
# A clone must not print or write files, and a single thread makes its results reproducible.
QUIET_PARAMS: Mapping[str, Any] = {"verbose": False, "memory": None}
QUIET_BOOSTER_PARAMS: dict[str | None, Mapping[str, Any]] = {
    "xgboost": {"n_jobs": 1, "verbosity": 0, "early_stopping_rounds": None, "callbacks": None},
    "lightgbm": {"n_jobs": 1, "verbose": -1, "early_stopping_round": 0},
    "catboost": {"thread_count": 1, "allow_writing_files": False, "use_best_model": False},
}
CATBOOST_VERBOSITY = {"verbose": False, "silent": True, "logging_level": "Silent"}  # it takes only one of these


@dataclass(frozen=True, eq=False)
class Learner:
    """An unfitted estimator, with what is needed to fit clones of it and read them as the study's model."""

    estimator: Any  # never fitted
    seed: int
    predictor: Predictor  # reads a clone's output; it holds no model
    labels: np.ndarray | None = None  # the model's own name for each of the study's classes
    chosen: Hyperparameters = field(default_factory=dict)  # a hyperparameter search's `best_params_`
    transform: Callable[[np.ndarray], np.ndarray] = np.asarray  # puts outcomes on the scale that it is fitted to

    def blank(self, settings: Hyperparameters | None = None) -> Any:
        """Return an unfitted, seeded clone with these hyperparameters, or else the `chosen` ones."""
        estimator = clone_estimator(self.estimator)
        if changes := self.chosen if settings is None else settings:
            estimator.set_params(**clone_estimator(dict(changes)))
        for part in nested_estimators(estimator):
            make_repeatable(part, self.seed)
        return estimator

    def target(self, facts: Cases) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the outcomes and weights to fit. A weighted rate stands in for an offset, which no clone keeps."""
        own = facts if self.predictor.output.predicts == "total" else per_exposure(facts)
        return own.actual, own.weight

    def fit(
        self, frame: pd.DataFrame, actual: np.ndarray, weights: Any, settings: Hyperparameters | None = None
    ) -> Model:
        """Fit a clone on a `frame` of the features alone. The estimator's own exceptions propagate."""
        outcomes = self.transform(actual) if self.labels is None else self.labels[actual.astype(np.intp)]
        features, errors = frame, []
        if library_of(final_step(self.estimator)[1]) == "catboost":  # it takes no blank category
            features = frame.fillna(dict.fromkeys(string_columns(frame), "nan"))
        for as_input in INPUT_FORMATS:
            estimator = self.blank(settings)
            keyword = weight_keyword(estimator) if weights is not None else None
            lock = GLOBAL_RNG_LOCK if any(map(uses_global_rng, nested_estimators(estimator))) else nullcontext()
            try:
                with lock, joblib.parallel_config(backend="sequential"):
                    estimator.fit(as_input(features), outcomes, **({keyword: weights} if keyword else {}))
            except Exception as error:
                errors.append(error)
                continue
            copy = adapt(estimator)
            copy.bind(list(frame), frame, training=True)
            return copy
        raise errors[0]

    def predict(self, copy: Model, facts: Cases, frame: pd.DataFrame) -> Cases:
        return replace(self.predictor, model=copy).from_model(facts, frame)


def rate_and_weight(facts: Cases) -> tuple[np.ndarray, np.ndarray | None]:
    """Return what a reference model is fitted to: the outcomes unweighted, or their rates weighted by exposure."""
    own = per_exposure(facts.replace(weight=None))
    return own.actual, own.weight


def learner_of(study: Study, *, whole_search: bool = False, with_follow_up: bool = False) -> Learner:
    """Return a learner for the study's model, or raise NotAssessed if it cannot be cloned.

    Of a hyperparameter search it takes the best estimator, unless `whole_search` asks to repeat the search. A
    survival model needs a caller that fits it `with_follow_up`, and not on outcomes at the horizon.
    """
    if study.traits.has_censoring and not with_follow_up:
        raise NotAssessed("A model of the time to an event is not fitted afresh. Store its out-of-fold risks.")
    fitted, labels = needs.model(study).estimator, None
    is_search = hasattr(fitted, "best_params_") and not whole_search
    source = fitted.estimator if is_search else fitted
    try:
        if not (hasattr(source, "get_params") and hasattr(source, "fit")):
            raise TypeError("it is no estimator")
        estimator = clone_estimator(source)
        for old, new in zip(nested_estimators(source), nested_estimators(estimator), strict=True):
            if old is new or getattr(new, "cv", None) == "prefit":
                raise TypeError("a frozen part would remember the held-out rows")
            copy_boosting_rounds(old, new)
        if isinstance(study.task, Classification) and not with_follow_up:
            places = study.task.labels.of_model(study.predictor.output.classes).order_of(map(label_of, fitted.classes_))
            labels = np.asarray(fitted.classes_)[[places.index(each) for each in range(len(study.task.classes))]]
        chosen = fitted.best_params_ if is_search else {}
        transform = getattr(np, study.card.model.output or "asarray")  # the card's scales have their NumPy names
        predictor = replace(study.predictor, model=None)
        if predictor.output.predicts == "rate_from_margin":  # a clone is fitted without one
            predictor = replace(predictor, output=replace(predictor.output, predicts="rate"))
        learner = Learner(estimator, study.card.evaluation.seed, predictor, labels, chosen, transform)
        learner.blank()
    except Exception as error:  # the user's estimator may raise anything
        raise NotAssessed(
            "The model cannot be copied and fitted afresh. For `evaluation.refit`, give `model.path` as a scikit-learn "
            "estimator or pipeline with no frozen part."
        ) from error
    return learner


def final_step(estimator: Any) -> tuple[str, Any]:
    """Return the prefix of the final estimator's parameter names in a pipeline, and that estimator."""
    if not hasattr(estimator, "steps"):
        return "", estimator
    name, step = estimator.steps[-1]
    prefix, final = final_step(step)
    return f"{name}__{prefix}", final


def weight_keyword(estimator: Any) -> str | None:
    """Return the keyword by which `fit` takes sample weights, if it does."""
    prefix, final = final_step(estimator)
    return f"{prefix}sample_weight" if "sample_weight" in inspect.signature(final.fit).parameters else None


def nested_estimators(value: Any) -> Iterator[Any]:
    """Yield every estimator and cross-validation splitter inside a value, at any depth."""
    if isinstance(value, list | tuple | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from nested_estimators(each)
    elif hasattr(value, "get_n_splits"):
        yield value
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield value
        yield from nested_estimators(value.get_params(deep=False))


def clone_estimator(value: Any) -> Any:
    """Return an unfitted copy. Unlike scikit-learn's `clone`, it takes CatBoost models with `cat_features`."""
    with environment.IMPORT_LOCK:
        from sklearn.base import clone

    if not any(library_of(part) == "catboost" for part in nested_estimators(value)):
        return clone(value, safe=False)
    if isinstance(value, dict):
        return {name: clone_estimator(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(clone_estimator, value))
    return type(value)(**clone_estimator(value.get_params(deep=False)))


def make_repeatable(part: Any, seed: int) -> None:
    """Seed an estimator or splitter in place, and turn off its threads, logging and caching."""
    if hasattr(part, "get_n_splits"):
        if getattr(part, "shuffle", True) and hasattr(part, "random_state") and part.random_state is None:
            part.random_state = seed
        return
    params, library = part.get_params(deep=False), library_of(part)
    changes = dict(
        QUIET_BOOSTER_PARAMS.get(library) or {name: QUIET_PARAMS[name] for name in QUIET_PARAMS if name in params}
    )
    if params.get("random_state", seed) is None:
        changes["random_state"] = seed
    if library == "catboost":
        verbosity_key = next((name for name in CATBOOST_VERBOSITY if name in params), "verbose")
        changes[verbosity_key] = CATBOOST_VERBOSITY[verbosity_key]
    if changes:
        part.set_params(**changes)


def copy_boosting_rounds(fitted: Any, copy: Any) -> None:
    """Give a clone as many rounds as early stopping left the fitted booster, since it has no evaluation set."""
    library = library_of(fitted)
    if library == "xgboost" and hasattr(fitted, "best_iteration"):
        copy.set_params(n_estimators=fitted.best_iteration + 1)
    elif library == "lightgbm" and getattr(fitted, "best_iteration_", None):
        copy.set_params(n_estimators=fitted.best_iteration_)
    elif library == "catboost" and fitted.is_fitted():
        names = (name for name in ("n_estimators", "num_boost_round", "num_trees") if name in copy.get_params())
        rate = {} if "eta" in copy.get_params() else {"learning_rate": fitted.learning_rate_}
        copy.set_params(**{next(names, "iterations"): fitted.tree_count_}, **rate)


def uses_global_rng(part: Any) -> bool:
    """Return whether a fit may use a process-wide random generator, as LIBSVM, LIBLINEAR and unknown code do."""
    module = type(part).__module__
    is_known = module.startswith("sklearn.") or library_of(part) in BOOSTERS
    return not is_known or module.startswith("sklearn.svm") or getattr(part, "solver", None) == "liblinear"

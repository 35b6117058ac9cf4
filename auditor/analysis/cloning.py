"""Clones estimators of scikit-learn and the boosting libraries, so that refits are faithful, quiet and repeatable."""

from collections.abc import Iterator, Mapping
from typing import Any

from auditor import importing
from auditor.inputs.models.libraries import library_of

BOOSTERS = ("xgboost", "lightgbm", "catboost")
# A clone must not print or write files, and a single thread makes its results reproducible.
QUIET_PARAMS: Mapping[str, Any] = {"verbose": False, "memory": None}
QUIET_BOOSTER_PARAMS: dict[str | None, Mapping[str, Any]] = {
    "xgboost": {"n_jobs": 1, "verbosity": 0, "early_stopping_rounds": None, "callbacks": None},
    "lightgbm": {"n_jobs": 1, "verbose": -1, "early_stopping_round": 0},
    "catboost": {"thread_count": 1, "allow_writing_files": False, "use_best_model": False},
}
CATBOOST_VERBOSITY = {"verbose": False, "silent": True, "logging_level": "Silent"}  # it takes only one of these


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
    with importing.ONE_AT_A_TIME:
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

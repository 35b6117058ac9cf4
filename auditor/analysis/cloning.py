"""What each library needs for a copy of its estimator to be faithful, quiet and repeatable."""

from collections.abc import Iterator, Mapping
from typing import Any

from auditor import importing
from auditor.inputs.models.extras import library_of

BOOSTERS = ("xgboost", "lightgbm", "catboost")
# A copy writes neither to the terminal nor to a disk, and one thread keeps its digits the same.
CONTAINED: Mapping[str, Any] = {"verbose": False, "memory": None}
CONTAINED_BOOSTERS: dict[str | None, Mapping[str, Any]] = {
    "xgboost": {"n_jobs": 1, "verbosity": 0, "early_stopping_rounds": None, "callbacks": None},
    "lightgbm": {"n_jobs": 1, "verbose": -1, "early_stopping_round": 0},
    "catboost": {"thread_count": 1, "allow_writing_files": False, "use_best_model": False},
}
CATBOOST_VOICES = {"verbose": False, "silent": True, "logging_level": "Silent"}  # it takes only one of these


def parts_of(value: Any) -> Iterator[Any]:
    """Every estimator and splitter inside a value, however deep."""
    if isinstance(value, list | tuple | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from parts_of(each)
    elif hasattr(value, "get_n_splits"):
        yield value
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield value
        yield from parts_of(value.get_params(deep=False))


def unfitted(value: Any) -> Any:
    """As scikit-learn's `clone`, which refuses a CatBoost model that lists its categories."""
    with importing.ONE_AT_A_TIME:
        from sklearn.base import clone

    if not any(library_of(part) == "catboost" for part in parts_of(value)):
        return clone(value, safe=False)
    if isinstance(value, dict):
        return {name: unfitted(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(unfitted, value))
    return type(value)(**unfitted(value.get_params(deep=False)))


def contain(part: Any, seed: int) -> None:
    """Seed it, and keep it to one thread and from writing anything."""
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
        changes[voice] = CATBOOST_VOICES[voice]
    if changes:
        part.set_params(**changes)


def keep_rounds(fitted: Any, copy: Any) -> None:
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


def shares_chance(part: Any) -> bool:
    """LIBSVM and LIBLINEAR draw from one generator for the whole process, and code that we do not know may."""
    module = type(part).__module__
    is_known = module.startswith("sklearn.") or library_of(part) in BOOSTERS
    return not is_known or module.startswith("sklearn.svm") or getattr(part, "solver", None) == "liblinear"

"""Adapter for scikit-learn estimators, and other objects with their methods."""

import warnings
from functools import partial
from numbers import Real
from typing import Any

import joblib
import pandas as pd

from auditor.errors import InputError, ModelError
from auditor.inputs.models.boosters import boosting_notes, catboost_threshold
from auditor.inputs.models.model import Model, Output, hyperparameters
from auditor.inputs.models.pipelines import (
    active_steps,
    is_from_sklearn,
    trace_feature_types,
    unused_columns,
    wrapped_estimators,
)
from auditor.inputs.values import label_of

METHODS: dict[Output, str] = {"probability": "predict_proba", "score": "decision_function"}
OUTLIER_CLASSES = ["-1", "1"]  # an outlier and an inlier; the decision function is higher for the second


def adapt(estimator: Any) -> Model:
    _require_fitted(estimator)
    # Stress tests send unseen categories on purpose. A filter, since catch_warnings is not safe in threads.
    warnings.filterwarnings("ignore", "Found unknown categories|X does not have valid feature names", module="sklearn")
    classes = _classes(estimator)
    output = _output(estimator, classes)
    recorded = _input_attribute(estimator, "feature_names_in_")
    names = None if recorded is None else [str(name) for name in recorded]
    reads_texts = _input_attribute(estimator, "build_analyzer") is not None  # it starts with a vectoriser
    width = len(names) if names else 1 if reads_texts else _input_attribute(estimator, "n_features_in_")
    used = [] if width is None else sorted(set(range(width)) - unused_columns(estimator))
    kinds = {} if width is None else trace_feature_types(estimator, width)

    def call(name: str, frame: pd.DataFrame) -> Any:
        method = getattr(estimator, name)
        # A forest adds up its trees in the order in which threads finish, which moves the last digit.
        with joblib.parallel_config(backend="sequential"):
            if reads_texts:
                return method(frame.iloc[:, 0])
            return method(frame.to_numpy() if names is None and width else frame)

    final = _final_estimator(estimator)
    return Model(
        estimator,
        partial(call, METHODS.get(output, "predict")),
        output,
        algorithm=_algorithm(estimator),
        features=names and [names[position] for position in used],
        width=width,
        classes=classes,
        decide=partial(call, "predict") if output in METHODS and hasattr(estimator, "predict") else None,
        threshold=_threshold(estimator),
        is_detector=_is_a(final, "OutlierMixin"),
        kinds={position: kinds[source] for position, source in enumerate(used) if source in kinds},
        hyperparameters=hyperparameters(final),
        notes=_notes(final),
        is_thread_safe=is_from_sklearn(estimator),
    )


def _require_fitted(estimator: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    if is_from_sklearn(_final_estimator(estimator)):
        try:
            check_is_fitted(_final_estimator(estimator))
        except NotFittedError:
            raise InputError(f"The {type(estimator).__name__} has not been fitted. Fit it, then save it.") from None


def _input_attribute(estimator: Any, name: str) -> Any:
    """Return an attribute of the first step that sees the input. Some wrappers and pipelines do not forward it."""
    if hasattr(estimator, "steps"):
        return _input_attribute(active_steps(estimator)[0], name)
    value = getattr(estimator, name, None)
    return (
        _input_attribute(wrapped_estimators(estimator)[0], name)
        if value is None and wrapped_estimators(estimator)
        else value
    )


def _classes(estimator: Any) -> list[str] | None:
    classes = getattr(estimator, "classes_", None)
    if classes is None:
        return OUTLIER_CLASSES if _is_a(_final_estimator(estimator), "OutlierMixin") else None
    if any(pd.api.types.is_list_like(label) for label in classes):
        raise InputError("The model predicts several targets at once. Audit one at a time, from stored predictions.")
    if len(classes) == 1:
        raise ModelError("The model was fitted on one class alone, so it tells nothing apart. Fit it on every class.")
    return [label_of(label) for label in classes]


def _output(estimator: Any, classes: list[str] | None) -> Output:
    if hasattr(estimator, "predict_proba"):
        return "probability"
    if classes is not None:
        return "score" if len(classes) == 2 and hasattr(estimator, "decision_function") else "label"
    return "number" if _is_a(_final_estimator(estimator), "RegressorMixin") else "unknown"


def _is_a(estimator: Any, mixin: str) -> bool:
    return any(kind.__name__ == mixin for kind in type(estimator).__mro__)


def _threshold(estimator: Any) -> float | None:
    """Return the threshold of the outermost layer that has one. Whether `predict` uses it is tested later."""
    for layer in _layers(estimator):
        threshold = getattr(layer, "best_threshold_", getattr(layer, "threshold", None))
        if isinstance(threshold, Real):
            return float(threshold)
    return catboost_threshold(_final_estimator(estimator))


def _layers(estimator: Any) -> list[Any]:
    """Return the estimator and those that it wraps, down to the learner."""
    wrapped = [estimator.steps[-1][1]] if hasattr(estimator, "steps") else wrapped_estimators(estimator)
    return [estimator, *_layers(wrapped[0])] if len(wrapped) == 1 else [estimator]


def _final_estimator(estimator: Any) -> Any:
    return _layers(estimator)[-1]


def _algorithm(estimator: Any) -> str:
    *wrappers, final = (type(layer).__name__ for layer in _layers(estimator))
    return " in ".join([final, *("a pipeline" if name == "Pipeline" else name for name in reversed(wrappers))])


def _notes(final: Any) -> list[str]:
    notes = boosting_notes(final)
    if getattr(final, "do_early_stopping_", False):
        notes.append(f"The model was trained with early stopping. All {final.n_iter_} rounds that it kept were scored.")
    return notes

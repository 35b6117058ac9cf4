"""scikit-learn estimators, and other objects with their methods."""

import warnings
from typing import Any

import joblib
import pandas as pd

from auditor.errors import InputError, ModelError
from auditor.inputs.models.boosters import rounds_scored
from auditor.inputs.models.hyperparameters import hyperparameters
from auditor.inputs.models.model import Model, Output
from auditor.inputs.models.pipelines import inner, is_scikits_own, trace, unused_columns
from auditor.inputs.values import label_of

METHODS: dict[Output, str] = {"probability": "predict_proba", "score": "decision_function"}


def adapt(estimator: Any) -> Model:
    _require_fitted(estimator)
    # Stress tests send unseen categories on purpose. A filter, since catch_warnings is not safe in threads.
    warnings.filterwarnings("ignore", "Found unknown categories|X does not have valid feature names", module="sklearn")
    classes = _classes(estimator)
    output = _output(estimator, classes)
    method = getattr(estimator, METHODS.get(output, "predict"))
    carried = _attribute(estimator, "feature_names_in_")
    names = None if carried is None else [str(name) for name in carried]
    reads_texts = _attribute(estimator, "build_analyzer") is not None  # it starts with a vectoriser
    width = len(names) if names else 1 if reads_texts else _attribute(estimator, "n_features_in_")
    used = sorted(set(range(width or 0)) - unused_columns(estimator))
    kinds = trace(estimator, width or 0)

    def call(frame: pd.DataFrame) -> Any:
        # A forest adds up its trees in the order in which threads finish, which moves the last digit.
        with joblib.parallel_config(backend="sequential"):
            if reads_texts:
                return method(frame.iloc[:, 0])
            return method(frame.to_numpy() if names is None and width else frame)

    final = _final(estimator)
    return Model(
        estimator,
        call,
        output,
        algorithm=_algorithm(estimator),
        features=names and [names[position] for position in used],
        width=width,
        classes=classes,
        kinds={position: kinds[source] for position, source in enumerate(used) if source in kinds},
        hyperparameters=hyperparameters(final),
        notes=_notes(estimator, final),
        is_thread_safe=is_scikits_own(estimator),
    )


def _require_fitted(estimator: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    if is_scikits_own(_final(estimator)):
        try:
            check_is_fitted(_final(estimator))
        except NotFittedError:
            raise InputError(f"The {type(estimator).__name__} has not been fitted. Fit it, then save it.") from None


def _attribute(estimator: Any, name: str) -> Any:
    """What the model recorded of its input. Some wrappers, and pipelines that start idle, do not pass it on."""
    if hasattr(estimator, "steps"):
        return _attribute(next(step for _, step in estimator.steps if step not in (None, "passthrough")), name)
    value = getattr(estimator, name, None)
    return _attribute(inner(estimator)[0], name) if value is None and inner(estimator) else value


def _classes(estimator: Any) -> list[str] | None:
    classes = getattr(estimator, "classes_", None)
    if classes is None:
        return None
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
    return "number" if any(kind.__name__ == "RegressorMixin" for kind in type(_final(estimator)).__mro__) else "unknown"


def _layers(estimator: Any) -> list[Any]:
    """The estimator, and what it wraps, down to the one that learns."""
    wrapped = [estimator.steps[-1][1]] if hasattr(estimator, "steps") else inner(estimator)
    return [estimator, *_layers(wrapped[0])] if len(wrapped) == 1 else [estimator]


def _final(estimator: Any) -> Any:
    return _layers(estimator)[-1]


def _algorithm(estimator: Any) -> str:
    *wrappers, final = (type(layer).__name__ for layer in _layers(estimator))
    return " in ".join([final, *("a pipeline" if name == "Pipeline" else name for name in reversed(wrappers))])


def _notes(estimator: Any, final: Any) -> list[str]:
    notes = rounds_scored(final)
    if getattr(final, "do_early_stopping_", False):
        notes.append(f"The model was trained with early stopping. All {final.n_iter_} rounds that it kept were scored.")
    for layer in _layers(estimator):
        threshold = getattr(layer, "best_threshold_", getattr(layer, "threshold", None))
        if "ThresholdClassifier" in type(layer).__name__ and isinstance(threshold, float):
            notes.append(f"The model carries a threshold of {threshold:.4g}. The audit uses the one in the card.")
    return notes

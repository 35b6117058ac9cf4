"""Adapter for scikit-learn estimators and objects with their methods. Traces the type of each input through steps."""

import warnings
from functools import partial
from numbers import Real
from typing import Any

import joblib
import numpy as np
import pandas as pd

from auditor.errors import InputError, ModelError
from auditor.inputs.models.boosters import booster_feature_types, boosting_notes, catboost_threshold
from auditor.inputs.models.feature_types import NUMBER, TEXT, VECTORISED, FeatureTypes, levels_of
from auditor.inputs.models.hyperparameters import hyperparameters
from auditor.inputs.models.model import Model, Output
from auditor.inputs.values import label_of

METHODS: dict[Output, str] = {"probability": "predict_proba", "score": "decision_function"}
DETECTOR_CLASSES = ["-1", "1"]  # an outlier and an inlier; the decision function is higher for the second

# For each column that reaches a step, the model input that it is unchanged from, if any.
InputPositions = list[int | None]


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
    used = [] if width is None else sorted(set(range(width)) - _unused_columns(estimator))
    kinds: FeatureTypes = {}
    if width is not None:
        _trace_types(estimator, list(range(width)), kinds)

    def call(name: str, frame: pd.DataFrame) -> Any:
        method = getattr(estimator, name)
        # A forest adds up its trees in the order in which threads finish, which moves the last digit.
        with joblib.parallel_config(backend="sequential"):
            if reads_texts:
                return method(frame.iloc[:, 0])
            return method(frame.to_numpy() if names is None and width else frame)

    final = final_estimator(estimator)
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
        is_thread_safe=_is_from_sklearn(estimator),
    )


def _require_fitted(estimator: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    if _is_from_sklearn(final_estimator(estimator)):
        try:
            check_is_fitted(final_estimator(estimator))
        except NotFittedError:
            raise InputError(f"The {type(estimator).__name__} has not been fitted. Fit it, then save it.") from None


def _input_attribute(estimator: Any, name: str) -> Any:
    """Return an attribute of the first step that sees the input. Some wrappers and pipelines do not forward it."""
    if hasattr(estimator, "steps"):
        return _input_attribute(active_steps(estimator)[0], name)
    value = getattr(estimator, name, None)
    if value is None and (wrapped := wrapped_estimators(estimator)):
        return _input_attribute(wrapped[0], name)
    return value


def _classes(estimator: Any) -> list[str] | None:
    classes = getattr(estimator, "classes_", None)
    if classes is None:
        return DETECTOR_CLASSES if _is_a(final_estimator(estimator), "OutlierMixin") else None
    if any(map(pd.api.types.is_list_like, classes)) or getattr(final_estimator(estimator), "multilabel_", False):
        raise InputError(
            "The model predicts several targets at once (multilabel). Audit one at a time, from stored predictions."
        )
    if len(classes) == 1:
        raise ModelError("The model was fitted on one class alone, so it tells nothing apart. Fit it on every class.")
    return [label_of(label) for label in classes]


def _output(estimator: Any, classes: list[str] | None) -> Output:
    if hasattr(estimator, "predict_proba"):
        return "probability"
    if classes is not None:
        return "score" if len(classes) == 2 and hasattr(estimator, "decision_function") else "label"
    return "number" if _is_a(final_estimator(estimator), "RegressorMixin") else "unknown"


def _is_a(estimator: Any, mixin: str) -> bool:
    return any(kind.__name__ == mixin for kind in type(estimator).__mro__)


def _threshold(estimator: Any) -> float | None:
    """Return the threshold of the outermost layer that has one. Whether `predict` uses it is tested later."""
    for layer in _layers(estimator):
        threshold = getattr(layer, "best_threshold_", getattr(layer, "threshold", None))
        if isinstance(threshold, Real):
            return float(threshold)
    return catboost_threshold(final_estimator(estimator))


def _layers(estimator: Any) -> list[Any]:
    """Return the estimator and those that it wraps, down to the learner."""
    wrapped = [estimator.steps[-1][1]] if hasattr(estimator, "steps") else wrapped_estimators(estimator)
    return [estimator, *_layers(wrapped[0])] if len(wrapped) == 1 else [estimator]


def final_estimator(estimator: Any) -> Any:
    return _layers(estimator)[-1]


def _algorithm(estimator: Any) -> str:
    *wrappers, final = (type(layer).__name__ for layer in _layers(estimator))
    return " in ".join([final, *("a pipeline" if name == "Pipeline" else name for name in reversed(wrappers))])


def _notes(final: Any) -> list[str]:
    notes = boosting_notes(final)
    if getattr(final, "do_early_stopping_", False):
        notes.append(f"The model was trained with early stopping. All {final.n_iter_} rounds that it kept were scored.")
    return notes


def _is_from_sklearn(estimator: Any) -> bool:
    return type(estimator).__module__.startswith("sklearn.")


def active_steps(pipeline: Any) -> list[Any]:
    """Return the steps that run when a pipeline predicts. A sampler runs only in training."""
    steps = (step for _, step in pipeline.steps)
    return [step for step in steps if step not in (None, "passthrough") and not hasattr(step, "fit_resample")]


def wrapped_estimators(estimator: Any) -> list[Any]:
    """Return the fitted estimators to which a meta-estimator passes its input unchanged."""
    name = type(estimator).__name__
    if hasattr(estimator, "calibrated_classifiers_"):
        return [estimator.calibrated_classifiers_[0].estimator]
    if name == "FrozenEstimator":
        return [estimator.estimator]
    if name.startswith(("Voting", "Stacking", "OneVs")):
        return list(getattr(estimator, "estimators_", []))
    wrapped = ("best_estimator_", "regressor_", *(["estimator_"] if "ThresholdClassifier" in name else []))
    return [getattr(estimator, attribute) for attribute in wrapped if hasattr(estimator, attribute)][:1]


def _unused_columns(estimator: Any) -> set[int]:
    """Return the positions of the inputs, such as ids, that a leading ColumnTransformer drops and does not require."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    first: Any = active_steps(estimator)[0] if hasattr(estimator, "steps") else None
    if not hasattr(first, "transformers_") or not hasattr(first, "feature_names_in_") or first.remainder != "drop":
        return set()
    picks = [columns for _, _, columns in first.transformers if not callable(columns)]
    if not all(isinstance(column, str) for columns in picks for column in np.atleast_1d(columns).tolist()):
        return set()  # picked by position, so none can be left out
    return set(getattr(first, "_transformer_to_input_indices", {}).get("remainder", []))


def _trace_types(step: Any, sources: InputPositions, kinds: FeatureTypes) -> InputPositions:
    """Record what `step` expects of its columns, and return the sources of those that it puts out."""
    name = type(step).__name__
    if step is None or step == "passthrough" or (name == "FunctionTransformer" and step.func is None):
        return sources
    if hasattr(step, "steps"):
        for part in active_steps(step):
            sources = _trace_types(part, sources, kinds)
        return sources
    if not sources or getattr(step, "n_features_in_", len(sources)) != len(sources):
        return []
    if branches := wrapped_estimators(step) or [part for _, part in getattr(step, "transformer_list", [])]:
        for branch in branches:
            _trace_types(branch, sources, kinds)
        return []
    if hasattr(step, "transformers_"):
        return _trace_types_columns(step, sources, kinds)
    for position, kind in _expected_types(step, len(sources)).items():
        source = sources[position]
        if source is not None and (source not in kinds or kinds[source].levels is None):
            kinds[source] = kind
    return sources if name == "SimpleImputer" else []


def _trace_types_columns(step: Any, sources: InputPositions, kinds: FeatureTypes) -> InputPositions:
    picks, places = getattr(step, "_transformer_to_input_indices", {}), getattr(step, "output_indices_", {})
    outputs: InputPositions = [None] * max((place.stop for place in places.values()), default=0)
    for name, part, _ in step.transformers_:
        if part != "drop" and picks.get(name):
            passed = _trace_types(part, [sources[position] for position in picks[name]], kinds)
            if name in places and len(passed) == len(outputs[places[name]]):
                outputs[places[name]] = passed
    return outputs


def _expected_types(step: Any, width: int) -> FeatureTypes:
    name = type(step).__name__
    if not _is_from_sklearn(step):
        return booster_feature_types(step)
    if hasattr(step, "categories_"):
        return dict(enumerate(map(levels_of, step.categories_)))
    if name.endswith("Vectorizer") and name != "DictVectorizer":
        return {0: VECTORISED}
    if name == "SimpleImputer" and step.strategy not in ("mean", "median"):
        fills = [] if step.strategy == "constant" else step.statistics_
        return {position: TEXT for position, fill in enumerate(fills) if isinstance(fill, str)}
    kinds = dict.fromkeys(range(width), NUMBER)
    if getattr(step, "_preprocessor", None) is not None:  # histogram boosting with categories of its own
        levels = step._preprocessor.named_transformers_["encoder"].categories_
        for position, values in zip(np.flatnonzero(step.is_categorical_), levels, strict=True):
            kinds[int(position)] = levels_of(values, "category")
    takes_anything = (
        name == "FunctionTransformer" or name.startswith("Dummy") or hasattr(getattr(step, "estimator", None), "steps")
    )
    return {} if takes_anything else kinds

"""Follows each input column through a fitted scikit-learn model, to learn the type it was trained on."""

from typing import Any

import numpy as np

from auditor.inputs.models import boosters
from auditor.inputs.models.feature_types import NUMBER, TEXT, FeatureTypes, levels_of

InputPositions = list[
    int | None
]  # for each column that reaches a step, the model input that it is unchanged from, if any


def trace_feature_types(estimator: Any, width: int) -> FeatureTypes:
    """Return the type of each model input for which it can be determined."""
    kinds: FeatureTypes = {}
    _follow(estimator, list(range(width)), kinds)
    return kinds


def is_from_sklearn(estimator: Any) -> bool:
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


def unused_columns(estimator: Any) -> set[int]:
    """Return the positions of the inputs, such as ids, that a leading ColumnTransformer drops and does not require."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    first: Any = active_steps(estimator)[0] if hasattr(estimator, "steps") else None
    if not hasattr(first, "transformers_") or not hasattr(first, "feature_names_in_") or first.remainder != "drop":
        return set()
    picks = [columns for _, _, columns in first.transformers if not callable(columns)]
    if not all(isinstance(column, str) for columns in picks for column in np.atleast_1d(columns).tolist()):
        return set()  # picked by position, so none can be left out
    return set(getattr(first, "_transformer_to_input_indices", {}).get("remainder", []))


def _follow(step: Any, sources: InputPositions, kinds: FeatureTypes) -> InputPositions:
    """Record what `step` expects of its columns, and return the sources of those that it puts out."""
    name = type(step).__name__
    if step is None or step == "passthrough" or (name == "FunctionTransformer" and step.func is None):
        return sources
    if hasattr(step, "steps"):
        for part in active_steps(step):
            sources = _follow(part, sources, kinds)
        return sources
    if not sources or getattr(step, "n_features_in_", len(sources)) != len(sources):
        return []
    if branches := wrapped_estimators(step) or [part for _, part in getattr(step, "transformer_list", [])]:
        for branch in branches:
            _follow(branch, sources, kinds)
        return []
    if hasattr(step, "transformers_"):
        return _follow_columns(step, sources, kinds)
    for position, kind in _expected_types(step, len(sources)).items():
        source = sources[position]
        if source is not None and (source not in kinds or kinds[source].levels is None):
            kinds[source] = kind
    return sources if name == "SimpleImputer" else []


def _follow_columns(step: Any, sources: InputPositions, kinds: FeatureTypes) -> InputPositions:
    picks, places = getattr(step, "_transformer_to_input_indices", {}), getattr(step, "output_indices_", {})
    outputs: InputPositions = [None] * max((place.stop for place in places.values()), default=0)
    for name, part, _ in step.transformers_:
        if part != "drop" and picks.get(name):
            passed = _follow(part, [sources[position] for position in picks[name]], kinds)
            if name in places and len(passed) == len(outputs[places[name]]):
                outputs[places[name]] = passed
    return outputs


def _expected_types(step: Any, width: int) -> FeatureTypes:
    name = type(step).__name__
    if not is_from_sklearn(step):
        return boosters.booster_feature_types(step)
    if hasattr(step, "categories_"):
        return dict(enumerate(map(levels_of, step.categories_)))
    if name.endswith("Vectorizer") and name != "DictVectorizer":
        return {0: TEXT}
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

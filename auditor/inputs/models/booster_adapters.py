"""Adapters for XGBoost, LightGBM and CatBoost: native files, boosters and scikit-learn wrappers."""

import json
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from auditor.inputs.models import scikit
from auditor.inputs.models.boosters import (
    booster_feature_types,
    booster_of,
    boosting_notes,
    catboost_threshold,
    lightgbm_header,
    xgboost_rounds,
)
from auditor.inputs.models.hyperparameters import format_parameters, hyperparameters
from auditor.inputs.models.model import Model, Output, require
from auditor.inputs.values import label_of

TRIAL_MARGINS = np.array([-4.0, 0.3, 4.0])  # base margins that reveal XGBoost's link function
LIGHTGBM_SETTINGS = (
    *("objective", "boosting", "num_iterations", "learning_rate", "num_leaves", "max_depth", "min_data_in_leaf"),
    *("feature_fraction", "bagging_fraction", "lambda_l1", "lambda_l2", "is_unbalance", "scale_pos_weight"),
)
CATBOOST_SETTINGS = ("loss_function", "iterations", "learning_rate", "depth", "l2_leaf_reg", "auto_class_weights")


def load_xgboost(path: Path) -> Model:
    return adapt_xgboost(require("xgboost").Booster(model_file=bytearray(path.read_bytes())))


def load_lightgbm(path: Path) -> Model:
    # Read as text, because LightGBM's parser aborts the process on the line endings of Windows.
    text = path.read_text(encoding="utf-8")
    if "end of trees" not in text:
        raise ValueError("the file is cut short")
    return adapt_lightgbm(require("lightgbm").Booster(model_str=re.sub(r"(?m)^tree_sizes=.*\n", "", text)))


def load_catboost(path: Path) -> Model:
    with path.open("rb") as file:
        format = "json" if file.read(1) == b"{" else "cbm"  # MLflow names the file model.cb in either format
    return adapt_catboost(require("catboost").CatBoost().load_model(str(path), format))


def _infer_output(margins: np.ndarray, values: np.ndarray) -> Output:
    """Return the kind of output, judged by how the link function maps raw margins to predicted values."""
    if margins.shape != values.shape:
        return "label"
    links = [expit(margins), *([softmax(margins, axis=1)] if margins.ndim == 2 else [])]
    if any(np.allclose(values, linked, rtol=np.sqrt(np.finfo(values.dtype).eps), atol=0) for linked in links):
        return "probability"
    return "number" if margins.ndim == 1 else "unknown"


def adapt_xgboost(estimator: Any) -> Model:
    booster = booster_of(estimator)
    learner = json.loads(booster.save_config())["learner"]
    objective, trees = learner["objective"]["name"], xgboost_rounds(estimator)
    classes = [label_of(label) for label in estimator.classes_] if hasattr(estimator, "classes_") else None

    def predict(data: Any, base_margin: np.ndarray | None = None, **options: Any) -> np.ndarray:
        missing = getattr(estimator, "missing", None)
        matrix = require("xgboost").DMatrix(data, enable_categorical=True, missing=missing, base_margin=base_margin)
        return booster.predict(matrix, iteration_range=(0, trees), **options)

    blanks = np.full((len(TRIAL_MARGINS), booster.num_features()), np.nan)
    trial = partial(predict, blanks, validate_features=False)
    start = np.zeros_like(trial(output_margin=True))
    offsets = (TRIAL_MARGINS - trial(start, output_margin=True).T).T
    margins, values = trial(offsets, output_margin=True), trial(offsets)
    output = _infer_output(margins, values)
    takes_softmax = output == "label"  # it picks the highest margin, whose softmax is the wrapper's `predict_proba`
    if takes_softmax:
        output = "probability"
    elif np.isin(values, (0, 1)).all():
        output = "label"
    elif output == "number" and objective.startswith("binary:"):
        output = "score"
    is_thread_safe = learner["gradient_booster"]["name"] == "gbtree"  # as XGBoost documents
    if classes and output == "probability":
        return replace(scikit.adapt(estimator), is_thread_safe=is_thread_safe)

    def data_of(frame: pd.DataFrame) -> Any:
        return frame.set_axis(booster.feature_names, axis=1) if booster.feature_names else frame.to_numpy(float)

    def call(frame: pd.DataFrame) -> Any:
        values = predict(data_of(frame), output_margin=takes_softmax)
        return softmax(values, axis=1) if takes_softmax else values

    return Model(
        estimator,
        call,
        output,
        algorithm="XGBoost booster" if booster is estimator else type(estimator).__name__,
        features=booster.feature_names and list(booster.feature_names),
        width=booster.num_features(),
        classes=classes,
        decide=(lambda frame: estimator.predict(data_of(frame))) if classes and output != "label" else None,
        kinds=booster_feature_types(estimator),
        hyperparameters=hyperparameters(estimator) or format_parameters({"objective": objective}),
        notes=boosting_notes(estimator),
        is_thread_safe=is_thread_safe,
    )


def adapt_lightgbm(estimator: Any) -> Model:
    booster = booster_of(estimator)
    names = booster.feature_name()
    classes = [label_of(label) for label in estimator.classes_] if hasattr(estimator, "classes_") else None
    header, zeros = lightgbm_header(booster), np.zeros((1, len(names)))
    margins, values = (booster.predict(zeros, num_iteration=1, raw_score=raw) for raw in (True, False))
    slope = re.search(r"sigmoid:(\S+)", header.get("objective", ""))
    output = _infer_output(margins * float(slope[1] if slope else 1), values)
    is_margin = np.array_equal(margins, values)
    if classes and output == "number":
        output = "score"

    def call(frame: pd.DataFrame) -> Any:
        values = booster.predict(frame)
        paired = classes and output == "probability" and values.ndim == 1
        return np.column_stack([1 - values, values]) if paired else values

    def decide(frame: pd.DataFrame) -> Any:
        return estimator.predict(frame if _real_names(names) else frame.set_axis(names, axis=1))

    return Model(
        estimator,
        call,
        output,
        algorithm="LightGBM booster" if booster is estimator else type(estimator).__name__,
        features=_real_names(names),
        width=len(names),
        classes=classes,
        decide=decide if classes and not is_margin else None,  # with a custom objective, `predict` gives margins
        kinds=booster_feature_types(estimator),
        hyperparameters=format_parameters({name: booster.params.get(name) for name in LIGHTGBM_SETTINGS}),
        notes=boosting_notes(estimator),
    )


def adapt_catboost(estimator: Any) -> Model:
    catboost = require("catboost")
    parameters = estimator.get_all_params()
    loss, names = parameters.get("loss_function", ""), list(estimator.feature_names_)
    classes = [label_of(label) for label in estimator.classes_] or None
    categorical, texts = estimator.get_cat_feature_indices(), estimator.get_text_feature_indices()

    def predict(kind: str, frame: pd.DataFrame) -> np.ndarray:
        blanks = {frame.columns[position]: "nan" for position in categorical + texts}  # CatBoost takes no NaN here
        named = frame.fillna(blanks).set_axis(names, axis=1)
        pool = catboost.Pool(named, cat_features=categorical, text_features=texts)
        return catboost.CatBoost.predict(estimator, pool, prediction_type=kind)

    def amounts(frame: pd.DataFrame) -> np.ndarray:
        """Predict as `CatBoostRegressor.predict` does, since a file does not say which class saved it."""
        values = predict("Exponent" if loss.startswith(("Poisson", "Tweedie")) else "RawFormulaVal", frame)
        return values[:, 0] if loss == "RMSEWithUncertainty" else values

    return Model(
        estimator,
        partial(predict, "Probability") if classes else amounts,
        "probability" if classes else "number",
        algorithm=type(estimator).__name__,
        features=_real_names(names),
        width=len(names),
        classes=classes,
        decide=partial(predict, "Class") if classes else None,
        threshold=catboost_threshold(estimator),
        kinds=booster_feature_types(estimator),
        hyperparameters=format_parameters({name: parameters.get(name) for name in CATBOOST_SETTINGS}),
        notes=boosting_notes(estimator),
        is_thread_safe=False,
    )


def _real_names(names: list[str]) -> list[str] | None:
    """Return the feature names, or None if the library generated them for the columns of an array."""
    return None if all(name.removeprefix("Column_") == str(position) for position, name in enumerate(names)) else names

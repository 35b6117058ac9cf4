"""XGBoost, LightGBM and CatBoost: their own files, their boosters and their scikit-learn wrappers."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from auditor.inputs.models import scikit
from auditor.inputs.models.boosters import booster_of, kinds_of, rounds_scored, xgboost_rounds
from auditor.inputs.models.extras import require
from auditor.inputs.models.hyperparameters import hyperparameters, settings
from auditor.inputs.models.model import Model, Output
from auditor.inputs.models.spellings import Spelling, known_spelling
from auditor.inputs.values import label_of

XGBOOST_OUTPUTS: dict[str, Output] = {
    "binary:logistic": "probability",
    "multi:softprob": "probability",
    "binary:logitraw": "score",
    "binary:hinge": "label",
    "multi:softmax": "label",
    "reg:logistic": "unknown",  # a probability or a share, as the task has it
}
LIGHTGBM_OUTPUTS: dict[str, Output] = {
    **dict.fromkeys(["binary", "multiclass", "multiclassova"], "probability"),
    **dict.fromkeys(["cross_entropy", "custom", ""], "unknown"),
}
LIGHTGBM_SETTINGS = (
    *("objective", "boosting", "num_iterations", "learning_rate", "num_leaves", "max_depth", "min_data_in_leaf"),
    *("feature_fraction", "bagging_fraction", "lambda_l1", "lambda_l2", "is_unbalance", "scale_pos_weight"),
)
CATBOOST_SETTINGS = ("loss_function", "iterations", "learning_rate", "depth", "l2_leaf_reg", "auto_class_weights")
CATBOOST_CLASSIFIERS = ("Logloss", "CrossEntropy", "MultiClass", "MultiClassOneVsAll")


def load_xgboost(path: Path) -> Model:
    return adapt_xgboost(require("xgboost").Booster(model_file=bytearray(path.read_bytes())))


def load_lightgbm(path: Path) -> Model:
    # Read as text, because LightGBM's parser aborts the process on the line endings of Windows.
    text = path.read_text(encoding="utf-8")
    if "end of trees" not in text:
        raise ValueError("the file is cut short")
    return adapt_lightgbm(require("lightgbm").Booster(model_str=re.sub(r"(?m)^tree_sizes=.*\n", "", text)))


def load_catboost(path: Path) -> Model:
    return adapt_catboost(
        require("catboost").CatBoost().load_model(str(path), "json" if path.suffix == ".json" else "cbm")
    )


def adapt_xgboost(estimator: Any) -> Model:
    booster = booster_of(estimator)
    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    if booster is not estimator and hasattr(estimator, "classes_") and objective != "binary:logitraw":
        return scikit.adapt(estimator)
    output = XGBOOST_OUTPUTS.get(objective, "number")
    trees = xgboost_rounds(estimator)

    def call(frame: pd.DataFrame) -> Any:
        data = frame.set_axis(booster.feature_names, axis=1) if booster.feature_names else frame.to_numpy(float)
        matrix = require("xgboost").DMatrix(data, enable_categorical=True, missing=getattr(estimator, "missing", None))
        return booster.predict(matrix, iteration_range=(0, trees))

    return Model(
        estimator,
        call,
        output,
        algorithm="XGBoost booster" if booster is estimator else type(estimator).__name__,
        features=booster.feature_names and list(booster.feature_names),
        width=booster.num_features(),
        kinds=kinds_of(estimator),
        hyperparameters=hyperparameters(estimator) or settings({"objective": objective}),
        notes=rounds_scored(estimator),
        is_thread_safe=False,
    )


def adapt_lightgbm(estimator: Any) -> Model:
    booster = booster_of(estimator)
    header = booster.model_to_string(num_iteration=1)
    objective = match[1] if (match := re.search(r"(?m)^objective=(\w+)", header)) else ""
    output = LIGHTGBM_OUTPUTS.get(objective, "number")
    names = booster.feature_name()
    classes = [label_of(label) for label in estimator.classes_] if hasattr(estimator, "classes_") else None

    def call(frame: pd.DataFrame) -> Any:
        # Where the file does not show which columns were categories, it is those that hold text.
        values = booster.predict(frame.astype({name: "category" for name in frame if frame[name].dtype == "str"}))
        paired = classes and output == "probability" and values.ndim == 1
        return np.column_stack([1 - values, values]) if paired else values

    return Model(
        estimator,
        call,
        "score" if classes and output == "unknown" else output,
        algorithm="LightGBM booster" if booster is estimator else type(estimator).__name__,
        features=_named(names),
        width=len(names),
        classes=classes,
        kinds=kinds_of(estimator),
        hyperparameters=settings({name: booster.params.get(name) for name in LIGHTGBM_SETTINGS}),
        notes=rounds_scored(estimator),
    )


def adapt_catboost(estimator: Any) -> Model:
    catboost = require("catboost")
    parameters = estimator.get_all_params()
    classifies = parameters.get("loss_function", "").partition(":")[0] in CATBOOST_CLASSIFIERS
    names = list(estimator.feature_names_)
    categorical, texts = estimator.get_cat_feature_indices(), estimator.get_text_feature_indices()
    # The classes' own `predict` methods differ in their defaults: a Poisson regressor's takes the exponent.
    logged = parameters.get("loss_function", "").startswith(("Poisson", "Tweedie"))
    kind = "Probability" if classifies else "Exponent" if logged else "RawFormulaVal"

    spellings: dict[str, Spelling] = {}
    notes = rounds_scored(estimator)

    def predict(frame: pd.DataFrame) -> np.ndarray:
        blanks = {frame.columns[position]: "nan" for position in categorical + texts}  # CatBoost takes no NaN here
        named = frame.fillna(blanks).set_axis(names, axis=1)
        pool = catboost.Pool(named, cat_features=categorical, text_features=texts)
        return catboost.CatBoost.predict(estimator, pool, prediction_type=kind)

    def prepare(reference: pd.DataFrame) -> None:
        for name in reference.columns[categorical]:
            if spelling := known_spelling(predict, reference, name):
                spellings[name] = spelling
            else:
                notes.append(
                    f"Every value of “{name}” is scored as an unseen category. Either the model makes no use of that "
                    "feature, or it was trained on other spellings."
                )

    def call(frame: pd.DataFrame) -> Any:
        for name, spelling in spellings.items():
            frame[name] = spelling(frame[name])
        return predict(frame)

    return Model(
        estimator,
        call,
        "probability" if classifies else "number",
        algorithm=type(estimator).__name__,
        features=_named(names),
        width=len(names),
        classes=[label_of(label) for label in estimator.classes_] or None if classifies else None,
        kinds=kinds_of(estimator),
        hyperparameters=settings({name: parameters.get(name) for name in CATBOOST_SETTINGS}),
        prepare=prepare,
        notes=notes,
        is_thread_safe=False,
    )


def _named(names: list[str]) -> list[str] | None:
    """None for the names that a library makes up for the columns of an array."""
    return None if all(name.removeprefix("Column_") == str(position) for position, name in enumerate(names)) else names

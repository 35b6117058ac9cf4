"""XGBoost, LightGBM and CatBoost: their own files, their boosters and their scikit-learn wrappers."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from auditor.inputs.models import scikit
from auditor.inputs.models.extras import library_of, require
from auditor.inputs.models.kinds import NUMBER, TEXT, Kind, Kinds, levels_of
from auditor.inputs.models.model import Model, Output, settings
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
    booster = _booster(estimator)
    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    output = XGBOOST_OUTPUTS.get(objective, "number")
    trees = _xgboost_rounds(estimator)

    def call(frame: pd.DataFrame) -> Any:
        data = frame.set_axis(booster.feature_names, axis=1) if booster.feature_names else frame.to_numpy(float)
        matrix = require("xgboost").DMatrix(data, enable_categorical=True, missing=getattr(estimator, "missing", None))
        return booster.predict(matrix, iteration_range=(0, trees))

    if booster is not estimator and hasattr(estimator, "classes_") and objective != "binary:logitraw":
        return scikit.adapt(estimator)
    return Model(
        estimator,
        call,
        output,
        algorithm="XGBoost booster" if booster is estimator else type(estimator).__name__,
        features=booster.feature_names and list(booster.feature_names),
        width=booster.num_features(),
        kinds=kinds_of(estimator),
        hyperparameters=scikit.hyperparameters(estimator) or settings({"objective": objective}),
        notes=rounds_scored(estimator),
        is_thread_safe=False,
    )


def adapt_lightgbm(estimator: Any) -> Model:
    booster = _booster(estimator)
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
        features=None if names == [f"Column_{position}" for position in range(len(names))] else _named(names),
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
        return predict(frame.assign(**{name: spelling(frame[name]) for name, spelling in spellings.items()}))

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


def kinds_of(estimator: Any) -> Kinds:
    """What a booster expects of its columns; nothing for any other estimator."""
    library = library_of(estimator)
    if library == "xgboost":
        return _xgboost_kinds(_booster(estimator))
    if library == "lightgbm":
        return _lightgbm_kinds(_booster(estimator))
    if library == "catboost":
        texts = {*estimator.get_cat_feature_indices(), *estimator.get_text_feature_indices()}
        return {position: TEXT if position in texts else NUMBER for position in range(len(estimator.feature_names_))}
    return {}


def rounds_scored(estimator: Any) -> list[str]:
    """A sentence on the boosting rounds that are scored, which are those that the library itself would use."""
    library = library_of(estimator)
    if library == "xgboost":
        booster = _booster(estimator)
        total, scored, best = booster.num_boosted_rounds(), _xgboost_rounds(estimator), booster.attr("best_iteration")
        if best is not None and scored > int(best) + 1:
            return [f"All {total} boosting rounds were scored, although early stopping chose round {int(best) + 1}."]
    elif library == "lightgbm":
        booster = _booster(estimator)
        total = booster.current_iteration()
        scored = booster.best_iteration if booster.best_iteration > 0 else total
    elif library == "catboost":
        total = scored = estimator.tree_count_
    else:
        return []
    if scored < total:
        return [f"The first {scored} of {total} boosting rounds were scored, as chosen by early stopping."]
    return [f"All {total} boosting rounds that the model holds were scored."]


def _booster(estimator: Any) -> Any:
    return estimator.get_booster() if hasattr(estimator, "get_booster") else getattr(estimator, "booster_", estimator)


def _named(names: list[str]) -> list[str] | None:
    return None if names == [str(position) for position in range(len(names))] else names


def _xgboost_rounds(estimator: Any) -> int:
    """The wrappers, and the files that they save, stop at the best round. A bare booster uses all."""
    booster = _booster(estimator)
    best = booster.attr("best_iteration")
    wrapped = booster is not estimator or booster.attr("scikit_learn") is not None
    return int(best) + 1 if best is not None and wrapped else booster.num_boosted_rounds()


def _xgboost_kinds(booster: Any) -> Kinds:
    kinds = dict.fromkeys(range(booster.num_features()), NUMBER)
    positions = [position for position, kind in enumerate(booster.feature_types or []) if kind == "c"]
    if positions and booster.feature_names:  # trained on a bare array, categories are their own numbers
        stored = booster.get_categories(export_to_arrow=True) if hasattr(booster, "get_categories") else None
        levels = [] if stored is None or stored.empty() else [values for _, values in stored.to_arrow()]
        for position in positions:
            kinds[position] = Kind("category", pd.Index(levels[position].to_pandas())) if levels else Kind("category")
    return kinds


def _lightgbm_kinds(booster: Any) -> Kinds:
    """LightGBM stores the levels of its category columns in order, but not which columns those were."""
    kinds = dict.fromkeys(range(booster.num_feature()), NUMBER)
    if not (levels := booster.pandas_categorical):
        return kinds
    listed = re.search(r"(?m)^\[categorical_feature: ([\d,]+)\]", booster.model_to_string(num_iteration=1))
    positions = sorted(map(int, listed[1].split(","))) if listed else []
    if len(positions) != len(levels):
        return {}
    return kinds | {position: levels_of(values, "category") for position, values in zip(positions, levels, strict=True)}

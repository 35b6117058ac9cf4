"""Inspects a fitted XGBoost, LightGBM or CatBoost model: its feature types, rounds, intercept and threshold."""

import json
import re
from typing import Any

import numpy as np
import pandas as pd

from auditor.inputs.models.feature_types import HASHED, NUMBER, TEXT, FeatureType, FeatureTypes, LevelCandidates
from auditor.inputs.models.model import library_of


def booster_feature_types(estimator: Any) -> FeatureTypes:
    """Return the type of each of a booster's features, or nothing for any other estimator."""
    library = library_of(estimator)
    if library == "xgboost":
        return _xgboost_kinds(booster_of(estimator))
    if library == "lightgbm":
        return _lightgbm_kinds(booster_of(estimator))
    if library == "catboost":
        return (
            dict.fromkeys(range(len(estimator.feature_names_)), NUMBER)
            | dict.fromkeys(estimator.get_text_feature_indices(), TEXT)
            | dict.fromkeys(estimator.get_cat_feature_indices(), HASHED)
        )
    return {}


def boosting_notes(estimator: Any) -> list[str]:
    """Return a note on which boosting rounds are scored. They are those that the library itself would use."""
    library = library_of(estimator)
    if library == "xgboost":
        booster = booster_of(estimator)
        total, scored, best = booster.num_boosted_rounds(), xgboost_rounds(estimator), booster.attr("best_iteration")
        if best is not None and scored > int(best) + 1:
            return [f"All {total} boosting rounds were scored, although early stopping chose round {int(best) + 1}."]
    elif library == "lightgbm":
        booster = booster_of(estimator)
        total = booster.current_iteration()
        scored = booster.best_iteration if booster.best_iteration > 0 else total
    elif library == "catboost":
        total = scored = estimator.tree_count_
    else:
        return []
    if scored < total:
        return [f"The first {scored} of {total} boosting rounds were scored, as chosen by early stopping."]
    return [f"All {total} boosting rounds that the model holds were scored."]


def booster_of(estimator: Any) -> Any:
    return estimator.get_booster() if hasattr(estimator, "get_booster") else getattr(estimator, "booster_", estimator)


def xgboost_rounds(estimator: Any) -> int:
    """Return the number of rounds used: up to the best for a wrapper or its file, and all for a bare booster."""
    booster = booster_of(estimator)
    best = booster.attr("best_iteration")
    wrapped = booster is not estimator or booster.attr("scikit_learn") is not None
    return int(best) + 1 if best is not None and wrapped else booster.num_boosted_rounds()


def _xgboost_kinds(booster: Any) -> FeatureTypes:
    kinds = dict.fromkeys(range(booster.num_features()), NUMBER)
    positions = [position for position, kind in enumerate(booster.feature_types or []) if kind == "c"]
    if positions and booster.feature_names:  # trained on a bare array, categories are their own numbers
        stored = booster.get_categories(export_to_arrow=True) if hasattr(booster, "get_categories") else None
        levels = [] if stored is None or stored.empty() else [values for _, values in stored.to_arrow()]
        for position in positions:
            kinds[position] = (
                FeatureType("category", pd.Index(levels[position].to_pandas())) if levels else FeatureType("category")
            )
    return kinds


def _lightgbm_kinds(booster: Any) -> FeatureTypes:
    """Return the feature types, with the candidate levels of each column that may be categorical.

    LightGBM stores the levels of its pandas categories in order, but not their columns. These need not be the ones
    that it lists as categorical: an ordered category is split as a number, and an integer column may be listed.
    So a column is a candidate for any list whose codes cover its range in training.
    """
    kinds = dict.fromkeys(range(booster.num_feature()), NUMBER)
    stored = [pd.Index(levels) for levels in booster.pandas_categorical or []]
    for position, info in enumerate(lightgbm_header(booster)["feature_infos"].split() if stored else []):
        ends = [] if info == "none" else [float(end) for end in info.strip("[]").split(":")]
        if all(end.is_integer() and end >= -1 for end in ends):
            fitting = {place: levels for place, levels in enumerate(stored) if max(ends, default=0) < len(levels)}
            is_listed = bool(ends) and not info.startswith("[")
            kinds[position] = (
                FeatureType("number", candidates=LevelCandidates(position, fitting, is_listed)) if fitting else NUMBER
            )
    return kinds


def lightgbm_header(booster: Any) -> dict[str, str]:
    text = booster.model_to_string(num_iteration=1).partition("\nTree=")[0]
    return dict(re.findall(r"(?m)^(\w+)=(.*)$", text))


def base_score(estimator: Any) -> float | None:
    """Return the intercept that XGBoost uses where it is given no base margin; None for any other estimator."""
    if library_of(estimator) != "xgboost":
        return None
    stored = json.loads(booster_of(estimator).save_config())["learner"]["learner_model_param"]["base_score"]
    return float(np.ravel(json.loads(stored))[0])


def log_link_intercept(estimator: Any) -> float | None:
    """Return the factor that a base margin replaces in an XGBoost model with a log link; None for any other model.

    LightGBM and CatBoost fit no intercept beside an initial score, so they return a rate as they are.
    """
    final = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    if library_of(final) != "xgboost":
        return None
    objective = json.loads(booster_of(final).save_config())["learner"]["objective"]["name"]
    return base_score(final) if objective in ("count:poisson", "reg:gamma", "reg:tweedie") else None


def catboost_threshold(estimator: Any) -> float | None:
    """Return the threshold that was set on a CatBoost model; None for any other estimator."""
    if library_of(estimator) != "catboost":
        return None
    stored = estimator.get_metadata().get("binclass_probability_threshold")
    return None if stored is None else float(stored)

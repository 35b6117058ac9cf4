"""A model's settings, as a document may show them."""

import inspect
import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

SETTING = re.compile(r"[\w.:+= -]{1,40}")  # a word or two, which rules out paths
MAX_SETTINGS = 40
NOT_ABOUT_THE_FIT = {"n_jobs", "verbose", "verbosity", "copy", "copy_X", "warm_start", "cache_size", "fill_value"}


def hyperparameters(estimator: Any) -> dict[str, str]:
    """Those that were changed from their defaults first, then the rest."""
    if not hasattr(estimator, "get_params"):
        return {}
    defaults = {name: parameter.default for name, parameter in inspect.signature(type(estimator)).parameters.items()}
    given = vars(estimator)  # get_params fails on a pickle from an older version
    shown = settings({name: given[name] for name in given if name == name.strip("_") and name not in NOT_ABOUT_THE_FIT})
    usual = settings(defaults)
    shown = {name: text for name, text in shown.items() if text != "deprecated"}
    return dict(sorted(shown.items(), key=lambda item: (item[1] == usual.get(item[0]), item[0])))


def settings(parameters: Mapping[str, Any]) -> dict[str, str]:
    """The parameters that are a number or a word. Lists and objects may hold data, and are left out."""
    texts = {
        name: f"{value:.6g}" if isinstance(value, float | np.floating) else str(value)
        for name, value in parameters.items()
        if isinstance(value, str | Real) or (isinstance(value, tuple) and all(type(item) is int for item in value))
    }
    kept = [
        (name, text) for name, text in texts.items() if SETTING.fullmatch(re.sub("[(),]", "", text)) and text != "nan"
    ]
    return dict(kept[:MAX_SETTINGS])

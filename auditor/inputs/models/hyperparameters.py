"""Writes a model's hyperparameters as text that holds no data and no path."""

import inspect
import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

SHORT_VALUE = re.compile(r"[\w.:+= -]{1,40}")  # a word or two, which rules out paths
MAX_HYPERPARAMETERS = 40
NOT_ABOUT_THE_FIT = {"n_jobs", "verbose", "verbosity", "copy", "copy_X", "warm_start", "cache_size", "fill_value"}


def hyperparameters(estimator: Any) -> dict[str, str]:
    """Return an estimator's hyperparameters as text, those that differ from their defaults first."""
    if not hasattr(estimator, "get_params"):
        return {}
    defaults = {name: parameter.default for name, parameter in inspect.signature(type(estimator)).parameters.items()}
    given = vars(estimator)  # get_params fails on a pickle from an older version
    shown = format_parameters(
        {name: given[name] for name in given if name == name.strip("_") and name not in NOT_ABOUT_THE_FIT}
    )
    usual = format_parameters(defaults)
    shown = {name: text for name, text in shown.items() if text != "deprecated"}
    return dict(sorted(shown.items(), key=lambda item: (item[1] == usual.get(item[0]), item[0])))


def format_parameters(parameters: Mapping[str, Any]) -> dict[str, str]:
    """Return the parameters that are a number or a word, as text. Lists and objects may hold data, and are left out."""
    texts = {
        name: f"{value:.6g}" if isinstance(value, float | np.floating) else str(value)
        for name, value in parameters.items()
        if isinstance(value, str | Real) or (isinstance(value, tuple) and all(type(item) is int for item in value))
    }
    kept = [
        (name, text)
        for name, text in texts.items()
        if SHORT_VALUE.fullmatch(re.sub("[(),]", "", text)) and text != "nan"
    ]
    return dict(kept[:MAX_HYPERPARAMETERS])

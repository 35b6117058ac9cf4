"""Imports and identifies the optional libraries that only some models need."""

from importlib import import_module
from types import ModuleType
from typing import Any

from auditor.errors import InputError

EXTRAS = {
    **{name: name for name in ("onnx", "xgboost", "lightgbm", "catboost", "statsmodels")},
    **{"onnxruntime": "onnx", "patsy": "statsmodels"},
}


def require(library: str) -> ModuleType:
    try:
        return import_module(library)
    except ModuleNotFoundError as error:
        raise not_installed(error) from None


def not_installed(error: ModuleNotFoundError) -> InputError:
    module = error.name or ""
    if extra := EXTRAS.get(module.partition(".")[0]):
        remedy = f'In the folder that auditor was installed from, run: pip install ".[{extra}]"'
    else:
        remedy = (
            "Install the version that the model was built with or, if it is your own module, put it beside the card."
        )
    return InputError(f"The model needs the module '{module}', which is not installed. {remedy}")


def library_of(estimator: Any) -> str | None:
    """Return the optional library that an object's class or one of its bases comes from, if any."""
    packages = (kind.__module__.partition(".")[0] for kind in type(estimator).__mro__)
    return next((package for package in packages if package in EXTRAS), None)

"""Finds the model file in an MLflow folder. MLflow itself is not needed, and none of the folder's code is run."""

import json
from pathlib import Path
from typing import Any

import yaml

from auditor.errors import InputError

# For each flavour, the key of the MLmodel file that names the model's file.
FLAVOURS = {
    "sklearn": "pickled_model",
    "xgboost": "data",
    "lightgbm": "data",
    "catboost": "data",
    "statsmodels": "data",
    "onnx": "data",
}


def model_file(folder: Path) -> Path:
    flavours = _description(folder).get("flavors") or {}
    for flavour, key in FLAVOURS.items():
        if key in flavours.get(flavour, {}):
            file = folder / flavours[flavour][key]
            if not file.resolve().is_relative_to(folder.resolve()):
                raise InputError(f"{folder.name}/MLmodel names a file outside its folder. Save the model again.")
            return file
    raise InputError(
        f"{folder.name} holds an MLflow model of flavour {', '.join(flavours) or 'none'}; those that can be read are "
        f"{', '.join(FLAVOURS)}. Wrap it in a function, and give that as module:function."
    )


def signature(folder: Path) -> list[str] | None:
    """The names of the input columns, where the model was logged with them."""
    columns = json.loads((_description(folder).get("signature") or {}).get("inputs") or "[]")
    named = columns and all(isinstance(column.get("name"), str) and column["type"] != "tensor" for column in columns)
    return [column["name"] for column in columns] if named else None


def _description(folder: Path) -> dict[str, Any]:
    if not (folder / "MLmodel").is_file():
        raise InputError(
            f"{folder.name} is a folder without an MLmodel file. Name the model's file, or its MLflow folder."
        )
    return yaml.safe_load((folder / "MLmodel").read_bytes())

"""Tells the format of a model's file without loading it."""

import re
import zipfile
from pathlib import Path

from auditor.errors import InputError

PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".jbl", ".sav")
PICKLE_STARTS = (b"\x80", b"\x78", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x5d\0", b"\x04\x22\x4d\x18")  # or compressed


def format_of(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(4096)
    suffix = path.suffix.lower()
    if zipfile.is_zipfile(path) and start.startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            if "schema.json" in archive.namelist():
                return "skops"
    elif start.startswith(b"CBM1") or (start.startswith(b"{") and re.search(rb'"(ctr_data|features_info)"', start)):
        return "CatBoost"
    elif re.match(rb"tree\r?\n", start):
        return "LightGBM"
    elif start.startswith((b"{", b"binf")) and (b"learner" in start or suffix != ".json"):
        return "XGBoost"
    elif suffix == ".onnx":
        return "ONNX"
    elif suffix in PICKLE_SUFFIXES or start.startswith(PICKLE_STARTS):
        return "joblib" if suffix in (".joblib", ".jbl") else "pickle"
    raise InputError(
        f"{path.name} is not a skops, joblib, pickle, ONNX, XGBoost, LightGBM or CatBoost model. For any other kind, "
        "give model.path as module:function, or store the predictions in the test table."
    )

"""Loads a model from a file, an MLflow folder or a module, with consent if that runs code, and picks its adapter."""

import json
import os
import re
import sys
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from hashlib import sha256
from importlib import import_module, invalidate_caches
from pathlib import Path
from pickle import PicklingError
from types import CodeType, FunctionType, ModuleType
from typing import Any

import yaml
from joblib.hashing import NumpyHasher

from auditor.errors import InputError, ModelError
from auditor.inputs.files import file_digest, require_file
from auditor.inputs.models import booster_adapters, onnx_file, scikit, skops_file, statsmodels_results, survival
from auditor.inputs.models.model import Model, describe_error, library_of, not_installed
from auditor.inputs.models.saved_versions import advising_on_versions

CALLABLE = re.compile(r"(?P<module>[\w./-]{2,}|[a-z]):(?P<function>[\w.]+)")
FROM_MAIN = re.compile(r"""(?=.*module '__main__').*attribute '([\w.]+)'""")  # as pickle and skops word it
ADAPTERS: dict[str | None, Callable[[Any], Model]] = {
    "xgboost": booster_adapters.adapt_xgboost,
    "lightgbm": booster_adapters.adapt_lightgbm,
    "catboost": booster_adapters.adapt_catboost,
    "statsmodels": statsmodels_results.adapt,
}
NATIVE_FILES: dict[str, Callable[[Path], Model]] = {
    "ONNX": onnx_file.load,
    "XGBoost": booster_adapters.load_xgboost,
    "LightGBM": booster_adapters.load_lightgbm,
    "CatBoost": booster_adapters.load_catboost,
}

PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".jbl", ".sav")
PICKLE_STARTS = (b"\x80", b"\x78", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x5d\0", b"\x04\x22\x4d\x18")  # or compressed
# For each flavour, the key of the MLmodel file that names the model's file.
MLFLOW_FLAVOURS = {
    "sklearn": "pickled_model",
    "xgboost": "data",
    "lightgbm": "data",
    "catboost": "data",
    "statsmodels": "data",
    "onnx": "data",
}

INSTALLED = {"site-packages", "dist-packages"}
# How objects without a state to hash refuse to be pickled: locks, connections, C pointers and the like.
UNPICKLABLE = (PicklingError, TypeError, ValueError, AttributeError, RuntimeError, OSError)


def load_model(source: Path | str | object, *, trust: bool, folder: Path = Path()) -> Model:
    """Load a file, an MLflow folder or `module:function`, each relative to `folder`; or adapt a live object."""
    if not isinstance(source, str | Path):
        with _reporting_errors(f"The {type(source).__name__}"):
            return replace(adapt(source), digest=_Hasher(hash_name="sha256").hash(source))
    path = folder / source
    with advising_on_versions([path] if path.exists() else []), _reporting_errors(path.name):
        if not path.exists() and (named := CALLABLE.fullmatch(str(source))):
            _require_trust(trust, f"{source} is Python code")
            return _load_callable(named["module"], named["function"], folder)
        require_file(path)
        return replace((_load_mlflow if path.is_dir() else _load_file)(path, trust, folder), file=path)


def adapt(estimator: Any) -> Model:
    """Wrap an in-memory estimator or function as a Model, without a digest."""
    if adapter := ADAPTERS.get(library_of(estimator)) or survival.adapter_for(estimator):
        return adapter(estimator)
    is_instance = not isinstance(estimator, type)
    if is_instance and (hasattr(estimator, "predict") or hasattr(estimator, "predict_proba")):
        return scikit.adapt(estimator)
    if is_instance and callable(estimator):
        name = getattr(estimator, "__name__", type(estimator).__name__)
        algorithm = f"Python function {name}"
        return Model(estimator, estimator, "unknown", algorithm, is_function=True, is_thread_safe=False)
    raise InputError(
        f"The model is a {type(estimator).__name__}, which cannot predict. Give the fitted model alone, "
        "or a function from a DataFrame to predictions."
    )


def _load_file(path: Path, trust: bool, folder: Path) -> Model:
    format = _detect_format(path)
    if format in NATIVE_FILES:
        model = NATIVE_FILES[format](path)
        return replace(model, format=format, digest=model.digest or file_digest(path))
    if format != "skops":
        _require_trust(trust, f"{path.name} is a pickle, which can run any code as it loads")
    import joblib
    from sklearn.exceptions import InconsistentVersionWarning

    with warnings.catch_warnings(record=True, action="always") as caught:
        if format == "skops":
            estimator = skops_file.load(path, trust)
        else:
            with _importing_from(folder):  # the pickle may need the user's own classes
                estimator = joblib.load(path)
    versions = [
        (warning.message.original_sklearn_version, warning.message.current_sklearn_version)
        for warning in caught
        if isinstance(warning.message, InconsistentVersionWarning)
    ]
    return replace(adapt(estimator), format=format, digest=file_digest(path), saved_with=next(iter(versions), None))


def _load_mlflow(path: Path, trust: bool, folder: Path) -> Model:
    """Load the model file in an MLflow folder. MLflow itself is not needed."""
    file = _mlflow_model_file(path)
    require_file(file)
    with _importing_from(path / "code"):
        model = _load_file(file, trust, folder)
    logged = _mlflow_input_names(path)
    features = model.features or (logged if logged and len(logged) == model.width else None)
    digest = file_digest(path, [path / "MLmodel", file])
    if model.digest != file_digest(file):  # it has weights in other files
        digest = sha256((digest + model.digest).encode()).hexdigest()
    return replace(model, format=f"MLflow ({model.format})", features=features, digest=digest)


def _load_callable(module_name: str, function: str, folder: Path) -> Model:
    place, _, name = module_name.removesuffix(".py").rpartition("/")
    with _importing_from(folder / place):
        module = import_module(name)
    try:
        target = reduce(getattr, function.split("."), module)
    except AttributeError:
        raise InputError(f"The module '{name}' has no '{function}'. Write model.path as module:function.") from None
    file = getattr(module, "__file__", None)
    return replace(adapt(target), format="Python callable", digest=file_digest(Path(file)) if file else "")


def _require_trust(trust: bool, reason: str) -> None:
    if not trust:
        raise InputError(
            f"{reason}. If you trust whoever made it, run again with --trust-model (in Python, trust_model=True). "
            "Otherwise ask for the model as skops or ONNX, or for its predictions."
        )


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Make the modules in `folder` importable, and unload them afterwards: another model's may share their names."""
    entry, before = str(folder.resolve()), set(sys.modules)
    sys.path.insert(0, entry)
    invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(entry)
        for name in set(sys.modules) - before:
            top = entry + os.sep + name.partition(".")[0]  # as text, since a library brings hundreds of modules
            file = getattr(sys.modules[name], "__file__", None) or ""
            if file == f"{top}.py" or file.startswith(top + os.sep):
                del sys.modules[name]


@contextmanager
def _reporting_errors(name: str) -> Iterator[None]:
    """Turn any failure to load a model into an InputError."""
    try:
        yield
    except InputError:
        raise
    except ModuleNotFoundError as error:
        raise not_installed(error) from error
    except (Exception, SystemExit) as error:
        if needed := FROM_MAIN.search(str(error)):
            raise InputError(
                f"{name} needs '{needed[1]}', which was defined in the script or notebook that saved it (__main__) "
                "and is not in the file. Move it into a module beside the card, import it from there when training, "
                "and save the model again."
            ) from error
        raise ModelError(
            f"{name} cannot be loaded ({describe_error(error)}). It must be a whole, fitted model, and the libraries "
            "here must be those that made it. Otherwise audit its stored predictions."
        ) from error


def _detect_format(path: Path) -> str:
    """Return a model file's format from its first bytes and its suffix, without loading it."""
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


def _mlflow_model_file(folder: Path) -> Path:
    flavours = _read_mlmodel(folder).get("flavors") or {}
    for flavour, key in MLFLOW_FLAVOURS.items():
        if key in flavours.get(flavour, {}):
            file = folder / flavours[flavour][key]
            if not file.resolve().is_relative_to(folder.resolve()):
                raise InputError(f"{folder.name}/MLmodel names a file outside its folder. Save the model again.")
            return file
    raise InputError(
        f"{folder.name} holds an MLflow model of flavour {', '.join(flavours) or 'none'}; those that can be read are "
        f"{', '.join(MLFLOW_FLAVOURS)}. Wrap it in a function, and give that as module:function."
    )


def _mlflow_input_names(folder: Path) -> list[str] | None:
    """Return the names of the input columns, if the model was logged with them."""
    columns = json.loads((_read_mlmodel(folder).get("signature") or {}).get("inputs") or "[]")
    named = columns and all(isinstance(column.get("name"), str) and column["type"] != "tensor" for column in columns)
    return [column["name"] for column in columns] if named else None


def _read_mlmodel(folder: Path) -> dict[str, Any]:
    if not (folder / "MLmodel").is_file():
        raise InputError(
            f"{folder.name} is a folder without an MLmodel file. Name the model's file, or its MLflow folder."
        )
    return yaml.safe_load((folder / "MLmodel").read_bytes())


class _Hasher(NumpyHasher):
    """Hashes an object's state, with the code of the user's own functions and classes and the values that they read.

    Pickle alone writes only their names, and fails on a lambda.
    """

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return str, (value.__name__,)
        if isinstance(value, frozenset):  # whose order differs from one process to the next
            return set, (set(value),)
        if isinstance(value, CodeType):  # without its file and lines, which differ from one notebook run to the next
            return tuple, ((value.co_code, value.co_names, value.co_consts),)
        if isinstance(value, FunctionType) and _is_user_code(value):
            read = {
                name: value.__globals__[name] for name in _referenced_names(value.__code__) if name in value.__globals__
            }
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            # As state, which is written once the function is remembered, since a function may refer to itself.
            return object, (), (value.__code__, value.__defaults__, value.__kwdefaults__, cells, read)
        if isinstance(value, type) and _is_user_code(value):
            methods = {name: each for name, each in vars(value).items() if isinstance(each, FunctionType)}
            return object, (), (value.__qualname__, value.__bases__, methods)
        return NotImplemented

    def save_global(self, value: Any, name: str | None = None, *_: Any) -> None:
        self.save(f"{getattr(value, '__module__', '')}.{name or value.__qualname__}")

    def save(self, value: Any, *_: Any) -> None:
        try:
            super().save(value)
        except UNPICKLABLE:
            super().save(type(value).__qualname__)


def _is_user_code(value: FunctionType | type) -> bool:
    """Return whether it comes from neither Python nor an installed library, whose versions are recorded instead."""
    module = value.__module__ or ""
    if module == "__main__":
        return True
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module.partition(".")[0] not in sys.stdlib_module_names and INSTALLED.isdisjoint(Path(file).parts)


def _referenced_names(code: CodeType) -> set[str]:
    """Return the names that a function reads, also within its comprehensions and inner functions."""
    return set(code.co_names).union(*(_referenced_names(each) for each in code.co_consts if isinstance(each, CodeType)))

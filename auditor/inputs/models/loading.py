"""Loads a model, with consent where that runs its code, and hands it to the adapter for its kind."""

import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from hashlib import sha256
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import Any

from auditor.errors import InputError
from auditor.inputs.files import file_digest, require_file
from auditor.inputs.models import booster_adapters, mlflow_folder, onnx_file, scikit, skops_file, statsmodels_results
from auditor.inputs.models.extras import library_of, not_installed
from auditor.inputs.models.formats import format_of
from auditor.inputs.models.model import Model, brief

CALLABLE = re.compile(r"(?P<module>[\w./-]{2,}|[a-z]):(?P<function>[\w.]+)")
FROM_MAIN = re.compile(r"""(?=.*module '__main__').*attribute '([\w.]+)'""")  # as pickle and skops word it
OBJECTS: dict[str | None, Callable[[Any], Model]] = {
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


def load_model(source: Path | str | object, *, trust: bool, folder: Path = Path()) -> Model:
    """Load a file, an MLflow folder or `module:function`, each relative to `folder`; or adapt a live object."""
    if not isinstance(source, str | Path):
        with _loading(f"The {type(source).__name__}"):
            from auditor.inputs.models.digests import object_digest

            return replace(adapt(source), digest=object_digest(source))
    path = folder / source
    with _loading(path.name):
        if not path.exists() and (named := CALLABLE.fullmatch(str(source))):
            _require_trust(trust, f"{source} is Python code")
            return _load_callable(named["module"], named["function"], folder)
        require_file(path)
        return _load_folder(path, trust, folder) if path.is_dir() else _load_file(path, trust, folder)


def adapt(estimator: Any) -> Model:
    """A live object as a model, without a digest."""
    if adapter := OBJECTS.get(library_of(estimator)):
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
    format = format_of(path)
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
            with _importing_from(folder):  # the pickle may need classes of its makers' own
                estimator = joblib.load(path)
    versions = [
        (warning.message.original_sklearn_version, warning.message.current_sklearn_version)
        for warning in caught
        if isinstance(warning.message, InconsistentVersionWarning)
    ]
    return replace(adapt(estimator), format=format, digest=file_digest(path), saved_with=next(iter(versions), None))


def _load_folder(path: Path, trust: bool, folder: Path) -> Model:
    file = mlflow_folder.model_file(path)
    require_file(file)
    with _importing_from(path / "code"):
        model = _load_file(file, trust, folder)
    logged = mlflow_folder.signature(path)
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
    """Let modules in `folder` be imported, and forget them after: another version's may have the same names."""
    entry, before = str(folder.resolve()), set(sys.modules)
    sys.path.insert(0, entry)
    invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(entry)
        for name in set(sys.modules) - before:
            top = Path(entry, name.partition(".")[0])
            file = Path(getattr(sys.modules[name], "__file__", None) or "")
            if file == top.with_suffix(".py") or file.is_relative_to(top):
                del sys.modules[name]


@contextmanager
def _loading(name: str) -> Iterator[None]:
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
        raise InputError(
            f"{name} cannot be loaded ({brief(error)}). Check that it is a whole, fitted model, and install the "
            "versions of the libraries that made it."
        ) from error

"""Reads which libraries saved a model, without running it, and words the command that audits it beside them."""

import bz2
import gzip
import json
import lzma
import pickletools
import re
import shlex
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from auditor.environment import PYARROW_FOR_NUMPY_1
from auditor.errors import ModelError
from auditor.wording import listed

Versions = dict[str, str]  # by distribution: "1.4.2", or "1" for any release of that major version, or "" if unknown

LOWEST = {"scikit-learn": "1.4", "numpy": "1.26", "scipy": "1.13", "pandas": "2.2", "pyarrow": "16.0"}
# By module. A model's files are not trusted, so the command names no distribution but these and those in LOWEST.
LIBRARIES = {
    **{name: name for name in ("xgboost", "lightgbm", "catboost", "statsmodels", "lifelines", "cloudpickle")},
    **{name: name for name in ("onnx", "onnxruntime", "dill")},
    "imblearn": "imbalanced-learn",
    "sksurv": "scikit-survival",
    "category_encoders": "category-encoders",
    "feature_engine": "feature-engine",
}
PYTHONS = ">=3.11,<3.13"  # for which every release from LOWEST on has wheels
FIRST_WITH_PANDAS_3 = "1.8"  # of scikit-learn
VERSION = r"\d+(?:\.\d+)+(?:(?:rc|\.post)\d+)?"
MAX_BYTES = 2**27  # searched in a file, once unpacked. The first estimator to end holds the version.
SKLEARN_KEY = b"_sklearn_version"
XGBOOST_VERSION = re.compile(rb"version\[#L\0{7}\x03i(.)i(.)i(.)", re.DOTALL)  # in UBJSON
STORE_PREDICTIONS = (
    "store its predictions in the test table where it does run, name them under `columns.probability` or "
    "`columns.prediction`, and leave out `model.path`."
)


@contextmanager
def advising_on_versions(files: Iterable[Path | None]) -> Iterator[None]:
    """Add to a ModelError how to audit beside the libraries that saved one of these models, if they are others.

    The command holds paths, so this must never surround code whose errors reach a record.
    """
    try:
        yield
    except ModelError as error:
        if advice := next(filter(None, (_advice(file) for file in files if file)), None):
            raise ModelError(*error.problems, *advice) from error
        raise


def saved_versions(path: Path) -> Versions:
    """Return what a pickle, a skops file or an MLflow folder shows of the libraries that saved it."""
    if not path.is_dir():
        return _in_file(_unpacked(path))
    inside = [file for file in sorted(path.glob("model.*")) if file.is_file()]
    versions = saved_versions(inside[0]) if inside else {}
    if (requirements := path / "requirements.txt").is_file():
        pins = re.findall(rf"(?m)^([\w.-]+)==({VERSION})\s*(?:[;#].*)?$", requirements.read_text(errors="replace"))
        named = {name.lower().replace("_", "-"): version for name, version in pins}
        versions |= {name: version for name, version in named.items() if name in (*LOWEST, *LIBRARIES.values())}
    return versions


def _unpacked(path: Path) -> bytes:
    """Return the start of a skops file's schema, or of a pickle in any of joblib's usual compressions."""
    with path.open("rb") as file:
        start = file.read(6)
        file.seek(0)
        with suppress(OSError, EOFError, KeyError, zlib.error, lzma.LZMAError, zipfile.BadZipFile):  # it is damaged
            if start.startswith(b"PK"):
                return zipfile.ZipFile(file).open("schema.json").read(MAX_BYTES)
            if start.startswith(b"\x78"):
                return zlib.decompressobj().decompress(file.read(MAX_BYTES), MAX_BYTES)
            for magic, module in ((b"\x1f\x8b", gzip), (b"BZh", bz2), ((b"\xfd7zXZ", b"\x5d\0"), lzma)):
                if start.startswith(magic):
                    return module.open(file).read(MAX_BYTES)
            return file.read(MAX_BYTES)
    return b""


def _in_file(content: bytes) -> Versions:
    versions = {}
    if version := _sklearn_version(content.partition(SKLEARN_KEY)[2][:1000]):
        versions["scikit-learn"] = version
    if (is_second := b"numpy._core." in content) or b"numpy.core." in content:
        versions["numpy"] = "2" if is_second else "1"
    versions |= {name: "" for module, name in LIBRARIES.items() if f"{module}.".encode() in content}
    if "xgboost" in versions and (found := XGBOOST_VERSION.search(content)):
        versions["xgboost"] = ".".join(str(ord(part)) for part in found.groups())
    return versions


def _sklearn_version(after_key: bytes) -> str | None:
    """Return the value that follows the key, in JSON or in a pickle's opcodes, which are read and not run."""
    if after_key.startswith(b'"'):
        found = re.search(rf'"content": "\\"({VERSION})\\""', after_key.decode(errors="replace"))
        return found[1] if found else None
    with suppress(ValueError):  # the excerpt ends before the pickle does
        text = next((value for _, value, _ in pickletools.genops(after_key.lstrip(b"\n")) if type(value) is str), "")
        return text if re.fullmatch(VERSION, text) else None
    return None


def _advice(path: Path) -> list[str]:
    saved = saved_versions(path)
    here = {name: _installed(name) for name, version in saved.items() if version}
    others = [name for name in here if _numbers(here[name])[: len(_numbers(saved[name]))] != _numbers(saved[name])]
    if not others:
        return []
    found = (
        f"{path.name} was saved with {listed(f'{name} {saved[name]}' for name in others)}, and this environment has "
        f"{listed(here[name] or f'no {name}' for name in others)}."
    )
    if _is_older(saved.get("scikit-learn"), lowest := LOWEST["scikit-learn"]):
        return [f"{found} auditor needs scikit-learn {lowest} or later, so {STORE_PREDICTIONS}"]
    return [f"{found} To run with the model's versions, and leave this environment as it is:", "", _command(saved)]


def _command(saved: Versions) -> str:
    if "pandas" not in saved and _is_older(saved.get("scikit-learn"), FIRST_WITH_PANDAS_3):
        saved = saved | {"pandas": "2"}
    needed = [_requirement(name, version) for name, version in saved.items()]
    if _is_older(saved.get("numpy"), "2") and "pyarrow" not in saved:
        needed.append(PYARROW_FOR_NUMPY_1)
    options = [word for each in (*needed, _own_source()) for word in ("--with", each)]
    return shlex.join(["uv", "run", "--isolated", "--no-project", "--python", PYTHONS, *options, *_invocation()])


def _requirement(name: str, version: str) -> str:
    """Return a pin to that version or, for one that is too old, to the oldest that auditor supports."""
    if "." not in version:
        return f"{name}=={version}.*" if version else name
    return f"{name}=={LOWEST[name]}.*" if name in LOWEST and _is_older(version, LOWEST[name]) else f"{name}=={version}"


def _own_source() -> str:
    """Return where this auditor came from (PEP 610). Its bare name would fetch someone else's package from PyPI."""
    if ((checkout := Path(__file__).resolve().parents[3]) / "pyproject.toml").is_file():
        return str(checkout)
    recorded = (each.read_text("direct_url.json") for each in metadata.distributions(name="auditor"))
    origin = json.loads(next(recorded, None) or "{}")
    url = urlsplit(origin.get("url", "file:"))
    if vcs := origin.get("vcs_info"):
        folder = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
        return f"auditor @ {vcs['vcs']}+{url.geturl()}@{vcs['commit_id']}{folder}"
    if url.scheme != "file":
        return f"auditor @ {url.geturl()}"
    return path if (path := url2pathname(url.path)) and Path(path).exists() else "./FOLDER-OR-WHEEL-OF-AUDITOR"


def _invocation() -> list[str]:
    """Return the words that started this audit: the command, a script, or else plain Python, as for a notebook."""
    program = Path(sys.argv[0])
    if program.stem == "auditor":
        return ["auditor", *sys.argv[1:]]
    return ["python", *sys.argv] if program.suffix == ".py" and "ipykernel" not in sys.modules else ["python"]


def _installed(name: str) -> str:
    found = (each.version for alias in (name, f"{name}-cpu") for each in metadata.distributions(name=alias))
    return next(found, "")


def _is_older(version: str | None, than: str) -> bool:
    return version is not None and _numbers(version) < _numbers(than)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]

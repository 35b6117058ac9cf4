"""Audit a trained model, and write its model card and evaluation dossier."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from auditor.errors import InputError
from auditor.version import VERSION as __version__

if TYPE_CHECKING:
    from auditor.api.auditing import audit
    from auditor.api.diffing import Diff, diff
    from auditor.api.result import Audit, load

__all__ = ["Audit", "Diff", "InputError", "__version__", "audit", "diff", "load"]

# Imported on first use, so that `auditor --help` does not wait for pandas.
_HOMES = {
    "audit": "api.auditing",
    "Audit": "api.result",
    "load": "api.result",
    "diff": "api.diffing",
    "Diff": "api.diffing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'auditor' has no attribute '{name}'")
    return getattr(import_module(f"auditor.{_HOMES[name]}"), name)

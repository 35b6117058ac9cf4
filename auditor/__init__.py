"""Audit a trained model, and write its model card and evaluation dossier.

audit = auditor.audit(model=model, test=(X_test, y_test), train=(X_train, y_train))
audit = auditor.audit(model=model, test=table, target="outcome")
audit = auditor.audit(test=y_test, predictions=probabilities)
audit = auditor.audit("card.yaml")

audit.conclusion, audit.findings, audit.measures
audit.save("audit")  # the dossier, the model card and audit.json
audit.save_card("study")  # the card that was guessed, with its data and model

auditor.diff(auditor.load("earlier"), audit)  # what changed
auditor.diff(first, second, third).candidates  # which to choose
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from auditor.errors import InputError
from auditor.version import VERSION as __version__

if TYPE_CHECKING:
    from auditor.analysis.registry import Inconclusive
    from auditor.api.auditing import audit
    from auditor.api.extending import check, metric
    from auditor.api.inventories import Inventory, inventory
    from auditor.api.result import Audit, Diff, diff, load
    from auditor.api.verifying import verify
    from auditor.record.custom import Plot, Result, Table
    from auditor.record.rows import Finding, Question

# In the order of the reference page.
__all__ = [  # noqa: RUF022
    "audit",
    "load",
    "Audit",
    "diff",
    "Diff",
    "verify",
    "inventory",
    "Inventory",
    "metric",
    "check",
    "Finding",
    "Question",
    "Result",
    "Table",
    "Plot",
    "Inconclusive",
    "InputError",
    "__version__",
]

# Imported on first use, so that `auditor --help` does not wait for pandas.
_MODULES = {
    "analysis.registry": ["Inconclusive"],
    "api.auditing": ["audit"],
    "api.extending": ["check", "metric"],
    "api.inventories": ["Inventory", "inventory"],
    "api.result": ["Audit", "Diff", "diff", "load"],
    "api.verifying": ["verify"],
    "record.custom": ["Plot", "Result", "Table"],
    "record.rows": ["Finding", "Question"],
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"auditor.{module}"), name)
    raise AttributeError(f"module 'auditor' has no attribute '{name}'. Start with auditor.audit; see help(auditor).")


def __dir__() -> list[str]:
    return __all__

"""Lists many models on one page, from their filed audits."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from auditor.api.options import Choice
from auditor.api.result import Audit, Stored, migrated
from auditor.api.saving import INVENTORY_FILES, Place, Saved, save_inventory, with_warnings
from auditor.environment import today
from auditor.errors import CallError, InputError
from auditor.record.base import Interval
from auditor.record.storage import RECORD_FILE, load_record
from auditor.report.inventory import ModelInventory, filing, take_inventory

if TYPE_CHECKING:
    import pandas as pd

# This tool's other files.
NO_AUDITS = {"model-card.pdf", "diff.pdf", "diff.json", "model.cdx.json", "periodic-review.pdf", *INVENTORY_FILES}


@dataclass(frozen=True, repr=False)
class Inventory:
    """Many models, each as its latest audit has it.

    Attributes:
        record: All of `inventory.json`, typed.
    """

    record: ModelInventory

    @property
    def models(self) -> "pd.DataFrame":
        """One row for each model, those that need attention first."""
        import pandas as pd

        rows = [
            row.model_dump(include={"name", "version", "risk_tier", "audited", "opinion", "attention", "source"})
            | {"conclusion": row.conclusion.status, "metric": row.measure and row.measure.metric}
            | (row.measure or Interval()).model_dump(include={"value", "low", "high"})
            | {
                "trend": row.trend and row.trend.change,
                "open": [each.id or each.title for each in row.findings],
                "overdue": [each.id or each.title for each in row.findings if each.overdue],
                "ending_waivers": [each.code for each in row.waivers],
            }
            for row in self.record.models
        ]
        return pd.DataFrame(rows)

    @property
    def unreadable(self) -> list[str]:
        """Each file that could not be read, with the reason."""
        return self.record.unreadable

    def save(
        self, folder: Place, formats: Choice = None, *, templates: Place | None = None, logo: Place | None = None
    ) -> Saved:
        """Write the inventory, as `Audit.save` does an audit. The formats are `html`, `pdf` and `json`."""
        return with_warnings(save_inventory(self.record, folder, formats, templates, logo))

    def __repr__(self) -> str:
        unread = f"; {len(self.unreadable):,} unreadable" if self.unreadable else ""
        return f"<Inventory: {self.record.headline}{unread}>"


def inventory(*audits: Stored | Iterable[Stored]) -> Inventory:
    """List the models of any number of audits, with what is open for each.

    Args:
        audits: Each an `Audit`, a dossier's PDF, an `audit.json`, a folder that is searched for them, or a list.

    Raises:
        InputError: None of them can be read.

    Examples:
        >>> models = auditor.inventory("version-1", "version-2").models
    """
    as_of, filings, unreadable = today(), [], list[str]()
    for each in _each_audit(audits):
        try:
            record = each.record if isinstance(each, Audit) else migrated(load_record(each, is_skimmed=True))
        except InputError as error:
            unreadable += error.problems
        else:
            filings.append(filing(record, "" if isinstance(each, Audit) else str(each), as_of))
    if not filings:
        raise InputError(*unreadable or ["An inventory needs at least one audit."])
    return Inventory(take_inventory(filings, list(dict.fromkeys(unreadable)), as_of))


def _each_audit(given: Iterable[Stored | Iterable[Stored]]) -> Iterator[Audit | Path]:
    for each in given:
        if isinstance(each, Audit):
            yield each
        elif isinstance(each, Path | str):
            path = Path(each)
            yield from (_audits_in(path) if path.is_dir() else []) or [path]
        elif isinstance(each, Iterable):
            yield from _each_audit(each)
        else:
            raise CallError(f"Expected an audit or its path, but found a {type(each).__name__}.")


def _audits_in(folder: Path) -> list[Path]:
    """Return the PDFs and JSON files in a folder and beneath it. A dossier beside its record is not read again."""
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in (".pdf", ".json")
        and path.name not in NO_AUDITS
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not (path.name == "dossier.pdf" and path.with_name(RECORD_FILE).exists())
    ]

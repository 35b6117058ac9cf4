"""A finished audit, which can be looked at, saved and opened again."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from auditor.api.options import Choice, chosen
from auditor.output import write_files
from auditor.record.base import Part
from auditor.record.record import Record
from auditor.record.rows import Check, Finding, Measure
from auditor.record.storage import RECORD_FILE, load_record, to_json

if TYPE_CHECKING:
    import pandas as pd

FORMATS = ("html", "pdf", "json")
FILES = ("dossier.pdf", "dossier.html", "model-card.pdf", "model-card.html", RECORD_FILE)


@dataclass(frozen=True)
class Saved:
    paths: list[Path]
    problems: list[str] = field(default_factory=list)  # why something that was asked for is missing
    notices: list[str] = field(default_factory=list)


@dataclass(frozen=True, repr=False)
class Audit:
    record: Record

    @property
    def measures(self) -> "pd.DataFrame":
        return _frame(self.record.measures, Measure).drop(columns="replicates")

    @property
    def findings(self) -> "pd.DataFrame":
        return _frame(self.record.findings, Finding)

    @property
    def checks(self) -> "pd.DataFrame":
        return _frame(self.record.checks, Check)

    def save(self, folder: Path | str, formats: Choice = None, *, templates: Path | str | None = None) -> Saved:
        """Write the documents and the record. Files of an earlier audit in the folder are replaced, all together."""
        wanted = chosen(formats, FORMATS, "format", FORMATS)
        files = {RECORD_FILE: to_json(self.record)} if "json" in wanted else {}
        if wanted == ["json"]:
            return Saved(write_files(Path(folder), files, FILES))
        from auditor.report.documents import render

        rendered = render(self.record, wanted, templates=None if templates is None else Path(templates))
        paths = write_files(Path(folder), rendered.files | files, FILES)
        for message in [*rendered.problems, *rendered.notices]:
            warnings.warn(message, stacklevel=2)
        return Saved(paths, list(rendered.problems), list(rendered.notices))

    def __repr__(self) -> str:
        return f"<Audit of {self.record.card.title}: {len(self.record.findings)} findings>"


def load(path: Path | str) -> Audit:
    """Open a stored audit: its folder, its `audit.json`, or its `dossier.pdf`."""
    return Audit(load_record(Path(path)))


def _frame(rows: list, kind: type[Part]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame([row.model_dump() for row in rows], columns=list(kind.model_fields))

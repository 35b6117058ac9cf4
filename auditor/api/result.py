"""A finished audit, which can be looked at, saved and opened again."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from auditor.api.options import Choice, chosen
from auditor.errors import InputError
from auditor.output import write_files
from auditor.record.base import Part
from auditor.record.record import Record
from auditor.record.rows import Check, Finding, Measure
from auditor.record.storage import RECORD_FILE, load_record, to_json
from auditor.wording import listed

if TYPE_CHECKING:
    import pandas as pd

    from auditor.report.figures import Picture
    from auditor.report.pages import Rendered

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

    @property
    def figures(self) -> dict[str, "Picture"]:
        """The dossier's figures, by names such as `calibration.diagram`. Each shows itself, and has `save(path)`."""
        from auditor.report.figures import pictures

        return pictures(self.record)

    def save(
        self,
        folder: Path | str,
        formats: Choice = None,
        *,
        templates: Path | str | None = None,
        logo: Path | str | None = None,
    ) -> Saved:
        """Write the documents and the record. Files of an earlier audit in the folder are replaced, all together.

        `templates` is a folder of templates that replace the built-in ones, and `logo` a PNG, JPEG or SVG file.
        """
        wanted = chosen(formats, FORMATS, "format", FORMATS)
        files = {RECORD_FILE: to_json(self.record)} if "json" in wanted else {}
        if wanted == ["json"]:
            return Saved(write_files(Path(folder), files, FILES))
        from auditor.report.documents import render

        rendered = render(self.record, wanted, templates=as_path(templates), logo=as_path(logo))
        return saved(rendered, write_files(Path(folder), rendered.files | files, FILES))

    def export(self, format: str, path: Path | str = "export") -> list[Path]:
        """Write the audit as `huggingface`, `cyclonedx`, `csv` or `junit`, into a folder or to one file."""
        from auditor.report.exports import EXPORTS, export

        formats = chosen(format, list(EXPORTS), "the format to export to")
        if len(formats) != 1:
            raise InputError(f"Export to one format at a time: {listed(EXPORTS, last='or')}.")
        return export(self.record, formats[0], Path(path), kept=FILES)

    def _repr_html_(self) -> str:
        from auditor.report.notebook import audit_summary

        return audit_summary(self.record)

    def __repr__(self) -> str:
        return f"<Audit of {self.record.card.title}: {len(self.record.findings)} findings>"


def load(path: Path | str) -> Audit:
    """Open a stored audit: its folder, its `audit.json`, or its `dossier.pdf`."""
    return Audit(load_record(Path(path)))


def saved(rendered: "Rendered", paths: list[Path]) -> Saved:
    """Warns the caller of `save` of whatever is missing or worth knowing."""
    for message in [*rendered.problems, *rendered.notices]:
        warnings.warn(message, stacklevel=3)
    return Saved(paths, list(rendered.problems), list(rendered.notices))


def as_path(given: Path | str | None) -> Path | None:
    return None if given is None else Path(given)


def _frame(rows: list, kind: type[Part]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame([row.model_dump() for row in rows], columns=list(kind.model_fields))

"""A finished audit, which can be looked at, saved and opened again."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from auditor.api.loading import open_record
from auditor.api.options import Choice, chosen
from auditor.api.saving import AUDIT_FILES, Place, Saved, save_audit, with_warnings
from auditor.errors import InputError
from auditor.record.base import Part
from auditor.record.record import Record
from auditor.record.rows import AuditConclusion, Check, Finding, Measure, Question
from auditor.wording import listed

if TYPE_CHECKING:
    import pandas as pd

    from auditor.report.pictures import Picture


@dataclass(frozen=True, repr=False)
class Audit:
    record: Record

    @property
    def conclusion(self) -> AuditConclusion:
        """The verdict: its `status` (adverse, qualified or clear), `headline` and `text`."""
        from auditor.report.conclusion import conclusion

        return conclusion(self.record)

    @property
    def measures(self) -> "pd.DataFrame":
        return _frame(self.record.measures, Measure).drop(columns="replicates")

    @property
    def findings(self) -> "pd.DataFrame":
        return _frame(self.record.findings, Finding)

    @property
    def questions(self) -> "pd.DataFrame":
        return _frame(self.record.questions, Question)

    @property
    def checks(self) -> "pd.DataFrame":
        return _frame(self.record.checks, Check)

    @property
    def figures(self) -> dict[str, "Picture"]:
        """The dossier's figures, by names such as `calibration.diagram`. Each shows itself, and has `save(path)`."""
        from auditor.report.pictures import pictures

        return pictures(self.record)

    def save(
        self, folder: Place, formats: Choice = None, *, templates: Place | None = None, logo: Place | None = None
    ) -> Saved:
        """Write the documents and the record. Files of an earlier audit in the folder are replaced, all together.

        `templates` is a folder of templates that replace the built-in ones, and `logo` a PNG, JPEG or SVG file.
        """
        return with_warnings(save_audit(self.record, folder, formats, templates, logo))

    def export(self, format: str, path: Place = "export") -> list[Path]:
        """Write the audit as `huggingface`, `cyclonedx`, `csv` or `junit`, into a folder or to one file."""
        from auditor.report.exports import EXPORTS, export

        formats = chosen(format, list(EXPORTS), "the format to export to")
        if len(formats) != 1:
            raise InputError(f"Export to one format at a time: {listed(EXPORTS, last='or')}.")
        return export(self.record, formats[0], Path(path), kept=AUDIT_FILES)

    def _repr_html_(self) -> str:
        from auditor.report.notebook import audit_summary

        return audit_summary(self.record)

    def __repr__(self) -> str:
        return f"<Audit of {self.record.card.title}: {self.conclusion.status}. {self.conclusion.headline}>"


def load(path: Place) -> Audit:
    """Open a stored audit: its folder, its `audit.json`, or its `dossier.pdf`."""
    return Audit(open_record(Path(path)))


def _frame(rows: list, kind: type[Part]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame([row.model_dump() for row in rows], columns=list(kind.model_fields))

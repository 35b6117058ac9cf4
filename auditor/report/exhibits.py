"""Tables and figures that need no template of their own: a chapter's, and those of users' own checks."""

from collections.abc import Sequence
from dataclasses import dataclass

from auditor import wording
from auditor.record.custom import Plot, Table
from auditor.record.record import Record
from auditor.report.charts import XY, Axis, Figure, Line, Panel


@dataclass(frozen=True)
class Exhibit:
    """A subheading with a figure, a table or both. The dossier places it after the chapter's template."""

    heading: str
    evidence_for: Sequence[str] = ()  # the codes of the checks whose findings link to it
    figure: Figure | None = None
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()


def custom_exhibits(record: Record, section: str) -> list[Exhibit]:
    """Return those that the user's own checks of a section stored."""
    stored = {check.code: record.custom.get(check.code) for check in record.checks if check.section == section}
    return [
        _exhibit(each, () if place else [code])
        for code, result in stored.items()
        if result
        for place, each in enumerate(result.exhibits)
    ]


def _exhibit(stored: Table | Plot, codes: Sequence[str]) -> Exhibit:
    if isinstance(stored, Table):
        rows = [[cell if isinstance(cell, str) else wording.number(cell) for cell in row] for row in stored.rows]
        return Exhibit(stored.title, codes, columns=stored.columns, rows=rows)
    lines = [Line(stored.x, heights, label) for label, heights in stored.lines.items()]
    panel = Panel("", lines, Axis(stored.x_label), Axis(stored.y_label))
    return Exhibit(stored.title, codes, Figure(XY([panel]), stored.caption, stored.caption))

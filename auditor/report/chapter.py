"""The list of chapters, and what each hands to the dossier: its text, figures and exhibits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

from auditor import wording
from auditor.card.chapters import CHAPTERS
from auditor.record.custom import Plot, Table
from auditor.record.record import SECTIONS, Record
from auditor.report.charts import XY, Axis, Figure, Line, Panel

TITLES = CHAPTERS  # each has a module that composes it, and a template in `templates/chapters`
# A section's chapter is in its package. The design section has several packages, and `validation` holds its chapter.
SECTION_PACKAGES = {name: "validation" if name == "design" else name for name in (*SECTIONS, "sites")}


def composer(name: str) -> ModuleType:
    """Return the module whose `compose(record)` gives a chapter."""
    package = SECTION_PACKAGES.get(name)
    return import_module(f"auditor.sections.{package}.chapter" if package else f"auditor.report.chapters.{name}")


@dataclass(frozen=True)
class Exhibit:
    """A subheading with a figure, a table or both. The dossier places it after the chapter's template."""

    heading: str
    evidence_for: Sequence[str] = ()  # the codes of the checks whose findings link to it
    figure: Figure | None = None
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    is_detail: bool = False  # for specialists: it is set aside, unless it is evidence of a finding or was `asked` for
    asked: bool = False
    printed: bool = True  # whether the PDF has it once it is set aside


@dataclass(frozen=True)
class Chapter:
    """The result of a chapter's `compose(record)`: its opening text, and its template's figures and variables."""

    heading: str  # the result, in one line
    lead: str  # a short opening paragraph, with the main numbers
    figures: Mapping[str, Figure | None] = field(default_factory=dict)  # placed by `figure(name)` in the template
    values: Mapping[str, Any] = field(default_factory=dict)  # each is a variable of the template
    exhibits: Sequence[Exhibit] = ()


T = TypeVar("T")


def shortlist(items: Sequence[T], most: int, rank: Callable[[T], Any]) -> list[T]:
    """Return the `most` items with the lowest rank, in their original order."""
    places = sorted(range(len(items)), key=lambda place: rank(items[place]))[:most]
    return [items[place] for place in sorted(places)]


def custom_exhibits(record: Record, section: str) -> list[Exhibit]:
    """Return the exhibits that the user's own checks of a section stored."""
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

"""Writes the files of an audit or a diff. Those of an earlier one in the folder are replaced, all together."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from warnings import warn

from auditor.api.options import AUDIT_FORMATS, DIFF_FORMATS, OFFICE_FORMATS, Choice, audit_formats, chosen
from auditor.output import check_folder, is_users_office_file, write_files
from auditor.record.changes import Changes
from auditor.record.record import Record
from auditor.record.storage import RECORD_FILE, to_json
from auditor.report.rendered import Rendered

if TYPE_CHECKING:
    from auditor.report.inventory import ModelInventory

OFFICE_FILES = tuple(f"dossier.{ending}" for ending in OFFICE_FORMATS)
AUDIT_FILES = ("dossier.pdf", "dossier.html", "model-card.pdf", "model-card.html", *OFFICE_FILES, RECORD_FILE)
DIFF_FILES = tuple(f"diff.{ending}" for ending in DIFF_FORMATS)
INVENTORY_FILES = tuple(f"inventory.{ending}" for ending in AUDIT_FORMATS)

Place = Path | str


@dataclass(frozen=True)
class Saved:
    paths: list[Path]
    problems: list[str]  # why something that was asked for is missing
    notices: list[str]


def save_audit(
    record: Record, folder: Place, formats: Choice = None, templates: Place | None = None, logo: Place | None = None
) -> Saved:
    wanted, documents = audit_formats(formats, "format"), Rendered()
    check_can_save(Path(folder), wanted, _path(templates))
    if set(wanted) - {"json"}:
        from auditor.report.documents import render

        documents = render(record, wanted, templates=_path(templates), logo=_path(logo))
    return file_audit(record, documents, Path(folder), wanted)


def audit_files(folder: Path, formats: Collection[str] = ()) -> list[str]:
    """Return the names that an audit in these formats takes in a folder. It spares a user's own Word or Excel file."""
    spared = [name for name in OFFICE_FILES if Path(name).suffix[1:] not in formats]
    return [name for name in AUDIT_FILES if not (name in spared and is_users_office_file(folder / name))]


def check_can_save(folder: Path, formats: Collection[str], templates: Path | None) -> None:
    """Raise InputError, before the slow work, if an audit could not be saved here in these formats."""
    check_folder(folder, audit_files(folder, formats))
    if "docx" in formats:
        from auditor.report.office import check_word

        check_word(templates)


def file_audit(record: Record, documents: Rendered, folder: Path, formats: Collection[str]) -> Saved:
    """Write documents that are already drawn, and last the record, if it is wanted."""
    stored = Rendered({RECORD_FILE: to_json(record)} if "json" in formats else {})
    return _write(documents + stored, folder, audit_files(folder, formats))


def save_diff(
    changes: Changes, folder: Place, formats: Choice = None, templates: Place | None = None, logo: Place | None = None
) -> Saved:
    from auditor.report.diff.documents import render_diff

    wanted = chosen(formats, DIFF_FORMATS, "format", DIFF_FORMATS)
    check_folder(Path(folder), DIFF_FILES)
    return _write(render_diff(changes, wanted, _path(templates), _path(logo)), Path(folder), DIFF_FILES)


def save_inventory(
    inventory: "ModelInventory",
    folder: Place,
    formats: Choice = None,
    templates: Place | None = None,
    logo: Place | None = None,
) -> Saved:
    from auditor.report.inventory import render_inventory

    wanted = chosen(formats, AUDIT_FORMATS, "format", AUDIT_FORMATS)
    check_folder(Path(folder), INVENTORY_FILES)
    return _write(render_inventory(inventory, wanted, _path(templates), _path(logo)), Path(folder), INVENTORY_FILES)


def with_warnings(saved: Saved) -> Saved:
    """Warn the caller of a `save` method of whatever is missing or worth knowing."""
    for message in [*saved.problems, *saved.notices]:
        warn(message, stacklevel=3)
    return saved


def _write(rendered: Rendered, folder: Path, replacing: Collection[str]) -> Saved:
    return Saved(write_files(folder, rendered.files, replacing), rendered.problems, rendered.notices)


def _path(given: Place | None) -> Path | None:
    return None if given is None else Path(given)

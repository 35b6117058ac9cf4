"""Exports an audit in the formats of other tools, from its record alone."""

from pathlib import Path

from auditor.errors import InputError
from auditor.output import has_signature, write_files
from auditor.record.record import Record
from auditor.report.exports import cyclonedx, huggingface, junit, periodic, tables

# Each gives its files by name, the main one first.
EXPORTS = {
    "huggingface": huggingface.files,
    "cyclonedx": cyclonedx.files,
    "csv": tables.files,
    "junit": junit.files,
    "periodic-review": periodic.files,
}


def export(record: Record, format: str, path: Path, kept: tuple[str, ...]) -> list[Path]:
    """Write an export into a folder, or only its main file if `path` names a file. Return the paths written.

    An existing file whose name is in `kept` is never replaced.
    """
    folder, files = path, EXPORTS[format](record)
    if path.is_file() or (path.suffix[1:].isalpha() and not path.is_dir()):
        folder, files = path.parent, {path.name: next(iter(files.values()))}
    for target in (folder / name for name in files if name.lower() in kept and (folder / name).exists()):
        raise InputError(f"{target}: this file belongs to an audit, so it was kept. Export to another path.")
    return write_files(folder, files, recognise=_is_an_export)


def _is_an_export(name: str, content: bytes) -> bool:
    """Return whether a file is an earlier export, which may be replaced. A renamed record or document is not."""
    if content.startswith(b"%PDF"):  # a dossier or a signed page is kept
        return name == "periodic-review.pdf" and has_signature(name, content)
    if content.startswith(b'{"format"') or not name.lower().endswith((".csv", ".json", ".xml")):
        return huggingface.is_unedited(content)
    return has_signature(name, content)

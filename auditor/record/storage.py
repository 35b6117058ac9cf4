"""Writes a record as JSON, and opens one from a folder, an `audit.json` or a dossier's PDF."""

from codecs import BOM_UTF8
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import from_json

from auditor.errors import InputError
from auditor.record.faults import Fault, faults
from auditor.record.record import Record

RECORD_FILE = "audit.json"
LARGEST_FILE = 200_000_000  # bytes; a record is usually under 3 MB


def to_json(record: Record) -> bytes:
    return record.model_dump_json().encode() + b"\n"


def load_record(path: Path) -> Record:
    if path.is_dir():
        kept = [path / name for name in (RECORD_FILE, "dossier.pdf") if (path / name).exists()]
        path = kept[0] if kept else path / RECORD_FILE
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path}: this file is too large to be an audit. Give its folder, audit.json or PDF.")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give an audit's folder, audit.json or dossier.pdf.") from None
    return _parse(_attachment(path) if content.startswith(b"%PDF") else content, path)


def _attachment(path: Path) -> bytes:
    from pypdf import PdfReader

    try:
        attached = PdfReader(path, strict=True).attachments.get(RECORD_FILE)
    except Exception:  # pypdf raises many kinds for a damaged file
        raise InputError(f"{path}: this PDF is cut off or damaged. Fetch the filed copy again.") from None
    if not attached:
        raise InputError(
            f"{path}: this PDF carries no audit record. Give dossier.pdf as it was written (printing it again "
            "drops the record), or its audit.json."
        )
    return attached[0]


def _parse(content: bytes, path: Path) -> Record:
    try:
        fields = from_json(content.removeprefix(BOM_UTF8), allow_inf_nan=False)
    except ValueError:
        raise InputError(f"{path}: this is cut off or is no audit record. Give audit.json or dossier.pdf.") from None
    stated = fields.get("format") if isinstance(fields, dict) else None
    if isinstance(stated, int) and stated > Record.model_fields["format"].default:
        raise InputError(f"{path}: this record has format {stated}, from a newer auditor. Upgrade to open it.")
    try:
        record = Record.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise _refusal(path, (".".join(map(str, first["loc"])) or "the top", first["msg"])) from None
    if fault := next(faults(record), None):
        raise _refusal(path, fault)
    return record


def _refusal(path: Path, fault: Fault) -> InputError:
    place, what = (" ".join(text.split())[:200] for text in fault)  # both may quote the file
    return InputError(f"{path}: this is no whole audit record (at {place}: {what}). Use the file as it was written.")

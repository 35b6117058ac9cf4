"""Writes a record as JSON, and opens one from a folder, an `audit.json` or a dossier's PDF."""

import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from hashlib import md5
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import from_json

from auditor.errors import InputError
from auditor.record.facts import SetFacts
from auditor.record.record import Record
from auditor.record.replicates import is_whole
from auditor.record.rows import MODEL

RECORD_FILE = "audit.json"
LARGEST_FILE = 200_000_000  # bytes; a record is usually under 3 MB
LARGEST_COUNT = 10**15
ATTACHED = re.compile(rb"/Type /EmbeddedFile[^\n]{0,99}/CheckSum <([0-9a-f]{32})>[^\n]{0,999}\nstream\n")
Fault = tuple[str, str]  # the place, and what is wrong there


def to_json(record: Record) -> bytes:
    return record.model_dump_json().encode() + b"\n"


def load_record(path: Path, *, is_skimmed: bool = False) -> Record:
    """Open a record. Skimming is for lists of many: it skips a PDF's pages, and the evidence behind the verdicts."""
    if path.is_dir():
        kept = [path / name for name in (RECORD_FILE, "dossier.pdf") if (path / name).exists()]
        path = kept[0] if kept else path / RECORD_FILE
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path}: this file is too large to be an audit. Give its folder, audit.json or PDF.")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give an audit's folder, audit.json or dossier.pdf.") from None
    if content.startswith(b"%PDF"):
        content = (is_skimmed and _only_attachment(content)) or _attachment(path)
    return _parse(content, path, is_skimmed)


def _only_attachment(pdf: bytes) -> bytes | None:
    """Return the one file in a whole PDF, if it is stored as WeasyPrint stores it and has its checksum."""
    is_plain = pdf.count(b"/Type /EmbeddedFile") == 1 and pdf.rstrip().endswith(b"%%EOF")
    if not (is_plain and (found := ATTACHED.search(pdf))):
        return None
    try:
        content = zlib.decompressobj().decompress(pdf[found.end() :], LARGEST_FILE)
    except zlib.error:
        return None
    return content if md5(content, usedforsecurity=False).hexdigest() == found[1].decode() else None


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


def _parse(content: bytes, path: Path, is_skimmed: bool) -> Record:
    try:
        fields = from_json(content.removeprefix(BOM_UTF8), allow_inf_nan=False)
    except ValueError:
        raise InputError(f"{path}: this is cut off or is no audit record. Give audit.json or dossier.pdf.") from None
    stated = fields.get("format") if isinstance(fields, dict) else None
    if isinstance(stated, int) and stated > Record.model_fields["format"].default:
        raise InputError(f"{path}: this record has format {stated}, from a newer auditor. Upgrade to open it.")
    if is_skimmed and stated and fields.get("conclusion"):  # without one, it is drawn from the whole record
        with suppress(AttributeError, KeyError, TypeError):  # validation says what is malformed
            fields = _without_evidence(fields)
    try:
        record = Record.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise _refusal(path, (".".join(map(str, first["loc"])) or "the top", first["msg"])) from None
    if fault := next(faults(record), None):
        raise _refusal(path, fault)
    return record


def _without_evidence(fields: dict) -> dict:
    """Return a record's fields with only the model's own measures, and of the sections only its performance."""
    measures = [row for row in fields["measures"] if row["subject"] == MODEL and row["scenario"] is None]
    sections = {"performance": fields["sections"]["performance"]}
    return fields | {"measures": measures, "sections": sections, "curves": [], "comparisons": []}


def _refusal(path: Path, fault: Fault) -> InputError:
    place, what = (" ".join(text.split())[:200] for text in fault)  # both may quote the file
    return InputError(f"{path}: this is no whole audit record (at {place}: {what}). Use the file as it was written.")


def faults(record: Record) -> Iterator[Fault]:
    """Yield what is wrong with a stored record beyond its types, since anyone may have written the file."""
    if not 0.5 <= record.provenance.confidence < 1:
        yield "provenance.confidence", "it is no confidence level"
    if "test" not in record.study.sets:
        yield "study.sets", "there is no test set"
    for role, facts in record.study.sets.items():
        yield from _of_set(f"study.sets.{role}", facts)
    yield from _of_metrics(record)
    yield from _of_measures(record)
    for at, curve in enumerate(record.curves):
        if any(values is not None and len(values) != len(curve.x) for values in (curve.y, curve.low, curve.high)):
            yield f"curves.{at}", "its lists of points differ in length"
    for at, row in enumerate(record.requirements):
        if row.min is None and row.max is None:
            yield f"requirements.{at}", "it has no limit"


def _of_set(place: str, facts: SetFacts) -> Iterator[Fault]:
    if not all(map(_is_count, (facts.rows, facts.events, facts.entities))):
        yield place, "a count is impossible"
    if not all(map(_is_moment, facts.period or ())):
        yield f"{place}.period", "it is neither a date nor a number"


def _is_count(count: int | None) -> bool:
    return count is None or 0 <= count < LARGEST_COUNT


def _is_moment(text: str) -> bool:
    for read in (date.fromisoformat, float):
        with suppress(ValueError):
            read(text)
            return True
    return False


def _of_metrics(record: Record) -> Iterator[Fault]:
    named = [("study", name) for name in (record.study.headline, *record.study.key_metrics) if name is not None]
    named += [(f"measures.{at}", row.metric) for at, row in enumerate(record.measures)]
    named += [(f"comparisons.{at}", row.metric) for at, row in enumerate(record.comparisons)]
    for place, name in named:
        if name not in record.metrics:
            yield place, f"the metric '{name[:60]}' is not among the record's `metrics`"


def _of_measures(record: Record) -> Iterator[Fault]:
    for at, row in enumerate(record.measures):
        ends = [end for end in (row.low, row.value, row.high) if end is not None]
        if ends != sorted(ends):
            yield f"measures.{at}", "its value is outside its interval"
        if not all(map(_is_count, (row.n, row.count))):
            yield f"measures.{at}", "a count is impossible"
        if row.replicates and not is_whole(row.replicates):
            yield f"measures.{at}.replicates", "they are damaged"
        if record.measures_by_key[row.key] is not row:
            yield f"measures.{at}", "it is given twice"

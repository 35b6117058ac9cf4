"""Checks a stored audit against its inputs, and its documents against its record."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime, time
from pathlib import Path
from typing import Any

from auditor.api.auditing import audit
from auditor.api.result import Audit, Stored, load, record_of
from auditor.api.saving import AUDIT_FILES, OFFICE_FILES, Place
from auditor.card.read import digest_of
from auditor.compare.tree import differences
from auditor.compare.verification import (
    DocumentComparison,
    UnreadableError,
    Verification,
    against_office,
    against_record,
    against_rendered,
    verification,
)
from auditor.environment import variables
from auditor.errors import InputError
from auditor.output import is_users_office_file
from auditor.policy.review import with_standing
from auditor.record.record import Record
from auditor.record.storage import RECORD_FILE
from auditor.report.conclusion import conclude, conclusion
from auditor.version import VERSION
from auditor.wording import counted, listed

DOCUMENTS = (".pdf", ".html", ".docx", ".xlsx")


def verify(
    stored: Stored,
    card: Path | str | Mapping | None = None,
    *,
    templates: Place | None = None,
    logo: Place | None = None,
    **options: Any,
) -> Verification:
    """Audit the card again, on the stored audit's date and with its sections, and return what differs.

    Args:
        stored: An `Audit`, or its folder, `audit.json` or `dossier.pdf`.
        card: The card of the inputs that it is said to describe, unless it was guessed.
        templates: The templates that the documents were saved with.
        logo: Their logo.
        options: Those of `audit`. Without `policy`, the record's own is used.

    Returns:
        Whether it `holds`; the `inputs`, `card` keys, `results` and `documents` that differ; and `not_compared`.

    Examples:
        >>> assert auditor.verify("version-2", "card.yaml").holds
    """
    record, notes = record_of(stored), []
    if not options.get("policy") and record.policy:
        options["policy"] = record.policy.rules.model_dump(mode="json", exclude_defaults=True) or {"comments": []}
        waivers = counted(len(record.policy.rules.waivers), "waiver")
        notes.append(f"The policy, with its {waivers}. It is taken from the record; give its file with --policy.")
    midnight = datetime.combine(record.provenance.created, time(), UTC)
    with variables(SOURCE_DATE_EPOCH=str(int(midnight.timestamp()))):
        fresh = audit(card, only=record.provenance.sections, **options).record
    if isinstance(card, Path | str):
        fresh = _as_in_memory(fresh, record, Path(card).expanduser().parent, notes)
    fresh = _beside_audited_libraries(fresh, record, notes)
    fresh = fresh.replace(provenance=fresh.provenance.model_copy(update={"guessed": record.provenance.guessed}))
    fresh = with_standing(fresh.replace(conclusion=conclude(fresh)))
    if record.changes and not fresh.changes:  # the earlier audit decides which sign-offs were already given
        fresh = with_standing(fresh.replace(changes=record.changes)).replace(changes=None)
    is_this_release = record.provenance.version == VERSION
    found = verification(record if is_this_release else record.replace(conclusion=conclusion(record)), fresh)

    files = {} if isinstance(stored, Audit) else _files(Path(stored))
    if unknown := [path.name for path, kind in files.items() if kind is None]:
        notes.append(f"Files that are no part of an audit: {listed(unknown, most=5)}.")
    known = {path: kind for path, kind in files.items() if kind}
    look = (None if each is None else Path(each) for each in (templates, logo))
    outcomes = list(_check_files(known, record, *look))
    notes += [f"Of {name}, {each}." for name, outcome in outcomes for each in outcome.not_compared]
    return replace(
        found,
        not_compared=[*found.not_compared, *notes],
        documents=[f"{name}: {each}." for name, outcome in outcomes for each in outcome.differences],
        checked=[path.name for path, kind in known.items() if kind != RECORD_FILE],
    )


def _as_in_memory(fresh: Record, stored: Record, folder: Path, notes: list[str]) -> Record:
    """Return the fresh record without the files in which `save_card` kept what the stored audit had as objects."""
    import pandas as pd

    from auditor.inputs.table import frame_digest, plain_frame

    card, study, was = fresh.card, fresh.study, stored.provenance.digests
    digests = dict(fresh.provenance.digests)
    for role in stored.study.sets.keys() & study.sets.keys():
        old, new = getattr(stored.card.data, role), getattr(card.data, role)
        if (old and old.has_file) or not (new and new.path and (path := folder / new.path).suffix == ".parquet"):
            continue
        if path.is_file() and frame_digest(plain_frame(pd.read_parquet(path), path.name, ())) == was[role]:
            rest = new.model_copy(update={"path": None})
            declared = rest if old or rest.model_dump(exclude_defaults=True) else None
            card = card.model_copy(update={"data": card.data.model_copy(update={role: declared})})
            digests[role] = was[role]
    if stored.study.model and study.model and card.model.path and not stored.card.model.path:
        notes.append("The model's file, since the audit was of an object in memory. Its results are compared.")
        card = card.model_copy(update={"model": card.model.model_copy(update={"path": None})})
        study = study.model_copy(update={"model": study.model.model_copy(update={"format": stored.study.model.format})})
        digests["model"] = was["model"]
    if card is not fresh.card:
        digests["card"] = digest_of(card)
    return fresh.replace(card=card, study=study, provenance=fresh.provenance.model_copy(update={"digests": digests}))


def _beside_audited_libraries(fresh: Record, stored: Record, notes: list[str]) -> Record:
    """Return the fresh record without the finding that only its own environment raises."""
    from auditor.sections.outputs.library_mismatch import library_mismatch as check

    old, new = stored.sections.design.versions, fresh.sections.design.versions
    if not (old and new) or old.saved_with or not new.saved_with:
        return fresh
    if new.saved_with != stored.provenance.libraries.get("scikit-learn"):
        return fresh
    notes.append(
        f"That the model was saved with scikit-learn {new.saved_with}, as audited, and ran with {new.run_with}."
    )
    design = fresh.sections.design.model_copy(update={"versions": old})
    passed = {"status": "passed"}
    return fresh.replace(
        sections=fresh.sections.model_copy(update={"design": design}),
        checks=[each.model_copy(update=passed) if each.code == check.code else each for each in fresh.checks],
        findings=[each for each in fresh.findings if each.code != check.code],
    )


def _files(place: Path) -> dict[Path, str | None]:
    """Return each document at `place`, with the name of the audit's file that it stands for, if any."""
    if not place.is_dir():
        with place.open("rb") as file:
            return {place: "dossier.pdf" if file.read(4) == b"%PDF" else RECORD_FILE}
    paths = [path for path in sorted(place.iterdir()) if path.is_file()]
    return {path: _kind(path) for path in paths if path.name in AUDIT_FILES or path.suffix.lower() in DOCUMENTS}


def _kind(path: Path) -> str | None:
    if path.name in OFFICE_FILES and is_users_office_file(path):
        return None
    if path.name in AUDIT_FILES:
        return path.name
    return "dossier.pdf" if path.suffix.lower() == ".pdf" and _record_in(path) else None


def _record_in(path: Path) -> Record | None:
    try:
        return load(path).record
    except InputError:
        return None


def _check_files(
    files: Mapping[Path, str], record: Record, templates: Path | None, logo: Path | None
) -> Iterator[tuple[str, DocumentComparison]]:
    rendered = _render(record, set(files.values()), templates, logo)
    for path, kind in files.items():
        try:
            outcome = _check_file(path, kind, record, rendered.get(kind))
        except (OSError, UnreadableError):
            outcome = DocumentComparison(["it is damaged or cannot be read"])
        yield path.name, outcome


def _check_file(path: Path, kind: str, record: Record, rendered: bytes | None) -> DocumentComparison:
    content = path.read_bytes()
    if kind == RECORD_FILE:
        dropped = differences(json.loads(content), record.model_dump(mode="json", exclude_unset=True))
        keys = [each.key for each in dropped if each.new is None]
        return DocumentComparison([f"it holds keys that no audit has: {listed(keys, most=3)}"] if keys else [])
    if kind == "dossier.pdf" and not ((carried := _record_in(path)) and carried.model_dump() == record.model_dump()):
        return DocumentComparison(["it does not carry this audit's record"])
    if kind in OFFICE_FILES:
        if rendered is None or record.provenance.version != VERSION:
            needs = f"auditor {record.provenance.version}" if rendered else "the extra `word`, and Pango"
            return DocumentComparison(not_compared=[f"everything, since making it again needs {needs}"])
        return against_office(content, rendered)
    if rendered is not None:
        outcome = against_rendered(content, rendered)
        if not outcome.differences or record.provenance.version == VERSION:
            return outcome
    return against_record(content, record, is_dossier=kind.startswith("dossier"))


def _render(record: Record, names: set[str], templates: Path | None, logo: Path | None) -> dict[str, bytes]:
    """Return the named documents as the record gives them, but for a PDF that this machine cannot print."""
    if names <= {RECORD_FILE}:
        return {}
    from auditor.report import documents
    from auditor.report.office import can_write_word

    rendered: dict[str, bytes] = {}
    for stem, render in (("dossier", documents.dossier), ("model-card", documents.model_card)):
        if formats := [format for format in ("html", "pdf") if f"{stem}.{format}" in names]:
            rendered |= render(record, formats, templates, logo).files
    formats = [each for each in ("xlsx", *["docx"] * can_write_word()) if f"dossier.{each}" in names]
    return rendered | documents.office(record, formats, templates, logo).files

"""Audits as earlier releases filed them. Every later release must open them, so never write them again."""

import json
from pathlib import Path

import pytest

import auditor
from auditor.record.storage import to_json

FOLDERS = sorted(path for path in (Path(__file__).parent / "stored").iterdir() if path.is_dir())
pytestmark = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def lost(filed, loaded, place=""):
    """The places of all that was filed and is not in the loaded record, which may hold more."""
    if isinstance(filed, dict) and isinstance(loaded, dict):
        for key, value in filed.items():
            yield from lost(value, loaded[key], f"{place}.{key}") if key in loaded else [f"{place}.{key}"]
    elif isinstance(filed, list) and isinstance(loaded, list) and len(filed) == len(loaded):
        for at, pair in enumerate(zip(filed, loaded, strict=True)):
            yield from lost(*pair, f"{place}.{at}")
    elif filed != loaded:
        yield place


def test_nothing_is_lost_on_loading(folder):
    filed = json.loads((folder / "audit.json").read_bytes())
    assert not list(lost(filed, json.loads(to_json(auditor.load(folder).record))))


def test_the_documents_are_drawn_again(folder, tmp_path):
    audit = auditor.load(folder)
    assert not audit.save(tmp_path, ["html"]).problems
    assert audit.record.card.model.name in (tmp_path / "dossier.html").read_text(encoding="utf-8")


def test_the_pdf_diffs_against_its_record_as_unchanged(folder, tmp_path):
    result = auditor.diff(folder / "dossier.pdf", folder / "audit.json")
    changes = result.changes
    assert changes.paired and {row.change for row in changes.measures} == {"unclear"}
    assert not (changes.card or changes.sections or changes.curves or result.failures("low"))
    assert not result.save(tmp_path, ["html", "md", "json"]).problems

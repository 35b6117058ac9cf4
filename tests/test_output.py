import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest

from auditor import Audit, InputError, diff, load
from auditor.output import MANIFEST, write_files
from auditor.workpapers import write_workpapers
from tests.report.records import record


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != MANIFEST}


def test_a_folder_never_mixes_two_runs_and_keeps_other_files(tmp_path):
    write_files(tmp_path, {"a": b"1", "b": b"1", "notes": b"mine"})
    write_files(tmp_path, {"a": b"2"}, replacing=["a", "b"])
    assert contents(tmp_path) == {"a": b"2", "notes": b"mine"}


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize(("step", "call"), [("write_bytes", 5), *(("replace", call) for call in (1, 2, 3))])
def test_a_full_disk_or_an_interruption_leaves_the_earlier_files_whole(tmp_path, monkeypatch, step, call, failure):
    earlier = {"a": b"1", "b": b"1", "c": b"1"}
    write_files(tmp_path, earlier)
    calls, real = iter(range(1, 100)), getattr(Path, step)

    def failing(*arguments):
        if next(calls) == call:
            raise failure
        return real(*arguments)

    monkeypatch.setattr(Path, step, failing)
    with pytest.raises((InputError, KeyboardInterrupt)):
        write_files(tmp_path, {"a": b"2", "b": b"2"}, replacing=earlier)
    assert contents(tmp_path) == earlier


def test_workpapers_keep_formulas_as_text_and_replace_only_their_own(tmp_path):
    (tmp_path / "mine.csv").write_text("kept")
    write_workpapers(tmp_path, {"old": lambda: pd.DataFrame({"a": [1]})})
    write_workpapers(tmp_path, {"new": lambda: pd.DataFrame({"=name": ["=1+1", "plain"], "amount": [-1, 2]})})
    assert sorted(contents(tmp_path)) == ["README.txt", "mine.csv", "new.csv"]
    assert (tmp_path / "new.csv").read_text("utf-8-sig") == "'=name,amount\n'=1+1,-1\nplain,2\n"


@pytest.mark.parametrize("name", ["written", "removed"])
@pytest.mark.parametrize("is_edit", [False, True])
def test_a_users_file_and_an_edited_one_are_kept(tmp_path, name, is_edit):
    if is_edit:
        write_files(tmp_path, {name: b"ours"})
    (tmp_path / name).write_bytes(b"mine")
    with pytest.raises(InputError, match=f"{name}: .*{'has changed' if is_edit else 'did not write'}"):
        write_files(tmp_path, {"written": b"new"}, replacing=["removed"])
    assert contents(tmp_path) == {name: b"mine"}


def test_a_change_of_line_endings_is_no_edit(tmp_path):
    write_files(tmp_path, {"a": b"1\n"})
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    write_files(tmp_path, {"a": b"2"})
    assert contents(tmp_path) == {"a": b"2"}


@pytest.mark.parametrize("call", [1, 2, 3, 4])
def test_a_kill_during_the_swap_hides_no_file_and_blocks_no_later_run(tmp_path, call):
    write_files(tmp_path, {"a": b"old", "b": b"old"})
    script = f"""
import os, pathlib
from auditor.output import write_files
calls, real = iter(range(1, 9)), os.replace
os.replace = lambda *paths: os._exit(9) if next(calls) == {call} else real(*paths)
write_files(pathlib.Path({str(tmp_path)!r}), dict(a=b"new", b=b"new"))
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    assert [(tmp_path / name).read_bytes() for name in "ab"] == [b"new" if call > at else b"old" for at in (2, 3)]
    write_files(tmp_path, {"a": b"next", "b": b"next"})
    assert contents(tmp_path) == {"a": b"next", "b": b"next"}


def test_every_kind_of_file_is_known_without_the_manifest(tmp_path):
    def write():
        audit = Audit(record())
        audit.save(tmp_path, "html,json")
        diff(audit, audit).save(tmp_path, "html,md,json")
        for format in ("csv", "junit", "cyclonedx", "huggingface"):
            audit.export(format, tmp_path)
        write_workpapers(tmp_path, {"rows": lambda: pd.DataFrame({"a": [1]})})
        return contents(tmp_path)

    first = write()
    (tmp_path / MANIFEST).unlink()
    assert write() == first


def test_a_released_audit_is_replaced_unless_its_pdf_was_signed(tmp_path):
    shutil.copytree(Path(__file__).parent / "record/stored/format-1", tmp_path, dirs_exist_ok=True)
    audit, filed = load(tmp_path), (tmp_path / "dossier.pdf").read_bytes()
    (tmp_path / "dossier.pdf").write_bytes(filed + b"a later revision\n%%EOF\n")
    with pytest.raises(InputError, match="was kept"):
        audit.save(tmp_path, "json")
    (tmp_path / "dossier.pdf").write_bytes(filed)
    audit.save(tmp_path, "json")
    assert list(contents(tmp_path)) == ["audit.json"]


def test_a_damaged_pdf_is_kept_and_another_failure_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    (tmp_path / "dossier.pdf").write_bytes(b"%PDF-1.7\nno objects\n%%EOF\n")
    with pytest.raises(InputError, match="was kept"):
        write_files(tmp_path, {"dossier.pdf": b""})
    monkeypatch.setattr("pypdf.PdfReader", Mock(side_effect=MemoryError))
    with pytest.raises(MemoryError):
        write_files(tmp_path, {"dossier.pdf": b""})

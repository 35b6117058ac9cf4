from pathlib import Path

import pandas as pd
import pytest

from auditor import InputError
from auditor.output import write_files
from auditor.workpapers import write_workpapers


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_folder_never_mixes_two_runs_and_keeps_other_files(tmp_path):
    write_files(tmp_path, {"a": b"1", "b": b"1", "notes": b"mine"})
    write_files(tmp_path, {"a": b"2"}, replacing=["a", "b"])
    assert contents(tmp_path) == {"a": b"2", "notes": b"mine"}


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize(("step", "call"), [("write_bytes", 2), *(("rename", call) for call in range(1, 6))])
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

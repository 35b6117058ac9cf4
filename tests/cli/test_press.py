import multiprocessing

from auditor.cli.press import Press
from auditor.report.documents import render
from tests.report.records import record


def test_the_documents_are_written_even_if_the_other_process_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    others = set(multiprocessing.active_children())
    with Press(["html"]) as press:
        (child,) = set(multiprocessing.active_children()) - others
        child.kill()
        saved = press.save(record(), tmp_path)
    assert {path.name: path.read_bytes() for path in saved.paths} == render(record(), ["html"]).files

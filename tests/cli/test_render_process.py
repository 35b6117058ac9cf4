from auditor.cli.render_process import RenderProcess
from auditor.report.documents import render
from tests.report.records import record


def test_the_other_process_renders_the_documents(tmp_path, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    expected = render(record(), ["html"]).files
    monkeypatch.delattr("auditor.report.documents.dossier")
    with RenderProcess(["html"]) as press:
        saved = press.save(record(), tmp_path)
    assert {path.name: path.read_bytes() for path in saved.paths} == expected


def test_the_documents_are_written_even_if_the_other_process_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    with RenderProcess(["html"]) as press:
        press._process.kill()
        saved = press.save(record(), tmp_path)
    assert {path.name: path.read_bytes() for path in saved.paths} == render(record(), ["html"]).files

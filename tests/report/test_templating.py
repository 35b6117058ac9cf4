from pathlib import Path

import pytest
from jinja2 import DictLoader, Environment

from auditor.report.templating import CompiledTemplates


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Where Python would keep bytecode. It does not exist yet."""
    monkeypatch.setattr("sys.pycache_prefix", str(tmp_path))
    monkeypatch.setattr("sys.dont_write_bytecode", False)
    return Path(CompiledTemplates().directory)


def rendered(source):
    return Environment(loader=DictLoader({"a": source}), bytecode_cache=CompiledTemplates()).get_template("a").render()


def test_a_template_is_compiled_again_only_if_it_changes(folder, monkeypatch):
    folder.mkdir(parents=True)
    assert (rendered("{{ 1 + 1 }}"), rendered("{{ 1 + 2 }}")) == ("2", "3")
    monkeypatch.delattr(Environment, "compile")
    assert rendered("{{ 1 + 2 }}") == "3"


def test_templates_work_where_no_bytecode_may_be_written(folder, monkeypatch):
    assert rendered("{{ 1 + 1 }}") == "2"
    folder.mkdir(parents=True, exist_ok=True)
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    assert rendered("{{ 1 + 1 }}") == "2" and not list(folder.glob("template-*"))

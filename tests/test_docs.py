import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from auditor.card.policy import Policy
from auditor.card.read import Document, read_card
from auditor.card.tree import read_yaml
from tests.reference import DOCS, pages

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


def examples(page, languages):
    return re.findall(rf"```({languages})\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def test_the_tutorial_leads_to_a_pdf_and_a_diff_and_the_python_examples_follow_on(tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    runners = {"python": [sys.executable, "-c"], "sh": ["sh", "-ec"]}

    def output(language, code):
        run = subprocess.run([*runners[language], code], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert run.returncode == 0, (code, run.stdout, run.stderr)
        return run.stdout

    *_, last = (output(*example) for example in examples(DOCS / "tutorial.md", "python|sh"))
    assert last.startswith("Verified") and (tmp_path / "changes/diff.pdf").read_bytes().startswith(b"%PDF")
    output(
        "python",
        "import auditor\n"
        + "".join(code for name in ("python.md", "documents.md") for _, code in examples(DOCS / name, "python")),
    )
    assert (tmp_path / "calibration.svg").is_file()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_yaml_examples_have_no_mistakes(page, tmp_path):
    """Each is a part of a card or a policy, so what it leaves out is filled in."""
    smallest = {"model": {"name": "Example"}, "task": "binary", "columns": {"target": "y"}}
    for _, code in examples(page, "yaml"):
        (tmp_path / "part.yaml").write_text(code, encoding="utf-8")
        part = read_yaml(tmp_path / "part.yaml")[0].plain()
        if page.name == "policy.md" or "opinion" in part:
            assert Document.read(part, Policy, "policy").mistakes == []
        else:
            assert (
                read_card(smallest | part | {"columns": smallest["columns"] | part.get("columns", {})}).mistakes == []
            )


def test_the_reference_pages_match_the_code():
    outdated = [name for name, text in pages().items() if (DOCS / name).read_text(encoding="utf-8") != text]
    assert not outdated, "Run: python -m tests.reference"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []

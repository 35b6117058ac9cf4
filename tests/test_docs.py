import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.reference import DOCS, pages

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


def test_the_tutorials_commands_lead_to_a_pdf_and_a_diff(tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    runners = {"python": [sys.executable, "-c"], "sh": ["sh", "-ec"]}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", (DOCS / "tutorial.md").read_text(), re.DOTALL):
        run = subprocess.run([*runners[language], code], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert run.returncode == 0, (code, run.stdout, run.stderr)
    assert run.stdout.startswith("Verified") and (tmp_path / "changes/diff.pdf").read_bytes().startswith(b"%PDF")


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

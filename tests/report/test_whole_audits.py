"""Inputs that have broken the documents of other tools, each through a whole audit."""

import os
import re
import shutil
import subprocess
import sys
from html import unescape

import pypdfium2
import pytest
from PIL import Image

import auditor
from auditor.report.look import logo_data_url
from tests.report.audits import LONG, ODD_GROUPS, odd_audit, patients, wide_audit
from tests.report.tools import require
from tests.studies import card

MARGIN = 45  # points; a little less than the page's own


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    require(shutil.which("fc-list") and subprocess.check_output(["fc-list", ":lang=zh"]), "a Chinese font")
    folder = tmp_path_factory.mktemp("odd")
    Image.new("RGBA", (60, 20), "#00594c80").save(logo := tmp_path_factory.mktemp("logo") / "logo.png")
    saved = odd_audit().save(folder, logo=logo)
    assert not saved.problems and not saved.notices and not odd_audit().record.is_partial
    return folder


def test_all_text_lies_inside_the_page(tmp_path):
    saved = wide_audit().save(tmp_path)
    assert len(LONG) == 80 and len(wide_audit().record.study.classes) == 15
    assert not saved.problems and not wide_audit().record.is_partial
    for name in ("dossier.pdf", "model-card.pdf"):
        for number, page in enumerate(pypdfium2.PdfDocument(tmp_path / name), 1):
            text, (width, height) = page.get_textpage(), page.get_size()
            boxes = [text.get_charbox(place) for place in range(text.count_chars())]
            lefts, bottoms, rights, tops = zip(*(box for box in boxes if box[2] > box[0]), strict=True)
            assert min(lefts) > MARGIN and max(rights) < width - MARGIN, (name, number)
            assert min(bottoms) > MARGIN / 3 and max(tops) < height - MARGIN / 3, (name, number)


def test_groups_are_shown_as_typed(odd):
    html = (odd / "dossier.html").read_text()
    figures = "".join(re.findall(r"<figure.*?</figure>", html, re.DOTALL))
    labels = {unescape(label) for label in re.findall(r">([^<]+)</(?:text|span)>", figures)}
    printed = "".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(odd / "dossier.pdf"))
    assert set(ODD_GROUPS) <= labels and "<18" not in html and "<script" not in html
    assert [group for group in ODD_GROUPS if group not in printed] == []


def test_the_pdfs_pass_verapdf(odd, tmp_path):
    require(shutil.which("verapdf"), "veraPDF")
    Image.new("RGB", (60, 20)).save(tmp_path / "inner.png")
    picture = f'<image width="6" height="2" href="{logo_data_url(tmp_path / "inner.png")}"/>'
    (tmp_path / "logo.svg").write_text(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 6 2">{picture}</svg>')
    auditor.diff(odd_audit(), odd_audit(seed=1)).save(tmp_path, "pdf", logo=tmp_path / "logo.svg")
    files = [odd / "dossier.pdf", odd / "model-card.pdf", tmp_path / "diff.pdf"]
    run = subprocess.run(["verapdf", "--flavour", "3a", "--format", "text", *files], capture_output=True, check=False)
    assert run.stdout.count(b"PASS ") == len(files), run.stdout


def test_sizes_do_not_follow_the_rows(odd, tmp_path):
    odd_audit(rows=200_000).save(tmp_path)
    for small in odd.iterdir():
        assert (tmp_path / small.name).stat().st_size < 1.5 * small.stat().st_size, small.name


def test_without_pango_the_command_writes_the_rest_and_says_what_to_install(tmp_path):
    """WeasyPrint's import raises an OSError when it cannot load the library."""
    (tmp_path / "weasyprint.py").write_text("raise OSError('cannot load library libpango-1.0-0')")
    patients(300, 0).to_csv(tmp_path / "test.csv", index=False)
    (tmp_path / "card.yaml").write_text(str(card(columns={"probability": "p"}, data={"test": "test.csv"})))
    command = [sys.executable, "-c", "from auditor.cli import main; main()", "run", "card.yaml", "--only", "data"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert run.returncode == 3 and run.stderr.count("apt install libpango") == 1 and "Traceback" not in run.stderr
    assert {path.name for path in (tmp_path / "audit").glob("[!.]*")} == {
        "audit.json",
        "dossier.html",
        "model-card.html",
    }

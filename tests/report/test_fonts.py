import os
import re
import subprocess
import sys
from base64 import b64decode
from io import BytesIO

import pytest
from fontTools.ttLib import TTFont
from pypdf import PdfReader

from auditor.record.storage import to_json
from auditor.report.charts.canvas import width_of
from auditor.report.documents import render
from auditor.report.fonts import font_rules
from tests.report.records import record


def embedded(markup):
    return [TTFont(BytesIO(b64decode(font))) for font in re.findall(r"base64,([^)]+)", font_rules(markup))]


def test_a_machine_with_no_fonts_writes_the_same_bytes(tmp_path):
    card = record().card
    named = record().replace(card=card.model_copy(update={"model": card.model.model_copy(update={"name": "Жук ⌈✓⌉"})}))
    (tmp_path / "audit.json").write_bytes(to_json(named))
    (tmp_path / "fonts.conf").write_text(f"<fontconfig><cachedir>{tmp_path}/cache</cachedir></fontconfig>")
    command = [sys.executable, "-c", "from auditor.cli import main; main()", "render", "audit.json"]
    bare = os.environ | {"FONTCONFIG_FILE": str(tmp_path / "fonts.conf")}
    run = subprocess.run(command, cwd=tmp_path, env=bare, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr) == (0, "")
    for name, content in render(named, ["html", "pdf"]).files.items():
        assert (tmp_path / "audit" / name).read_bytes() == content, name
    assert "Жук ⌈✓⌉" in " ".join(PdfReader(tmp_path / "audit/dossier.pdf").pages[0].extract_text().split())


def test_only_the_letters_in_use_are_embedded():
    regular, *others = embedded("&#1046;a")
    assert {ord("Ж"), ord("a")} <= set(regular.getBestCmap()) and ord("b") not in regular.getBestCmap()
    assert [font["OS/2"].usWeightClass for font in others] == [400, 700, 700]
    assert len(embedded("a✓")) == 8 and len(embedded("a中")) == 4


@pytest.mark.parametrize(("bold", "thousandths"), [(False, 944 + 222 + 556), (True, 944 + 278 + 611)])
def test_labels_have_the_widths_of_helvetica(bold, thousandths):
    assert width_of("Win", bold, size=1000) == pytest.approx(thousandths, abs=1)

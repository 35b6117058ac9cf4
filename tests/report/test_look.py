import re
from io import BytesIO

import pytest
from PIL import Image
from pypdf import PdfReader

import auditor
from auditor.card.read import read_card
from auditor.errors import InputError
from auditor.report.documents import render
from auditor.report.look import Look, logo_data_url
from tests import command
from tests.report.audits import odd_audit
from tests.report.records import record

SVG = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 40 10">{}</svg>'
CARD = "model: {name: M}\ntask: binary\ncolumns: {target: y, probability: p}\ndocument:\n  "


def appearance(tmp_path, line):
    (tmp_path / "card.yaml").write_text(CARD + line)
    read = read_card(tmp_path / "card.yaml")
    if read.mistakes:
        raise InputError(*read.mistakes)
    return read.card.document


@pytest.mark.parametrize("typed", ['"#003366"', "#003366", "003366", "'#036'"])
def test_a_colour_as_people_type_it(tmp_path, typed):
    assert appearance(tmp_path, f"colour: {typed}").colour == "#003366"


@pytest.mark.parametrize("line", ['colour: "#000; } p { display: none"', "paper: a4; margin:0", "logo: logo.png"])
def test_a_card_can_bring_in_no_style_and_no_file(tmp_path, line):
    with pytest.raises(InputError, match="line 5"):
        appearance(tmp_path, line)


def test_only_a_colour_too_light_for_text_is_darkened():
    """#767676 is the lightest grey with a contrast of 4.5 on white, and our ground is a little darker."""
    assert Look(colour="#003366").ink == "#003366" and "#686868" < Look(colour="#ffffff").ink < "#767676"


def test_the_policy_overrides_key_by_key():
    look = odd_audit().record.card.document
    assert look.mark.startswith("Secret") and look.colour == "#ffd700"


def test_every_page_of_every_document_has_the_paper_and_the_mark(tmp_path):
    mark = 'Secret "</style>\\ {{ 1 }}'
    audit = auditor.Audit(record(card={"document": {"paper": "letter", "mark": mark, "colour": "#003366"}}))
    Image.new("CMYK", (4000, 1000)).save(logo := tmp_path / "ours.jpg")
    audit.save(tmp_path, logo=logo)
    auditor.diff(audit, auditor.Audit(record())).save(tmp_path, logo=logo)
    for name in ("dossier", "model-card", "diff"):
        pages, html = PdfReader(tmp_path / f"{name}.pdf").pages, (tmp_path / f"{name}.html").read_text()
        assert all(tuple(page.mediabox)[2:] == (612, 792) and mark in page.extract_text() for page in pages)
        assert pages[0].images[0].image.size == (1200, 300) and "#003366" in html and mark not in html


def test_a_logo_among_the_templates_gives_way_to_the_option(tmp_path):
    (tmp_path / "logo.svg").write_text(SVG.format('<path id="a" d="M0 0H9V9Z"/><use href="#a" fill="url( \'#a\')"/>'))
    Image.new("P", (40, 10)).save(tmp_path / "other.png")
    files = render(record(), ["html", "pdf"], templates=tmp_path).files
    assert b"data:image/svg+xml" in files["model-card.html"] and PdfReader(BytesIO(files["model-card.pdf"])).pages
    auditor.Audit(record()).save(tmp_path / "a", "json")
    options = ["--format", "html", "--templates", tmp_path, "--logo", tmp_path / "other.png"]
    assert command.auditor("render", tmp_path / "a", "-o", tmp_path / "a", *options).status == 0
    assert re.findall("data:image/(png|svg)", (tmp_path / "a/dossier.html").read_text()) == ["png"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.png", "words", "damaged"),
        ("a.svg", "<html/>", "another kind"),
        ("a.svg", SVG.format('<image href="photo.png"/>'), "refers to another file"),
    ],
)
def test_an_unusable_logo_is_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=cause):
        logo_data_url(tmp_path / name)


def test_a_missing_logo_is_refused_before_the_audit(tmp_path):
    run = command.auditor("run", tmp_path / "card.yaml", "--logo", tmp_path / "absent.png")
    assert run.status == 2 and "absent.png: this logo cannot be read (No such file" in run.err


def test_one_template_is_replaced_and_the_others_stay(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/conclusion.html").write_text("<p>Ours: {{ card.model.name }}</p>")
    files = render(record(card={"model": {"name": "<i>"}}), ["html"], templates=tmp_path).files
    assert all(b"Ours: &lt;i&gt;" in html and b"Key measures" in html for html in files.values())
    assert b"Ours" not in render(record(), ["html"]).files["dossier.html"]


@pytest.mark.parametrize(
    ("template", "fault"),
    [("{{ card.__class__.__mro__ }}", "SecurityError"), ('{% include "../a" %}', "NotFound"), ("{{ 1 / 0 }}", "Zero")],
)
def test_a_template_stays_in_its_sandbox(tmp_path, template, fault):
    (tmp_path / "a").write_text("outside")
    (tmp_path / "own").mkdir()
    (tmp_path / "own/model-card.html").write_text(template)
    with pytest.raises(InputError, match=rf"{fault}.*model-card\.html, line 1"):
        render(record(), ["html"], templates=tmp_path / "own")

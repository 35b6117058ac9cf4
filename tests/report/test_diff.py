import io
import json
import re

import pytest
from markdown_it import MarkdownIt
from pypdf import PdfReader

from auditor.card.schema import Appearance
from auditor.compare.changes import compare, with_changes
from auditor.record.changes import Changes, KeyChange
from auditor.record.record import Record
from auditor.record.storage import to_json
from auditor.report.diff.documents import render_diff
from auditor.report.diff.outline import pieces
from auditor.report.documents import render
from tests.report.records import METRICS, check, finding, measure, record, requirement

MARKUP = "1. <script>x</script> [a](b.html) ![c](d.png) **e** `f` | {{ 7*7 }} @team\n# Heading"
LONG = "a long name, which goes on " * 8


def pair(text, count=1):
    """Two audits in which all that a user writes is this text, and much has changed."""

    def audit(value, **parts):
        groups = [measure("roc_auc", 0.76 - at * value, group={text: f"{text} {at}"}) for at in range(1, count + 1)]
        line = {"name": "roc", "title": text, "x_label": text, "y_label": text, "x": [0, 1], "y": [value, 1]}
        return record(
            {"model": {"name": text, "version": f"{text}{value}"}, "purpose": f"{text} for {value} of them"},
            {"terms": dict.fromkeys(("cases", "entities", "events"), text[:40]), "features": [f"{text}{value}"]},
            measures=[measure("roc_auc", 0.76), *groups],
            metrics=METRICS,
            curves=[line],
            **parts,
        )

    found = [finding("gap", title=text, message=text, advice=text, about=f"{text}{at}") for at in range(count)]
    required = [requirement(at, "met", scenario=f"{text} {at}") for at in range(count)]
    return [audit(0, requirements=required), audit(0.1, findings=found, checks=[check("gap")])]


def test_a_records_text_stays_text():
    old, new = pair(MARKUP)
    files = render_diff(compare([old, old, new]), ["html", "md"]).files
    dossier = render(with_changes(new, old), ["html"]).files["dossier.html"]
    for page in (files["diff.html"], dossier):
        assert b"&lt;script&gt;" in page and b"<script" not in page and b"7*7" in page
    drawn = MarkdownIt("commonmark").enable("table").render(files["diff.md"].decode())
    ours = {"h2", "h3", "p", "strong", "ul", "li", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"<(\w+)", drawn)) <= ours
    assert "**e** `f` |" in drawn and "@team" not in drawn
    assert drawn.count("<td") == 5 * (drawn.count("<tr") - drawn.count("<table"))


@pytest.mark.parametrize(("count", "paper"), [(1, "a4"), (7, "a4"), (7, "letter")])
def test_page_one_holds_all_of_its_parts_whatever_changed(count, paper):
    changes = compare(pair(LONG, count)).model_copy(update={"document": Appearance(paper=paper)})
    rendered = render_diff(changes, ["pdf", "json"])
    pdf = PdfReader(io.BytesIO(rendered.files["diff.pdf"]))
    first = " ".join(pdf.pages[0].extract_text().split())
    assert "Loosened" in first and "reviewers’ decision" in first
    assert pdf.attachments["diff.json"] == [rendered.files["diff.json"]]


def test_diff_json_is_strict_and_reads_back():
    changes = compare(pair("rural"))
    fields = json.loads(render_diff(changes, ["json"]).files["diff.json"], parse_constant=pytest.fail)
    assert Changes.model_validate(fields) == changes


def test_the_dossiers_chapter_is_drawn_from_the_stored_record():
    old, new = pair("rural")
    rendered = render(Record.model_validate_json(to_json(with_changes(new, old))), ["html"])
    page = rendered.files["dossier.html"].decode()
    assert not rendered.problems and "Changes since the last version" in page and "was dropped" in page
    assert b"Changes since the last version" not in render(new, ["html"]).files["dossier.html"]


def test_prose_is_compared_word_by_word():
    change = KeyChange(key="purpose", old="Ranks all adults for a call.", new="Ranks some adults for a call.")
    assert pieces(change) == [("same", "Ranks"), ("removed", "all"), ("added", "some"), ("same", "adults for a call.")]


def test_a_measure_that_cannot_vary_shows_no_difference():
    fixed = record(measures=[measure("roc_auc", 0.5, low=0.5, high=0.5)])
    assert b"| 0.50 | 0.50 | none | The same |" in render_diff(compare([fixed, fixed]), ["md"]).files["diff.md"]


def test_a_fall_from_a_leaky_score_is_not_called_worse():
    def audit(value, status, findings):
        rows = [measure("roc_auc", value), measure("roc_auc", 2 * value - 1, scenario="Noise")]
        return record(measures=rows, checks=[check("late-feature", status=status)], findings=findings)

    honest = audit(0.7, "passed", [])
    for old, is_sounder in (audit(0.9, "flagged", [finding("late-feature")]), True), (audit(0.9, "passed", []), False):
        for page in render_diff(compare([old, honest]), ["html", "md"]).files.values():
            told = [words in page for words in (b"Was flattered", b"Materially worse", b"Noise")]
            assert told == [is_sounder, not is_sounder, not is_sounder]


@pytest.mark.parametrize(("features", "is_fixed"), [(["age"], True), (["age", "bill"], False)])
def test_a_stored_fall_is_put_down_to_a_leak_by_the_checks_tags(features, is_fixed):
    leak = finding("late-feature", columns=["bill"])
    old = record(study={"features": ["age", "bill"]}, findings=[leak], checks=[check("late-feature")])
    parts = {"checks": [check("late-feature", status="not_assessed")], "measures": [measure("roc_auc", 0.66)]}
    stored = to_json(with_changes(record(study={"features": features}, **parts), old))
    reworded = Record.model_validate_json(stored.replace(b"The lower score", b"This score"))
    assert ("“Was flattered” marks" in render(reworded, ["html"]).files["dossier.html"].decode()) == is_fixed

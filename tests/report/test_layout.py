"""No word or number is split or overprinted, in the boxes that WeasyPrint lays out."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from weasyprint.formatting_structure import boxes

import auditor
from auditor import wording
from auditor.report.dossier import Dossier
from auditor.report.rendered import lay_out
from auditor.report.table_layout import table_layout
from auditor.report.templating import environment
from tests.report.audits import wide_audit
from tests.report.records import record
from tests.studies import card

LONGEST_WORD = 24  # letters; a longer run with no joint may have to be broken


def faults(document):
    """Yield the words that are split between lines, and the lines that leave their table cell."""
    for page in document.pages:
        for block in page._page_box.descendants():
            lines = [each for each in getattr(block, "children", ()) if isinstance(each, boxes.LineBox)]
            texts = ["".join(getattr(each, "text", "") for each in line.descendants()) for line in lines]
            words = re.findall(r"[^\W_]+(?:[.,]\d+)*", " ".join(block.element.itertext())) if lines[1:] else []
            for before, after in pairwise(texts):
                end, start = re.search(r"[^\W_]+(?:[.,]\d*)*$", before), re.match(r"[.,]?[^\W_]+(?:[.,]\d+)*", after)
                if end and start and (word := end[0] + start[0]) in words and len(word) <= LONGEST_WORD:
                    yield f"{end[0]}/{start[0]}"
            if isinstance(block, boxes.TableCellBox):
                for text in (each for each in block.descendants() if isinstance(each, boxes.TextBox)):
                    if text.position_x + text.width > block.position_x + block.border_width() + 0.5:
                        yield f"{text.text} leaves its cell"


def billions():
    rng = np.random.default_rng(0)
    value = np.exp(rng.normal(23, 1, 600))
    table = pd.DataFrame({"y": value * rng.lognormal(0, 0.3, 600), "p": value, "sector": rng.choice(list("AB"), 600)})
    declared = card(
        "regression", {"prediction": "p", "segments": ["sector"]}, requirements=[{"metric": "mae", "max": 5e8}]
    )
    return auditor.audit(declared, test=table)


@pytest.mark.parametrize("study", [billions, wide_audit])
def test_nothing_in_a_dossier_is_split_or_overprinted(study):
    written = Dossier(study().record, environment())
    document = written.pages()
    assert not written.problems and list(faults(document)) == []
    assert "summary" not in document.pages[1].anchors


def test_columns_make_room_for_any_words():
    rng, words = (
        np.random.default_rng(0),
        ["Precision", "361,000", "Musculoskeletal", "a", "days_since_last_visit_" * 3],
    )
    tables = [rng.choice(words, (3, width)).tolist() for width in range(2, 9)]
    page = environment().from_string(
        '{% extends "page.html" %}{% block content %}{% for rows in tables %}'
        "{% call(row) ui.table(columns(rows[0]), rows[1:]) %}{% for cell in row %}<td>{{ cell }}</td>{% endfor %}"
        "{% endcall %}{% endfor %}{% endblock %}"
    )
    html = page.render(
        tables=tables,
        columns=lambda titles: [(title, rng.integers(1, 40)) for title in titles],
        created=record().provenance.created,
    )
    assert list(faults(lay_out(html))) == []
    assert list(faults(lay_out(html.replace("<table ", '<table style="width:30%" '))))  # the test can see a fault


def estimate(value, low, high):
    return f'<td><b>{value}</b> <span class="span">{low} to {high}</span></td>'


@pytest.mark.parametrize(
    ("cells", "title", "texts"),
    [
        (
            [estimate("5,123,456,789", "4,900,000,000", "5,300,000,000"), "<td>−12,000,000,000</td>"],
            "Error (billions)",
            ["5.12 4.90 to 5.30", "−12.00"],
        ),
        (
            [estimate("+2,001,000", "+2,000,000", "+2,002,000"), estimate("0.81", "0.80", "0.83")],
            "Error",
            ["+2.001 million +2.000 to +2.002 million", "0.81 0.80 to 0.83"],
        ),
        (["<td>20,000,001</td>"], "Error", ["20,000,001"]),
    ],
)
def test_large_amounts_get_their_scale_once(cells, title, texts):
    layout = table_layout([("Error", 1, "num")], cells)
    assert layout.titles == [title] and [row.striptags() for row in layout.rows] == texts


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (wording.amount(512_345_678), "512 million"),
        (wording.between(None, 5e8), "at most 500 million"),
        (wording.between(1_234_567, None), "at least 1,234,567"),
        (wording.count_of(1, "cases"), "1 case"),
        (wording.count_of(1, "days of delays"), "1 day of delays"),
        (wording.count_of(2000, "people"), "2,000 people"),
        (
            " ".join(map(wording.singular, ["policies", "losses", "batches", "people", "staff"])),
            "policy loss batch person staff",
        ),
        (wording.out_of(1, 1, "features"), "its only feature"),
        (wording.out_of(2, 5, "features"), "2 of its 5 features"),
        (
            " ".join(map(wording.lower_first, ["ROC AUC", "F1", "R²", "Recall", "A case"])),
            "ROC AUC F1 R² recall a case",
        ),
    ],
)
def test_phrases_read_well(written, expected):
    assert written == expected


@pytest.mark.parametrize(
    ("entry", "name"), [("Days in hospital", "days in hospital"), ("Days.", "adm"), ("A or B", "adm")]
)
def test_a_group_takes_its_label_from_the_dictionary(entry, name):
    audited = record({"data": {"test": {"dictionary": {"adm": entry}}}})
    assert audited.where({"adm": "home"}) == f"where {name} is “home”"


def test_a_unit_joins_the_scale_in_a_head():
    audited = record({"terms": {"outcome_unit": "EUR"}})
    error = audited.metrics["recall"].model_copy(update={"label": "mean error", "in_outcome_units": True})
    audited = audited.replace(metrics=audited.metrics | {"mean_error": error})
    heads = [(audited.table_label(name), 1, "num") for name in ("mean_error", "recall")]
    layout = table_layout(heads, ["<td>512,000,000</td><td>0.5</td>"])
    assert layout.titles == ["Mean error (EUR, millions)", "Recall"]
    assert audited.replace(metrics={"mse": error}).unit_of("mse") == "EUR, squared"

"""What page one keeps when not everything fits."""

import pytest

from auditor.report.dossier import Dossier
from auditor.report.overview import overview
from auditor.report.page_one import page_one
from auditor.report.requirements import settling
from auditor.report.sheet import Item, Sheet
from auditor.report.templating import environment
from tests.report.records import check, finding, measure, record, requirement

LONG = (
    "What was seen is told here in one sentence that is long enough to run on to a second line of the page, as most do."
)


def blocks(sheet):
    """A page with 500 pixels of room, and a block for each item that is as high as its value."""

    def block(item):
        return f'<div id="{item.id}" style="padding-top:{item.value}px">{"".join(map(block, item.parts))}</div>'

    body = "".join(block(item) for name in sheet.lists for item in sheet[name])
    style = "<style>@page { size: 500px; margin: 0 } body { margin: 0 }</style>"
    return f'<html><head>{style}</head><body><div id="summary">{body}</div></body></html>'


def test_what_fits_is_left_as_it_is():
    sheet = Sheet.of(rows=[Item(250, 1), Item(249, 2)])
    assert sheet.fitted(blocks) is sheet and not sheet.left_out


def test_the_lightest_go_whole_and_are_counted():
    findings = [
        Item(100, 9, "findings", [Item(50, 8), Item(300, 7)]),
        Item(400, 6, "findings"),
        Item(10, 5, "findings"),
    ]
    sheet = Sheet.of(findings=findings, notes=[Item(200, 1), Item(200, 2)]).fitted(blocks)
    assert [(item.value, len(item.parts)) for item in sheet["findings"]] == [(100, 2)] and not sheet["notes"]
    assert sheet.left_out == "two findings and some detail"


def test_one_vast_item_does_not_empty_the_page():
    sheet = Sheet.of(purpose=[Item(900, 9)], rows=[Item(100, 1, "rows")]).fitted(blocks)
    assert (len(sheet["purpose"]), len(sheet["rows"])) == (0, 1)


def test_serious_findings_and_questions_keep_their_titles_on_a_full_page():
    codes = [f"fault-{at}" for at in range(7)]
    question = {"code": "gap", "title": "Is that fair?", "message": f"{LONG} {LONG}", "answered_by": "columns.id"}
    audited = record(
        checks=[check(code) for code in [*codes, "gap"]],
        findings=[*(finding(code, "medium", message=LONG, advice=LONG) for code in codes), finding("slight", "low")],
        questions=[question],
        requirements=[requirement(at, "inconclusive") for at in range(4)],
    )
    first, second, *_ = Dossier(audited, environment()).pages().pages
    assert all(f"summary-attention-{place}" in first.anchors for place in range(1, 9))
    assert {"summary-attention-1-1", "summary-sections-1", "summary-signatures-2"} <= first.anchors.keys()
    assert "summary-attention-7-1" not in first.anchors and "summary" not in second.anchors


def test_a_finding_about_sites_has_its_line():
    audited = record(checks=[check("new-site-shortfall", "performance")], findings=[finding("new-site-shortfall")])
    lines = {item.value.name: item.value.label for item in Dossier(audited, environment()).sheet["sections"]}
    assert lines["sites"] == "High finding"


@pytest.mark.parametrize(
    ("needed", "said"),
    [(8010, "Slightly more admissions"), (20_000, "About 12,000 more admissions"), (10**7, "unlikely to settle")],
)
def test_what_would_settle_a_requirement_is_counted_from_what_was_tested(needed, said):
    audited = record(requirements=[requirement(0, "inconclusive", needed=needed)])
    assert said in settling(audited, audited.requirements[0])


def test_the_result_is_told_in_plain_words_with_its_terms():
    rates = [measure("selection_rate", 0.28), measure("recall", 0.61), measure("precision", 0.27)]
    rule = {"name": "rule", "label": "the majority rule", "description": "Always says “no”.", "built_in": True}
    audited = record(
        measures=[*record().measures[:2], *rates],
        requirements=[requirement(0, "met")],
        sections={"performance": {"baselines": {"baselines": [rule]}}},
    )
    sheet = page_one(overview(audited), [])
    (result,), (terms,) = sheet["result"], sheet["terms"]
    assert result.value.text == (
        "it flags 28% of admissions and finds 61% of readmissions (recall); 27% of its flags are right."
    )
    assert terms.value.startswith("ROC AUC: ") and terms.value.endswith("The majority rule: always says “no”.")
    assert not page_one(overview(record()), [])["result"]

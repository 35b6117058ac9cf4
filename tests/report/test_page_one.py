"""Which findings and questions page one has room for."""

import pytest

from auditor.report.overview import overview
from tests.report.records import check, finding, record, requirement

LONG = (
    "What was seen is told here in one sentence that is long enough to run on to a second line of the page, as most do."
)


@pytest.mark.parametrize("count", [3, 4, 5])
def test_a_serious_finding_keeps_its_title_beside_a_long_question(count):
    codes = [f"fault-{at}" for at in range(count)]
    question = {
        "code": "gap",
        "title": "Is that fair?",
        "message": f"{LONG} {LONG}",
        "answered_by": "fairness.criterion",
    }
    audited = record(
        checks=[check(code) for code in [*codes, "gap"]],
        findings=[finding(code, "medium", message=LONG, advice=LONG) for code in codes],
        questions=[question],
        requirements=[requirement(0, "inconclusive"), requirement(1, "inconclusive")],
    )
    page = overview(audited)["page_one"]
    assert (len(page.entries), len(page.questions), page.left_out) == (count, 1, [])
    assert [entry.seen.text for entry in page.entries[:2]] == [LONG, LONG]

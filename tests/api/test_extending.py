import numpy as np
import pytest

import auditor
from tests.studies import card, check, findings, record_of, scored

TABLE = scored().assign(area=np.resize(["north", "south"], 2000))


@auditor.metric(
    "risk given to the missed", better="higher", bounds=(0, 1), needs=["actual", "predicted", "probability"]
)
def risk_of_missed(cases):
    """The mean probability of the positive cases that were not flagged."""
    return np.where((cases.actual == 1) & (cases.predicted == 0), cases.probability, np.nan)


@auditor.check("too-many-calls", "Can the team make every call?", limit=0.5)
def too_many_calls(record, limit):
    rate = record.measure("selection_rate")
    if rate.low <= limit:
        return []
    return [auditor.Finding(severity="medium", title="Too many", message="More than planned.", advice="Call fewer.")]


def test_a_users_metric_appears_in_groups_requirements_documents_and_diffs(tmp_path):
    asked = card(
        columns={"probability": "p", "sensitive": ["area"]}, requirements=[{"metric": "risk_of_missed", "min": 0.1}]
    )
    audit = auditor.audit(asked, test=TABLE, metrics=[risk_of_missed], only=["performance", "subgroups"])
    missed = TABLE.query("y == 1 and p < 0.5 and area == 'north'")["p"]
    row = audit.record.measure("risk_of_missed", group={"area": "north"})
    assert (row.value, row.count) == (pytest.approx(missed.mean()), len(missed))
    assert row.high - row.low == pytest.approx(2 * 1.96 * missed.sem(), rel=0.1)
    assert [result.status for result in audit.record.requirements] == ["met"]
    audit.save(tmp_path, ["html", "json"])
    assert "given to the missed" in (tmp_path / "dossier.html").read_text()
    assert "risk_of_missed" in set(auditor.diff(tmp_path, audit).measures["metric"])


@pytest.mark.parametrize(("limits", "status"), [({}, "passed"), ({"too-many-calls": 0.1}, "flagged")])
def test_a_users_check_runs_at_the_cards_limit(limits, status):
    record = record_of(card(columns={"probability": "p"}, limits=limits), test=TABLE, checks=[too_many_calls])
    assert check(record, "too-many-calls").status == status
    assert len(findings(record, "too-many-calls")) == (status == "flagged")


def test_a_name_that_is_taken_is_refused():
    def recall(cases):
        return cases.predicted

    with pytest.raises(auditor.InputError, match="'recall' already"):
        record_of(card(columns={"probability": "p"}), test=TABLE, metrics=[auditor.metric("mine")(recall)])


def risk_by_area(study):
    flagged = study.test.fold(lambda rows: int(rows.cases.predicted.sum()))
    means = study.test.sample(10_000).frame.groupby("area")["p"].mean()
    table = auditor.Table(title="Risk <b>by area</b>", columns=["Area", "Risk"], rows=list(map(list, means.items())))
    plot = auditor.Plot(title="A line", caption="It rises.", x=[1, 2, 3], lines={"<i>up": [1, np.nan, 4]})
    return auditor.Result(values={"flagged": flagged, "unknown": np.nan}, exhibits=[table, plot])


@auditor.check("workload", "Can the team cope?", section="errors", limit=10, analysis=risk_by_area)
def workload(values, record, limit):
    title = f"{values['flagged']} are flagged"
    return [auditor.Finding(severity="high", title=title, message="Many.", advice="Fewer.")] * (
        values["flagged"] > limit
    )


def test_a_users_check_reads_the_rows_stores_a_result_and_adds_a_table_and_a_figure(tmp_path):
    audit = auditor.audit(card(columns={"probability": "p"}), test=TABLE, checks=[workload], only="errors")
    flagged = (TABLE["p"] >= 0.5).sum()
    assert audit.conclusion.status == "adverse" and audit.record.findings[0].title == f"{flagged} are flagged"
    audit.save(tmp_path, "json")
    stored = auditor.load(tmp_path)
    assert stored.record.custom["workload"].values == {"flagged": flagged, "unknown": None}
    assert not stored.save(tmp_path, "html").problems
    html = (tmp_path / "dossier.html").read_text()
    assert "Risk &lt;b&gt;by area" in html and f"{TABLE['p'][::2].mean():.2f}</td>" in html
    assert "It rises." in html and "<i>up" not in html and 'href="#evidence-workload"' in html


def test_a_users_analysis_that_raises_is_recorded_and_qualifies_the_audit():
    broken = auditor.check("broken", "Does it run?", analysis=lambda study: 1 / 0)(lambda *_: [])
    audit = auditor.audit(card(columns={"probability": "p"}), test=TABLE, checks=[broken], only="performance")
    assert check(audit.record, "broken").status == "error" and audit.conclusion.status == "qualified"

"""Neither section, nor its chapter, may raise on what a user can bring."""

import numpy as np
import pandas as pd
import pytest

from auditor.inputs import partitions
from auditor.record.record import Record
from auditor.report.documents import render
from tests.studies import card, record_of, scored
from tests.tasks import simulated

SECTIONS = ["calibration", "decisions"]
DECISION = {"value": {"tp": 45, "fp": -8}, "capacity": 0.1, "treatment": "offer", "ranges": {"tp": [10, 50]}}
NAMED = {"weight": "w", "entity": "who", "time": "day", "segments": ["shop"], "features": ["x", "shop", "day"]}
CHANGES = {
    "usual": lambda t: t,
    "thirty rows": lambda t: t.head(30),
    "two rows": lambda t: t.head(2),
    "no events": lambda t: t.assign(y=0),
    "only events": lambda t: t.assign(y=1),
    "one prediction": lambda t: t.assign(p=0.25),
    "all zero": lambda t: t.assign(p=0.0),
    "certain and right": lambda t: t.assign(p=1.0 * t["y"]),
    "one entity": lambda t: t.assign(who=1),
    "nobody treated": lambda t: t.assign(offer=0),
    "blank columns": lambda t: t.assign(x=np.nan, shop=None, day=t["day"].mask(t.index > 3)),
    "no outcomes": lambda t: t.assign(y=np.nan),
}
KINDS = {
    "probability": card(columns={"probability": "p", **NAMED}, decision=DECISION, calibration={"grade": "shop"}),
    "score": card(columns={"score": "p"}, decision=DECISION),
    "label": card(columns={"prediction": "said"}, decision=DECISION),
    "classes": card("multiclass", {"probability": {"0": "q", "1": "p", "2": "none"}, **NAMED}),
    "number": card(
        "regression", {"prediction": "p", **NAMED}, decision={"value": {"over": 1, "under": "w"}, "treatment": "offer"}
    ),
}


def table(rows=600):
    rng = np.random.default_rng(0)
    return scored(rows).assign(
        w=rng.uniform(0.5, 2, rows),
        who=np.arange(rows) // 2,
        day=pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(0, 90, rows), "D"),
        shop=rng.choice(["<b>$1$", "b"], rows),
        x=rng.choice([1, np.inf, np.nan], rows),
        offer=np.arange(rows) // 2 % 2,
        none=0.0,
    )


def assert_is_written(record):
    rendered = render(Record.model_validate_json(record.model_dump_json()), ["html"])
    assert not rendered.problems
    assert b"<b>$1$" not in rendered.files["dossier.html"]
    return rendered.files["dossier.html"].decode()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("change", CHANGES)
def test_awkward_tables(kind, change):
    test = CHANGES[change](table()).assign(q=lambda t: 1 - t["p"], said=lambda t: 1 * (t["p"] > 0.3))
    assert_is_written(record_of(KINDS[kind], only=SECTIONS, test=test))


def test_forecasts_and_rankings():
    given, inputs = simulated.forecast()
    record = record_of(given | {"decision": {"value": {"over": 1, "under": 3}}}, only=SECTIONS, **inputs)
    assert "its errors cost" in assert_is_written(record)
    given, inputs = simulated.ranking()
    assert "under other assumptions" in assert_is_written(record_of(given, only=SECTIONS, **inputs))


def test_the_dossier_states_what_was_assumed():
    given = card(columns={"probability": "p", "time": "day"}, decision={"value": {"tp": 45, "fp": -8}})
    page = assert_is_written(record_of(given, only=SECTIONS, test=table()))
    for words in ("0.5 was assumed", "assumes that the action works", "cross-fitted", "used on later periods"):
        assert words in page


def test_partitions_give_the_same_results(tmp_path, monkeypatch):
    table(6000).assign(other=lambda t: t["y"].shift()).to_parquet(tmp_path / "test.parquet", row_group_size=500)
    decision = DECISION | {"other_outcomes": ["other"]}
    given = KINDS["probability"] | {"decision": decision, "data": {"test": str(tmp_path / "test.parquet")}}
    whole = record_of(given, only=SECTIONS).sections
    monkeypatch.setattr(partitions, "ROWS_IN_MEMORY", 1000)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 2000)
    record = record_of(given, only=SECTIONS)

    def numbers(sections):
        found, weighed = sections.calibration, sections.decisions
        estimates = [
            *(band.observed for band in found.reliability.diagrams[0].bands),
            *(remedy.after for remedy in found.recalibration.remedies),
            found.conformal.overall.coverage,
            *(scenario.values[0] for scenario in weighed.sensitivity.scenarios),
            *(band.effect for band in weighed.uplift.bands),
        ]
        return [each.value for each in estimates]

    assert record.study.sets["test"].partitions == 3
    assert numbers(record.sections) == pytest.approx(numbers(whole))

"""The breakdowns of forecasts and rankings, the check on them, and their part of the dossier."""

import re

import numpy as np
import pandas as pd
import pytest

import auditor
from auditor import demo
from auditor.report.conclusion import conclusion
from auditor.report.documents import render
from tests.studies import card, check, findings, record_of
from tests.tasks import simulated


def spoilt(where, series=150, **options):
    """The best forecast, made far too high in some rows."""
    keys, inputs = simulated.forecast(series, **options)
    test = inputs["test"]
    return keys, inputs | {"test": test.assign(rate=test["rate"].mask(where(test), 1.5 * test["rate"] + 1))}


def dossier(record):
    out = render(record, ["html"])
    assert not out.problems
    return " ".join(out.files["dossier.html"].decode().split())


def test_breakdowns_equal_those_of_pandas():
    keys, inputs = simulated.forecast(60)
    keys["privacy"] = {"series_are_people": False}
    record, (train, test) = record_of(keys, **inputs), inputs.values()
    past, errors = train.groupby("shop")["y"], (test["y"] - test["rate"]).abs()
    scaled = errors / test["shop"].map(past.apply(lambda y: y.diff(4).abs().mean()).replace(0, np.nan))
    columns = {
        "horizon": test["t"] - 24,
        "demand_pattern": test["shop"].map(
            past.apply(lambda y: "intermittent" if 1.32 * y.gt(0).mean() < 1 else "steady")
        ),
        "volume_band": test["shop"].map(pd.qcut(past.mean(), 3, ["low", "medium", "high"])),
        "region": test["region"],
    }
    for column, labels in columns.items():
        for label, value in scaled.groupby(labels).mean().items():
            assert record.measure("mase", group={column: str(label)}).value == pytest.approx(value)
    found = record.sections.performance.by_series
    assert found.baseline == "mean"
    theirs = (test["y"] - test["shop"].map(past.mean())).abs()
    assert found.won == (errors - theirs)[scaled.notna()].groupby(test["shop"]).sum().lt(0).sum()


@pytest.mark.parametrize("seed", range(4))
def test_the_best_forecast_raises_nothing(seed):
    keys, inputs = simulated.forecast(100, seed=seed)
    assert not record_of(keys, **inputs).findings


def test_overlapping_kinds_of_series_make_one_finding():
    keys, inputs = spoilt(lambda test: test["level"] < 0.8, series=600)
    (found,) = findings(record_of(keys, **inputs), "baseline-wins")
    assert found.group == {"demand_pattern": "intermittent"}
    assert "also loses on low-volume series" in found.message


def test_a_loss_at_late_horizons_is_found_unless_the_limit_allows_it():
    keys, inputs = spoilt(lambda test: test["t"] > 30)
    (found,) = findings(record_of(keys, **inputs), "baseline-wins")
    assert "horizons 7 to 8" in found.title
    assert check(record_of(keys | {"limits": {"baseline-wins": 5}}, **inputs), "baseline-wins").status == "passed"


def test_a_loss_everywhere_is_left_to_the_overall_check():
    keys, inputs = spoilt(lambda test: test["t"] > 0)
    record = record_of(keys, **inputs)
    assert {found.severity for found in findings(record, "baseline-wins")} == {"low"}
    assert findings(record, "no-better-than-baseline")[0].severity == "high"


def test_many_horizons_are_banded():
    keys, inputs = simulated.forecast(12, periods=130, horizon=110)
    slices = record_of(keys, **inputs).sections.performance.forecasts.breakdowns[-1].slices
    assert [(each.label, each.rows) for each in (slices[0], slices[-1])] == [("1 to 3", 36), ("109 to 110", 24)]


def test_the_worst_series_is_named_only_if_series_are_not_people(tmp_path):
    keys, inputs = spoilt(lambda test: test["shop"] == "S17", series=40)
    inputs["test"].loc[inputs["test"]["shop"] == "S17", "rate"] += 1000

    def worst(keys, **changed):
        return record_of(keys, **inputs | changed).sections.performance.by_series.worst[0].name

    assert worst(keys | {"privacy": {"series_are_people": False}}) == "S17"
    pseudonym, test = worst(keys, workpapers=tmp_path), inputs["test"]
    assert pd.read_csv(tmp_path / "series.csv", index_col="in the dossier").loc[pseudonym, "shop"] == "S17"
    reseeded = keys | {"evaluation": keys["evaluation"] | {"seed": 5}}
    assert worst(reseeded, test=test[::-1].assign(rate=test["rate"] + 1)) == pseudonym
    assert worst(keys, test=test.assign(y=test["y"] + (test.index == test.index[0]))) != pseudonym  # keyed by the data


def test_a_loss_is_found_in_a_segment_that_shields_a_few_series():
    keys, inputs = spoilt(lambda test: test["shop"].str.endswith("0"), series=300)
    shop = inputs["test"]["shop"]
    inputs["test"]["region"] = np.select([shop.str.endswith("0"), shop.isin(["S1", "S2"])], ["coast", "isle"], "inland")
    record = record_of(keys, **inputs)
    (found,) = findings(record, "baseline-wins")
    assert found.group == {"region": "coast"}
    assert record.measure("mase", group=found.group).value is None
    assert re.search(r"is about \d+% larger", found.message)


def test_a_back_test_with_stated_intervals_reaches_the_dossier():
    keys, inputs = simulated.forecast(20)
    test = pd.concat([inputs["test"].assign(origin=inputs["test"]["t"] - ahead, high=3 * ahead) for ahead in (1, 2)])
    keys["columns"] |= {"origin": "origin", "lower": "low", "upper": "high"}
    record = record_of(keys, train=inputs["train"], test=test.assign(low=0))
    covered = record.measure("interval_coverage", group={"horizon": "2"})
    assert covered.value == pytest.approx((inputs["test"]["y"] <= 6).mean())
    assert record.curves_named("forecast_path")[0].y == pytest.approx(test.groupby("t")["y"].mean().tolist())
    page = dossier(record)
    assert "from 9 origins" in page
    assert "hold for the tested periods only" in page


@pytest.mark.parametrize(("series", "horizon"), [(1, 1), (1, 8), (3, 1)])
def test_the_smallest_forecasts_have_a_dossier(series, horizon):
    keys, inputs = simulated.forecast(series, horizon=horizon)
    assert "A season is 4 periods" in dossier(record_of(keys, **inputs))


def test_lists_are_counted_and_their_rules_stated():
    rows = pd.DataFrame({"q": list("aaabbcc"), "s": [2, 2, None, 2, 1, 2, 1], "y": [1, 0, 1, 0, 0, 0, 1]})
    record = record_of(card("ranking", {"query": "q", "score": "s"}, evaluation={"top_k": 1}), test=rows)
    lists = record.sections.performance.rankings
    assert (lists.queries, lists.relevant, lists.relevant_not_retrieved) == (3, 3, 1)
    assert (lists.queries_without_relevant, lists.queries_missed, lists.queries_tied) == (1, 1, 1)
    assert record.curves_named("recall_by_k")[0].y == pytest.approx([0.25 / 3, 1.5 / 3], abs=1e-6)
    assert "A query with nothing relevant scores 0 (1 query" in dossier(record)


def test_the_inventory_example_says_where_the_model_wins_and_loses(tmp_path):
    (path,) = demo.build("inventory", tmp_path / "inventory")
    said = conclusion(auditor.audit(path, only=["performance"]).record).text
    assert "beats the seasonal naive forecast on high-volume products, and loses on intermittent ones" in said

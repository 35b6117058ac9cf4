"""Groups as they come in real tables, and what must not be given away."""

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from auditor.report.documents import render
from auditor.study.levels import RARE
from tests.sections.subgroups.people import audited, people
from tests.studies import check, findings

OPEN = {"privacy": {"min_group": 1}}
SCORED = {"probability": "p", "sensitive": ["g"]}
DECIDED = {"prediction": "flag", "sensitive": ["g"]}


def parity(record, metric):
    return next(each for each in record.sections.subgroups.criteria.pairs[0].parities if each.metric == metric)


def flagging(first, second, of):
    flags = [*[1] * first, *[0] * (of - first), *[1] * second, *[0] * (of - second)]
    return pd.DataFrame({"g": np.repeat(["a", "b"], of), "flag": flags, "y": np.arange(2 * of) % 2})


def test_blanks_are_a_group_and_counts_add_up():
    test = pd.DataFrame({"g": [*"aaaabb", None], "y": [1, 0, 1, 0, 1, 0, 1], "p": [0.9, 0.4, 0.2, 0.1, 0.8, 0.1, 0.7]})
    record = audited(test, SCORED, **OPEN)
    groups = record.sections.subgroups.by_group.breakdowns[0].groups
    assert [(each.group["g"], each.rows, each.events) for each in groups] == [
        ("a", 4, 2),
        ("b", 2, 1),
        ("(missing)", 1, 1),
    ]
    assert dict(groups[0].cells) == {"tp": 1, "fp": 1, "fn": 1, "tn": 1}
    out = render(record, ["html"])
    assert not out.problems
    assert b"(missing)" in out.files["dossier.html"]


def test_what_a_group_cannot_determine_is_not_estimable():
    test = pd.DataFrame({"g": [*"aaaabb"], "y": [1, 0, 1, 0, 0, 0], "p": [0.9, 0.4, 0.2, 0.1, 0.8, 0.1]})
    record = audited(test, SCORED, **OPEN)
    for metric in ("roc_auc", "recall"):
        row = record.measure(metric, group={"g": "b"})
        assert row.value is None
        assert row.reason.startswith("Not estimable")
    assert (parity(record, "recall").difference.value, parity(record, "recall").reading) == (None, "inconclusive")


def test_none_of_five_is_no_certain_gap():
    found = parity(audited(flagging(0, 0, 5), DECIDED, **OPEN), "selection_rate")
    assert found.own.high > 0.4
    assert found.difference.low < -0.4 < 0.4 < found.difference.high
    assert found.reading == "inconclusive"


def test_ratios_are_undefined_when_nobody_is_selected():
    record = audited(flagging(0, 0, 50), DECIDED)
    assert parity(record, "selection_rate").ratio.value is None
    assert {each.ratio.value for each in record.sections.subgroups.impact_ratios.tables[0].categories} == {None}
    assert findings(record, "selects-nobody")


def test_the_same_rates_are_inconclusive_in_ten_and_clear_in_a_thousand():
    few, many = (audited(flagging(4 * scale, 6 * scale, 10 * scale), DECIDED) for scale in (1, 100))
    assert (parity(few, "selection_rate").reading, check(few, "subgroup-gap").status) == ("inconclusive",) * 2
    assert all(each.needed > 10 for each in few.sections.subgroups.gaps.unsettled)
    assert parity(many, "selection_rate").reading == "material"
    assert [each.severity for each in findings(many, "subgroup-gap")] == ["high"]


def test_weights_repeat_rows_in_estimates_but_not_in_intervals():
    test = people(300).assign(w=np.tile([2, 1, 1], 100)).rename(columns={"sex": "g"})
    weighted = audited(test, SCORED | {"weight": "w"}).measure("recall", group={"g": "f"})
    repeated = audited(test.loc[test.index.repeat(test["w"])], SCORED).measure("recall", group={"g": "f"})
    assert weighted.value == pytest.approx(repeated.value)
    assert weighted.high - weighted.low > 1.1 * (repeated.high - repeated.low)


def test_thousands_of_groups_are_all_tested_and_few_recorded():
    test = people(30_000).assign(g=[f"g{each % 1500}" for each in range(30_000)])
    record = audited(test, SCORED)
    (found,) = record.sections.subgroups.by_group.breakdowns
    assert (len(found.groups), found.groups_left_out, found.rows_left_out) == (200, 1300, 26_000)
    assert record.sections.subgroups.gaps.comparisons > 1500
    assert not findings(record, "subgroup-gap")
    assert len(record.model_dump_json()) < 1_500_000
    assert b"1,300 groups" in render(record, ["html"]).files["dossier.html"]


def test_point_estimates_equal_fairlearns():
    test = people(2000, said=lambda t: t["x"] - (t["sex"] == "f"))
    record, flagged = audited(test), test["p"] >= 0.3
    functions = {
        "recall": recall_score,
        "precision": precision_score,
        "fpr": fairlearn.false_positive_rate,
        "selection_rate": fairlearn.selection_rate,
    }
    groups = test[["sex", "area"]]
    frame = fairlearn.MetricFrame(metrics=functions, y_true=test["y"], y_pred=flagged, sensitive_features=groups)
    for (sex, area), values in frame.by_group.iterrows():
        for metric, value in values.items():
            assert record.measure(metric, group={"sex": sex, "area": area}).value == pytest.approx(value)
    arguments = {"y_true": test["y"], "y_pred": flagged, "sensitive_features": test["sex"]}
    selection = parity(record, "selection_rate")
    assert abs(selection.difference.value) == pytest.approx(fairlearn.demographic_parity_difference(**arguments))
    assert min(selection.ratio.value, 1 / selection.ratio.value) == pytest.approx(
        fairlearn.demographic_parity_ratio(**arguments)
    )
    odds = max(abs(parity(record, metric).difference.value) for metric in ("recall", "fpr"))
    assert odds == pytest.approx(fairlearn.equalized_odds_difference(**arguments))
    women = test[test["sex"] == "f"]
    assert record.measure("roc_auc", group={"sex": "f"}).value == pytest.approx(roc_auc_score(women["y"], women["p"]))
    assert record.measure("roc_auc", group={"sex": "f"}).replicates


@pytest.mark.parametrize("neighbour", [60, 900])
def test_subtraction_does_not_find_a_withheld_group(neighbour):
    """Two studies differ only in whether an event lies in the small group or beside it, and look the same."""
    test = people(neighbour + 2003).assign(g=np.repeat(["small", "next", "large"], [3, neighbour, 2000]))
    test.loc[[0, 3], "p"] = 0.9
    shown = []
    for outcomes in ([1, 0], [0, 1]):
        test.loc[[0, 3], "y"] = outcomes
        record = audited(test, SCORED)
        counted = ("recall", "precision", "fpr", "prevalence", "mcc", "f1", "accuracy", "observed_expected")
        rows = [record.measure(name, group={"g": g}) for name in counted for g in (RARE, "next", "large")]
        groups = record.sections.subgroups.by_group.breakdowns[0].groups
        shown.append(([(row.value, row.count) for row in rows], groups))
        assert [each.group["g"] for each in groups if each.cells] == ["large"]
        assert not [row for row in record.measures if row.group.get("g") == RARE and row.value is not None]
        assert not [row for row in record.measures if row.group.get("g") == "next" and row.replicates]
        assert not [curve for curve in record.curves if curve.group.get("g") == RARE]
    assert shown[0] == shown[1]


def test_a_gap_in_a_shielding_group_is_reported_without_figures():
    test = people(4003, truth=lambda t: np.where(t.index < 403, -t["x"], t["x"]) - 1)
    record = audited(test.assign(g=np.repeat(["small", "next", "large", "also"], [3, 400, 1800, 1800])), SCORED)
    gap = record.sections.subgroups.gaps.gaps[0]
    assert (gap.group, gap.own.value, gap.rest.value, gap.size, gap.p_value) == ({"g": "next"}, None, None, None, None)
    assert "withheld" in findings(record, "subgroup-gap")[0].message


def test_a_nearly_unique_column_prints_none_of_its_values():
    record = audited(people(300).assign(g=[f"PRIVATE{each // 2}" for each in range(300)]), SCORED)
    assert "PRIVATE" not in record.model_dump_json()
    assert check(record, "subgroup-gap").status == "inconclusive"


def test_the_example_of_local_law_144_needs_no_outcomes():
    test = pd.DataFrame({"g": [*"AAABBB"], "s": [1, 2, 3, 3, 4, 5]})
    record = audited(test, {"score": "s", "sensitive": ["g"], "outcomes_pending": True}, decision={}, **OPEN)
    (table,) = record.sections.subgroups.impact_ratios.tables
    assert [(each.rate.value, each.ratio.value) for each in table.categories] == [(0, 0), (pytest.approx(2 / 3), 1)]


def test_small_and_unknown_categories_are_counted_but_set_no_ratio():
    test = pd.concat([flagging(200, 300, 500), pd.DataFrame({"g": ["c"] * 15 + [None] * 30, "flag": 1, "y": 1})])
    (table,) = audited(test, DECIDED).sections.subgroups.impact_ratios.tables
    assert table.unknown == 30
    assert [each.rate.value for each in table.categories] == [0.4, 0.6, 1]
    assert [each.ratio.value for each in table.categories] == [pytest.approx(2 / 3), 1, None]

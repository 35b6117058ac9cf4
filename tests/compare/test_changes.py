import pytest

from auditor import InputError
from auditor.compare.changes import compare
from auditor.compare.tree import differences
from tests.compare.versions import CARD, measured, version
from tests.report.records import measure, record
from tests.studies import record_of


@pytest.mark.parametrize(
    ("other", "said"),
    [
        ({"study": {"task": "regression"}}, "a binary task, and the later one of a regression task"),
        ({"card": {"columns": {"target": "died"}}}, "the outcome 'back', and the later one 'died'"),
        ({"study": {"classes": ["yes", "no"]}}, "the outcome 'yes', and the later one for 'no'"),
    ],
)
def test_other_tasks_and_outcomes_are_refused(other, said):
    with pytest.raises(InputError, match=said):
        compare([record(), record(**other)])


def test_a_renamed_outcome_and_another_threshold_are_named():
    card = CARD | {"columns": CARD["columns"] | {"target": "back"}, "decision": {"threshold": 0.2}}
    changes = compare([measured(version()), measured(version().rename(columns={"y": "back"}), card)])
    assert [each.name for each in changes.conditions if not each.same] == ["outcome column", "threshold"]
    assert [(each.key, each.old, each.new) for each in changes.card][-1] == ("decision.threshold", 0.3, 0.2)


def test_other_cases_are_unpaired_and_their_population_is_shown():
    old, new = version(), version(cases=1).query("area != 'city' or case % 4 == 0")
    changes = compare([record_of(CARD, ["data", "performance", "subgroups"], test=table) for table in (old, new)])
    assert not changes.paired and not any(row.paired for row in changes.measures)
    rate, city = changes.population
    assert (rate.old, rate.new) == pytest.approx((old["y"].mean(), new["y"].mean()))
    assert "city" in city.name and city.new == pytest.approx((new["area"] == "city").mean(), abs=1e-4)


def test_tables_without_outcomes_or_names_are_not_taken_for_the_same_cases():
    pending = CARD | {"columns": {"target": "y", "probability": "p", "outcomes_pending": True}}
    old, new = (record_of(pending, test=version(cases=cases).drop(columns="y")) for cases in (0, 1))
    assert compare([old, old]).paired and not compare([old, new]).paired


def test_of_three_audits_the_last_two_are_compared():
    changes = compare([record(measures=[measure("roc_auc", value)]) for value in (0.6, 0.7, 0.8)])
    assert (changes.measures[0].old, changes.measures[0].new) == (0.7, 0.8)
    assert [each.value for each in changes.history.trends[0].values] == [0.6, 0.7, 0.8]


def test_any_tree_is_walked_and_its_lists_are_matched_by_name():
    old = {"later": {"rows": [{"name": "a", "size": 1}, {"name": "b", "size": 2}], "sum": 0.3, "none": None}}
    new = {"later": {"rows": [{"name": "c", "size": None}, {"name": "b", "size": 3}, {"name": "a", "size": 1}]}}
    new["later"] |= {"sum": 0.1 + 0.2, "none": []}
    assert [(each.key, each.old, each.new) for each in differences(old, new)] == [
        ("later.rows[b].size", 2, 3),
        ("later.rows[c]", None, {"name": "c"}),
    ]


def test_results_by_column_do_not_name_the_item_that_holds_them():
    old, new = ({"inputs": [{"later": "test", "columns": [{"name": "age", "psi": psi}]}]} for psi in (0.1, 0.2))
    assert [each.key for each in differences(old, new)] == ["inputs[test].columns[age].psi"]

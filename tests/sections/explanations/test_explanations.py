from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LogisticRegression

import auditor
from auditor.analysis.registry import Inconclusive
from auditor.report.documents import render
from auditor.sections.explanations.not_monotonic import not_monotonic
from auditor.sections.explanations.results import Effects
from tests.probes.models import audited, card_for, people, risk
from tests.report import records
from tests.studies import check, findings, record_of
from tests.tasks import simulated

NUMBERS = ["a", "b", "idle"]


def explained(*arguments, **settings):
    return audited("explanations", *arguments, **settings).sections.explanations


def regression(model, table, features=NUMBERS, **settings):
    return explained(model, table.assign(y=model(table)), features=features, task="regression", **settings)


def test_importance_agrees_with_scikit_learn():
    table = people()
    model = LogisticRegression().fit(table[NUMBERS], table["y"])
    theirs = permutation_importance(model, table[NUMBERS], table["y"], scoring="roc_auc", n_repeats=20, random_state=0)
    ours = explained(model, table, features=NUMBERS).importance
    assert [each.name for each in ours.features] == NUMBERS
    assert [each.loss.value for each in ours.features] == pytest.approx(theirs.importances_mean, abs=0.012)
    assert ours.stays_first == 1


def test_features_that_cost_the_same_are_in_the_order_in_which_they_move_the_output():
    names = [f"x{index}" for index in range(30)]
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 30)), columns=names).assign(y=np.arange(60) % 2)
    model = LogisticRegression(C=0.01).fit(table[names], table["y"])
    found = explained(model, table, features=names).importance.features
    tied = [(one, other) for one, other in pairwise(found) if abs(one.loss.value - other.loss.value) < 1e-12]
    assert tied
    assert all(one.moved >= other.moved for one, other in tied)


def test_partial_dependence_agrees_with_scikit_learn():
    pytest.importorskip("sklearn", minversion="1.7")  # for `custom_values`
    table = people(400).assign(y=lambda t: t["a"] * t["b"] + t["a"] ** 2)
    model = GradientBoostingRegressor(n_estimators=20, random_state=0).fit(table[NUMBERS], table["y"])
    for effect in explained(model, table, features=NUMBERS, task="regression").effects.features:
        grid = {effect.name: effect.x}
        theirs = partial_dependence(model, table[NUMBERS], [effect.name], custom_values=grid, method="brute")
        assert effect.dependence == pytest.approx(theirs["average"][0], abs=1e-4)


def test_local_effects_recover_a_known_effect_where_correlation_misleads_partial_dependence():
    table = people(3000).assign(b=lambda t: t["a"] + 0.05 * t["b"])
    found = regression(lambda t: 2 * t["a"] + 3 * (t["a"] - t["b"]) ** 2, table)
    effect = next(each for each in found.effects.features if each.name == "a")
    inner = np.abs(effect.x) < 1.7
    x = np.array(effect.x)[inner]
    assert np.array(effect.accumulated)[inner] == pytest.approx(2 * x, abs=0.5)
    assert np.ptp(np.array(effect.dependence)[inner] - 2 * x) > 3
    assert effect.sparse[0] and not effect.sparse[len(effect.sparse) // 2]
    assert [set(each.members) for each in found.importance.together] == [{"a", "b"}]


def test_an_interaction_has_its_share_of_the_variance_and_a_link_function_has_none():
    first, *others = regression(lambda t: t["a"] * t["b"] + t["idle"], people(3000)).interactions.pairs
    assert set(first.names) == {"a", "b"}
    assert first.share.low < 0.5 < first.share.high
    assert all(each.share.value < 1e-6 for each in [*others, *explained().interactions.pairs])


def test_the_surrogate_of_a_tree_is_that_tree():
    table = people().assign(a=np.arange(1500) % 5)
    tree = regression(lambda t: (t["a"] > 2) * (1.0 + (t["plan"] == "max")), table, ["a", "plan"]).surrogate
    assert tree.fidelity.value == pytest.approx(1)
    assert (tree.leaves[0].conditions, tree.leaves[0].output) == (["a > 2", "plan “max”"], 2)


def test_two_bounds_on_a_number_are_one_condition_that_rules_out_blanks():
    table = people().assign(a=np.where(np.arange(1500) % 50 == 0, np.nan, np.arange(1500) % 5))
    tree = regression(lambda t: 2.0 * (t["a"] > 1) - (t["a"] > 3), table, ["a"]).surrogate
    assert [leaf.conditions for leaf in tree.leaves] == [["1 < a ≤ 3"], ["a > 3"], ["a ≤ 1 or blank"]]


def test_monotonic_expectations_are_checked():
    assert (
        check(audited("explanations", explanations={"monotonic": {"a": "increasing"}}), "not-monotonic").status
        == "passed"
    )
    record = audited("explanations", explanations={"monotonic": {"a": "increasing", "b": "increasing"}})
    assert [(each.severity, each.columns) for each in findings(record, "not-monotonic")] == [("medium", ["b"])]


def test_profiles_add_up_and_their_printed_counterfactuals_really_flip():
    profiles = explained(explanations={"immutable": ["plan"]}).local.profiles
    assert len(profiles) == 3
    for profile in profiles:
        assert sum(each.shapley.value for each in profile.contributions) == pytest.approx(
            profile.output - profile.background
        )
        old = {each.name: each.value for each in profile.contributions}
        new = old | {each.name: each.new for each in profile.counterfactual.edits}
        table = pd.DataFrame([old, new]).replace("−", "-", regex=True).astype(dict.fromkeys(NUMBERS, float))
        assert risk(table) == pytest.approx([profile.output, profile.counterfactual.output])
        assert sorted(risk(table) >= 0.3) == [False, True]
        assert new["plan"] == old["plan"]


def test_named_cases_reach_the_workpapers_and_never_the_record(tmp_path):
    table = people().assign(id=[f"case-{i}" for i in range(1500)])
    card = card_for(columns={"id": "id"}, explanations={"cases": ["case-7", "case-lost"]})
    audit = auditor.audit(card, model=risk, test=table, only=["explanations"], workpapers=tmp_path)
    assert "case-" not in audit.record.model_dump_json()
    paper = pd.read_csv(tmp_path / "explanations.csv").set_index("case")
    own = paper.loc["case-7"]
    assert own["shapley value"].sum() + own["background output"].iloc[0] == pytest.approx(risk(table)[7])
    assert "Not among" in paper.loc["case-lost", "note"]


def awkward(rows):
    table = people(rows).assign(
        same=1, empty=np.nan, day=pd.date_range("2024-01-01", periods=rows), weight=1.0 + np.arange(rows) % 3
    )
    table = table.assign(
        note=[f"secret {i}" for i in range(rows)], flag=table["b"] > 0, kind=table["plan"].astype("category")
    )
    return table.assign(idle=table["idle"].mask(table.index % 7 == 0, np.inf))


def other_studies():
    everything = [name for name in awkward(30) if name not in ("y", "weight")]
    classes = people().assign(y=lambda t: np.digitize(t["a"] + t["idle"], [-1, 1]))
    yield card_for(everything), {"model": risk, "test": awkward(30)}
    yield card_for(everything, columns={"weight": "weight"}), {"model": lambda t: risk(t) > 0.3, "test": awkward(600)}
    yield card_for(columns={"outcomes_pending": True}), {"model": risk, "test": people().drop(columns="y")}
    yield card_for(["a"]), {"model": lambda t: np.full(len(t), 0.4), "test": people()}
    yield (
        card_for(["a", "b"], "multiclass"),
        {"model": LogisticRegression().fit(classes[["a", "b"]], classes["y"]), "test": classes},
    )
    yield simulated.forecast(model=True)
    yield simulated.ranking(model=True)


@pytest.mark.parametrize(("card", "inputs"), list(other_studies()))
def test_both_chapters_are_written_for_any_task_and_table(card, inputs):
    record = record_of(card, ["stress", "explanations"], **inputs)
    written = render(record, ["html"])
    assert not written.problems
    assert b'id="stress"' in written.files["dossier.html"] and b'id="explanations"' in written.files["dossier.html"]
    assert "secret" not in record.model_dump_json()


def test_a_direction_that_could_not_be_estimated_does_not_pass():
    found = Effects(rows=400, features=[], expectations=[{"name": "a", "direction": "increasing", "reversal": np.nan}])
    with pytest.raises(Inconclusive, match="along a could not be estimated"):
        not_monotonic.judge(found, records.record(), 0.1)

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from auditor.report.documents import render
from tests.sections.subgroups.people import asked, audited, people, raised
from tests.studies import card, check, findings, record_of
from tests.tasks import simulated

GAP, MISCALIBRATION = "subgroup-gap", "subgroup-miscalibration"


def riskier_men(t):
    return t["x"] - 1.5 + 1.2 * (t["sex"] == "m")


@pytest.mark.parametrize("seed", range(3))
def test_thirty_small_groups_raise_no_alarm(seed):
    test = people(3000, seed).assign(area=[f"district {each % 30}" for each in range(3000)])
    record = audited(test)
    assert not raised(record, GAP) + raised(record, MISCALIBRATION)
    assert record.sections.subgroups.gaps.unsettled_count >= 30


def test_a_weak_group_is_reported_once_and_not_in_its_intersections():
    record = audited(people(truth=lambda t: np.where(t["area"] == "b", 0.2, 1) * t["x"] - 1))
    assert raised(record, GAP) == [("high", {"area": "b"})]


def test_an_intersection_that_explains_gaps_is_named_and_removes_none():
    record = audited(people(12_000, truth=lambda t: np.where((t["area"] == "b") & (t["sex"] == "f"), 0, t["x"]) - 1))
    area, sex, both = findings(record, GAP)
    assert [area.group, sex.group, both.group] == [{"area": "b"}, {"sex": "f"}, {"sex": "f", "area": "b"}]
    assert "It accounts for most of the gap where area is “b” and where sex is “f”" in both.message
    assert "Most of the gap arises where sex is “f” and area is “b”" in area.message


def test_a_gap_that_risks_explain_is_a_question_unless_the_card_chose_its_criterion():
    test = people(truth=riskier_men, said=riskier_men)
    record = audited(test)
    assert (raised(record, GAP), [key for key, _ in asked(record)]) == ([], ["fairness.criterion"])
    assert check(record, MISCALIBRATION).status == "passed"
    assert b"cannot all hold" in render(record, ["html"]).files["dossier.html"]
    broken = audited(test, fairness={"criterion": "equal_opportunity"})
    assert (raised(broken, GAP), asked(broken)) == ([("high", {"sex": "f"})], [])
    kept = audited(test, fairness={"criterion": "calibration"})
    assert ([severity for severity, _ in raised(kept, GAP)], asked(kept)) == (["low"], [])


def test_scores_that_are_shifted_for_one_group_blame_that_group():
    for sex in "fm":
        record = audited(people(said=lambda t, sex=sex: t["x"] - 1 - 1.2 * (t["sex"] == sex)))
        (finding,) = findings(record, MISCALIBRATION)
        assert (finding.group, "understated" in finding.title) == ({"sex": sex}, True)
        assert [severity for severity, _ in raised(record, GAP)] == ["high"]


def test_overconfidence_in_one_group_is_found_and_overconfidence_everywhere_is_not():
    record = audited(people(12_000, said=lambda t: np.where(t["area"] == "c", 2.5, 1) * (t["x"] - 1)))
    assert [(each.group, each.fault) for each in record.sections.subgroups.miscalibration.groups] == [
        ({"area": "c"}, "too_extreme")
    ]
    everywhere = audited(people(truth=riskier_men, said=lambda t: 2 * riskier_men(t) + 1))
    assert check(everywhere, MISCALIBRATION).status == "passed"


def test_a_minority_that_is_too_small_to_judge_is_no_pass():
    test = people(3000).assign(sex=["f"] * 30 + ["m"] * 2970)
    record = audited(test, {"probability": "p", "sensitive": ["sex"]})
    assert {check(record, code).status for code in (GAP, MISCALIBRATION)} == {"inconclusive"}


def test_a_looser_limit_lets_a_gap_pass():
    test = people(truth=lambda t: np.where(t["area"] == "b", 0.2, 1) * t["x"] - 1)
    assert check(audited(test, limits={GAP: 0.4}), GAP).status == "passed"


def test_the_card_may_name_the_reference_group():
    pairs = audited(people(900), fairness={"reference": {"area": "C"}}).sections.subgroups.criteria.pairs
    assert sorted((pair.group["area"], pair.reference["area"]) for pair in pairs[1:]) == [("a", "c"), ("b", "c")]


def test_larger_errors_are_a_fault_unless_larger_predictions_explain_them():
    test, noise = people(), np.random.default_rng(1).normal(size=6000)
    columns, is_b = {"prediction": "p", "sensitive": ["area"]}, test["area"] == "b"
    noisy = test.assign(p=test["x"], y=test["x"] + noise * np.where(is_b, 2, 1))
    assert raised(audited(noisy, columns, "regression"), GAP) == [("high", {"area": "b"})]
    size = np.exp(test["x"] / 3 + 0.7 * is_b)
    larger = test.assign(p=size, y=size * (1 + 0.2 * noise))
    record = audited(larger, columns, "regression")
    assert (raised(record, GAP), asked(record)) == ([], [("fairness.criterion", {"area": "b"})])
    assert raised(audited(larger, {"prediction": "p", "segments": ["area"]}, "regression"), GAP) == [
        ("low", {"area": "b"})
    ]


def test_a_mix_of_classes_is_no_fault_but_guessing_is():
    rng, test = np.random.default_rng(0), people()
    is_b = (test["area"] == "b").to_numpy()
    columns = {"prediction": "said", "sensitive": ["area"]}
    y = np.where(is_b & (rng.random(6000) < 0.6), 2, rng.integers(0, 3, 6000))
    mixed = test.assign(y=y, said=np.where((y == 2) & (rng.random(6000) < 0.5), 0, y))
    record = audited(mixed, columns, "multiclass")
    assert (raised(record, GAP), len(asked(record))) == ([], 1)
    y = rng.integers(0, 3, 6000)
    guessed = test.assign(y=y, said=np.where(is_b & (rng.random(6000) < 0.5), rng.integers(0, 3, 6000), y))
    assert raised(audited(guessed, columns, "multiclass"), GAP) == [("high", {"area": "b"})]


@pytest.mark.parametrize("make", [simulated.forecast, simulated.ranking])
def test_sound_forecasts_and_rankings_are_measured_by_group_and_drawn(make):
    card, inputs = make(model=True)
    record = record_of(card, only=["subgroups", "errors"], **inputs)
    assert record.sections.subgroups.gaps.comparisons >= 2
    assert not [each for each in record.findings if each.severity != "low"]
    assert not render(record, ["html"]).problems


def test_a_ranking_that_fails_one_kind_of_query_is_found():
    card, inputs = simulated.ranking(400)
    test = inputs["test"]
    inputs["test"] = test.assign(score=test["score"].mask(test["device"] == "phone", -test["score"]))
    assert raised(record_of(card, only=["subgroups"], **inputs), GAP) == [("high", {"device": "phone"})]


def test_a_weak_group_of_a_model_with_probabilities_for_several_classes():
    rng, test = np.random.default_rng(0), people()
    test[["0", "1", "2"]] = softmax(np.outer(test["x"], [-1, 0, 1]), axis=1)
    drawn = (rng.random((6000, 1)) > test[["0", "1", "2"]].to_numpy().cumsum(axis=1)).sum(axis=1)
    test["y"] = np.where(test["area"] == "b", rng.permutation(drawn), drawn)
    record = audited(test, {"probability": {each: each for each in "012"}, "sensitive": ["sex", "area"]}, "multiclass")
    assert raised(record, GAP) == [("high", {"area": "b"})]
    assert record.sections.subgroups.gaps.metric == "roc_auc"


def test_both_sides_of_the_compas_dispute():
    """The confusion matrices by race in ProPublica's COMPAS data (2016)."""
    counts = {"African-American": (990, 805, 532, 1369), "Caucasian": (1139, 349, 461, 505)}
    rows = [(race, *divmod(cell, 2)) for race, cells in counts.items() for cell in np.repeat(range(4), cells)]
    test = pd.DataFrame(rows, columns=["race", "y", "flag"])
    record = audited(test, {"prediction": "flag", "sensitive": ["race"]})
    (pair,) = record.sections.subgroups.criteria.pairs
    assert (pair.criteria["equalised_odds"], pair.criteria["predictive_parity"]) == ("material", "small")
    assert (raised(record, GAP), asked(record)) == ([], [("fairness.criterion", {"race": "African-American"})])
    assert "45%" in record.questions[0].title
    page = render(record, ["html"]).files["dossier.html"].decode()
    for own, reference in ((23, 45), (48, 28), (59, 63), (39, 51)):
        assert f"{own}% for “Caucasian” and {reference}% for “African-American”" in page


def test_a_gap_just_past_the_limit_is_not_explained_by_a_slight_difference_in_predictions():
    rng = np.random.default_rng(0)
    test = pd.DataFrame({"p": rng.normal(size=20_000), "sex": np.where(np.arange(20_000) % 5, "m", "f")})
    is_woman, error = test["sex"] == "f", rng.choice([-1, 1], len(test))
    test["p"] += 0.4 * is_woman
    test["y"] = test["p"] + error * np.where(is_woman, 1.27, 1)
    record = record_of(card("regression", {"prediction": "p", "sensitive": ["sex"]}), ["subgroups"], test=test)
    assert raised(record, GAP) == [("high", {"sex": "f"})]


@pytest.mark.parametrize(("times", "reading"), [(1, "inconclusive"), (40, "material")])
def test_macro_precision_is_judged_only_where_every_class_is_predicted_often_enough(times, reading):
    """Every prediction is a guess, but for those of the third class in area a, which are right."""
    rng, area = np.random.default_rng(0), np.repeat(["a", "b"], [1200, 1000])
    y = rng.integers(0, 3, 2200)
    said = np.where(area == "a", rng.integers(0, 2, 2200), rng.integers(0, 3, 2200))
    said[np.flatnonzero(y == 2)[:times]] = 2
    test = pd.DataFrame({"y": y, "said": said, "area": area})
    record = audited(test, {"prediction": "said", "sensitive": ["area"]}, "multiclass")
    (pair,) = record.sections.subgroups.criteria.pairs
    assert pair.criteria["predictive_parity"] == reading
    assert len(asked(record)) == (reading == "material")


FOUR_FIFTHS = {
    "decision": {"threshold": 0.3, "favourable": "positive"},
    "requirements": [{"metric": "impact_ratio", "min": 0.8, "by": "sex"}],
}


def with_a_few_blanks(shift):
    """Return 300 women, whose predictions are shifted, and 900 men. The women shield four blanks."""
    table = people(1204).assign(sex=["f"] * 300 + ["m"] * 900 + [None] * 4)
    return table.assign(p=(table["p"] + shift * (table["sex"] == "f")).clip(0.01, 0.99))


@pytest.mark.parametrize(("shift", "failing"), [(-0.35, "f"), (0.35, "m")])
def test_a_few_blanks_do_not_hide_a_failed_requirement(shift, failing):
    table = with_a_few_blanks(shift)
    rates = (table["p"] >= 0.3).groupby(table["sex"]).mean()
    assert rates[failing] / rates.max() < 0.6
    record = audited(table, {"probability": "p", "sensitive": ["sex"]}, **FOUR_FIFTHS)
    assert raised(record, "requirement-not-met") == [("high", {"sex": failing})]
    worst = record.requirements[0]
    assert worst.is_withheld and (worst.value, worst.low, worst.high) == (None, None, None)
    assert "not estimable" not in render(record, ["html"]).files["dossier.html"].decode().split('id="contents"')[0]


@pytest.mark.parametrize("blanks", [0, 4])
def test_a_policy_prints_no_ratio_to_a_withheld_group(blanks):
    """The most favoured group shields the blanks, if there are any, and the card's reference is another group."""
    table = people(2100 + blanks).assign(area=["a"] * 900 + ["b"] * 300 + ["c"] * 900 + [None] * blanks)
    table = table.assign(p=(table["p"] + 0.2 * (table["area"] == "b")).clip(upper=0.99))
    record = audited(
        table,
        {"probability": "p", "sensitive": ["area"]},
        inputs={"policy": {"requirements": [{"metric": "impact_ratio", "min": 0.8, "by": "area"}]}},
        decision={"threshold": 0.3, "favourable": "positive"},
        fairness={"reference": {"area": "a"}},
    )
    assert (record.measure("selection_rate", group={"area": "b"}).value is None) == bool(blanks)
    rates = (table["p"] >= 0.3).groupby(table["area"]).mean()
    failed = {row.group["area"]: row.value for row in record.requirements if row.status == "not_met"}
    assert failed == {area: None if blanks else pytest.approx(rates[area] / rates["b"]) for area in "ac"}


def test_no_ratio_is_taken_to_the_next_best_group_when_the_best_is_withheld():
    record = audited(with_a_few_blanks(0.35), {"probability": "p", "sensitive": ["sex"]}, **FOUR_FIFTHS)
    assert record.measure("impact_ratio", group={"sex": "m"}).value is None
    categories = [each for table in record.sections.subgroups.impact_ratios.tables for each in table.categories]
    assert {(each.ratio.value, each.note) for each in categories} == {(None, "withheld")}


@pytest.mark.parametrize(
    ("rows", "reading", "status"), [(1000, "inconclusive", "inconclusive"), (100_000, "small", "passed")]
)
def test_rare_counts_are_calibrated_alike_only_when_observed_over_expected_shows_it(rows, reading, status):
    rng = np.random.default_rng(0)
    expected = rng.uniform(0.01, 0.05, rows)
    table = pd.DataFrame({"sex": rng.choice(["f", "m"], rows), "p": expected, "y": rng.poisson(expected)})
    record = audited(table, {"prediction": "p", "sensitive": ["sex"]}, "regression")
    assert record.sections.subgroups.criteria.pairs[0].criteria["calibration"] == reading
    assert [each.status for each in record.checks if each.code == "subgroup-miscalibration"] == [status]

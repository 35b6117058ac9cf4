"""Who is named, how gravely, and what must not change that. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from auditor import InputError
from auditor.sections.subgroups.chapter import pair_tables
from tests.sections.subgroups.people import asked, audited, people, raised
from tests.studies import card, check, findings, record_of

GAP, MISCALIBRATION = "subgroup-gap", "subgroup-miscalibration"
BY_AREA = {"probability": "p", "sensitive": ["area"]}
TASKS = ("binary", "multiclass", "regression")


def groups_only(test, columns=BY_AREA, task="binary", **keys):
    return record_of(card(task, columns, **keys), ["subgroups"], test=test)


def blamed(record):
    serious = [each for each in record.findings_of(GAP, MISCALIBRATION) if each.is_serious]
    return {(each.code, each.severity, *each.group.values()) for each in serious}


def named(record):
    return {value for _, _, *values in blamed(record) for value in values}


def borrowers(rows=8000):
    """Calibrated everywhere. Default is likelier in area b and, a little, for men."""

    def risk(t):
        return t["x"] - 2.5 + 1.0 * (t["area"] == "b") + 0.1 * (t["sex"] == "m")

    return people(rows, truth=risk, said=risk)


@pytest.mark.parametrize("role", ["sensitive", "segments"])
@pytest.mark.parametrize("shift", [-1.2, 1.2])
def test_a_calibrated_site_is_not_blamed_for_the_others(role, shift):
    test = people(truth=lambda t: t["x"] - 1 + shift * (t["area"] != "a"))
    record = groups_only(test, {"probability": "p", role: ["area"]}, decision={"threshold": 0.3})
    assert sorted(each.group["area"] for each in findings(record, MISCALIBRATION)) == ["b", "c"]
    assert not [each for each in (*record.findings, *record.questions) if each.group == {"area": "a"}]
    for each in record.sections.subgroups.miscalibration.groups:
        own = test[test["area"] == each.group["area"]]
        assert (each.observed, each.expected) == pytest.approx((own["y"].mean(), own["p"].mean()))
        assert each.fault == ("understated" if shift > 0 else "overstated")


def test_miscalibrated_sites_are_named_when_they_are_nearly_all():
    site = np.arange(12_000) % 10
    test = people(12_000, truth=lambda t: t["x"] - 1 + 0.9 * (site > 0)).assign(area=site.astype(str))
    found = groups_only(test).sections.subgroups.miscalibration
    assert len(found.groups) + found.more == 9
    assert {"area": "0"} not in [each.group for each in found.groups]


def test_a_narrow_range_of_risks_is_no_fault_of_a_site():
    def risk(t):
        return np.where(t["area"] == "b", 0.4, 1) * t["x"] - 1

    test = people(truth=risk, said=risk)
    assert raised(groups_only(test, {"probability": "p", "segments": ["area"]}), GAP) == [("low", {"area": "b"})]
    assert raised(groups_only(test), GAP) == [("medium", {"area": "b"})]


def test_bias_in_rare_counts_is_judged_as_observed_over_expected():
    rng, test = np.random.default_rng(0), people(30_000)
    test["p"] = np.exp(test["x"] / 4 - 2.6)
    test["y"] = rng.poisson(test["p"] * np.where(test["area"] == "b", 1.7, 1))
    record = groups_only(test, {"prediction": "p", "segments": ["area"]}, "regression")
    assert raised(record, MISCALIBRATION) == [("high", {"area": "b"})]


@pytest.mark.parametrize("criterion", ["demographic_parity", "equal_opportunity", "equalised_odds"])
@pytest.mark.parametrize(("favourable", "worse_off"), [("negative", "b"), ("positive", "a")])
@pytest.mark.parametrize("reference", "ab")
def test_the_worse_off_are_named_whichever_group_is_the_reference(criterion, favourable, worse_off, reference):
    record = groups_only(
        borrowers().query("area != 'c'"),
        decision={"threshold": 0.2, "favourable": favourable},
        fairness={"criterion": criterion, "reference": {"area": reference}},
    )
    (finding,) = findings(record, GAP)
    (basis,) = finding.basis
    own, other = (record.measure(basis.metric, group=each) for each in (basis.group, basis.versus))
    assert (finding.group, own.value > other.value) == ({"area": worse_off}, favourable == "negative")
    assert f"is {own.value:.0%} where area is “{worse_off}”, against {other.value:.0%}" in finding.title
    assert own.replicates


def test_an_error_in_a_groups_favour_is_no_high_finding():
    test = people(said=lambda t: t["x"] - 1 - 1.2 * (t["area"] == "b"))
    harmed, favoured = (
        groups_only(test, decision={"threshold": 0.3, "favourable": side}) for side in ("positive", "negative")
    )
    assert blamed(harmed) == {(GAP, "high", "b"), (MISCALIBRATION, "high", "b")}
    assert blamed(favoured) == {(MISCALIBRATION, "medium", "b")}


def test_a_declared_criterion_is_not_diluted_by_other_comparisons():
    """Recall is 18 of 30 against 82 of 100: p = 0.012 by the chi-squared test."""
    events = pd.DataFrame({"sex": np.repeat(["f", "f", "m", "m"], [18, 12, 82, 18]), "y": 1})
    events["flag"] = np.repeat([1, 0, 1, 0], [18, 12, 82, 18])
    test = pd.concat([events, events.assign(y=0, flag=0)], ignore_index=True)
    test = test.assign(**{name: test.index % size for name, size in (("u", 3), ("v", 4), ("w", 5))})
    columns, fairness = {"prediction": "flag", "sensitive": ["sex", "u", "v", "w"]}, {"criterion": "equal_opportunity"}
    record = groups_only(test, columns, fairness=fairness)
    assert raised(record, GAP) == [("medium", {"sex": "f"})]
    assert 0.01 < record.sections.subgroups.gaps.gaps[0].p_value < 0.03
    stricter = groups_only(test, columns, fairness=fairness, evaluation={"confidence": 0.995})
    assert {check(each, GAP).status for each in (stricter, groups_only(test, columns))} == {"inconclusive"}


@pytest.mark.parametrize(("rows", "status"), [(1000, "inconclusive"), (20_000, "passed")])
def test_a_declared_criterion_passes_only_if_it_is_shown_to_hold(rows, status):
    assert check(groups_only(people(rows), fairness={"criterion": "equal_opportunity"}), GAP).status == status


@pytest.mark.parametrize("criterion", [None, "demographic_parity", "predictive_parity", "calibration"])
def test_every_attribute_has_a_table_and_each_mark_its_finding_or_question(criterion):
    """The region nearly follows the area, and so explains its gap."""
    test = borrowers().assign(region=lambda t: np.where((t["area"] == "b") & (t.index % 10 > 0), "north", "south"))
    columns = {"probability": "p", "sensitive": ["sex", "area", "region"]}
    record = groups_only(test, columns, decision={"threshold": 0.2}, fairness={"criterion": criterion})
    tables = pair_tables(record)
    assert sorted(table.column for table in tables) == ["area", "region", "sex"]
    marked = {table.column for table in tables if any(row.reading == "Material gap" for row in table.rows)}
    raised_for = [*record.questions, *(each for each in findings(record, GAP) if each.is_serious)]
    assert marked == {column for each in raised_for for column in each.group}
    if criterion in (None, "demographic_parity"):
        assert marked == {"area", "region"}
    assert all(len(each.title) < 100 for each in raised_for)


def study(task, seed=0, noise=0.0, rows=4000):
    """Return a table and its columns. Area b's predictions are blurred by `noise`."""
    rng, test = np.random.default_rng([seed, 1]), people(rows, seed)
    x = test["x"] + 0.5 * (test["sex"] == "m")
    said = x + noise * (test["area"] == "b") * rng.normal(size=rows)
    columns = {"sensitive": ["sex", "area"]}
    if task == "binary":
        return test.assign(y=1 * (rng.random(rows) < expit(x - 1)), p=expit(said - 1)), columns | {"probability": "p"}
    if task == "regression":
        return test.assign(y=x + rng.normal(size=rows), p=said), columns | {"prediction": "p"}
    test[["0", "1", "2"]] = softmax(np.outer(said, [-1, 0, 1]), axis=1)
    drawn = (rng.random((rows, 1)) > softmax(np.outer(x, [-1, 0, 1]), axis=1).cumsum(axis=1)).sum(axis=1)
    return test.assign(y=drawn), columns | {"probability": {each: each for each in "012"}}


@pytest.mark.parametrize("task", TASKS)
def test_seed_order_id_names_and_units_change_no_verdict(task):
    test, columns = study(task, noise=3)
    usual = blamed(groups_only(test, columns, task))
    assert (GAP, "high", "b") in usual
    renamed = test.rename(columns={"sex": "zone", "area": "a_kind"})
    rescaled = test.assign(y=1000 * test["y"], p=1000 * test["p"]) if task == "regression" else test
    variants = [
        groups_only(test, columns, task, evaluation={"seed": 5}),
        groups_only(test.iloc[::-1].assign(case=range(len(test))), columns | {"id": "case"}, task),
        groups_only(renamed, columns | {"sensitive": ["a_kind", "zone"]}, task),
        groups_only(rescaled, columns, task),
    ]
    assert [blamed(each) for each in variants] == [usual] * len(variants)


@pytest.mark.parametrize("task", TASKS)
def test_a_wider_gap_never_improves_the_verdict(task):
    def gravity(noise):
        record = groups_only(*study(task, 1, noise), task)
        assert named(record) <= {"b"}
        return max(({"medium": 1, "high": 2}[severity] for _, severity, *_ in blamed(record)), default=0)

    verdicts = [gravity(noise) for noise in (0, 0.6, 1.2, 2, 4)]
    assert verdicts == sorted(verdicts)
    assert (verdicts[0], verdicts[-1]) == (0, 2)


def test_labels_alone_are_not_blamed_for_different_risks():
    for seed in range(6):
        test, _ = study("binary", seed, rows=1500)
        assert not blamed(
            groups_only(test.assign(p=1 * (test["p"] > 0.3)), {"prediction": "p", "sensitive": ["sex", "area"]})
        )


@pytest.mark.parametrize("reference", [None, "b"])
@pytest.mark.parametrize("favourable", ["positive", "negative", None])
def test_the_impact_ratio_is_of_the_favourable_decision_or_looks_worse(favourable, reference):
    test = borrowers(3000)
    flagged = (test["p"] >= 0.2).groupby(test["area"]).mean()
    ratios = {
        side: rates / (rates[reference] if reference else rates.max())
        for side, rates in (("positive", flagged), ("negative", 1 - flagged))
    }
    expected = ratios[favourable] if favourable else min(ratios.values(), key=min)
    record = audited(
        test,
        BY_AREA,
        decision={"threshold": 0.2, "favourable": favourable},
        fairness={"reference": {"area": reference} if reference else {}},
        requirements=[{"metric": "impact_ratio", "min": 0.3, "by": "area"}],
    )
    measured = {area: record.measure("impact_ratio", group={"area": area}).value for area in "abc"}
    assert measured == pytest.approx(dict(expected))
    assert {row.group["area"]: row.value for row in record.requirements} == measured
    assert ("decision.favourable", {}) not in asked(record)


def test_the_interval_of_an_impact_ratio_is_near_that_of_a_risk_ratio():
    """Katz's interval, on the log scale, for 200 of 500 over 300 of 500."""
    test = pd.DataFrame(
        {"area": np.repeat([*"aabb"], [200, 300, 300, 200]), "flag": np.repeat([1, 0, 1, 0], [200, 300, 300, 200])}
    )
    record = groups_only(test.assign(y=test.index % 2), {"prediction": "flag", "sensitive": ["area"]})
    row, reach = record.measure("impact_ratio", group={"area": "a"}), 1.96 * np.sqrt(1 / 200 + 1 / 300 - 2 / 500)
    assert (row.low, row.high) == pytest.approx(2 / 3 * np.exp([-reach, reach]), abs=0.005)


def test_the_favourable_decision_is_asked_for_when_it_decides_a_requirement():
    required = [{"metric": "impact_ratio", "min": 0.7, "by": "area"}]
    record = audited(borrowers(), BY_AREA, decision={"threshold": 0.3}, requirements=required)
    assert record.requirements[0].status == "not_met"
    assert ("decision.favourable", {}) in asked(record)


def test_an_impact_ratio_needs_groups():
    with pytest.raises(InputError, match="compares groups"):
        audited(people(100), requirements=[{"metric": "impact_ratio", "min": 0.8}])


def test_a_card_cannot_soften_a_policy_by_its_choice_of_reference():
    rules = {"requirements": [{"metric": "impact_ratio", "min": 0.8, "by": "area"}]}
    keys = {"decision": {"threshold": 0.2, "favourable": "positive"}, "fairness": {"reference": {"area": "a"}}}
    record = audited(borrowers(), BY_AREA, inputs={"policy": rules}, **keys)
    assert {row.group["area"] for row in record.requirements if row.status == "not_met"} == {"a", "c"}


def test_the_table_of_sex_by_ethnicity_survives_many_sensitive_columns():
    rng, test = np.random.default_rng(0), people(3000)
    others = {f"other {each}": rng.choice(["no", "yes"], len(test)) for each in range(7)}
    record = groups_only(
        test.assign(**others),
        {"probability": "p", "sensitive": [*others, "sex", "area"]},
        categories={"sex": "sex", "ethnicity": "area"},
        appendices=["local_law_144"],
    )
    tables = [table for table in record.sections.subgroups.impact_ratios.tables if table.columns == ["sex", "area"]]
    assert [(table.rate, table.of) for table in tables] == [("selection", "positive"), ("scoring", "positive")]
    shares = (test["p"] >= 0.5).groupby([test["sex"], test["area"]]).mean()
    assert [each.ratio.value for each in tables[0].categories] == pytest.approx(list(shares / shares.max()))


def test_a_bias_that_a_correction_dismisses_is_no_pass():
    """Of 400 cases at a risk of 0.3, 146 are positive: 2.8 standard errors too many."""
    test = pd.DataFrame({"area": np.repeat([*"abc"], [400, 3000, 3000]), "p": 0.3})
    test["y"] = np.where(test["area"] == "a", test.index < 146, test.index % 10 < 3) * 1
    assert check(groups_only(test), MISCALIBRATION).status == "inconclusive"
    assert check(groups_only(test.query("area != 'a'")), MISCALIBRATION).status == "passed"


def test_declared_calibration_is_judged_for_scores_too():
    columns, fairness = {"score": "p", "sensitive": ["area"]}, {"criterion": "calibration"}
    sound = groups_only(people(), columns, fairness=fairness)
    assert {check(sound, code).status for code in (GAP, MISCALIBRATION)} == {"passed"}
    biased = groups_only(people(said=lambda t: t["x"] - (t["area"] == "b")), columns, fairness=fairness)
    assert "This breaks calibration" in findings(biased, MISCALIBRATION)[0].message
    assert findings(biased, MISCALIBRATION)[0].group == {"area": "b"}

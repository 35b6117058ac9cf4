"""The size of a bias, the power of a pass, and the monitoring set. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from auditor.sections.calibration import chapter
from tests.studies import card, check, findings, record_of

NUMBERS = card("regression", {"prediction": "p"})
RISKS = card(columns={"probability": "p"}, calibration={"grade": "grade"})
RANK = {"passed": 0, "inconclusive": 1, "flagged": 2}


def audit(described, test, **others):
    return record_of(described, only=["calibration"], test=test, **others)


def counts(rows=12_000, seed=0, factor=1.0):
    rng = np.random.default_rng(seed)
    mean = rng.lognormal(-2.4, 0.6, rows)
    return pd.DataFrame({"y": rng.poisson(mean), "p": mean / factor})


def amounts(rows=4000, seed=0, factor=1.0):
    rng = np.random.default_rng(seed)
    mean = rng.lognormal(5, 0.5, rows)
    return pd.DataFrame({"y": (rng.random(rows) < 0.2) * mean * rng.lognormal(-0.5, 1, rows) * 5, "p": mean / factor})


def profits(rows=4000, seed=0, factor=1.0):
    rng = np.random.default_rng(seed)
    mean = rng.normal(1, 0.4, rows)
    return pd.DataFrame({"y": mean + rng.normal(0, 2, rows), "p": mean / factor})


def loans(rows=15_000, seed=0, factor=1.0):
    rng = np.random.default_rng(seed)
    grade = rng.integers(0, 5, rows)
    risk = np.array([0.005, 0.01, 0.02, 0.04, 0.08])[grade]
    return pd.DataFrame({"grade": grade, "y": 1 * (rng.random(rows) < risk), "p": risk / factor})


KINDS = [
    (counts, NUMBERS, "biased-predictions"),
    (amounts, NUMBERS, "biased-predictions"),
    (profits, NUMBERS, "biased-predictions"),
    (loans, RISKS, "miscalibration"),
]


@pytest.mark.parametrize(("make", "described", "code"), KINDS)
@pytest.mark.parametrize("direction", ["low", "high"])
def test_more_bias_never_improves_the_verdict(make, described, code, direction):
    factors = np.array([1, 1.1, 1.25, 1.5, 4]) ** (1 if direction == "low" else -1)
    table = make()
    unbiased = table["p"] * table["y"].sum() / table["p"].sum()
    records = [audit(described, table.assign(p=unbiased / factor)) for factor in factors]
    ranks = [RANK[check(record, code).status] for record in records]
    assert ranks == sorted(ranks) and ranks[0] < 2 == ranks[3]
    assert all(each.title.endswith(f"too {direction}") for record in records for each in findings(record, code))


@pytest.mark.parametrize(("make", "described", "code"), KINDS)
def test_sound_models_raise_nothing_and_small_biased_ones_do_not_pass(make, described, code):
    assert not [each for seed in range(8) for each in audit(described, make(2000, seed)).findings]
    assert "passed" not in {check(audit(described, make(300, seed, 1.5)), code).status for seed in range(4)}


@pytest.mark.parametrize(("make", "described", "code"), KINDS)
def test_seed_order_id_names_and_units_change_no_finding(make, described, code):
    table = make(factor=1.5)
    renamed = described | {"columns": {key: name.upper() for key, name in described["columns"].items()}}
    variants = [
        (described | {"evaluation": {"seed": 5}}, table[::-1]),
        (described | {"columns": described["columns"] | {"id": "row"}}, table.assign(row=range(len(table)))),
        (renamed, table.rename(columns={"y": "Y", "p": "P"})),
        *([(described, table * 1e-4)] if described is NUMBERS else []),
    ]
    expected = {(each.code, each.severity) for each in audit(described, table).findings}
    assert (code, "medium") in expected
    assert all({(each.code, each.severity) for each in audit(*variant).findings} == expected for variant in variants)


def test_the_finding_gives_observed_over_expected():
    table = counts(factor=1.3)
    (found,) = audit(NUMBERS, table).findings
    assert f"observed over expected is {table['y'].sum() / table['p'].sum():.2f}" in found.message
    assert [each.metric for each in found.basis] == ["observed_expected"]
    assert not audit(NUMBERS | {"limits": {"biased-predictions": 2}}, table).findings


def test_a_right_total_does_not_hide_wrong_ends():
    table = counts(30_000)
    stretched = table["p"] ** 2
    (found,) = audit(NUMBERS, table.assign(p=stretched * table["y"].sum() / stretched.sum())).findings
    assert found.title == "Predictions are too high in places, too low in others"


def test_outcomes_far_from_zero_do_not_hide_a_bias():
    table = profits() + 300
    assert check(audit(NUMBERS, table), "biased-predictions").status == "passed"
    assert check(audit(NUMBERS, table.assign(p=table["p"] - 0.8)), "biased-predictions").status == "flagged"


def test_outcomes_that_are_all_zero_settle_nothing():
    assert check(audit(NUMBERS, counts(50).assign(y=0)), "biased-predictions").status == "inconclusive"


def graded(excess, size=4000):
    """Exact rates, so that no luck is involved."""
    risks = [0.02, 0.03, 0.04, 0.06, 0.1, 0.2]
    return pd.concat(
        pd.DataFrame({"grade": grade, "p": risk, "y": 1 * (np.arange(size) < risk * (1 + over) * size)})
        for grade, (risk, over) in enumerate(zip(risks, excess, strict=True))
    )


@pytest.mark.parametrize(
    ("excess", "where"),
    [([0.2] * 6, "every grade"), ([0.4, 0.4, 0.4, 0, -0.1, -0.1], "grades “0”, “1” and “2”")],
)
def test_excesses_that_no_grade_shows_alone_add_up(excess, where):
    (found,) = findings(audit(RISKS, graded(excess)), "grade-understated")
    assert found.title == f"Risk is understated in {where}"


@pytest.mark.parametrize(("size", "status"), [(4000, "passed"), (50, "inconclusive")])
def test_grades_pass_only_with_power(size, status):
    assert check(audit(RISKS, graded([0] * 6, size)), "grade-understated").status == status


@pytest.mark.parametrize(("make", "described", "code"), [KINDS[0], KINDS[3]])
def test_the_monitoring_set_is_judged_and_heads_the_chapter(make, described, code):
    later = make(seed=1, factor=1.6)
    record = audit(described, make(), monitoring=later)
    (found,) = findings(record, code)
    assert found.dataset == found.basis[0].dataset == "monitoring"
    assert found.title.startswith("In the monitoring data") and found.title.endswith("too low")
    assert chapter.compose(record).heading == found.title
    measured = record.measure("observed_expected", dataset="monitoring")
    assert measured.value == pytest.approx(later["y"].sum() / later["p"].sum())


def test_a_small_monitoring_set_does_not_pass_on_the_strength_of_the_test():
    verdict = check(audit(NUMBERS, counts(), monitoring=counts(200, 1)), "biased-predictions")
    assert verdict.status == "inconclusive" and verdict.reason.startswith("In the monitoring data")


@pytest.mark.parametrize(("accuracy", "stated", "severity"), [(0.998, 0.96, "low"), (0.96, 0.998, "medium")])
def test_near_certainty_only_understated_errors_are_serious(accuracy, stated, severity):
    rng, rows = np.random.default_rng(0), 3000
    said = rng.integers(0, 3, rows)
    odds = np.eye(3)[said] * rng.normal(np.log(2 * stated / (1 - stated)), 0.2, (rows, 1))
    table = pd.DataFrame(softmax(odds, axis=1), columns=list("abc"))
    table["y"] = np.array(list("abc"))[(said + (rng.random(rows) > accuracy)) % 3]
    record = audit(card("multiclass", {"probability": {name: name for name in "abc"}}), table)
    assert [each.severity for each in findings(record, "miscalibration")] == [severity]


def test_a_rare_risk_that_is_a_third_too_low_is_found_from_about_two_hundred_events():
    def status(seed):
        rng = np.random.default_rng(seed)
        risk = expit(rng.normal(-4.3, 1, 10_000))
        table = pd.DataFrame({"y": 1 * (rng.random(len(risk)) < risk), "p": risk / 1.5})
        return check(audit(card(columns={"probability": "p"}), table), "miscalibration").status

    statuses = [status(seed) for seed in range(10)]
    assert statuses.count("flagged") >= 8 and "passed" not in statuses

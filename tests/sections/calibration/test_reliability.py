import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit, softmax
from scipy.stats import beta
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss

from tests.studies import card, check, findings, record_of, scored

CARD = card(columns={"probability": "p"})


def audit(test, card=CARD, **inputs):
    return record_of(card, only=["calibration"], test=test, **inputs)


def distorted(rows=4000, seed=0, slope=1.0, shift=0.0):
    test = scored(rows, seed)
    return test.assign(p=expit(slope * (logit(test["p"]) + 1) - 1 + shift))


def test_slope_and_intercept_equal_statsmodels():
    test = distorted(slope=1.5, shift=0.3)
    (found,), odds = audit(test).sections.calibration.reliability.diagrams, logit(test["p"])
    slope = sm.Logit(test["y"], sm.add_constant(odds)).fit(disp=0)
    level = sm.GLM(test["y"], np.ones(len(test)), sm.families.Binomial(), offset=odds).fit()
    assert found.slope.value == pytest.approx(slope.params.iloc[1], abs=1e-6)
    assert found.intercept.value == pytest.approx(level.params.iloc[0], abs=1e-6)
    assert (found.slope.low, found.slope.high) == pytest.approx(slope.conf_int().iloc[1].tolist(), abs=0.01)


def test_the_smooth_line_follows_the_true_curve():
    (curve,) = audit(distorted(30_000, slope=2)).curves_named("calibration")
    truth = expit((logit(curve.x) + 1) / 2 - 1)
    assert np.median(np.abs(curve.y - truth)) < 0.01


def test_the_ece_by_chance_is_that_of_a_calibrated_model():
    found = [audit(scored(1000, seed)).sections.calibration.reliability.diagrams[0] for seed in range(20)]
    assert np.mean([each.ece.value for each in found]) == pytest.approx(found[0].ece_by_chance, rel=0.15)


@pytest.mark.parametrize(
    ("change", "state"),
    [({"slope": 2}, "extreme"), ({"slope": 0.5}, "cautious"), ({"shift": 0.6}, "high"), ({"shift": -0.6}, "low")],
)
def test_miscalibration_is_named(change, state):
    (finding,) = findings(audit(distorted(**change)), "miscalibration")
    assert (finding.severity, finding.title) == ("medium", f"The probabilities are too {state}")
    assert finding.message.startswith("Of 100 cases given about")


def test_a_bend_that_slope_and_intercept_miss_is_found():
    rng = np.random.default_rng(0)
    p = rng.uniform(0.1, 0.9, 8000)
    test = pd.DataFrame(
        {"p": p, "y": 1 * (rng.random(8000) < p + 0.2 * np.cos((p - 0.5) * 5 * np.pi) * (p * (1 - p) * 4))}
    )
    assert "part of their range" in findings(audit(test), "miscalibration")[0].title


@pytest.mark.parametrize(
    ("test", "status"),
    [
        (distorted(), "passed"),
        (distorted(100_000, slope=1.08, shift=0.1), "passed"),
        (distorted(120, shift=0.3), "inconclusive"),
        (distorted().assign(y=0), "flagged"),
    ],
)
def test_a_finding_needs_size_and_evidence(test, status):
    assert check(audit(test), "miscalibration").status == status


def test_the_limit_can_be_loosened():
    assert not findings(audit(distorted(shift=0.6), CARD | {"limits": {"miscalibration": 1.5}}), "miscalibration")


@pytest.mark.parametrize("columns", [{"score": "p"}, {"prediction": "said"}])
def test_without_probabilities_it_is_not_assessed(columns):
    record = audit(scored().assign(said=lambda t: 1 * (t["p"] > 0.5)), card(columns=columns))
    assert check(record, "miscalibration").status == "not_assessed"


@pytest.mark.parametrize(("sharpness", "status"), [(1, "passed"), (2, "flagged")])
def test_several_classes(sharpness, status):
    rng = np.random.default_rng(0)
    odds = rng.normal(size=(4000, 3))
    test = pd.DataFrame(softmax(sharpness * odds, axis=1), columns=list("abc"))
    test["y"] = np.array(list("abc"))[(odds + rng.gumbel(size=odds.shape)).argmax(axis=1)]
    record = audit(test, card("multiclass", {"probability": {name: name for name in "abc"}}))
    top, *classes = record.sections.calibration.reliability.diagrams
    assert top.observed == pytest.approx((test[list("abc")].idxmax(axis=1) == test["y"]).mean())
    assert [each.slope.value for each in classes] == pytest.approx([1 / sharpness] * 3, abs=0.1)
    assert check(record, "miscalibration").status == status
    assert (record.sections.calibration.recalibration.remedies[0].change.high < 0) == (sharpness == 2)


@pytest.mark.parametrize(("stretch", "status"), [(1, "passed"), (1.5, "flagged")])
def test_predicted_numbers(stretch, status):
    rng = np.random.default_rng(0)
    signal = rng.normal(0, 2, 3000)
    test = pd.DataFrame({"y": 50 + signal + rng.normal(size=3000), "p": 50 + stretch * signal})
    record = audit(test, card("regression", {"prediction": "p"}))
    lowest = record.sections.calibration.means.diagram.bands[0]
    assert lowest.observed.value == pytest.approx(test.nsmallest(300, "p")["y"].mean())
    assert check(record, "biased-predictions").status == status


def rated(rates, predicted=(0.01, 0.05, 0.1), size=1000):
    grades = [
        pd.DataFrame({"grade": grade, "p": p, "y": 1 * (np.arange(size) < rate * size)})
        for grade, p, rate in zip(["Z", "M", "A"], predicted, rates, strict=True)
    ]
    return pd.concat(grades, ignore_index=True)


GRADED = CARD | {"calibration": {"grade": "grade"}}


def test_grades_are_ordered_by_risk_and_tested():
    record = audit(rated([0.012, 0.05, 0.11]), GRADED)
    grades = record.sections.calibration.grades.grades
    assert [grade.label for grade in grades] == ["Z", "M", "A"]
    assert grades[0].jeffreys_p == pytest.approx(beta.cdf(0.01, 12.5, 988.5))
    assert not record.findings


def test_an_understated_grade_and_a_fall_are_found():
    record = audit(rated([0.01, 0.16, 0.09]), GRADED)
    assert "grade “M”" in findings(record, "grade-understated")[0].title
    assert "grade “A”" in findings(record, "grades-out-of-order")[0].title


def test_copies_of_an_entity_count_once_in_the_jeffreys_test():
    test = rated([0.02, 0.05, 0.11], size=300).rename_axis("who").reset_index()
    record = audit(pd.concat([test] * 5), GRADED | {"columns": CARD["columns"] | {"entity": "who"}})
    assert record.sections.calibration.grades.grades[0].effective_n == pytest.approx(300, rel=0.2)


def test_a_small_band_is_withheld():
    test = scored().assign(p=lambda t: t["p"].clip(upper=0.9))
    test.loc[:2, "p"] = 0.99
    grades = audit(test, CARD | {"calibration": {"bands": [0.2, 0.5, 0.95]}}).sections.calibration.grades.grades
    assert [grade.observed.value is None for grade in grades] == [False, False, True, True]


def test_bands_of_a_credit_score_run_from_the_safest():
    test = scored(5000).assign(points=lambda t: (600 - 50 * logit(t["p"])).round())
    record = audit(test, card(columns={"score": "points", "score_direction": "lower"}))
    grades = record.sections.calibration.grades.grades
    assert grades[0].label.endswith("and over")
    assert grades[0].observed.value < 0.1 < 0.6 < grades[-1].observed.value


def test_recalibration_on_the_validation_set_matches_scikit_learn():
    validation, test = distorted(seed=1, slope=2, shift=0.5), distorted(slope=2, shift=0.5)
    found = audit(test, validation=validation).sections.calibration.recalibration
    platt = LogisticRegression(C=1e6).fit(logit(validation[["p"]]), validation["y"]).predict_proba(logit(test[["p"]]))
    isotonic = IsotonicRegression(out_of_bounds="clip").fit(validation["p"], validation["y"]).predict(test["p"])
    after = [remedy.after.value for remedy in found.remedies if remedy.metric == "brier"]
    assert found.fitted_on == "validation"
    assert after == pytest.approx([brier_score_loss(test["y"], each) for each in (platt[:, 1], isotonic)], abs=4e-4)


def test_cross_fitting_keeps_an_entity_whole():
    """Split by row, isotonic regression would learn each entity's outcome from its other rows, and seem to gain."""
    people = scored(60).rename_axis("who").reset_index()
    record = audit(pd.concat([people] * 20), card(columns={"probability": "p", "entity": "who"}))
    found = record.sections.calibration.recalibration
    assert found.fitted_on == "cross-fitted"
    assert all(remedy.change.value > 0 for remedy in found.remedies if remedy.method == "isotonic")

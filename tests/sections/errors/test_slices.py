import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import auditor
from auditor.report.documents import render
from tests.studies import card, check, findings, record_of

FEATURES = ["x", "spend", "channel", "email"]
COLUMNS = {"probability": "p", "features": FEATURES, "time": "day"}


def customers(wrong=lambda t: False, rows=6000, seed=0):
    """The probability `p` is true, except where `wrong` reverses the effect of `x`."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "x": rng.normal(0, 1.5, rows),
            "spend": np.where(rng.random(rows) < 0.1, np.nan, rng.uniform(0, 100, rows)),
            "channel": rng.choice(["shop", "web", "phone"], rows),
            "email": [f"PRIVATE{each}" for each in range(rows)],
            "day": pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(0, 180, rows), "D"),
        }
    )
    truth = expit(np.where(wrong(table), -1, 1) * table["x"] - 1)
    return table.assign(p=expit(table["x"] - 1), y=(rng.random(rows) < truth).astype(int))


def audited(test, columns=COLUMNS):
    return record_of(card(columns=columns), only=["errors"], test=test)


@pytest.mark.parametrize("seed", range(3))
def test_where_the_model_is_rightly_unsure_is_no_weak_slice(seed):
    assert check(audited(customers(seed=seed)), "weak-slice").status == "passed"


@pytest.mark.parametrize(
    ("wrong", "columns", "words"),
    [
        (lambda t: (t["channel"] == "web") & (t["spend"] >= 60), ["spend", "channel"], "channel is “web”"),
        (lambda t: t["spend"].isna(), ["spend"], "spend is blank"),
        (lambda t: t["day"] >= "2025-05-20", ["day"], "or later"),
    ],
)
def test_a_weak_slice_is_found_once_and_said_in_words(wrong, columns, words):
    record = audited(customers(wrong))
    (finding,) = findings(record, "weak-slice")
    assert (finding.severity, finding.columns) == ("medium", columns)
    assert words in finding.title
    assert "PRIVATE" not in record.model_dump_json()
    assert not render(record, ["html"]).problems


def test_two_causes_make_two_findings():
    record = audited(customers(lambda t: t["spend"].isna() | (t["day"] >= "2025-06-06"), rows=10_000))
    assert sorted(each.columns for each in findings(record, "weak-slice")) == [["day"], ["spend"]]


def test_a_declared_group_is_left_to_the_subgroups():
    record = audited(customers(lambda t: t["channel"] == "web"), COLUMNS | {"segments": ["channel"]})
    assert not findings(record, "weak-slice")


def test_few_rows_are_inconclusive():
    assert check(audited(customers(rows=100)), "weak-slice").status == "inconclusive"


def test_error_by_label_period_and_blanks():
    test = customers(rows=2000)
    wrong = (test["p"] >= 0.5) != test["y"]
    found = {each.by: each.strata for each in audited(test).sections.errors.breakdowns.breakdowns}
    for by, keys in {"label": test["y"], "period": test["day"].dt.month, "blanks": test["spend"].isna()}.items():
        assert [each.error.value for each in found[by]] == pytest.approx(wrong.groupby(keys).mean().tolist())


def test_typical_errors_in_the_record_and_the_most_confident_in_the_workpapers(tmp_path):
    test = customers(rows=2000)
    test.loc[test["p"].idxmin(), "y"] = 1
    audit = auditor.audit(card(columns=COLUMNS), only=["errors"], test=test, workpapers=tmp_path)
    profiles = {each.kind: each for each in audit.record.sections.errors.typical_errors.profiles}
    missed = test.query("y == 1 and p < 0.5")
    assert profiles["False negatives"].rows == len(missed)
    assert float(profiles["False negatives"].values["x"].replace("−", "-")) == pytest.approx(
        missed["x"].median(), abs=0.06
    )
    assert pd.read_csv(tmp_path / "possible-label-faults.csv")["email"][0] == test["email"][test["p"].idxmin()]


@pytest.mark.parametrize(
    ("bias", "spread", "expected"),
    [
        (lambda t: 0, lambda t: np.exp(t["w"] / 2), "low"),
        (lambda t: 0, lambda t: 0.3 + t["w"].abs(), "low"),
        (lambda t: 0, lambda t: np.where(t["w"] > 1, 3, 1), "medium"),
        (lambda t: 3 * (t["w"] > 1), lambda t: np.exp(t["w"] / 4), "medium"),
    ],
    ids=["widening", "wide at both ends", "abrupt", "biased"],
)
def test_noise_that_widens_gradually_is_no_fault_of_a_regression(bias, spread, expected):
    rng = np.random.default_rng(0)
    test = pd.DataFrame(rng.normal(size=(4000, 2)), columns=["p", "w"])
    test["y"] = rng.normal(test["p"] + bias(test), spread(test))
    study = card("regression", {"prediction": "p", "features": ["w"]})
    assert {each.severity for each in findings(record_of(study, ["errors"], test=test), "weak-slice")} == {expected}


def test_a_calibrated_slice_is_not_blamed_when_the_others_are_miscalibrated():
    """Elsewhere the outcome is far rarer than predicted, which happens to lower the loss."""
    rng, test = np.random.default_rng(1), customers()
    test["p"] = expit(test["x"] / 3 - 2)
    test["y"] = 1 * (rng.random(len(test)) < test["p"] * np.where(test["channel"] == "web", 1, 0.3))
    assert not findings(audited(test), "weak-slice")


def test_a_slice_that_errs_less_than_the_rest_is_not_said_to_err_more():
    """Small predictions have small errors, but less so on the web."""
    rng, test = np.random.default_rng(1), customers()
    is_weak = (test["channel"] == "web") & (test["x"] < 0)
    test["p"] = np.where(test["x"] < 0, 1, 100) + rng.random(len(test))
    test["y"] = test["p"] * (1 + 0.1 * rng.normal(size=len(test))) + 0.5 * is_weak
    record = record_of(card("regression", {"prediction": "p", "features": ["x", "channel"]}), ["errors"], test=test)
    finding, weak = findings(record, "weak-slice")[0], record.sections.errors.slices.slices[0]
    assert weak.error.value < weak.error_elsewhere.value
    assert finding.title.startswith(f"Errors are {weak.excess.value:.1f} times those expected")
    assert "itself is no higher" in finding.message

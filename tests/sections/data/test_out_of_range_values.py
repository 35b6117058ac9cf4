import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from auditor.report.documents import dossier
from tests.studies import card, check, findings, record_of

CODE, FEATURES = "out-of-range-values", ["age", "spend", "year"]


def patients(seed, rows=1500):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"age": rng.normal(size=rows), "spend": rng.pareto(0.8, rows), "year": rng.integers(0, 2, rows)}
    )
    return table.assign(y=rng.binomial(1, expit(2 * table["age"])))


TRAIN = patients(0)
MODEL = LogisticRegression(max_iter=500).fit(TRAIN[FEATURES], TRAIN["y"])


def audited(test, only=("data",)):
    return record_of(card(), only, model=MODEL, train=TRAIN, test=test)


def test_a_code_for_a_blank_is_named_with_the_score_without_it_and_drawn():
    test = patients(1)
    coded = test.index % 10 == 0
    record = audited(test.assign(age=test["age"].mask(coded, -999)), ["data", "calibration"])
    (found,) = findings(record, CODE)
    assert (found.title, found.severity) == ("The column “age” is −999 in 10% of the test cases", "high")
    rest = test[~coded]
    expected = roc_auc_score(rest["y"], MODEL.predict_proba(rest[FEATURES])[:, 1])
    assert record.sections.data.out_of_range[0].without_them.value == pytest.approx(expected)
    assert [each.caused_by for each in findings(record, "miscalibration")] == [CODE]
    html = dossier(record, ["html"], None, None).files["dossier.html"].decode()
    assert f'href="#evidence-{CODE}"' in html and "In age, 10% of rows are out of range" in html


def test_values_that_few_people_share_are_not_printed():
    test = patients(1)
    test.loc[:59, "age"] = 7000 + np.arange(60)
    (found,) = findings(record := audited(test), CODE)
    assert "far outside" in found.title and record.sections.data.out_of_range[0].code is None


@pytest.mark.parametrize("seed", range(2, 8))
def test_heavy_tails_and_a_column_that_moved_as_a_whole_pass(seed):
    assert check(audited(patients(seed).assign(year=5)), CODE).status == "passed"


@pytest.mark.parametrize("code", [-999, -1, 0])
def test_a_code_is_found_however_wide_the_range(code):
    test = patients(1)
    (found,) = findings(audited(test.assign(spend=test["spend"].mask(test.index % 10 == 0, code))), CODE)
    assert found.title == f"The column “spend” is {code} in 10% of the test cases".replace("-", "−")


def test_the_next_period_and_a_slight_drift_below_zero_are_no_codes():
    test = patients(1)
    test = test.assign(year=test["year"].mask(test.index % 5 == 0, 2), spend=test["spend"] - 0.2)
    assert check(audited(test), CODE).status == "passed"

"""Cases that the model did not answer. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, mean_absolute_error, roc_auc_score

from auditor.record.rows import SEVERITIES, VERDICTS
from tests.studies import card, check, findings, record_of, scored

CODE = "missing-predictions"
ROWS = 1500


def binary():
    table = scored(ROWS)
    return card(columns={"probability": "p"}), table, (table["y"] - table["p"]).abs()


def multiclass():
    rng = np.random.default_rng(1)
    y, is_wrong = rng.integers(0, 3, ROWS), rng.random(ROWS) < 0.2
    table = pd.DataFrame({"y": y, "p": (y + is_wrong) % 3})
    return card("multiclass", {"prediction": "p"}), table, pd.Series(1.0 * is_wrong)


def regression():
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"p": rng.normal(50, 10, ROWS)})
    table["y"] = table["p"] + 3 * rng.standard_t(4, ROWS)
    return card("regression", {"prediction": "p"}), table, (table["y"] - table["p"]).abs()


def forecast():
    _, table, error = regression()
    table = table.assign(shop=np.arange(ROWS) % 15, week=np.arange(ROWS) // 15)
    return card("forecast", {"prediction": "p", "series": "shop", "time": "week"}), table, error


def without_worst(table, error, count):
    return table.assign(p=table["p"].mask(error.rank(method="first", ascending=False) <= count))


@pytest.mark.parametrize(
    ("study", "required"),
    [
        (binary, [{"metric": "roc_auc", "min": 0.84}, {"metric": "brier", "max": 0.15}]),
        (binary, [{"metric": "log_loss", "max": 0.48}, {"metric": "recall", "min": 0.5, "by": "half"}]),
        (multiclass, [{"metric": "accuracy", "min": 0.84}, {"metric": "f1", "min": 0.85, "by": "half"}]),
        (regression, [{"metric": "rmse", "max": 3.5}, {"metric": "mae", "max": 3, "by": "half"}]),
        (forecast, [{"metric": "mae", "max": 2.7}]),
    ],
)
def test_more_blanks_never_improve_a_verdict(study, required):
    given, table, error = study()
    table["half"] = np.resize(["a", "b"], ROWS)
    verdicts = []
    for count in (0, 3, 20, 100, 300):
        record = record_of(given | {"requirements": required}, test=without_worst(table, error, count))
        statuses = [[row.status for row in record.requirements if row.index == at] for at in range(len(required))]
        severity = min((SEVERITIES.index(each.severity) for each in findings(record, CODE)), default=3)
        verdicts.append([severity, *(min(map(VERDICTS.index, each)) for each in statuses)])
    assert (np.diff(verdicts, axis=0) <= 0).all() and not any(verdicts[-1]), verdicts


def test_the_bounds_are_those_of_the_worst_and_the_best_answers():
    given, table, _ = binary()
    blanked = table.assign(p=table["p"].mask(np.arange(ROWS) % 8 == 0))
    found = record_of(given, test=blanked).sections.performance.missing_predictions
    worst, best = (roc_auc_score(table["y"], blanked["p"].fillna(fill)) for fill in (1 - table["y"], table["y"]))
    assert (found.blank, found.total, found.worst, found.best) == pytest.approx((188, ROWS, worst, best))


def test_a_blank_number_counts_as_the_far_end_of_the_range():
    given, table, error = regression()
    blanked = without_worst(table, error, 50)
    low, high = blanked.min().min(), blanked.max().max()
    worst = blanked["p"].fillna(pd.Series(np.where(table["y"] > (low + high) / 2, low, high)))
    (row,) = record_of(given | {"requirements": [{"metric": "mae", "max": 3}]}, test=blanked).requirements
    assert (row.n, row.unanswered, row.value) == pytest.approx((ROWS, 50, mean_absolute_error(table["y"], worst)))


def test_a_model_that_returns_nan_is_judged_like_its_stored_predictions():
    given, table, error = binary()
    blanked, required = without_worst(table, error, 200), [{"metric": "accuracy", "min": 0.8}]
    live = card(columns={"features": ["p"]}, requirements=required)
    record = record_of(live, model=lambda frame: frame["p"].to_numpy(), test=blanked, train=blanked)
    stored = record_of(given | {"requirements": required}, test=blanked)
    assert record.requirements == stored.requirements and findings(record, CODE) == findings(stored, CODE) != []
    worst = blanked["p"].fillna(1 - table["y"]) >= 0.5
    assert record.requirements[0].value == pytest.approx(accuracy_score(table["y"], worst))


@pytest.mark.parametrize("labels", [["near", "near", "far"], [1, 1, 2]])
def test_a_group_that_gets_no_answer_at_all_fails_its_requirement(labels):
    given, table, _ = binary()
    table["area"] = np.resize(labels, ROWS)
    table.loc[table["area"] == labels[2], "p"] = np.nan
    record = record_of(given | {"requirements": [{"metric": "accuracy", "min": 0.6, "by": "area"}]}, test=table)
    assert [(row.group["area"], row.status) for row in record.requirements] == [
        (str(labels[2]), "not_met"),
        (str(labels[0]), "met"),
    ]


def test_blanks_count_under_a_scenario_too():
    given, table, error = binary()
    required = [{"metric": "accuracy", "min": 0.85, "scenario": "Rarer outcome"}]
    record = record_of(given | {"requirements": required}, ["stress"], test=without_worst(table, error, 350))
    assert record.requirements[0].status == "not_met" and record.requirements[0].unanswered == 350


@pytest.mark.parametrize("study", [binary, multiclass, regression, forecast])
@pytest.mark.parametrize(("every", "severity"), [(400, "low"), (33, "medium"), (5, "high")])
def test_severity_follows_the_share_of_random_blanks(study, every, severity):
    given, table, _ = study()
    record = record_of(given, test=table.assign(p=table["p"].mask(np.arange(ROWS) % every == 1)))
    assert [each.severity for each in findings(record, CODE)] == [severity]


def test_few_blanks_are_serious_where_they_hold_many_of_the_rare_events():
    y = 1 * (np.arange(ROWS) < 40)
    table = pd.DataFrame({"y": y, "p": np.where(np.arange(ROWS) < 12, np.nan, 0.1 + 0.5 * y)})
    (finding,) = findings(record_of(card(columns={"probability": "p"}), test=table), CODE)
    assert finding.severity == "high" and "from 0.70 to 1" in finding.message


def test_a_handful_of_blanks_gives_nobody_away():
    given, table, error = regression()
    required = [{"metric": "mae", "max": 10}]
    record = record_of(given | {"requirements": required}, test=without_worst(table, error, 1))
    assert record.sections.performance.missing_predictions.worst is None
    assert record.requirements[0].value == record.measure("mae").value


def test_a_model_that_answers_everything_passes():
    given, table, _ = binary()
    assert check(record_of(given, test=table), CODE).status == "passed"

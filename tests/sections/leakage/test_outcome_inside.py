"""The outcome inside a feature, in simulated studies, each beside its honest twin."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.preprocessing import TargetEncoder

from auditor.compare.findings import question_changes
from auditor.inputs import partitions
from auditor.record.record import Record
from tests.sections.subscribers import FEATURES, audited, sets, severities
from tests.studies import check, findings

ROWS = 1500


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def rows():
    return pd.concat(sets(ROWS), ignore_index=True)


def audit_with(rows, task="binary", columns=None, **added):
    rows = rows.assign(**added)
    return audited(rows[:ROWS], rows[ROWS:], {"features": [*FEATURES, *added]} | (columns or {}), task=task)


def kinds(record):
    return [(each.how, each.columns) for each in record.sections.design.giveaways.giveaways]


def questions(record):
    return [each for each in record.questions if each.code == "target-leakage"]


def encoding(fitted_on, keys, smoothing=0):
    groups, prior = fitted_on["y"].groupby(keys), fitted_on["y"].mean()
    return keys.map((groups.sum() + smoothing * prior) / (groups.size() + smoothing)).fillna(prior)


@pytest.mark.parametrize(("categories", "smoothing", "severity"), [(600, 0, "high"), (100, 10, "high"), (10, 0, "low")])
def test_target_encoding_leaks_only_if_it_saw_the_test_rows(rows, rng, categories, smoothing, severity):
    keys = pd.Series(rng.integers(categories, size=len(rows)))
    record = audit_with(rows, town=encoding(rows, keys, smoothing))
    assert (kinds(record), severities(record, "target-leakage")) == ([("encoded", ["town"])], [severity])
    assert not kinds(audit_with(rows, town=encoding(rows[:ROWS], keys, smoothing)))


def test_a_calibrated_score_is_no_target_encoding(rows):
    assert not kinds(audit_with(rows, score=rows["p"].round(2)))


@pytest.mark.parametrize("statistic", ["mean", "median"])
def test_imputation_leaks_only_if_it_is_by_class(rows, rng, statistic):
    income = (50 + 10 * rows["a"]).round().mask(rng.random(len(rows)) < 0.25)
    record = audit_with(rows, income=income.fillna(income.groupby(rows["y"]).transform(statistic)))
    assert (kinds(record), severities(record, "target-leakage")) == ([("imputed", ["income"])], ["high"])
    assert "Without them" in findings(record, "target-leakage")[0].message
    assert not kinds(audit_with(rows, income=income.fillna(income.agg(statistic))))


@pytest.mark.parametrize("scale", [np.asarray, np.log])
def test_the_terms_of_a_ratio_are_named(rows, rng, scale):
    area = rng.lognormal(4, 0.5, len(rows))
    price = area * np.exp(7 + rows["a"] / 2)
    record = audit_with(rows.assign(y=scale(price)), "regression", area=area, per_metre=(price / area).round())
    assert kinds(record) == [("product", ["area", "per_metre"])]


def test_a_leak_in_one_subgroup_is_named_with_it(rows, rng):
    leak = rows["y"] + rng.normal(0, 0.1, len(rows))
    record = audit_with(rows, review=leak.where(rows["tier"] == "gold", rng.permutation(leak)))
    (finding,) = findings(record, "target-leakage")
    assert (finding.severity, finding.title) == ("medium", "“review” gives the outcome away when “tier” is “gold”")


def test_two_forms_of_one_leak_are_no_easy_task(rows, rng):
    rows["y"] = rng.permutation(rows["y"])
    spent = rows["y"] * (rng.random(len(rows)) < 0.97) * rng.exponential(size=len(rows))
    record = audit_with(rows, spent=spent, share=spent / rng.uniform(1, 2, len(rows)))
    assert severities(record, "target-leakage") == ["high", "high"]


@pytest.mark.parametrize("names", [["review"], ["review", "second"]])
def test_features_that_carry_the_result_are_asked_about(rows, rng, names):
    added = {name: rows["y"] + rng.normal(0, 0.45, len(rows)) for name in names}
    record = audit_with(rows, **added)
    (question,) = questions(record)
    found = record.sections.design.giveaways.dominant
    assert (sorted(question.columns), question.answered_by) == (names, "columns.known_after_prediction")
    assert found.reference_without.high < found.reference_with.low
    answered = audit_with(rows, columns={"known_after_prediction": []}, **added)
    assert check(answered, "target-leakage").status == "passed"
    stored = Record.model_validate_json(answered.model_dump_json())  # whose card no longer tells [] from no answer
    assert [each.code for each in question_changes(record, stored).answered] == ["target-leakage"]


def test_a_cut_of_the_outcome_is_asked_about(rows, rng):
    rows["y"] = rows["a"] + rng.normal(size=len(rows))
    assert questions(audit_with(rows, "regression", is_low=rows["y"] < -2))[0].columns == ["is_low"]
    assert not questions(audit_with(rows, "regression", is_low=rows["a"] < -1.4))


def empirical_bayes(fitted_on, keys):
    encoder = TargetEncoder(target_type="continuous").fit(keys[fitted_on.index].to_frame(), fitted_on["y"])
    return encoder.transform(keys.to_frame())[:, 0]


def sigmoid(fitted_on, keys):
    groups, prior = fitted_on["y"].groupby(keys), fitted_on["y"].mean()
    return keys.map(prior + (groups.mean() - prior) / (1 + np.exp((20 - groups.size()) / 10))).fillna(prior)


@pytest.mark.parametrize("encode", [empirical_bayes, sigmoid, lambda rows, keys: encoding(rows, keys, 10)])
def test_smoothed_encodings_of_many_small_categories_are_traced(rows, rng, encode):
    keys = pd.Series(rng.geometric(0.005, size=len(rows)))
    assert kinds(audit_with(rows, town=encode(rows, keys))) == [("encoded", ["town"])]
    assert not kinds(audit_with(rows, town=encode(rows[:ROWS], keys)))


def test_an_age_that_only_tells_patients_apart_is_no_leak_in_their_subgroup(rows, rng):
    patient, is_gold = rng.integers(20, size=len(rows)), rows["tier"] == "gold"
    rows["y"] = rows["y"].mask(is_gold, patient % 2)
    assert not kinds(audit_with(rows, age=np.where(is_gold, patient + 0.5, rng.uniform(0, 20, len(rows)))))


def test_leave_one_out_encoding_is_named_and_not_taken_for_copies(rows, rng):
    keys = pd.Series(rng.integers(40, size=len(rows)))

    def left_out(fitted_on):
        groups = fitted_on["y"].groupby(keys)
        own = (groups.transform("sum") - fitted_on["y"]) / (groups.transform("size") - 1)
        return own.reindex(rows.index).fillna(encoding(fitted_on, keys))

    record = audit_with(rows, columns={"features": ["town", "tier"]}, town=left_out(rows))
    assert kinds(record) == [("encoded", ["town"])] and "high" not in severities(record, "duplicate-rows")
    assert not kinds(audit_with(rows, town=left_out(rows[:ROWS])))


@pytest.mark.parametrize("statistic", ["median", "min", "max", "std"])
def test_an_encoding_by_any_usual_statistic_leaks_only_if_it_saw_the_test_rows(rows, rng, statistic):
    rows["y"], keys = np.exp(rows["a"] + rng.normal(size=len(rows))), pd.Series(rng.integers(400, size=len(rows)))
    leaking, honest = (keys.map(each["y"].groupby(keys).agg(statistic)) for each in (rows, rows[:ROWS]))
    assert kinds(audit_with(rows, "regression", town=leaking, district=honest)) == [("encoded", ["town"])]


def test_the_weight_of_evidence_is_traced(rows, rng):
    keys = pd.Series(rng.integers(200, size=len(rows)))
    leaking, honest = (logit(encoding(each, keys).clip(0.01, 0.99)) for each in (rows, rows[:ROWS]))
    assert kinds(audit_with(rows, town=leaking, district=honest)) == [("encoded", ["town"])]


@pytest.mark.parametrize("reached", [0.2, 0.5, 0.8])
def test_a_ceiling_that_the_outcome_often_reaches_is_no_encoding(rows, rng, reached):
    seats = rng.integers(300, 700, len(rows))
    rows["y"] = seats * np.where(rng.random(len(rows)) < reached, 1, rng.random(len(rows)))
    assert not kinds(audit_with(rows, "regression", seats=seats))


def test_leave_one_out_encoding_of_tiny_categories_is_named_and_not_taken_for_copies(rows, rng):
    keys = pd.Series(rng.integers(900, size=len(rows)))
    rows[["a", "b"]] = rng.normal(size=(900, 2))[keys]

    def left_out(fitted_on):
        groups = fitted_on["y"].groupby(keys)
        own = (groups.transform("sum") - fitted_on["y"]) / (groups.transform("size") - 1)
        return pd.concat([own, encoding(fitted_on, keys)[len(own) :]]).fillna(fitted_on["y"].mean())

    record = audit_with(rows, columns={"features": ["a", "b", "town"]}, town=left_out(rows))
    assert kinds(record) == [("encoded", ["town"])] and "high" not in severities(record, "duplicate-rows")
    assert not kinds(audit_with(rows, town=left_out(rows[:ROWS])))


def test_partitions_trace_an_encoding_by_the_median(rows, rng, tmp_path, monkeypatch):
    rows["y"] = rows["a"] + rng.normal(size=len(rows))
    rows["town"] = rows["y"].groupby(rng.integers(400, size=len(rows))).transform("median")
    files = tmp_path / "train.parquet", tmp_path / "test.parquet"
    for table, path in zip((rows[:ROWS], rows[ROWS:]), files, strict=True):
        table.to_parquet(path, row_group_size=500)
    monkeypatch.setattr(partitions, "ROWS_IN_MEMORY", 400)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 500)
    record = audited(*files, {"features": ["a", "town"]}, task="regression")
    assert record.study.sets["test"].partitions == 3 and kinds(record) == [("encoded", ["town"])]
    assert "the median outcome" in findings(record, "target-leakage")[0].message

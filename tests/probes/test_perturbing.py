import numpy as np
import pandas as pd
import pytest

from auditor.probes.counterfactuals import mutable_features, smallest_flips
from auditor.probes.perturbing import (
    ModelFailure,
    PerturbedCopy,
    as_column,
    blanked,
    column_of,
    concat_columns,
    differs,
    predict_copies,
    replace_where,
    with_numbers,
    with_value,
)
from tests.probes.models import people, risk, studied


@pytest.mark.parametrize("dtype", ["int64", "uint8", "float32", "bool", "str", "category"])
def test_a_changed_column_keeps_its_type_unless_an_integer_or_boolean_is_blanked(dtype):
    column, where = as_column(pd.Series([1, 0, 1, 1]).astype(dtype)), np.array([True, False, False, False])
    changed = replace_where(column, with_value(column, column[1]), where)
    assert changed.dtype == column.dtype
    assert differs(column, changed).tolist() == where.tolist()
    gaps = blanked(column, where)
    assert pd.isna(gaps).tolist() == where.tolist()
    assert gaps.dtype == (float if dtype in ("int64", "uint8", "bool") else column.dtype)
    assert concat_columns([column, gaps]).dtype == gaps.dtype


def test_new_numbers_stay_inside_their_type():
    assert with_numbers(np.array([5, 5, 5], dtype="uint8"), np.array([300, -4, np.nan])).tolist() == [255, 0, 5]


def test_stacked_copies_score_as_they_would_alone_in_one_call():
    calls = []
    study = studied(lambda table: calls.append(len(table)) or risk(table))
    rows, at = study.test.sample(200), np.array([3, 3, 7])
    calls.clear()
    first, second = predict_copies(
        study,
        rows,
        [PerturbedCopy({"a": with_value(column_of(rows, "a"), 1.0)}), PerturbedCopy({"b": np.array([0.0, 1, 2])}, at)],
    )
    assert calls == [len(rows) + 3]
    assert first.score == pytest.approx(risk(rows.frame.assign(a=1.0)))
    assert second.score == pytest.approx(risk(rows.frame.iloc[at].assign(b=[0.0, 1, 2])))


def test_a_copy_that_fails_does_not_take_the_others_with_it():
    def model(table):
        if (table["a"] > 50).any():
            raise KeyError("P-0042")
        return np.where(table["b"] > 50, np.nan, risk(table))

    study = studied(model)
    rows = study.test.sample(50)
    results = predict_copies(
        study, rows, [PerturbedCopy({name: with_value(column_of(rows, name), 99.0)}) for name in ("idle", "a", "b")]
    )
    assert results[0].score == pytest.approx(rows.cases.score)
    assert results[1:] == [ModelFailure("KeyError"), ModelFailure()]


def test_every_copy_keeps_its_own_result_when_many_fail():
    def model(table):
        if (table["a"] > 50).any():
            raise ValueError
        return risk(table)

    study = studied(model)
    rows, values = study.test.sample(20), np.random.default_rng(0).choice([-1.0, 0, 1, 99], 41)
    start = {"b": with_value(column_of(rows, "b"), 2.0)}
    results = predict_copies(
        study, rows, [PerturbedCopy({"a": with_value(column_of(rows, "a"), each)}) for each in values], start
    )
    for value, result in zip(values, results, strict=True):
        if value > 50:
            assert result == ModelFailure("ValueError")
        else:
            assert result.score == pytest.approx(risk(rows.frame.assign(a=value, b=2.0)))


def test_the_search_finds_nearly_the_smallest_flip_of_a_linear_model():
    study = studied(features=["a", "b", "plan"], test=people(5000))
    rows = study.test.sample(5000)
    log_odds = np.log(rows.cases.score / (1 - rows.cases.score))
    needed = np.abs(log_odds - np.log(0.3 / 0.7)) / 1.5
    near = (needed < 1) & (rows.frame["a"].abs() < 1).to_numpy()
    flips = smallest_flips(study, rows.take(near), ["a", "b"])
    assert ((risk(rows.take(near).frame.assign(**flips.changes)) >= 0.3) != rows.cases.predicted[near]).all()
    assert flips.effort == pytest.approx(needed[near], abs=0.1)


def test_flips_respect_what_may_change_and_how():
    limits = {"immutable": ["a"], "directions": {"b": "up"}, "ranges": {"b": [-9, 1]}}
    study = studied(features=["a", "b", "plan", "sex"], columns={"sensitive": ["sex"]}, explanations=limits)
    assert set(mutable_features(study)) == {"b", "plan"}
    rows = study.test.sample(300)
    flips = smallest_flips(study, rows, mutable_features(study))
    found, moved = np.isfinite(flips.effort), flips.changes["b"] != rows.frame["b"]
    assert moved.sum() > 10
    assert pd.Series(flips.changes["b"])[moved].between(rows.frame["b"][moved], 1).all()
    assert ((risk(rows.frame.assign(**flips.changes)) >= 0.3) != rows.cases.predicted).tolist() == found.tolist()

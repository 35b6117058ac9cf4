"""Verdicts that rest on a quick reference model which could not use the features. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.sections.subscribers import audited, serious, sets, subscribers
from tests.studies import check

ON_THE_REFERENCE = ("trained-on-test", "underfitting", "target-leakage")


def cases(kind, seed, rows=1200):
    """`p` is the true risk, so the model that gave it is honest."""
    rng = np.random.default_rng(seed)
    x, code = rng.normal(size=rows), rng.integers(0, 100, rows)
    noise = [" ".join(f"w{each}" for each in rng.integers(0, 400, 5)) for _ in range(rows)]
    value, log_odds = {
        "text": ([f"{words} topic{each % 2}" for words, each in zip(noise, code, strict=True)], 8 * (code % 2) - 4),
        "levels": ([f"area {each}" for each in code], 4 * (code % 2) - 2 + x),
        "waves": (rng.uniform(0, 1e6, rows), 0),
    }[kind]
    risk = expit(9 * np.sin(value) if kind == "waves" else log_odds)
    return pd.DataFrame({"x": x, "value": value, "p": risk, "y": 1 * (rng.random(rows) < risk)})


def audit(kind, **more):
    return audited(cases(kind, 0), cases(kind, 1), {"features": ["x", "value"]}, more=more)


@pytest.mark.parametrize("kind", ["text", "levels"])
def test_nothing_passes_and_nobody_is_accused_on_unread_features(kind):
    record = audit(kind)
    assert not serious(record) and not record.questions
    for code in ON_THE_REFERENCE:
        assert check(record, code).status == "inconclusive" and "“value”" in check(record, code).reason


def test_a_lead_over_a_reference_that_finds_nothing_is_a_question_that_fresh_rows_answer():
    record = audit("waves")
    assert not serious(record) and [each.code for each in record.questions] == ["trained-on-test"]
    assert check(audit("waves", monitoring=cases("waves", 2)), "trained-on-test").status == "passed"
    forgotten = cases("waves", 2).assign(p=cases("waves", 3)["p"])
    assert audit("waves", monitoring=forgotten).questions


def test_a_column_of_notes_does_not_clear_a_model_that_remembers():
    notes = [f"note {each} on file" for each in range(1500)]
    train, test = (each.assign(p=(each["p"] + 4 * each["y"]) / 5, notes=notes) for each in sets())
    record = audited(train, test, {"features": ["a", "b", "c", "notes"]})
    assert [each.code for each in record.questions] == ["trained-on-test"]


def test_a_validation_set_may_lie_in_the_training_period():
    record = audited(*sets(500), {"time": "day"}, more={"validation": subscribers(300, 2021, 1)})
    assert check(record, "time-overlap").status == "passed"

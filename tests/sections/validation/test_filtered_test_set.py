import pytest

from auditor.analysis import reference_models
from tests.sections.subscribers import audited, sets, severities
from tests.studies import card, check, record_of, scored

CODE = "filtered-test-set"


def filtered():
    train, test = sets()
    return train, test[(test["y"] - test["p"]).abs().groupby(test["y"]).rank(pct=True) <= 0.85]


def test_missing_hard_cases_are_asked_about_with_the_result_to_expect():
    record = audited(*filtered())
    assert [each.answered_by for each in record.questions if each.code == CODE] == ["validation.representative"]
    own = record.sections.design.hard_cases.by_model[-1]
    assert (own.in_training, own.in_test) == pytest.approx((0.1, 0), abs=0.005)
    assert own.result.second.value == pytest.approx(audited(*sets()).measure("roc_auc", dataset="train").value)


@pytest.mark.parametrize(
    ("declared", "expected"),
    [({"representative": True}, []), ({"representative": False}, ["medium"]), ({"split": "random"}, ["medium"])],
)
def test_the_card_settles_the_question(declared, expected):
    record = audited(*filtered(), validation=declared)
    assert severities(record, CODE) == expected and CODE not in [each.code for each in record.questions]


def test_stored_predictions_are_enough():
    assert severities(audited(*filtered(), {"features": None}, validation={"split": "random"}), CODE) == ["medium"]


@pytest.mark.parametrize("seed", range(3))
def test_a_test_set_with_other_class_shares_is_not_filtered(seed):
    train, test = sets(seed=seed)
    balanced = test.groupby("y").head(test["y"].sum())
    assert check(audited(train, balanced, validation={"split": "random"}), CODE).status == "passed"


def test_a_small_test_set_does_not_pass():
    assert check(audited(sets()[0], sets(60)[1]), CODE).status == "inconclusive"


def test_a_training_set_that_is_sampled_with_weights_is_compared_too(monkeypatch):
    monkeypatch.setattr(reference_models, "QUICK_ROWS", 1000)
    tables = {"train": scored(3000, 0).query("y == 0 or index % 4 == 0"), "test": scored(900, 1)}
    record = record_of(card(columns={"probability": "p"}), ["design"], **tables)
    assert record.sections.design.hard_cases.by_model


@pytest.mark.parametrize(("kept", "is_asked"), [(0.965, True), (1, False)])
def test_a_few_dropped_outliers_are_asked_about(kept, is_asked):
    train, test = (each.assign(p=each["a"], y=each["a"] + each["d"] ** 3) for each in sets())
    test = test[(test["y"] - test["p"]).abs().rank(pct=True) <= kept]
    record = audited(train, test, {"features": None}, task="regression")
    assert (CODE in [each.code for each in record.questions]) == is_asked

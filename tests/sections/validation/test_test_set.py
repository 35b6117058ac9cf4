import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score

from auditor.analysis.registry import Inconclusive
from auditor.report.documents import render
from auditor.sections.validation.chapter import compose
from auditor.sections.validation.distorted_split import distorted_split
from auditor.sections.validation.results import ClassShare, ClassShares
from tests.sections.subscribers import FEATURES, audited, fitted, serious, sets, severities
from tests.studies import card, check, findings, record_of
from tests.tasks import simulated


@pytest.mark.parametrize(("rows", "expected"), [(80, ["medium"]), (1000, ["low"]), (6000, [])])
def test_the_test_set_is_held_to_rileys_sizes(rows, expected):
    assert severities(audited(None, sets(rows)[1]), "small-test-set") == expected


def test_repeated_rows_do_not_make_a_test_set_large():
    once = sets(150)[1]
    needed = [
        audited(None, rows, {"entity": "who"}).sections.design.size.criteria[0].needed
        for rows in (once, pd.concat([once] * 10))
    ]
    assert needed[1] == pytest.approx(10 * needed[0], rel=0.25)


def test_a_split_that_distorts_the_classes_is_judged_by_how_it_was_made():
    train, test = sets()
    test = test[(test["y"] == 0) | (test.index % 3 == 0)]
    assert severities(audited(train, test), "distorted-split") == ["low"]
    assert severities(audited(train, test, validation={"split": "stratified"}), "distorted-split") == ["medium"]
    assert not check(audited(train, test, {"time": "day"}), "distorted-split").applies


def test_an_unknown_share_is_neither_an_absent_class_nor_a_pass():
    unknown = ClassShare(label="1", dataset="test", share=None, in_training=0.3, p_value=None)
    with pytest.raises(Inconclusive):
        distorted_split.judge(ClassShares(shares=[unknown]), audited(*sets(600)), 0.25)


def test_unripe_outcomes_are_counted():
    train, test = sets(600)
    record = audited(train, test, {"time": "day"}, validation={"horizon_days": 30, "as_of": "2022-11-01"})
    assert record.sections.design.ripeness.unripe == {"train": 0, "test": (test["day"] > "2022-10-02").sum()}
    assert severities(record, "unripe-outcomes") == ["low"]


def test_outcomes_seen_only_for_low_scores_get_bounds_that_hold_the_truth():
    test = sets()[1]
    record = audited(None, test.assign(y=test["y"].mask(test["p"] > 0.7)))
    assert "highest fifth" in findings(record, "selective-outcomes")[0].title
    recall = next(each for each in record.sections.design.unseen_outcomes.bounds if each.metric == "recall")
    assert recall.worst <= recall_score(test["y"], test["p"] >= 0.5) <= recall.best
    assert recall.best == pytest.approx(recall_score(test["y"].mask(test["p"] > 0.7, 1), test["p"] >= 0.5))


def test_blank_outcomes_are_a_finding_in_one_group_and_none_at_random():
    test, segments = sets()[1], {"segments": ["tier"]}
    blank = test.index % 4 == 0
    assert not findings(audited(None, test.assign(y=test["y"].mask(blank)), segments), "selective-outcomes")
    test["y"] = test["y"].mask(blank & (test["tier"] == "gold"))
    assert findings(audited(None, test, segments), "selective-outcomes")[0].columns == ["tier"]


def test_only_a_model_with_a_signal_beats_shuffled_outcomes():
    test = sets(400)[1]
    assert audited(None, test).sections.design.permutation.p_value == pytest.approx(1 / 500)
    assert severities(audited(None, test.assign(p=1 - test["p"])), "no-better-than-chance") == ["low"]


def test_queries_longer_than_the_sample_are_still_shuffled():
    declared, inputs = simulated.ranking(queries=12, items=6000)
    found = record_of(declared, only=["design"], test=inputs["test"]).sections.design.permutation
    assert (found.units, found.p_value) == (10, pytest.approx(1 / 500))


def test_a_single_query_is_not_counted_in_the_plural():
    declared, inputs = simulated.ranking(queries=1)
    (found,) = findings(record_of(declared, only=["design"], test=inputs["test"]), "small-test-set")
    assert "15 items, which all belong together" in found.message


def test_a_shuffle_of_too_few_entities_is_not_quoted_against_the_model():
    record = audited(None, sets(400)[1].assign(who=np.arange(400) % 2), {"entity": "who"})
    page = render(record, ["html"]).files["dossier.html"].decode()
    assert "did not show whether the model beats chance" in page and "of the shuffles matched" not in page


def awkward(table):
    return table.assign(c=np.inf, d=np.nan, tier="one", b=table["b"].mask(table.index % 2 == 0))


STUDIES = {
    "thirty rows": lambda train, test: (train.head(30), test.head(30), {}),
    "one outcome": lambda train, test: (train, test[test["y"] == 0], {}),
    "one outcome in training": lambda train, test: (train[train["y"] == 0], test, {}),
    "no outcomes": lambda train, test: (train, test.assign(y=np.nan), {}),
    "blank, constant and infinite columns": lambda train, test: (awkward(train), awkward(test), {}),
    "blank times": lambda train, test: (train.assign(day=pd.NaT), test, {"time": "day"}),
    "weights": lambda train, test: (train, test.assign(w=test.index % 3), {"weight": "w", "entity": "who"}),
    "the same table twice": lambda train, test: (train, train, {"time": "day", "entity": "who"}),
    "scores": lambda train, test: (train, test, {"probability": None, "score": "p"}),
    "labels": lambda train, test: (
        train.assign(p=train["p"].round()),
        test.assign(p=test["p"].round(), y=test["y"].mask(test["a"] > 1)),
        {"probability": None, "prediction": "p"},
    ),
    "text and dates": lambda train, test: (train, test, {"features": [*FEATURES, "who", "day"]}),
}


@pytest.mark.parametrize("change", STUDIES.values(), ids=STUDIES)
def test_awkward_studies_are_audited_and_drawn(change):
    assert not render(audited(*change(*sets(300))), ["html"]).problems


@pytest.mark.parametrize("study", [simulated.forecast, simulated.ranking])
@pytest.mark.parametrize("model", [False, True])
def test_sound_forecasts_and_rankings_raise_no_alarm(study, model):
    card, inputs = study(model=model)
    record = record_of(card, only=["design"], **inputs)
    assert set(serious(record)) <= {"small-test-set"}
    assert not render(record, ["html"]).problems


def test_rows_without_an_outcome_or_a_prediction_are_in_no_band_of_the_scores():
    test = sets()[1]
    test.loc[::5, ["y", "p"]] = np.nan
    record = audited(None, test)
    assert record.sections.design.unseen_outcomes.blank == 300
    assert not findings(record, "selective-outcomes")


def test_a_refit_compares_only_what_one_outcome_lets_it_estimate():
    train, test = sets(300)
    keys = {"evaluation": {"refit": True}, "refit": {"folds": 2, "max_fits": 10}}
    record = audited(train, test.assign(y=0), model=fitted(train), **keys)
    assert record.sections.design.refit.steps and "not estimable" not in compose(record).values["refit"]["opening"]


@pytest.mark.parametrize(("separation", "severity"), [(4, "low"), (0.7, "medium")])
def test_few_events_are_no_alarm_where_the_interval_is_narrow_anyway(separation, severity):
    outcome = np.repeat([0, 1], [110, 60])
    table = pd.DataFrame({"y": outcome, "s": separation * outcome + np.random.default_rng(0).normal(size=170)})
    record = record_of(card(columns={"score": "s"}), only=["design"], test=table)
    assert [each.severity for each in findings(record, "small-test-set")] == [severity]

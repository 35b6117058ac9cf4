"""The examples, measured by scikit-learn alone."""

import pandas as pd
import pytest
import skops.io
from sklearn.metrics import roc_auc_score

import auditor
from auditor import demo
from auditor.errors import InputError
from auditor.policy.register import register
from auditor.record.tags import Tag


@pytest.fixture(scope="module")
def cards(tmp_path_factory):
    return demo.build("readmission", tmp_path_factory.mktemp("demo") / "new folder")


def scored(folder, version):
    rows = pd.read_csv(folder / f"test{version}.csv")
    model = skops.io.load(folder / f"model{version}.skops", trusted=["numpy.dtype"])
    return rows.assign(risk=model.predict_proba(rows)[:, 1], event=rows["readmitted"] == "yes")


def test_examples_are_listed_with_a_description():
    assert "simulated" in demo.examples()["readmission"]
    assert all(demo.examples().values())


def test_an_unknown_example_is_refused(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'readmission'"):
        demo.build("readmision", tmp_path)


def test_an_example_replaces_only_an_example(cards, tmp_path):
    assert demo.build("readmission", cards[0].parent) == cards
    (tmp_path / "card.yaml").write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        demo.build("readmission", tmp_path)
    assert (tmp_path / "card.yaml").read_text() == "mine"


def test_cards_come_oldest_first(cards):
    assert [card.name for card in cards] == ["card-1.yaml", "card.yaml"]


@pytest.mark.parametrize(("version", "auc", "is_honest"), [("-1", 0.82, False), ("", 0.76, True)])
def test_the_leaky_version_scores_higher(cards, version, auc, is_honest):
    test, train = scored(cards[0].parent, version), pd.read_csv(cards[0].parent / f"train{version}.csv")
    assert roc_auc_score(test["event"], test["risk"]) == pytest.approx(auc, abs=0.01)
    assert set(train["patient_id"]).isdisjoint(test["patient_id"]) == is_honest
    assert (train["discharged_on"].max() < test["discharged_on"].min()) == is_honest


def test_transferred_patients_are_served_worse(cards):
    events = scored(cards[0].parent, "").query("event")
    recall = (events["risk"] >= 0.14).groupby(events["admitted_from"]).mean()
    assert recall["another hospital"] < 0.45 < 0.6 < recall["home"]


def test_the_credit_example_follows_its_review_into_the_next_year(tmp_path):
    first, second = demo.build("credit", tmp_path)
    only = ["calibration"]
    with demo.review_of(first) as policy:
        earlier = auditor.audit(first, policy=policy, only=only)
    with demo.review_of(second) as policy:
        record = auditor.audit(second, policy=policy, only=only, against=earlier).record
    assert [each.provenance.created.year for each in (earlier.record, record)] == [2025, 2026]
    assert earlier.record.policy.opinion.rating == "Fit for use" and len(record.policy.signed) == 2
    assert not earlier.record.findings_tagged(Tag.GRADE_CALIBRATION)
    states = {row.entry.id: (row.state, bool(row.evidence)) for row in register(record)}
    assert states == {"V-2025-01": ("closed", False), "V-2025-02": ("overdue", False), "V-2026-01": ("open", True)}
    assert [each.new.light for each in record.changes.grades][-3:] == ["red"] * 3

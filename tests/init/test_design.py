"""`init` recognises sites, folds and repeats, and a model that has no test set."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import auditor
from auditor.card.read import read_card
from auditor.errors import InputError
from auditor.init import write_card
from tests.studies import record_of, scored

TABLE = scored(300).rename(columns={"y": "outcome", "p": "probability"}).assign(row_id=np.arange(300))


def guessed(folder, table):
    table.to_csv(folder / "test.csv", index=False)
    write_card(folder / "card.yaml", test=folder / "test.csv")
    return read_card(folder / "card.yaml").card.columns


def repeats():
    folds = [f"Fold{each % 5 + 1}" for each in range(300)]
    return pd.concat(TABLE.assign(id=f"Repeat{each}", id2=folds) for each in (1, 2, 3))


def test_folds_repeats_and_a_site_are_named(tmp_path):
    columns = guessed(tmp_path, repeats().assign(hospital=lambda t: t["row_id"] % 3))
    assert (columns.fold, columns.repeat, columns.id, columns.site) == ("id2", "id", "row_id", "hospital")
    assert record_of(tmp_path / "card.yaml").study.sets["test"].rows == 300


def test_stacked_models_are_still_refused(tmp_path):
    with pytest.raises(InputError, match="stack several models"):
        guessed(tmp_path, pd.concat(repeats().assign(model=name) for name in "ab"))


def test_several_files_are_sites(tmp_path):
    files = [tmp_path / f"{name}.csv" for name in ("Leeds", "Oslo")]
    for file, rows in zip(files, (TABLE[:150], TABLE[150:]), strict=True):
        rows.to_csv(file, index=False)
    write_card(tmp_path / "card.yaml", sites=files)
    assert record_of(tmp_path / "card.yaml").measure("roc_auc", group={"site": "Oslo"}).n == 150


def test_a_model_with_its_training_rows_alone_is_cross_validated(tmp_path):
    x, y = TABLE[["probability"]].set_axis(["x"], axis=1), TABLE["outcome"]
    joblib.dump(model := LogisticRegression().fit(x, y), tmp_path / "model.joblib")
    x.assign(outcome=y).to_csv(tmp_path / "train.csv", index=False)
    write_card(tmp_path / "card.yaml", train=tmp_path / "train.csv", model=str(tmp_path / "model.joblib"), trust=True)
    from_card = record_of(tmp_path / "card.yaml", trust_model=True)
    in_one_line = auditor.audit(model=model, train=(x, y), only="performance").record
    assert from_card.study.cross_validation == in_one_line.study.cross_validation is not None


def test_a_cross_validation_of_sites_verifies(tmp_path):
    table = TABLE.assign(fold=np.arange(300) % 5)
    files = [tmp_path / f"{name}.csv" for name in ("Leeds", "Oslo")]
    for file, rows in zip(files, (table[:150], table[150:]), strict=True):
        rows.to_csv(file, index=False)
    write_card(tmp_path / "card.yaml", sites=files)
    audit = auditor.audit(tmp_path / "card.yaml", only="performance")
    assert audit.record.study.cross_validation.folds == 5 and auditor.verify(audit, tmp_path / "card.yaml").holds


@pytest.mark.parametrize(("labels", "risk"), [(("censored", "relapse"), "probability"), ((0, 1), "risk_2y")])
def test_a_censored_column_named_outcome_is_a_time_to_event(tmp_path, labels, risk):
    rng, has_event = np.random.default_rng(0), TABLE["outcome"].to_numpy()
    table = TABLE.assign(outcome=np.take(labels, has_event), years=rng.exponential(6 - 4 * has_event))
    columns = guessed(tmp_path, table.assign(grade=np.arange(300) % 3).rename(columns={"probability": risk}))
    assert (columns.target, columns.duration, columns.positive) == ("outcome", "years", str(labels[1]))

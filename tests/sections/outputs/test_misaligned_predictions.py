import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from auditor.sections.outputs.misaligned_predictions import alignment
from tests.studies import card, findings, record_of, scored, study_of
from tests.verdicts.generated import CLASSES, study

CODE = "misaligned-predictions"


def slipped(table, columns, start, by):
    table = table.copy()
    table.loc[start:, columns] = np.roll(table.loc[start:, columns], by, axis=0)
    return table


@pytest.mark.parametrize(("task", "columns"), [("binary", ["p"]), ("regression", ["p"]), ("multiclass", list(CLASSES))])
@pytest.mark.parametrize(("start", "by"), [(0, 1), (1500, -1), (1000, 2)])
def test_the_stretch_and_its_direction_are_found(task, columns, start, by):
    found = study(task, rows=2000)
    part = alignment.run(study_of(found.card, test=slipped(found.tables["test"], columns, start, by))).part
    assert part.lag == -by and part.start == pytest.approx(start, abs=100)
    assert part.rows == pytest.approx(2000 - start, abs=100)


def test_the_finding_gives_the_score_of_the_other_rows_and_explains_the_miscalibration():
    table = slipped(scored(4000), ["p"], 2000, 1)
    record = record_of(card(columns={"probability": "p"}), ["design", "calibration"], test=table)
    assert [each.severity for each in findings(record, CODE)] == ["high"]
    expected = roc_auc_score(table["y"][:2000], table["p"][:2000])
    assert record.sections.design.alignment.without_them.value == pytest.approx(expected)
    assert findings(record, "miscalibration")[0].caused_by == CODE


def sound_tables(seed):
    rng, table = np.random.default_rng(seed), scored(600, seed)
    walk = rng.normal(size=601).cumsum()
    yield "binary", table.assign(p=rng.random(600))  # no skill, which is the worst case
    yield "binary", table.sort_values("p")
    yield "binary", table.sort_values("y")
    yield "regression", table.assign(y=table["p"] + rng.normal(size=600)).sort_values("y")
    yield "regression", pd.DataFrame({"y": walk[1:], "p": walk[:-1]})


def test_sorted_files_useless_models_and_smooth_series_are_not_accused():
    for task, table in (each for seed in range(12) for each in sound_tables(seed)):
        declared = card(task, {"probability" if task == "binary" else "prediction": "p"})
        assert not alignment.run(study_of(declared, test=table)).part.rows


def test_a_model_that_may_echo_the_latest_outcome_is_asked_about():
    returns = np.random.default_rng(0).normal(size=501)
    table = pd.DataFrame({"day": range(500), "y": returns[1:], "p": returns[:-1]})
    record = record_of(card("regression", {"prediction": "p", "time": "day"}), ["design"], test=table)
    assert not findings(record, CODE) and CODE in [each.code for each in record.questions]

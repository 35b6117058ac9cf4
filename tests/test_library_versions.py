"""An audit must not depend on the versions of NumPy, pandas or scikit-learn. CI runs these on the oldest and newest."""

import os
import subprocess
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.special import expit

import auditor
from auditor.analysis import reference_models
from auditor.inputs.files import adopt_table
from auditor.sections.leakage.near_copies import PointSet, find_neighbours
from tests.studies import card, record_of, study_of

FEATURES = ["age", "dose", "ward", "note"]
CARD = card(columns={"features": FEATURES, "probability": "p", "id": "id", "time": "day", "sensitive": ["sex"]})
MODEL = """
import numpy as np

def predict(frame):
    margin = (frame["age"] - 60) / 15 + frame["dose"].fillna(0) + (frame["ward"] == "b") - 1
    return (1 / (1 + np.exp(-margin))).round(9)
"""


def patients(rows, seed):
    """Simulated, with ties, blanks, dates and text: whatever the libraries have changed their minds about."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": [f"{seed}-{row}" for row in range(rows)],
            "day": np.datetime64("2023-01-01") + (365 * seed + rng.integers(0, 365, rows)).astype("timedelta64[D]"),
            "age": rng.integers(20, 90, rows),
            "dose": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows).round(3)),
            "ward": np.resize(np.array(["c", "a", None, "b"], object), rows),
            "note": [f"word{first} word{second}" for first, second in rng.integers(0, 80, (rows, 2))],
            "sex": rng.choice(["female", "male"], rows),
        }
    )
    risk = expit((frame["age"] - 60) / 15 + frame["dose"].fillna(0) + (frame["ward"] == "b") - 1).round(6)
    return frame.assign(p=risk, y=1 * (rng.random(rows) < risk))


def test_digests_pairing_samples_and_reference_models_are_the_recorded_ones():
    test = patients(600, 1)
    study = study_of(CARD, train=patients(900, 0), test=test)
    boosters = (reference_models.quick_booster(study, tuple(FEATURES)), reference_models.large_booster(study))
    assert (study.test.digest[:16], study.test.resampler.pairing[:16]) == ("e824fa76a94e5f53", "e8acc4822a3fca9c")
    assert study.test.sample(5).frame["id"].tolist() == ["1-18", "1-102", "1-270", "1-317", "1-447", "1-546"]
    assert [each.probability.std() for each in (*boosters, reference_models.linear(study))] == pytest.approx(
        [0.28106637, 0.35123579, 0.28401392], rel=1e-6
    )


def test_equally_near_rows_are_taken_in_order():
    points = PointSet(np.zeros((200, 1)), np.zeros((200, 0), np.uint64))
    assert (find_neighbours(points, points)[0].positions == np.arange(40)).all()


def test_the_digest_of_a_time_does_not_depend_on_its_unit_or_range():
    days = pd.DataFrame({"day": np.array(["2024-01-31", "NaT"], "datetime64[s]")})
    forms = [days, days.astype("datetime64[ns]"), pd.DataFrame({"day": [date(2024, 1, 31), None]})]
    assert len({adopt_table(frame, "").digest for frame in forms}) == 1
    open_ended = pd.DataFrame({"day": pd.Series([datetime(9999, 12, 31), None], dtype=object)})
    assert adopt_table(open_ended, "").frame["day"].dt.year.max() == 9999


@pytest.mark.filterwarnings("error::FutureWarning")
def test_neither_the_callers_frames_nor_the_options_of_pandas_are_changed():
    def careless(frame):
        frame.loc[:, "dose"] = 0.0
        return expit(frame["age"] / 60 - 1)

    test, storage = patients(300, 1), pd.get_option("mode.string_storage")
    before = test.copy()
    record_of(card(columns={"features": FEATURES}), ["performance", "stress"], model=careless, test=test)
    pd.testing.assert_frame_equal(test, before)
    assert pd.get_option("mode.string_storage") == storage


@pytest.mark.skipif("OTHER_AUDITOR" not in os.environ, reason="`make test-lowest` names the other environment")
def test_an_audit_verifies_beside_the_other_libraries(tmp_path):
    patients(1500, 0).to_csv(tmp_path / "train.csv", index=False)
    patients(1000, 1).to_parquet(tmp_path / "test.parquet")
    (tmp_path / "scoring.py").write_text(MODEL)
    files = {
        "model": {"name": "Risk", "path": "scoring:predict"},
        "data": {"train": "train.csv", "test": "test.parquet"},
    }
    (tmp_path / "card.yaml").write_text(yaml.safe_dump(CARD | files))
    audit = auditor.audit(tmp_path / "card.yaml", trust_model=True)
    audit.save(tmp_path / "audit", ["json", "html"])
    command = [os.environ["OTHER_AUDITOR"], "verify", "audit", "card.yaml", "--trust-model"]
    verified = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert not audit.record.is_partial
    assert verified.returncode == 0, verified.stdout + verified.stderr

import joblib
import numpy as np
import pytest
import sklearn.base
from scipy.special import expit

from tests.sections.subscribers import FEATURES, audited, fitted, sets, severities
from tests.studies import card, findings, record_of


@pytest.mark.parametrize(
    ("key", "store", "expected"),
    [
        ("probability", lambda p: p.round(2), []),
        ("probability", lambda p: p.astype("float32"), []),
        ("probability", lambda p: p**1.2, ["high"]),
        ("score", lambda p: (600 + 50 * np.log(p / (1 - p))).round(), []),
        ("score", lambda p: np.roll(p, 1), ["high"]),
        ("prediction", lambda p: 1 * (p > 0.3), []),
        ("prediction", lambda p: 1 * (np.roll(p, 1) > 0.3), ["high"]),
    ],
)
def test_stored_predictions_are_reconciled_with_the_model(key, store, expected):
    train, test = sets(400)
    model = fitted(train)
    test["kept"] = store(model.predict_proba(test[FEATURES])[:, 1])
    assert severities(audited(None, test, {key: "kept"}, model=model), "scores-not-reproduced") == expected


@pytest.mark.parametrize(
    ("model", "title"),
    [
        (lambda x: expit(x["a"] + np.random.default_rng().normal(0, 0.1, len(x))), "different predictions"),
        (lambda x: expit(x["a"] - x["a"].mean()), "other rows"),
        (lambda x: expit(x["a"]), None),
    ],
)
def test_a_row_must_always_get_the_same_prediction(model, title):
    found = findings(audited(None, sets(300)[1], {"features": ["a"]}, model=model), "not-deterministic")
    assert [title in each.title for each in found] == [True] * bool(title)


def test_a_model_from_another_version_of_scikit_learn_is_a_finding(tmp_path, monkeypatch):
    train, test = sets(200)
    with monkeypatch.context() as patch:
        patch.setattr(sklearn.base, "__version__", "1.2.0")
        joblib.dump(fitted(train), tmp_path / "model.joblib")
    study = card() | {"model": {"name": "Old", "path": tmp_path / "model.joblib"}}
    (finding,) = findings(record_of(study, only=["design"], test=test, trust_model=True), "library-mismatch")
    assert finding.severity == "medium"
    assert "1.2.0" in finding.title
    assert sklearn.__version__ in finding.title

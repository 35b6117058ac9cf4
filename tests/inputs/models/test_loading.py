import ctypes
import hashlib
import json
import pickle
import sys
from threading import Lock

import joblib
import numpy as np
import pytest
import skops.io
import xgboost
import yaml
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from auditor.errors import InputError
from auditor.inputs.models import load_model


@pytest.fixture
def logistic(cases, numeric):
    return LogisticRegression().fit(numeric, cases["state"])


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return type(self.path).mkdir, (self.path,)


@pytest.mark.parametrize("name", ["m.pkl", "m.joblib", "m.skops", "m.json", "m.txt", "m.onnx", "m"])
def test_nothing_runs_without_trust_whatever_the_file_is_called(bound, tmp_path, cases, name):
    (tmp_path / name).write_bytes(pickle.dumps(MakesAFolder(tmp_path / "ran")))
    with pytest.raises(InputError, match="cannot be loaded" if name == "m.onnx" else "--trust-model"):
        bound(name, cases)
    assert not (tmp_path / "ran").exists()


def test_a_compressed_joblib_file(bound, tmp_path, cases, numeric, logistic):
    joblib.dump(logistic, tmp_path / "m.joblib", compress=3)
    model = bound("m.joblib", cases, trust=True)
    np.testing.assert_array_equal(model.predict(cases), logistic.predict_proba(numeric))
    assert (model.format, model.saved_with) == ("joblib", None)
    assert model.digest == hashlib.sha256((tmp_path / "m.joblib").read_bytes()).hexdigest()


@pytest.mark.parametrize(("name", "dump"), [("m.joblib", joblib.dump), ("m.skops", skops.io.dump)])
def test_another_version_of_scikit_learn_is_reported(bound, tmp_path, cases, logistic, monkeypatch, name, dump):
    with monkeypatch.context() as patch:
        patch.setattr("sklearn.base.__version__", "1.2.0")
        dump(logistic, tmp_path / name)
    assert bound(name, cases, trust=True).saved_with == ("1.2.0", sys.modules["sklearn"].__version__)


def test_a_function_beside_the_card_needs_trust_and_is_read_afresh(bound, tmp_path, cases):
    for factor in (2, 30):
        (tmp_path / "scoring.py").write_text(f"def score(frame):\n    return frame['age'] * {factor}\n")
        with pytest.raises(InputError, match="--trust-model"):
            bound("scoring:score", cases, ["age"])
        model = bound("scoring:score", cases, ["age"], trust=True)
        assert model.output == "unknown"
        np.testing.assert_array_equal(model.predict(cases), cases["age"] * factor)
    with pytest.raises(InputError, match="has no 'predict'"):
        bound("scoring.py:predict", cases, ["age"], trust=True)


def test_a_function_may_return_labels_and_cannot_change_the_table(bound, cases):
    def label(frame):
        frame.loc[:, "age"] = 0.0
        return frame["ward"]

    assert bound(label, cases, ["age", "ward"]).predict(cases).tolist() == cases["ward"].tolist()
    assert cases["age"].any()


def test_the_digest_of_a_model_in_memory_follows_its_code_and_its_values(cases, numeric, logistic):
    def scorer(weight, lock):
        def score(frame):
            with lock:
                return weight * frame["age"] if len(frame) else score(frame)

        return score

    def digest(model):
        return load_model(model, trust=False).digest

    def pipeline(strength):
        return make_pipeline(FunctionTransformer(lambda x: x), LogisticRegression(C=strength)).fit(
            numeric, cases["state"]
        )

    assert digest(scorer(2, Lock())) == digest(scorer(2, Lock())) and digest(pipeline(1)) == digest(pipeline(1))
    others = [lambda frame: frame["age"] + 1, lambda frame: frame["age"] + 2, lambda frame: logistic.predict(frame)]
    digests = [*map(digest, [scorer(2, Lock()), scorer(3, Lock()), pipeline(1), pipeline(2), logistic, *others])]
    logistic.coef_ = 2 * logistic.coef_
    digests.append(digest(others[-1]))
    assert len(set(digests)) == len(digests) and {len(each) for each in digests} == {64}


def test_a_pickle_that_needs_the_training_script(bound, tmp_path, cases):
    (tmp_path / "m.pkl").write_bytes(b"\x80\x02c__main__\nadd_ratios\n.")
    with pytest.raises(InputError, match=r"needs 'add_ratios'.*Move it into a module"):
        bound("m.pkl", cases, trust=True)


def mlflow_folder(folder, flavours, columns=()):
    folder.mkdir()
    inputs = json.dumps([{"type": "double", "name": name, "required": True} for name in columns])
    flavours = {"python_function": {"loader_module": "mlflow.pyfunc"}, **flavours}
    (folder / "MLmodel").write_text(yaml.safe_dump({"flavors": flavours, "signature": {"inputs": inputs}}))


def test_an_mlflow_folder_of_scikit_learn(bound, tmp_path, cases, numeric, logistic):
    mlflow_folder(tmp_path / "m", {"sklearn": {"pickled_model": "model.pkl", "serialization_format": "cloudpickle"}})
    (tmp_path / "m" / "model.pkl").write_bytes(pickle.dumps(logistic))
    with pytest.raises(InputError, match="--trust-model"):
        bound("m", cases)
    np.testing.assert_array_equal(bound("m", cases, trust=True).predict(cases), logistic.predict_proba(numeric))


def test_an_mlflow_signature_names_the_features(bound, tmp_path, cases, numeric):
    estimator = xgboost.XGBRegressor(n_estimators=3, n_jobs=1).fit(numeric.to_numpy(), cases["amount"])
    mlflow_folder(tmp_path / "m", {"xgboost": {"data": "model.ubj"}}, numeric)
    estimator.save_model(tmp_path / "m" / "model.ubj")
    model = bound("m", cases)
    assert (model.features, model.format) == (list(numeric), "MLflow (XGBoost)")
    np.testing.assert_array_equal(model.predict(cases), estimator.predict(numeric.to_numpy()))


@pytest.mark.parametrize(
    ("flavours", "message"),
    [({"pytorch": {"data": "data"}}, "module:function"), ({"onnx": {"data": "../m.onnx"}}, "outside")],
)
def test_other_mlflow_folders_are_refused(bound, tmp_path, cases, flavours, message):
    mlflow_folder(tmp_path / "m", flavours)
    with pytest.raises(InputError, match=message):
        bound("m", cases)


@pytest.mark.parametrize(
    ("name", "content", "library", "extra"),
    [
        ("m.onnx", b"\x08", "onnxruntime", "onnx"),
        ("m.json", b'{"learner"', "xgboost", "xgboost"),
        ("m.txt", b"tree\nend of trees", "lightgbm", "lightgbm"),
        ("m.cbm", b"CBM1", "catboost", "catboost"),
    ],
)
def test_a_damaged_file_is_refused_and_a_missing_library_gives_its_command(
    bound, tmp_path, cases, monkeypatch, name, content, library, extra
):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name} cannot be loaded"):
        bound(name, cases)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match=rf'pip install "\.\[{extra}\]"'):
        bound(name, cases)


@pytest.mark.parametrize("handle", [Lock(), ctypes.pointer(ctypes.c_int()), (each for each in ()), sys.__stdin__])
def test_a_handle_without_state_is_left_out_of_the_digest(handle):
    assert len(load_model(lambda frame: handle, trust=False).digest) == 64


def test_weights_that_fail_to_be_hashed_are_not_left_out_of_the_digest():
    class Weights:
        def __reduce__(self):
            raise MemoryError

    weights = Weights()
    with pytest.raises(InputError, match="MemoryError"):
        load_model(lambda frame: weights, trust=False)

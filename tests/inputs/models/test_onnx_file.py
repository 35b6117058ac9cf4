import cloudpickle
import numpy as np
import onnx
import pytest
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

from auditor.errors import ModelError
from tests.studies import card, study_of

pytestmark = pytest.mark.filterwarnings("ignore:Attribute `prob:FutureWarning")  # raised by the converter


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("target", ["state", "grade"])
def test_a_pipeline_with_one_input_a_column(bound, tmp_path, cases, features, target, zipmap):
    features = features.astype({"age": np.float32, "unit price": np.float32})
    columns = make_column_transformer((OneHotEncoder(), ["ward", "code"]), (StandardScaler(), ["age", "unit price"]))
    estimator = make_pipeline(columns, LogisticRegression()).fit(features, cases[target])
    (tmp_path / "m.onnx").write_bytes(to_onnx(estimator, features, options={"zipmap": zipmap}).SerializeToString())
    model = bound("m.onnx", cases, list(features)[::-1])
    assert (model.classes, model.text_features) == ([str(label) for label in estimator.classes_], {"ward"})
    np.testing.assert_allclose(model.predict(cases), estimator.predict_proba(features), atol=1e-6)
    with pytest.raises(ModelError, match="whole numbers for 'code'"):
        model.predict(cases.assign(code=np.nan))


@pytest.mark.parametrize(
    ("estimator", "target", "output", "method"),
    [
        (RandomForestClassifier(3, max_depth=3, random_state=0), "state", "probability", "predict_proba"),
        (LinearRegression(), "amount", "number", "predict"),
        (LinearSVC(), "state", "score", "decision_function"),
        (SVC(), "state", "score", "decision_function"),
        (RidgeClassifier(), "state", "score", "decision_function"),
        (LinearSVC(), "grade", "label", "predict"),
    ],
)
def test_a_model_with_one_matrix(bound, tmp_path, cases, numeric, estimator, target, output, method):
    matrix = numeric.to_numpy(np.float32)
    (tmp_path / "m.onnx").write_bytes(to_onnx(estimator.fit(matrix, cases[target]), matrix).SerializeToString())
    model = bound("m.onnx", cases, list(numeric))
    assert model.output == output
    np.testing.assert_allclose(model.predict(cases), getattr(estimator, method)(matrix), atol=1e-4)


def test_inputs_that_the_converter_renamed(bound, tmp_path, cases, features):
    table = features.set_axis(["capital-gain", "ward (now)", "2nd price", "code.x"], axis=1)
    table = table.astype({"capital-gain": np.float32, "2nd price": np.float32})
    names = list(table)
    columns = make_column_transformer((OneHotEncoder(), names[1::2]), (StandardScaler(), names[::2]))
    estimator = make_pipeline(columns, LogisticRegression()).fit(table, cases["state"])
    (tmp_path / "m.onnx").write_bytes(to_onnx(estimator, table).SerializeToString())
    study = study_of(
        card(columns={"positive": "well"}, model={"name": "M", "path": str(tmp_path / "m.onnx")}),
        test=table.assign(y=cases["state"]),
    )
    assert study.features[0] == "capital-gain"
    np.testing.assert_allclose(
        study.test.sample(len(table)).cases.probability, estimator.predict_proba(table)[:, 1], atol=1e-6
    )


def test_weights_in_a_second_file_are_in_the_digest_and_travel_with_the_model(bound, tmp_path, cases, numeric):
    models = []
    for weight in (1, 2):
        ports = [
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, width])
            for name, width in (("x", 2), ("y", 1))
        ]
        weights = onnx.numpy_helper.from_array(np.full((2, 1), weight, np.float32), "w")
        graph = onnx.helper.make_graph(
            [onnx.helper.make_node("MatMul", ["x", "w"], ["y"])], "sum", ports[:1], ports[1:], [weights]
        )
        made = onnx.helper.make_model(graph, ir_version=9, opset_imports=[onnx.helper.make_opsetid("", 17)])
        (tmp_path / str(weight)).mkdir()
        onnx.save(made, tmp_path / f"{weight}/m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
        models.append(bound(f"{weight}/m.onnx", cases, list(numeric)))
    assert (tmp_path / "1/m.onnx").read_bytes() == (tmp_path / "2/m.onnx").read_bytes()
    assert models[0].digest != models[1].digest
    sent = cloudpickle.dumps(models[1])
    (tmp_path / "2/m.data").unlink()
    np.testing.assert_allclose(cloudpickle.loads(sent).predict(cases), 2 * numeric.sum(axis=1), atol=1e-5)

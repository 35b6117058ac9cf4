import numpy as np
import pytest
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

from auditor.errors import ModelError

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

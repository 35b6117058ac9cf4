import numpy as np
import pytest
import skops.io
from sklearn import ensemble, linear_model, model_selection, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from auditor.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
LOGISTIC = linear_model.LogisticRegression()
ORDINARY = [
    [SimpleImputer(), preprocessing.StandardScaler(), PCA(2), LOGISTIC],
    [KNNImputer(), preprocessing.SplineTransformer(), PCA(4), SelectKBest(k=3), GaussianNB()],
    [preprocessing.FunctionTransformer(np.tanh), preprocessing.PowerTransformer(), MLPClassifier(3, max_iter=3)],
    [ensemble.RandomForestClassifier(3)],
    [ensemble.GradientBoostingClassifier(n_estimators=3)],
    [ensemble.HistGradientBoostingClassifier(max_iter=3, categorical_features=[0])],
    [ensemble.AdaBoostClassifier(n_estimators=3)],
    [ensemble.BaggingClassifier(n_estimators=2, max_features=2)],
    [ensemble.StackingClassifier([("a", LOGISTIC), ("b", DecisionTreeClassifier())], cv=2)],
    [KNeighborsClassifier()],
    [CalibratedClassifierCV(SVC(), cv=2)],
    [CalibratedClassifierCV(LOGISTIC, method="isotonic", cv=2)],
    [model_selection.GridSearchCV(LOGISTIC, {"C": [1, 2]}, scoring="roc_auc", cv=model_selection.StratifiedKFold(2))],
    [model_selection.RandomizedSearchCV(LOGISTIC, {"C": [1, 2]}, n_iter=1, cv=2)],
    [TransformedTargetRegressor(linear_model.TweedieRegressor(), func=np.log1p, inverse_func=np.expm1)],
]
if hasattr(model_selection, "TunedThresholdClassifierCV"):  # from scikit-learn 1.5
    ORDINARY.append([model_selection.TunedThresholdClassifierCV(LOGISTIC, cv=2, thresholds=3)])


@pytest.mark.parametrize("steps", ORDINARY, ids=lambda steps: type(steps[-1]).__name__)
def test_ordinary_pipelines_load_without_trust(bound, tmp_path, cases, features, steps):
    columns = make_column_transformer(
        (preprocessing.OneHotEncoder(sparse_output=False), make_column_selector(dtype_exclude=np.number)),
        remainder="passthrough",
    )
    estimator = make_pipeline(columns, *steps).fit(features, cases["event"])
    skops.io.dump(estimator, tmp_path / "m.skops")
    expected = getattr(estimator, "predict_proba", estimator.predict)(features)
    np.testing.assert_allclose(bound("m.skops", cases).predict(cases), expected, rtol=1e-12)


def test_other_types_need_trust(bound, tmp_path, cases, numeric):
    estimator = make_pipeline(preprocessing.FunctionTransformer(np.fliplr), LOGISTIC).fit(numeric, cases["event"])
    skops.io.dump(estimator, tmp_path / "m.skops")
    with pytest.raises(InputError, match=r"numpy\.fliplr.*--trust-model"):
        bound("m.skops", cases)
    np.testing.assert_allclose(bound("m.skops", cases, trust=True).predict(cases), estimator.predict_proba(numeric))


@pytest.mark.parametrize(("field", "value"), [("left_child", 10**6), ("right_child", 0), ("feature", 2)])
@pytest.mark.parametrize("kind", [ensemble.RandomForestClassifier, ensemble.GradientBoostingClassifier])
def test_a_damaged_tree_is_refused(bound, tmp_path, cases, numeric, kind, field, value):
    estimator = kind(n_estimators=2).fit(numeric, cases["event"])
    np.ravel(estimator.estimators_)[1].tree_.__getstate__()["nodes"][field][0] = value
    skops.io.dump(estimator, tmp_path / "m.skops")
    with pytest.raises(InputError, match="points outside itself"):
        bound("m.skops", cases)


@pytest.mark.parametrize(
    ("field", "value"), [("left", 10**6), ("right", 0), ("feature_idx", -1), ("is_categorical", 1)]
)
def test_a_damaged_histogram_tree_is_refused(bound, tmp_path, cases, numeric, field, value):
    estimator = ensemble.HistGradientBoostingClassifier(max_iter=2).fit(numeric, cases["event"])
    estimator._predictors[1][0].nodes[field][0] = value
    skops.io.dump(estimator, tmp_path / "m.skops")
    with pytest.raises(InputError, match="points outside itself"):
        bound("m.skops", cases)

"""Audits of simulated arrays without a card, checked against scikit-learn's own metrics."""

import pickle
import pydoc
import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import accuracy_score, mean_absolute_error, roc_auc_score
from sklearn.pipeline import make_pipeline

import auditor
from auditor.errors import InputError
from tests.command import auditor as command

ROWS = 240
RNG = np.random.default_rng(0)
X = RNG.normal(size=(ROWS, 3))
Y = (RNG.random(ROWS) < expit(2 * X[:, 0] - 1.5)).astype(int)
FRAME = pd.DataFrame(X, columns=["dose", "risk_score", "x"], index=np.arange(ROWS) * 2)
ON_ARRAYS, ON_FRAMES = LogisticRegression().fit(X, Y), LogisticRegression().fit(FRAME, Y)
P = ON_ARRAYS.predict_proba(X)[:, 1]
AUC = pytest.approx(roc_auc_score(Y, P))
TEXT = np.array(["well", "ill"])[Y]


def audit(*args, **kwargs):
    return auditor.audit(*args, **kwargs, only="data,performance", jobs=1)


def value(result, metric="roc_auc"):
    return result.record.measure(metric).value


def on_arrays(x):
    return expit(x[:, 0])


CALLS = {
    "arrays": lambda: audit(model=ON_ARRAYS, test=(X, Y), train=(X, Y)),
    "lists": lambda: audit(model=ON_ARRAYS, test=[X.tolist(), Y.tolist()]),
    "sparse": lambda: audit(model=ON_ARRAYS, test=(sparse.csr_matrix(X), Y[:, None])),
    "model first": lambda: audit(ON_FRAMES, FRAME, pd.Series(Y, name="relapse"), monitoring=X),
    "frames for arrays": lambda: audit(ON_ARRAYS, (FRAME, Y), train=(X, Y)),
    "arrays for frames": lambda: audit(ON_FRAMES, test=(X, Y == 1), positive=True),
    "named target": lambda: audit(ON_ARRAYS, FRAME.assign(bad=Y), target="bad"),
    "y also in X": lambda: audit(ON_FRAMES, FRAME.assign(bad=Y), pd.Series(Y, FRAME.index, name="bad")),
    "text labels": lambda: audit(LogisticRegression().fit(X, TEXT), X, TEXT),
    "outcomes alone": lambda: audit(test=Y, predictions=P),
    "beside a score": lambda: audit(test=(FRAME, Y), predictions=P),
    "predict_proba": lambda: audit(test=TEXT, predictions=np.c_[P, 1 - P]),
    "a column": lambda: audit(test=FRAME.assign(y=Y, out=P), target="y", predictions="out"),
    "a method": lambda: audit(ON_ARRAYS.predict_proba, X, Y),
    "a function": lambda: audit(lambda x: expit(x @ ON_ARRAYS.coef_[0]), X, TEXT),
    "partial card": lambda: audit({"decision": {"threshold": 0.3}, "task": "binary"}, model=ON_ARRAYS, test=(X, Y)),
}


@pytest.mark.parametrize("call", CALLS)
def test_every_way_to_call_it_gives_the_same_auc(call, capsys):
    result = CALLS[call]()
    assert value(result) == pytest.approx(roc_auc_score(Y, P), abs=1e-3) and not result.record.is_partial
    assert "model.name" in result.guesses and all(key in capsys.readouterr().out for key in list(result.guesses)[-1:])


def test_regressors_classes_and_texts():
    amounts, classes = X[:, 0] * 9 + RNG.normal(size=ROWS), np.array(["a", "b", "c"])[X.argmax(axis=1)]
    model = LinearRegression().fit(X, amounts)
    expected = pytest.approx(mean_absolute_error(amounts, model.predict(X)))
    assert value(audit(model, X, amounts), "mae") == expected
    assert value(audit(test=amounts, predictions=model.predict(X)), "mae") == expected
    model = LogisticRegression().fit(X[:30], classes[:30])
    expected = pytest.approx(accuracy_score(classes, model.predict(X)))
    assert value(audit(test=classes, predictions=model.predict_proba(X)), "accuracy") == expected
    texts = [f"pain {'high' if each > 0 else 'low'}" for each in X[:, 0]]
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, Y)
    assert value(audit(model, texts, Y)) == pytest.approx(roc_auc_score(Y, model.predict_proba(texts)[:, 1]))


def test_an_array_is_named_by_all_the_columns_that_the_model_was_fitted_on():
    model = make_pipeline(make_column_transformer(("passthrough", ["x", "dose"])), LogisticRegression()).fit(FRAME, Y)
    assert value(audit(model, X, Y)) == pytest.approx(roc_auc_score(Y, model.predict_proba(FRAME)[:, 1]))


def test_a_statsmodels_array_may_keep_its_constant():
    with_constant = np.c_[np.ones(ROWS), X]
    model = pytest.importorskip("statsmodels.api").Logit(Y, with_constant).fit(disp=0)
    assert value(audit(model, with_constant, Y)) == pytest.approx(roc_auc_score(Y, model.predict(with_constant)))


def test_what_a_sparse_matrix_leaves_out_stays_missing_for_xgboost():
    x = sparse.csr_matrix(np.where(np.abs(X) > 0.7, X, 0))
    y = (x[:, 0].toarray()[:, 0] == 0) ^ (X[:, 1] > 1)
    model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=3, n_jobs=1).fit(x, y)
    assert value(audit(model, x, y)) == pytest.approx(roc_auc_score(y, model.predict_proba(x)[:, 1]))


def test_an_unclear_positive_class_gets_the_call_that_settles_it():
    names = {"auditor": auditor, "X_test": X, "y_test": np.where(X[:, 0] + X[:, 1] > 0, "cat", "dog")}
    names["model"] = LogisticRegression().fit(X, names["y_test"])
    with pytest.raises(InputError, match="clearly the rarer") as raised:
        audit(model=names["model"], test=(X, names["y_test"]))
    call = next(line for line in str(raised.value).splitlines() if "positive='dog'" in line)
    assert eval(call.strip()[:-1] + ", only='data')", names).record.study.classes == ["cat", "dog"]


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: audit(), "test=(X_test, y_test)"),
        (lambda: audit(ON_ARRAYS, X, Y, X, Y), "train=(X_train, y_train)"),
        (lambda: audit(ON_ARRAYS, X=X, y=Y), "no argument `X`"),
        (lambda: audit(ON_ARRAYS, X, Y, segments=["x"]), '{"columns": {"segments": ...}}'),
        (lambda: audit(ON_ARRAYS, X, Y, sensitive=TEXT[1:]), "X has 240 rows, and sensitive has 239"),
        (lambda: audit(ON_ARRAYS, X, Y, exposure=P), "`exposure` is the name of a column"),
        (lambda: auditor.diff([1, 2, 3]), "diff(*audits)"),
        (lambda: audit(Y, P), "predictions=probabilities"),
        (lambda: audit(ON_ARRAYS, test=X), "a pair (X, y)"),
        (lambda: audit(ON_FRAMES, test=FRAME), "test=(X_test, y_test)"),
        (lambda: audit(ON_ARRAYS, X, Y[1:]), "X has 240 rows, and y has 239"),
        (lambda: audit(ON_ARRAYS, Y, X), "in that order"),
        (lambda: audit(ON_ARRAYS, X[:, 1:], Y), "2 columns, where 3"),
        (lambda: audit(ON_ARRAYS, FRAME, pd.Series(Y, FRAME.index)[::-1]), "y.loc[X.index]"),
        (lambda: audit(ON_ARRAYS, FRAME.assign(a=1.5), Y), '{"columns": {"features": [...]}}'),
        (lambda: audit({"tsk": "binary"}, ON_ARRAYS, X, Y), "Did you mean 'task'"),
        (lambda: auditor.diff(ON_ARRAYS, ON_FRAMES), "Audit each model first"),
    ],
)
def test_a_wrong_call_says_what_is_right(call, said):
    with pytest.raises(InputError, match=re.escape(said)):
        call()


def test_a_saved_card_runs_again_to_the_same_measures(tmp_path):
    partial = {"purpose": "A trial.", "requirements": [{"metric": "roc_auc", "min": 0.6}], "columns": {"id": "case"}}
    frame = FRAME.rename_axis("case")
    for name, first, trust in (
        ("one", audit(partial, ON_FRAMES, frame, TEXT == "ill", train=(frame[:99], Y[:99] == 1)), False),
        ("two.yaml", audit(lambda x: expit(x[:, 0]), X, TEXT), True),
        ("three.yaml", audit(test=TEXT, predictions=np.c_[P, 1 - P]), False),
    ):
        card = first.save_card(tmp_path / name)
        again = audit(card, trust_model=trust)
        assert again.record.measures == first.record.measures and not again.guesses and "# guess: " in card.read_text()
        assert again.record.requirements == first.record.requirements
        found = auditor.verify(first, card, trust_model=trust, jobs=1)
        assert found.holds, found
        with pytest.raises(InputError, match="never overwritten"):
            first.save_card(card)
    assert pickle.loads(pickle.dumps(first)).record.measures == first.record.measures


def test_a_partial_file_is_completed_in_python_and_refused_by_the_command(tmp_path):
    pd.DataFrame({"y": Y, "p": P, "sex": np.where(X[:, 1] > 0, "f", "m")}).to_csv(tmp_path / "test.csv", index=False)
    (card := tmp_path / "card.yaml").write_text("data: {test: test.csv}\nmodel: {name: Mine}\n")
    result = audit(card)
    assert (
        value(result) == AUC and result.record.card.columns.sensitive == ["sex"] and "model.name" not in result.guesses
    )
    assert value(audit(result.save_card(tmp_path / "elsewhere"))) == AUC
    assert command("run", card, "-o", tmp_path / "out").status == 2


def test_a_whole_card_gains_no_more_than_its_arrays_need():
    whole = {"model": {"name": "Mine"}, "task": "binary", "columns": {"target": "y"}}
    assert list(audit(whole, ON_ARRAYS, FRAME.rename(columns={"x": "age"}), Y).guesses) == ["columns.features"]


def test_help_shows_the_interface():
    text = pydoc.render_doc(auditor, renderer=pydoc.plaintext)
    assert "test=(X_test, y_test)" in text and "save_card(" in text and "predictions:" in text


def test_a_kept_card_verifies_only_with_the_audited_table_and_model(tmp_path):
    first, frame = audit(ON_FRAMES, FRAME, Y), FRAME.assign(outcome=Y)
    card = first.save_card(tmp_path / "table")
    frame.assign(x=frame["x"] + 1e-12).to_parquet(card.with_name("test.parquet"), index=False)
    assert "test" in auditor.verify(first, card, jobs=1).inputs
    other = audit(LogisticRegression(C=0.01).fit(FRAME, Y), FRAME, Y).save_card(tmp_path / "model")
    assert auditor.verify(first, other, jobs=1).results


def test_a_model_verifies_beside_another_release_if_its_results_are_the_same(tmp_path, monkeypatch):
    first = auditor.audit(ON_FRAMES, FRAME, Y, only="design", jobs=1)
    card = first.save_card(tmp_path)
    monkeypatch.setattr("sklearn.base.__version__", "9.0.0")
    assert auditor.audit(card, only="design", jobs=1).record.findings_of("library-mismatch")
    found = auditor.verify(first, card, jobs=1)
    assert found.holds and "ran with 9.0.0" in found.not_compared[-1]


SEX = np.where(X[:, 1] > 0, "f", "m")


@pytest.mark.parametrize(
    ("model", "x", "sensitive", "column"),
    [
        (ON_ARRAYS, X, SEX, "group"),
        (ON_ARRAYS, X, list(SEX), "group"),
        (ON_FRAMES, FRAME, pd.Series(SEX, FRAME.index, name="kind"), "kind"),
        (ON_FRAMES, FRAME.assign(kind=SEX), pd.DataFrame({"kind": SEX}, FRAME.index), "kind"),
        (ON_FRAMES, FRAME.assign(kind=SEX), "kind", "kind"),
    ],
)
def test_groups_are_given_by_name_or_by_value(model, x, sensitive, column):
    options = {"sensitive": sensitive, "favourable": "negative", "only": "subgroups", "jobs": 1}
    record = auditor.audit(model, x, Y, train=(x, Y), **options).record
    spared = pd.Series(P < 0.5).groupby(SEX).mean()
    ratios = {row.group[column]: row.value for row in record.measures if row.metric == "impact_ratio"}
    assert ratios == pytest.approx(dict(spared / spared.max()))


def test_the_conclusion_says_what_was_guessed_until_the_card_is_kept(tmp_path):
    result = audit(ON_FRAMES, FRAME.assign(sex=SEX), Y)
    assert "guessed the positive outcome (“1”) and the sensitive attributes (“sex”)" in result.conclusion.text
    assert "guessed" not in audit(result.save_card(tmp_path)).conclusion.text
    assert "positive outcome" not in audit(ON_FRAMES, FRAME, Y, positive=1).conclusion.text

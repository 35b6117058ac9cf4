"""Re-validation, held against scikit-learn and statsmodels by hand. All data is simulated."""

import cloudpickle
import joblib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn import model_selection as ms
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import r2_score, root_mean_squared_error
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import auditor
from auditor import demo
from auditor.analysis.learner import learner_of
from auditor.card.read import read_card
from auditor.errors import InputError
from auditor.report.documents import render
from auditor.report.scope import not_assessed
from auditor.sections.refit.inflated_score import refit
from auditor.sections.refit.splits import Splitter, pool_rows
from tests.studies import card, check, findings, record_of, study_of

X = ["a", "b", "c"]
RMSE = "neg_root_mean_squared_error"
FOLDS = ms.KFold(5, shuffle=True, random_state=0)
ON = {"refit": True}


def plain(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=X)
    return frame.assign(y=2 * frame["a"] + frame["b"] + rng.normal(size=rows))


def people(count=30, visits=12):
    """Each has a level of their own, and a feature `c` by which a model can recognise them."""
    rng, frame = np.random.default_rng(1), plain(count * visits)
    person = np.repeat(np.arange(count), visits)
    return frame.assign(
        person=person + 1, c=rng.normal(size=count)[person], y=frame["a"] + rng.normal(0, 5, count)[person]
    )


def halves(frame):
    return ms.train_test_split(frame, random_state=0)


def inputs(frame, model, task="regression", columns=None, features=X, **settings):
    train, test = halves(frame) if isinstance(frame, pd.DataFrame) else frame
    model.fit(train[features], train["y"])
    return {"card": card(task, columns, evaluation=ON, refit=settings), "model": model, "train": train, "test": test}


def refitted(*arguments, **settings):
    return refit.run(study_of(**inputs(*arguments, **settings))).part


def audited(*arguments, **settings):
    return record_of(**inputs(*arguments, **settings), only=["design"])


def pooled(frame):
    rows = pd.concat(halves(frame))
    return rows[X], rows["y"]


def test_keeping_people_apart_gives_what_grouped_folds_give():
    frame, model = people(), KNeighborsRegressor(1)
    frame["c"] *= 1000
    record = audited(frame, model, columns={"entity": "person"}, only="steps")
    steps, rows = record.sections.design.refit.steps, pd.concat(halves(frame))
    by_hand = {
        "cv": ms.PredefinedSplit(-rows["person"] % 5)
    }  # people with as many rows are dealt in turn, the last first
    folds, honest = ms.cross_val_score(model, rows[X], rows["y"], **by_hand), steps[-1].scores["r2"]
    assert [step.change for step in steps] == ["reported", "refitted", "folds", "entities"]
    assert honest.folds == pytest.approx(folds)
    assert honest.value == pytest.approx(folds.mean())
    assert honest.pooled == pytest.approx(
        r2_score(rows["y"], ms.cross_val_predict(model, rows[X], rows["y"], **by_hand))
    )
    assert honest.high < 0.3 < 0.9 < steps[0].scores["r2"].value == pytest.approx(steps[1].scores["r2"].value)
    assert "R² goes from 0.9" in findings(record, "inflated-score")[0].message
    assert "With entities kept apart" in render(record, ["html"]).files["dossier.html"].decode()


def test_the_readmission_example_steps_down_to_the_honest_score(tmp_path):
    record = record_of(demo.build("readmission", tmp_path)[0], only=["design"])
    assert record.findings[0].title == "The ROC AUC was reported as 0.82; without the leaks it is 0.76"
    steps = record.sections.design.refit.steps
    assert [(step.change, step.columns) for step in steps[3:]] == [
        ("entities", []),
        ("time", []),
        ("late", ["helpline_calls"]),
    ]


def test_the_diabetes_example_gains_by_pruning(tmp_path):
    first, second = (record_of(each, only=["design"]) for each in demo.build("diabetes", tmp_path))
    unpruned, pruned = first.sections.design.refit, second.sections.design.refit
    assert (unpruned.learning.limited_by, pruned.learning.limited_by) == ("variance", "bias")
    assert unpruned.bias_variance.variance > 3 * pruned.bias_variance.variance
    assert unpruned.complexity.in_use == "0" != unpruned.complexity.best
    assert pruned.tuning.tried == 6
    assert not (unpruned.failures or unpruned.left_out or pruned.failures or pruned.left_out)
    assert not render(second, ["html"]).problems


def test_copies_are_taken_out_of_training():
    train, test = halves(plain(600))
    found = refitted((pd.concat([train, test.head(100)]), test), DecisionTreeRegressor(random_state=0), only="steps")
    clean = DecisionTreeRegressor(random_state=0).fit(train[X], train["y"])
    assert (found.steps[-1].change, found.repeats_dropped) == ("copies", 100)
    assert found.steps[-1].scores["r2"].value == pytest.approx(clean.score(test[X], test["y"]))


def test_an_oversampled_training_set_does_not_leak_into_new_folds():
    train, test = halves(plain())
    found = refitted((pd.concat([train, train]), test), KNeighborsRegressor(1), only="methods", methods="k_fold")
    by_hand = ms.cross_val_score(KNeighborsRegressor(1), *pooled(plain()), cv=FOLDS)
    assert found.methods[0].scores["r2"].folds == pytest.approx(by_hand)


def test_a_leaking_feature_is_removed_from_a_pipeline_that_asks_for_it_by_name():
    frame = plain().assign(c=lambda rows: 3 * rows["y"])
    model = make_pipeline(make_column_transformer((StandardScaler(), X)), LinearRegression())
    last, (train, test) = refitted(frame, model, only="steps").steps[-1], halves(frame)
    without = LinearRegression().fit(train[["a", "b"]], train["y"]).score(test[["a", "b"]], test["y"])
    assert (last.change, last.columns, last.scores["r2"].value) == ("leaking", ["c"], pytest.approx(without))


def test_a_model_that_learnt_the_test_rows_is_given_its_honest_score():
    given = inputs(plain(800), DecisionTreeRegressor(random_state=0), only="steps")
    given["model"].fit(*pooled(plain(800)))
    assert findings(record_of(**given, only=["design"]), "inflated-score")


def test_a_sound_study_passes():
    record = audited(plain(), LinearRegression(), only="steps")
    assert check(record, "inflated-score").status == "passed"


@pytest.mark.parametrize("method", ["k_fold", "repeated", "leave_one_out"])
def test_methods_equal_scikit_learn(method):
    score = refitted(plain(60), Ridge(), only="methods", methods=method).methods[0].scores["rmse"]
    x, y = pooled(plain(60))
    if method == "leave_one_out":
        expected = root_mean_squared_error(y, ms.cross_val_predict(Ridge(), x, y, cv=ms.LeaveOneOut()))
        assert (score.value, score.folds) == (pytest.approx(expected), [])
    else:
        folds = FOLDS if method == "k_fold" else ms.RepeatedKFold(n_splits=5, n_repeats=3, random_state=0)
        assert score.folds == pytest.approx(-ms.cross_val_score(Ridge(), x, y, cv=folds, scoring=RMSE))


@pytest.mark.parametrize("model", [LogisticRegression(), SVC()])
def test_classes_keep_their_spelling_and_the_positive_one_may_come_first(model):
    frame = plain().assign(y=lambda rows: np.where(rows["y"] > 1, "ill", "well"))
    found = refitted(frame, model, "binary", {"positive": "ill"}, only="methods", methods="stratified")
    by_hand = ms.cross_val_score(
        model, *pooled(frame), cv=ms.StratifiedKFold(5, shuffle=True, random_state=0), scoring="roc_auc"
    )
    assert found.methods[0].scores["roc_auc"].folds == pytest.approx(by_hand)


@pytest.mark.parametrize("method", ["holdout", "repeated", "grouped", "leave_one_out", "rolling_origin", "bootstrap"])
def test_no_person_is_on_both_sides_and_no_origin_sees_its_future(method):
    frame = people().assign(day=lambda rows: pd.Timestamp("2024-01-01") + pd.to_timedelta(rows.index % 12 * 7, "D"))
    given = inputs(frame, Ridge(), columns={"entity": "person", "time": "day"})
    given["card"]["validation"] = {"horizon_days": 10}
    study = study_of(**given)
    pool = pool_rows(study)
    for fit, held in Splitter.named(study, pool, method).split(pool.positions()):
        fitted, tested = pool.rows.frame.iloc[fit], pool.rows.frame.iloc[held]
        assert len(fit) and len(held) and set(fitted["person"]).isdisjoint(tested["person"])
        assert method != "rolling_origin" or (tested["day"].min() - fitted["day"].max()).days > 10


def test_the_bootstrap_of_a_nearest_neighbour():
    """Its apparent error is 0. Its prediction carries one neighbour's noise, some of which is variance."""
    found = refitted(
        plain().assign(y=np.random.default_rng(3).normal(size=300)),
        KNeighborsRegressor(1),
        only=["methods", "bias_variance"],
        methods="bootstrap",
    )
    out_of_bag, blend = (each.scores["rmse"] for each in found.methods)
    assert out_of_bag.value == pytest.approx(np.sqrt(2), abs=0.12)
    assert blend.value == pytest.approx(0.632 * out_of_bag.value)
    assert found.bias_variance.bias_and_noise + found.bias_variance.variance == pytest.approx(
        out_of_bag.pooled**2, rel=0.05
    )


@pytest.mark.parametrize("from_card", [True, False])
def test_nested_cross_validation_equals_scikit_learn(from_card):
    grid, inner = {"n_neighbors": [2, 4, 6, 9]}, ms.KFold(3, shuffle=True, random_state=0)
    search = ms.GridSearchCV(KNeighborsRegressor(), grid, cv=inner, scoring=RMSE)
    model = make_pipeline(KNeighborsRegressor()) if from_card else search
    found, (x, y) = refitted(plain(), model, only="tuning", grid=grid if from_card else {}).tuning, pooled(plain())
    assert found.nested.folds == pytest.approx(-ms.cross_val_score(search, x, y, cv=FOLDS, scoring=RMSE))
    assert found.unnested == pytest.approx(-search.set_params(cv=FOLDS).fit(x, y).best_score_)
    assert found.optimism == pytest.approx(found.nested.value - found.unnested)


def test_the_complexity_curve_equals_scikit_learn():
    tree = DecisionTreeRegressor(random_state=0)
    found, depths = refitted(plain(), tree, only="complexity").complexity, [1, 2, 3, 5, 8, 12, None]
    train, held = ms.validation_curve(
        tree, *pooled(plain()), param_name="max_depth", param_range=depths, cv=FOLDS, scoring=RMSE
    )
    assert [each.train for each in found.points] == pytest.approx(-train.mean(axis=1))
    assert [each.held_out.value for each in found.points] == pytest.approx(-held.mean(axis=1))
    assert found.in_use == "none"


def test_a_stump_is_limited_by_bias_and_loses_to_a_line():
    found = refitted(plain(800), DecisionTreeRegressor(max_depth=1), only=["learning", "simple_model"])
    line = -ms.cross_val_score(LinearRegression(), *pooled(plain(800)), cv=FOLDS, scoring=RMSE).mean()
    assert (found.learning.limited_by, found.learning.rows) == ("bias", [80, 160, 320, 640])
    assert found.simple_model.simple == pytest.approx(line)
    assert found.simple_model.difference.low > 0


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_information_criteria_equal_statsmodels(task):
    frame = plain() if task == "regression" else plain().assign(y=lambda rows: 1 * (rows["y"] > 0))
    model, theirs = (LinearRegression(), sm.OLS) if task == "regression" else (LogisticRegression(C=1e9), sm.Logit)
    found, train = audited(frame, model, task, only="steps").sections.design.likelihood, halves(frame)[0]
    fitted = theirs(train["y"], sm.add_constant(train[X])).fit()
    assert (found.aic, found.bic) == pytest.approx((fitted.aic, fitted.bic), abs=0.01)
    assert found.aic_without_features == pytest.approx(theirs(train["y"], np.ones(len(train))).fit().aic)
    assert found.adjusted_r2 == pytest.approx(getattr(fitted, "rsquared_adj", None))


@pytest.mark.parametrize(("final", "takes"), [(Ridge(), True), (KNeighborsRegressor(), False)])
def test_weights_go_to_a_fit_that_takes_them(final, takes):
    frame = plain().assign(w=lambda rows: np.where(rows["y"] > 1, 9.0, 1.0))
    found, (train, test) = refitted(frame, make_pipeline(final), columns={"weight": "w"}, only="steps"), halves(frame)
    final.fit(train[X], train["y"], **({"sample_weight": train["w"]} if takes else {}))
    assert found.weighted is takes
    assert found.steps[1].scores["r2"].value == pytest.approx(final.score(test[X], test["y"], test["w"]))


def test_an_unseeded_model_gives_the_same_record_at_any_jobs_and_is_not_touched(tmp_path):
    model = make_pipeline(StandardScaler(), RandomForestRegressor(3, n_jobs=2))
    given = inputs(plain(), model, only=["methods", "learning"], methods="k_fold")
    before = joblib.hash(model.set_params(memory=str(tmp_path / "cache")))
    one, three = (auditor.audit(**given, only=["design"], jobs=jobs).record.sections.design.refit for jobs in (1, 3))
    assert one.model_dump_json() == three.model_dump_json()
    assert joblib.hash(model) == before
    assert not list(tmp_path.iterdir())


def test_fits_can_be_sent_to_another_process(monkeypatch):
    study = study_of(**inputs(people(), Ridge(), columns={"entity": "person"}, only=["steps", "simple_model"]))
    here = refit.run(study).part

    def elsewhere(function, items):
        return (cloudpickle.loads(cloudpickle.dumps(function))(item) for item in items)

    monkeypatch.setattr(study.workers, "each", elsewhere)
    assert refit.run(study).part == here


def test_a_failing_fold_is_reported_without_its_text():
    class Picky(Ridge):
        def fit(self, x, y):
            if len(x) == 240 and plain()["a"][0] not in np.asarray(x):
                raise KeyError("a secret")
            return super().fit(x, y)

    found = refitted(plain(), Picky(), only="methods", methods="k_fold")
    score = found.methods[0].scores["rmse"]
    assert (found.failures, score.folds.count(None)) == ({"KeyError": 1}, 1)
    assert score.value == pytest.approx(np.mean([each for each in score.folds if each]))


def test_budgets_are_kept_and_stated():
    record = audited(plain(1000), Ridge(), max_rows=200, max_fits=12)
    found, page = record.sections.design.refit, render(record, ["html"]).files["dossier.html"].decode()
    assert (found.rows, found.available, found.fits) == (200, 1000, 11)
    assert set(found.left_out) == {"bootstrap", "learning", "complexity", "bias_variance"}
    assert "200 of the 1,000" in page and "refit.max_fits" in page


@pytest.mark.parametrize("kind", ["off", "function", "frozen"])
def test_without_a_copy_one_line_names_the_key(kind):
    given = inputs(plain(), Ridge(), columns={"features": X})
    fitted = given["model"]
    given["card"]["evaluation"] = {"refit": kind != "off"}
    if kind == "frozen":
        given["model"] = pytest.importorskip("sklearn.frozen").FrozenEstimator(fitted)
    elif kind == "function":
        given["model"] = lambda x: fitted.predict(x)
    record = record_of(**given, only=["design"])
    assert len([gap for gap in not_assessed(record) if "evaluation.refit" in gap.reason]) == 1
    assert check(record, "inflated-score").status == "not_assessed"


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
def test_boosters_that_stopped_early_are_copied(library, tmp_path, monkeypatch, capfd):
    module = pytest.importorskip(library)
    frame = plain().assign(
        y=lambda rows: 1 * (rows["y"] > 0), c=lambda rows: pd.Categorical(np.where(rows["c"] > 0, "u", "v"))
    )
    train, test = halves(frame)
    watched = {"eval_set": [(test[X], test["y"])]}
    if library == "xgboost":
        model = module.XGBClassifier(n_estimators=60, early_stopping_rounds=2, enable_categorical=True, n_jobs=1)
    elif library == "lightgbm":
        model, watched = module.LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1), {}
    else:
        model = module.CatBoostClassifier(10, cat_features=["c"], thread_count=1, train_dir=str(tmp_path / "first"))
    model.fit(train[X], train["y"], **watched)
    capfd.readouterr()
    monkeypatch.chdir(tmp_path)
    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    settings = {"only": ["steps", "complexity"], "folds": 2}
    found = refit.run(study_of(card("binary", evaluation=ON, refit=settings), model, train=train, test=test)).part
    reported, again = (step.scores["roc_auc"].value for step in found.steps)
    assert again == pytest.approx(reported, abs=0.02)
    assert found.complexity and not found.failures
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == written
    assert capfd.readouterr().out == ""


def test_models_of_arrays_and_of_texts_are_copied():
    train, test = halves(plain().assign(note=lambda rows: np.where(rows["a"] > 0, "good day", "bad day")))
    models = {
        "note": make_pipeline(CountVectorizer(), Ridge()).fit(train["note"], train["y"]),
        "a": make_pipeline(FunctionTransformer(lambda x: x[:, :1]), Ridge()).fit(train[["a"]].to_numpy(), train["y"]),
    }
    for name, model in models.items():
        settings = card("regression", {"features": [name]}, evaluation=ON, refit={"only": "steps"})
        steps = refit.run(study_of(settings, model, train=train, test=test)).part.steps
        assert steps[1].scores["r2"].value == pytest.approx(steps[0].scores["r2"].value)


def test_a_search_that_shuffles_is_seeded():
    search = ms.GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=ms.KFold(2, shuffle=True))
    study = study_of(**inputs(plain(), search))
    assert (learner_of(study, whole_search=True).blank().cv.random_state, search.cv.random_state) == (0, None)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression", "forecast"])
def test_every_part_runs_on_a_few_untidy_rows(task):
    frame = plain(32).assign(day=np.arange(32), flat=1.0)
    frame.loc[::5, "b"] = np.nan
    model = DecisionTreeRegressor(max_depth=2, random_state=0)
    if task in ("binary", "multiclass"):
        frame["y"], model = (
            pd.qcut(frame["y"], 2 + (task == "multiclass"), labels=False),
            DecisionTreeClassifier(random_state=0),
        )
    columns = {"time": "day"} if task == "forecast" else {}
    record = audited((frame[:24], frame[24:]), model, task, columns, [*X, "flat"], resamples=10, folds=3)
    assert record.sections.design.refit.methods[0].scores[record.sections.design.refit.metrics[0]].value is not None
    assert not render(record, ["html"]).problems


def test_a_cards_values_are_read_as_they_are_meant(tmp_path):
    path = tmp_path / "card.yaml"
    start = "model: {name: M}\ntask: binary\ncolumns: {target: y, score: p}\nrefit: {grid: {x: [%s]}}"
    path.write_text(start % "1, 1.0, 1e-3, true, none, null, sqrt")
    assert repr(read_card(path).card.refit.grid["x"]) == "[1, 1.0, 0.001, True, None, None, 'sqrt']"
    path.write_text(start % "some/file")
    with pytest.raises(InputError, match="one word"):
        auditor.audit(path)


def test_an_unknown_setting_is_named():
    found = refitted(plain(), Ridge(), only="complexity", complexity={"setting": "alpah", "values": [1, 2]})
    assert "Did you mean 'alpha'" in found.left_out["complexity"]

"""A transparent model is printed as it is. The references are the libraries' own coefficients."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from auditor.report.documents import render
from auditor.sections.explanations.tables import model_tables
from auditor.sections.explanations.transparent import as_it_is
from tests.probes.models import audited, card_for, people
from tests.studies import study_of

FEATURES = ["a", "b", "plan"]


def table():
    found = people(600)
    found.loc[:2, "plan"] = "Zebedee"
    return found.assign(b=found["b"] * 1000 + 5000)


def read(model, rows, features=FEATURES, **settings):
    return as_it_is(study_of(card_for(features, **settings), model, test=rows))


def values(equation):
    return {(each.name, each.compared): each.estimate.value for each in equation.coefficients if each.blank_as is None}


def prepared(learner, numbers=None):
    numbers = numbers or make_pipeline(SimpleImputer(), StandardScaler())
    encoder = OneHotEncoder(handle_unknown="ignore")
    return make_pipeline(make_column_transformer((numbers, ["a", "b"]), (encoder, ["plan"])), learner)


@pytest.mark.parametrize(("positive", "sign"), [(1, 1), (0, -1)])
def test_a_pipeline_is_given_in_the_columns_own_units_for_the_audited_class(positive, sign):
    rows = table().assign(a=lambda t: t["a"].mask(t.index % 9 == 0))
    model = prepared(LogisticRegression()).fit(rows[FEATURES], rows["y"])
    found = read(model, rows, columns={"positive": positive})
    (equation,), own = found.equations, sign * model[-1].coef_[0]
    ours, scales = values(equation), model[0].transformers_[0][1][-1].scale_
    assert [ours["a", ""], ours["b", ""]] == pytest.approx(own[:2] / scales)
    assert ours["plan", "“plus”"] - ours["plan", "“basic”"] == pytest.approx(own[5] - own[3])
    assert equation.coefficients[1].blank_as == pytest.approx(rows["a"].mean())
    assert (equation.link, equation.withheld) == ("logit", 1)
    assert "Zebedee" not in found.model_dump_json()


def test_a_poisson_model_has_a_log_link_and_its_own_intercept():
    rows = people(600).assign(y=lambda t: np.random.default_rng(0).poisson(np.exp(0.4 * t["a"])))
    model = PoissonRegressor().fit(rows[["a", "b"]], rows["y"])
    (equation,) = read(model, rows, ["a", "b"], task="regression").equations
    assert equation.link == "log"
    assert [equation.intercept, *values(equation).values()] == pytest.approx([model.intercept_, *model.coef_])


def test_several_classes_are_each_compared_with_the_first():
    rows = people(600).assign(y=lambda t: np.digitize(t["a"] + t["idle"], [-1, 1]))
    model = LogisticRegression().fit(rows[["a", "b"]], rows["y"])
    ours = [list(values(each).values()) for each in read(model, rows, ["a", "b"], task="multiclass").equations]
    assert np.array(ours) == pytest.approx(model.coef_[1:] - model.coef_[0])


def test_what_does_not_reproduce_the_model_is_not_shown():
    rows = people(600).assign(y=lambda t: t["a"] + 0.01 * t["a"] * t["b"])
    model = make_pipeline(PolynomialFeatures(interaction_only=True), LinearRegression())
    assert read(model.fit(rows[["a", "b"]], rows["y"]), rows, ["a", "b"], task="regression") is None


def test_statsmodels_terms_come_with_their_standard_errors():
    formulas, rows = pytest.importorskip("statsmodels.formula.api"), table()
    rows.loc[:2, "y"] = [0, 1, 0]
    fit = formulas.logit("y ~ a * np.log(b) + C(plan, Treatment('basic'))", rows).fit(disp=0)
    found = read(fit, rows)
    terms = {(each.name, each.compared): each for each in found.equations[0].coefficients}
    for ours, theirs in [(("a:np.log(b)", ""), "a:np.log(b)"), (("plan", "“max”"), fit.params.index[2])]:
        assert terms[ours].standard_error == pytest.approx(fit.bse[theirs])
        assert [terms[ours].estimate.low, terms[ours].estimate.high] == pytest.approx(list(fit.conf_int().loc[theirs]))
    assert terms["plan", "“basic”"].is_reference
    assert "Zebedee" not in found.model_dump_json()


@pytest.mark.parametrize("library", ["lifelines", "sksurv"])
def test_a_cox_model_gives_its_log_hazard_ratios(library):
    pytest.importorskip(library)
    rows = people(400).assign(years=lambda t: np.random.default_rng(0).exponential(np.exp(-0.5 * t["a"])))
    if library == "lifelines":
        from lifelines import CoxPHFitter

        model = CoxPHFitter().fit(rows[["a", "b", "years", "y"]], "years", "y")
        own = model.params_.to_numpy()
    else:
        from sksurv.linear_model import CoxPHSurvivalAnalysis
        from sksurv.util import Surv

        model = CoxPHSurvivalAnalysis().fit(rows[["a", "b"]], Surv.from_arrays(rows["y"] == 1, rows["years"]))
        own = model.coef_
    found = read(model, rows, ["a", "b"], task="survival", columns={"duration": "years"}, evaluation={"horizon": 1})
    assert found.equations[0].link == "cloglog"
    assert list(values(found.equations[0]).values()) == pytest.approx(own)


def weights_of_evidence(numbers):
    a, b = np.asarray(numbers, float).T
    return np.column_stack([np.array([-1, 0.2, 0.9])[np.digitize(a, [-0.5, 1])], 0.3 * (b > 5000)])


def test_the_printed_points_of_a_scorecard_add_up_to_the_models_odds():
    rows = people(600).assign(b=lambda t: t["b"] * 1000 + 5000)
    model = prepared(LogisticRegression(), FunctionTransformer(weights_of_evidence)).fit(rows[FEATURES], rows["y"])
    record = audited("explanations", model, rows, features=FEATURES)
    (printed,) = model_tables(record)
    points = {row[1].removesuffix(" (reference)"): float(row[2].replace("−", "-")) for row in printed.rows}
    assert list(points)[:4] == ["under −0.5", "−0.5 to under 1", "1 or more", "over 5000, against 5000 or less"]
    total = float(printed.text.split("Start from ")[1].split()[0]) + points["1 or more"] + points["“max”"]
    risk = model.predict_proba(pd.DataFrame({"a": [1.0], "b": [5000.0], "plan": ["max"]}))[0, 1]
    assert total == pytest.approx(600 + 20 * np.log2((1 - risk) / risk / 50), abs=0.15)
    assert record.sections.explanations.surrogate is None
    assert "The model as a scorecard" in render(record, ["html"]).files["dossier.html"].decode()


def test_a_trees_rules_are_in_the_columns_own_units_and_hide_small_leaves():
    rows = table().assign(a=lambda t: (10 * t["a"]).round())
    rows["y"] = ((rows["a"] > 2) & (rows["plan"] == "max") | (rows["plan"] == "Zebedee")).astype(int)
    model = prepared(DecisionTreeClassifier(random_state=0)).fit(rows[FEATURES], rows["y"])
    tree = read(model, rows).tree
    words = {each.name: each.words for each in tree.rules[0].conditions}
    assert words in [{"a": cut, "plan": "is “max”"} for cut in ("is over 2.5", "is 2.5 or more")]
    assert tree.rules[0].output == 1
    sizes = np.bincount(model[-1].apply(model[0].transform(rows[FEATURES])))
    assert (len(tree.rules), tree.withheld) == ((sizes >= 10).sum(), ((sizes > 0) & (sizes < 10)).sum())
    assert tree.withheld
    assert "Zebedee" not in tree.model_dump_json()

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.formula import options

from auditor.errors import InputError

TERMS = "np.tanh(age) + ward + C(code) + Q('unit price')"


@pytest.mark.parametrize(
    ("fit", "target", "output", "classes"),
    [
        (smf.ols, "amount", "number", None),
        (smf.logit, "event", "probability", None),
        (smf.poisson, "grade", "number", None),
        (smf.mnlogit, "grade", "probability", ["0", "1", "2"]),
    ],
)
def test_formulas(bound, cases, features, fit, target, output, classes):
    results = fit(f"{target} ~ {TERMS}", cases).fit(disp=False)
    test = features.astype({"code": "str"})
    model = bound(results, test)
    assert (model.output, model.classes, model.features) == (output, classes, sorted(features))
    np.testing.assert_allclose(model.predict(test), results.predict(cases))
    with_blank = model.predict(test[:3].assign(age=[0, np.nan, 0]))
    assert np.isnan(with_blank).reshape(3, -1).any(axis=1).tolist() == [False, True, False]


def test_a_binomial_model_of_a_text_outcome_predicts_its_first_level(bound, tmp_path, cases):
    results = smf.glm("state ~ age + ward", cases, family=sm.families.Binomial()).fit()
    results.save(tmp_path / "m.pickle")
    model = bound("m.pickle", cases, trust=True)
    assert model.classes == ["sick", "well"]
    assert model.predict(cases)[:, 0].mean() == pytest.approx((cases["state"] == "sick").mean())


@pytest.mark.parametrize("named", [True, False])
def test_the_constant_is_added(bound, cases, numeric, named):
    matrix = sm.add_constant(numeric if named else numeric.to_numpy(), prepend=named)
    results = sm.Logit(cases["event"].to_numpy(), matrix).fit(disp=False)
    model = bound(results, cases, None if named else list(numeric))
    np.testing.assert_allclose(model.predict(cases), results.predict(matrix))


def test_an_offset_that_does_not_multiply_the_prediction_is_refused(bound, cases):
    with pytest.raises(InputError, match="offset or exposure"):
        bound(smf.glm("grade ~ age", cases, offset=cases["code"]).fit(), cases)


def test_a_formula_read_by_formulaic(bound, cases, monkeypatch):
    monkeypatch.setattr(options, "formula_engine", "formulaic")
    results = smf.ols("amount ~ np.tanh(age) + ward + C(code)", cases).fit()
    test = cases[cases["ward"] != "a"]
    np.testing.assert_allclose(bound(results, test).predict(test), results.predict(test))


def test_a_time_series_model_is_refused_by_name(bound, cases):
    with pytest.raises(InputError, match=r"AutoReg.*columns\.prediction"):
        bound(sm.tsa.AutoReg(cases["amount"], 1).fit(), cases)

"""Counts and totals over an exposure: the metrics, the models' readings, and what is and is not a finding."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from sklearn.linear_model import PoissonRegressor

from auditor.errors import InputError
from auditor.inputs import partitions
from auditor.stats.cases import Cases
from auditor.stats.metrics import rates
from auditor.stats.resampling import BUCKETS, Resampler
from auditor.stats.sums import tally_cases
from tests.studies import card, findings, record_of, study_of

FEATURES = ["power", "urban"]
STORED = {"prediction": "expected", "exposure": "years"}


def policies(rows=6000, seed=0, more=1.0):
    """Poisson claims `y` around `expected`, times `more` where `urban` is 1."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"power": rng.normal(size=rows), "urban": rng.integers(2, size=rows)})
    table["years"] = rng.uniform(0.05, 1, rows) * np.where(table["urban"], 1, 0.5)
    table["expected"] = np.exp(-1.5 + 0.5 * table["power"] + table["urban"]) * table["years"]
    return table.assign(y=rng.poisson(table["expected"] * np.where(table["urban"], more, 1)))


def regression(columns=STORED, **keys):
    return card("regression", columns, **keys)


def lorenz_gini(actual, rate, exposure):
    points = pd.DataFrame({"x": exposure, "y": actual}).groupby(np.asarray(rate)).sum().cumsum()
    x, y = (np.append(0, points[name] / points[name].iloc[-1]) for name in "xy")
    return 1 - 2 * sk.auc(x, y)


@pytest.mark.parametrize(
    ("kind", "declared", "power"),
    [("poisson", None, 1), ("gamma", None, 2), ("tweedie", None, 1.5), ("tweedie", 1.3, 1.3)],
)
def test_the_headline_is_scikit_learns_deviance(kind, declared, power):
    table, rng = policies(2000), np.random.default_rng(1)
    if kind != "poisson":
        cost = rng.gamma(table["y"] + (kind == "gamma"), 900).round()
        table = table.assign(y=cost + (kind == "gamma"), expected=table["expected"] * 900)
    table["w"] = rng.uniform(0.5, 2, len(table))
    record = record_of(regression(STORED | {"weight": "w"}, evaluation={"deviance": declared}), test=table)
    assert record.study.headline == f"{kind}_deviance"
    y, years, weight = table["y"], table["years"], table["w"]
    for subject, predicted in {"model": table["expected"], "mean": years * (y @ weight) / (years @ weight)}.items():
        deviance = sk.mean_tweedie_deviance(y / years, predicted / years, power=power, sample_weight=weight * years)
        deviance *= np.average(years, weights=weight)
        assert power != 1 or deviance == pytest.approx(sk.mean_poisson_deviance(y, predicted, sample_weight=weight))
        assert record.measure(record.study.headline, subject=subject).value == pytest.approx(deviance)
    gini = lorenz_gini(y * weight, table["expected"] / years, years * weight)
    assert record.measure("gini").value == pytest.approx(gini, abs=1e-6)
    assert record.measure("gini", subject="mean").value == pytest.approx(0, abs=1e-9)


def test_intervals_cover():
    def estimates(rows, seed):
        rng = np.random.default_rng(seed)
        years = rng.uniform(0.05, 1, rows)
        expected = years * np.exp(rng.normal(-1, 0.5, rows))
        cases = Cases(np.arange(rows) % BUCKETS, actual=1.0 * rng.poisson(expected), predicted=expected)
        sums = tally_cases(cases.with_extra(exposure=years), np.arange(rows) // 1000, rows // 1000, resampler, wanted)
        return [sums.measure(metric) for metric in wanted]

    resampler, wanted = Resampler.of((1, 2), None, 1, 0, 0.95), [rates.gini, rates.deviance_at(1.0)]
    for found in estimates(250_000, 0):
        truth = found.value.mean()
        assert 0.91 < np.mean((found.low <= truth) & (truth <= found.high)) < 0.985


def test_partitions_give_the_same_results(monkeypatch, tmp_path):
    policies(4000).to_parquet(tmp_path / "test.parquet", row_group_size=1000)
    study = regression(STORED | {"segments": ["urban"]}, data={"test": str(tmp_path / "test.parquet")})
    whole = record_of(study, ["performance", "calibration", "subgroups"])
    monkeypatch.setattr(partitions, "ROWS_IN_MEMORY", 1000)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 1000)
    parted = record_of(study, ["performance", "calibration", "subgroups"])
    assert parted.study.sets["test"].partitions == 4
    for name in ("gini", "poisson_deviance", "observed_expected"):
        ours, theirs = (each.measure(name, group={"urban": "1"}) for each in (parted, whole))
        assert (ours.value, ours.low, ours.high) == pytest.approx((theirs.value, theirs.low, theirs.high), abs=1e-3)


def glm(train, test, offset=False):
    smf = pytest.importorskip("statsmodels.formula.api")
    given = (lambda t: {"offset": np.log(t["years"])}) if offset else (lambda t: {"exposure": t["years"]})
    model = smf.poisson("y ~ power + urban", train, **given(train)).fit(disp=False)
    return model, model.predict(test, **given(test))


def glm_with_offset(train, test):
    return glm(train, test, offset=True)


def xgboost_with_margin(train, test):
    model = pytest.importorskip("xgboost").XGBRegressor(
        objective="count:poisson", n_estimators=30, max_depth=2, n_jobs=1
    )
    model.fit(train[FEATURES], train["y"], base_margin=np.log(train["years"]))
    return model, model.predict(test[FEATURES], base_margin=np.log(test["years"]))


def xgboost_of_rate(train, test):
    model = pytest.importorskip("xgboost").XGBRegressor(
        objective="count:poisson", n_estimators=30, max_depth=2, n_jobs=1
    )
    model.fit(train[FEATURES], train["y"] / train["years"], sample_weight=train["years"])
    return model, model.predict(test[FEATURES]) * test["years"]


def lightgbm_with_init_score(train, test):
    model = pytest.importorskip("lightgbm").LGBMRegressor(objective="poisson", n_estimators=20, n_jobs=1, verbose=-1)
    model.fit(train[FEATURES], train["y"], init_score=np.log(train["years"]))
    return model, np.exp(model.predict(test[FEATURES], raw_score=True) + np.log(test["years"]))


def catboost_with_baseline(train, test):
    catboost = pytest.importorskip("catboost")
    fitted, tested = (catboost.Pool(t[FEATURES], t["y"], baseline=np.log(t["years"])) for t in (train, test))
    model = catboost.CatBoostRegressor(20, loss_function="Poisson", thread_count=1, allow_writing_files=False)
    return model.fit(fitted, verbose=False), model.predict(tested)


def scikit_learn_of_rate(train, test):
    model = PoissonRegressor(alpha=0).fit(train[FEATURES], train["y"] / train["years"], sample_weight=train["years"])
    return model, model.predict(test[FEATURES]) * test["years"]


def scikit_learn_of_total(train, test):
    model = PoissonRegressor(alpha=0).fit(train[[*FEATURES, "years"]], train["y"])
    return model, model.predict(test[[*FEATURES, "years"]])


@pytest.mark.parametrize(
    "fit",
    [
        *(glm, glm_with_offset, xgboost_with_margin, xgboost_of_rate, lightgbm_with_init_score),
        *(catboost_with_baseline, scikit_learn_of_rate, scikit_learn_of_total),
    ],
)
def test_a_model_gives_its_librarys_own_totals(fit):
    train, test = policies(3000, 1), policies(500)
    model, totals = fit(train, test)
    study = study_of(regression({"exposure": "years"}), model, train=train, test=test)
    np.testing.assert_allclose(study.test.sample(500).cases.predicted, totals, rtol=1e-5)


def test_a_glm_needs_its_own_exposure():
    table = policies(500)
    model, _ = glm(table, table)
    with pytest.raises(InputError, match="Name the column of exposures"):
        study_of(regression({}), model, test=table)
    with pytest.raises(InputError, match="not 'expected' alone"):
        study_of(regression({"exposure": "expected"}), model, test=table)


def test_a_sound_model_raises_nothing_in_any_section():
    train, test = policies(4000, 1), policies(4000)
    study = regression({"exposure": "years", "segments": ["urban"]}, evaluation={"refit": True}, refit={"folds": 3})
    record = record_of(study, None, model=scikit_learn_of_rate(train, test)[0], train=train, test=test, jobs=1)
    assert not record.questions
    assert not [each.code for each in record.findings if each.is_serious or each.code.startswith(("resid", "sub"))]


@pytest.mark.parametrize(("role", "code"), [("segments", "subgroup-miscalibration"), ("features", "biased-factor")])
def test_a_group_with_more_claims_than_expected_is_a_finding(role, code):
    record = record_of(regression(STORED | {role: ["urban"]}), ["calibration", "subgroups"], test=policies(more=1.6))
    finding = findings(record, code)[0]
    assert finding.is_serious and finding.columns == ["urban"] and "“1”" in finding.title


@pytest.mark.parametrize(("power", "title"), [(-1, "be rates"), (1, "exposure twice")])
def test_a_misapplied_exposure_is_found(power, title):
    table = policies().assign(expected=lambda t: t["expected"] * t["years"] ** power)
    (finding,) = findings(record_of(regression(), ["design"], test=table), "prediction-scale")
    assert title in finding.title


def test_the_double_lift_follows_the_true_model():
    table = policies().assign(flat=lambda t: t["years"] * 0.5 * (t["power"] > -3))  # it has no deviance
    record = record_of(regression(baselines=[{"name": "tariff", "prediction": "flat"}]), test=table)
    seen, ours, theirs = (np.array(record.curves_named(f"double_lift{end}")[0].y) for end in ("", "_model", "_rival"))
    assert abs(seen - ours).sum() < abs(seen - theirs).sum() / 4
    assert [each.judged_by for each in record.sections.performance.baselines.baselines] == ["poisson_deviance", "rmse"]


def test_plain_counts_are_judged_by_the_deviance_where_it_exists():
    table, study = policies(2000), regression({"prediction": "expected"})
    assert record_of(study, test=table).study.headline == "poisson_deviance"
    record = record_of(study, test=table.assign(expected=table["expected"] - 0.05))
    assert record.study.headline == "rmse" and "zero or less" in record.measure("poisson_deviance").reason


def test_predictions_of_zero_leave_a_stated_gap_or_are_refused():
    table = policies(500)
    table.loc[3, "expected"] = 0
    record = record_of(regression(), test=table)
    assert record.measure("poisson_deviance").value is None and "no Poisson deviance" in record.study.notes[0]
    with pytest.raises(InputError, match="some predictions are zero or less"):
        study_of(regression(evaluation={"deviance": "poisson"}), test=table)


@pytest.mark.parametrize("years", [0, -1, np.nan])
def test_an_exposure_must_be_above_zero(years):
    table = policies(50)
    table.loc[3, "years"] = years
    with pytest.raises(InputError, match="row 4, column 'years': an exposure is blank, zero or negative"):
        study_of(regression(), test=table)


def test_zeros_and_ones_are_no_counts():
    table = policies().assign(y=lambda t: t["y"].clip(upper=1))
    assert record_of(regression({"prediction": "expected"}), test=table).study.headline == "rmse"


@pytest.mark.parametrize("decimals", [4, 15])
def test_an_outcome_that_is_a_rate_is_not_taken_for_a_total(decimals):
    table = policies().assign(y=lambda t: (t["y"] / t["years"]).round(decimals))
    with pytest.raises(InputError, match="'y' is a rate"):
        study_of(regression(), test=table)


def test_sums_of_money_over_round_exposures_are_totals():
    table = policies().assign(y=lambda t: (t["y"] * t["expected"] * 900).round(2), years=100)
    assert study_of(regression(), test=table).traits.has_rates


def test_an_exposure_of_whole_numbers_is_banded():
    table = policies().assign(years=lambda t: np.ceil(t["years"] * 30))
    factors = record_of(regression(), ["calibration"], test=table).sections.calibration.factors.factors
    assert 2 < len(next(each for each in factors if each.column == "years").levels) < 10


@pytest.mark.parametrize(("cells", "years", "severity"), [(64, 500, "low"), (64, 2, "medium"), (12, 500, "medium")])
def test_cells_of_many_policies_are_not_too_few_if_they_fix_the_total(cells, years, severity):
    table = policies(cells).assign(years=lambda t: t["years"] * years, expected=lambda t: t["expected"] * years)
    table["y"] = np.random.default_rng(1).poisson(table["expected"])
    (finding,) = findings(record_of(regression(), ["design"], test=table), "small-test-set")
    assert finding.severity == severity

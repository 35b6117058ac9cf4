"""The time to an event, against scikit-survival, lifelines and simulations with a known truth."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sksurv import ensemble, linear_model, metrics, svm
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv

import auditor
from auditor.errors import InputError
from auditor.report.documents import dossier
from auditor.sections.stress.plan import plans
from tests.studies import card, findings, record_of, study_of

HORIZON = 5


def followed(rows=1500, seed=0, deaths=0.0, longest=10.0):
    """`p` is the true risk by the horizon. Outcome 1 is the event, 2 a death before it, and 0 the end of follow-up."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(size=rows), "ward": rng.choice(["a", "b", "c"], rows)})
    table["z"], table["entered"] = rng.normal(size=rows), rng.uniform(0, 10, rows)
    rate, ends = np.exp(-2.4 + 0.8 * table["x"] + 0.3 * table["z"]), rng.random(rows)
    ends = longest(table, ends) if callable(longest) else longest * ends
    times = np.column_stack([ends, rng.exponential(1 / rate), rng.exponential(1 / max(deaths, 1e-12), rows)])
    risk = rate / (rate + deaths) * -np.expm1(-HORIZON * (rate + deaths))
    return table.assign(y=times.argmin(axis=1), years=times.min(axis=1), p=risk)


def survival_card(horizon=HORIZON, stored=True, columns=None, **keys):
    named = {"duration": "years"} | ({"probability": "p"} if stored else {}) | (columns or {})
    return card("survival", named, evaluation={"horizon": horizon}, **keys)


def outcomes(table):
    return Surv.from_arrays(table["y"] == 1, table["years"])


def kaplan_meier_risk(table):
    times, surviving = kaplan_meier_estimator(table["y"] == 1, table["years"])
    return 1 - surviving[times <= HORIZON][-1]


def serious(record):
    return [each.title for each in record.findings if each.is_serious]


def test_measures_are_those_of_scikit_survival():
    table = followed()
    record = record_of(survival_card(columns={"sensitive": ["ward"]}), ["performance", "subgroups"], test=table)
    y, risk = outcomes(table), table["p"].to_numpy()

    def harrell(rows):
        is_event = (rows["y"] == 1) & (rows["years"] <= HORIZON)
        return metrics.concordance_index_censored(is_event, rows["years"], rows["p"])[0]

    expected = {
        "roc_auc": metrics.cumulative_dynamic_auc(y, y, risk, [HORIZON])[0][0],
        "brier": metrics.brier_score(y, y, 1 - risk, [HORIZON])[1][0],
        "concordance": harrell(table),
        "prevalence": kaplan_meier_risk(table),
        "observed_expected": kaplan_meier_risk(table) / risk.mean(),
        "selection_rate": (risk >= 0.5).mean(),
        "follow_up": ((table["y"] == 1) | (table["years"] >= HORIZON)).mean(),
    }
    assert {name: record.measure(name).value for name in expected} == pytest.approx(expected)
    assert record.measure("concordance", group={"ward": "b"}).value == pytest.approx(
        harrell(table.query("ward == 'b'"))
    )
    found, bands = record.sections.performance.follow_up, record.sections.performance.risk_bands
    assert record.measure("roc_auc").n == len(table)
    assert np.sum(record.sections.performance.confusion.counts) == len(table) - found.censored
    assert record.measure("specificity").count == found.event_free == (table["years"] > HORIZON).sum()
    assert bands[0].observed.value == pytest.approx(kaplan_meier_risk(table.nsmallest(bands[0].rows, "p")))


def test_competing_events_give_the_aalen_johansen_estimate():
    lifelines = pytest.importorskip("lifelines")
    table = followed(deaths=0.1)
    record = record_of(survival_card(columns={"competing": [2]}), test=table)
    top = record.sections.performance.risk_bands[-1]
    for rows, ours in ((table, record.measure("prevalence")), (table.nlargest(top.rows, "p"), top.observed)):
        fitted = lifelines.AalenJohansenFitter(calculate_variance=False).fit(rows["years"], rows["y"], 1)
        assert ours.value == pytest.approx(fitted.cumulative_density_.loc[:HORIZON].iloc[-1, 0])


def test_intervals_cover():
    names = ["concordance", "roc_auc", "observed_expected", "calibration_slope"]

    def estimates(table):
        study = study_of(survival_card(columns={"competing": [2]}), test=table)
        wanted = study.task.measurable(study.test.example.cases, names)
        return list(map(study.test.tally(wanted).measure, wanted))

    truth = [estimates(followed(60_000, 999, 0.08))[0].value[0], None, 1, 1]
    truth[1] = estimates(followed(60_000, 999, 0.08, longest=1e6))[1].value[0]
    covered = [
        [
            each.low[0] <= true <= each.high[0]
            for each, true in zip(estimates(followed(500, seed, 0.08)), truth, strict=True)
        ]
        for seed in range(80)
    ]
    assert (np.mean(covered, axis=0) >= 0.88).all()


@pytest.mark.parametrize(
    ("longest", "column"),
    [
        (lambda table, draw: draw * np.where(table["ward"] == "a", 6.5, 40), "ward"),
        (lambda table, draw: -np.log(draw) * 9 * np.exp(-0.7 * table["z"]), "z"),
        (lambda table, draw: 12 - table["entered"], "entered"),
    ],
    ids=["group", "feature", "late entry"],
)
def test_censoring_that_differs_raises_no_alarm(longest, column):
    columns = {"competing": [2], "sensitive": ["ward"], "features": ["x", "z"], "time": "entered"}
    declared = survival_card(columns=columns, deployment={"future": False}, decision={"threshold": 0.3})
    sets = {"train": followed(3000, 1, 0.05, 30), "monitoring": followed(1000, 2, 0.05, 2)}
    record = record_of(declared, None, test=followed(8000, 3, 0.05, longest), **sets)
    assert column in record.sections.performance.follow_up.censored_by and not serious(record)
    assert not record.study.sets["monitoring"].has_outcomes
    for group in ({}, {"ward": "a"}):
        assert record.measure("observed_expected", group=group).value == pytest.approx(1, abs=0.07)


def test_a_group_that_is_not_followed_to_the_horizon_gets_no_number():
    table = followed(3000, longest=lambda table, draw: draw * np.where(table["ward"] == "a", 3, 30))
    required = [{"metric": name, "min": 0.6, "by": "ward"} for name in ("roc_auc", "concordance")]
    declared = survival_card(columns={"sensitive": ["ward"]}, requirements=required)
    record = record_of(declared, ["performance", "subgroups"], test=table)
    for name in ("roc_auc", "prevalence", "observed_expected", "recall", "precision", "brier", "calibration_slope"):
        assert record.measure(name, group={"ward": "a"}).value is None, name
    assert [(row.metric, row.group) for row in record.requirements if row.status != "met"] == [
        ("roc_auc", {"ward": "a"})
    ]
    assert [each.code for each in record.findings if each.is_serious] == ["short-follow-up"]
    assert [each.needed for each in record.sections.subgroups.gaps.unsettled if each.group == {"ward": "a"}] == [None]
    assert record.measure("observed_expected").value == pytest.approx(1, abs=0.07)
    page = dossier(record, ["html"], None, None)
    assert not page.problems and "Kaplan–Meier" in page.files["dossier.html"].decode()


def test_a_site_that_is_not_followed_to_the_horizon_has_no_risk_and_is_a_finding():
    table = followed(longest=lambda table, draw: draw * np.where(table["ward"] == "a", 3, 12))
    record = record_of(survival_card(columns={"site": "ward", "features": ["x"]}), test=table)
    short, full, _ = sites = record.sections.performance.sites.sites
    assert short.mean_outcome is short.events is None
    assert full.mean_outcome == pytest.approx(kaplan_meier_risk(table[table["ward"] == "b"]), abs=0.02)
    assert [each.case_mix[0] for each in sites] == pytest.approx(table.groupby("ward")["x"].mean().tolist(), rel=5e-3)
    assert [(each.severity, each.group) for each in findings(record, "short-follow-up")] == [("medium", {"ward": "a"})]
    page = dossier(record, ["html"], None, None).files["dossier.html"].decode()
    assert "Calibration plots of b and c." in page and "seen (risk by 5 years)" in page


def test_a_group_that_is_not_followed_cannot_be_made_commoner():
    table = followed(longest=lambda table, draw: draw * np.where(table["ward"] == "a", 3, 12))
    scenarios = [{"name": name, "kind": "mix", "group": {"ward": name}, "magnitude": 0.6} for name in "ab"]
    study = study_of(survival_card(columns={"segments": ["ward"]}, stress={"scenarios": scenarios}), test=table)
    assert [each.name for each in plans(study)[1] if each.declared] == ["a"]


def test_repeats_of_a_cross_validation_are_weighted_as_one_of_them_is():
    table = followed(500).assign(case=np.arange(500), fold=np.arange(500) % 5)
    declared = survival_card(columns={"id": "case", "fold": "fold", "repeat": "repeat", "features": ["x", "z"]})
    record = record_of(declared, test=pd.concat([table.assign(repeat=each) for each in range(10)]))
    results = record.study.cross_validation.repeats.results["roc_auc"]
    assert results == pytest.approx([record.measure("roc_auc").value] * 10)


def test_little_follow_up_at_the_horizon_is_a_finding():
    (finding,) = findings(record_of(survival_card(), test=followed(longest=5.3)), "short-follow-up")
    assert finding.severity == "medium" and "5 years" in finding.title


def with_encoder(learner):
    return make_pipeline(
        make_column_transformer((OneHotEncoder(drop="first"), ["ward"]), remainder="passthrough"), learner
    )


@pytest.mark.parametrize(
    "learner",
    [
        linear_model.CoxPHSurvivalAnalysis(),
        linear_model.CoxnetSurvivalAnalysis(n_alphas=5, fit_baseline_model=True),
        ensemble.RandomSurvivalForest(5, min_samples_leaf=30, random_state=0),
        ensemble.GradientBoostingSurvivalAnalysis(n_estimators=5),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_a_pipeline_of_scikit_survival_gives_its_own_risks(learner):
    train, test = followed(300, 1), followed(200)
    model = with_encoder(learner).fit(train[["x", "ward"]], outcomes(train))
    study = study_of(survival_card(stored=False), model, test=test, train=train)
    expected = [1 - curve(HORIZON) for curve in model.predict_survival_function(test[["x", "ward"]])]
    assert study.features == ["x", "ward"] and study.test.sample(200).cases.probability == pytest.approx(expected)
    with pytest.raises(InputError, match="gives no risk past"):
        study_of(survival_card(20, stored=False), model, test=followed(longest=50))


@pytest.mark.parametrize("rank_ratio", [1.0, 0.0], ids=["risk", "time"])
def test_a_model_without_curves_ranks_the_right_way_round(rank_ratio):
    train = followed(300, 1)
    model = svm.FastSurvivalSVM(rank_ratio=rank_ratio, fit_intercept=not rank_ratio, random_state=0)
    model.fit(train[["x", "z"]], outcomes(train))
    record = record_of(survival_card(stored=False), model=model, test=followed())
    assert record.measure("concordance").value > 0.65 and record.measure("brier") is None


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("CoxPHFitter", {"formula": "x + ward + np.exp(z)"}),
        ("CoxPHFitter", {"strata": ["ward"]}),
        ("WeibullAFTFitter", {"formula": "x + C(ward) + z"}),
    ],
)
def test_a_model_of_lifelines_gives_its_own_risks(name, options):
    fitter, test = getattr(pytest.importorskip("lifelines"), name)(), followed(200)
    fitter.fit(followed(400, 1)[["x", "z", "ward", "years", "y"]], "years", "y", **options)
    study = study_of(survival_card(stored=False), fitter, test=test)
    expected = 1 - fitter.predict_survival_function(test, times=[HORIZON]).loc[HORIZON].sort_index()
    assert sorted(study.features) == ["ward", "x", "z"]
    assert study.test.sample(200).cases.probability == pytest.approx(expected.to_numpy())


@pytest.mark.parametrize(
    ("declared", "changes", "words"),
    [
        (survival_card(), {"years": lambda t: t["years"] - 1}, "row .* the duration is negative"),
        (survival_card(), {"years": pd.Timestamp(2020, 1, 1)}, "a date, and no duration"),
        (survival_card(11), {}, "no case .* is followed as long as 11"),
        (survival_card(1e-6), {}, "no case .* has the outcome '1' by"),
        (survival_card(), {"y": 0}, "no case .* has the outcome '1' by"),
        (survival_card(None), {}, "by which time"),
        (survival_card(columns={"duration": None}), {}, "name the column that holds the time"),
        (survival_card(columns={"features": ["x", "years"]}), {}, "'years' is the outcome"),
        (survival_card(columns={"competing": ["dead"]}), {}, "no row has the outcome 'dead'"),
        (survival_card(columns={"positive": 1}), {"y": lambda t: t.index % 3}, "rule the event out"),
        (survival_card(), {"y": lambda t: t["y"] + 1}, "say which of"),
    ],
)
def test_bad_input_is_refused(declared, changes, words):
    with pytest.raises(InputError, match=words):
        auditor.audit(declared, test=followed(300).assign(**changes))


def test_a_diff_pairs_concordance_and_refuses_another_horizon():
    table = followed()
    old = auditor.audit(survival_card(), test=table.assign(p=table["x"].rank(pct=True) * 0.7), only=["performance"])
    new, later = (auditor.audit(survival_card(time), test=table, only=["performance"]) for time in (HORIZON, 6))
    changes = auditor.diff(old, new).changes
    (row,) = (each for each in changes.measures if each.metric == "concordance" and each.subject == "model")
    assert changes.paired and row.change == "better" and row.high - row.low < 0.025
    with pytest.raises(InputError, match="the risk by 5 years, and the later one by 6 years"):
        auditor.diff(new, later)


def test_a_binary_study_with_censored_blanks_points_here():
    table = followed(3000).assign(p=0.35)
    table["y"] = np.select([table["years"] > HORIZON, table["y"] == 1], [0, 1], np.nan)
    (question,) = record_of(card(columns={"probability": "p"}), ["design"], test=table).questions
    assert "`task: survival`" in question.message

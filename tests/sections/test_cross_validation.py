"""Cross-validation: stored out-of-fold predictions, repeats, leaks across folds, and copies that the audit fits."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, RepeatedKFold, StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

import auditor
from auditor.errors import InputError
from auditor.inputs import partitions
from tests.studies import card, check, findings, record_of, scored

STORED = {"probability": "p", "fold": "fold"}
REPEATED = STORED | {"id": "case", "repeat": "repeat"}
FEATURES = ["a", "b", "c"]
REFIT = {"evaluation": {"refit": True}}


def cases(rows=600, seed=0):
    rng, table = np.random.default_rng(seed + 100), scored(rows, seed)
    features = {"a": logit(table["p"]), "b": rng.normal(size=rows), "c": rng.normal(size=rows)}
    return table.assign(**features, case=np.arange(rows), fold=np.arange(rows) % 5)


def repeated(table, count=4):
    rng = np.random.default_rng(1)
    noisy = (expit(table["a"] + rng.normal(0, 0.5, len(table))) for _ in range(count))
    return pd.concat([table.assign(repeat=index, p=each) for index, each in enumerate(noisy)], ignore_index=True)


def memoriser(table):
    """It is perfect on the rows that it has learnt."""
    return KNeighborsClassifier(25, weights="distance").fit(table[FEATURES], table["y"])


def test_repeats_are_not_more_cases(tmp_path):
    table = repeated(cases().assign(sex=["x"] * 4 + ["f", "m"] * 298))
    audit = auditor.audit(
        card(columns=REPEATED | {"sensitive": "sex"}), test=table, only="design,performance,subgroups"
    )
    record, each = audit.record, [roc_auc_score(own["y"], own["p"]) for _, own in table.groupby("repeat")]
    repeats = record.study.cross_validation.repeats
    assert repeats.results["roc_auc"] == pytest.approx(each)
    assert repeats.audited == np.abs(np.array(each) - np.mean(each)).argmin()
    alone = record_of(card(columns={"probability": "p", "id": "case"}), test=table[table["repeat"] == repeats.audited])
    assert record.measure("roc_auc") == alone.measure("roc_auc") and record.study.sets["test"].rows == 600
    assert record.measure("accuracy", group={"sex": "x"}) is None  # four people, in sixteen rows
    assert "cross-validated" in record.conclusion.text and "variation of fitting" in record.conclusion.text
    audit.save(tmp_path, formats=["html"])
    assert "Mean of the repeats" in (tmp_path / "dossier.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("columns", "change", "message"),
    [
        (STORED | {"repeat": "repeat"}, lambda t: t, "Give `columns.id`"),
        (REPEATED, lambda t: t.iloc[:-1], "have 600 and 599 rows"),
        (REPEATED, lambda t: t.assign(y=np.roll(t["y"], 1) * (t["repeat"] > 0)), "differ in their ids or outcomes"),
        (STORED | {"id": "case"}, lambda t: t, "give `columns.repeat`"),
        (STORED, lambda t: t[["y", "p", "fold", "repeat"]], "'repeat': each value holds the same outcomes"),
        (STORED, lambda t: t.assign(fold=t["fold"] + 5 * t["repeat"]).drop(columns="repeat"), "'case': each value"),
        (STORED, lambda t: t[:600].assign(fold=1), "at least two folds"),
        (
            STORED,
            lambda t: t[:600].assign(fold=t["fold"].mask(t.index == 7)),
            "row 8, column 'fold': the fold is blank",
        ),
    ],
)
def test_faulty_folds_are_refused(columns, change, message):
    with pytest.raises(InputError, match=message):
        auditor.audit(card(columns=columns), test=change(repeated(cases())), only="performance")


@pytest.mark.parametrize("name", ["{number}", "Fold{fold}.Rep{repeat}"])
def test_repeats_that_only_the_folds_show_are_refused(name):
    table = cases()[["y", "p"]]
    splits = enumerate(RepeatedKFold(n_splits=5, n_repeats=3, random_state=0).split(table))
    parts = [table.iloc[held].assign(fold=name.format(number=n, fold=n % 5, repeat=n // 5)) for n, (_, held) in splits]
    with pytest.raises(InputError, match="every 5 folds hold the same outcomes"):
        auditor.audit(card(columns=STORED), test=pd.concat(parts), only="performance")
    once = record_of(card(columns=STORED), test=table.assign(fold=np.arange(600) % 15))
    assert once.study.cross_validation.folds == 15


def test_visits_and_sales_reps_are_no_repeats_and_no_training_set_is_asked_for():
    table = cases().assign(patient=lambda t: t["case"] // 3, rep=lambda t: t["case"] // 200)
    record = record_of(card(columns=STORED | {"features": FEATURES}), ("drift", "subgroups"), test=table)
    assert record.study.sets["test"].rows == 600
    assert not [each for each in record.checks if "Give `data.train`" in (each.reason or "")]


def test_a_fold_of_one_row_has_no_number():
    table = cases().assign(fold=lambda t: t["fold"].mask(t.index == 0, 9))
    record = record_of(card(columns=STORED), "design", test=table)
    assert record.sections.design.by_fold.folds[-1].value is None and "One fold has one row" in record.conclusion.text


def test_entities_times_and_copies_are_sought_across_folds(tmp_path, monkeypatch):
    table = cases().assign(patient=lambda t: t["case"] // 3, day=lambda t: t["case"])
    described = card(columns=STORED | {"entity": "patient", "time": "day", "features": FEATURES})
    sound = record_of(described, "design", test=table.assign(fold=table["case"] // 120))
    statuses = [check(sound, code).status for code in ("duplicate-rows", "entity-overlap", "time-overlap")]
    assert statuses == ["passed", "passed", "inconclusive"]

    copies = table[table["fold"] == 3].head(40).assign(fold=4)
    pd.concat([table, copies]).to_parquet(tmp_path / "oof.parquet", row_group_size=200, index=False)
    described["data"] = {"test": tmp_path / "oof.parquet"}
    for in_memory in (10_000, 300):
        monkeypatch.setattr(partitions, "ROWS_IN_MEMORY", in_memory)
        monkeypatch.setattr(partitions, "PARTITION_ROWS", 300)
        record = record_of(described, "design", jobs=1)
        design = record.sections.design
        assert (design.copied_rows.overlaps[0].rows, design.shared_entities.overlaps[0].entities) == (80, 200)
        assert [findings(record, code)[0].severity for code in ("entity-overlap", "time-overlap")] == ["high"] * 2
    assert record.study.sets["test"].partitions > 1


def test_without_a_test_set_nothing_scores_the_model_on_its_own_rows():
    table = cases(400)
    model, folds = memoriser(table), StratifiedKFold(5, shuffle=True, random_state=0)
    expected = cross_val_predict(model, table[FEATURES], table["y"], cv=folds, method="predict_proba")[:, 1]
    record = record_of(card(**REFIT), None, model=model, train=table[[*FEATURES, "y"]], jobs=1)
    assert record.measure("roc_auc").value == pytest.approx(roc_auc_score(table["y"], expected))
    stressed = [row.value for row in record.measures if row.metric == "roc_auc"]
    assert len(stressed) > 1 and max(stressed) < 0.85 and not record.unused_keys


def test_stored_predictions_are_audited_in_place_of_a_model_that_learnt_them():
    table = cases()
    record = record_of(card(columns=STORED), model=memoriser(table), test=table, train=table)
    assert record.measure("roc_auc").value == pytest.approx(roc_auc_score(table["y"], table["p"]))
    with pytest.raises(InputError, match="rows that it learnt from"):
        auditor.audit(card(columns={"fold": "fold"}), model=memoriser(table), test=table)


def test_the_cards_folds_are_used_for_amounts_too():
    table = cases().assign(y=lambda t: t["a"] + t["c"] ** 2)
    model = LinearRegression().fit(table[FEATURES], table["y"])
    expected = cross_val_predict(model, table[FEATURES], table["y"], cv=PredefinedSplit(table["fold"]))
    record = record_of(card("regression", {"fold": "fold"}, **REFIT), model=model, train=table)
    assert record.measure("mae").value == pytest.approx(np.abs(table["y"] - expected).mean())


@pytest.mark.parametrize("max_rows", [25_000, 300])
def test_the_audit_splits_as_deployment_asks(max_rows):
    table = cases().assign(patient=lambda t: t["case"] // 3, day=lambda t: t["case"])
    table = table.iloc[np.repeat(np.arange(0, 600, 3), 3)].assign(day=np.arange(600))  # a patient's rows are alike
    described = card(columns={"entity": "patient", "time": "day"}, refit={"max_rows": max_rows}, **REFIT)
    record = record_of(described, ("design", "performance"), model=memoriser(table), train=table)
    assert record.measure("roc_auc").value < 0.9 and 250 < record.study.sets["test"].rows < 350
    assert [check(record, code).status for code in ("entity-overlap", "time-overlap")] == ["passed"] * 2
    assert "out of time and on new" in record.conclusion.text.replace("-of-", " of ")


def test_a_class_that_a_copy_would_never_see_is_refused():
    table = cases().assign(y=lambda t: (t["case"] == 0) * 1)
    with pytest.raises(InputError, match="so rare"):
        auditor.audit(card(**REFIT), model=LogisticRegression().fit(table[FEATURES], table["y"]), train=table)


def test_folds_by_site_are_internal_external_and_others_internal():
    table = cases().assign(site=lambda t: t["case"] // 150)
    by_site = record_of(card(columns=STORED | {"site": "site", "fold": "site"}), test=table)
    mixed = record_of(card(columns=STORED | {"site": "site"}), test=table)
    assert "internal-external" in by_site.conclusion.text and "external" not in mixed.conclusion.text


def test_counts_are_judged_by_squared_errors_where_a_copy_predicts_below_zero():
    table = cases().assign(y=lambda t: np.random.default_rng(0).poisson(np.exp(t["b"])))
    model = LinearRegression().fit(table[FEATURES], table["y"] + 50)  # it stays above zero, and its copies do not
    record = record_of(card("regression", **REFIT), model=model, train=table)
    assert record.study.headline == "rmse" and record.measure("poisson_deviance").value is None
    assert "beats" in record.conclusion.text


class Eager(LogisticRegression):
    def predict(self, x):
        return 1 * (self.predict_proba(x)[:, 1] > 0.2)


def test_the_copies_own_decisions_are_held_against_the_cards_threshold():
    table, described = cases(), card(decision={"threshold": 0.6}, **REFIT)
    record = record_of(described, "design", model=Eager().fit(table[FEATURES], table["y"]), train=table)
    assert [each.severity for each in findings(record, "decision-mismatch")] == ["medium"]


def test_a_survival_model_is_fitted_afresh_on_the_whole_follow_up():
    cox = pytest.importorskip("sksurv.linear_model").CoxPHSurvivalAnalysis
    rng, table = np.random.default_rng(2), cases(400)
    event, end = rng.exponential(4 * np.exp(-table["a"] - 1)), rng.uniform(0, 12, 400)
    table = table.assign(y=1 * (event < end), years=np.minimum(event, end))
    y = np.array([*zip(table["y"] == 1, table["years"], strict=True)], "?,f8")
    for fold in range(5):
        held = (table["fold"] == fold).to_numpy()
        curves = cox().fit(table[FEATURES][~held], y[~held]).predict_survival_function(table[FEATURES][held])
        table.loc[held, "p"] = [1 - curve(3) for curve in curves]
    columns = {"duration": "years", "fold": "fold"}
    stored = record_of(card("survival", columns | STORED, evaluation={"horizon": 3}), test=table)
    described = card("survival", columns, evaluation={"horizon": 3, "refit": True})
    fitted = record_of(described, model=cox().fit(table[FEATURES], y), train=table)
    assert fitted.measure("brier").value == pytest.approx(stored.measure("brier").value, rel=1e-3)

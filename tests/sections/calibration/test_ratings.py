import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import beta, ttest_rel

import auditor
from auditor import wording
from auditor.errors import InputError
from auditor.inputs import partitions
from auditor.stats.ratings import bandwidths, herfindahl, log_herfindahl
from tests.studies import card, findings, record_of

SCALE = {"A": 0.02, "B": 0.06, "C": 0.14, "D": 0.33}
EDGES, LABELS = [0.04, 0.1, 0.2], np.array(list(SCALE))
KEYS = {"grade": "grade", "master_scale": SCALE, "amount": "ead", "earlier_grade": "before"}


def model(table):
    return expit(table["x"].to_numpy())


def loans(rows=4000, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(-2.4, 1.1, rows), "ead": rng.gamma(2, 5000, rows).round()})
    table["p"] = model(table)
    table["y"] = 1 * (rng.random(rows) < table["p"])
    table["grade"] = LABELS[np.digitize(table["p"], EDGES)]
    table["before"] = LABELS[np.digitize(expit(table["x"] + rng.normal(0, 1.5, rows)), EDGES)]
    return table.assign(scale=table["grade"].map(SCALE))


def rated(test, columns=None, task="binary", **keys):
    content = card(task, columns or {"probability": "p"}, calibration=KEYS | keys)
    return record_of(content, only=["calibration"], test=test)


def dossier(record, folder):
    auditor.Audit(record).save(folder, "html")
    return (folder / "dossier.html").read_text()


def test_indices_equal_values_worked_by_hand():
    sizes = np.array([50, 30, 20])
    variation = np.sqrt(3 * ((sizes / 100 - 1 / 3) ** 2).sum())
    assert herfindahl(sizes) == pytest.approx(0.38)
    assert log_herfindahl(sizes) == pytest.approx(1 + np.log((variation**2 + 1) / 3) / np.log(3))
    # Upper: (6 + 2·2 + 4) / (2·8 + 1·4). Lower: (3 + 2·1 + 5) / (1·3 + 2·6).
    assert bandwidths(np.array([[50, 6, 2], [3, 40, 4], [1, 5, 30]])) == pytest.approx((0.7, 2 / 3))
    assert np.isnan(bandwidths(np.eye(3))).all()


@pytest.mark.parametrize("scale", [SCALE, "scale"])
def test_the_table_equals_pandas_and_scipy(scale):
    test = loans()
    found = rated(test, master_scale=scale).sections.calibration.grades
    for grade, (label, own) in zip(
        [*found.grades, found.overall], [*test.groupby("grade"), ("All", test)], strict=True
    ):
        n, defaults = len(own), own["y"].sum()
        assert (grade.label, grade.n, grade.events) == (label, n, defaults)
        expected = own["ead"].sum(), own["scale"].mean(), own["p"].mean()
        assert (grade.amount, grade.master_scale, grade.predicted) == pytest.approx(expected)
        assert grade.jeffreys_p == pytest.approx(beta.cdf(own["scale"].mean(), defaults + 0.5, n - defaults + 0.5))
    by_amount = test.groupby("grade")["ead"].sum() / test["ead"].sum()
    assert found.concentration.of_amount == pytest.approx((by_amount**2).sum(), abs=5e-4)
    assert found.concentration.herfindahl == pytest.approx((test["grade"].value_counts(True) ** 2).sum(), abs=5e-4)
    moves = pd.crosstab(test["before"], test["grade"])
    assert [row.cases for row in found.migration.rows] == moves.to_numpy().tolist()
    assert found.migration.riskier == pytest.approx((test["grade"] > test["before"]).mean())
    assert found.migration.upper_bandwidth == pytest.approx(bandwidths(moves.to_numpy())[0])


def test_lights_and_the_finding_follow_the_master_scale_even_for_a_score(tmp_path):
    defaults = {"A": 20, "B": 75, "C": 230}
    test = pd.concat(
        pd.DataFrame({"grade": grade, "points": at + np.arange(1000) / 1000, "y": 1 * (np.arange(1000) < count)})
        for at, (grade, count) in enumerate(defaults.items())
    )
    record = rated(test, {"score": "points"}, amount=None, earlier_grade=None)
    assert [grade.light for grade in record.sections.calibration.grades.grades] == ["green", "amber", "red"]
    assert "the master scale gives" in findings(record, "grade-understated")[0].message
    assert "The light is red for grade “C”, and amber for grade “B”." in dossier(record, tmp_path)


def test_gaps_in_the_inputs_are_named(tmp_path):
    test = loans().assign(before="new")
    test.loc[0, "ead"] = np.nan
    page = dossier(rated(test, master_scale={"a": 0.02, "B": 0.06, "D": 0.33}), tmp_path)
    assert "no value for grade “C”" in page and "blank for 1 case." in page and "could not be measured" in page
    with pytest.raises(InputError, match="Write 2% or"):
        rated(test, master_scale={"A": 2})
    with pytest.raises(InputError, match="divide them by 100"):
        rated(test.assign(scale=100 * test["scale"]), master_scale="scale")
    with pytest.raises(InputError, match="ead"):
        rated(test.assign(ead="much"))


def test_pools_of_losses_get_a_t_test(tmp_path):
    test, rng = loans(), np.random.default_rng(1)
    test["y"] = test["p"] * np.where(test["grade"] == "C", 1.5, 1) * rng.gamma(4, 1 / 4, len(test))
    for scale, column in ((None, "p"), ("scale", "scale")):
        record = rated(test, {"prediction": "p"}, "regression", master_scale=scale)
        expected = [ttest_rel(own["y"], own[column], alternative="greater").pvalue for _, own in test.groupby("grade")]
        assert [pool.t_test_p for pool in record.sections.calibration.grades.grades] == pytest.approx(expected)
        assert "pool “C”" in str(findings(record, "grade-understated"))
    assert "t-test asks" in dossier(record, tmp_path)
    sound = test.assign(y=test["p"] * rng.gamma(4, 1 / 4, len(test)))
    assert not rated(sound, {"prediction": "p"}, "regression", master_scale=None).findings


def test_pools_with_an_exposure_are_tested_as_rates():
    test, rng = loans(8000), np.random.default_rng(2)
    test["years"] = np.where(test["grade"] == "D", 0.3, rng.uniform(0.4, 0.8, len(test)))
    test["y"] = rng.poisson(1.6 * test["scale"] * test["years"])
    record = rated(test, {"prediction": "scale", "exposure": "years"}, "regression")
    totals = test.groupby("grade")[["y", "years"]].sum()
    pools = record.sections.calibration.grades.grades
    assert [pool.observed.value for pool in pools] == pytest.approx((totals["y"] / totals["years"]).tolist())
    (found,) = findings(record, "grade-understated")
    assert f"the observed rate was {wording.amount(test['y'].sum() / test['years'].sum())}," in found.message


def test_grades_are_pooled_by_their_weight():
    test, rng = loans(), np.random.default_rng(3)
    test = test.assign(y=1 * (rng.random(len(test)) < 1.6 * test["scale"]), w=np.where(test["grade"] == "A", 5, 1))
    (found,) = findings(rated(test, {"probability": "p", "weight": "w"}), "grade-understated")
    assert f"{wording.number(100 * np.average(test['y'], weights=test['w']))}% had the outcome" in found.message


@pytest.mark.parametrize("seed", range(4))
def test_no_small_cell_is_shown_or_follows_from_the_totals(seed):
    test, rng = loans(900, seed), np.random.default_rng(seed + 10)
    test["before"] = LABELS[np.digitize(expit(test["x"] + rng.normal(0, 0.6, len(test))), EDGES)]
    if seed % 2:  # one grade is itself too small
        test = test.drop(test.index[test["grade"] == "D"][4:])
    found = rated(test).sections.calibration.grades
    assert all(each.events is each.amount is each.light is None for each in found.grades if each.reason)
    truth = pd.crosstab(test["before"], test["grade"]).to_numpy()
    is_hidden = np.array([[n is None for n in row.cases] for row in found.migration.rows])
    is_small = (truth > 0) & (truth < 10)
    assert is_small.any() and is_hidden[is_small].all() and not is_hidden[truth > 0].all()
    start, end = np.nonzero(is_hidden)
    totals = np.vstack([np.eye(4)[start].T, np.eye(4)[end].T])
    is_solved = np.isclose(np.diag(np.linalg.pinv(totals) @ totals), 1)
    is_whole_grade = truth[start, end] == truth.sum(axis=0)[end]  # whose size is shown anyway
    assert not (is_solved & is_small[start, end] & ~is_whole_grade).any()


def test_partitions_give_the_same_results(tmp_path, monkeypatch):
    loans().to_csv(tmp_path / "loans.csv", index=False)
    content = card(columns={"probability": "p"}, calibration=KEYS, data={"test": str(tmp_path / "loans.csv")})
    whole = record_of(content, only=["calibration"]).sections.calibration.grades
    monkeypatch.setattr(partitions, "ROWS_IN_MEMORY", 1000)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 1000)
    parts = record_of(content, only=["calibration"], jobs=1).sections.calibration.grades
    assert (parts.migration, parts.concentration) == (whole.migration, whole.concentration)
    for ours, theirs in zip(parts.grades, whole.grades, strict=True):
        assert (ours.events, ours.amount, ours.jeffreys_p) == pytest.approx(
            (theirs.events, theirs.amount, theirs.jeffreys_p)
        )


def regraded(test, noise, share=1.0):
    rng = np.random.default_rng(2)
    moved = expit(test["x"] + rng.normal(0, noise, len(test)) * (rng.random(len(test)) < share))
    return test.assign(grade=LABELS[np.digitize(moved, EDGES)]).assign(scale=lambda t: t["grade"].map(SCALE))


@pytest.mark.parametrize(
    ("change", "keys", "is_reproduced"),
    [
        (lambda t: t, {"grade": "grade"}, True),
        (lambda t: t, {}, True),
        (lambda t: t.assign(scale=2.5 * t["scale"]), {"grade": "grade"}, True),  # a cautious scale
        (lambda t: regraded(t, 1.5, share=0.1), {"grade": "grade"}, True),  # overrides
        (lambda t: regraded(t, 1.0), {"grade": "grade"}, False),  # another model's grades
        (lambda t: regraded(t, 0.3), {}, False),
        (lambda t: t.assign(scale=t["scale"] / 10), {"grade": "grade", "master_scale": SCALE}, False),
        (lambda t: t.assign(scale=(t["p"] + 0.04).round(1)), {}, False),
        (lambda t: t.assign(scale=t["scale"] / 10), {}, False),
        (lambda t: t.assign(scale=expit(logit(t["p"]) + 0.5)), {"grade": "grade"}, False),
    ],
)
def test_a_master_scale_beside_a_model_is_no_other_model(change, keys, is_reproduced):
    content = card(columns={"probability": "scale", "features": ["x"]}, calibration=keys)
    record = record_of(content, only=["design", "calibration"], model=model, test=change(loans(2000)))
    assert [each.severity for each in findings(record, "scores-not-reproduced")] == ["high"] * (not is_reproduced)
    assert not findings(record, "miscalibration")
    if is_reproduced and keys:
        assert record.sections.calibration.grades.has_master_scale


def test_a_diff_pairs_the_grades_and_notes_a_dropped_master_scale(tmp_path):
    later = loans(seed=1).query("grade != 'A'")
    found = auditor.diff(auditor.Audit(rated(loans())), auditor.Audit(rated(later, master_scale=None)))
    assert [(row.label, row.new is None) for row in found.changes.grades] == [(each, each == "A") for each in "BCDA"]
    assert "calibration.master_scale" in [each.key for each in found.changes.loosened]
    found.save(tmp_path, "html")
    assert "Light before" in (tmp_path / "diff.html").read_text()


def test_weights_count_in_amounts_and_shares_but_not_in_defaults():
    test = loans().assign(w=lambda t: np.where(t["y"], 1.0, 3.0))
    found = rated(test, {"probability": "p", "weight": "w"}).sections.calibration.grades
    assert (found.overall.events, found.overall.amount) == pytest.approx((test["y"].sum(), test["w"] @ test["ead"]))
    assert found.migration.riskier == pytest.approx(np.average(test["grade"] > test["before"], weights=test["w"]))


def test_the_page_has_rates_in_one_format_the_stored_index_and_the_currency(tmp_path):
    test = loans()
    content = card(columns={"probability": "p"}, calibration=KEYS, decision={"currency": "SEK"})
    record = record_of(content, only=["data", "calibration"], test=test.assign(ead=test["ead"] * 1000))
    page = dossier(record, tmp_path)
    for label, own in test.groupby("grade"):
        assert f">{SCALE[label]:.2%}<" in page and f">{own['p'].mean():.2%}<" in page
        assert f"<b>{own['y'].mean():.2%}</b>" in page
    assert f"(Herfindahl index) is {(test['grade'].value_counts(True) ** 2).sum():.3f}" in page
    assert "Ead (SEK, billions)" in page and not record.unused_keys
    assert "Not used by the audit: x and scale." in page


def test_a_green_grade_is_not_said_to_be_understated():
    defaults = {"A": 1 + round(1000 * SCALE["A"]), "B": round(2000 * SCALE["B"]), "C": round(2000 * SCALE["C"])}
    test = pd.concat(
        pd.DataFrame({"grade": label, "p": SCALE[label], "y": 1 * (np.arange(1000) < count)})
        for label, count in defaults.items()
    )
    record = rated(test, amount=None, earlier_grade=None)
    assert record.sections.calibration.grades.grades[0].light == "green"
    assert record.findings_of("grade-understated")[0].title == "Risk is understated in the grades taken together"

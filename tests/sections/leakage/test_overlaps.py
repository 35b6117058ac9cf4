import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from auditor.sections.leakage.duplicate_rows import duplicate_masks
from auditor.sections.leakage.duplicate_search import ChanceMatches
from tests.sections.subscribers import FEATURES, NUMBERS, audited, serious, sets, severities
from tests.studies import card, check, findings, record_of, study_of
from tests.tasks import simulated

RETYPINGS = {
    "as they are": lambda values: values,
    "rounded": lambda values: values.round(2),
    "single precision": lambda values: values.astype("float32"),
    "four digits": lambda values: values.map(lambda value: float(f"{value:.4g}")),
}


def with_copies(count=60):
    train, test = sets()
    test.loc[: count - 1, [*FEATURES, "p", "y"]] = train.loc[: count - 1, [*FEATURES, "p", "y"]]
    return train, test


@pytest.mark.parametrize("retype", RETYPINGS.values(), ids=RETYPINGS)
def test_copies_are_counted_however_they_were_retyped(retype):
    train, test = with_copies()
    test = test.assign(**retype(test[NUMBERS]), tier=test["tier"].str.upper())
    record = audited(train, test)
    (overlap,) = record.sections.design.copied_rows.overlaps
    assert (overlap.rows, severities(record, "duplicate-rows")) == (60, ["medium"])
    assert overlap.effect.others.value == pytest.approx(roc_auc_score(test["y"][60:], test["p"][60:]))


def test_copies_are_found_when_they_alone_were_rounded():
    train, test = with_copies()
    test.loc[:59, NUMBERS] = test.loc[:59, NUMBERS].round(2)
    assert audited(train, test).sections.design.copied_rows.overlaps[0].rows == 60


def test_oversampling_before_the_split_is_found():
    rows = sets(2000)[0]
    rows = pd.concat([rows, rows[rows["y"] == 1]]).sample(frac=1, random_state=0)
    train, test = rows[:1800], rows[1800:]
    record = audited(train, test)
    assert record.sections.design.copied_rows.overlaps[0].rows == test["who"].isin(train["who"]).sum()
    assert severities(record, "duplicate-rows") == ["high"]


@pytest.mark.parametrize("step", [2, 0.5, 0.2])
@pytest.mark.parametrize("related", [False, True])
def test_coarse_rows_that_are_alike_by_chance_are_no_copies(step, related):
    train, test = sets(3000)
    for table in (train, test):
        table[NUMBERS] = ((table[NUMBERS].add(3 * related * table["a"], axis=0)) / step).round()
    record = audited(train, test)
    assert record.sections.design.copied_rows.overlaps[0].alike > 0
    assert not findings(record, "duplicate-rows")


REDUNDANCIES = {
    "recoded": lambda x, rng: np.c_[x, x**2, -x],
    "sums": lambda x, rng: np.c_[x, x + np.roll(x, 1, axis=1), x @ rng.normal(size=(x.shape[1], 2))],
    "dummies": lambda x, rng: pd.get_dummies(pd.DataFrame(x).astype(str), dtype=float),
}


@pytest.mark.parametrize("redundant", REDUNDANCIES.values(), ids=REDUNDANCIES)
@pytest.mark.parametrize(("columns", "levels"), [(6, 4), (12, 2), (3, 15)])
def test_coarse_columns_that_determine_each_other_and_the_outcome_make_no_copies(columns, levels, redundant):
    rng = np.random.default_rng(0)
    x = rng.integers(levels, size=(3000, columns)).astype(float)
    rows = pd.DataFrame(redundant(x, rng)).add_prefix("x")
    described, score = card(columns={"probability": "p", "features": list(rows)}), x @ rng.normal(size=columns)
    rows = rows.assign(y=1 * (score > np.median(score)), p=0.5)
    found = duplicate_masks(study_of(described, None, train=rows[:2000], test=rows[2000:]))["test", "train"]
    assert found.matches > 200 and not len(found.copies)


def test_the_expected_matches_are_those_that_chance_gives():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.poisson(6, (8000, 5))).add_prefix("x")
    rows = rows.assign(same=-rows["x0"], y=rng.integers(2, size=len(rows)), p=0.5)
    described = card(columns={"probability": "p", "features": list(rows)[:-2]})
    study = study_of(described, None, train=rows[:4000], test=rows[4000:])
    found = duplicate_masks(study)["test", "train"]
    expected = ChanceMatches.of(found.hasher, study.sets["train"])(study.test.sample(4000))
    assert 0.7 < expected.sum() / found.matches < 2  # taking the largest dependence errs towards chance


def test_rows_that_are_all_zero_are_no_copies():
    train, test = sets()
    for table in (train, test):
        table.loc[:400, [*NUMBERS, "y"]] = 0
    assert not findings(audited(train, test), "duplicate-rows")


def test_copies_from_the_validation_set_are_found():
    validation, test = with_copies()
    (finding,) = findings(audited(sets(seed=1)[0], test, more={"validation": validation}), "duplicate-rows")
    assert finding.title == "60 test cases are copies of validation rows"


def test_shared_entities_are_judged_against_the_deployment():
    train, test = sets()
    test.loc[:299, "who"] = np.repeat(train["who"][:100].to_numpy(), 3)
    train.loc[1400:, "who"] = test.loc[1400:, "who"] = None
    record = audited(train, test, {"entity": "who"})
    (overlap,) = record.sections.design.shared_entities.overlaps
    assert (overlap.rows, overlap.entities, severities(record, "entity-overlap")) == (300, 100, ["high"])
    assert record.sections.design.without_leaks.affected == 300
    assert not serious(audited(train, test, {"entity": "who"}, deployment={"new_entities": False}))


def test_the_result_of_a_few_people_is_not_given_away():
    train, test = sets()
    test.loc[:59, "who"] = np.repeat(train["who"][:3].to_numpy(), 20)
    assert audited(train, test, {"entity": "who"}).sections.design.shared_entities.overlaps[0].effect is None


def test_an_overlap_in_time_is_measured_across_time_zones():
    train, test = sets(200)
    train["day"], test["day"] = "2022-01-01T23:30:00-05:00", "2022-01-02T02:00:00+00:00"
    (finding,) = findings(audited(train, test, {"time": "day"}), "time-overlap")
    assert finding.title == "The test and training periods overlap by 2.5 hours"
    assert not serious(audited(*sets(), {"time": "day"}))


def test_sets_that_meet_on_one_date_are_a_low_finding():
    train, test = sets()
    test.loc[:30, "day"] = train["day"].max()
    assert severities(audited(train, test, {"time": "day"}), "time-overlap") == ["low"]


@pytest.mark.parametrize(("horizon", "status"), [(60, "passed"), (120, "flagged")])
def test_the_gap_must_be_as_long_as_the_horizon(horizon, status):
    train, test = sets()
    record = audited(train, test, {"time": "day"}, validation={"horizon_days": horizon})
    assert check(record, "horizon-gap").status == status
    too_soon = (test["day"] < train["day"].max() + pd.Timedelta(days=horizon)).sum()
    assert record.sections.design.periods.overlaps[0].within_horizon == too_soon


def test_each_series_has_its_own_origin():
    described, inputs = simulated.forecast()
    for table in inputs.values():
        table["t"] += table["shop"].str[1:].astype(int)
    record = record_of(described, only=["design"], **inputs)
    assert check(record, "time-overlap").status == "passed"
    assert not check(record, "entity-overlap").applies
    inputs["train"] = pd.concat([inputs["train"], inputs["test"].head(3)])
    assert record_of(described, only=["design"], **inputs).sections.design.periods.overlaps[0].rows == 3


def test_an_undeclared_entity_and_clock_are_pointed_out():
    rows = sets(1200)[0].assign(owner=np.arange(1200) // 8)
    rows[["c", "d"]] = rows.groupby("owner")[["c", "d"]].transform("first")
    record = audited(rows[::2], rows[1::2])
    assert findings(record, "undeclared-entity")[0].columns == ["owner"]
    assert findings(record, "undeclared-time")[0].columns == ["day"]
    assert not [each for each in audited(*sets()).findings if each.code.startswith("undeclared")]


def test_copies_with_slight_noise_are_found_unless_entities_are_meant_to_return():
    train, test = with_copies(100)
    test[NUMBERS] += np.random.default_rng(0).normal(0, 0.005, (len(test), len(NUMBERS)))
    record = audited(train, test)
    assert severities(record, "duplicate-rows") == ["medium"]
    assert record.sections.design.copied_rows.overlaps[0].rows == pytest.approx(100, abs=35)
    assert not findings(audited(train, test, {"entity": "who"}, deployment={"new_entities": False}), "duplicate-rows")


def test_rows_in_tight_clusters_are_no_copies():
    train, test = sets()
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(500, len(NUMBERS)))
    for table in (train, test):
        table[NUMBERS] = rng.normal(rng.choice(centres, len(table)), 0.01)
    assert not findings(audited(train, test), "duplicate-rows")


def test_the_workpaper_holds_the_copied_rows(tmp_path):
    train, test = with_copies()
    described = card(columns={"probability": "p", "features": FEATURES})
    record_of(described, only=["design"], train=train, test=test, workpapers=tmp_path)
    paper = pd.read_csv(tmp_path / "duplicate-rows.csv")
    assert (list(paper["who"]), set(paper["overlaps with"])) == (list(test["who"][:60]), {"train"})

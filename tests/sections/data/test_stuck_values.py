"""Features that are stuck within a group. All data is simulated."""

import numpy as np
import pytest

from auditor.sections.data import chapter
from tests.studies import card, record_of, scored

FEATURES = ["lactate", "smoker", "pregnant", "births", "beds", "at_north", "rare", "site"]


def patients(rows=1600, seed=0, sites=("north", "south", "east", "west")):
    rng = np.random.default_rng([seed, 1])
    site, is_female = rng.choice(sites, rows), rng.random(rows) < 0.5
    return scored(rows, seed).assign(
        site=site,
        sex=np.where(is_female, "female", "male"),
        lactate=rng.lognormal(0.5, 0.4, rows),
        smoker=1 * (rng.random(rows) < 0.3),
        pregnant=1 * (is_female & (rng.random(rows) < 0.1)),
        births=np.where(is_female, rng.poisson(1.5, rows), np.nan),
        beds=[100 + 7 * sites.index(each) for each in site],
        at_north=1 * (site == "north"),
        rare=1 * (rng.random(rows) < 0.002),
    )


def audit(groups=None, **tables):
    groups = groups or {"segments": ["site"], "sensitive": ["sex"]}
    return record_of(card(columns={"probability": "p", "features": FEATURES, **groups}), ["data"], **tables)


def stuck(table, column, value, where="site == 'south'"):
    return table.assign(**{column: table[column].mask(table.eval(where), value)})


def test_what_a_group_explains_is_not_reported():
    for seed in range(5):
        assert not audit(train=patients(seed=seed + 10), test=patients(seed=seed)).findings


def test_of_two_segments_one_may_lack_a_flag_and_its_blanks_are_only_noted():
    (found,) = audit({"segments": ["sex"]}, test=patients()).findings
    assert (found.columns, found.severity) == (["births", "sex"], "low")


@pytest.mark.parametrize(
    ("column", "value", "state", "severity"),
    [
        ("lactate", 0, "is 0", "medium"),
        ("lactate", -999, "has one value", "medium"),
        ("lactate", np.nan, "is blank", "low"),
        ("smoker", 0, "is 0", "low"),
    ],
)
def test_a_feature_that_is_stuck_at_one_site_is_reported(column, value, state, severity):
    record = audit(test=stuck(patients(), column, value))
    (found,) = record.findings
    assert found.title == f"The feature “{column}” {state} where site is “south”, throughout the test set"
    assert (found.severity, found.group) == (severity, {"site": "south"})
    assert (chapter.compose(record).heading == found.title) == (severity == "medium")


def test_two_sites_are_enough_for_a_measurement():
    (found,) = audit(test=stuck(patients(sites=("north", "south")), "lactate", 0)).findings
    assert found.severity == "medium"


@pytest.mark.parametrize("where", ["site == 'south'", "site != 'south'", "sex == 'male'"])
def test_a_feature_that_stops_varying_in_a_group_is_serious(where):
    (found,) = audit(test=patients(), monitoring=stuck(patients(seed=1), "smoker", 0, where)).findings
    assert (found.severity, found.dataset) == ("medium", "monitoring")


def test_a_small_group_is_not_described():
    table = patients()
    table.loc[:7, "site"] = "annex"
    assert not audit(test=stuck(table, "lactate", 0, "site == 'annex'")).findings


@pytest.mark.parametrize("values", [(0, 1), ("no", "a little")])
@pytest.mark.parametrize(("earlier", "severities"), [(2, []), (60, ["medium"])])
def test_a_value_that_was_already_all_but_absent_from_a_group_is_no_broken_feed(values, earlier, severities):
    def with_men_who_smoke(table, count):
        is_man = table["sex"] == "male"
        smokes = np.where(is_man, is_man.cumsum() <= count, table["smoker"] == 1)
        return table.assign(smoker=np.take(values, smokes.astype(int)))

    record = audit(train=with_men_who_smoke(patients(seed=1), earlier), test=with_men_who_smoke(patients(), 0))
    assert [each.severity for each in record.findings] == severities

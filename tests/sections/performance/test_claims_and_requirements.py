import numpy as np
import pandas as pd
import pytest

from tests.studies import card, check, findings, record_of

# Recall is 0.6, from 0.569 to 0.630: 0.8 in the north and 0.4 in the south.
TABLE = pd.DataFrame(
    {
        "y": np.repeat([1, 1, 1, 1, 0], [400, 100, 200, 300, 1000]),
        "flag": np.repeat([1, 0, 1, 0, 0], [400, 100, 200, 300, 1000]),
        "area": np.repeat(["north", "south", "north"], [500, 500, 1000]),
    }
)


def audit(only=("performance",), **keys):
    return record_of(card(columns={"prediction": "flag"}, **keys), only, test=TABLE)


@pytest.mark.parametrize(
    ("limits", "status"),
    [
        ({"min": 0.55}, "met"),
        ({"min": 0.59}, "inconclusive"),
        ({"min": 0.62}, "inconclusive"),
        ({"min": 0.65}, "not_met"),
        ({"max": 0.5}, "not_met"),
        ({"min": 0.5, "max": 0.7}, "met"),
        ({"min": 0.599, "max": 0.601}, "inconclusive"),
        ({"min": 0.1, "max": 0.2}, "not_met"),
    ],
)
def test_a_requirement_is_judged_by_its_whole_interval(limits, status):
    record = audit(requirements=[{"metric": "recall"} | limits])
    assert [row.status for row in record.requirements] == [status]
    expected = {"met": "passed", "not_met": "flagged", "inconclusive": "inconclusive"}[status]
    assert check(record, "requirement-not-met").status == expected


def test_an_inconclusive_requirement_says_how_many_rows_would_settle_it():
    (row,) = audit(requirements=[{"metric": "recall", "min": 0.59}]).requirements
    assert row.needed == pytest.approx(2 * 1.96**2 * 0.6 * 0.4 / 0.01**2, rel=0.01)


def test_a_requirement_by_group_names_the_group_that_fails():
    record = audit(requirements=[{"metric": "recall", "min": 0.5, "by": "area"}])
    assert [(row.group["area"], row.status) for row in record.requirements] == [("south", "not_met"), ("north", "met")]
    assert [(f.severity, f.group) for f in findings(record, "requirement-not-met")] == [("high", {"area": "south"})]


@pytest.mark.parametrize(("metric", "only"), [("roc_auc", ["performance"]), ("recall", ["data"])])
def test_a_requirement_that_was_not_measured_stays_in_view(metric, only):
    (row,) = audit(only, requirements=[{"metric": metric, "min": 0.1}]).requirements
    assert row.status == "inconclusive" and row.reason


@pytest.mark.parametrize(
    ("claims", "status", "severities"),
    [
        ({"recall": 0.62}, "passed", []),
        ({"recall": 0.64}, "flagged", ["high"]),
        ({"recall": 0.7}, "flagged", ["high"]),
        ({"fnr": 0.3}, "flagged", ["high"]),
        ({"recall": 0.5}, "flagged", ["low"]),
        ({"roc_auc": 0.9}, "inconclusive", []),
    ],
)
def test_claims_are_held_to_the_measures(claims, status, severities):
    record = audit(claims=claims)
    assert check(record, "claim-not-reproduced").status == status
    assert [finding.severity for finding in findings(record, "claim-not-reproduced")] == severities


@pytest.mark.parametrize("seed", range(6))
def test_every_failed_requirement_has_a_finding_whose_title_agrees_with_its_numbers(seed):
    rng = np.random.default_rng(seed)
    limits = [dict(zip(("min", "max"), np.sort(rng.random(2)).round(2), strict=True)) for _ in range(4)]
    required = [each | {"metric": name} for each, name in zip(limits, ("recall", "fnr", "f1", "npv"), strict=True)]
    required[0]["by"] = "area"
    record = record_of(
        card(columns={"prediction": "flag"}, requirements=required[:2]),
        test=TABLE,
        policy={"requirements": required[2:]},
    )
    worst = {row.index: row for row in reversed(record.requirements) if row.status == "not_met"}
    told = findings(record, "requirement-not-met")
    assert told
    for finding, (_, row) in zip(told, sorted(worst.items()), strict=True):
        assert ("below" in finding.title, "above" in finding.title) == (row.value < row.min, row.value > row.max)
        assert finding.group == row.group

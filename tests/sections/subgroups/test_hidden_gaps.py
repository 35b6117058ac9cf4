"""Gaps that neither a withheld group nor noisy outcomes may hide. All data is simulated."""

import numpy as np
import pandas as pd
import pytest

from auditor.report.documents import render
from tests.sections.subgroups.people import audited, people, raised

FOUR_FIFTHS = {
    "decision": {"threshold": 0.3, "favourable": "positive"},
    "requirements": [{"metric": "impact_ratio", "min": 0.8, "by": "sex"}],
}


def with_a_few_blanks(shift):
    """Return 300 women, whose predictions are shifted, and 900 men. The women shield four blanks."""
    table = people(1204).assign(sex=["f"] * 300 + ["m"] * 900 + [None] * 4)
    return table.assign(p=(table["p"] + shift * (table["sex"] == "f")).clip(0.01, 0.99))


@pytest.mark.parametrize(("shift", "failing"), [(-0.35, "f"), (0.35, "m")])
def test_a_few_blanks_do_not_hide_a_failed_requirement(shift, failing):
    table = with_a_few_blanks(shift)
    rates = (table["p"] >= 0.3).groupby(table["sex"]).mean()
    assert rates[failing] / rates.max() < 0.6
    record = audited(table, {"probability": "p", "sensitive": ["sex"]}, **FOUR_FIFTHS)
    assert raised(record, "requirement-not-met") == [("high", {"sex": failing})]
    worst = record.requirements[0]
    assert worst.is_withheld and (worst.value, worst.low, worst.high) == (None, None, None)
    assert "not estimable" not in render(record, ["html"]).files["dossier.html"].decode().split('id="contents"')[0]


@pytest.mark.parametrize("blanks", [0, 4])
def test_a_policy_prints_no_ratio_to_a_withheld_group(blanks):
    """The most favoured group shields the blanks, if there are any, and the card's reference is another group."""
    table = people(2100 + blanks).assign(area=["a"] * 900 + ["b"] * 300 + ["c"] * 900 + [None] * blanks)
    table = table.assign(p=(table["p"] + 0.2 * (table["area"] == "b")).clip(upper=0.99))
    record = audited(
        table,
        {"probability": "p", "sensitive": ["area"]},
        inputs={"policy": {"requirements": [{"metric": "impact_ratio", "min": 0.8, "by": "area"}]}},
        decision={"threshold": 0.3, "favourable": "positive"},
        fairness={"reference": {"area": "a"}},
    )
    assert (record.measure("selection_rate", group={"area": "b"}).value is None) == bool(blanks)
    rates = (table["p"] >= 0.3).groupby(table["area"]).mean()
    failed = {row.group["area"]: row.value for row in record.requirements if row.status == "not_met"}
    assert failed == {area: None if blanks else pytest.approx(rates[area] / rates["b"]) for area in "ac"}


def test_no_ratio_is_taken_to_the_next_best_group_when_the_best_is_withheld():
    record = audited(with_a_few_blanks(0.35), {"probability": "p", "sensitive": ["sex"]}, **FOUR_FIFTHS)
    assert record.measure("impact_ratio", group={"sex": "m"}).value is None
    categories = [each for table in record.sections.subgroups.impact_ratios.tables for each in table.categories]
    assert {(each.ratio.value, each.note) for each in categories} == {(None, "withheld")}


@pytest.mark.parametrize(
    ("rows", "reading", "status"), [(1000, "inconclusive", "inconclusive"), (100_000, "small", "passed")]
)
def test_rare_counts_are_calibrated_alike_only_when_observed_over_expected_shows_it(rows, reading, status):
    rng = np.random.default_rng(0)
    expected = rng.uniform(0.01, 0.05, rows)
    table = pd.DataFrame({"sex": rng.choice(["f", "m"], rows), "p": expected, "y": rng.poisson(expected)})
    record = audited(table, {"prediction": "p", "sensitive": ["sex"]}, "regression")
    assert record.sections.subgroups.criteria.pairs[0].criteria["calibration"] == reading
    assert [each.status for each in record.checks if each.code == "subgroup-miscalibration"] == [status]

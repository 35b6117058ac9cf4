"""init proposes the count of a cross-table and an exposure, and neither where the name means something else."""

import pytest

from tests.init.test_write import _in_a_new_folder, start  # noqa: F401
from tests.study.test_counts import counted
from tests.tasks.test_rates import glm, policies


def test_a_cross_table_has_a_count():
    card, summary = start(counted().rename(columns={"p": "probability"}))
    assert (card.task, card.columns.target, card.columns.count) == ("binary", "y", "n")
    assert "no better than chance" not in summary


def test_a_count_may_be_the_outcome():
    card, _ = start(policies().rename(columns={"y": "count", "expected": "predicted_count"}), target="count")
    assert (card.columns.count, card.columns.exposure) == (None, None)


@pytest.mark.parametrize("has_model", [False, True])
def test_an_exposure_is_found_by_its_name_or_by_the_model(has_model):
    table = policies().rename(columns={"expected": "predicted"})
    if has_model:
        card, _ = start(table.drop(columns="predicted"), model=glm(table, table)[0])
    else:
        card, _ = start(table.rename(columns={"years": "Exposure"}))
    assert (card.task, card.columns.target) == ("regression", "y")
    assert card.columns.exposure == ("years" if has_model else "Exposure")


def test_an_exposure_beside_two_classes_is_a_feature():
    table = policies().assign(y=lambda t: 1 * (t["y"] > 0), probability=lambda t: t["expected"] / (1 + t["expected"]))
    card, _ = start(table.drop(columns="expected").rename(columns={"years": "exposure"}))
    assert (card.task, card.columns.exposure) == ("binary", None)


def test_an_outcome_that_is_a_rate_is_weighted_by_its_exposure():
    table = policies().rename(columns={"expected": "predicted", "years": "exposure"})
    rates = {name: table[name] / table["exposure"] for name in ("y", "predicted")}
    card, _ = start(table.assign(**rates), target="y")
    assert (card.task, card.columns.weight, card.columns.exposure) == ("regression", "exposure", None)

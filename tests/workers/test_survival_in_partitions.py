"""The time to an event gives the same results in partitions as in memory."""

import numpy as np
import pytest

from tests.studies import record_of
from tests.tasks.test_survival import followed, survival_card
from tests.workers.layouts import saved


def test_partitions_weight_and_pair_as_memory_does(tmp_path, shrink_memory):
    table = followed(6000, deaths=0.05, longest=lambda table, draw: draw * np.where(table["ward"] == "a", 7, 30))
    columns = {"competing": [2], "sensitive": ["ward"]}
    declared = survival_card(columns=columns, data=saved(tmp_path, test=table.sort_values("years")))
    whole = record_of(declared, ["performance", "subgroups"])
    shrink_memory()
    parted = record_of(declared, ["performance", "subgroups"])
    ours, theirs = parted.sections.performance, whole.sections.performance
    assert parted.study.sets["test"].partitions > 1 and ours.follow_up.censored_by == ["ward"]
    for name in ("concordance", "roc_auc", "observed_expected", "follow_up"):
        for group in ({}, {"ward": "a"}):
            found, exact = (each.measure(name, group=group) for each in (parted, whole))
            assert (found.value, found.low) == pytest.approx((exact.value, exact.low), abs=3e-3)
    assert ours.risk_bands[-1].observed.value == pytest.approx(theirs.risk_bands[-1].observed.value, abs=1e-3)

"""Unanswered cases and a policy's settings give the same verdicts in partitions as in memory."""

import numpy as np
import pytest
from scipy.special import expit

from tests.studies import card, findings, record_of
from tests.workers.layouts import people, saved


def picky(frame):
    return np.where(frame["c"] > 1.2, np.nan, expit(frame["a"] - frame["b"] - 1))


@pytest.mark.parametrize("is_stored", [False, True])
def test_partitions_count_unanswered_cases_as_memory_does(is_stored, tmp_path, shrink_memory):
    table = people(0).assign(p=picky, w=lambda rows: 1.0 * (rows["person"] % 5 > 0))
    columns = {"weight": "w"} | ({"probability": "p"} if is_stored else {"features": ["a", "b", "c"]})
    required = [{"metric": "roc_auc", "min": 0.75}, {"metric": "accuracy", "min": 0.72, "by": "area"}]
    given = card(columns=columns, data=saved(tmp_path, test=table), requirements=required)
    inputs = {"model": None if is_stored else picky, "policy": {"requirements": required}}
    whole = record_of(given, **inputs)
    shrink_memory()
    parted = record_of(given, **inputs)
    assert parted.study.sets["test"].partitions > 1 and findings(parted, "missing-predictions")[0].severity == "high"
    for ours, theirs in zip(parted.requirements, whole.requirements, strict=True):
        assert (ours.group, ours.status, ours.unanswered) == (theirs.group, theirs.status, theirs.unanswered)
        assert ours.unanswered and ours.value == pytest.approx(theirs.value, abs=2e-3)

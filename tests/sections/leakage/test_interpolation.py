"""SMOTE before the split, in simulated data with too few measurements for the nearest lines to show it."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from tests.sections.subscribers import audited, sets, severities
from tests.studies import findings


def smote(rows, columns, share=1):
    rng, rare = np.random.default_rng(0), rows[rows["y"] == 1]
    x, count = rare[columns].to_numpy(float), int(share * (len(rows) - 2 * len(rare)))
    chosen = rng.integers(len(rare), size=count)
    partner = cdist(x, x).argsort(axis=1)[chosen, rng.integers(1, 6, count)]
    made = x[chosen] + rng.random((count, 1)) * (x[partner] - x[chosen])
    return pd.concat([rows, rare.iloc[chosen].assign(**dict(zip(columns, made.T, strict=True)))])


def audit_of(rows, columns):
    rows = rows.sample(frac=1, random_state=0)
    return audited(rows[800:], rows[:800], {"features": columns})


@pytest.fixture
def rows():
    return pd.concat(sets(1200), ignore_index=True).query("y == 0 or index % 3 == 0")


@pytest.mark.parametrize(("steps", "share"), [(None, 1), (60, 1), (60, 0.5)])
def test_interpolated_rows_are_counted_in_two_measurements(rows, steps, share):
    if steps:
        rows[["a", "b"]] = (rows[["a", "b"]] * steps).round() / steps
    more = smote(rows, ["a", "b"], share)
    record = audit_of(more, ["a", "b"])
    (finding,) = findings(record, "duplicate-rows")
    assert finding.severity == "high" and "the outcome is “1”, as after oversampling" in finding.message
    made = 800 * (1 - len(rows) / len(more))
    assert record.sections.design.copied_rows.overlaps[0].rows == pytest.approx(made, rel=0.3)


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows,
        lambda rows: rows.assign(b=rows["b"].mask(rows["y"] == 1, rows["b"].round(2))),  # another source
        lambda rows: rows.assign(b=rows["b"].mask(rows["y"] == 1, 2 * rows["a"])),  # a formula
        lambda rows: rows.assign(b=rows["b"].round().mask(rows["y"] == 1, rows["b"].round(1))),  # finer steps
        lambda rows: rows.assign(a=rows["a"].round(2), b=(rows["b"] / (1 + 9 * rows["y"])).round(2)),  # a dense grid
    ],
)
def test_classes_that_were_balanced_by_design_are_left_alone(change):
    rows = pd.concat(sets(), ignore_index=True).groupby("y").head(900)
    assert set(severities(audit_of(change(rows), ["a", "b"]), "duplicate-rows")) <= {"low"}


def test_oversampling_is_not_also_called_imputation(rows):
    rows = rows.query("y == 0 or index % 6 == 0")
    rows = rows.assign(d=rows["d"].mask(rows.index % 13 == 0, 0))  # a usual value, which the made rows seldom keep
    record = audit_of(smote(rows, ["a", "b", "c", "d"]), ["a", "b", "c", "d"])
    assert severities(record, "duplicate-rows") == ["high"] and not findings(record, "target-leakage")

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, roc_curve

from tests.studies import card, record_of, scored


def test_the_roc_curve_lies_on_scikit_learns_and_inside_its_band():
    table = scored()
    (curve,) = record_of(card(columns={"probability": "p"}), test=table).curves_named("roc")
    theirs = np.array(roc_curve(table["y"], table["p"], drop_intermediate=False)[:2]).T
    assert all(np.abs(theirs - point).sum(axis=1).min() < 1e-5 for point in zip(curve.x, curve.y, strict=True))
    assert (curve.x[0], curve.y[0], curve.x[-1], curve.y[-1]) == (0, 0, 1, 1)
    middle = len(curve.x) // 2
    assert curve.low[middle] + 0.02 < curve.y[middle] < curve.high[middle] - 0.02


def test_the_scores_in_each_outcome_equal_a_weighted_histogram():
    table = scored().assign(w=np.random.default_rng(0).uniform(1, 5, 2000))
    record = record_of(card(columns={"probability": "p", "weight": "w"}), test=table)
    for curve, (_, own) in zip(record.curves_named("score_distribution"), table.groupby("y"), strict=True):
        edges = [0, *np.add(curve.x[:-1], curve.x[1:]) / 2, 1]
        assert curve.y == pytest.approx(np.histogram(own["p"], edges, weights=own["w"])[0] / own["w"].sum(), abs=1e-5)


def test_the_confusion_matrix_equals_scikit_learns():
    table = pd.DataFrame(np.random.default_rng(0).choice(list("abcd"), (300, 2)), columns=["y", "said"])
    record = record_of(card("multiclass", {"prediction": "said"}), test=table)
    assert record.sections.performance.confusion.counts == confusion_matrix(table["y"], table["said"]).tolist()


def test_error_curves_show_the_spread_and_no_extreme():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"guess": rng.uniform(0, 10, 8000)})
    table["y"] = table["guess"] + np.r_[5000, rng.normal(size=7999)]
    record = record_of(card("regression", {"prediction": "guess"}), test=table)
    (bands,), (errors,) = record.curves_named("predicted_actual"), record.curves_named("residuals")
    assert np.mean(np.subtract(bands.high, bands.low)) == pytest.approx(2 * 1.28, rel=0.05)
    assert max(errors.x) < 3 and sum(errors.y) == pytest.approx(1, abs=1e-4)

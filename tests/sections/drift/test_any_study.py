"""No kind of study makes the section or its chapter raise."""

import numpy as np
import pandas as pd
import pytest

from auditor.report.documents import render
from tests.sections.drift.customers import FEATURES, customers
from tests.studies import card, record_of
from tests.tasks import simulated

CLASSES = {name: name for name in "abc"}
KINDS = {
    "probabilities": ("binary", {"probability": "p"}, lambda t: t),
    "scores": ("binary", {"score": "spend"}, lambda t: t),
    "labels": ("binary", {"prediction": "flag"}, lambda t: t.assign(flag=1 * (t["p"] > 0.5))),
    "one outcome": ("binary", {"probability": "p"}, lambda t: t.assign(y=0, p=0.1)),
    "weights": ("binary", {"probability": "p", "weight": "visits", "entity": "e"}, lambda t: t.assign(e=t.index // 4)),
    "periods": ("binary", {"probability": "p"}, lambda t: t.assign(seen=t["seen"].dt.month + 12 * t["seen"].dt.year)),
    "one day": ("binary", {"probability": "p"}, lambda t: t.assign(seen=pd.Timestamp("2024-01-01", tz="Asia/Tokyo"))),
    "blanks": ("binary", {"probability": "p"}, lambda t: t.assign(seen=t["seen"][::2], p=t["p"][t.index % 9 > 0])),
    "numbers": ("regression", {"prediction": "spend"}, lambda t: t.assign(y=t["spend"] + t["visits"])),
    "classes": (
        "multiclass",
        {"probability": CLASSES},
        lambda t: t.assign(
            a=t["p"],
            b=0.7 * (1 - t["p"]),
            c=0.3 * (1 - t["p"]),
            y=np.where(t["y"], "a", np.where(t["visits"] > 2, "c", "b")),
        ),
    ),
}


def is_whole(described, **tables):
    return not render(record_of(described, only=["drift"], **tables), ["html"]).problems


@pytest.mark.parametrize("rows", [30, 900])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_prediction(kind, rows):
    task, columns, changed = KINDS[kind]
    train, test, later = (changed(customers(rows, year, f"{year}-01-01")) for year in (2023, 2024, 2025))
    named = columns | {"features": FEATURES, "time": "seen", "sensitive": ["sex"]}
    metric = "mae" if task == "regression" else "recall"
    limits = [
        {"psi": 0.2, "column": "plan"},
        {"metric": metric, "min": 0.5},
        {"metric": metric, "min": 0.5, "by": "sex"},
    ]
    described = card(task, named, monitoring={"limits": limits})
    assert is_whole(described, train=train, test=test, monitoring=later.assign(y=later["y"][: rows // 2]))


def test_no_outcomes_at_all():
    test, later = (customers(900, year, f"{year}-01-01").drop(columns="y") for year in (2024, 2025))
    named = {"probability": "p", "time": "seen", "outcomes_pending": True}
    assert is_whole(card(columns=named), test=test, monitoring=later)


@pytest.mark.parametrize("known", [0, 1500, 3000])
def test_later_rankings(known):
    described, inputs = simulated.ranking(model=True)
    later = simulated.searches(seed=5)
    assert is_whole(described, monitoring=later.assign(y=later["y"][:known]), **inputs)


@pytest.mark.parametrize("dropped", [[], ["y"]])
def test_later_forecasts(dropped):
    described, inputs = simulated.forecast(periods=40, horizon=16, model=True)
    rows = inputs.pop("test")
    assert is_whole(
        described, test=rows[rows["t"] <= 32], monitoring=rows[rows["t"] > 32].drop(columns=dropped), **inputs
    )

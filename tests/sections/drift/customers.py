"""Simulated customers, whose true risk is the stored prediction `p`."""

import numpy as np
import pandas as pd
from scipy.special import expit

from tests.studies import card, record_of

FEATURES = ["spend", "visits", "plan"]


def customers(rows=3000, seed=0, start="2024-01-01", days=300, spend=0.0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "seen": pd.Timestamp(start) + pd.to_timedelta(rng.integers(0, days, rows), "D"),
            "spend": rng.normal(spend, 1, rows),
            "visits": rng.poisson(2, rows),
            "plan": rng.choice(["basic", "plus", "max"], rows),
            "sex": rng.choice(["female", "male"], rows),
        }
    )
    return with_outcomes(table, seed)


def with_outcomes(table, seed=0, strength=1.0):
    """The outcomes follow the predicted log odds with this `strength`."""
    log_odds = 1.5 * table["spend"] - 1
    drawn = np.random.default_rng([seed, 1]).random(len(table)) < expit(strength * (log_odds + 1) - 1)
    return table.assign(p=expit(log_odds), y=drawn.astype(int))


def drift_of(columns=None, keys=None, task="binary", **tables):
    stored = {"probability": "p"} if task == "binary" else {"prediction": "p"}
    named = stored | {"features": FEATURES} | (columns or {})
    return record_of(card(task, named, **(keys or {})), only=["drift"], **tables)


def column(record, name, later="test"):
    (pair,) = (pair for pair in record.sections.drift.inputs if pair.later == later)
    return next(each for each in pair.columns if each.name == name)

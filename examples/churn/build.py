"""Which customers cancel next month, and whether an offer keeps them: a randomised holdout (simulated).

No real customer is in this data. The model is sound, and the business case is not:

- The card assumes that the offer keeps every customer who would have left.
- It keeps most of those who leave over the price, and almost none of those who leave after many faults.
  These are the likeliest to leave, so an offer aimed by risk goes where it does least.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import skops.io
from scipy.special import expit
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

SEED = 0
PERIODS = {  # first month, months, customer-months; the offer is tried in the test period alone
    "train": ("2025-01", 8, 24_000),
    "validation": ("2025-10", 2, 8_000),
    "test": ("2026-01", 4, 48_000),
}
OFFERED = 0.5
PLANS = {"monthly": 0.6, "annual": -0.5, "family": -0.3}  # log odds
NUMBERS = ["tenure_months", "monthly_bill", "price_rise", "faults", "usage_change"]
FEATURES = ["plan", *NUMBERS]


def build(folder: Path) -> None:
    """Writes the tables and the model."""
    rng = np.random.default_rng(SEED)
    sets = {name: simulate(rng, index, name) for index, name in enumerate(PERIODS)}
    for name, rows in sets.items():
        rows.to_csv(folder / f"{name}.csv", index=False)
    skops.io.dump(fit(sets["train"]), folder / "model.skops")


def fit(train: pd.DataFrame) -> Pipeline:
    encode = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    prepare = ColumnTransformer([("plan", encode, ["plan"]), ("numbers", StandardScaler(), NUMBERS)])
    return make_pipeline(prepare, LogisticRegression()).fit(train[FEATURES], train["cancelled"])


def simulate(rng: np.random.Generator, index: int, period: str) -> pd.DataFrame:
    """New customers, each followed until they cancel or the period ends."""
    first, months, size = PERIODS[period]
    customers = _customers(rng, size // months * 2, first_id=100_000 * (index + 1))
    customers["offer"] = np.where((period == "test") & (rng.random(len(customers)) < OFFERED), "treated", "holdout")
    rows = _months(rng, customers, pd.date_range(first, periods=months, freq="MS"))
    would_leave = rng.random(len(rows)) < _risk(rows)
    is_kept = (rows["offer"] == "treated") & (rng.random(len(rows)) < _persuadable(rows))
    leaves = would_leave & ~is_kept
    rows["cancelled"] = np.where(leaves, "yes", "no")
    rows["cancelled_or_paused"] = np.where(leaves | (rng.random(len(rows)) < 0.02), "yes", "no")
    has_left = leaves.groupby(rows["customer_id"]).cumsum() > leaves
    return rows[~has_left].head(size).sort_values("month", kind="stable")


def _customers(rng: np.random.Generator, count: int, first_id: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "customer_id": [f"C{first_id + each}" for each in range(count)],
            "age": rng.normal(45, 15, count).clip(18, 90).astype(int),
            "region": rng.choice(["north", "south", "west"], count),
            "plan": rng.choice(list(PLANS), count, p=[0.5, 0.3, 0.2]),
            "tenure_months": 1 + rng.gamma(2, 12, count).astype(int),
            "monthly_bill": rng.lognormal(3.4, 0.3, count).round(2),
        }
    )


def _months(rng: np.random.Generator, customers: pd.DataFrame, months: pd.DatetimeIndex) -> pd.DataFrame:
    rows = customers.merge(pd.DataFrame({"month": months}), how="cross")
    count = len(rows)
    return rows.assign(
        price_rise=(rng.random(count) < 0.2) * rng.integers(5, 16, count),  # per cent
        faults=(rng.random(count) < 0.07) * (1 + rng.poisson(2.2, count)),
        usage_change=rng.normal(0, 20, count).round(),
    )


def _risk(rows: pd.DataFrame) -> pd.Series:
    return expit(
        -3.75
        + rows["plan"].map(PLANS)
        - 0.015 * rows["tenure_months"]
        + 0.012 * rows["monthly_bill"]
        + 0.16 * rows["price_rise"]
        + 1.0 * rows["faults"]
        - 0.015 * rows["usage_change"]
    )


def _persuadable(rows: pd.DataFrame) -> np.ndarray:
    """The chance that the offer keeps a customer who would have left."""
    return np.where(rows["faults"] > 3, 0.03, 0.95)

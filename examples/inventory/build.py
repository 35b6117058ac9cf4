"""What 20 stores will sell of 400 products, week by week for a quarter (simulated).

No real shop is in this data. One fault is planted for the audit to find. A fifth of the products sell only in their
own few weeks of the year. The model knows the seasons of a category and not those of a product, so on these it loses
to the seasonal naive forecast, which it beats on the others through prices and promotions.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import skops.io
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import PoissonRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

SEED = 0
PRODUCTS, STORES = 400, 20
QUARTER, YEAR = 13, 52
WEEKS = pd.date_range("2025-01-06", periods=2 * YEAR, freq="7D")
QUARTERS = {"train": range(6), "validation": [6], "test": [7]}
CATEGORIES = {"drinks": 28, "garden": 20, "groceries": 50, "household": 40, "toys": 48}  # the week of each one's peak
OCCASIONAL = 0.2  # the share of products that sell only in some weeks

MULTIPLIERS = ["usual_units", "season_index", "relative_price"]
FEATURES = [*MULTIPLIERS, "promotion"]
FITTED_ROWS = 100_000


def build(folder: Path) -> None:
    """Writes the three tables and the model."""
    rows = simulate(np.random.default_rng(SEED))
    quarter = rows.pop("quarter")
    sets = {name: rows[quarter.isin(quarters)] for name, quarters in QUARTERS.items()}
    for name, chosen in sets.items():
        chosen.to_parquet(folder / f"{name}.parquet", index=False)
    skops.io.dump(fit(sets["train"].sample(FITTED_ROWS, random_state=SEED)), folder / "model.skops")


def fit(train: pd.DataFrame) -> Pipeline:
    prepare = ColumnTransformer([("logs", FunctionTransformer(np.log), MULTIPLIERS)], remainder="passthrough")
    return make_pipeline(prepare, PoissonRegressor(alpha=0, solver="newton-cholesky")).fit(
        train[FEATURES], train["units"]
    )


def simulate(rng: np.random.Generator) -> pd.DataFrame:
    """A row for each product, store and week. Arrays have those three axes, and start a year early."""
    week = np.arange(-YEAR, len(WEEKS))
    category = rng.integers(len(CATEGORIES), size=(PRODUCTS, 1, 1))
    season = 1 + 0.25 * np.cos(2 * np.pi * (week - np.array([*CATEGORIES.values()])[category]) / YEAR)
    is_occasional = rng.random((PRODUCTS, 1, 1)) < OCCASIONAL
    promotion = (rng.random((PRODUCTS, 1, len(week))) < 0.15) & ~is_occasional
    price = (rng.normal(1, 0.04, promotion.shape) - 0.2 * promotion).round(2)

    level = rng.lognormal(2.2, 0.7, (PRODUCTS, 1, 1)) * rng.lognormal(0, 0.3, (PRODUCTS, STORES, 1))
    its_weeks = np.where(rng.random((PRODUCTS, 1, YEAR)) < 0.35, 2.4, 0.12)[..., week % YEAR]
    rate = np.where(is_occasional, its_weeks, level) * season * price**-1.5 * np.where(promotion, 1.3, 1)
    units = rng.poisson(rate * rng.gamma(50, 1 / 50, rate.shape))

    product, store = np.ogrid[:PRODUCTS, :STORES]
    product, store = product[..., None], store[..., None]
    columns = {
        "item": product * STORES + store,
        "product": product,
        "store": store,
        "category": category,
        "week": week,
        "quarter": week // QUARTER,
        "usual_units": _mean_of_year_before_quarter(units).round(2),
        "season_index": season.round(2),
        "relative_price": price,
        "promotion": promotion.astype(int),
        "units": units,
    }
    return _named(
        pd.DataFrame({name: np.broadcast_to(each, units.shape)[..., YEAR:].ravel() for name, each in columns.items()})
    )


def _mean_of_year_before_quarter(units: np.ndarray) -> np.ndarray:
    """A quarter is forecast at its start, so none of its own sales is known."""
    starts = np.arange(units.shape[-1]) // QUARTER * QUARTER
    before = units.cumsum(axis=-1) - units
    return (before[..., starts] - before[..., (starts - YEAR).clip(min=0)] + 1) / YEAR


def _named(rows: pd.DataFrame) -> pd.DataFrame:
    products, stores = [f"P{n + 1:03}" for n in range(PRODUCTS)], [f"S{n + 1:02}" for n in range(STORES)]
    items = [f"{product} in {store}" for product in products for store in stores]
    names = {"item": items, "product": products, "store": stores, "category": list(CATEGORIES)}
    labelled = {column: pd.Categorical.from_codes(rows[column], labels) for column, labels in names.items()}
    return rows.assign(**labelled, week=WEEKS[rows["week"]])

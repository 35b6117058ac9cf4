"""A sound, simulated study of subscribers who leave, for tests to spoil."""

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tests.studies import card, findings, record_of

NUMBERS = ["a", "b", "c", "d"]
FEATURES = [*NUMBERS, "tier"]


def subscribers(rows, year, seed):
    rng = np.random.default_rng([seed, year])
    table = pd.DataFrame(rng.normal(size=(rows, len(NUMBERS))), columns=NUMBERS)
    table["tier"] = rng.choice(["bronze", "silver", "gold"], rows)
    table["who"] = [f"{year}-{index}" for index in range(rows)]
    table["day"] = pd.Timestamp(year, 1, 1) + pd.to_timedelta(rng.integers(0, 300, rows), "D")
    table["p"] = expit(table["a"] - table["b"] + table["c"] / 2 - 1)
    table["y"] = (rng.random(rows) < table["p"]).astype(int)
    return table


def sets(rows=1500, seed=0):
    return subscribers(rows, 2021, seed), subscribers(rows, 2022, seed)


def curved():
    return [table.assign(y=table["a"] * table["b"] + table["c"] ** 2 + table["d"] / 10) for table in sets(800)]


def pipeline(estimator=None, *steps):
    numbers = make_pipeline(*steps or (SimpleImputer(), StandardScaler()))
    prepare = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(prepare, LogisticRegression() if estimator is None else estimator)


def fitted(train, estimator=None, features=FEATURES):
    return pipeline(estimator).fit(train[features], train["y"])


def audited(train, test, columns=None, *, model=None, task="binary", more=None, only=("design",), **keys):
    """Of the stored predictions `p`, unless a model is given."""
    stored = {} if model else {"probability" if task == "binary" else "prediction": "p", "features": FEATURES}
    tables = {
        role: table for role, table in {"train": train, "test": test, **(more or {})}.items() if table is not None
    }
    return record_of(card(task, stored | (columns or {}), **keys), only=only, model=model, **tables)


def severities(record, code):
    return [finding.severity for finding in findings(record, code)]


def serious(record):
    return [finding.code for finding in record.findings if finding.severity != "low"]

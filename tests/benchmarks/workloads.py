"""Simulated studies of many shapes. Each writes its card and files into a folder."""

import joblib
import numpy as np
import pandas as pd
import yaml
from scipy.special import expit, softmax
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

LEVELS = {"sex": 2, "age": 5, "region": 8, "plan": 3}
SENSITIVE = ["sex", "age", "region"]
FITTED_ON = 50_000


def people(rows, numbers, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, numbers)), columns=[f"x{index}" for index in range(numbers)])
    for name, count in LEVELS.items():
        table[name] = pd.Categorical.from_codes(rng.integers(0, count, rows), [f"{name} {i}" for i in range(count)])
    return table.astype(dict.fromkeys(LEVELS, "str")).copy(), rng


def outcomes(table, rng, classes):
    if classes > 2:
        shares = softmax(table.iloc[:, :5].to_numpy() @ np.random.default_rng(0).normal(size=(5, classes)), axis=1)
        return (rng.random((len(table), 1)) > shares.cumsum(axis=1)).sum(axis=1)
    signal = table["x0"] + 0.6 * table["x1"] - 0.5 * table["x2"] * table["x3"]
    return (signal + rng.logistic(size=len(table)) > 2).astype(int) if classes else signal + rng.normal(size=len(table))


def write(folder, task, columns, tables, csv=False, **keys):
    data = {role: f"{role}.{'csv' if csv else 'parquet'}" for role in tables}
    for role, table in tables.items():
        table.to_csv(folder / data[role], index=False) if csv else table.to_parquet(folder / data[role])
    card = {"model": {"name": "Benchmark"}, "task": task, "data": data, "columns": {"target": "y"} | columns} | keys
    (folder / "card.yaml").write_text(yaml.safe_dump(card))


def fitted(folder, rows=100_000, numbers=16, classes=2, estimator=None, notes=False, csv=False, **keys):
    """A model with `rows` to train on and as many to test on. No classes makes it a regression."""
    tables = {}
    for seed, role in enumerate(("train", "test")):
        table, rng = people(rows, numbers, seed)
        tables[role] = table.assign(y=outcomes(table, rng, classes))
        if notes:
            tables[role]["note"] = [f"{word:x} " * 60 for word in rng.integers(0, 2**60, rows)]
    boosted = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
    encode = make_column_transformer((OrdinalEncoder(), list(LEVELS)), remainder="passthrough")
    model = make_pipeline(encode, boosted(random_state=0) if estimator is None else estimator)
    joblib.dump(
        model.fit(tables["train"][table.columns][:FITTED_ON], tables["train"]["y"][:FITTED_ON]), folder / "model.joblib"
    )
    task = "multiclass" if classes > 2 else "binary" if classes else "regression"
    keys["model"] = {"name": "Benchmark", "path": "model.joblib"}
    write(folder, task, {"sensitive": SENSITIVE}, tables, csv, **keys)


def stored(rows, seed=0):
    table, rng = people(rows, 0, seed)
    risk = expit(rng.normal(-2.4, 1.3, rows))
    return table[SENSITIVE].assign(y=(rng.random(rows) < risk).astype("int8"), p=risk)


def many_groups(folder):
    table = stored(200_000).assign(branch=lambda table: "branch " + (table.index % 5000).astype(str))
    write(folder, "binary", {"probability": "p", "sensitive": ["sex"], "segments": ["branch"]}, {"test": table})


def partitioned(folder, millions):
    (folder / "test").mkdir()
    for part in range(millions):
        stored(1_000_000, part).to_parquet(folder / "test" / f"part-{part}.parquet", row_group_size=500_000)
    write(folder, "binary", {"probability": "p", "sensitive": SENSITIVE}, {}, data={"test": "test"})


def forecasts(folder, series=50_000, weeks=60):
    rng = np.random.default_rng(0)
    level = np.repeat(rng.lognormal(1, 1.2, series), weeks)
    table = pd.DataFrame({"item": np.repeat(np.arange(series), weeks), "week": np.tile(np.arange(weeks), series)})
    table = table.assign(y=rng.poisson(level), forecast=level)
    tables = {"train": table[table["week"] < weeks - 8], "test": table[table["week"] >= weeks - 8]}
    write(
        folder,
        "forecast",
        {"series": "item", "time": "week", "prediction": "forecast"},
        tables,
        evaluation={"season": 4},
    )


def rankings(folder, rows=1_000_000):
    rng = np.random.default_rng(0)
    score = rng.normal(size=rows)
    table = pd.DataFrame({"query": np.arange(rows) // 50, "score": score, "y": rng.binomial(2, expit(score - 3))})
    write(folder, "ranking", {"query": "query", "score": "score"}, {"test": table})


WORKLOADS = {
    "usual": fitted,
    "500-rows": lambda folder: fitted(folder, rows=500),
    "1m-rows": lambda folder: fitted(folder, rows=1_000_000),
    "5m-rows": lambda folder: fitted(folder, rows=5_000_000),
    "regression": lambda folder: fitted(folder, classes=0),
    "500-features": lambda folder: fitted(folder, rows=20_000, numbers=496),
    "50-classes": lambda folder: fitted(folder, rows=50_000, classes=50, estimator=LogisticRegression(max_iter=500)),
    "long-text": lambda folder: fitted(folder, notes=True),
    "1gb-csv": lambda folder: fitted(folder, rows=1_450_000, csv=True),
    "forest": lambda folder: fitted(folder, rows=20_000, estimator=RandomForestClassifier(500, n_jobs=-1)),
    "refit": lambda folder: fitted(folder, rows=20_000, evaluation={"refit": True}),
    "5000-groups": many_groups,
    "50000-series": forecasts,
    "1m-ranked": rankings,
    "10m-ranked": lambda folder: rankings(folder, 10_000_000),
    "200000-series": lambda folder: forecasts(folder, 200_000),
    "100m-stored": lambda folder: partitioned(folder, 100),
}


def build(name, folder):
    WORKLOADS[name](folder)

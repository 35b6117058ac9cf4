"""Small simulated forecasts and rankings, for tests. Each gives a card, and the inputs that go with it."""

import numpy as np
import pandas as pd

from tests.studies import card

SEASON = 4


def demand(series=40, periods=32, seed=0):
    """Counts around a seasonal `rate`, which is therefore the best forecast."""
    rng = np.random.default_rng(seed)
    shop, t = np.divmod(np.arange(series * periods), periods)
    level, price = np.exp(rng.normal(1, 1.3, series))[shop], rng.uniform(0.8, 1.2, len(t))
    rate = level * (1 + 0.4 * np.sin(2 * np.pi * t / SEASON)) / price
    known = {"shop": [f"S{each}" for each in shop], "t": t + 1, "region": np.array(["north", "south"])[shop % 2]}
    return pd.DataFrame(known | {"level": level, "price": price, "rate": rate, "y": rng.poisson(rate) * 1.0})


def forecast(series=40, periods=32, horizon=8, seed=0, model=False):
    rows = demand(series, periods, seed)
    tables = {"train": rows[rows["t"] <= periods - horizon], "test": rows[rows["t"] > periods - horizon]}
    columns = {"series": "shop", "time": "t", "segments": ["region"]} | ({} if model else {"prediction": "rate"})
    fitted = {"model": _linear(tables["train"], ["rate", "price"])} if model else {}
    return card("forecast", columns, evaluation={"season": SEASON}), tables | fitted


def searches(queries=200, items=15, seed=0):
    """Graded relevance, a `score` that follows it, a column of queries (`device`) and one of items (`kind`)."""
    rng = np.random.default_rng(seed)
    query = np.repeat(np.arange(queries), items)
    match, popularity = rng.normal(size=(2, len(query)))
    score = match + 0.5 * popularity
    known = {"query": [f"Q{seed}-{each}" for each in query], "match": match, "popularity": popularity, "score": score}
    groups = {"device": np.array(["phone", "desk"])[query % 2], "kind": rng.choice(["book", "film"], len(query))}
    return pd.DataFrame(known | groups | {"y": np.digitize(score + rng.normal(size=len(query)), [1.2, 2.2])})


def ranking(queries=200, items=15, seed=0, model=False):
    tables = {"train": searches(queries, items, seed + 1000), "test": searches(queries, items, seed)}
    columns = {"query": "query", "segments": ["device", "kind"]} | ({} if model else {"score": "score"})
    return card("ranking", columns), tables | (
        {"model": _linear(tables["train"], ["match", "popularity"])} if model else {}
    )


def _linear(train, features):
    from sklearn.linear_model import LinearRegression

    return LinearRegression().fit(train[features], train["y"])

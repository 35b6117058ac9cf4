"""Simulated studies in Parquet files, laid out in each way that partitions must cope with."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from tests.studies import card
from tests.tasks import simulated

ROWS = 6000
FEATURES = ["a", "b", "c"]
ABOUT_PEOPLE = {"entity": "person", "time": "day", "sensitive": ["area"]}


def people(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(ROWS, 3)), columns=FEATURES).assign(
        person=rng.integers(0, 2500, ROWS) + 2400 * seed,
        area=np.repeat(["town", "city", "rural"], ROWS // 3),  # so that no partition holds them all
        day=pd.Timestamp(2025 + seed, 1, 1) + pd.to_timedelta(rng.integers(0, 300, ROWS), "D"),
    )
    outcome = 1.0 * (table["a"] - table["b"] + rng.logistic(size=ROWS) > 1)
    return table.assign(y=outcome.mask(rng.random(ROWS) < 0.02))


def saved(folder, **tables):
    """The path of each."""
    for name, table in tables.items():
        table.to_parquet(folder / f"{name}.parquet", row_group_size=500, index=False)
    return {name: str(folder / f"{name}.parquet") for name in tables}


def shuffled(table):
    return table.sample(frac=1, random_state=0)


def _model(train):
    return LogisticRegression().fit(train[FEATURES], train["y"])


def a_file_for_each_set(folder):
    train = people(0).dropna()
    data, baselines = saved(folder, train=train, test=people(1)), [{"name": "rule", "score": "a"}]
    return {"card": card(columns=ABOUT_PEOPLE, data=data, baselines=baselines), "model": _model(train)}


def split(folder):
    """The validation set is small enough for memory, and has rows in every partition."""
    sets = {"train": people(0).dropna(), "validation": people(1)[::10], "test": people(2)}
    paths = saved(folder, all=shuffled(pd.concat([table.assign(set=role) for role, table in sets.items()])))
    data = {"split": {"path": paths["all"], "column": "set"}}
    return {"card": card(columns=ABOUT_PEOPLE, data=data), "model": _model(sets["train"])}


def predictions_apart(folder):
    """In another order, with ids of another type and, for the training set, in a file that is read whole."""
    data, model = {}, _model(people(0).dropna())
    for seed, role in enumerate(["train", "test"]):
        table = people(seed).assign(id=np.arange(ROWS) + ROWS * seed)
        scores = pd.DataFrame({"id": table["id"].astype(str), "p": model.predict_proba(table[FEATURES])[:, 1]})
        paths = saved(folder, **{role: table, "scores": shuffled(scores)})
        data[role] = {"path": paths[role], "predictions": paths["scores"]}
        if role == "train":
            data[role]["predictions"] = str(folder / "scores.csv")
            scores.to_csv(folder / "scores.csv", index=False)
    return {"card": card(columns=ABOUT_PEOPLE | {"id": "id", "probability": "p", "features": FEATURES}, data=data)}


def ranking(folder):
    """Each user has several queries, whose items are strewn over the file. Some items were not retrieved."""
    asked, tables = simulated.ranking(queries=400)
    for table in tables.values():
        table["user"] = table["query"].str[:-1]
        table["score"] = table["score"].where(table["popularity"] > -0.5)
    asked["columns"] |= {"entity": "user", "features": ["match", "popularity"]}
    return {"card": asked | {"data": saved(folder, **{role: shuffled(table) for role, table in tables.items()})}}


def forecast(folder):
    """In the order of time, so that every partition has a little of each series."""
    asked, inputs = simulated.forecast(series=400, periods=24, model=True)
    data = saved(folder, **{role: inputs[role].sort_values("t") for role in ("train", "test")})
    return {"card": asked | {"data": data}, "model": inputs["model"]}


def back_test(folder):
    """A few long series, which leave partitions empty, in one file with the sets and the forecasts of two origins."""
    rows = simulated.demand(series=3, periods=2000)
    later = (rows[rows["t"] > 1500].assign(set="test", origin=rows["t"] - ahead) for ahead in (1, 2))
    paths = saved(folder, all=pd.concat([rows[rows["t"] <= 1500].assign(set="train"), *later]))
    columns = {"series": "shop", "time": "t", "origin": "origin", "prediction": "rate"}
    return {"card": card("forecast", columns, data={"split": {"path": paths["all"], "column": "set"}})}


LAYOUTS = [a_file_for_each_set, split, predictions_apart, ranking, forecast, back_test]

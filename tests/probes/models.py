"""Simulated studies with a model whose workings are known."""

import numpy as np
import pandas as pd
from scipy.special import expit

from tests.studies import card, record_of, study_of


def people(rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "idle"])
    table["plan"] = rng.choice(["basic", "plus", "max"], rows)
    table["sex"] = rng.choice(["f", "m"], rows)
    return table.assign(y=(rng.random(rows) < risk(table)).astype(int))


def risk(table):
    return expit(
        1.5 * table["a"].fillna(0) - 0.7 * table["b"].fillna(0) + 0.5 * (table["plan"] == "basic") - 1
    ).to_numpy()


def card_for(features=("a", "b", "idle", "plan"), task="binary", columns=None, **keys):
    decision = {"decision": {"threshold": 0.3}} if task == "binary" else {}
    return card(task, {"features": list(features), **(columns or {})}, **decision | keys)


def audited(section, model=risk, test=None, train=None, **settings):
    tables = {"test": people() if test is None else test} | ({} if train is None else {"train": train})
    return record_of(card_for(**settings), only=[section], model=model, **tables)


def studied(model=risk, test=None, **settings):
    return study_of(card_for(**settings), model, test=people() if test is None else test)

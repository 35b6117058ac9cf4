"""Simulated studies of every task, from stored predictions that are right unless a fault is asked for."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from tests.studies import card, record_of

TASKS = ("binary", "multiclass", "regression", "forecast", "ranking", "survival")
DESIGNS = ("rates", "costs", "sites", "folds")
CLASSES = np.array(["low", "mid", "top"])
GROUPS = {"sensitive": ["sex", "age"], "segments": ["site"]}
FEATURES = ["x", "z"]


@dataclass(frozen=True)
class Faults:
    bias: float = 0  # of every prediction, on the log scale
    gap: float = 0  # the share of the signal that the model loses for women
    blanks: float = 0  # the share of the worst predictions that is left blank


@dataclass(frozen=True)
class Study:
    card: dict
    tables: dict[str, pd.DataFrame]

    def audited(self, only=None):
        return record_of(self.card, only, **self.tables)

    def with_card(self, **keys):
        return replace(self, card=self.card | keys)

    def with_tables(self, change):
        return replace(self, tables={role: change(table) for role, table in self.tables.items()})


def study(task, seed=0, rows=3000, **faults):
    """The same seed gives the same cases and outcomes, whatever the faults."""
    return _BUILDERS[task](np.random.default_rng(seed), rows, Faults(**faults))


def _people(rng, units, rows_each=1):
    groups = {"sex": rng.choice(["f", "m"], units), "age": rng.integers(20, 80, units)}
    table = pd.DataFrame(groups | {"site": rng.choice(["north", "south", "west"], units), "unit": np.arange(units)})
    table = table.loc[table.index.repeat(rows_each)].reset_index(drop=True)
    return table.assign(x=rng.normal(size=len(table)), z=rng.normal(size=len(table)))


def _seen(rng, table, faults):
    """The feature `x` as the model sees it."""
    lost = faults.gap * (table["sex"] == "f")
    return np.sqrt(1 - lost) * table["x"] + np.sqrt(lost) * rng.normal(size=len(table))


def _blanked(table, columns, loss, faults):
    table.loc[pd.Series(np.asarray(loss)).rank(pct=True) > 1 - faults.blanks, columns] = np.nan
    return table


def _binary(rng, rows, faults):
    table = _people(rng, rows)
    table["y"] = rng.binomial(1, expit(1.3 * table["x"] + 0.4 * table["z"] - 1))
    table["p"] = expit(1.3 * _seen(rng, table, faults) + 0.4 * table["z"] - 1 - faults.bias)
    declared = card("binary", GROUPS | {"probability": "p", "features": FEATURES}, decision={"threshold": 0.3})
    declared["requirements"] = [{"metric": "roc_auc", "min": 0.7, "by": "sex"}]
    return Study(declared, {"test": _blanked(table, ["p"], abs(table["y"] - table["p"]), faults)})


def _survival(rng, rows, faults):
    """The risk by five years is that of `_binary`. Follow-up is shorter in the north, and some die first."""
    table = _people(rng, rows)
    has_event = rng.random(rows) < expit(1.3 * table["x"] + 0.4 * table["z"] - 1)
    years = np.where(has_event, rng.uniform(0, 5, rows), rng.exponential(20, rows))
    followed = rng.exponential(np.where(table["site"] == "north", 6, 20))
    table["y"], table["years"] = np.where(followed < years, 0, 2 - has_event), np.minimum(years, followed)
    table["p"] = expit(1.3 * _seen(rng, table, faults) + 0.4 * table["z"] - 1 - faults.bias)
    columns = GROUPS | {"probability": "p", "features": FEATURES, "duration": "years", "competing": [2]}
    declared = card("survival", columns, decision={"threshold": 0.3}, evaluation={"horizon": 5})
    declared["requirements"] = [{"metric": "concordance", "min": 0.68, "by": "sex"}]
    return Study(declared, {"test": _blanked(table, ["p"], abs(has_event - table["p"]), faults)})


def _multiclass(rng, rows, faults):
    table, slopes = _people(rng, rows), np.array([-1.3, 0, 1.3])
    drawn = (np.outer(table["x"], slopes) + rng.gumbel(size=(rows, 3))).argmax(axis=1)
    risks = softmax(np.outer(_seen(rng, table, faults), slopes) - [0, 0, faults.bias], axis=1)
    table["y"], table[list(CLASSES)] = CLASSES[drawn], risks
    declared = card(
        "multiclass", GROUPS | {"probability": {each: each for each in CLASSES.tolist()}, "features": FEATURES}
    )
    declared["requirements"] = [{"metric": "accuracy", "min": 0.5, "by": "sex"}]
    return Study(declared, {"test": _blanked(table, list(CLASSES), -risks[np.arange(rows), drawn], faults)})


def _amounts(rng, table, faults):
    table["y"] = rng.gamma(8, np.exp(3 + 0.5 * table["x"]) / 8)
    table["p"] = np.exp(3 + 0.5 * _seen(rng, table, faults) - faults.bias)
    return table


def _regression(rng, rows, faults):
    table = _amounts(rng, _people(rng, rows), faults)
    # The result rests on `x` alone, so the card has to say that it is known in time.
    declared = card("regression", GROUPS | {"prediction": "p", "features": FEATURES, "known_after_prediction": []})
    declared["requirements"] = [{"metric": "r2", "min": 0.5, "by": "sex"}]
    return Study(declared, {"test": _blanked(table, ["p"], abs(table["y"] - table["p"]), faults)})


def _forecast(rng, rows, faults):
    table = _amounts(rng, _people(rng, rows // 10, 30), faults)
    table["week"] = table.groupby("unit").cumcount() + 1
    train, test = table[table["week"] <= 20], table[table["week"] > 20].reset_index(drop=True)
    declared = card("forecast", GROUPS | {"prediction": "p", "series": "unit", "time": "week"})
    declared["requirements"] = [{"metric": "mase", "max": 0.6, "by": "sex"}]
    return Study(declared, {"train": train, "test": _blanked(test, ["p"], abs(test["y"] - test["p"]), faults)})


def _ranking(rng, rows, faults):
    """A ranking has no level to be biased in, and a blank score there means an item that was not retrieved."""
    table = _people(rng, rows // 5, 10)
    table["y"] = np.digitize(table["x"] + 0.7 * rng.normal(size=len(table)), [0.8, 1.8])
    table["p"] = _seen(rng, table, faults)
    declared = card("ranking", GROUPS | {"score": "p", "query": "unit"})
    declared["requirements"] = [{"metric": "map", "min": 0.65, "by": "sex"}]
    return Study(declared, {"test": table})


def _rates(rng, rows, faults, claim=None):
    """Poisson claims over an exposure or, given the mean `claim`, their gamma costs."""
    table = _people(rng, rows).assign(years=rng.uniform(0.1, 2, rows))
    table["y"] = rng.poisson(table["years"] * np.exp(0.6 * table["x"] + 0.4 * table["z"]))
    table["p"] = table["years"] * np.exp(0.6 * _seen(rng, table, faults) + 0.4 * table["z"] - faults.bias)
    if claim:
        table["y"], table["p"] = rng.gamma(2 * table["y"], claim / 2), claim * table["p"]
    columns = GROUPS | {"prediction": "p", "exposure": "years", "features": FEATURES, "known_after_prediction": []}
    declared = card("regression", columns, requirements=[{"metric": "gini", "min": 0.3, "by": "sex"}])
    return Study(declared, {"test": _blanked(table, ["p"], abs(table["y"] - table["p"]), faults)})


def _sites(rng, rows, faults):
    found = _binary(rng, rows, faults)
    return found.with_card(columns=found.card["columns"] | {"segments": [], "site": "site"})


def _folds(rng, rows, faults):
    found = _binary(rng, rows, faults).with_tables(lambda table: table.assign(fold=table["unit"] % 5))
    return found.with_card(columns=found.card["columns"] | {"fold": "fold"})


_BUILDERS = dict(zip(TASKS, (_binary, _multiclass, _regression, _forecast, _ranking, _survival), strict=True))
_BUILDERS |= dict(zip(DESIGNS, (_rates, partial(_rates, claim=900), _sites, _folds), strict=True))

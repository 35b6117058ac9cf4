"""Which patients return to hospital within 30 days: a leaky first version and an honest second (simulated).

No real patient is in this data. Three faults are planted for the audit to find:

- Version 1 is split at random, so the same patients and months are on both sides.
- Version 1 uses `helpline_calls`, which are made after discharge.
- Laboratory results often do not follow a transferred patient. Both versions fill the gaps with
  typical values, and so understate the risk of these patients.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import skops.io
from scipy.special import expit
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

SEED = 0
PERIODS = {  # first day, last day, patients; a month between sets lets each outcome become known
    "train": ("2024-01-01", "2025-05-31", 9000),
    "validation": ("2025-07-01", "2025-11-30", 2500),
    "test": ("2026-01-01", "2026-06-30", 5800),
    "monitoring": ("2026-07-01", "2026-10-31", 3200),
}
EXTRACTED_ON = pd.Timestamp("2026-11-01")
FOLLOW_UP = pd.Timedelta(days=30)

DIAGNOSES = {"heart failure": 0.5, "lung disease": 0.35, "infection": 0.0, "diabetes": 0.1, "surgery": -0.4}  # log odds
LABS = ["creatinine", "haemoglobin", "sodium"]
FEATURES = ["age", "diagnosis", "conditions", "earlier_admissions", "length_of_stay", "medications", *LABS]
LATE_FEATURE = "helpline_calls"


def build(folder: Path) -> None:
    """Writes the tables and the model of each version."""
    rng = np.random.default_rng(SEED)
    admissions = simulate(rng)

    sets = {name: rows.drop(columns="period") for name, rows in admissions.groupby("period")}
    for name, rows in sets.items():
        rows.to_csv(folder / f"{name}.csv", index=False)
    skops.io.dump(fit(sets["train"], FEATURES), folder / "model.skops")

    pooled = pd.concat([sets["train"], sets["test"]])
    train, test = train_test_split(pooled, test_size=len(sets["test"]), random_state=SEED)
    train.sort_index().to_csv(folder / "train-1.csv", index=False)
    test.sort_index().to_csv(folder / "test-1.csv", index=False)
    skops.io.dump(fit(train, [*FEATURES, LATE_FEATURE]), folder / "model-1.skops")


def fit(train: pd.DataFrame, features: list[str]) -> Pipeline:
    numbers = [name for name in features if name != "diagnosis"]
    prepare = ColumnTransformer(
        [
            ("diagnosis", OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["diagnosis"]),
            ("numbers", make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        ]
    )
    return make_pipeline(prepare, LogisticRegression()).fit(train[features], train["readmitted"])


def simulate(rng: np.random.Generator) -> pd.DataFrame:
    """A row for each admission, in order of discharge. A return within 30 days is an outcome, not a row."""
    rows = pd.concat([_stays(rng, name, *period) for name, period in PERIODS.items()], ignore_index=True)
    rows["patient_id"] = "P" + (100_001 + rows.groupby(["period", "patient_id"]).ngroup()).astype(str)
    rows = rows.sort_values("discharged_on", kind="stable", ignore_index=True)
    rows.insert(0, "admission_id", "A" + (500_001 + rows.index).astype(str))
    frailty = rows.pop("frailty")
    rows = _examine(rng, rows, frailty)
    readmitted = rng.random(len(rows)) < _true_risk(rows, frailty)
    rows["points"] = _points(rows)
    rows[LATE_FEATURE] = rng.poisson(np.where(readmitted, 1.14, 0.45))
    is_known = rows["discharged_on"] + FOLLOW_UP <= EXTRACTED_ON
    rows["readmitted"] = pd.Series(np.where(readmitted, "yes", "no")).where(is_known)
    return _lose_results(rng, rows)


def _stays(rng: np.random.Generator, period: str, first: str, last: str, count: int) -> pd.DataFrame:
    """New patients, each with one or more stays in the period."""
    frailty = rng.normal(size=count)
    patients = pd.DataFrame(
        {
            "period": period,
            "patient_id": np.arange(count),
            "sex": rng.choice(["female", "male"], count),
            "age": rng.normal(64 + frailty, 15).clip(18, 99).astype(int),
            "conditions": rng.poisson(np.exp(0.7 + 0.3 * frailty)),
            "frailty": frailty,
        }
    )
    stays = patients.loc[patients.index.repeat(1 + rng.poisson(0.6, count))]
    stays.insert(2, "discharged_on", rng.choice(pd.date_range(first, last), len(stays)))
    stays = stays.sort_values(["patient_id", "discharged_on"], ignore_index=True)
    return stays[~(stays.groupby("patient_id")["discharged_on"].diff() <= FOLLOW_UP)]


def _examine(rng: np.random.Generator, rows: pd.DataFrame, frailty: pd.Series) -> pd.DataFrame:
    """What is known at discharge. Transferred patients are more acutely ill, which their blood shows."""
    count = len(rows)
    is_transfer = rng.random(count) < 0.13
    illness = rng.normal(0.6 * is_transfer, 1)
    return rows.assign(
        admitted_from=np.where(is_transfer, "another hospital", "home"),
        diagnosis=rng.choice(list(DIAGNOSES), count, p=[0.2, 0.17, 0.25, 0.13, 0.25]),
        earlier_admissions=rng.poisson(np.exp(-0.5 + 0.5 * frailty)),
        length_of_stay=1 + rng.poisson(rng.gamma(3, 1.3, count)),
        medications=rng.poisson(4 + 1.2 * rows["conditions"]),
        creatinine=np.exp(rng.normal(4.5 + 0.25 * illness, 0.2)).round(),
        haemoglobin=rng.normal(125 - 9 * illness, 13).round(),
        sodium=rng.normal(138 - 1.5 * illness, 3).round(),
    )


def _true_risk(rows: pd.DataFrame, frailty: pd.Series) -> pd.Series:
    return expit(
        -3.35
        + 0.25 * frailty
        + rows["diagnosis"].map(DIAGNOSES)
        + 0.002 * (rows["age"] - 64)
        + 0.09 * rows["conditions"]
        + 0.3 * rows["earlier_admissions"]
        + 0.08 * rows["length_of_stay"]
        + 2.2 * np.log(rows["creatinine"] / 90)
        - 0.026 * (rows["haemoglobin"] - 125)
        - 0.05 * (rows["sodium"] - 138)
    )


def _points(rows: pd.DataFrame) -> pd.Series:
    """The rule in use: points that a nurse can add up at the bedside."""
    stay = (rows["length_of_stay"] // 2).clip(upper=5)
    heart_or_lung = rows["diagnosis"].isin(["heart failure", "lung disease"])
    return stay + rows["conditions"].clip(upper=5) + 2 * rows["earlier_admissions"].clip(upper=4) + 3 * heart_or_lung


def _lose_results(rng: np.random.Generator, rows: pd.DataFrame) -> pd.DataFrame:
    """Most transfers arrive without blood results. After the test period, a new system also loses creatinine."""
    is_lost = rng.random(len(rows)) < np.where(rows["admitted_from"] == "home", 0.04, 0.8)
    rows.loc[is_lost, LABS] = np.nan
    rows.loc[(rows["discharged_on"] >= "2026-09-01") & (rng.random(len(rows)) < 0.4), "creatinine"] = np.nan
    return rows

"""A credit scorecard and its challenger, reviewed in one year and again in the next (simulated).

No real borrower or lender is in this data. The model stays the same, and the world does not: in 2024, borrowers who
use much of their credit limit default more often than before, so the riskier grades understate their risk.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import skops.io
from scipy.special import expit, logit
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer

SEED = 0
COHORTS = {  # the first and last day of rating, and the number of loans; an outcome takes a year to be known
    "train": ("2021-01-01", "2021-12-31", 20_000),
    "test-1": ("2023-01-01", "2023-06-30", 12_000),
    "monitoring-1": ("2023-07-01", "2023-12-31", 8000),
    "test": ("2024-01-01", "2024-06-30", 12_000),
    "monitoring": ("2024-07-01", "2024-12-31", 8000),
}
FEATURES = ["utilisation", "debt_to_income", "late_payments", "years_on_file"]
MASTER_SCALE = {"A": 0.007, "B": 0.015, "C": 0.028, "D": 0.055, "E": 0.11, "F": 0.25}
GRADE_STARTS = [0.01, 0.02, 0.04, 0.08, 0.16]


def build(folder: Path) -> None:
    """Writes the tables of both reviews, and the scorecard."""
    rng = np.random.default_rng(SEED)
    loans = pd.concat({name: simulate(rng, *cohort) for name, cohort in COHORTS.items()})
    loans.insert(0, "loan_id", [f"L{100_001 + number}" for number in range(len(loans))])
    inputs, defaulted = loans.loc["train", FEATURES], loans.loc["train", "defaulted"]
    bins = KBinsDiscretizer(8, encode="onehot-dense", strategy="uniform", subsample=None)
    scorecard = make_pipeline(bins, LogisticRegression()).fit(inputs, defaulted)
    challenger = GradientBoostingClassifier(n_estimators=60, random_state=SEED).fit(inputs, defaulted)

    risk = scorecard.predict_proba(loans[FEATURES])[:, 1]
    loans["grade"] = grade_of(risk)
    loans["grade_pd"] = loans["grade"].map(MASTER_SCALE)
    earlier = grade_of(expit(logit(risk) + rng.normal(0, 0.5, len(loans))))
    loans["earlier_grade"] = np.where(rng.random(len(loans)) < 0.85, earlier, "")  # the others are new
    loans["challenger_pd"] = challenger.predict_proba(loans[FEATURES])[:, 1].round(5)
    for name in COHORTS:
        loans.loc[name].to_csv(folder / f"{name}.csv", index=False)
    skops.io.dump(scorecard, folder / "scorecard.skops")


def grade_of(risk: np.ndarray) -> np.ndarray:
    return np.array(list(MASTER_SCALE))[np.digitize(risk, GRADE_STARTS)]


def simulate(rng: np.random.Generator, first: str, last: str, count: int) -> pd.DataFrame:
    """A row for each loan, on the day of its yearly rating. Neither sex nor age is a cause of default."""
    strain, age = rng.normal(size=count), rng.integers(21, 76, count)
    loans = pd.DataFrame(
        {
            "rated_on": np.sort(rng.choice(pd.date_range(first, last), count)),
            "sex": rng.choice(["female", "male"], count),
            "age": age,
            "balance": rng.lognormal(8.5, 0.6, count).round(),
            "utilisation": expit(rng.normal(0.6 * strain - 0.4, 1)).round(3),
            "debt_to_income": (0.7 * expit(rng.normal(0.3 * strain - 0.3, 0.8))).round(3),
            "late_payments": rng.poisson(np.exp(0.6 * strain - 0.9)).clip(max=4),
            "years_on_file": np.minimum(age - 18, 12 * rng.beta(2, 3, count)).round(1),
        }
    )
    squeeze = 1.3 * (loans["rated_on"].dt.year >= 2024) * (loans["utilisation"] - 0.35).clip(lower=0)
    risk = expit(
        -5.25
        + 2.8 * loans["utilisation"]
        + 2.6 * loans["debt_to_income"]
        + 0.5 * loans["late_payments"]
        - 0.08 * loans["years_on_file"]
        + squeeze
    )
    return loans.assign(defaulted=np.where(rng.random(count) < risk, "yes", "no"))

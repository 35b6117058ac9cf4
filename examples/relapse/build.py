"""A five-year risk of relapse, validated at six hospitals: sites, censoring and competing deaths (simulated).

No real patient is in this data. The risks are stored, as those of a published equation would be.

- Follow-up differs from one hospital to the next. That alone must raise no alarm.
- Patients who die of another cause cannot relapse, which the equation allows for.
- At Eastfield relapses are far commoner than the equation says. The other five hospitals hide that in the total.
"""

from pathlib import Path

import numpy as np
import pandas as pd

SEED = 0
HORIZON = 5  # years
HOSPITALS = {  # patients, the longest follow-up in years, and the rate of relapse as a multiple of the equation's
    "bayside": (1500, 14, 1.0),
    "central": (2200, 12, 0.95),
    "eastfield": (900, 10, 1.7),
    "hillcrest": (1100, 7, 1.0),
    "lakeview": (800, 9, 1.05),
    "riverside": (1300, 16, 0.95),
}


def build(folder: Path) -> None:
    rng = np.random.default_rng(SEED)
    for name, (count, longest, excess) in HOSPITALS.items():
        _followed_up(rng, _patients(rng, count), longest, excess).to_csv(folder / f"{name}.csv", index=False)


def _patients(rng: np.random.Generator, count: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "age": rng.normal(64, 11, count).clip(25, 95).astype(int),
            "sex": rng.choice(["female", "male"], count),
            "stage": rng.choice([1, 2, 3], count, p=[0.4, 0.35, 0.25]),
            "size_mm": rng.lognormal(3.2, 0.45, count).round(),
            "nodes": rng.negative_binomial(1, 0.35, count),
        }
    )


def _followed_up(rng: np.random.Generator, patients: pd.DataFrame, longest: float, excess: float) -> pd.DataFrame:
    """Add the equation's risk, and whichever came first: a relapse, a death or the end of follow-up."""
    relapse = np.exp(-6.4 + 0.45 * patients["stage"] + 0.7 * np.log(patients["size_mm"]) + 0.16 * patients["nodes"])
    death = np.exp(-3.8 + 0.07 * (patients["age"] - 64))
    times = np.column_stack(
        [rng.exponential(1 / (excess * relapse)), rng.exponential(1 / death), rng.uniform(1, longest, len(patients))]
    )
    return patients.assign(
        risk=(relapse / (relapse + death) * -np.expm1(-HORIZON * (relapse + death))).round(4),
        status=np.array(["relapsed", "died", "well"])[times.argmin(axis=1)],
        years=times.min(axis=1).round(2),
    )

"""Whole audits of simulated studies, with the names that break documents."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

import auditor
from tests.studies import card

ODD_GROUPS = ["女性", "عربي", "$10k-$20k", "<18", "=1+1"]
ODD_NAME = 'Risk <b>&"1e3"</b>\n---\n[a](b) | \x07 $x$'
LONG = "days_between_the_last_recorded_outpatient_appointment_and_the_index_admission_v2"
WAIVER = {"reason": "Accepted for the pilot.", "owner": "Risk committee", "expires": "2999-01-01"}


def patients(rows, seed):
    """Risks are understated in the last group, and the group `tiny` has four people."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"band": rng.choice(ODD_GROUPS, rows), "x": rng.normal(size=rows)})
    table.loc[:3, "band"] = "tiny"
    table["p"] = expit(1.5 * table["x"] - 1)
    table["y"] = rng.binomial(1, expit(1.5 * table["x"] - 1 + 1.5 * (table["band"] == ODD_GROUPS[-1])))
    return table


@cache
def odd_audit(rows=3000, seed=0):
    """It fails one requirement and meets another; a claim is not reproduced, and that is waived."""
    declared = card(
        columns={"probability": "p", "sensitive": ["band"]},
        model={"name": ODD_NAME, "version": "1.10"},
        purpose="Ranks **patients**. <script>x</script>\n\n- ![a](a.png)\n- # two",
        decision={"threshold": 0.3},
        claims={"roc_auc": 0.99},
        requirements=[{"metric": "recall", "min": 0.99}, {"metric": "roc_auc", "min": 0.6}],
        document={"mark": "Draft", "colour": "#ffd700"},
    )
    policy = {"waivers": [{"code": "claim-not-reproduced", **WAIVER}], "document": {"mark": 'Secret "</style>\\'}}
    return auditor.audit(declared, test=patients(rows, seed), policy=policy)


@cache
def wide_audit():
    """Fifteen classes with long names, and features and a sensitive column whose names have 80 letters."""
    rng, features = np.random.default_rng(0), [LONG, LONG.upper()[::-1], "W" * 80]
    classes = np.array([f"{place:02} diseases of the musculoskeletal system" for place in range(15)])
    slopes = rng.normal(size=(3, 15)) * [[2.5], [1], [1]]

    def table(shift):
        values = rng.normal(size=(1500, 3))
        drawn = (softmax(values @ slopes, axis=1).cumsum(axis=1) < rng.random((1500, 1))).sum(axis=1)
        groups = np.where(values[:, 1] > 0, LONG[:60], "other")
        return pd.DataFrame(values + np.array([shift, 0, 0]), columns=features).assign(
            y=classes[drawn], **{"s" * 80: groups}
        )

    train, test = table(0), table(1)
    model = LogisticRegression(max_iter=500).fit(train[features], train["y"])
    requirements = [{"metric": "accuracy", "min": 0.9, "by": "s" * 80}]
    declared = card("multiclass", {"sensitive": ["s" * 80]}, requirements=requirements)
    return auditor.audit(declared, model=model, train=train, test=test)

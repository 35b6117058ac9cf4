"""Simulated people in groups, for the tests of this section."""

import numpy as np
import pandas as pd
from scipy.special import expit

from tests.studies import card, record_of


def people(rows=6000, seed=0, truth=lambda t: t["x"] - 1, said=lambda t: t["x"] - 1):
    """`truth` gives the log odds of the outcome, and `said` those of the prediction."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"x": rng.normal(0, 1.5, rows), "sex": rng.choice(["f", "m"], rows), "area": rng.choice(list("abc"), rows)}
    )
    return table.assign(y=(rng.random(rows) < expit(truth(table))).astype(int), p=expit(said(table)))


def audited(test, columns=None, task="binary", inputs=None, **keys):
    named = {"probability": "p", "sensitive": ["sex", "area"]} if columns is None else columns
    threshold = {"decision": {"threshold": 0.3}} if task == "binary" and "prediction" not in named else {}
    return record_of(
        card(task, named, **threshold | keys), only=["performance", "subgroups"], test=test, **inputs or {}
    )


def raised(record, code):
    return [(finding.severity, finding.group) for finding in record.findings if finding.code == code]


def asked(record):
    return [(question.answered_by, question.group) for question in record.questions if question.code == "subgroup-gap"]

"""Small simulated studies, for tests."""

import numpy as np
import pandas as pd
from scipy.special import expit

import auditor
from auditor.card.read import read_card
from auditor.record.storage import faults
from auditor.study.loading import load_study
from auditor.workers.local import LocalWorkers


def card(task="binary", columns=None, **keys):
    return {"model": {"name": "Simulated"}, "task": task, "columns": {"target": "y", **(columns or {})}, **keys}


def scored(rows=2000, seed=0):
    """Outcomes `y` drawn from the probabilities `p`, which are therefore calibrated."""
    rng = np.random.default_rng(seed)
    risk = expit(rng.normal(-1, 1.3, rows))
    return pd.DataFrame({"y": (rng.random(rows) < risk).astype(int), "p": risk})


def record_of(card, only=("performance",), **inputs):
    """The record of an audit in which nothing raised."""
    record = auditor.audit(card, only=only, **inputs).record
    assert not record.is_partial, [row for row in (*record.omissions, *record.checks) if row.status == "error"]
    assert not list(faults(record))
    return record


def study_of(card, model=None, trust=False, **tables):
    return load_study(read_card(card), LocalWorkers(1), model_object=model, tables=tables, trust=trust)


def findings(record, code):
    return [finding for finding in record.findings if finding.code == code]


def check(record, code):
    return next(row for row in record.checks if row.code == code)

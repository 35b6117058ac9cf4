"""Simulated versions of a model, and records of them."""

import numpy as np
import pandas as pd
from scipy.special import expit

from auditor.compare.changes import compare
from auditor.sections.performance.overall import overall
from auditor.sections.subgroups.by_group import by_group
from auditor.study.facts import blank_record
from tests.studies import card, study_of

COLUMNS = {"probability": "p", "id": "case", "sensitive": ["area"]}
CARD = card(columns=COLUMNS, decision={"threshold": 0.3})


def version(noise=0.3, *, rural_noise=None, cases=0, model=0, rows=2000):
    """Models of equal `noise` are equally good. `cases` and `model` are seeds."""
    rng = np.random.default_rng(cases)
    log_odds, area = rng.normal(-1, 1.3, rows), rng.choice(["city", "town", "rural"], rows, p=[0.5, 0.35, 0.15])
    y = (rng.random(rows) < expit(log_odds)).astype(int)
    spread = np.where(area == "rural", rural_noise or noise, noise)
    error = spread * np.random.default_rng([cases, model + 1]).normal(size=rows)
    return pd.DataFrame({"case": np.arange(rows) + cases * rows, "area": area, "y": y, "p": expit(log_odds + error)})


def measured(table, card=CARD):
    """A record with the overall and the groups' measures alone, which is quick to make."""
    study = study_of(card, test=table)
    with np.errstate(all="ignore"):
        rows = [row for analysis in (overall, by_group) for row in analysis.run(study).measures]
    return blank_record(study, []).replace(measures=rows)


def row_of(changes, metric, **group):
    return next(row for row in changes.measures if row.is_models and (row.metric, row.group) == (metric, group))


def equal_pairs(count, rows=2000):
    """Diffs of equally good models: for each of `count` seeds, one on the same cases and one on others."""
    previous = measured(version(cases=count, rows=rows))
    for seed in range(count):
        first, second = (measured(version(cases=seed, model=model, rows=rows)) for model in (0, 1))
        yield compare([first, second])
        yield compare([previous, second])
        previous = first

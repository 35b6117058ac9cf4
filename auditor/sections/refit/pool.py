"""The rows that are split afresh: the training set's and then the test set's, each in the order of its file."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from auditor.analysis import needs
from auditor.analysis.registry import NotAssessed
from auditor.analysis.resampling import resampler_of
from auditor.analysis.times import elapsed
from auditor.sections.leakage import duplicate_rows, overlaps
from auditor.sections.leakage.row_hashes import recipes
from auditor.sections.leakage.time_overlap import outcome_delay
from auditor.stats.resampling import mix
from auditor.study.rows import Rows
from auditor.study.study import Study

SOME = 0.01  # a fault in fewer of the rows is not worth a step
OVERSAMPLED = 0.05  # the share of training rows that must repeat, beyond twice the test rows' share that have a twin


@dataclass(frozen=True, eq=False)
class Pool:
    rows: Rows
    trained: int  # how many of them, from the first, are training rows
    available: int
    entity: np.ndarray | None  # each row's rank among the sorted entities
    time: np.ndarray | None  # in days or periods; NaN where blank
    gap: float  # the time that an outcome takes
    is_repeat: np.ndarray  # a copy of a later row, beyond chance
    copies_leak: bool  # whether such copies join the training set to the test set

    def positions(self, *, repeats: bool = False) -> np.ndarray:
        return np.flatnonzero(~self.is_repeat | repeats)


def pool_of(study: Study) -> Pool:
    sets = [needs.dataset(study, role, *needs.features(study), outcomes=True) for role in ("train", "test")]
    available = sum(map(len, sets))
    share = min(1, study.card.refit.max_rows / available)
    train, test = (each.sample(max(1, int(share * len(each)))) for each in sets)
    rows = _joined(study, train, test)
    time = None if rows.time is None else elapsed(rows)
    entity = None if rows.entity is None else _ranks(rows.frame[study.card.columns.entity], rows.entity)
    is_repeat, copies_leak = _repeats(study, rows, len(train))
    return Pool(rows, len(train), available, entity, time, outcome_delay(study, rows), is_repeat, copies_leak)


def _joined(study: Study, train: Rows, test: Rows) -> Rows:
    """With only what both sets have, and a resampler of its own."""
    lacking: dict[str, Any] = {name: None for name in ("entity", "time") if _kind(train, name) != _kind(test, name)}
    extras = [name for name in train.outcomes.extra if name in test.outcomes.extra]

    def alike(rows: Rows) -> Rows:
        weight = rows.outcomes.weights if study.card.columns.weight else None
        outcomes = rows.outcomes.replace(weight=weight, extra={name: rows.outcomes.extra[name] for name in extras})
        return replace(rows, outcomes=outcomes, scored=None, **lacking)

    rows = Rows.joined([alike(train), alike(test)])
    unit = np.where(rows.unit == rows.key, mix(np.arange(len(rows))), rows.unit)  # positions recur in each set
    return replace(rows, unit=unit, resampler=resampler_of(study, unit, rows.outcomes.actual))


def _kind(rows: Rows, name: str) -> str | None:
    return None if (values := getattr(rows, name)) is None else values.dtype.kind


def _ranks(names: pd.Series, hashes: np.ndarray) -> np.ndarray:
    """In the order in which scikit-learn would sort them, since that breaks its ties. A blank stands alone."""
    named = hashes != 0
    _, first, place = np.unique(hashes[named], return_index=True, return_inverse=True)
    texts = names[named].iloc[first].astype("str")
    numbers = pd.to_numeric(texts, errors="coerce")
    ranks = len(first) + np.cumsum(~named) - 1
    ranks[named] = np.argsort(np.argsort((texts if numbers.isna().any() else numbers).to_numpy(), kind="stable"))[place]
    return ranks


def _repeats(study: Study, rows: Rows, trained: int) -> tuple[np.ndarray, bool]:
    """Copies across the split, or else those of an oversampled training set, which new folds would put across one."""
    is_repeat = overlaps.nothing(rows)
    try:
        twins = duplicate_rows.markers(study)["test", "train"]
    except NotAssessed:
        return is_repeat, False
    if len(twins.copies) > SOME * len(study.test):
        keys, is_trained = twins.recipe.keys(rows), np.arange(len(rows)) < trained
        is_in_training = is_trained | twins.shared.holds(keys)
        return is_in_training & twins.is_unusual(rows) & pd.Index(keys).duplicated(keep="last"), True
    keys = recipes(study, "test", "train")[0].keys(rows)
    train, test = pd.Index(keys[:trained]), pd.Index(keys[trained:])
    if train.duplicated(keep=False).mean() > 2 * test.isin(train).mean() + OVERSAMPLED:
        is_repeat[:trained] = train.duplicated(keep="last")
    return is_repeat, False

"""Columns that differ between sets by their nature, so that a shift in them is no news."""

import numpy as np
import pandas as pd

from auditor.inputs.dates import LOOKS_LIKE_A_DATE
from auditor.inputs.header import folded
from auditor.sections.drift.results import Reason
from auditor.stats.counters import is_counter
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study

CALENDAR_NAMES = {"year", "yr", "quarter", "season", "month", "mnth", "week", "weekofyear", "dayofyear", "date"}
CALENDAR_PARTS = ("year", "quarter", "month", "day_of_year")
GLANCE = 1000  # rows of each set
IN_STEP = 0.995  # the rank correlation with time at which a number is a clock
MANY_VALUES = 50


def why_left_out(study: Study, name: str, reference: Rows, later: Rows) -> Reason | None:
    named, values = study.card.columns, reference.frame[name]
    if name in study.card.identifiers:
        return "identifier"
    if name == named.time or values.dtype.kind == "M":
        return "clock"
    if folded(name) in CALENDAR_NAMES:
        return "calendar"
    if values.dtype.kind in "iuf":
        numbers = values.to_numpy(float)
        if not (numbers[:GLANCE] % 1 > 0).any() and is_counter(numbers[~np.isnan(numbers)]):
            return "identifier"
    elif len(labels := reference.labels(name).categories):
        if labels[:GLANCE].str.match(LOOKS_LIKE_A_DATE).all():
            return "clock"
        if len(labels) > max(MANY_VALUES, len(values) / 2):
            return "text"
    if reference.time is None or later.time is None:
        return None
    glances = _glance(reference), _glance(later)
    seen = pd.concat([each.frame[name] for each in glances], ignore_index=True)
    return _follows_time(seen, pd.concat([pd.Series(each.time) for each in glances], ignore_index=True))


@memoize
def _glance(rows: Rows) -> Rows:
    return rows.take(np.arange(0, len(rows), 1 + len(rows) // GLANCE))


def _follows_time(values: pd.Series, times: pd.Series) -> Reason | None:
    known = values.notna() & times.notna()
    values, times = values[known], times[known]
    codes, distinct = pd.factorize(values)
    if len(distinct) < 2:
        return None
    for name in CALENDAR_PARTS if times.dtype.kind == "M" else ():
        part = getattr(times.dt, name).to_numpy()
        pairings = np.unique(part * len(distinct) + codes)
        if len(distinct) == len(np.unique(part)) == len(pairings):
            return "calendar"
    if values.dtype.kind not in "iuf":
        return None
    together = np.corrcoef(values.rank(), times.rank())[0, 1]
    return "clock" if abs(together) > IN_STEP else None

"""Features that are constant or blank throughout one group and vary elsewhere, as when a data feed is down."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from auditor.probes.encoding import as_floats
from auditor.sections.data import thresholds
from auditor.sections.data.results import StuckValue
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.groups import grouping_of
from auditor.study.privacy import Disclosure
from auditor.study.rows import Rows
from auditor.study.study import Study

SETS_OLDEST_FIRST = ("train", "validation", "test", "monitoring")
BLANK = np.inf  # stands for a blank, which unlike NaN equals itself


class _VaryingGroup(NamedTuple):
    """A group of an earlier set, in which a feature varied."""

    role: str
    rows: Rows
    codes: np.ndarray
    group: int

    def share(self, name: str, value: float) -> float:
        return float(np.mean(_values(self.rows, name)[self.codes == self.group] == value))


_History = dict[tuple[str, str], list[_VaryingGroup]]  # by feature and group


def stuck_values(study: Study) -> list[StuckValue]:
    """Search the card's segments and sensitive groups, in a sample of each set."""
    found: list[StuckValue] = []
    for by in dict.fromkeys([*study.card.columns.segments, *study.card.columns.sensitive]):
        history: _History = {}
        for dataset in (study.sets[role] for role in SETS_OLDEST_FIRST if role in study.sets):
            if by in dataset.columns and by not in study.card.columns.identifiers:
                names = [name for name in study.features if name != by and name in dataset.columns]
                found += _search_set(dataset, by, names, history) if names else []
    return found


def _search_set(dataset: Dataset, by: str, names: list[str], history: _History) -> Iterator[StuckValue]:
    """Yield the stuck values of one set, and add to `history` the groups in which a feature varies."""
    rows, grouping = dataset.sample(SEARCH_ROWS), grouping_of(dataset, (by,))
    codes, size, labels = grouping.codes(rows), grouping.size, [group[by] for group in grouping.groups]
    counts = np.bincount(codes, minlength=size)
    units = counts / dataset.resampler.rows_per_unit
    is_eligible = (units >= thresholds.MIN_GROUP_UNITS) & (grouping.disclosure == Disclosure.SHOWN)
    representative = np.zeros(size, np.intp)
    representative[codes] = np.arange(len(codes))
    for name in names:
        values = _values(rows, name)
        varies = is_eligible & (np.bincount(codes, values != values[representative][codes], size) > 0)
        all_stuck = np.flatnonzero(is_eligible & ~varies)
        # A feature that is fixed in most groups describes them, as a site's indicator does, unless it varied before.
        usually_varies = varies.sum() >= len(all_stuck)
        stuck = np.array(
            [at for at in all_stuck if varies.any() and (usually_varies or (name, labels[at]) in history)], np.intp
        )
        for value in np.unique(values[representative[stuck]]):
            elsewhere = np.median(np.bincount(codes, values == value, size)[varies] / counts[varies])
            for index in stuck[values[representative[stuck]] == value]:
                if elsewhere ** units[index] < thresholds.STUCK_ALPHA:
                    earlier = history.get((name, labels[index]), [])
                    changed = (
                        each.role
                        for each in earlier
                        if each.share(name, value) ** units[index] < thresholds.CHANGED_ALPHA
                    )
                    yield StuckValue(
                        column=name,
                        dataset=dataset.role,
                        group={by: labels[index]},
                        rows=counts[index],
                        value=_value_kind(rows, name, value),
                        elsewhere=elsewhere,
                        groups_varying=varies.sum(),
                        groups_stuck=len(all_stuck),
                        varied_in=next(changed, None),
                    )
        for index in np.flatnonzero(varies):
            history.setdefault((name, labels[index]), []).append(_VaryingGroup(dataset.role, rows, codes, int(index)))


def _values(rows: Rows, name: str) -> np.ndarray:
    """Return the numbers, or a hash of each label that is the same in every set, with BLANK for blanks."""
    if rows.frame[name].dtype.kind in "iufM":
        return np.nan_to_num(as_floats(rows.frame[name]), nan=BLANK)
    labels = rows.labels(name)
    return np.append(pd.util.hash_array(labels.categories.to_numpy(object)).astype(float), BLANK)[labels.codes]


def _value_kind(rows: Rows, name: str, value: float) -> Literal["blank", "zero", "other"]:
    return "blank" if value == BLANK else "zero" if value == 0 and rows.frame[name].dtype.kind in "iuf" else "other"

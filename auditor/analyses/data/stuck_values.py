"""Features that have one value, or none, throughout a group and vary elsewhere: the mark of a feed that is down."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from auditor.probes.encoding import as_floats
from auditor.record.sections.data import StuckValue
from auditor.study.dataset import Dataset
from auditor.study.groups import grouping_of
from auditor.study.privacy import Disclosure
from auditor.study.rows import Rows
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

IN_ORDER = ("train", "validation", "test", "monitoring")
FEWEST_PEOPLE = 20
CHANCE = 1e-6  # of a group being stuck by luck; small, since every feature is tried in every group of every set
BLANK = np.inf  # stands for a blank, which unlike NaN equals itself


def stuck_values(study: Study) -> list[StuckValue]:
    """Search the card's segments and sensitive groups, in a sample of each set."""
    found: list[StuckValue] = []
    for by in dict.fromkeys([*study.card.columns.segments, *study.card.columns.sensitive]):
        varied: dict[tuple[str, str], str] = {}
        for dataset in (study.sets[role] for role in IN_ORDER if role in study.sets):
            if by in dataset.columns and by not in study.card.columns.identifiers:
                names = [name for name in study.features if name != by and name in dataset.columns]
                found += _in_set(dataset, by, names, varied) if names else []
    return found


def _in_set(dataset: Dataset, by: str, names: list[str], varied: dict[tuple[str, str], str]) -> Iterator[StuckValue]:
    """`varied` gives, by feature and group, the first set in which the feature varied there. This adds to it."""
    rows, grouping = dataset.sample(SEARCH_ROWS), grouping_of(dataset, (by,))
    codes, size, labels = grouping.codes(rows), grouping.size, [group[by] for group in grouping.groups]
    counts = np.bincount(codes, minlength=size)
    people = counts / dataset.resampler.rows_per_unit
    is_judged = (people >= FEWEST_PEOPLE) & (grouping.disclosure == Disclosure.SHOWN)
    a_member = np.zeros(size, np.intp)
    a_member[codes] = np.arange(len(codes))
    for name in names:
        values = _values(rows, name)
        varies = is_judged & (np.bincount(codes, values != values[a_member][codes], size) > 0)
        all_stuck = np.flatnonzero(is_judged & ~varies)
        # A feature that is fixed in most groups describes them, as a site's indicator does, unless it varied before.
        is_odd = varies.sum() >= len(all_stuck)
        stuck = np.array([at for at in all_stuck if varies.any() and (is_odd or (name, labels[at]) in varied)], np.intp)
        for value in np.unique(values[a_member[stuck]]):
            elsewhere = np.median(np.bincount(codes, values == value, size)[varies] / counts[varies])
            for index in stuck[values[a_member[stuck]] == value]:
                if elsewhere ** people[index] < CHANCE:
                    yield StuckValue(
                        column=name,
                        dataset=dataset.role,
                        group={by: labels[index]},
                        rows=counts[index],
                        value=_kind(rows, name, value),
                        elsewhere=elsewhere,
                        groups_varying=varies.sum(),
                        groups_stuck=len(all_stuck),
                        varied_in=varied.get((name, labels[index])),
                    )
        for index in np.flatnonzero(varies):
            varied.setdefault((name, labels[index]), dataset.role)


def _values(rows: Rows, name: str) -> np.ndarray:
    """Return the numbers, or a code for each label, with BLANK for blanks."""
    if rows.frame[name].dtype.kind in "iufM":
        return np.nan_to_num(as_floats(rows.frame[name]), nan=BLANK)
    return np.where((codes := rows.labels(name).codes) < 0, BLANK, codes)


def _kind(rows: Rows, name: str, value: float) -> Literal["blank", "zero", "other"]:
    return "blank" if value == BLANK else "zero" if value == 0 and rows.frame[name].dtype.kind in "iuf" else "other"

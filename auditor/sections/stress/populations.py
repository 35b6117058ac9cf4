"""The cases to which a scenario happens."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from auditor import wording
from auditor.record.base import Group
from auditor.study.levels import levels_of
from auditor.study.memoize import memoize
from auditor.study.privacy import Disclosure
from auditor.study.rows import Rows, Split
from auditor.study.study import Study

FEWEST_ROWS = 30
MOST_GROUPS = 20  # of a column, the largest


def members(study: Study, rows: Rows, group: Mapping[str, Sequence[str]]) -> np.ndarray:
    """Marks the rows that have one of the values in every column."""
    marks = np.ones(len(rows), bool)
    for column, labels in group.items():
        levels = levels_of(study.test, column)
        marks &= np.isin(levels.labels, labels)[levels.codes(rows)]
    return marks


def in_words(group: Mapping[str, Sequence[str]]) -> Group:
    return {column: wording.listed(labels, last="or") for column, labels in group.items()}


def is_withheld(study: Study, rows: Rows, group: Mapping[str, Sequence[str]]) -> bool:
    """Whether the exact results of these cases may not be shown."""
    grouping = study.grouping(*group)
    return bool(grouping.disclosure[grouping.codes(rows)[members(study, rows, group)]].any())


@memoize
def shown_groups(study: Study, rows: Rows, column: str) -> dict[str, np.ndarray]:
    """The rows of each group whose results may be shown, and which has enough people here too."""
    grouping = study.grouping(column)
    codes = grouping.codes(rows)
    counts = np.bincount(codes, minlength=grouping.size)
    eligible = (grouping.disclosure == Disclosure.SHOWN) & (counts >= FEWEST_ROWS) & (counts < len(rows))
    order = np.argsort(-counts, kind="stable")
    largest = order[eligible[order]][:MOST_GROUPS]
    marks = {grouping.groups[index][column]: codes == index for index in largest}
    minimum = study.card.privacy.min_group
    return {label: own for label, own in marks.items() if rows.people(own) >= minimum}


def split_of(groups: Iterable[np.ndarray]) -> Split:
    """The marked groups of some rows in order, and then the rest of those rows."""
    marks = list(groups)
    codes = np.select(marks, list(range(len(marks))), len(marks))
    return Split(len(marks) + 1, lambda _: codes)

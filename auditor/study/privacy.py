"""Which groups and values a document may show."""

from enum import IntEnum

import numpy as np
import pandas as pd

from auditor.study.dataset import Dataset
from auditor.study.once import once
from auditor.study.rows import Rows, Split
from auditor.study.sampling import SEARCH_ROWS

LARGE_GROUP = 500  # rows; two digits of so large a group say too little to work out a small one


class Disclosure(IntEnum):
    SHOWN = 0
    ROUNDED = 1  # to two digits, so that subtraction does not give a small group away
    SHIELDING = 2  # withheld, for the same reason
    TOO_SMALL = 3  # withheld


def people_in(dataset: Dataset, split: Split, rows: np.ndarray, enough: int) -> np.ndarray:
    """The people in each group, counted exactly up to `enough`."""
    if dataset.card.columns.entity not in dataset.columns:
        return rows

    def some_people(part: Rows) -> list[pd.DataFrame]:
        pairs = pd.DataFrame({"group": split.codes(part), "person": part.person})
        return [pairs.drop_duplicates().groupby("group").head(enough)]

    return np.bincount(pd.concat(dataset.fold(some_people)).drop_duplicates()["group"], minlength=split.size)


def disclosure_of(
    coordinates: np.ndarray, rows: np.ndarray, people: np.ndarray, minimum: int, hidden_totals: list[np.ndarray]
) -> np.ndarray:
    """Withhold small groups, and then others until none can be found by subtracting from a total.

    `coordinates` has each group's level of each column. The groups that differ in one column alone form a line,
    whose total is shown elsewhere unless `hidden_totals` for that column marks them.
    """
    how = np.where(people < minimum, Disclosure.TOO_SMALL, Disclosure.SHOWN)
    if len(rows) == 1:  # the whole set
        return np.full(1, Disclosure.SHOWN)
    lines = []
    for column, hidden_total in enumerate(hidden_totals):
        _, line_of = np.unique(np.delete(coordinates, column, axis=1), axis=0, return_inverse=True)
        order = np.lexsort((rows, line_of))
        lines += [
            (line, hidden_total[line[0]]) for line in np.split(order, np.flatnonzero(np.diff(line_of[order])) + 1)
        ]
    while any([_protect(line, is_hidden, how, rows, people, minimum) for line, is_hidden in lines]):  # noqa: C419
        pass
    return how


def _protect(
    line: np.ndarray, total_is_hidden: bool, how: np.ndarray, rows: np.ndarray, people: np.ndarray, minimum: int
) -> bool:
    """Hide the smallest shown group of a line, if the line gives one away. Says whether it did."""
    hidden, shown = line[how[line] != Disclosure.SHOWN], line[how[line] == Disclosure.SHOWN]
    if total_is_hidden:
        exposed = len(hidden) == 0
    else:
        exposed = len(hidden) == 1 or 0 < people[hidden].sum() < minimum
    if not (exposed and len(shown)):
        return False
    how[shown[0]] = Disclosure.ROUNDED if rows[shown[0]] >= LARGE_GROUP else Disclosure.SHIELDING
    return True


@once
def showable_values(dataset: Dataset, column: str) -> frozenset[str]:
    """The labels of a column that enough people share for a document to name them."""
    if column in dataset.card.columns.identifiers:
        return frozenset()
    rows = dataset.sample(SEARCH_ROWS)
    labels = rows.labels(column)
    codes = labels.codes
    if rows.entity is not None:
        codes = pd.DataFrame({"code": codes, "person": rows.person}).drop_duplicates()["code"].to_numpy()
    people = np.bincount(codes[codes >= 0], minlength=len(labels.categories))
    # A value that one person alone has names that person, whatever the card allows.
    return frozenset(labels.categories[people >= max(dataset.card.privacy.min_group, 2)])

"""Which groups and values a document may show."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditor.stats.resampling import mix
from auditor.study.dataset import Dataset
from auditor.study.once import once
from auditor.study.rows import Rows, Split
from auditor.study.sampling import SEARCH_ROWS

LARGE_GROUP = 500  # rows; so large a group can take in a small one, and hardly move at two digits
LARGEST_GUEST = 0.02  # of the rows of the group that takes it in
FEWEST_BEYOND = 2  # people; a value that one alone reaches is that person's extreme
MOST_UNKNOWNS = 300  # past this many withheld groups in a table, its lines are protected one by one


class Disclosure(IntEnum):
    SHOWN = 0
    ROUNDED = 1  # to two digits, and with a small group's cases counted in, so that subtraction finds nothing
    SHIELDING = 2  # withheld, for the same reason
    TOO_SMALL = 3  # withheld


class Line(NamedTuple):
    """Groups that add up to a total, the smallest first."""

    groups: np.ndarray
    total_is_hidden: bool


def people_in(dataset: Dataset, split: Split, rows: np.ndarray, enough: int) -> np.ndarray:
    """The people in each group, counted exactly up to `enough`."""
    if dataset.card.columns.entity not in dataset.columns:
        return rows

    def some_people(part: Rows) -> list[pd.DataFrame]:
        group, person = split.codes(part), part.person
        is_new = ~pd.Index(mix(person) + group.astype(np.uint64)).duplicated()  # one column is much quicker than two
        return [pd.DataFrame({"group": group[is_new], "person": person[is_new]}).groupby("group").head(enough)]

    return np.bincount(pd.concat(dataset.fold(some_people)).drop_duplicates()["group"], minlength=split.size)


def disclosure_of(
    coordinates: np.ndarray, rows: np.ndarray, people: np.ndarray, minimum: int, hidden_totals: list[np.ndarray]
) -> np.ndarray:
    """Withhold small groups, and then others until none can be found by subtracting from totals.

    `coordinates` has each group's level of each column. The groups that differ in one column alone form a line,
    whose total is shown elsewhere unless `hidden_totals` for that column marks them.
    """
    if len(rows) == 1:  # the whole set
        return np.full(1, Disclosure.SHOWN)
    how = np.where(people < minimum, Disclosure.TOO_SMALL, Disclosure.SHOWN)
    lines: list[Line] = []
    for column, hidden_total in enumerate(hidden_totals):
        _, line_of = np.unique(np.delete(coordinates, column, axis=1), axis=0, return_inverse=True)
        order = np.lexsort((rows, line_of))
        members = np.split(order, np.flatnonzero(np.diff(line_of[order])) + 1)
        lines += [Line(groups, hidden_total[groups[0]]) for groups in members]
    while sum(_protect(line, how, people, minimum) for line in lines) or _protect_jointly(lines, how, rows):
        pass
    if len(hidden_totals) == 1:
        small = rows[how == Disclosure.TOO_SMALL].sum()
        how[(how == Disclosure.SHIELDING) & (rows >= max(LARGE_GROUP, small / LARGEST_GUEST))] = Disclosure.ROUNDED
    return how


def hosts(disclosure: np.ndarray) -> np.ndarray:
    """The group in whose results each group's cases count: its own, unless a rounded group takes it in.

    Rounding alone would not do: a dozen metrics to two digits each still fix a confusion matrix.
    """
    own, rounded = np.arange(len(disclosure)), np.flatnonzero(disclosure == Disclosure.ROUNDED)
    return np.where(disclosure == Disclosure.TOO_SMALL, rounded[0], own) if len(rounded) else own


def _protect(line: Line, how: np.ndarray, people: np.ndarray, minimum: int) -> bool:
    """Hide the smallest shown group of a line, if the line gives one away. Says whether it did."""
    is_shown = how[line.groups] == Disclosure.SHOWN
    hidden, shown = line.groups[~is_shown], line.groups[is_shown]
    exposed = not len(hidden) if line.total_is_hidden else len(hidden) == 1 or 0 < people[hidden].sum() < minimum
    if not (exposed and len(shown)):
        return False
    how[shown[0]] = Disclosure.SHIELDING
    return True


def _protect_jointly(lines: list[Line], how: np.ndarray, rows: np.ndarray) -> bool:
    """Hide one more group, if the totals of several lines together still fix a small one. Says whether it did."""
    hidden = np.flatnonzero(how)
    if not 0 < len(hidden) <= MOST_UNKNOWNS:
        return False
    known = [line.groups for line in lines if not line.total_is_hidden and how[line.groups].any()]
    equations = np.array([np.isin(hidden, groups) for groups in known], float).reshape(len(known), len(hidden))
    solvable = hidden[np.diag(np.linalg.pinv(equations, 1e-9) @ equations) > 1 - 1e-6]
    if not (how[solvable] == Disclosure.TOO_SMALL).any():
        return False
    beside = np.concatenate([groups for groups in known if np.isin(solvable, groups).any()])
    shown = beside[how[beside] == Disclosure.SHOWN]
    if len(shown):
        how[shown[rows[shown].argmin()]] = Disclosure.SHIELDING
    return bool(len(shown))


def shared_range(dataset: Dataset, rows: Rows, values: np.ndarray) -> tuple[float, float]:
    """The values that several people reach. A percentile outside them comes from the many rows of one."""
    if rows.entity is None or dataset.card.columns.entity in dataset.exempt_from_privacy:
        return -np.inf, np.inf
    by_person = pd.Series(values).groupby(rows.person, sort=False)
    count = min(FEWEST_BEYOND, dataset.card.privacy.min_group)
    return by_person.min().nsmallest(count).max(), by_person.max().nlargest(count).min()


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

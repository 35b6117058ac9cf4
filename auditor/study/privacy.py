"""Defines who counts as one person, and which labels and values are shared widely enough to be shown."""

from collections.abc import Iterable
from enum import IntEnum
from hashlib import blake2b

import numpy as np
import pandas as pd

from auditor.stats.resampling import fingerprint, splitmix64
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.memoize import memoize
from auditor.study.rows import Grouper, Rows
from auditor.tasks.columns import first_filled, hash_identifiers

PSEUDONYM_BYTES = 6  # two of 100,000 series share a pseudonym about once in 50,000 studies
MIN_PEOPLE_AT_EXTREME = 2  # people; a value that one alone reaches is that person's extreme


class Disclosure(IntEnum):
    SHOWN = 0
    ROUNDED = 1  # to two digits, and with a small group's cases counted in, so that subtraction finds nothing
    SHIELDING = 2  # secondary suppression: withheld, for the same reason
    TOO_SMALL = 3  # primary suppression


def person_column(dataset: Dataset) -> str | None:
    """Return the column that identifies a person: the entity, query or series. None if each row is a person."""
    named = dataset.card.columns
    series = named.series if dataset.card.privacy.series_are_people else None
    return next((name for name in (named.entity, named.query, series) if name in dataset.columns), None)


@memoize
def persons(rows: Rows, column: str | None) -> np.ndarray:
    """Return a hash of each row's person, given the `person_column`."""
    if column is None or rows.entity is not None:
        return rows.person
    return first_filled(hash_identifiers(rows.frame[column]), rows.key)


def people_in(dataset: Dataset, split: Grouper, rows: np.ndarray, enough: int) -> np.ndarray:
    """Return the number of distinct people in each group, exact up to `enough`."""
    if (column := person_column(dataset)) is None:
        return rows

    def some_people(part: Rows) -> list[pd.DataFrame]:
        group, person = split.codes(part), persons(part, column)
        is_new = ~pd.Index(
            splitmix64(person) + group.astype(np.uint64)
        ).duplicated()  # one column is much quicker than two
        return [pd.DataFrame({"group": group[is_new], "person": person[is_new]}).groupby("group").head(enough)]

    return np.bincount(pd.concat(dataset.fold(some_people)).drop_duplicates()["group"], minlength=split.size)


def hosts(disclosure: np.ndarray) -> np.ndarray:
    """Return the group that each group is pooled into: itself or, for a small group, the rounded one.

    Rounding alone would not do: a dozen metrics to two digits each still fix a confusion matrix.
    """
    own, rounded = np.arange(len(disclosure)), np.flatnonzero(disclosure == Disclosure.ROUNDED)
    return np.where(disclosure == Disclosure.TOO_SMALL, rounded[0], own) if len(rounded) else own


def shared_range(dataset: Dataset, rows: Rows, values: np.ndarray) -> tuple[float, float]:
    """Return the range of values that several people reach. A percentile outside it reveals one person's value."""
    if rows.entity is None:
        return -np.inf, np.inf
    by_person = pd.Series(values).groupby(rows.person, sort=False)
    count = min(MIN_PEOPLE_AT_EXTREME, dataset.card.privacy.min_group)
    return by_person.min().nsmallest(count).max(), by_person.max().nlargest(count).min()


def is_private_series(dataset: Dataset, column: str | None) -> bool:
    """Return whether a column holds series names that must be pseudonymised."""
    return column == dataset.card.columns.series and column in dataset.card.identifiers


@memoize
def showable_values(dataset: Dataset, column: str) -> frozenset[str]:
    """Return the labels of a column that enough people share for a document to name them."""
    if column in (*dataset.card.identifiers, *dataset.texts):
        return frozenset()
    rows = dataset.sample(SEARCH_ROWS)
    labels = rows.labels(column)
    codes = labels.codes
    if owner := person_column(dataset):
        codes = pd.DataFrame({"code": codes, "person": persons(rows, owner)}).drop_duplicates()["code"].to_numpy()
    people = np.bincount(codes[codes >= 0], minlength=len(labels.categories))
    # A value that one person alone has names that person, whatever the card allows.
    return frozenset(labels.categories[people >= max(dataset.card.privacy.min_group, 2)])


def pseudonyms(dataset: Dataset, names: Iterable[str]) -> list[str]:
    """Return a keyed hash of each name. The key is derived from the set's rows, and is never stored.

    So pseudonyms are stable across audits of these cases, and a guessed name cannot be tested without the data.
    """
    key = _pseudonym_key(dataset)
    return [f"#{blake2b(name.encode(), key=key, digest_size=PSEUDONYM_BYTES).hexdigest()}" for name in names]


@memoize
def _pseudonym_key(dataset: Dataset) -> bytes:
    column, has_outcomes = dataset.card.columns.series, dataset.has_outcomes

    def digest(rows: Rows) -> tuple[int, int]:
        return fingerprint(
            hash_identifiers(rows.frame[column]), rows.outcomes.actual if has_outcomes else rows.cases.predicted
        )

    return np.array([each % 2**64 for each in dataset.fold(digest)], "<u8").tobytes()


def derived_columns(dataset: Dataset) -> list[str]:
    """Return the columns that the task derives, whose labels are not user data. The first is the horizon."""
    return [name for name in dataset.breakdowns if name != dataset.card.columns.series]


def impersonal_columns(dataset: Dataset) -> list[str]:
    """Return the columns whose groups are not people, so that none is withheld."""
    series, derived = dataset.card.columns.series, derived_columns(dataset)
    return derived[:1] if series and is_private_series(dataset, series) else [*derived, *filter(None, [series])]

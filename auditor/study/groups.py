"""The groups that the values of one or more columns form."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from math import prod

import numpy as np
import pandas as pd

from auditor.errors import InputError
from auditor.inputs.numbers import plain_numbers
from auditor.inputs.values import as_labels, gist
from auditor.study.bands import Bands
from auditor.study.dataset import Dataset
from auditor.study.once import once
from auditor.study.privacy import Disclosure, disclosure_of, hosts, people_in
from auditor.study.rows import Rows, Split
from auditor.study.sampling import SEARCH_ROWS

MISSING = "(missing)"
RARE = "(rare values)"
MOST_PERSONAL = 10  # a column with more values that only one or two people have is taken to name them
MOST_GROUPS = 100_000
UNBANDED = 10  # a column with no more numbers than this holds codes or grades
UNBANDED_SEGMENT = 50  # whole numbers that name a segment are mostly codes, of shops or regions


@dataclass(frozen=True, eq=False)
class Levels:
    """The values of one column, as text. Blanks and unknown values get the last, `(missing)`."""

    labels: list[str]
    codes: Callable[[Rows], np.ndarray]


@dataclass(frozen=True, eq=False)
class Grouping(Split):
    """Only groups that have rows are listed."""

    columns: tuple[str, ...]
    groups: list[dict[str, str]]
    rows: np.ndarray
    disclosure: np.ndarray  # of Disclosure

    @property
    def host(self) -> np.ndarray:
        """The group in whose results each group's cases count (see `privacy.hosts`)."""
        return hosts(self.disclosure)

    @property
    def is_too_small(self) -> np.ndarray:
        return self.disclosure == Disclosure.TOO_SMALL

    @property
    def has_results(self) -> np.ndarray:
        """Marks the groups whose results may be shown, once their cases are pooled by `host`."""
        return self.disclosure <= Disclosure.ROUNDED


@once
def levels_of(dataset: Dataset, column: str) -> Levels:
    values, named = dataset.sample(SEARCH_ROWS).frame[column], dataset.card.columns
    if pd.api.types.is_datetime64_any_dtype(values):
        return periods_of(dataset, lambda rows: _dates(rows.frame[column]))
    is_number = pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
    starts = dataset.card.fairness.bands.get(column)
    if is_number and column not in dataset.exempt_from_privacy:
        bands = Bands.of(values.to_numpy(float), starts=starts)
        unbanded = UNBANDED_SEGMENT if bands.whole_numbers and column not in named.sensitive else UNBANDED
        if starts or values.nunique() > unbanded:
            labels = [*bands.labels, MISSING]
            return Levels(labels, lambda rows: bands.codes(plain_numbers(rows.frame[column])[0]) % len(labels))
    if column in dataset.exempt_from_privacy:  # such as the codes of series, in which letter case may matter
        return _by_label(dataset, lambda rows: rows.labels(column))
    return _without_names(dataset, _by_label(dataset, lambda rows: rows.labels(column), gist))


def periods_of(dataset: Dataset, read: Callable[[Rows], pd.Series]) -> Levels:
    """Dates as years, quarters or months, whichever gives a handful."""
    times = read(dataset.sample(SEARCH_ROWS))
    period = "Y" if times.dt.year.nunique() > 3 else "Q" if _periods(times, "M").nunique() > 6 else "M"
    return _by_label(dataset, lambda rows: as_labels(_periods(read(rows), period)))


def _without_names(dataset: Dataset, levels: Levels) -> Levels:
    """In a column whose values are mostly one person's own, the rare ones become one group without their text."""
    split, minimum = Split(len(levels.labels), levels.codes), dataset.card.privacy.min_group
    counts = dataset.fold(lambda rows: np.bincount(_level_codes(rows, levels), minlength=split.size))
    people = people_in(dataset, split, counts, max(minimum, 3))[:-1]
    personal = np.count_nonzero(people <= 2)
    if personal <= MOST_PERSONAL and not (minimum > 2 and np.count_nonzero(people == 1) > people.sum() / 2):
        return levels
    kept = np.flatnonzero(people >= max(minimum, 3))
    recode = np.full(split.size, len(kept))
    recode[kept], recode[-1] = np.arange(len(kept)), len(kept) + 1
    return Levels([*(levels.labels[i] for i in kept), RARE, MISSING], lambda rows: recode[levels.codes(rows)])


def _dates(values: pd.Series) -> pd.Series:
    """Another set may hold the column as text."""
    return values if values.dtype.kind == "M" else pd.to_datetime(values, errors="coerce", format="ISO8601", utc=True)


def _periods(times: pd.Series, period: str) -> pd.Series:
    codes, periods = pd.factorize(times.dt.tz_localize(None).dt.to_period(period))
    return pd.Series(pd.Categorical.from_codes(codes, periods.astype(str)))


def _by_label(dataset: Dataset, read: Callable[[Rows], pd.Categorical], key: Callable[[str], str] = str) -> Levels:
    """Labels that have the same key are one level, in their commonest spelling."""
    seen = dataset.fold(lambda rows: read(rows).value_counts().to_dict())
    if sample := dataset.stand_in():  # partitions would give the labels in the order in which they turn up
        seen = dict.fromkeys(read(sample).categories, 0) | seen
    spellings: dict[str, str] = {}
    for label in seen:
        if label != MISSING and seen[label] > seen.get(spellings.get(key(label)), -1):
            spellings[key(label)] = label
    keys, labels = pd.Index(list(spellings), dtype="str"), [*spellings.values(), MISSING]

    def codes(rows: Rows) -> np.ndarray:
        written = read(rows)
        return (np.append(keys.get_indexer(written.categories.map(key)), -1) % len(labels)).take(written.codes)

    return Levels(labels, codes)


@once
def grouping_of(dataset: Dataset, columns: tuple[str, ...]) -> Grouping:
    return grouping_by(dataset, {column: levels_of(dataset, column) for column in columns})


def grouping_by(dataset: Dataset, named: dict[str, Levels]) -> Grouping:
    """The groups that some levels form. Where there are several, each must be a column's."""
    columns, levels = tuple(named), list(named.values())
    shape = tuple(len(each.labels) for each in levels)

    def combination(rows: Rows) -> np.ndarray:
        return reduce(
            lambda codes, each: codes * len(each.labels) + _level_codes(rows, each),
            levels[1:],
            _level_codes(rows, levels[0]),
        )

    counts = Counter(dataset.fold(lambda rows: pd.Series(combination(rows)).value_counts().to_dict()))
    if len(counts) > MOST_GROUPS:
        raise InputError(
            f"{dataset.name}: {' and '.join(map(repr, columns))} would form {len(counts):,} groups, and the limit is "
            f"{MOST_GROUPS:,}. Group by a coarser column."
        )
    present = pd.Index(sorted(counts))
    place_of = present.get_indexer
    if (possible := prod(shape)) < MOST_GROUPS:  # a table is quicker than hashing; other sets may hold any group
        place_of = present.get_indexer(np.arange(possible)).take
    split = Split(len(present), lambda rows: _group_codes(rows, place_of, combination))
    coordinates = np.column_stack(np.unravel_index(present.to_numpy(), shape))
    groups = [{c: each.labels[i] for c, each, i in zip(columns, levels, place, strict=True)} for place in coordinates]
    rows = np.array([counts[each] for each in present])

    minimum = dataset.card.privacy.min_group
    if set(columns) <= set(dataset.exempt_from_privacy):
        disclosure = np.full(len(groups), Disclosure.SHOWN)
    else:
        totals = [_hidden_totals(dataset, columns, groups, without) for without in columns]
        disclosure = disclosure_of(coordinates, rows, people_in(dataset, split, rows, minimum), minimum, totals)
    return Grouping(split.size, split.codes, columns, groups, rows, disclosure)


@once
def _level_codes(rows: Rows, levels: Levels) -> np.ndarray:
    return levels.codes(rows)


@once
def _group_codes(rows: Rows, place_of: Callable, combination: Callable[[Rows], np.ndarray]) -> np.ndarray:
    return place_of(combination(rows))


def _hidden_totals(
    dataset: Dataset, columns: tuple[str, ...], groups: list[dict[str, str]], without: str
) -> np.ndarray:
    """Marks the groups that, summed over one column, make a group whose own results are not shown in full."""
    others = tuple(column for column in columns if column != without)
    if not others:
        return np.zeros(len(groups), bool)
    coarser = grouping_of(dataset, others)
    hidden = {tuple(group.values()) for group, how in zip(coarser.groups, coarser.disclosure, strict=True) if how}
    return np.array([tuple(group[column] for column in others) in hidden for group in groups])

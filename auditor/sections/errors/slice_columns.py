"""Bins the columns that the search for weak slices reads, and words the conditions on them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from auditor.analysis.views import date_of, elapsed, is_dated
from auditor.probes.encoding import encode_feature, encode_features, encoded_values
from auditor.sections.errors.breakdowns import missing_count
from auditor.stats.binning import bin_of, starts_of_runs
from auditor.study.levels import Bands, format_edge
from auditor.study.privacy import showable_values
from auditor.study.rows import Rows
from auditor.study.study import Study
from auditor.study.texts import word_counts

BANDS = 8  # of a numeric column
MAX_VALUES = 30  # of a categorical column
MAX_NEGATED = 3


@dataclass(frozen=True, eq=False)
class BinnedColumn:
    """A binned column, with the conditions on it that a slice may use."""

    name: str
    bins: Callable[[Rows], np.ndarray]
    conditions: np.ndarray  # a mask of shape (conditions, bins)
    words: list[str]
    is_ordered: bool = False  # bands of a number, and then a bin for blanks


def binned_columns(study: Study, sample: Rows) -> list[BinnedColumn]:
    """Return the columns to search: the features, the time, and the number of missing features."""
    named = study.card.columns
    left_out = (*study.card.identifiers, named.time, *study.task.breakdowns)
    found = [_bin_feature(study, sample, name) for name in study.features if name not in left_out]
    if named.time and sample.time is not None and not study.traits.has_series:  # any forecast decays with time
        found.append(_bin_numbers(named.time, elapsed, sample, is_date=is_dated(sample)))
    if len(study.features) > 1:
        encoded, conditions = tuple(encode_features(study)), np.array([[False, True, True], [False, False, True]])
        words = ["some feature is blank", "two or more features are blank"]
        found.append(BinnedColumn("", lambda rows: missing_count(rows, encoded), conditions, words))
    return found


def _bin_feature(study: Study, sample: Rows, name: str) -> BinnedColumn:
    """Bin a feature. A category's conditions are each common value, the negation of the commonest, and missing."""
    if name in study.texts:
        subject = f"the number of words in {name}"
        binned = _bin_numbers(subject, lambda rows: word_counts(rows, name), sample, is_date=False)
        return replace(binned, name=name, words=[*binned.words[:-1], f"{name} is blank"])
    encoded = encode_feature(study, name)
    if encoded.is_number:
        is_date = sample.frame[name].dtype.kind == "M"
        return _bin_numbers(name, lambda rows: encoded_values(rows, encoded), sample, is_date=is_date)
    showable = showable_values(study.test, name)
    common = sample.labels(name).value_counts().sort_values(ascending=False, kind="stable").index
    values = pd.Index([value for value in common[:MAX_VALUES] if value in showable], dtype="str")
    other, blank = len(values), len(values) + 1

    def bins(rows: Rows) -> np.ndarray:
        labels = rows.labels(name)
        places = values.get_indexer(labels.categories)
        return np.append(np.where(places < 0, other, places), blank)[labels.codes]

    single = np.eye(blank + 1, dtype=bool)
    negated = range(min(len(values), MAX_NEGATED)) if len(common) > 2 else ()
    conditions = [*single[:other], single[blank], *(~(single[index] | single[blank]) for index in negated)]
    words = [*(f"is “{value}”" for value in values), "is blank", *(f"is not “{values[index]}”" for index in negated)]
    return BinnedColumn(name, bins, np.array(conditions), [f"{name} {each}" for each in words])


def _bin_numbers(name: str, read: Callable[[Rows], np.ndarray], sample: Rows, *, is_date: bool) -> BinnedColumn:
    """Bin a number or a date. Its conditions are every run of adjacent bins, and missing."""
    values = np.sort(np.floor(read(sample)) if is_date else read(sample))
    known = values[: np.count_nonzero(~np.isnan(values))]
    distinct = known[starts_of_runs(known)]
    is_coarse = len(distinct) <= BANDS
    bands = Bands.of(known, BANDS, starts=distinct[1:].tolist() if is_coarse else None)
    count = len(bands.starts) + 1
    edges = [None, *(date_of(edge) if is_date else format_edge(edge) for edge in bands.starts), None]

    def in_words(start: int, end: int) -> str:
        is_one_value = is_coarse and not is_date and end == start + 1
        return f"is {format_edge(distinct[start])}" if is_one_value else _span(edges[start], edges[end], is_date)

    runs = [run for run in combinations(range(count + 1), 2) if run != (0, count)]
    words = [f"{name} {each}" for each in (*(in_words(*run) for run in runs), "is blank")]
    starts, ends = np.array([*runs, (count, count + 1)]).T[:, :, None]
    conditions = (starts <= np.arange(count + 1)) & (np.arange(count + 1) < ends)

    def bins(rows: Rows) -> np.ndarray:
        values = read(rows)
        return bin_of(values, np.array(bands.starts)) + np.isnan(values)  # moves NaN from the last band to its own bin

    return BinnedColumn(name, bins, conditions, words, is_ordered=True)


def _span(start: str | None, end: str | None, is_date: bool) -> str:
    under = "before" if is_date else "under"
    if start is None:
        return f"is {under} {end}"
    if end is None:
        return f"is {start} or {'later' if is_date else 'more'}"
    return f"is from {start} to {under} {end}"

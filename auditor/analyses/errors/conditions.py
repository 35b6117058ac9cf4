"""The conditions that a slice is made of: ranges, values and blanks of the features, and periods."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from auditor.analyses.times import date_of, elapsed, is_dated
from auditor.probes.encoding import Feature, feature, numbers
from auditor.study.bands import Bands, plain
from auditor.study.privacy import showable_values
from auditor.study.rows import Rows
from auditor.study.study import Study

BANDS = 8
MOST_VALUES = 30


@dataclass(frozen=True, eq=False)
class Sliceable:
    """A column in bins, and the sets of bins that can be said in words."""

    name: str
    bins: Callable[[Rows], np.ndarray]
    conditions: np.ndarray  # a row for each, marking its bins
    words: list[str]
    is_ordered: bool = False  # bands of a number, and then a bin for blanks


def sliceables(study: Study, sample: Rows) -> list[Sliceable]:
    named = study.card.columns
    left_out = (*named.identifiers, named.time, *study.task.breakdowns)
    found = [_of_feature(study, sample, name) for name in study.features if name not in left_out]
    if named.time and sample.time is not None and study.task.name != "forecast":  # any forecast decays with time
        found.append(_of_numbers(named.time, elapsed, sample, is_date=is_dated(sample)))
    if len(encoded := [feature(study, name) for name in study.features]) > 1:
        found.append(_of_blanks(encoded))
    return [each for each in found if each.words]


def blanks(rows: Rows, features: list[Feature]) -> np.ndarray:
    """How many of each row's features are blank."""
    return sum((np.isnan(numbers(rows, each)) for each in features), np.zeros(len(rows), np.intp))


def _of_feature(study: Study, sample: Rows, name: str) -> Sliceable:
    encoded = feature(study, name)
    if encoded.is_number:
        is_date = sample.frame[name].dtype.kind == "M"
        return _of_numbers(name, lambda rows: numbers(rows, encoded), sample, is_date=is_date)
    showable = showable_values(study.test, name)
    common = sample.labels(name).value_counts().sort_values(ascending=False, kind="stable").index
    values = pd.Index([value for value in common[:MOST_VALUES] if value in showable], dtype="str")
    other, blank = len(values), len(values) + 1

    def bins(rows: Rows) -> np.ndarray:
        labels = rows.labels(name)
        places = values.get_indexer(labels.categories)
        return np.append(np.where(places < 0, other, places), blank)[labels.codes]

    single = np.eye(blank + 1, dtype=bool)
    negated = range(min(len(values), 3)) if len(common) > 2 else ()
    conditions = [*single[:other], single[blank], *(~(single[index] | single[blank]) for index in negated)]
    words = [*(f"is “{value}”" for value in values), "is blank", *(f"is not “{values[index]}”" for index in negated)]
    return Sliceable(name, bins, np.array(conditions), [f"{name} {each}" for each in words])


def _of_numbers(name: str, read: Callable[[Rows], np.ndarray], sample: Rows, *, is_date: bool) -> Sliceable:
    values = np.floor(read(sample)) if is_date else read(sample)
    distinct = np.unique(values[~np.isnan(values)])
    bands = Bands.of(values, BANDS, starts=distinct[1:].tolist() if len(distinct) <= BANDS else None)
    count = len(bands.starts) + 1
    edges = [None, *(date_of(edge) if is_date else plain(edge) for edge in bands.starts), None]
    spans = [span for span in combinations(range(count + 1), 2) if span != (0, count)]
    places = np.arange(count + 1)
    conditions = [*((places >= start) & (places < end) for start, end in spans), places == count]
    words = [_span(edges[start], edges[end], is_date) for start, end in spans]
    if len(distinct) <= BANDS and not is_date:
        words = [f"is {plain(distinct[a])}" if b == a + 1 else each for (a, b), each in zip(spans, words, strict=True)]
    return Sliceable(
        name,
        lambda rows: bands.codes(read(rows)) % (count + 1),
        np.array(conditions),
        [f"{name} {each}" for each in (*words, "is blank")],
        is_ordered=True,
    )


def _span(start: str | None, end: str | None, is_date: bool) -> str:
    under = "before" if is_date else "under"
    if start is None:
        return f"is {under} {end}"
    if end is None:
        return f"is {start} or {'later' if is_date else 'more'}"
    return f"is from {start} to {under} {end}"


def _of_blanks(features: list[Feature]) -> Sliceable:
    conditions = np.array([[False, True, True], [False, False, True]])
    words = ["some feature is blank", "two or more features are blank"]
    return Sliceable("", lambda rows: np.minimum(blanks(rows, features), 2), conditions, words)

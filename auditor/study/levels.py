"""Turns a column into a few labelled levels: bands of numbers, periods of dates, or normalised categories."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import floor, log10

import numpy as np
import pandas as pd

from auditor.inputs.numbers import parse_numbers
from auditor.inputs.values import as_labels, label_key
from auditor.stats.binning import bin_of, quantile_edges
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.memoize import memoize
from auditor.study.privacy import derived_columns, is_private_series, people_in, pseudonyms
from auditor.study.rows import Grouper, Rows
from auditor.study.texts import word_counts
from auditor.wording import exact

MISSING = "(missing)"
RARE = "(rare values)"
PERSONAL_MAX_PEOPLE = 2  # a value that so few people share identifies them
MAX_PERSONAL_VALUES = 10  # a column with more personal values is taken to name people, whatever the card allows
MAX_YEARS_AS_QUARTERS, MAX_MONTHS = 3, 6
MAX_UNBANDED = 10  # a column with no more numbers than this holds codes or grades
MAX_UNBANDED_SEGMENT = 50  # whole numbers that name a segment are mostly codes, of shops or regions


@dataclass(frozen=True, eq=False)
class Levels:
    """The labels of a column and a function that encodes rows. Missing and unseen values get the last label."""

    labels: list[str]
    codes: Callable[[Rows], np.ndarray]
    unnamed: frozenset[str] = frozenset()  # the normalised labels that were pooled or pseudonymised

    @cached_property
    def split(self) -> Grouper:
        return Grouper(len(self.labels), self.codes)


@memoize
def levels_of(dataset: Dataset, column: str) -> Levels:
    values, named = dataset.sample(SEARCH_ROWS).frame[column], dataset.card.columns
    if column == named.series or column in derived_columns(dataset):  # letter case may matter in a series' name
        levels = _by_label(dataset, lambda rows: rows.labels(column))
        if is_private_series(dataset, column):
            names = levels.labels[:-1]
            return Levels([*pseudonyms(dataset, names), MISSING], levels.codes, frozenset(map(label_key, names)))
        return levels
    if column in dataset.texts:
        return _by_length(dataset, column)
    if column == named.site:  # its numbers are codes, however many
        return _pool_rare_levels(dataset, _by_label(dataset, lambda rows: rows.labels(column), label_key))
    if pd.api.types.is_datetime64_any_dtype(values):
        return periods_of(dataset, lambda rows: _dates(rows.frame[column]))
    is_number = pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
    starts = dataset.card.fairness.bands.get(column)
    if is_number:
        bands = Bands.of(values.to_numpy(float), starts=starts)
        may_be_codes = bands.whole_numbers and column not in (*named.sensitive, named.exposure)
        unbanded = MAX_UNBANDED_SEGMENT if may_be_codes else MAX_UNBANDED
        if starts or values.nunique() > unbanded:
            labels = [*bands.labels, MISSING]
            return Levels(labels, lambda rows: bands.codes(parse_numbers(rows.frame[column])[0]) % len(labels))
    return _pool_rare_levels(dataset, _by_label(dataset, lambda rows: rows.labels(column), label_key))


def _by_length(dataset: Dataset, column: str) -> Levels:
    """Return free text as bands of its length."""
    bands = Bands.of(word_counts(dataset.sample(SEARCH_ROWS), column), starts=dataset.card.fairness.bands.get(column))
    lengths = [f"{label} words".replace("and over words", "words and over") for label in bands.labels]
    labels = [*(re.sub(r"^(under )?1 words", r"\g<1>1 word", each) for each in lengths), MISSING]
    labels = labels if bands.starts else ["any length", MISSING]
    return Levels(labels, lambda rows: bands.codes(word_counts(rows, column)) % len(labels))


def periods_of(dataset: Dataset, read: Callable[[Rows], pd.Series]) -> Levels:
    """Return dates as years, quarters or months, whichever gives a handful of levels."""
    times = read(dataset.sample(SEARCH_ROWS))
    years, months = times.dt.year.nunique(), _periods(times, "M").nunique()
    period = "Y" if years > MAX_YEARS_AS_QUARTERS else "Q" if months > MAX_MONTHS else "M"
    return _by_label(dataset, lambda rows: as_labels(_periods(read(rows), period)))


def _pool_rare_levels(dataset: Dataset, levels: Levels) -> Levels:
    """Pool the labels that too few people share into one level, so that their text is never shown."""
    split, minimum = levels.split, dataset.card.privacy.min_group
    counts = dataset.fold(lambda rows: np.bincount(split.remembered(rows), minlength=split.size))
    people = people_in(dataset, split, counts, max(minimum, PERSONAL_MAX_PEOPLE + 1))[:-1]
    is_rare = people < (
        max(minimum, PERSONAL_MAX_PEOPLE + 1)
        if np.count_nonzero(people <= PERSONAL_MAX_PEOPLE) > MAX_PERSONAL_VALUES
        else minimum
    )
    if not is_rare.any():
        return levels
    kept, rare = np.flatnonzero(~is_rare), frozenset(label_key(levels.labels[i]) for i in np.flatnonzero(is_rare))
    recode = np.full(split.size, len(kept))
    recode[kept], recode[-1] = np.arange(len(kept)), len(kept) + 1
    return Levels([*(levels.labels[i] for i in kept), RARE, MISSING], lambda rows: recode[levels.codes(rows)], rare)


def _dates(values: pd.Series) -> pd.Series:
    """Parse dates where a set holds the column as text."""
    return values if values.dtype.kind == "M" else pd.to_datetime(values, errors="coerce", format="ISO8601", utc=True)


def _periods(times: pd.Series, period: str) -> pd.Series:
    codes, periods = pd.factorize(times.dt.tz_localize(None).dt.to_period(period))
    return pd.Series(pd.Categorical.from_codes(codes, periods.astype(str)))


def _by_label(dataset: Dataset, read: Callable[[Rows], pd.Categorical], key: Callable[[str], str] = str) -> Levels:
    """Return one level per distinct `key` of the labels, named by its most frequent spelling."""
    seen = dataset.fold(lambda rows: read(rows).value_counts().to_dict())
    if sample := dataset.histogram_sample():  # partitions would give the labels in the order in which they turn up
        seen = dict.fromkeys(read(sample).categories, 0) | seen
    spellings: dict[str, str] = {}
    for label in seen:
        if label != MISSING and seen[label] > seen.get(spellings.get(key(label)), -1):
            spellings[key(label)] = label
    places, missing = {each: place for place, each in enumerate(spellings)}, len(spellings)

    def codes(rows: Rows) -> np.ndarray:
        written = read(rows)
        found = [places.get(key(label), missing) for label in written.categories.tolist()]
        return np.array([*found, missing]).take(written.codes)

    return Levels([*spellings.values(), MISSING], codes)


@dataclass(frozen=True)
class Bands:
    starts: Sequence[float]  # of each band but the first
    whole_numbers: bool

    @classmethod
    def of(cls, values: np.ndarray, count: int = 4, starts: Sequence[float] | None = None) -> "Bands":
        """Return about `count` quantile bands with round edges, or bands at the given `starts`."""
        known = values[np.isfinite(values)]
        whole_numbers = bool((known == np.round(known)).all())
        return cls(sorted(set(starts or _round_quantiles(known, count, whole_numbers))), whole_numbers)

    def codes(self, values: np.ndarray) -> np.ndarray:
        """Return each value's band; -1 where it is missing."""
        return np.where(np.isnan(values), -1, bin_of(values, np.array(self.starts)))

    @property
    def labels(self) -> list[str]:
        if not self.starts:
            return ["any value"]
        inner = [self._between(start, end) for start, end in pairwise(self.starts)]
        return [f"under {format_edge(self.starts[0])}", *inner, f"{format_edge(self.starts[-1])} and over"]

    def _between(self, start: float, end: float) -> str:
        if not (self.whole_numbers and start == round(start) and end == round(end)):
            return f"{format_edge(start)} to under {format_edge(end)}"
        return format_edge(start) if end - start == 1 else f"{format_edge(start)} to {format_edge(end - 1)}"


def format_edge(edge: float) -> str:
    """Format an edge. Values under 10,000 may be years, and get no thousands separator."""
    return exact(edge).replace(",", "") if abs(edge) < 10_000 else exact(edge)


def _round_quantiles(values: np.ndarray, count: int, whole_numbers: bool) -> list[float]:
    """Return quantile edges, rounded to 1 or 5 times a power of ten."""
    if not len(values) or values.min() == values.max():
        return []
    quantiles = quantile_edges(values, count)
    above_lowest = values[values > values.min()]
    if quantiles[0] == values.min():  # many share the lowest value, often 0: it gets a band of its own
        quantiles = np.append(above_lowest.min(), quantile_edges(above_lowest, count - 1))
    gap = np.ptp(quantiles) / max(count - 2, 1) or np.std(values)
    power = 10.0 ** floor(log10(gap / 2))
    step = max(5 * power if gap / 2 >= 5 * power else power, 1 if whole_numbers else 0)
    edges = np.maximum(np.round(quantiles / step), np.floor(values.min() / step) + 1) * step
    return [float(f"{edge:.12g}") + 0.0 for edge in edges if edge <= values.max()]

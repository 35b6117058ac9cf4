"""Measures how a column's distribution shifted, by the population stability index (PSI) over shared bins."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from auditor.analysis.banding import min_disclosable_rows
from auditor.analysis.views import inputs_only
from auditor.inputs.header import name_key
from auditor.inputs.values import LOOKS_LIKE_A_DATE
from auditor.probes.encoding import as_floats
from auditor.record.base import Interval
from auditor.sections.drift.periods import PeriodSplit
from auditor.sections.drift.results import (
    ColumnShift,
    DistributionShift,
    InputShifts,
    NewValues,
    SkipReason,
    TextAspect,
)
from auditor.sections.drift.thresholds import CLOCK_CORRELATION, FREE_TEXT_LEVELS, MIN_BIN_ROWS, MIN_LEVEL_ROWS
from auditor.stats.binning import band_starts, bin_of
from auditor.stats.contrasts import psi_test, wasserstein
from auditor.stats.metric import ROWS, extra
from auditor.stats.significance import bonferroni
from auditor.stats.sums import ResampledSums
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.identifiers import is_counter
from auditor.study.memoize import memoize
from auditor.study.privacy import showable_values
from auditor.study.rows import Grouper, Rows
from auditor.study.study import Study
from auditor.study.texts import is_in_one_case, share_outside, word_counts, words_in

DECILES = 10
MIN_ROWS_FOR_MEAN = 10
MOST_LEVELS = 100
ROUNDING = 1e-9  # in standard deviations: the rounding error in the distance between equal columns
VALUE = extra("value")
EXAMPLES = 3  # of new categories
CALENDAR_NAMES = {"year", "yr", "quarter", "season", "month", "mnth", "week", "weekofyear", "dayofyear", "date"}
CALENDAR_PARTS = ("year", "quarter", "month", "day_of_year")
VOCABULARY_ROWS = 5000
COMMON_WORD_TEXTS = 20  # a rarer word is more frequent in the set from which it was picked than in any other
SAMPLE_ROWS = 1000  # rows of each set that are inspected


@dataclass(frozen=True, eq=False)
class NumericBins:
    """Bins at the reference's deciles. The last is for blanks and infinities."""

    read: Callable[[Rows], np.ndarray]
    edges: np.ndarray
    spread: float
    fewest: int  # the smallest number of rows whose results privacy rules allow to be shown

    @classmethod
    def of(cls, read: Callable[[Rows], np.ndarray], reference: Dataset, later: Dataset) -> "NumericBins":
        sampled = (read(each.sample(SEARCH_ROWS)) for each in (reference, later))
        before, after = (values[np.isfinite(values)] for values in sampled)
        count = int(np.clip(min(len(before), len(after)) // MIN_BIN_ROWS, 2, DECILES))
        edges, both = band_starts(before, count), np.concatenate([before, after])
        if len(edges) < count - 1:  # a coarse number may take new values, which need bins of their own
            edges = band_starts(both, count)
        spread = float(before.std() if len(before) and np.ptp(before) else both.std())
        return cls(read, edges, spread, max(min_disclosable_rows(each) for each in (reference, later)))

    def tally(self, periods: PeriodSplit) -> ResampledSums:
        def codes(rows: Rows) -> np.ndarray:
            values = self.read(rows)
            return np.where(np.isfinite(values), bin_of(values, self.edges), len(self.edges) + 1)

        split = Grouper(len(self.edges) + 2, codes)
        return periods.tally([VALUE], split, lambda rows: inputs_only(rows).with_extra(value=self.read(rows)))

    def _is_disclosive(self, tally: ResampledSums) -> bool:
        """Return whether the mean would disclose a few people's values. A mean over most of a set is allowed."""
        return tally.rows[:-1].sum() < max(MIN_ROWS_FOR_MEAN, min(self.fewest, tally.rows.sum() / 2))

    def summary(self, tallies: Sequence[ResampledSums]) -> dict[str, Any]:
        """Return the fields of a `DistributionShift` that describe the move: the Wasserstein distance and the means."""
        if any(map(self._is_disclosive, tallies)):
            return {"kind": "number", "distance": None}
        before, after = (np.array([each[ROWS][0, :-1], each[VALUE][0, :-1]]) for each in tallies)
        distance = wasserstein(self.edges, before, after)
        mean_before, mean_after = (totals.sum() / weights.sum() for weights, totals in (before, after))
        return {
            "kind": "number",
            "distance": distance / self.spread if self.spread else 0.0,
            "before": mean_before,
            "after": mean_after,
            "reshaped": bool(abs(mean_after - mean_before) + ROUNDING * self.spread < distance / 2),
        }


@dataclass(frozen=True, eq=False)
class CategoryBins:
    """A bin for each value that is common in either set, then one for all the others, and one for blanks."""

    read: Callable[[Rows], pd.Categorical]
    levels: pd.Index
    showable: Collection[str]

    @classmethod
    def of(
        cls, read: Callable[[Rows], pd.Categorical], reference: Dataset, later: Dataset, showable: Collection[str]
    ) -> "CategoryBins":
        samples = reference.sample(SEARCH_ROWS), later.sample(SEARCH_ROWS)
        before, after = (pd.Series(label_counts(read(rows)), dtype=float) / len(rows) for rows in samples)
        expected = before.add(after, fill_value=0).sort_index() / 2 * min(map(len, samples))
        common = expected.sort_values(ascending=False, kind="stable").head(MOST_LEVELS)
        return cls(read, common.index[: max((common >= MIN_LEVEL_ROWS).sum(), 1)], showable)

    def tally(self, periods: PeriodSplit) -> ResampledSums:
        def codes(rows: Rows) -> np.ndarray:
            labels, other = self.read(rows), len(self.levels)
            return np.append(self.levels.get_indexer(labels.categories) % (other + 1), other + 1)[labels.codes]

        return periods.tally([ROWS], Grouper(len(self.levels) + 2, codes), inputs_only)

    def summary(self, tallies: Sequence[ResampledSums]) -> dict[str, Any]:
        """Return the fields that describe the move: the total variation distance, and the level that moved most."""
        before, after = (each.shares()[0] for each in tallies)
        moved = np.abs(after - before)
        found = {"kind": "category", "distance": moved.sum() / 2}
        if not (named := [index for index, level in enumerate(self.levels) if level in self.showable]):
            return found
        most = max(named, key=lambda index: (round(moved[index], 9), after[index] - before[index]))
        return found | {"level": self.levels[most], "before": before[most], "after": after[most]}


def label_counts(labels: pd.Categorical) -> dict[str, int]:
    counts = np.bincount(labels.codes.astype(np.intp) + 1, minlength=len(labels.categories) + 1)[1:]
    return dict(zip(labels.categories[counts > 0], counts[counts > 0].tolist(), strict=True))


def measure_shift(
    bins: NumericBins | CategoryBins, before: PeriodSplit, after: PeriodSplit, compared: int = 1
) -> DistributionShift:
    """Return the shift over all rows, with a p-value Bonferroni-corrected for `compared` columns."""
    tallies = [bins.tally(before), bins.tally(after)]
    found = psi_test(*tallies)
    blank_before, blank_after = (each.shares()[0, -1] for each in tallies)
    return DistributionShift(
        psi=Interval(value=found.value, low=found.low, high=found.high),
        by_chance=found.by_chance,
        p_value=bonferroni(found.p_value, compared),
        blank_before=blank_before,
        blank_after=blank_after,
        **bins.summary(tallies),
    )


@memoize
def comparable_columns(study: Study, reference: Dataset, later: Dataset) -> dict[str, SkipReason | None]:
    """Return the features and declared groups that both sets have, each with any reason to skip it."""
    named, watched = study.card.columns, study.card.monitoring
    asked = [each.column for each in (*watched.limits, *watched.rollback) if each.column]
    names = dict.fromkeys([*study.features, *named.sensitive, *named.segments, *asked])
    shared = set(reference.columns) & set(later.columns) - set(study.task.breakdowns)
    samples = reference.sample(SEARCH_ROWS), later.sample(SEARCH_ROWS)
    return {name: reason_to_skip(study, name, *samples) for name in names if name in shared}


def compared_features(study: Study, reference: Dataset, later: Dataset) -> list[str]:
    return [
        name
        for name, reason in comparable_columns(study, reference, later).items()
        if name in study.features and not reason
    ]


def column_shift(
    name: str, reference: Dataset, later: Dataset, before: PeriodSplit, after: PeriodSplit, compared: int
) -> DistributionShift:
    """Return a column's shift. That of free text is the largest among its aspects."""
    if name not in reference.texts:
        return measure_shift(column_bins(name, reference, later), before, after, compared)
    aspects = _text_aspects(name, reference)
    shifts = (
        measure_shift(NumericBins.of(read, reference, later), before, after, compared * len(aspects)).model_copy(
            update={"aspect": aspect}
        )
        for aspect, read in aspects.items()
    )
    return max(shifts, key=lambda each: (each.is_significant, each.excess))


def _text_aspects(name: str, reference: Dataset) -> dict[TextAspect, Callable[[Rows], np.ndarray]]:
    words = words_in(reference.sample(VOCABULARY_ROWS), name)
    common = words.vocabulary[np.bincount(words.occurrences()[1], minlength=len(words.vocabulary)) >= COMMON_WORD_TEXTS]
    return {
        "length": lambda rows: word_counts(rows, name),
        "uncommon words": lambda rows: share_outside(rows, name, tuple(common)),
        "in capitals": lambda rows: is_in_one_case(rows, name)[0],
        "in lower case": lambda rows: is_in_one_case(rows, name)[1],
    }


def column_bins(name: str, reference: Dataset, later: Dataset) -> NumericBins | CategoryBins:
    if name in reference.texts:
        return NumericBins.of(lambda rows: word_counts(rows, name), reference, later)
    columns = [each.sample(SEARCH_ROWS).frame[name] for each in (reference, later)]
    if next((each for each in columns if each.count()), columns[0]).dtype.kind in "iuf":  # an empty one has no type
        return NumericBins.of(lambda rows: as_floats(rows.frame[name]), reference, later)
    showable = showable_values(reference, name) | showable_values(later, name)
    return CategoryBins.of(lambda rows: rows.labels(name), reference, later, showable)


@memoize
def input_shifts(study: Study, reference: Dataset, later: Dataset) -> InputShifts:
    """Return the shift of every comparable column, largest first."""
    reasons = comparable_columns(study, reference, later)
    names, columns = [name for name, reason in reasons.items() if not reason], []
    for name in names:
        shift = column_shift(name, reference, later, PeriodSplit.whole(reference), PeriodSplit.whole(later), len(names))
        new = _new_values(name, reference, later) if shift.kind == "category" else None
        columns.append(ColumnShift(**dict(shift), name=name, is_feature=name in study.features, new=new))
    return InputShifts(
        reference=reference.role,
        later=later.role,
        rows=len(later),
        columns=sorted(columns, key=lambda column: -column.excess),
        left_out={name: reason for name, reason in reasons.items() if reason},
    )


def _new_values(name: str, reference: Dataset, later: Dataset) -> NewValues | None:
    """Return the categories that occur only in the later set."""
    before, after = (dataset.fold(lambda rows: label_counts(rows.labels(name))) for dataset in (reference, later))
    new = sorted(after.keys() - before.keys(), key=lambda label: (-after[label], label))
    if not new:
        return None
    examples = [label for label in new if label in showable_values(later, name)][:EXAMPLES]
    return NewValues(count=len(new), share=sum(after[label] for label in new) / len(later), examples=examples)


def reason_to_skip(study: Study, name: str, reference: Rows, later: Rows) -> SkipReason | None:
    """Return why a column differs between sets by its nature, such as an id or a date, or None if it does not."""
    named, values = study.card.columns, reference.frame[name]
    if name in study.card.identifiers:
        return "identifier"
    if name in study.test.texts:
        return None
    if name == named.time or values.dtype.kind == "M":
        return "clock"
    if name_key(name) in CALENDAR_NAMES:
        return "calendar"
    if values.dtype.kind in "iuf":
        numbers = values.to_numpy(float)
        if not (numbers[:SAMPLE_ROWS] % 1 > 0).any() and is_counter(numbers[~np.isnan(numbers)]):
            return "identifier"
    elif len(labels := reference.labels(name).categories):
        if labels[:SAMPLE_ROWS].str.match(LOOKS_LIKE_A_DATE).all():
            return "clock"
        if len(labels) > max(FREE_TEXT_LEVELS, len(values) / 2):
            return "text"
    if reference.time is None or later.time is None:
        return None
    samples = _thinned(reference), _thinned(later)
    seen = pd.concat([each.frame[name] for each in samples], ignore_index=True)
    return _follows_time(seen, pd.concat([pd.Series(each.time) for each in samples], ignore_index=True))


@memoize
def _thinned(rows: Rows) -> Rows:
    return rows.take(np.arange(0, len(rows), 1 + len(rows) // SAMPLE_ROWS))


def _follows_time(values: pd.Series, times: pd.Series) -> SkipReason | None:
    """Return "calendar" if the values map one to one to a date part, or "clock" if they rise or fall with time."""
    known = values.notna() & times.notna()
    values, times = values[known], times[known]
    codes, distinct = pd.factorize(values)
    if len(distinct) < 2:
        return None
    for name in CALENDAR_PARTS if times.dtype.kind == "M" else ():
        part = getattr(times.dt, name).to_numpy()
        pairings = np.unique(part * len(distinct) + codes)
        if len(distinct) == len(np.unique(part)) == len(pairings):
            return "calendar"
    if values.dtype.kind not in "iuf":
        return None
    correlation = np.corrcoef(values.rank(), times.rank())[0, 1]
    return "clock" if abs(correlation) > CLOCK_CORRELATION else None

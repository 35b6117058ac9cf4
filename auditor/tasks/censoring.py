"""Reads each case's follow-up, and fits the model of censoring from which a set's weights come."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from auditor.card.schema import Card
from auditor.inputs.numbers import parse_numbers
from auditor.inputs.partitions import Partitions
from auditor.inputs.table import SourceTable
from auditor.inputs.values import as_times
from auditor.stats.binning import quantile_edges
from auditor.stats.cases import NEGLIGIBLE_WEIGHT
from auditor.stats.survival import (
    MIN_STRATUM_ROWS,
    CensoringCurves,
    Covariate,
    StratumSplit,
    censoring_splits,
    is_estimable,
    strata_of,
)
from auditor.tasks import columns
from auditor.tasks.labels import Labels

CENSORED, EVENT, COMPETING = range(3)
MAX_BINS = 256  # of a covariate
MAX_CODED_GROUPS = 50  # a group column with no more numbers than this holds codes, in no order
TIME_STEPS = 4096  # up to the horizon, in a table that is too large to keep every distinct time


class StatusAtHorizon(NamedTuple):
    """What is known of each case at the horizon."""

    actual: np.ndarray  # 1 for the event by the horizon, and else 0; NaN where the status or the duration is blank
    duration: np.ndarray  # cut off at the horizon
    is_censored: np.ndarray  # before the horizon, so that the outcome is unknown
    is_competing: np.ndarray


@dataclass(frozen=True)
class FollowUpReader:
    target: str
    duration: str
    horizon: float
    labels: Labels  # the outcome's values
    status: Mapping[str, int]  # of each label, in their order: CENSORED, EVENT or COMPETING

    def is_in(self, table: SourceTable) -> bool:
        return columns.is_filled(table, self.target) and columns.is_filled(table, self.duration)

    def attach(self, table: SourceTable) -> SourceTable:
        """Return the table with its follow-up, so that it is read only once."""
        return table.with_derived(**self(table)._asdict())

    def __call__(self, table: SourceTable) -> StatusAtHorizon:
        if "is_censored" in table.derived:
            return StatusAtHorizon(*(table.derived[name] for name in StatusAtHorizon._fields))
        label, duration = self.labels.read(table, self.target), durations(table, self.duration)
        status = np.array([*self.status.values(), np.nan])[np.nan_to_num(label, nan=-1).astype(np.intp)]
        is_blank = np.isnan(status + duration)
        status = np.where(is_blank | (duration > self.horizon), np.nan, status)
        return StatusAtHorizon(
            np.where(is_blank, np.nan, status == EVENT),
            np.minimum(duration, self.horizon),
            (status == CENSORED) & (duration < self.horizon),
            status == COMPETING,
        )


def durations(table: SourceTable, column: str) -> np.ndarray:
    remedy = "Give the time from the prediction to the event or the end of follow-up."
    is_date = np.full(len(table), table.frame[column].dtype.kind == "M")
    columns.refuse(table, column, is_date, f"this is a date, and no duration. {remedy}")
    values = columns.finite_numbers(table, column)
    columns.refuse(table, column, values < 0, f"the duration is negative. {remedy}")
    return values


@dataclass(frozen=True, eq=False)
class _Coder:
    """Turns a column into the codes of a `Covariate`. Blanks and rare categories get the last code."""

    card: Card
    name: str
    is_ordered: bool
    marks: np.ndarray  # the edges of a number's bins, or the hashes of the categories

    @classmethod
    def of(cls, card: Card, name: str, table: SourceTable, *, is_group: bool) -> Self:
        values = table.frame[name]
        is_coded = is_group and values.nunique() <= MAX_CODED_GROUPS
        if name == card.columns.time or (values.dtype.kind in "iufM" and not is_coded):
            numbers = _numbers(card, name, table)
            return cls(card, name, True, np.unique(quantile_edges(numbers[np.isfinite(numbers)], MAX_BINS, "lower")))
        hashes, counts = np.unique(columns.hash_identifiers(values), return_counts=True)
        common = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts >= MIN_STRATUM_ROWS), MAX_BINS)]
        return cls(card, name, False, hashes[common])

    @property
    def size(self) -> int:
        return len(self.marks) + 1 + self.is_ordered

    def __call__(self, table: SourceTable) -> np.ndarray:
        if self.is_ordered:
            numbers = _numbers(self.card, self.name, table)
            return np.searchsorted(self.marks, numbers) + np.isnan(numbers)
        return pd.Index(self.marks).get_indexer(columns.hash_identifiers(table.frame[self.name])) % self.size


def _numbers(card: Card, name: str, table: SourceTable) -> np.ndarray:
    values = as_times(table, name, card.columns.time_format) if name == card.columns.time else table.frame[name]
    if values.dtype.kind == "M":
        return (values - pd.Timestamp(0, tz=values.dt.tz)).dt.total_seconds().to_numpy()
    return parse_numbers(values)[0]


@dataclass(frozen=True, eq=False)
class _Strata:
    splits: list[StratumSplit]
    coders: Mapping[int, _Coder]  # of the covariates that the splits use

    def __len__(self) -> int:
        return len(self.splits) + 1

    def __call__(self, table: SourceTable) -> np.ndarray:
        return strata_of(self.splits, {index: coder(table) for index, coder in self.coders.items()}, len(table))


@dataclass(frozen=True, eq=False)
class Censoring:
    """One set's censoring: a reverse Kaplan-Meier curve in each stratum within which no column seems to affect it."""

    read: FollowUpReader
    strata: _Strata
    curves: CensoringCurves
    is_followed: np.ndarray  # by stratum: whether its outcomes at the horizon can be estimated
    is_rounded: bool

    @classmethod
    def of(cls, card: Card, read: FollowUpReader, table: Partitions, features: list[str]) -> Self:
        strata, is_rounded = _find_strata(card, read, table.sample, features), table.sample.is_part

        def count(part: SourceTable) -> tuple[CensoringCurves, np.ndarray]:
            cases, weight = read(part), columns.weights(part, card.columns.weight)
            kept = ~np.isnan(cases.actual)
            time, stratum = on_grid(cases.duration, read.horizon, is_rounded)[kept], strata(part)[kept]
            weight = np.ones(len(time)) if weight is None else weight[kept]
            curves = CensoringCurves.of(time, cases.is_censored[kept], weight, stratum, len(strata))
            return curves, np.bincount(stratum, (cases.duration[kept] >= read.horizon) & (weight > 0), len(strata))

        curves, reaching = table.fold(count)
        uncensored = curves.at(read.horizon)
        return cls(read, strata, curves, is_estimable(reaching, uncensored) | (len(strata) == 1), is_rounded)

    @property
    def columns(self) -> list[str]:
        """The columns on which censoring was found to depend."""
        return [coder.name for coder in self.strata.coders.values()]

    def attach(self, table: SourceTable) -> SourceTable:
        """Return the table with each row's censoring weight, and whether its stratum is followed to the horizon."""
        cases, stratum = self.read(table), self.strata(table)
        uncensored = self.curves.before(on_grid(cases.duration, self.read.horizon, self.is_rounded), stratum)
        is_followed, is_blank = self.is_followed[stratum], np.isnan(cases.actual)
        weight = np.where(is_blank, 1, NEGLIGIBLE_WEIGHT)
        np.divide(1, uncensored, out=weight, where=is_followed & ~cases.is_censored & ~is_blank & (uncensored > 0))
        return table.with_derived(censoring_weight=weight, is_followed=is_followed)


def on_grid(duration: np.ndarray, horizon: float, is_rounded: bool) -> np.ndarray:
    """Return durations on a fine grid, if asked. One that ends before the horizon still does."""
    if not is_rounded:
        return duration
    return np.where(duration < horizon, (np.floor(duration / horizon * TIME_STEPS) + 0.5) / TIME_STEPS, 1) * horizon


def _find_strata(card: Card, read: FollowUpReader, table: SourceTable, features: list[str]) -> _Strata:
    """Search the groups, the time, the features and the stored predictions for differences in censoring.

    Only groups and the time may set apart cases that are not followed to the horizon. A feature or a prediction that
    did so could be a leak of the duration, and would then hide itself.
    """
    named = card.columns
    if named.repeat in table.frame:  # repeats of a case would make chance look clear
        table = table.take(np.flatnonzero(pd.factorize(table.frame[named.repeat])[0] == 0))
    cases = read(table)
    design = [*named.grouped_by, *(each.by for each in card.requirements), named.time, card.decision.treatment]
    names = [name for name in dict.fromkeys([*design, *features, *named.stored]) if name and name in table.frame]
    if not cases.is_censored.any():
        return _Strata([], {})
    kept = ~np.isnan(cases.actual)
    coders = [_Coder.of(card, name, table, is_group=name in design) for name in names]
    covariates = [Covariate(each(table)[kept], each.size, each.is_ordered, each.name in design) for each in coders]
    splits = censoring_splits(cases.duration[kept], cases.is_censored[kept], read.horizon, covariates)
    return _Strata(splits, {split.covariate: coders[split.covariate] for split in splits})

"""What is compared: whole sets, or stretches of time that may run across them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from auditor.analysis.registry import NotAssessed
from auditor.analysis.scored_sets import is_scored
from auditor.stats.merging import add
from auditor.stats.metric import Metric, Term
from auditor.stats.sums import Sums
from auditor.study.dataset import Dataset
from auditor.study.rows import WHOLE, Rows, Split, View
from auditor.study.study import Study

Codes = Callable[[Rows], np.ndarray]
PAIRS = (("train", "test"), ("test", "monitoring"))


@dataclass(frozen=True, eq=False)
class Periods:
    """Puts each row of some sets into one of `size` periods, or into none (-1)."""

    size: int
    codes: Mapping[Dataset, Codes]

    @classmethod
    def whole(cls, dataset: Dataset, chosen: Callable[[Rows], np.ndarray] | None = None) -> "Periods":
        """One period, of all the rows or of the marked ones."""
        return cls(1, {dataset: WHOLE.codes if chosen is None else lambda rows: chosen(rows) - 1})

    def merged(self, into: np.ndarray) -> "Periods":
        """`into` gives each period's new number, or -1."""
        table = np.append(into, -1).astype(np.intp)

        def recode(codes: Codes) -> Codes:
            return lambda rows: table[codes(rows)]

        return Periods(int(table.max()) + 1, {dataset: recode(codes) for dataset, codes in self.codes.items()})

    def only(self, chosen: np.ndarray) -> "Periods":
        """The marked periods, as one."""
        return self.merged(chosen - 1)

    def cut(self, first_after: int) -> tuple["Periods", "Periods"]:
        is_after = np.arange(self.size) >= first_after
        return self.only(~is_after), self.only(is_after)

    def among(self, split: Split, group: int) -> "Periods":
        def narrowed(codes: Codes) -> Codes:
            return lambda rows: np.where(split.codes(rows) == group, codes(rows), -1)

        return Periods(self.size, {dataset: narrowed(codes) for dataset, codes in self.codes.items()})

    def tally(self, wanted: Iterable[Metric | Term], by: Split = WHOLE, view: View | None = None) -> Sums:
        """A group for each period and each group of `by`, in that order."""
        wanted, size = list(wanted), self.size * by.size

        def split(codes: Codes) -> Split:
            """The rows that are in no period form one more group, which is dropped."""
            if codes is WHOLE.codes:
                return Split(size + 1, by.codes)
            return Split(size + 1, lambda rows: np.where((at := codes(rows)) < 0, size, at * by.size + by.codes(rows)))

        tallies = (dataset.tally(wanted, split(codes), view) for dataset, codes in self.codes.items())
        return reduce(add, tallies).only(slice(size))


def arrived(dataset: Dataset) -> Dataset:
    """A monitoring set with the rows whose outcomes are still to come, since their inputs are known."""
    return dataset.as_read if dataset.role == "monitoring" else dataset


def pairs(study: Study) -> list[tuple[Dataset, Dataset]]:
    return [(study.sets[first], study.sets[second]) for first, second in PAIRS if {first, second} <= set(study.sets)]


def scored_monitoring(study: Study) -> Dataset:
    if "monitoring" not in study.sets:
        raise NotAssessed("There is no later data. Give `data.monitoring`.")
    found = study.sets["monitoring"]
    if not found.has_predictions:
        raise NotAssessed("The monitoring set has no predictions. Add them to `data.monitoring`.")
    if not is_scored(found):
        raise NotAssessed("The model fails on rows of `data.monitoring`. Look there for new categories and blanks.")
    return found


def predicted(study: Study, dataset: Dataset, chosen: Callable[[Rows], Any] = lambda rows: True) -> Periods:
    """Every chosen row that has a prediction, with or without its outcome."""
    signal, source = study.task.signal, arrived(dataset) if is_scored(arrived(dataset)) else dataset
    return Periods.whole(source, lambda rows: np.isfinite(signal(rows.cases)) & chosen(rows))

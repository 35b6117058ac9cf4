"""Counts and measures the rows that a leak touches: copies, shared entities, or an overlap in time."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from auditor.analysis import needs
from auditor.analysis.banding import marked
from auditor.analysis.contrasts import contrast
from auditor.sections.leakage.results import Effect, Overlap
from auditor.stats.merging import Distinct
from auditor.study.dataset import Dataset
from auditor.study.privacy import people_in
from auditor.study.rows import Rows
from auditor.study.study import Study

Pair = tuple[str, str]  # the roles of a set, and of one that came before it
Marker = Callable[[Rows], np.ndarray]  # true for the rows that a fault touches

PAIRS = (("test", "train"), ("test", "validation"), ("validation", "train"))


def nothing(rows: Rows) -> np.ndarray:
    return np.zeros(len(rows), bool)


def any_of(markers: Sequence[Marker]) -> Marker:
    return lambda rows: np.logical_or.reduce([nothing(rows), *(marks(rows) for marks in markers)])


def pairs_with(study: Study, *columns: str) -> list[Pair]:
    """The pairs of sets that both have these columns."""
    have = {role for role, dataset in study.sets.items() if set(columns) <= set(dataset.columns)}
    if not (pairs := [pair for pair in PAIRS if set(pair) <= have]):
        needs.dataset(study, "train", *columns)  # raises, and says what is missing
    return pairs


def count(dataset: Dataset, marks: Marker) -> int:
    return dataset.fold(lambda rows: int(marks(rows).sum()))


def overlap(study: Study, role: str, against: str, marks: Marker) -> Overlap:
    rows = count(study.sets[role], marks)
    worth = effect(study, marks) if rows and role == "test" else None
    return Overlap(dataset=role, against=against, rows=rows, total=len(study.sets[role]), effect=worth)


def effect(study: Study, marks: Marker) -> Effect | None:
    """The headline metric with the marked test rows set apart. None where either side is too small to show."""
    if (metric := study.headline) is None:
        return None
    split = marked(_whole_units(study.test, marks) if study.task.needs_whole_units else marks)
    sums, fewest = study.test.tally([metric], split), study.card.privacy.min_group
    if people_in(study.test, split, sums.rows, fewest).min() < fewest:
        return None
    found = contrast(metric, sums.measure(metric)[1], sums.measure(metric)[0])
    return Effect(affected=found.first, others=found.second, gain=found.gain, p_value=found.p_value)


def _whole_units(dataset: Dataset, marks: Marker) -> Marker:
    touched = dataset.fold(lambda rows: Distinct.of(rows.unit[marks(rows)]))
    return lambda rows: touched.holds(rows.unit)


def workpaper(study: Study, markers: Mapping[Pair, Marker]) -> Callable[[], pd.DataFrame]:
    def parts(role: str, against: str, marks: Marker) -> list[pd.DataFrame]:
        return study.sets[role].fold(lambda rows: [rows.workpaper(marks(rows), overlaps_with=against)])

    return lambda: pd.concat([part for pair, marks in markers.items() for part in parts(*pair, marks) if len(part)])

"""What the checks of duplicates, entities and time share: measuring an overlap, grading it and describing it."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.banding import restrict_split, split_by_mask
from auditor.analysis.measures import contrast, is_significant
from auditor.card.data import SET_NAMES
from auditor.record.record import Record
from auditor.record.rows import SEVERITIES, Severity
from auditor.sections.leakage.results import LeakEffect, Overlap
from auditor.sections.leakage.thresholds import HIGH_OVERLAP, MATERIAL_GAIN
from auditor.stats.merging import Distinct
from auditor.study.dataset import Dataset
from auditor.study.privacy import people_in
from auditor.study.rows import Rows
from auditor.study.study import Study

RolePair = tuple[str, str]  # the roles of a later and an earlier set
RowMask = Callable[[Rows], np.ndarray]  # true for the rows that a leak affects
T = TypeVar("T", bound=Overlap)

ROLE_PAIRS = (("test", "train"), ("test", "validation"), ("validation", "train"))


def empty_mask(rows: Rows) -> np.ndarray:
    return np.zeros(len(rows), bool)


def union_of(masks: Sequence[RowMask]) -> RowMask:
    return lambda rows: np.logical_or.reduce([empty_mask(rows), *(mask(rows) for mask in masks)])


def role_pairs(study: Study, *columns: str) -> list[RolePair]:
    """Return the pairs of sets that both have these columns, or raise NotAssessed if there is none."""
    have = {role for role, dataset in study.sets.items() if set(columns) <= set(dataset.columns)}
    across_folds = [("test", "train")] if study.folds and "test" in have else []  # "train" is then the other folds
    if not (pairs := across_folds + [pair for pair in ROLE_PAIRS if set(pair) <= have]):
        needs.dataset(study, "train", *columns)  # raises, and says what is missing
    return pairs


def count(dataset: Dataset, mask: RowMask) -> int:
    return dataset.fold(lambda rows: int(mask(rows).sum()))


def measure(study: Study, role: str, against: str, mask: RowMask) -> Overlap:
    """Count the masked rows of a set and, for the test set, measure their effect."""
    rows = count(study.sets[role], mask)
    leak_effect = effect(study, mask) if rows and role == "test" else None
    return Overlap(dataset=role, against=against, rows=rows, total=len(study.sets[role]), effect=leak_effect)


def effect(study: Study, mask: RowMask, within: RowMask | None = None) -> LeakEffect | None:
    """Return the headline metric on the masked test rows and on the rest `within`; None if either is too small."""
    if (metric := study.headline) is None:
        return None
    split = split_by_mask(_whole_units(study.test, mask) if study.task.needs_whole_units else mask)
    split = restrict_split(split, within) if within else split
    sums, min_group = study.test.tally([metric], split), study.card.privacy.min_group
    if people_in(study.test, split, sums.rows, min_group).min() < min_group:
        return None
    found = contrast(metric, sums.measure(metric)[1], sums.measure(metric)[0])
    return LeakEffect(affected=found.first, others=found.second, gain=found.gain, p_value=found.p_value)


def _whole_units(dataset: Dataset, mask: RowMask) -> RowMask:
    """Extend a mask to every row of the units, such as queries, that it touches."""
    affected = dataset.fold(lambda rows: Distinct.of(rows.unit[mask(rows)]))
    return lambda rows: affected.holds(rows.unit)


def workpaper(study: Study, masks: Mapping[RolePair, RowMask]) -> Callable[[], pd.DataFrame]:
    """Return a function that collects the overlapping rows of every pair of sets."""

    def parts(role: str, against: str, mask: RowMask) -> list[pd.DataFrame]:
        return study.sets[role].fold(lambda rows: [rows.workpaper(mask(rows), overlaps_with=against)])

    return lambda: pd.concat([part for pair, mask in masks.items() for part in parts(*pair, mask) if len(part)])


def severity(overlap: Overlap, limit: float) -> Severity:
    """Grade an overlap. Only one between the training and the test set can be high."""
    share = overlap.rows / overlap.total
    if share <= limit or overlap.dataset != "test":
        return "low"
    if overlap.against != "train":
        return "medium"
    gain = overlap.effect.gain if overlap.effect and is_significant(overlap.effect.p_value) else None
    return "high" if (gain is not None and gain > MATERIAL_GAIN) or share >= HIGH_OVERLAP else "medium"


def most_severe(overlaps: Sequence[T], grade: Callable[[T], Severity]) -> T | None:
    """Return the non-empty overlap with the highest severity. A check reports that one for all pairs of sets."""
    return min((each for each in overlaps if each.rows), key=lambda each: SEVERITIES.index(grade(each)), default=None)


def is_between_folds(overlap: Overlap, record: Record) -> bool:
    return record.study.cross_validation is not None and overlap.against == "train"


def describe_share(overlap: Overlap, record: Record) -> str:
    """Return the subject of a sentence, such as "160 of the 4,000 test cases (4%)"."""
    whole = record.cases(overlap.total, SET_NAMES[overlap.dataset])
    if overlap.rows == overlap.total:
        return f"All {whole}"
    return f"{overlap.rows:,} of the {whole} ({wording.percent(overlap.rows / overlap.total)})"


def describe_effect(found: LeakEffect | None, record: Record) -> str:
    """Return a sentence with the headline metric without the affected rows, or "" if it is unknown."""
    overall = record.measure(record.study.headline)
    if found is None or found.others.value is None or record.study.headline is None:
        return ""
    whole = f", against {wording.point(overall)} with them" if overall else ""
    return f" Without them the {record.label(record.study.headline)} is {wording.estimate(found.others)}{whole}."


def describe_extent(overlaps: Sequence[Overlap], worst: Overlap, record: Record) -> str:
    """Return sentences on the effect of the worst overlap, and on the overlaps of other sets."""
    others = [
        f"{record.cases(each.rows, SET_NAMES[each.dataset])} against the {SET_NAMES[each.against]} set"
        for each in overlaps
        if each.rows and each is not worst
    ]
    return describe_effect(worst.effect, record) + (f" The same holds for {wording.listed(others)}." if others else "")

"""What the checks of copied rows, shared entities and periods have in common."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analyses.design.contrasts import contrast
from auditor.analyses.judging import is_evident
from auditor.analyses.registry import NotAssessed
from auditor.card.data import SET_NAMES
from auditor.record.record import Record
from auditor.record.rows import SEVERITIES, Severity
from auditor.record.sections.design import Effect, Overlap
from auditor.study.dataset import Dataset
from auditor.study.privacy import people_in
from auditor.study.rows import Rows, Split
from auditor.study.study import Study

Marker = Callable[[Rows], np.ndarray]  # true for the rows that a fault touches
T = TypeVar("T", bound=Overlap)

PAIRS = (("test", "train"), ("test", "validation"), ("validation", "train"))  # a set, and one that came before it
WIDESPREAD = 0.1  # a fault that touches this share of the test set is high, whatever it is worth
MATERIAL = 0.02


def nothing(rows: Rows) -> np.ndarray:
    return np.zeros(len(rows), bool)


def any_of(markers: Sequence[Marker]) -> Marker:
    return lambda rows: np.logical_or.reduce([nothing(rows), *(marks(rows) for marks in markers)])


def pairs_with(study: Study, *columns: str) -> list[tuple[str, str]]:
    """The pairs of sets that both have these columns."""
    have = {role for role, dataset in study.sets.items() if set(columns) <= set(dataset.columns)}
    if pairs := [pair for pair in PAIRS if set(pair) <= have]:
        return pairs
    if "train" not in study.sets:
        raise NotAssessed("There is no train set. Give `data.train`.")
    absent = [f"'{name}'" for name in columns if name not in study.sets["train"].columns]
    raise NotAssessed(f"The train set has no column {wording.listed(absent, last='or')}. Add it to `data.train`.")


def count(dataset: Dataset, marks: Marker) -> int:
    return dataset.fold(lambda rows: int(marks(rows).sum()))


def counted(study: Study, role: str, against: str, marks: Marker) -> dict[str, Any]:
    """The fields of an `Overlap`."""
    rows = count(study.sets[role], marks)
    worth = effect(study, marks) if rows and role == "test" else None
    return {"dataset": role, "against": against, "rows": rows, "total": len(study.sets[role]), "effect": worth}


def effect(study: Study, marks: Marker) -> Effect | None:
    """The headline metric with the marked test rows set apart. None where either side is too small to show."""
    if (metric := study.headline) is None:
        return None
    split = Split(2, _whole_units(marks) if study.task.needs_whole_units else lambda rows: marks(rows).astype(np.intp))
    sums, fewest = study.test.tally([metric], split), study.card.privacy.min_group
    if people_in(study.test, split, sums.rows, fewest).min() < fewest:
        return None
    found = contrast(metric, sums.measure(metric)[1], sums.measure(metric)[0])
    return Effect(affected=found.first, others=found.second, gain=found.gain, p_value=found.p_value)


def _whole_units(marks: Marker) -> Callable[[Rows], np.ndarray]:
    return lambda rows: np.isin(rows.unit, rows.unit[marks(rows)]).astype(np.intp)


def workpapers(study: Study, code: str, marked: Sequence[tuple[Overlap, Marker]]) -> dict[str, Callable]:
    def gather() -> pd.DataFrame:
        return pd.concat([part for overlap, marks in touched for part in _rows(study, overlap, marks)])

    touched = [(overlap, marks) for overlap, marks in marked if overlap.rows]
    return {code: gather} if touched else {}


def _rows(study: Study, overlap: Overlap, marks: Marker) -> list[pd.DataFrame]:
    return study.sets[overlap.dataset].fold(lambda rows: [rows.workpaper(marks(rows), overlaps_with=overlap.against)])


def severity(overlap: Overlap, limit: float) -> Severity:
    """Only rows that the model was fitted on, and then tested on, can make the test result unreliable."""
    share = overlap.rows / overlap.total
    if share <= limit:
        return "low"
    if (overlap.dataset, overlap.against) != PAIRS[0]:
        return "medium"
    worth = overlap.effect
    flatters = worth is not None and is_evident(worth.p_value) and (worth.gain or 0) > MATERIAL
    return "high" if flatters or share >= WIDESPREAD else "medium"


def gravest(overlaps: Sequence[T], grade: Callable[[T], Severity]) -> T | None:
    """One cause makes one finding, so one pair of sets speaks for all."""
    return min((each for each in overlaps if each.rows), key=lambda each: SEVERITIES.index(grade(each)), default=None)


def share_of(overlap: Overlap, record: Record) -> str:
    """160 of the 4,000 test cases (4%)"""
    share = wording.percent(overlap.rows / overlap.total)
    return f"{overlap.rows:,} of the {overlap.total:,} {SET_NAMES[overlap.dataset]} {record.terms.cases} ({share})"


def worth(found: Effect | None, record: Record) -> str:
    """A sentence that says what the affected rows add, or nothing."""
    overall = record.measure(record.study.headline)
    if found is None or found.others.value is None or record.study.headline is None:
        return ""
    whole = f", against {wording.point(overall)} with them" if overall else ""
    return f" Without them the {record.label(record.study.headline)} is {wording.estimate(found.others)}{whole}."


def elsewhere(overlaps: Sequence[Overlap], told: Overlap, record: Record) -> str:
    others = [
        f"{each.rows:,} {SET_NAMES[each.dataset]} {record.terms.cases} against the {SET_NAMES[each.against]} set"
        for each in overlaps
        if each.rows and each is not told
    ]
    return f" The same holds for {wording.listed(others)}." if others else ""

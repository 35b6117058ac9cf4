"""How the checks of copies, entities and periods grade an overlap, and put it into words."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from auditor import wording
from auditor.analysis.judging import is_evident
from auditor.card.data import SET_NAMES
from auditor.record.record import Record
from auditor.record.rows import SEVERITIES, Severity
from auditor.sections.leakage.results import Effect, Overlap

T = TypeVar("T", bound=Overlap)

WIDESPREAD = 0.1  # a fault that touches this share of the test set is high, whatever it is worth
MATERIAL = 0.02  # a gain in the headline metric


def severity(overlap: Overlap, limit: float) -> Severity:
    """Only rows that the model was fitted on, and then tested on, can make the test result unreliable."""
    share = overlap.rows / overlap.total
    if share <= limit or overlap.dataset != "test":
        return "low"
    if overlap.against != "train":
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


def extent(overlaps: Sequence[Overlap], told: Overlap, record: Record) -> str:
    """What the overlap that is told is worth, and which other sets have one."""
    others = [
        f"{each.rows:,} {SET_NAMES[each.dataset]} {record.terms.cases} against the {SET_NAMES[each.against]} set"
        for each in overlaps
        if each.rows and each is not told
    ]
    return worth(told.effect, record) + (f" The same holds for {wording.listed(others)}." if others else "")

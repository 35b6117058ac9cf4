"""Matches the findings, or the questions, of two audits by their subject."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from auditor.record.record import Record
from auditor.record.rows import Finding, Question, Subject
from auditor.record.tags import Tag

FindingOrQuestion = Finding | Question
RANGE = re.compile(r"\b(to|over|under|below|above|least|most|than)\b|[<>≤≥]")


def matched(old: Sequence[FindingOrQuestion], new: Sequence[FindingOrQuestion], record: Record) -> dict[int, int]:
    """Map the index of each new item to that of its match among the old. Exact matches are assigned first."""
    earlier: dict[int, int] = {}
    free = dict(enumerate(old))
    tests: tuple[Callable[[FindingOrQuestion, FindingOrQuestion], bool], ...] = (
        _is_same,
        partial(_is_similar, record=record),
    )
    for test in tests:
        for at, now in enumerate(new):
            candidates = (place for place, was in free.items() if was.code == now.code and test(was, now))
            if at not in earlier and (place := next(candidates, None)) is not None:
                earlier[at] = place
                del free[place]
    return earlier


def _is_same(was: FindingOrQuestion, now: FindingOrQuestion) -> bool:
    return (was.about, set(was.columns), was.group) == (now.about, set(now.columns), now.group)


def _is_similar(was: FindingOrQuestion, now: FindingOrQuestion | Subject, record: Record) -> bool:
    """Return whether two subjects differ only in some columns, a requirement's worst group, or a range's bounds."""
    if (was.columns or now.columns) and not set(was.columns) & set(now.columns):
        return False
    if was.code in record.codes_tagged(Tag.REQUIREMENT):
        return was.about == now.about
    return _subject(was) == _subject(now)


def overlaps(was: FindingOrQuestion, now: FindingOrQuestion | Subject, record: Record) -> bool:
    """Return whether two may be about the same fault: their columns intersect and their groups do not conflict."""
    if _is_similar(was, now, record):
        return True
    shares_columns = not (was.columns and now.columns) or bool(set(was.columns) & set(now.columns))
    return shares_columns and all(now.group.get(column, value) == value for column, value in was.group.items())


def _subject(raised: FindingOrQuestion | Subject) -> list[str]:
    parts = [raised.about, *(f"{column} {value}" for column, value in sorted(raised.group.items()))]
    return [_mask_bounds(part) for part in parts]


def _mask_bounds(text: str) -> str:
    """Mask the numbers in a range, as in "age over #". A bare number is a category, and is kept."""
    return re.sub(r"(?<!\w)[-−]?\d[\d.,]*", "#", text) if RANGE.search(text) else text

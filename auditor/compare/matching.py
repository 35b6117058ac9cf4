"""Matches the findings, or the questions, of two audits by what they are about."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from auditor.record.record import Record
from auditor.record.rows import Finding, Question, Subject
from auditor.record.tags import Tag

Raised = Finding | Question
RANGE = re.compile(r"\b(to|over|under|below|above|least|most|than)\b|[<>≤≥]")


def matched(old: Sequence[Raised], new: Sequence[Raised], record: Record) -> dict[int, int]:
    """Return the place of each new one's earlier self. Exact matches have the first claim."""
    earlier: dict[int, int] = {}
    free = dict(enumerate(old))
    tests: tuple[Callable[[Raised, Raised], bool], ...] = (_is_same, partial(is_akin, record=record))
    for test in tests:
        for at, now in enumerate(new):
            twins = (place for place, was in free.items() if was.code == now.code and test(was, now))
            if at not in earlier and (place := next(twins, None)) is not None:
                earlier[at] = place
                del free[place]
    return earlier


def _is_same(was: Raised, now: Raised) -> bool:
    return (was.about, set(was.columns), was.group) == (now.about, set(now.columns), now.group)


def is_akin(was: Raised, now: Raised | Subject, record: Record) -> bool:
    """With a column more or fewer, with another worst group, or with a border or a limit moved."""
    if (was.columns or now.columns) and not set(was.columns) & set(now.columns):
        return False
    if was.code in record.codes_tagged(Tag.REQUIREMENT):
        return was.about == now.about
    return _subject(was) == _subject(now)


def overlaps(was: Raised, now: Raised | Subject, record: Record) -> bool:
    """Whether two may be about the same fault, however each names it."""
    if is_akin(was, now, record):
        return True
    shares_columns = not (was.columns and now.columns) or bool(set(was.columns) & set(now.columns))
    return shares_columns and all(now.group.get(column, value) == value for column, value in was.group.items())


def _subject(raised: Raised | Subject) -> list[str]:
    parts = [raised.about, *(f"{column} {value}" for column, value in sorted(raised.group.items()))]
    return [_without_borders(part) for part in parts]


def _without_borders(text: str) -> str:
    """A range is known by its shape, such as "age over #"; a bare number is a category, and stays."""
    return re.sub(r"(?<!\w)[-−]?\d[\d.,]*", "#", text) if RANGE.search(text) else text

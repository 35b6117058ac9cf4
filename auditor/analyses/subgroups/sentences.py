"""Sentences that the findings about groups share."""

from auditor import wording
from auditor.record.base import Group

WITHHELD = "Its figures are withheld, since they would give away a small group beside it."


def only_there(explains: list[Group]) -> str:
    wider = wording.listed((f"for {wording.group(group)}" for group in explains), most=3)
    return f" It accounts for the gap that is seen {wider}." if explains else ""


def and_others(count: int) -> str:
    return f" Such a gap is also seen in {wording.counted(count, 'more group')}." if count else ""

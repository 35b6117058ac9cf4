"""What the findings about groups share: their severity, and some sentences."""

from collections.abc import Sequence

from auditor import wording
from auditor.record.base import Group
from auditor.record.rows import Severity
from auditor.sections.subgroups.results import Gap, Miscalibrated

LONGEST_TITLE = 99
WITHHELD = "Its figures are withheld, since they would give away a small group beside it."


def severity_of(found: Gap | Miscalibrated, limit: float) -> Severity:
    """High where the whole interval is past the limit, so that the group is shown to be materially worse served."""
    if isinstance(found, Miscalibrated) and found.favoured:
        return "medium"
    return "high" if found.least_size is not None and found.least_size >= limit else "medium"


def where(group: Group) -> str:
    """where sex is “female” and area is “town”"""
    return "where " + wording.listed(f"{wording.spaced(column)} is “{value}”" for column, value in group.items())


def title(start: str, group: Group, *endings: str) -> str:
    """Return the fullest title that fits in a line: with a shorter ending, and then without the columns' names."""
    titles = [f"{start} {whom}{ending}" for whom in (where(group), f"for {name_of(group)}") for ending in endings]
    return next((each for each in titles if len(each) <= LONGEST_TITLE), titles[-1])


def name_of(group: Group) -> str:
    return f"“{', '.join(group.values())}”" if group else "the others"


def overlap(found: Gap | Miscalibrated, every: Sequence[Gap | Miscalibrated]) -> str:
    """Say which other group's gap this one accounts for, or which accounts for this one."""
    if causes := [each.group for each in every if found.group in each.explains]:
        return f"Most of the gap comes from the cases {where(max(causes, key=len))}, but it falls on this group too."
    explained = wording.listed(map(where, found.explains), most=3)
    return f"It accounts for most of the gap {explained}." if explained else ""


def and_others(count: int) -> str:
    return f"Such a gap is also seen in {wording.counted(count, 'more group')}." if count else ""


def breaks(criterion: str | None) -> str:
    return f"This breaks {str(criterion).replace('_', ' ')}, the fairness criterion that the card declares."

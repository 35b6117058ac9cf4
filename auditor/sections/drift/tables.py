"""Orders the columns by how much their shift matters."""

from dataclasses import dataclass

from auditor.record.base import Interval
from auditor.record.record import Record
from auditor.sections.drift.results import NOTABLE_PSI, ColumnShift, InputShifts


@dataclass(frozen=True)
class Ranked:
    name: str
    shifts: list[ColumnShift | None]  # one for each pair of sets
    reliance: Interval | None  # how much worse the headline gets without it

    @property
    def excess(self) -> float:
        return max(shift.excess for shift in self.shifts if shift)

    def is_past(self, limit: float) -> bool:
        return any(shift and shift.is_past(limit) for shift in self.shifts)

    @property
    def moved(self) -> bool:
        return self.is_past(NOTABLE_PSI)


def ranked(record: Record) -> list[Ranked]:
    """Those that moved come first, by how much the model relies on them. The others follow by the size of the shift."""
    importance = record.sections.explanations.importance
    reliance = {each.name: each.loss for each in importance.features} if importance else {}
    by_name = [{column.name: column for column in pair.columns} for pair in record.sections.drift.inputs]
    names = dict.fromkeys(name for pair in by_name for name in pair)

    def place(column: Ranked) -> tuple[bool, float, float]:
        relied_on = max(column.reliance.value or 0, 0) if column.moved and column.reliance else 0
        return not column.moved, -relied_on, -column.excess

    return sorted((Ranked(name, [pair.get(name) for pair in by_name], reliance.get(name)) for name in names), key=place)


def are_still(columns: list[Ranked]) -> bool:
    """Whether even the upper end of every interval is a slight shift."""
    ends = [shift.psi.high for column in columns for shift in column.shifts if shift]
    return all(end is not None and end < NOTABLE_PSI for end in ends)


def movements(record: Record, columns: list[Ranked]) -> list[tuple[Ranked, InputShifts, ColumnShift]]:
    """Each shift that is worth a line of words."""
    return [
        (column, pair, shift)
        for column in columns
        for pair, shift in zip(record.sections.drift.inputs, column.shifts, strict=True)
        if shift and (shift.is_past(NOTABLE_PSI) or shift.is_patchy)
    ]

"""Pairs the rating grades of two audits."""

from auditor.record.changes import GradeChange
from auditor.record.record import Record


def grade_changes(old: Record, new: Record) -> list[GradeChange]:
    """Return each grade of either test set, in the later audit's order. Bands of a score move, and are not paired."""
    was, now = old.sections.calibration.grades, new.sections.calibration.grades
    if not (was and now and was.column and now.column):
        return []
    before, after = ({grade.label: grade for grade in each.grades} for each in (was, now))
    return [GradeChange(label=label, old=before.get(label), new=after.get(label)) for label in after | before]

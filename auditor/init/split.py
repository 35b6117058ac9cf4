"""Notices a column that says which set each row of one table belongs to."""

from dataclasses import dataclass

import pandas as pd

from auditor.init.evidence import holds_numbers, is_called
from auditor.inputs.values import as_labels

MARKS = {
    "train": r"train|training|dev|development|in sample",
    "validation": r"val|valid|validate|validation",
    "test": r"test|testing|hold ?out|out of sample",
}


@dataclass(frozen=True)
class Split:
    column: str
    marks: dict[str, list[str]]  # by role

    def rows(self, table: pd.DataFrame, role: str) -> pd.DataFrame:
        return table[as_labels(table[self.column]).isin(self.marks[role])].drop(columns=self.column)


def find_split(table: pd.DataFrame) -> Split | None:
    """Audited as one set, its training rows would flatter the model. Without a test set, the validation set is one."""
    for name, values in table.items():
        if holds_numbers(values) or not 1 < values.nunique() <= len(MARKS):
            continue
        labels = list(as_labels(values).categories)
        marks = {role: found for role in MARKS if (found := [each for each in labels if is_called(each, MARKS[role])])}
        if len(marks) > 1 and sum(map(len, marks.values())) == len(labels):
            if "test" not in marks:
                marks["test"] = marks.pop("validation")
            return Split(str(name), marks)
    return None

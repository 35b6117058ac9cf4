"""A column that behaves like the time, where the card names none."""

import pandas as pd

from auditor import wording
from auditor.analysis.registry import Evidence, NotApplicable, analysis, check
from auditor.errors import InputError
from auditor.inputs.values import as_times
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.leakage.results import UndeclaredColumn, UndeclaredColumns
from auditor.sections.leakage.thresholds import MIN_OVERLAP_TO_REPORT
from auditor.sections.leakage.undeclared_entity import SCREENING_ROWS, columns_without_role, holds_dates
from auditor.study.identifiers import words_of
from auditor.study.rows import Rows
from auditor.study.study import Study

TIME_WORDS = {"year", "date", "day", "week", "month", "period", "time", "timestamp"}
BIRTH_WORDS = {"birth", "born", "dob", "birthday", "birthdate"}


@analysis("design.undeclared_clocks", "Columns that behave like a clock")
def undeclared_times(study: Study) -> Evidence[UndeclaredColumns]:
    if study.card.columns.time or study.card.deployment.future is False:
        raise NotApplicable("The card names the time, or says that it does not matter.")
    columns = [name for name in columns_without_role(study) if not words_of(name) & BIRTH_WORDS]
    train, test, suspects = study.sets["train"].sample(SCREENING_ROWS), study.test.sample(SCREENING_ROWS), []
    for name in columns:
        earlier, later = _times(train, name), _times(test, name)
        if earlier is not None and later is not None and earlier.dtype.kind == later.dtype.kind:
            suspects.append(UndeclaredColumn(column=name, share=(later < earlier.max()).mean()))
    return Evidence(
        UndeclaredColumns(
            suspects=[each for each in suspects if each.share is not None and each.share >= MIN_OVERLAP_TO_REPORT]
        )
    )


def _times(rows: Rows, column: str) -> pd.Series | None:
    """Return a column of dates, or of rising numbers that is named like a time; None for any other."""
    values = rows.frame[column]
    if values.dtype.kind in "iuf":
        return values if words_of(column) & TIME_WORDS and values.is_monotonic_increasing else None
    try:
        return as_times(rows.table, column) if holds_dates(values) else None
    except InputError:
        return None


@check("undeclared-time", "Does the card name the time of each row?", reads=undeclared_times)
def undeclared_time(found: UndeclaredColumns, record: Record, limit: None) -> list[Finding]:
    """Points out a column of dates, or of rising periods, by which the test rows lie inside the training period.

    The finding is low, since only the card's author can say whether it is the time of the prediction.
    """
    if not found.suspects:
        return []
    worst = found.suspects[0]
    return [
        Finding(
            severity="low",
            title=f"By “{worst.column}”, the split ignores time",
            message=f"{wording.capital(wording.percent(worst.share))} of test {record.terms.cases} are earlier than "
            "the last training row. If this is when predictions are made, the test does not show how the model ages.",
            advice="If it is, name it under `columns.time`. If time does not matter, set `deployment.future: false`.",
            columns=[each.column for each in found.suspects],
        )
    ]

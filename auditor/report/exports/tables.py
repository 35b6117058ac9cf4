"""The record's tables as CSV files."""

from collections.abc import Sequence

from auditor.output import to_csv
from auditor.record.base import Part
from auditor.record.record import Record

JOIN = " | "  # between the items of a list, and the columns of an intersection
COLUMNS = {
    "measures": "metric dataset subject group_by group at scenario value low high n count reason",
    "findings": "code severity title message advice columns group_by group about waived_until",
    "questions": "code title message answered_by columns group_by group about",
    "checks": "code section question status reason limit default_limit applies",
    "requirements": "metric group_by group at scenario min max value low high n status waived needed reason",
    "comparisons": "against metric at test difference low high p_value",
}


def files(record: Record) -> dict[str, bytes]:
    return {f"{name}.csv": to_csv(rows) for name, rows in record_tables(record).items()}


def record_tables(record: Record) -> dict[str, list[list]]:
    """Return each table's rows, the names of its columns first."""
    return {name: _table(getattr(record, name), columns.split()) for name, columns in COLUMNS.items()}


def _table(rows: Sequence[Part], columns: list[str]) -> list[list]:
    return [columns, *([cells[column] for column in columns] for cells in map(_cells, rows))]


def _cells(row: Part) -> dict[str, object]:
    cells = dict(row)
    group, waiver = cells.get("group", {}), cells.get("waiver")
    return cells | {
        "group_by": JOIN.join(group),
        "group": JOIN.join(group.values()),
        "columns": JOIN.join(cells.get("columns", [])),
        "waived_until": waiver and waiver.expires,
    }

"""What checks share when they weigh the numbers in a record."""

from auditor import wording
from auditor.record.record import Record
from auditor.stats.significance import ALPHA


def is_evident(p_value: float | None) -> bool:
    return p_value is not None and p_value < ALPHA


def size_needed(record: Record, rows: float) -> str:
    """Describe a sample size: in cases or, where whole queries or series are resampled, as a multiple of those."""
    if not record.traits.has_exchangeable_rows:
        return f"{wording.about(max(rows / record.study.sets['test'].rows, 2))} times as many {record.study.unit}"
    return f"{wording.about(rows)} {record.terms.cases}"

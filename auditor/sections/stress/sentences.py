"""What the checks of this section say alike."""

from auditor.analysis.judging import size_needed
from auditor.record.record import Record

TO_HALVE_AN_INTERVAL = 4  # times the cases


def in_doubt(record: Record, measured: int, needed: int | None = None) -> str:
    """Where only a sample is measured, the reader must not expect a larger test set to help."""
    size = size_needed(record, needed or TO_HALVE_AN_INTERVAL * measured)
    is_sample = measured < record.study.sets["test"].rows
    but = f", but the stress tests read a sample of {measured:,} rows" if is_sample else ""
    return f"can be neither shown nor ruled out. About {size} {'would' if needed else 'may'} settle it{but}."

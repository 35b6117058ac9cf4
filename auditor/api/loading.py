"""Opens stored audits, of this release or an earlier one."""

from pathlib import Path

from auditor.record.record import Record
from auditor.record.storage import load_record


def open_record(path: Path) -> Record:
    return migrated(load_record(path))


def migrated(record: Record) -> Record:
    """Add the checks' own declarations, which audits of 0.2.0 did not store."""
    if all("tags" in check.model_fields_set for check in record.checks):
        return record
    from auditor.sections.catalogue import CHECKS  # slow to import

    declared = {rule.code: rule.declarations for rule in CHECKS}
    return record.replace(checks=[check.model_copy(update=declared.get(check.code)) for check in record.checks])

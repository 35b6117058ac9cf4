"""The chapter on what changed since the audit that was given with `--against`."""

from auditor.compare.conclusion import with_leaks
from auditor.record.record import Record
from auditor.report.chapter import Chapter
from auditor.report.diff.outline import outline, pieces, shown
from auditor.wording import day


def compose(record: Record) -> Chapter | None:
    if record.changes is None:
        return None
    changes = with_leaks(record.changes, record)
    lead = f"Compared with {changes.old.title}, audited on {day(changes.old.created)}. {changes.conclusion.text}"
    return Chapter(changes.conclusion.headline, lead, values=outline(changes) | {"shown": shown, "pieces": pieces})

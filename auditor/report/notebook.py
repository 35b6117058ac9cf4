"""What an audit or a diff shows in a notebook: an HTML summary, and single figures."""

from auditor.record.changes import Changes
from auditor.record.record import Record
from auditor.report.diff.outline import outline, title
from auditor.report.overview import overview
from auditor.report.templating import environment


def audit_summary(record: Record) -> str:
    return environment().get_template("notebook/audit.html").render(overview(record))


def diff_summary(changes: Changes) -> str:
    return environment().get_template("notebook/diff.html").render(outline(changes), title=title(changes))

"""What the documents of a diff, the dossier's chapter and the terminal pick from it."""

from typing import Any, NamedTuple

from auditor.record.changes import Changes, FindingChange, MeasureChange, Version, key_rows, leading
from auditor.record.rows import SEVERITIES
from auditor.wording import listed

MOST_KEY_ROWS = 5


class FindingRow(NamedTuple):
    state: str
    look: str
    finding: FindingChange


def title(changes: Changes) -> str:
    """Readmission risk, 1 to 2"""
    old, new = changes.old, changes.new
    if old.name != new.name:
        return f"{old.title} to {new.title}"
    if old.version and new.version and old.version != new.version:
        return f"{new.name}, version {old.version} to {new.version}"
    return f"{new.title}, two audits"


def history_names(versions: list[Version]) -> list[str]:
    """Short, and each its own."""
    for names in ([each.version or "" for each in versions], [each.created.isoformat() for each in versions]):
        if all(names) and len(set(names)) == len(names):
            return names
    return [f"Audit {place}" for place in range(1, len(versions) + 1)]


def main_rows(changes: Changes) -> list[MeasureChange]:
    """The headline measure, what got worse, the other key measures, and what got better."""
    keys = key_rows(changes.measures, changes.key_metrics)[:MOST_KEY_ROWS]
    worse, better = (leading(changes.measures, changes.key_metrics, change) for change in ("worse", "better"))
    return list({id(row): row for row in (*keys[:1], *worse, *keys, *better)}.values())


def reading(row: MeasureChange) -> tuple[str, str]:
    """The look and the words of a row's verdict."""
    if row.material:
        return row.change, f"Materially {row.change}"
    if row.difference is None:
        return "neutral", "Not compared"
    words = {"unclear": "Unclear" if row.difference else "The same", "changed": "Changed"}
    return "neutral", words.get(row.change, f"{row.change.capitalize()}, not material")


def finding_rows(changes: Changes) -> list[FindingRow]:
    """What is serious and new or hidden comes first, and good news last."""
    found = changes.findings
    rows = [FindingRow("Not resolved", "bad", each) for each in found.unresolved]
    rows += [FindingRow("New", "bad", each) for each in found.new]
    for each in found.changed:
        is_worse = SEVERITIES.index(each.severity) < SEVERITIES.index(each.old_severity or each.severity)
        rows.append(FindingRow(f"Was {each.old_severity}", "bad" if is_worse else "caution", each))
    rows += [FindingRow("Resolved", "good", each) for each in found.resolved]
    rows += [FindingRow("Remaining", "caution", each) for each in found.remaining if not each.old_severity]
    return sorted(rows, key=lambda row: row.finding.severity == "low")


def comparability(changes: Changes) -> str:
    cases, differing = changes.terms.cases, [each.name for each in changes.conditions[1:] if not each.same]
    if changes.paired:
        text = f"Both audits tested the same {changes.new.test.rows:,} {cases}, so differences are paired."
    else:
        sizes = f"{changes.old.test.rows:,} before and {changes.new.test.rows:,} now"
        text = f"The tested {cases} could not be paired ({sizes}). {changes.conditions[0].effect}"
    return text + (f" They differ in the {listed(differing)}." if differing else " Their settings are the same.")


def outline(changes: Changes) -> dict[str, Any]:
    """The variables that the templates of a diff share."""
    return {
        "changes": changes,
        "diff_level": f"{100 * changes.confidence:g}%",
        "main_rows": main_rows(changes),
        "finding_rows": finding_rows(changes),
        "goalposts": [*(each.text for each in changes.loosened), *changes.policy],
        "comparability": comparability(changes),
        "reading": reading,
    }

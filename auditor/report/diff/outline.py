"""What the documents of a diff, the dossier's chapter and the terminal pick from it."""

from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

from auditor.compare.conclusion import was_flattered
from auditor.compare.leading import each_once, key_rows, leading
from auditor.record.changes import Changes, FindingChange, MeasureChange, QuestionChange, Version
from auditor.wording import exact_percent, listed

FLATTERED = " “Was flattered” marks such a change from a result that leaks had lifted."
MOST_KEY_ROWS = 5
MOST_SCENARIOS = 1  # before the key measures


class FindingRow(NamedTuple):
    state: str
    look: str
    finding: FindingChange


class QuestionRow(NamedTuple):
    state: str
    look: str
    question: QuestionChange


class VerdictRow(NamedTuple):
    when: str
    look: str
    status: str
    headline: str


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
    stressed = [] if was_flattered(changes) else [row for row in worse if row.scenario is not None]
    worse = [row for row in worse if row.scenario is None]
    better = [row for row in better if row.scenario is None] or better
    return each_once([*keys[:1], *worse, *stressed[:MOST_SCENARIOS], *keys, *stressed, *better])


def reading(row: MeasureChange, flattered: bool) -> tuple[str, str]:
    """The look and the words of a row's verdict."""
    if flattered and row.is_loss and not row.group:
        return "caution", "Was flattered"
    if row.material:
        return row.change, f"Materially {row.change}"
    if row.difference is None:
        return "neutral", "Not compared"
    if row.change == "unclear":
        return "neutral", "Unclear" if row.difference else "The same"
    if row.p_value is None or row.change == "changed":
        return "neutral", row.change.capitalize()
    return "neutral", f"{'Slightly' if row.is_sure else 'Possibly'} {row.change}"


def finding_rows(changes: Changes) -> list[FindingRow]:
    """What is serious and hidden or new comes first."""
    found = changes.findings
    rows = [FindingRow("Not resolved", "bad", each) for each in found.unresolved]
    rows += [FindingRow(*(("New, waived", "caution") if each.waiver else ("New", "bad")), each) for each in found.new]
    rows += [FindingRow("Resolved", "good", each) for each in found.resolved]
    rows += [FindingRow(*_state(each), each) for each in found.raised_again]
    return sorted(rows, key=lambda row: (row.finding.severity == "low", row.look != "bad", row.state == "Remaining"))


def question_rows(changes: Changes) -> list[QuestionRow]:
    asked = changes.questions
    states = (
        ("New", "caution", asked.new),
        ("Remaining", "caution", asked.remaining),
        ("Answered", "good", asked.answered),
    )
    return [QuestionRow(state, look, each) for state, look, own in states for each in own]


def verdict_rows(changes: Changes) -> list[VerdictRow]:
    """Each audit's own conclusion, as it was stored. There are no rows if neither stored one."""
    stored = {"Before": changes.old.conclusion, "Now": changes.new.conclusion}
    return [
        VerdictRow(when, each.tone, each.status.capitalize(), each.headline)
        if each
        else VerdictRow(when, "neutral", "Not stored", "That audit was filed before conclusions were stored")
        for when, each in stored.items()
        if any(stored.values())
    ]


def _state(remaining: FindingChange) -> tuple[str, str]:
    if remaining.waiver:
        return "Waived", "caution"
    if remaining.was_waived:
        return "Waiver ended", "bad"
    if remaining.old_severity:
        return f"Was {remaining.old_severity}", "bad" if remaining.has_risen else "caution"
    return "Remaining", "caution"


def goalposts(changes: Changes) -> list[tuple[str, str]]:
    """Each with its kind. Loosenings and changes of policy take turns, so that a short list shows both."""
    both = ([("Loosened", each.text) for each in changes.loosened], [("Policy", text) for text in changes.policy])
    return [each for pair in zip_longest(*both) for each in pair if each]


def comparability(changes: Changes) -> str:
    cases, differing = changes.terms.cases, [each.name for each in changes.conditions[1:] if not each.same]
    if changes.paired:
        text = f"Both audits tested the same {changes.new.test.rows:,} {cases}, so differences are paired."
    else:
        text = f"The two tests could not be matched case by case. {changes.conditions[0].effect}"
    return text + (f" The audits differ in the {listed(differing)}." if differing else " The settings are the same.")


def outline(changes: Changes) -> dict[str, Any]:
    """The variables that the templates of a diff share."""
    flattered = was_flattered(changes)
    return {
        "changes": changes,
        "diff_level": exact_percent(changes.confidence),
        "main_rows": main_rows(changes),
        "finding_rows": finding_rows(changes),
        "question_rows": question_rows(changes),
        "verdict_rows": verdict_rows(changes),
        "goalposts": goalposts(changes),
        "comparability": comparability(changes),
        "was_flattered": flattered,
        "flattered_note": FLATTERED if flattered else "",
        "reading": partial(reading, flattered=flattered),
    }

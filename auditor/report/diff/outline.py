"""Selects, labels and formats the changes that a diff's documents, the dossier's chapter and the terminal show."""

import re
from collections import Counter
from difflib import SequenceMatcher
from functools import partial
from itertools import zip_longest
from typing import Any, Literal, NamedTuple

from auditor import wording
from auditor.compare.conclusion import key_rows, main_changes, unique_rows, was_flattered
from auditor.record.changes import Changes, FindingChange, KeyChange, MeasureChange, QuestionChange, Version
from auditor.record.facts import Terms
from auditor.report.chapter import TITLES
from auditor.report.diff.candidates import candidate_table, leading
from auditor.report.phrases import SETS, shortened
from auditor.wording import exact_percent, listed

FLATTERED_NOTE = " “Was flattered” marks such a change from a result that leaks had lifted."
MOST_KEY_ROWS = 5
MOST_SCENARIOS = 1  # rows of scenarios that come before the key measures
LONGEST_VALUE = 300
LEAST_PROSE = 4  # words
MOST_WORDS = 2000  # compared at most, since the time is quadratic
CONTEXT = 8  # unchanged words that are kept on each side of a change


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
    """Return a title such as "Readmission risk, version 1 to 2"."""
    old, new = changes.old, changes.new
    if old.name != new.name:
        return f"{old.title} to {new.title}"
    if old.version and new.version and old.version != new.version:
        return f"{new.name}, version {old.version} to {new.version}"
    return f"{new.title}, two audits"


def history_names(versions: list[Version]) -> list[str]:
    """Return a unique short name for each audit: its version, else its date, else its number."""
    for names in ([each.version or "" for each in versions], [each.created.isoformat() for each in versions]):
        if all(names) and len(set(names)) == len(names):
            return names
    return [f"Audit {place}" for place in range(1, len(versions) + 1)]


def main_rows(changes: Changes) -> list[MeasureChange]:
    """Return the headline measure, the losses, the other key measures and the gains, in that order."""
    keys = key_rows(changes.measures, changes.key_metrics)[:MOST_KEY_ROWS]
    worse, better = (main_changes(changes.measures, changes.key_metrics, change) for change in ("worse", "better"))
    stressed = [] if was_flattered(changes) else [row for row in worse if row.scenario is not None]
    worse = [row for row in worse if row.scenario is None]
    better = [row for row in better if row.scenario is None] or better
    return unique_rows([*keys[:1], *worse, *stressed[:MOST_SCENARIOS], *keys, *stressed, *better])


def reading(row: MeasureChange, flattered: bool) -> tuple[str, str]:
    """Return the style and the label of a change's verdict."""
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
    """Return the findings with their state, the new and unresolved serious ones first."""
    found = changes.findings
    rows = [FindingRow("Not resolved", "bad", each) for each in found.unresolved]
    rows += [FindingRow(*(("New, waived", "caution") if each.waiver else ("New", "bad")), each) for each in found.new]
    rows += [FindingRow("Resolved", "good", each) for each in found.resolved]
    rows += [FindingRow(*_remaining_state(each), each) for each in found.raised_again]
    return sorted(rows, key=lambda row: (row.finding.severity == "low", row.look != "bad", row.state == "Remaining"))


def question_rows(changes: Changes) -> list[QuestionRow]:
    asked = changes.questions
    states = (
        ("New", "caution", asked.new),
        ("Remaining", "caution", [each for each in asked.remaining if not each.note]),
        ("Not answered", "caution", [each for each in asked.remaining if each.note]),
        ("Answered", "good", asked.answered),
    )
    return [QuestionRow(state, look, each) for state, look, own in states for each in own]


def verdict_rows(changes: Changes) -> list[VerdictRow]:
    """Return each audit's stored conclusion, or no rows if neither stored one."""
    stored = {"Before": changes.old.conclusion, "Now": changes.new.conclusion}
    return [
        VerdictRow(when, each.tone, each.status.capitalize(), each.headline)
        if each
        else VerdictRow(when, "neutral", "Not stored", "That audit was filed before conclusions were stored")
        for when, each in stored.items()
        if any(stored.values())
    ]


def _remaining_state(remaining: FindingChange) -> tuple[str, str]:
    """Return the label and the style of a finding that both audits raised."""
    if remaining.waiver:
        return "Waived", "caution"
    if remaining.was_waived:
        return "Waiver ended", "bad"
    if remaining.old_severity:
        return f"Was {remaining.old_severity}", "bad" if remaining.has_risen else "caution"
    return "Remaining", "caution"


def goalposts(changes: Changes) -> list[tuple[str, str]]:
    """Return the kind and text of each loosening and policy change, interleaved so that a short list shows both."""
    both = ([("Loosened", each.text) for each in changes.loosened], [("Policy", text) for text in changes.policy])
    return [each for pair in zip_longest(*both) for each in pair if each]


def comparability(changes: Changes) -> str:
    """Describe whether the audits are paired, and which of their settings differ."""
    cases, differing = changes.terms.cases, [each.name for each in changes.conditions[1:] if not each.same]
    if changes.paired:
        text = (
            f"Both audits tested the same {wording.count_of(changes.new.test.rows, cases)}, so differences are paired."
        )
    else:
        text = f"The two tests could not be matched case by case. {changes.conditions[0].effect}"
    return text + (f" The audits differ in the {listed(differing)}." if differing else " The settings are the same.")


def outline(changes: Changes) -> dict[str, Any]:
    """Return the variables that the templates of a diff share."""
    flattered = was_flattered(changes)
    return {
        "changes": changes,
        "choice": leading(changes),
        "candidate_table": candidate_table(changes),
        "diff_level": exact_percent(changes.confidence),
        "main_rows": main_rows(changes),
        "finding_rows": finding_rows(changes),
        "question_rows": question_rows(changes),
        "verdict_rows": verdict_rows(changes),
        "goalposts": goalposts(changes),
        "comparability": comparability(changes),
        "was_flattered": flattered,
        "flattered_note": FLATTERED_NOTE if flattered else "",
        "reading": partial(reading, flattered=flattered),
    }


class DiffSegment(NamedTuple):
    """A run of words in a word diff."""

    kind: Literal["same", "removed", "added"]
    text: str


def shown(value: Any) -> str:
    """Return a value of any type as short text."""
    return shortened(_as_text(value), LONGEST_VALUE)


def _as_text(value: Any) -> str:
    match value:
        case None | [] | "":
            return "none"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return wording.exact(value)
        case list():
            return ", ".join(map(_as_text, value))
        case dict():
            items = (f"{wording.spaced(name)}: {_as_text(each).rstrip('.')}" for name, each in value.items())
            return "; ".join(items) or "none"
    return str(value)


def pieces(change: KeyChange) -> list[DiffSegment]:
    """Return a word diff for prose, an item diff for lists of names, and nothing for other values."""
    old, new = change.old, change.new
    if any(len(_prose(side).split()) >= LEAST_PROSE for side in (old, new)):
        return _edits(_prose(old).split(), _prose(new).split(), " ")
    if isinstance(old, list) and isinstance(new, list):
        return _edits([*map(shown, old)], [*map(shown, new)], ", ")
    return []


def _prose(value: Any) -> str:
    """Return a text or a list of sentences as one string, and any other value as ""."""
    if isinstance(value, list) and any(" " in str(each) for each in value):
        return " ".join(f"• {each}" for each in value if isinstance(each, str))
    return value if isinstance(value, str) else ""


def _edits(old: list[str], new: list[str], separator: str) -> list[DiffSegment]:
    found = []
    was, now = old[:MOST_WORDS], new[:MOST_WORDS]
    for kind, start, end, new_start, new_end in SequenceMatcher(None, was, now, autojunk=False).get_opcodes():
        if kind != "equal":
            found += [
                DiffSegment("removed", separator.join(was[start:end])),
                DiffSegment("added", separator.join(now[new_start:new_end])),
            ]
        elif len(same := was[start:end]) > 2 * CONTEXT + 1:
            found.append(DiffSegment("same", f"{separator.join(same[:CONTEXT])} … {separator.join(same[-CONTEXT:])}"))
        else:
            found.append(DiffSegment("same", separator.join(same)))
    cut = [DiffSegment("same", "… (the rest is in diff.json)")] if max(len(old), len(new)) > MOST_WORDS else []
    return [piece for piece in found if piece.text] + cut


def facts(changes: list[KeyChange], terms: Terms) -> list[KeyChange]:
    """Return the changed facts with readable names, features as added or removed, and digests as differing files."""
    found = []
    for change in changes:
        old, new = change.old, change.new
        if change.key == "features" and isinstance(old, list) and isinstance(new, list):
            removed, added = [name for name in old if name not in new], [name for name in new if name not in old]
            found += [KeyChange(key="Features removed", old=removed, new=None)] if removed else []
            found += [KeyChange(key="Features added", old=None, new=added)] if added else []
        elif change.key.startswith("sets."):
            found.append(_set_fact(change, terms))
        elif not change.key.startswith("digests."):
            found.append(KeyChange(key=_readable_key(change.key), old=old, new=new))
    files = [each.key.removeprefix("digests.") for each in changes if each.key.startswith("digests.")]
    return found + ([KeyChange(key="Files that differ", old=None, new=[*files])] if files else [])


def key_names(changes: list[KeyChange]) -> list[str]:
    """Return the changed keys, with all the columns of a data dictionary as one."""
    return list(dict.fromkeys(shortened(re.sub(r"(?<=\.dictionary)\..*", "", each.key), 80) for each in changes))


def by_chapter(sections: list[KeyChange]) -> str:
    """Describe how many of the other stored results changed in each section."""
    counts = Counter(re.split(r"[.\[]", change.key)[0] for change in sections)
    return wording.listed((f"{count:,} in {TITLES.get(name, name).lower()}" for name, count in counts.items()), most=20)


def _set_fact(change: KeyChange, terms: Terms) -> KeyChange:
    """Return a change in a set's facts with a readable name, such as "Test set: patients"."""
    _, role, *fact = change.key.split(".", 2)
    names = {"source": "file", "rows": terms.cases, "events": terms.events, "entities": terms.entities}

    def display(value: Any) -> Any:
        if not fact and isinstance(value, dict):
            return f"{shown(value.get('rows'))} {terms.cases}"
        return wording.period(tuple(value)) if fact == ["period"] and value else value

    name = "".join(f": {names.get(each, each.replace('_', ' '))}" for each in fact)
    return KeyChange(key=f"{SETS.get(role, role)} set{name}", old=display(change.old), new=display(change.new))


def _readable_key(key: str) -> str:
    """Return a dotted key in words, such as "Model, hyperparameters, depth"."""
    return wording.capital(re.sub(r"\.(?=[^\W\d])", ", ", key).replace("[", " (").replace("]", ")"))

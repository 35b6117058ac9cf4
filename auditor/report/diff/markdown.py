"""A diff as Markdown, short enough for a pull request. All text from the records is escaped."""

from collections.abc import Iterator

from auditor.compare.conclusion import was_flattered
from auditor.record.changes import Changes
from auditor.report.diff.outline import (
    comparability,
    finding_rows,
    goalposts,
    main_rows,
    question_rows,
    reading,
    title,
    verdict_rows,
)
from auditor.report.diff.values import shown
from auditor.report.phrases import shortened
from auditor.report.prose import as_markdown
from auditor.wording import capital, estimate, exact_percent

MOST_ITEMS = 10  # of each list
LONGEST_TEXT = 900
LONGEST_VALUE = 60


def to_markdown(changes: Changes) -> str:
    blocks = [
        f"## {_escaped(title(changes))}: {_escaped(changes.conclusion.headline)}",
        f"**{_escaped(changes.document.mark)}**" if changes.document.mark else "",
        _escaped(changes.conclusion.text),
        f"**Comparable?** {_escaped(comparability(changes))}",
        _list("What each audit concluded", list(_verdicts(changes))),
        _list("Goalposts that moved", [_escaped(text) for _, text in goalposts(changes)]),
        "\n".join(_measures(changes)),
        _list("Findings", list(_findings(changes))),
        _list("Questions", list(_questions(changes))),
        _list("The card", list(_card(changes))),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _escaped(text: str, most: int = LONGEST_TEXT) -> str:
    return as_markdown(shortened(" ".join(text.split()), most))


def _list(heading: str, items: list[str]) -> str:
    more = [f"And {len(items) - MOST_ITEMS:,} more, in diff.json."] if len(items) > MOST_ITEMS else []
    return "\n".join([f"### {heading}", "", *(f"- {item}" for item in items[:MOST_ITEMS] + more)]) if items else ""


def _measures(changes: Changes) -> Iterator[str]:
    if rows := main_rows(changes):
        yield f"| Measure | Before | Now | Difference ({exact_percent(changes.confidence)} interval) | Reading |"
        yield "|:--|--:|--:|--:|:--|"
    for row in rows[:MOST_ITEMS]:
        _, words = reading(row, was_flattered(changes))
        words = f"**{words}**" if row.material else words
        difference = "none" if row.difference == 0 else estimate(row, signed=True)
        cells = [_escaped(capital(row.label) + row.where), *row.both, difference, words]
        yield f"| {' | '.join(cells)} |"
    if len(rows) > MOST_ITEMS:
        yield f"\nAnd {len(rows) - MOST_ITEMS:,} more, in diff.json."


def _findings(changes: Changes) -> Iterator[str]:
    for state, _, finding in finding_rows(changes):
        note = f". {_escaped(finding.note)}" if finding.note else ""
        yield f"**{state}** ({finding.severity}): {_escaped(finding.title)}{note}"


def _questions(changes: Changes) -> Iterator[str]:
    for state, _, question in question_rows(changes):
        yield f"**{state}**: {_escaped(question.title)} {_escaped(question.note or '')}".rstrip()


def _verdicts(changes: Changes) -> Iterator[str]:
    return (f"{row.when}: **{row.status}.** {_escaped(row.headline)}" for row in verdict_rows(changes))


def _card(changes: Changes) -> Iterator[str]:
    for change in changes.card:
        old, new = shown(change.old), shown(change.new)
        is_long = max(len(old), len(new)) > LONGEST_VALUE
        gist = "added" if not change.old else "removed" if not change.new else "changed"
        yield f"{_escaped(change.key)}: {gist if is_long else f'{_escaped(old)} → {_escaped(new)}'}"

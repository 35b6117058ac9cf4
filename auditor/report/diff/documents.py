"""Renders a diff as HTML, PDF, JSON, and Markdown that is short enough for a pull request."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from jinja2.sandbox import SandboxedEnvironment

from auditor import wording
from auditor.compare.conclusion import was_flattered
from auditor.record.changes import Changes
from auditor.report.diff import figures
from auditor.report.diff.outline import (
    by_chapter,
    comparability,
    facts,
    finding_rows,
    goalposts,
    history_names,
    key_names,
    main_rows,
    outline,
    pieces,
    question_rows,
    reading,
    shown,
    title,
    verdict_rows,
)
from auditor.report.look import look_of
from auditor.report.phrases import shortened, spelled
from auditor.report.prose import as_markdown
from auditor.report.rendered import Rendered, in_formats
from auditor.report.templating import FigureCounter, environment, template_errors
from auditor.wording import capital, estimate, exact_percent

MOST_GOALPOSTS, MOST_MEASURES = 5, 7  # rows on page one
MOST_ITEMS = 10  # of each list in Markdown
LONGEST_TEXT = 900
LONGEST_VALUE = 60


def render_diff(
    changes: Changes, formats: Collection[str], templates: Path | None = None, logo: Path | None = None
) -> Rendered:
    rendered, as_json = Rendered(), changes.model_dump_json().encode() + b"\n"
    if {"html", "pdf"} & set(formats):
        look = look_of(changes.document, templates, logo)
        with template_errors(templates):
            html = _page(changes, environment(templates, look))
        rendered = in_formats("diff", html, formats, changes.new.created, {"diff.json": as_json})
    if "md" in formats:
        rendered.files["diff.md"] = to_markdown(changes).encode()
    if "json" in formats:
        rendered.files["diff.json"] = as_json
    return rendered


def _page(changes: Changes, jinja: SandboxedEnvironment) -> str:
    return jinja.get_template("diff.html").render(
        outline(changes),
        **_page_one_rows(changes),
        headings=_headings(changes),
        created=changes.new.created,
        title=title(changes),
        figure=FigureCounter(jinja).place,
        groups_figure=figures.groups_figure(changes),
        scenarios_figure=figures.scenarios_figure(changes),
        curves_figure=figures.curves_figure(changes),
        history_figure=figures.history_figure(changes),
        history_names=history_names(changes.history.versions) if changes.history else [],
        facts=facts(changes.facts, changes.terms),
        other_results=by_chapter(changes.sections),
        key_names=key_names,
        shown=shown,
        pieces=pieces,
    )


def _page_one_rows(changes: Changes) -> dict[str, int]:
    """Return how many rows each list on page one may show, so that it always fits one page."""
    measures, findings, moved = main_rows(changes), finding_rows(changes), goalposts(changes)
    is_terse = not (
        moved or any(row.where for row in measures) or any(len(row.finding.title) >= 80 for row in findings)
    )
    room = 22 if is_terse else 14  # in rows, which take one line if terse and otherwise up to two
    if verdict_rows(changes):
        room -= 3 if is_terse else 2
    room -= (len(title(changes)) > 36) + (len(changes.conclusion.headline) > 60)
    room -= min(len(changes.conclusion.text) // 220, 3) + min(len(moved), MOST_GOALPOSTS)
    most_findings = min(len(findings), max((room + 1) // 2, room - len(measures)))
    return {
        "is_terse": is_terse,
        "most_goalposts": MOST_GOALPOSTS,
        "most_findings": most_findings,
        "most_measures": min(room - most_findings, MOST_MEASURES),
    }


def _headings(changes: Changes) -> dict[str, str]:
    return {
        "measures": _measures_heading(changes),
        "findings": _findings_heading(changes),
        "history": _history_heading(changes),
        "rest": _rest_heading(changes),
    }


def _measures_heading(changes: Changes) -> str:
    if was_flattered(changes):
        return "The measures fell back once the leaks were removed"
    material = Counter(row.change for row in changes.measures if row.is_models and row.material)
    if not material:
        return "No measure changed materially"
    worse = wording.counted(material["worse"], "measure") if material["worse"] else "No measure"
    better = wording.number(material["better"]) if material["better"] else "none"
    return f"{worse} got materially worse, and {better} better"


def _findings_heading(changes: Changes) -> str:
    if not finding_rows(changes):
        return "Neither audit has a finding"
    found = changes.findings
    new = wording.counted(len(found.new), "finding is", "findings are") if found.new else "No finding is"
    return f"{new} new, and {wording.number(len(found.resolved)) if found.resolved else 'none'} resolved"


def _history_heading(changes: Changes) -> str:
    if not (changes.history and changes.history.trends):
        return "The audits share no key measure"
    trend, count = changes.history.trends[0], spelled(len(changes.history.versions))
    first, last = wording.point(trend.values[0]), wording.point(trend.values[-1])
    return f"{wording.capital(trend.label)} went from {first} to {last} over {count} audits"


def _rest_heading(changes: Changes) -> str:
    changed = facts(changes.facts, changes.terms)
    if any(fact.key in ("Features added", "Features removed") for fact in changed):
        return "The model’s features changed"
    return "What else changed" if changed or changes.sections else "Nothing else changed"


def to_markdown(changes: Changes) -> str:
    """Return the diff as Markdown, with all text from the records escaped."""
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

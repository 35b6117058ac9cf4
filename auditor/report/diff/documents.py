"""Renders a diff as HTML, PDF, JSON, and Markdown that is short enough for a pull request."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from auditor import wording
from auditor.compare.conclusion import was_flattered
from auditor.record.changes import Changes
from auditor.report.diff import figures
from auditor.report.diff.candidates import candidate_table, leading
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
from auditor.report.rendered import Rendered, in_formats, lay_out
from auditor.report.sheet import Item, Sheet
from auditor.report.templating import FigureCounter, environment, template_errors
from auditor.wording import capital, estimate, exact_percent

MOST_MEASURES = 7  # rows on page one
MOST_ITEMS = 10  # of each list in Markdown
LONGEST_TEXT = 900
LONGEST_VALUE = 60


def render_diff(
    changes: Changes, formats: Collection[str], templates: Path | None = None, logo: Path | None = None
) -> Rendered:
    rendered, as_json = Rendered(), changes.model_dump_json().encode() + b"\n"
    if {"html", "pdf"} & set(formats):
        rendered = _document(changes, formats, templates, logo, as_json)
    if "md" in formats:
        rendered.files["diff.md"] = to_markdown(changes).encode()
    if "json" in formats:
        rendered.files["diff.json"] = as_json
    return rendered


def _document(
    changes: Changes, formats: Collection[str], templates: Path | None, logo: Path | None, as_json: bytes
) -> Rendered:
    look, whole = look_of(changes.document, templates, logo), _page_one(changes)
    with template_errors(templates):
        jinja, variables = environment(templates, look), _variables(changes)

        def render(template: str, sheet: Sheet, is_print: bool = True) -> str:
            place = FigureCounter(jinja).place
            return jinja.get_template(template).render(variables, sheet=sheet, figure=place, is_print=is_print)

        html = render("diff.html", whole, is_print=False)

    def pages() -> Any:
        return lay_out(render("diff.html", whole.fitted(partial(render, "sheet.html"))))

    return in_formats("diff", html, formats, changes.new.created, {"diff.json": as_json}, pages)


def _variables(changes: Changes) -> dict[str, Any]:
    return outline(changes) | {
        "first_page": "diff/page-one.html",
        "headings": _headings(changes),
        "created": changes.new.created,
        "title": title(changes),
        "groups_figure": figures.groups_figure(changes),
        "scenarios_figure": figures.scenarios_figure(changes),
        "curves_figure": figures.curves_figure(changes),
        "history_figure": figures.history_figure(changes),
        "history_names": history_names(changes.history.versions) if changes.history else [],
        "facts": facts(changes.facts, changes.terms),
        "other_results": by_chapter(changes.sections),
        "key_names": key_names,
        "shown": shown,
        "pieces": pieces,
    }


def _page_one(changes: Changes) -> Sheet:
    """Return page one's items. Its three lists take turns by weight, and low findings come last."""
    return Sheet.of(
        conclusion=[Item(changes.conclusion.text, 1)],
        goalposts=[Item(row, -at, "moved goalposts") for at, row in enumerate(goalposts(changes))],
        findings=[
            Item(row, -at - MOST_MEASURES * (row.finding.severity == "low"), "findings")
            for at, row in enumerate(finding_rows(changes))
        ],
        measures=[Item(row, -at, "measures") for at, row in enumerate(main_rows(changes)[:MOST_MEASURES])],
    )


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
    which = "The last two, " if leading(changes) else ""
    blocks = [
        f"## {which}{_escaped(title(changes))}: {_escaped(changes.conclusion.headline)}",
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
    table = list(_candidates(changes))
    blocks = [*table, *blocks] if leading(changes) else [*blocks, *table]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _candidates(changes: Changes) -> Iterator[str]:
    if not (changes.candidates and (table := candidate_table(changes))):
        return
    conclusion = changes.candidates.conclusion
    heads, *rows = (f"| {' | '.join(map(_escaped, cells))} |" for cells in table.cells)
    yield f"## {table.title}: {_escaped(conclusion.headline)}"
    yield _escaped(conclusion.text)
    yield "\n".join([heads, "|:--" * len(table.heads) + "|", *rows])
    yield f"**Comparable?** {_escaped(wording.paragraph(*changes.candidates.caveats, table.note), 2 * LONGEST_TEXT)}"
    yield _list("Serious findings", [f"**{_escaped(name)}**. {_escaped(line)}" for name, line in table.findings])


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

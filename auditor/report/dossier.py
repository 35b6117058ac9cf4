"""Puts the dossier together: page one, a chapter for each section with its findings, and the appendices."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from jinja2.debug import rewrite_traceback_stack
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup

from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.report import chapters
from auditor.report.appendices import appendices
from auditor.report.chapter import TITLES, Chapter
from auditor.report.charts import Figure
from auditor.report.glossary import glossary
from auditor.report.overview import overview
from auditor.report.pages import Figures, describe


@dataclass
class Written:
    """A chapter as it stands in the dossier."""

    name: str
    findings: list[tuple[int, Finding]]  # each with its number in the dossier
    heading: str = ""
    lead: str = ""
    body: Markup = field(default_factory=Markup)
    appendix: Markup = field(default_factory=Markup)
    failed: bool = False

    @property
    def title(self) -> str:
        return TITLES[self.name]


def write_dossier(record: Record, jinja: SandboxedEnvironment) -> tuple[str, list[str]]:
    """The dossier's HTML, and what could not be put in it."""
    shared, figures, problems = overview(record), Figures(jinja), list[str]()
    sections = {check.code: check.section for check in record.checks if check.section in TITLES}
    numbered = list(enumerate(record.findings, 1))
    parts, macros = [], []
    for name in TITLES:
        part = Written(name, [(n, found) for n, found in numbered if sections.get(found.code, "performance") == name])
        with _guarded(part, figures, problems):
            if chapter := compose_chapter(name, record):
                macros.append((part, _write(part, chapter, shared, figures)))
        if part.heading or part.findings or part.failed:
            part.heading = part.heading or (part.findings[0][1].title if part.findings else part.title)
            parts.append(part)
    for part, appendix in macros:  # after all chapters, so that figures are numbered as they are read
        with _guarded(part, figures, problems):
            part.appendix = Markup(appendix().strip()) if appendix else Markup()
    related = {number: _related(found, numbered) for number, found in numbered}
    has_more_requirements = len(shared["requirement_rows"]) > len(shared["leading_requirements"])
    back = appendices(record, has_more_requirements, any(part.appendix for part in parts))
    html = jinja.get_template("dossier.html").render(
        shared, parts=parts, related=related, appendices=back, glossary=partial(glossary, record)
    )
    return _with_links_settled(html), problems


def _with_links_settled(html: str) -> str:
    """A page reference may list several anchors. It goes to the first that the dossier has, or else is left out."""
    ids = set(re.findall(r' id="([^"]+)"', html))

    def settled(link: re.Match[str]) -> str:
        anchor = next((each for each in link[1].split() if each in ids), None)
        return link[0].replace(f"#{link[1]}", f"#{anchor}") if anchor else ""

    return re.sub(r'<a class="page" href="#([^"]+)">.*?</a>', settled, html)


def _related(finding: Finding, numbered: list[tuple[int, Finding]]) -> list[tuple[int, Finding]]:
    """For each related check, its finding that is most nearly about the same group and columns."""

    def likeness(entry: tuple[int, Finding]) -> int:
        return len(entry[1].group.items() & finding.group.items()) + len({*entry[1].columns} & {*finding.columns})

    of_each = [
        [(n, other) for n, other in numbered if other.code == code and other is not finding] for code in finding.related
    ]
    return [max(entries, key=likeness) for entries in of_each if entries]


def compose_chapter(name: str, record: Record) -> Chapter | None:
    module = f"{chapters.__name__}.{name}"
    return import_module(module).compose(record) if find_spec(module) else None


def _write(part: Written, chapter: Chapter, shared: dict[str, Any], figures: Figures) -> Any:
    """Fill in the chapter, and return its template's `appendix` macro if it has one."""

    def figure(which: str | Figure | None) -> Markup:
        return figures.place(chapter.figures.get(which) if isinstance(which, str) else which)

    part.heading, part.lead = chapter.heading, chapter.lead
    variables = {**shared, "chapter": chapter, "figure": figure, **chapter.values}
    page = figures.jinja.get_template(f"chapters/{part.name}.html").make_module(variables)
    part.body = Markup(page)
    return getattr(page, "appendix", None)


@contextmanager
def _guarded(part: Written, figures: Figures, problems: list[str]) -> Iterator[None]:
    """One chapter's fault must not lose the others."""
    count = figures.count
    try:
        yield
    except Exception:
        error = rewrite_traceback_stack()  # so that it names the template's own line
        figures.count, part.failed = count, True
        problems.append(f"The chapter “{part.title}” could not be drawn: {describe(error)}.")

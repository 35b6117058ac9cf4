"""Assembles the dossier: page one, a chapter for each section with its findings, and the appendices."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from jinja2.debug import rewrite_traceback_stack
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup

from auditor.record.record import Record
from auditor.record.rows import Question
from auditor.report.appendices import appendices, glossary
from auditor.report.causes import NumberedFinding, numbered, related
from auditor.report.chapter import TITLES, Chapter, composer
from auditor.report.charts import Figure
from auditor.report.exhibits import Exhibit, custom_exhibits
from auditor.report.overview import overview
from auditor.report.templating import FigureCounter, describe_error


@dataclass
class RenderedChapter:
    """A rendered chapter with its findings and questions."""

    name: str
    findings: list[NumberedFinding]
    questions: list[tuple[int, Question]]
    heading: str = ""
    lead: str = ""
    body: Markup = field(default_factory=Markup)
    appendix: Markup = field(default_factory=Markup)
    failed: bool = False

    @property
    def title(self) -> str:
        return TITLES[self.name]


def write_dossier(record: Record, jinja: SandboxedEnvironment) -> tuple[str, list[str]]:
    """Return the dossier's HTML, and a message for each chapter that could not be rendered."""
    shared, figures, problems = overview(record), FigureCounter(jinja), list[str]()
    sections = {check.code: check.section for check in record.checks if check.section in TITLES}
    entries, parts, macros = numbered(record.findings), [], []
    for name in TITLES:
        part = RenderedChapter(
            name,
            [each for each in entries if sections.get(each.finding.code, "performance") == name],
            [each for each in enumerate(record.questions, 1) if sections.get(each[1].code, "performance") == name],
        )
        with _catching_errors(part, figures, problems):
            if chapter := compose_chapter(name, record):
                macros.append((part, _render_chapter(part, chapter, shared, figures)))
            for exhibit in (*(chapter.exhibits if chapter else ()), *custom_exhibits(record, name)):
                part.body += _exhibit(exhibit, figures)
        if part.heading or part.body or part.findings or part.questions or part.failed:
            part.heading = part.heading or (part.findings[0].finding.title if part.findings else part.title)
            parts.append(part)
    for part, appendix in macros:  # after all chapters, so that figures are numbered as they are read
        with _catching_errors(part, figures, problems):
            part.appendix = Markup(appendix().strip()) if appendix else Markup()
    related_by_number = {number: related(finding, entries) for number, finding in entries}
    has_more_requirements = len(shared["requirement_rows"]) > len(shared["leading_requirements"])
    back_matter = appendices(record, has_more_requirements, any(part.appendix for part in parts))
    html = jinja.get_template("dossier.html").render(
        shared, parts=parts, related=related_by_number, appendices=back_matter, glossary=partial(glossary, record)
    )
    return _resolve_page_links(html), problems


def _resolve_page_links(html: str) -> str:
    """Point each page reference at the first of its anchors that exists, and drop it if none does."""
    ids = set(re.findall(r' id="([^"]+)"', html))

    def resolve(link: re.Match[str]) -> str:
        anchor = next((each for each in link[1].split() if each in ids), None)
        return link[0].replace(f"#{link[1]}", f"#{anchor}") if anchor else ""

    return re.sub(r'<a class="page" href="#([^"]+)">.*?</a>', resolve, html)


def compose_chapter(name: str, record: Record) -> Chapter | None:
    return composer(name).compose(record)


def _render_chapter(
    part: RenderedChapter, chapter: Chapter, shared: dict[str, Any], figures: FigureCounter
) -> Callable[[], str] | None:
    """Render the chapter into `part`, and return its template's `appendix` macro if it has one."""

    def figure(which: str | Figure | None) -> Markup:
        return figures.place(chapter.figures.get(which) if isinstance(which, str) else which)

    part.heading, part.lead = chapter.heading, chapter.lead
    variables = {**shared, "chapter": chapter, "figure": figure, **chapter.values}
    page = figures.jinja.get_template(f"chapters/{part.name}.html").make_module(variables)
    part.body = Markup(page)
    return getattr(page, "appendix", None)


def _exhibit(exhibit: Exhibit, figures: FigureCounter) -> Markup:
    template, columns = figures.jinja.get_template("parts/exhibit.html"), [(title, 1) for title in exhibit.columns]
    return Markup(template.render(exhibit=exhibit, columns=columns, figure=figures.place(exhibit.figure)))


@contextmanager
def _catching_errors(part: RenderedChapter, figures: FigureCounter, problems: list[str]) -> Iterator[None]:
    """Record a chapter's rendering error as a problem, so that the other chapters are still written."""
    count = figures.count
    try:
        yield
    except Exception:
        error = rewrite_traceback_stack()  # so that it names the template's own line
        figures.count, part.failed = count, True
        problems.append(f"The chapter “{part.title}” could not be drawn: {describe_error(error)}.")

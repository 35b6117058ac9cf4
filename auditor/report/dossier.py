"""Assembles the dossier: page one, a chapter for each section with its findings, and the appendices."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from html import unescape
from string import ascii_uppercase
from typing import Any

from jinja2.debug import rewrite_traceback_stack
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup

from auditor.card.declarations import Framework
from auditor.record.facts import MetricFacts
from auditor.record.record import Record
from auditor.record.rows import Question
from auditor.report.causes import NumberedFinding, numbered, related
from auditor.report.chapter import TITLES, Chapter, Exhibit, composer, custom_exhibits
from auditor.report.chapters.context import data_sheets, dictionary
from auditor.report.charts import Figure
from auditor.report.maps import ReviewItem, Term, entries, evidence_for, framework, impact_tables
from auditor.report.overview import overview
from auditor.report.prose import sentences
from auditor.report.templating import FigureCounter, describe_error
from auditor.sections.data.results import ColumnProfile
from auditor.wording import capital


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
            if chapter := composer(name).compose(record):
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


@dataclass(frozen=True)
class Appendix:
    anchor: str
    title: str
    template: str  # in `templates/parts`
    values: dict[str, Any] = field(default_factory=dict)
    letter: str = ""


def appendices(record: Record, has_more_requirements: bool, has_tables: bool) -> list[Appendix]:
    """Return the lettered appendices. The glossary comes last, since it is built from all that precedes it."""
    sheets = {"sheets": data_sheets(record), "dictionary": dictionary(record)}
    methods = [ask.asks for ask in entries("methods", ReviewItem) if evidence_for(record, ask).state == "measured"]
    chosen = [
        Appendix("checks", "The checks, and what was not assessed", "checks"),
        Appendix("requirements", "The requirements in full", "requirements") if has_more_requirements else None,
        Appendix("sheets", "Data sheets", "sheets", sheets | _column_profiles(record))
        if any(sheets.values())
        else None,
        Appendix("tables", "Further tables", "tables") if has_tables else None,
        *(_framework_appendix(record, name) for name in dict.fromkeys(record.card.appendices)),
        Appendix("methods", "Methods", "methods", {"methods": methods}),
        Appendix("provenance", "Provenance, and how to reproduce this audit", "provenance"),
        Appendix("glossary", "Glossary", "glossary"),
    ]
    return [replace(each, letter=letter) for each, letter in zip(filter(None, chosen), ascii_uppercase, strict=False)]


def _column_profiles(record: Record) -> dict[str, Any]:
    """Return the test set's profiles by column, and for each set the used columns with blanks, the emptiest first."""
    columns = record.sections.data.profiles.columns if record.sections.data.profiles else []

    def with_blanks(role: str) -> list[ColumnProfile]:
        blank = [each for each in columns if each.roles and role in each.sets and each.sets[role].missing]
        return sorted(blank, key=lambda each: -each.sets[role].missing)

    return {
        "test_columns": {each.name: each for each in columns if "test" in each.sets},
        "blank_columns": {role: with_blanks(role) for role in record.study.sets},
    }


def _framework_appendix(record: Record, name: Framework) -> Appendix:
    """Return the appendix that maps a regulatory framework's clauses to the evidence."""
    mapped = framework(name)
    clauses = [evidence_for(record, clause) for clause in mapped.clauses]
    tables = {(*each.columns, each.rate): each for clause in mapped.clauses for each in impact_tables(record, clause)}
    values = {"framework": mapped, "clauses": clauses, "impact_tables": list(tables.values())}
    return Appendix(name, mapped.title, "framework", values)


def glossary(record: Record, html: str) -> list[tuple[str, str]]:
    """Return the technical terms that occur in `html` with their meanings, in alphabetical order."""
    text = unescape(re.sub(r"<[^>]*>", " ", html))
    measured = {row.metric for row in record.measures}
    metrics = [_metric_term(each) for each in record.metrics.values() if each.name in measured]
    used = {
        capital(each.term): capital(each.meaning)
        for each in [*entries("glossary", Term), *metrics]
        if re.search(rf"\b(?:{each.pattern or re.escape(each.term) + 's?(?![a-z])'})", text, re.IGNORECASE)
    }
    return sorted(used.items(), key=lambda entry: entry[0].casefold())


def _metric_term(metric: MetricFacts) -> Term:
    """Return a metric's entry. Macro averages drop their last sentence, which the entry for "macro" covers."""
    meaning = " ".join(sentences(metric.meaning)[:-1]) if metric.label.startswith("macro ") else ""
    return Term(term=metric.label, meaning=meaning or metric.meaning)

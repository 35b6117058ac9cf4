"""Assembles the dossier: page one, a chapter for each section with its findings, and the appendices."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from html import unescape
from string import ascii_uppercase
from typing import Any

from jinja2.debug import rewrite_traceback_stack
from jinja2.sandbox import SandboxedEnvironment

from auditor.card.declarations import Framework
from auditor.record.facts import MetricFacts
from auditor.record.record import Record
from auditor.record.tags import Tag
from auditor.report.causes import numbered, related
from auditor.report.chapter import TITLES, composer, custom_exhibits
from auditor.report.chapter_body import RenderedChapter
from auditor.report.chapters.context import data_sheets, dictionary
from auditor.report.chapters.review import follow_ups, placed_comments
from auditor.report.maps import ReviewItem, Term, entries, evidence_for, framework, impact_tables
from auditor.report.overview import overview
from auditor.report.page_one import page_one
from auditor.report.periodic import periodic_review
from auditor.report.prose import sentences
from auditor.report.rendered import lay_out
from auditor.report.sheet import Sheet
from auditor.report.templating import FigureCounter, describe_error
from auditor.sections.data.results import ColumnProfile
from auditor.wording import capital, lower_first

THREATS = "threats"  # composed like a chapter, and shown as an appendix
ID, PAGE_LINK = re.compile(r' id="([^"]+)"'), re.compile(r'<a class="page" href="#([^"]+)">.*?</a>')


class Dossier:
    """A record's chapters, rendered once, from which the markup for a screen and for print is put together."""

    def __init__(self, record: Record, jinja: SandboxedEnvironment) -> None:
        self.record, self.jinja, self.shared = record, jinja, overview(record)
        self.problems: list[str] = []  # a message for each chapter that could not be rendered
        figures = FigureCounter(jinja)
        self.parts = [part for name in TITLES if not (part := self._chapter(name, figures)).is_empty]
        self.periodic = self._periodic(figures)
        self.sheet = page_one(self.shared, self.parts, self.periodic.values["review"] if self.periodic else None)

    def _chapter(self, name: str, figures: FigureCounter) -> RenderedChapter:
        """Render one chapter. An error is recorded as a problem, so that the other chapters are still written."""
        record = self.record
        sections = {check.code: check.section for check in record.checks if check.section in TITLES}
        sections |= dict.fromkeys(record.codes_tagged(Tag.NEW_SITE), "sites")
        part = RenderedChapter(
            name,
            [each for each in numbered(record.findings) if sections.get(each.finding.code, "performance") == name],
            [each for each in enumerate(record.questions, 1) if sections.get(each[1].code, "performance") == name],
            [each for each in record.applicable_checks if sections.get(each.code) == name],
            figures,
        )
        count = figures.count
        try:
            if chapter := composer(name).compose(record):
                part.render(chapter, self.shared)
            part.add_exhibits(custom_exhibits(record, name))
        except Exception:
            error = rewrite_traceback_stack()  # so that it names the template's own line
            figures.count, part.failed = count, True
            self.problems.append(f"The chapter “{part.title}” could not be drawn: {describe_error(error)}.")
        if not (part.heading or part.is_empty):
            part.heading = part.findings[0].finding.title if part.findings else part.title
        return part

    def _periodic(self, figures: FigureCounter) -> "Appendix | None":
        if (review := periodic_review(self.record)) is None:
            return None
        with figures.supplementary():
            values = {"review": review, "figure": figures.place(review.figure)}
        return Appendix("periodic", "Periodic review", "periodic", values)

    def pages(self) -> Any:
        """Return the laid-out pages, the first with as much as fits."""
        return lay_out(self.html(self.sheet.fitted(self.first_page), is_print=True))

    def first_page(self, sheet: Sheet) -> str:
        """Return a document of page one alone."""
        return self.jinja.get_template("sheet.html").render(self.shared, sheet=sheet, first_page="parts/page-one.html")

    def html(self, sheet: Sheet, is_print: bool = False, is_unabridged: bool = False) -> str:
        """Return the markup. Detail is folded away in its chapter on a screen, and is in an appendix in print."""
        record, shared, entries = self.record, self.shared, numbered(self.record.findings)
        has_more_requirements = len(shared["requirement_rows"]) > len(sheet["requirements"])
        parts = [part.unabridged() for part in self.parts] if is_unabridged else self.parts
        back_matter = appendices(record, parts, has_more_requirements, is_print, self.periodic)
        chapters = [part for part in parts if part.name != THREATS]
        names = {part.name: f"chapter\xa0{number}" for number, part in enumerate(chapters, 1)}
        names |= {each.anchor: f"appendix\xa0{each.letter}" for each in back_matter}
        html = self.jinja.get_template("dossier.html").render(
            shared,
            sheet=sheet,
            is_print=is_print,
            parts=chapters,
            related={number: related(finding, entries) for number, finding in entries},
            leads={
                other.number: cause.evidence.number
                for cause in shared["causes"]
                for other in cause.sequels
                if other is not cause.evidence
            },
            follow_ups=follow_ups(record),
            comments_on=placed_comments(record, [part.name for part in chapters]),
            appendices=back_matter,
            letters={each.anchor: each.letter for each in back_matter},
            glossary=partial(glossary, record),
        )
        return _resolve_page_links(html, names)


def _resolve_page_links(html: str, names: Mapping[str, str]) -> str:
    """Point each page reference at the first of its anchors that exists, and drop it if none does.

    In the chapters and appendices, which `names` names by id, it gives the chapter in place of the page:
    a page that cites page numbers has to be laid out again.
    """
    pieces = re.split(r'(?=<section id="([^"]+)")', html)
    sections = list(zip(["", *pieces[1::2]], pieces[::2], strict=True))
    places = {anchor: names.get(name, "page one") for name, text in sections for anchor in ID.findall(text)}

    def resolve(link: re.Match[str], is_by_name: bool) -> str:
        if not (anchor := next((each for each in link[1].split() if each in places), None)):
            return ""
        if is_by_name:
            return f'<a href="#{anchor}">{places[anchor]}</a>'
        return link[0].replace(f"#{link[1]}", f"#{anchor}")

    return "".join(PAGE_LINK.sub(partial(resolve, is_by_name=name in names), text) for name, text in sections)


@dataclass(frozen=True)
class Appendix:
    anchor: str
    title: str
    template: str  # in `templates/parts`
    values: dict[str, Any] = field(default_factory=dict)
    letter: str = ""


def appendices(
    record: Record,
    parts: Sequence[RenderedChapter],
    has_more_requirements: bool,
    is_print: bool,
    periodic: Appendix | None = None,
) -> list[Appendix]:
    """Return the lettered appendices. The glossary comes last, since it is built from all that precedes it."""
    sheets = {"sheets": data_sheets(record), "dictionary": dictionary(record)}
    methods = [ask.asks for ask in entries("methods", ReviewItem) if evidence_for(record, ask).state == "measured"]
    details = [each for part in parts if is_print and part.name != THREATS for each in part.details]
    unprinted = [lower_first(each.title) for each in details if not each.printed]
    chosen = [
        periodic,
        Appendix("checks", "The checks, and what was not assessed", "checks"),
        Appendix("requirements", "The requirements in full", "requirements") if has_more_requirements else None,
        Appendix("sheets", "Data sheets", "sheets", sheets | _column_profiles(record))
        if any(sheets.values())
        else None,
        Appendix("tables", "Further evidence", "tables", {"unprinted": unprinted}) if details else None,
        Appendix(THREATS, TITLES[THREATS], "threats", {"parts": [part for part in parts if part.name == THREATS]}),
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
    text = unescape(re.sub(r"<[^>]*>", " ", html)).lower()
    measured = {row.metric for row in record.measures}
    metrics = [_metric_term(each) for each in record.metrics.values() if each.name in measured]
    used = {
        capital(each.term): capital(each.meaning)
        for each in [*entries("glossary", Term), *metrics]
        if _occurs(each, text)
    }
    return sorted(used.items(), key=lambda entry: entry[0].casefold())


def _occurs(term: Term, text: str) -> bool:
    """Return whether a lower-case text has the term. A plain search comes first, since it is far quicker."""
    if (start := 0 if term.pattern else text.find(term.term.lower())) < 0:
        return False
    pattern = term.pattern or re.escape(term.term) + "s?(?![a-z])"
    return bool(re.compile(rf"\b(?:{pattern})", re.IGNORECASE).search(text, start))


def _metric_term(metric: MetricFacts) -> Term:
    """Return a metric's entry. Macro averages drop their last sentence, which the entry for "macro" covers."""
    meaning = " ".join(sentences(metric.meaning)[:-1]) if metric.label.startswith("macro ") else ""
    return Term(term=metric.label, meaning=meaning or metric.meaning)

"""Chooses the dossier's appendices, and prepares their template variables and the glossary."""

import re
from dataclasses import dataclass, field, replace
from html import unescape
from string import ascii_uppercase
from typing import Any

from auditor.card.declarations import Framework
from auditor.record.facts import MetricFacts
from auditor.record.record import Record
from auditor.report.declarations import data_sheets, dictionary
from auditor.report.maps import ReviewItem, Term, entries, framework
from auditor.report.prose import sentences
from auditor.report.review_items import evidence_for, impact_tables
from auditor.sections.data.results import ColumnProfile
from auditor.wording import capital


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

"""The appendices that a dossier has, and what their templates are given."""

from dataclasses import dataclass, field, replace
from string import ascii_uppercase
from typing import Any

from auditor.card.declarations import Framework
from auditor.record.record import Record
from auditor.report.declared import data_sheets, dictionary
from auditor.report.maps import Ask, entries, framework
from auditor.report.support import impact_tables, support


@dataclass(frozen=True)
class Appendix:
    anchor: str
    title: str
    template: str  # in `templates/parts`
    values: dict[str, Any] = field(default_factory=dict)
    letter: str = ""


def appendices(record: Record, has_more_requirements: bool, has_tables: bool) -> list[Appendix]:
    """The glossary comes last, since it is made from all that precedes it."""
    sheets = {"sheets": data_sheets(record), "dictionary": dictionary(record)}
    methods = [ask.asks for ask in entries("methods", Ask) if support(record, ask).state == "measured"]
    chosen = [
        Appendix("checks", "The checks, and what was not assessed", "checks"),
        Appendix("requirements", "The requirements in full", "requirements") if has_more_requirements else None,
        Appendix("sheets", "Data sheets", "sheets", sheets) if any(sheets.values()) else None,
        Appendix("tables", "Further tables", "tables") if has_tables else None,
        *(_mapped(record, name) for name in dict.fromkeys(record.card.appendices)),
        Appendix("methods", "Methods", "methods", {"methods": methods}),
        Appendix("provenance", "Provenance, and how to reproduce this audit", "provenance"),
        Appendix("glossary", "Glossary", "glossary"),
    ]
    return [replace(each, letter=letter) for each, letter in zip(filter(None, chosen), ascii_uppercase, strict=False)]


def _mapped(record: Record, name: Framework) -> Appendix:
    mapped = framework(name)
    clauses = [support(record, clause) for clause in mapped.clauses]
    tables = {(*each.columns, each.rate): each for clause in mapped.clauses for each in impact_tables(record, clause)}
    values = {"framework": mapped, "clauses": clauses, "impact_tables": list(tables.values())}
    return Appendix(name, mapped.title, "framework", values)

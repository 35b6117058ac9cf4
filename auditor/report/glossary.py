"""The terms of art that a document uses, with their meanings."""

import re
from html import unescape

from auditor.record.facts import MetricFacts
from auditor.record.record import Record
from auditor.report.maps import Term, entries
from auditor.report.prose import sentences
from auditor.wording import capital


def glossary(record: Record, html: str) -> list[tuple[str, str]]:
    text = unescape(re.sub(r"<[^>]*>", " ", html))
    measured = {row.metric for row in record.measures}
    metrics = [_term(each) for each in record.metrics.values() if each.name in measured]
    used = {
        capital(each.term): capital(each.meaning)
        for each in [*entries("glossary", Term), *metrics]
        if re.search(rf"\b(?:{each.pattern or re.escape(each.term) + 's?(?![a-z])'})", text, re.IGNORECASE)
    }
    return sorted(used.items(), key=lambda entry: entry[0].casefold())


def _term(metric: MetricFacts) -> Term:
    """Every macro average ends on the same sentence, which the entry for “macro” says once."""
    meaning = " ".join(sentences(metric.meaning)[:-1]) if metric.label.startswith("macro ") else ""
    return Term(term=metric.label, meaning=meaning or metric.meaning)

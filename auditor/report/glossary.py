"""The terms of art that a document uses, with their meanings."""

import re
from html import unescape

from auditor.record.record import Record
from auditor.report.maps import Term, entries
from auditor.wording import capital


def glossary(record: Record, html: str) -> list[tuple[str, str]]:
    text = unescape(re.sub(r"<[^>]*>", " ", html))
    measured = {row.metric for row in record.measures}
    metrics = [Term(term=each.label, meaning=each.meaning) for each in record.metrics.values() if each.name in measured]
    used = {
        capital(each.term): capital(each.meaning)
        for each in [*entries("glossary", Term), *metrics]
        if re.search(rf"\b(?:{each.pattern or re.escape(each.term) + 's?(?![a-z])'})", text, re.IGNORECASE)
    }
    return sorted(used.items(), key=lambda entry: entry[0].casefold())

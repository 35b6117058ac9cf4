"""What every template is given: the record, and the summaries of it that page one and the model card share."""

from collections import Counter
from functools import partial
from typing import Any

from auditor.record.record import Record
from auditor.record.rows import Measure
from auditor.report import phrases
from auditor.report.chapter import TITLES
from auditor.report.gaps import not_assessed
from auditor.report.prose import first_sentence
from auditor.report.requirements import WORST_FIRST, Requirement, requirements
from auditor.report.standing import overall
from auditor.report.summary import conclusion

MOST_REQUIREMENTS = 5  # on page one
MOST_KEY_MEASURES = 4
STATUSES = ("passed", "flagged", "inconclusive", "not_assessed", "error")


def overview(record: Record) -> dict[str, Any]:
    declared = requirements(record)
    applicable = [check for check in record.checks if check.applies]
    checks = sorted(applicable, key=lambda check: STATUSES.index(check.status))
    counts = Counter(check.status for check in checks)
    return {
        "record": record,
        "card": record.card,
        "terms": record.terms,
        "created": record.provenance.created,
        "level": phrases.level(record),
        "subject_label": partial(phrases.subject_label, record),
        "titles": TITLES,
        "purpose": first_sentence(record.card.purpose or ""),
        "tested_on": phrases.tested_on(record),
        "conclusion": conclusion(record),
        "requirements": declared,
        "leading_requirements": _leading(declared),
        "key_measures": key_measures(record),
        "checks_by_section": {name: rows for name in TITLES if (rows := [c for c in checks if c.section == name])},
        "checks": applicable,
        "check_counts": counts,
        "not_assessed": not_assessed(record),
        "requirement_rows": [(requirement, result) for requirement in declared for result in requirement.results],
    }


def key_measures(record: Record) -> list[Measure]:
    metrics = dict.fromkeys([record.study.headline, *record.study.key_metrics])
    measures = [overall(record, metric) for metric in metrics]
    return [measure for measure in measures if measure and measure.value is not None][:MOST_KEY_MEASURES]


def _leading(declared: list[Requirement]) -> list[Requirement]:
    """All of them in their order or, where they are too many for page one, the worst."""
    if len(declared) <= MOST_REQUIREMENTS:
        return declared
    return sorted(declared, key=lambda requirement: WORST_FIRST.index(requirement.worst.status))[:MOST_REQUIREMENTS]

"""The model card's own template variables. It has three pages at most, so every list and text is capped."""

from collections.abc import Sequence
from typing import Any

from auditor.record.record import Record
from auditor.report.overview import overview
from auditor.report.page_one import Passage
from auditor.report.phrases import shortened
from auditor.report.prose import plain
from auditor.wording import capital, exact, listed

LIST_LINES = 7
LETTERS = 70  # per line of a list
# The declarations that have a row only if they are given. A note names those that are missing.
ROW_KEYS = (
    *("users", "context.population", "context.label", "context.decision"),
    *("owners.owner", "owners.developer", "owners.validator", "risk_tier", "assumptions", "ethics"),
    *("oversight.review", "oversight.override", "oversight.appeal"),
    *("lifecycle.monitoring", "lifecycle.rollback", "data_protection.privacy"),
)


def model_card_variables(record: Record) -> dict[str, Any]:
    shared, card = overview(record), record.card
    missing = [key for topic in shared["topics"] for key in topic.missing]
    return shared | {
        "task": _task(record),
        "threshold": _threshold(record),
        "people": "".join(f"{capital(role)}: {shortened(name, 50)}. " for role, name in card.owners if name),
        "assumptions": " ".join(plain(each.statement) for each in card.assumptions),
        "fitting_items": _fitting_items,
        "unsettled_checks": sum(check.status not in ("passed", "flagged") for check in record.applicable_checks),
        "missing_keys": missing,
        "missing_rows": [key for key in missing if key in ROW_KEYS],
    }


def _task(record: Record) -> str:
    study, traits = record.study, record.traits
    positive = f", where “{study.classes[-1]}” is positive" if traits.has_positive_class and study.classes else ""
    classes = f" ({listed(study.classes)})" if traits.has_output_per_class else ""
    return f"{capital(study.task)}: predicts {record.card.columns.target}{positive}{classes}"


def _threshold(record: Record) -> str:
    note = " (assumed, since the card gives none)" if record.study.threshold_assumed else ""
    return "" if record.study.threshold is None else exact(record.study.threshold) + note


def _fitting_items(entries: Sequence[str]) -> list[Passage]:
    """Return the first entries of a list as plain text, until they fill `LIST_LINES`."""
    items: list[Passage] = []
    for text in map(plain, entries):
        if sum(item.lines for item in items) < LIST_LINES:
            items.append(Passage(text, 1 if len(text) < LETTERS else 2))
    return items

"""The variables that every template gets: the record, and summaries for page one and the model card."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from typing import Any, get_args

from auditor.card.policy import SignOff
from auditor.policy.declared import lookup
from auditor.record.record import Record
from auditor.record.rows import Check, Measure, Status
from auditor.report import phrases
from auditor.report.causes import group_by_cause
from auditor.report.chapter import TITLES
from auditor.report.chapters.context import topic_summaries
from auditor.report.conclusion import conclusion
from auditor.report.page_one import Passage, plan_page_one
from auditor.report.phrases import shortened
from auditor.report.prose import first_sentence, plain
from auditor.report.requirements import requirements
from auditor.report.scope import not_assessed
from auditor.wording import capital, day, exact, listed

MOST_KEY_MEASURES = 4
SIGNERS = {"owner": "Model owner", "validator": "Independent validator"}
LIST_LINES = 7  # of a list on the model card
LETTERS = 70  # per line of a list
# The declarations that have a row on the model card only if they are given. A note names those that are missing.
ROW_KEYS = (
    *("users", "context.population", "context.label", "context.decision"),
    *("owners.owner", "owners.developer", "owners.validator", "risk_tier", "assumptions", "ethics"),
    *("oversight.review", "oversight.override", "oversight.appeal"),
    *("lifecycle.monitoring", "lifecycle.rollback", "data_protection.privacy"),
)


def overview(record: Record) -> dict[str, Any]:
    """Return the template variables by name. Users' own templates rely on these names."""
    declared = requirements(record)
    checks = sorted(record.applicable_checks, key=lambda check: get_args(Status).index(check.status))
    signed = record.policy.signed if record.policy else []
    verdict, measures = conclusion(record), key_measures(record)
    by_section = {name: rows for name in TITLES if (rows := [check for check in checks if check.section == name])}
    page_one = plan_page_one(record, verdict, declared, measures)
    return {
        "record": record,
        "card": record.card,
        "terms": record.terms,
        "created": record.provenance.created,
        "level": phrases.level(record),
        "subject_label": partial(phrases.subject_label, record),
        "purpose": first_sentence(record.card.purpose or ""),
        "tested_on": phrases.tested_on(record),
        "conclusion": verdict,
        "causes": group_by_cause(record.findings, record),
        "page_one": page_one,
        "topics": topic_summaries(record),
        "declaration": partial(lookup, record.card),
        "signed": signed,
        "signatures": _signatures(record, signed),
        "group_ranges": _group_ranges(record),
        "requirements": declared,
        "leading_requirements": page_one.requirements,
        "key_measures": measures,
        "checks_by_section": by_section,
        "section_counts": {name: Counter(check.status for check in rows) for name, rows in by_section.items()},
        "checks": record.applicable_checks,
        "notable_checks": [check for check in record.applicable_checks if _is_notable(check)],
        "check_counts": Counter(check.status for check in checks),
        "not_assessed": not_assessed(record),
        "requirement_rows": [(requirement, result) for requirement in declared for result in requirement.results],
    }


def key_measures(record: Record) -> list[Measure]:
    """Return the model's overall headline and key measures that have a value."""
    metrics = dict.fromkeys([record.study.headline, *record.study.key_metrics])
    measures = [record.measure(metric) for metric in metrics]
    return [measure for measure in measures if measure and measure.value is not None][:MOST_KEY_MEASURES]


def _is_notable(check: Check) -> bool:
    """Return whether a check gets its own row in the appendix: it ran and did not pass, or its limit was changed."""
    return check.status in ("flagged", "inconclusive", "error") or check.limit not in (None, check.default_limit)


def _signatures(record: Record, signed: list[SignOff]) -> list[tuple[str, str, str, str]]:
    """Return page one's signature lines: the latest sign-offs, and blank lines for the roles that have none."""
    latest = {each.role: each for each in sorted(signed, key=attrgetter("date"))}
    newest_first = sorted(latest.values(), key=attrgetter("date"), reverse=True)
    lines = [(each.role, each.name, capital(each.decision), day(each.date)) for each in newest_first]
    roles, owners = " ".join(latest).casefold(), record.card.owners
    blank = [(role, getattr(owners, key) or "", "", "") for key, role in SIGNERS.items() if key not in roles]
    return [*lines, *blank][: len(SIGNERS)]


def _group_ranges(record: Record) -> list[tuple[Measure, Measure]]:
    """Return the lowest and the highest group of each breakdown, on the metric with the clearest gap."""
    groups = record.sections.subgroups
    if not (groups.by_group and groups.gaps):
        return []
    gaps = [gap.metric for gap in groups.gaps.gaps if record.measure(gap.metric, group=gap.group)]
    gaps.sort(key=lambda name: not record.metrics[name].sign)  # errors come before the share flagged
    metric, ranges = gaps[0] if gaps else groups.gaps.metric, []
    for breakdown in groups.by_group.breakdowns:
        rows = [record.measure(metric, group=each.group) for each in breakdown.groups]
        known = sorted((row for row in rows if row and row.value is not None), key=attrgetter("value"))
        if len(known) > 1:
            ranges.append((known[0], known[-1]))
    return ranges


def model_card_variables(record: Record) -> dict[str, Any]:
    """Return the shared variables and the model card's own."""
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

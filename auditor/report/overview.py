"""The variables that every template gets: the record, and summaries for page one and the model card."""

from collections import Counter
from functools import partial
from operator import attrgetter
from typing import Any, get_args

from auditor.card.policy import SignOff
from auditor.policy.declared import lookup
from auditor.record.facts import OWN_FINDING
from auditor.record.record import Record
from auditor.record.rows import Check, Measure, Status
from auditor.report import phrases
from auditor.report.causes import group_by_cause
from auditor.report.chapter import TITLES
from auditor.report.chapters.context import topic_summaries
from auditor.report.conclusion import conclusion, invalidating_findings
from auditor.report.prose import first_sentence, plain
from auditor.report.requirements import leading, requirements, settling, unsettled_note
from auditor.report.scope import not_assessed
from auditor.wording import capital, day, exact, in_quotes, listed

MOST_KEY_MEASURES = 4
SIGNERS = {"owner": "Model owner", "validator": "Independent validator"}
# The declarations that have a row on the model card only if they are given. A note names those that are missing.
ROW_LABELS = {
    "users": "users",
    "context.population": "population",
    "context.label": "outcome",
    "context.decision": "decision",
    "owners.owner": "owner",
    "owners.developer": "developer",
    "owners.validator": "validator",
    "risk_tier": "risk tier",
    "assumptions": "assumptions",
    "ethics": "ethical considerations",
    "oversight.review": "human review",
    "oversight.override": "override",
    "oversight.appeal": "appeal",
    "lifecycle.monitoring": "monitoring",
    "lifecycle.rollback": "rollback",
    "data_protection.privacy": "privacy",
}
CHECK_RESULTS = {  # of one check, and of several
    "passed": ("passed", "passed"),
    "flagged": ("raised a finding", "raised a finding"),
    "inconclusive": ("was inconclusive", "were inconclusive"),
    "not_assessed": ("could not be made", "could not be made"),
    "error": ("failed to run", "failed to run"),
}


def overview(record: Record) -> dict[str, Any]:
    """Return the template variables by name. Users' own templates rely on these names."""
    declared = requirements(record)
    checks = sorted(record.applicable_checks, key=lambda check: get_args(Status).index(check.status))
    signed = record.policy.signed if record.policy else []
    verdict, measures = conclusion(record), key_measures(record)
    by_section = {name: rows for name in TITLES if (rows := [check for check in checks if check.section == name])}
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
        "has_own_findings": bool(record.findings_of(OWN_FINDING)),
        "is_at_face_value": bool(invalidating_findings(record)),
        "topics": topic_summaries(record),
        "declaration": partial(lookup, record.card),
        "signed": signed,
        "signatures": _signatures(record, signed),
        "group_ranges": _group_ranges(record),
        "requirements": declared,
        "leading_requirements": leading(declared),
        "unsettled_note": unsettled_note(record, declared),
        "settling": partial(settling, record),
        "key_measures": measures,
        "checks_by_section": by_section,
        "checks_tally": _checks_tally(checks),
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


def _checks_tally(checks: list[Check]) -> str:
    """Return the checks by their result, such as "Of 32 checks, 24 passed and 8 raised a finding"."""
    counts = Counter(check.status for check in checks)
    results = listed(f"{count} {CHECK_RESULTS[status][count > 1]}" for status, count in counts.items())
    if len(checks) <= 1:
        return f"The only check {results.removeprefix('1 ')}" if checks else "No check was run"
    return f"Of {len(checks)} checks, {results}"


def _is_notable(check: Check) -> bool:
    """Return whether a check gets its own row in the appendix: it ran and did not pass, or its limit was changed."""
    return check.status in ("flagged", "inconclusive", "error") or check.limit not in (None, check.default_limit)


def _signatures(record: Record, signed: list[SignOff]) -> list[tuple[str, str, str, str]]:
    """Return page one's signature lines: each signer's latest decision, and blank lines for roles that have none."""
    latest = {(each.role, each.name): each for each in sorted(signed, key=attrgetter("date"))}
    newest_first = sorted(latest.values(), key=attrgetter("date"), reverse=True)
    lines = [(each.role, each.name, capital(each.decision), day(each.date)) for each in newest_first]
    roles, owners = " ".join(role for role, _ in latest).casefold(), record.card.owners
    blank = [(role, getattr(owners, key) or "", "", "") for key, role in SIGNERS.items() if key not in roles]
    return [*lines, *blank][: max(len(lines), len(SIGNERS))]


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
        "people": "".join(f"{capital(role)}: {name}. " for role, name in card.owners if name),
        "assumptions": " ".join(plain(each.statement) for each in card.assumptions),
        "missing_rows": [ROW_LABELS[key] for key in missing if key in ROW_LABELS],
    }


def _task(record: Record) -> str:
    study, traits = record.study, record.traits
    positive = f", where “{study.classes[-1]}” is positive" if traits.has_positive_class and study.classes else ""
    classes = f" ({listed(study.classes)})" if traits.has_output_per_class else ""
    if record.horizon:
        competing = f", unless {in_quotes(names)} comes first" if (names := record.card.columns.competing) else ""
        event = f"{record.card.columns.target} is “{study.classes[-1]}”"
        return f"Time to event: the risk that {event} by {record.horizon}{competing}"
    return f"{capital(study.task)}: predicts {record.card.columns.target}{positive}{classes}"


def _threshold(record: Record) -> str:
    note = " (assumed, since the card gives none)" if record.study.threshold_assumed else ""
    return "" if record.study.threshold is None else exact(record.study.threshold) + note

"""The inventory: one row for each model, from any number of audits."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Literal

from auditor.card.policy import FindingScope, Waiver
from auditor.card.schema import Appearance
from auditor.compare.conclusion import was_flattered, with_leaks
from auditor.compare.conditions import are_paired, check_comparable
from auditor.compare.measures import measure_changes
from auditor.errors import InputError
from auditor.policy.register import register
from auditor.record.base import Interval, Part
from auditor.record.changes import Change, MeasureChange
from auditor.record.facts import OWN_FINDING
from auditor.record.record import Record, Sections
from auditor.record.rows import SEVERITIES, AuditConclusion, Severity
from auditor.report.conclusion import conclusion, invalidating_findings, open_findings
from auditor.report.look import look_of
from auditor.report.rendered import Rendered, in_formats
from auditor.report.templating import environment, template_errors
from auditor.wording import capital, listed

NOTICE_DAYS = 90  # a waiver is about to expire if it will before the next quarter's inventory
# Why a model needs attention, the most pressing first, and how a count of such models is put.
REASONS = {
    "adverse": "an adverse conclusion",
    "overdue": "an overdue finding",
    "high": "an open high finding in the register",
    "waiver": "a waiver that has run out or soon will",
    "worse": "a key measure that is materially worse",
}


class KeyMeasure(Interval):
    metric: str
    label: str


class KeyTrend(Part):
    """The key measure against that of the audit before."""

    since: date
    version: str | None
    change: Change | None = None  # none if the two cannot be compared
    material: bool = False
    was_faulty: bool = False  # the earlier result was in doubt, as from a leak, so a fall says little
    old: float | None = None
    difference: Interval = Interval()


class OpenFinding(Part):
    """An open entry of the register, or a high or medium finding that no entry follows."""

    id: str | None = None
    title: str
    severity: Severity
    in_register: bool = False
    owner: str | None = None
    due: date | None = None
    overdue: bool = False


class EndingWaiver(Part):
    code: str
    owner: str
    expires: date
    expired: bool  # since the audit, whose conclusion still counts on it


class ModelRow(Part):
    """A model, as its latest audit has it."""

    name: str
    version: str | None
    risk_tier: str | None
    audited: date
    conclusion: AuditConclusion
    is_partial: bool  # some sections were left out, or failed
    is_faulty: bool  # a finding puts the measured results in doubt
    opinion: str | None
    measure: KeyMeasure | None
    trend: KeyTrend | None
    findings: list[OpenFinding]
    waivers: list[EndingWaiver]
    attention: list[str] = []  # keys of REASONS
    audits: int = 1
    source: str


class ModelInventory(Part):
    format: Literal[1] = 1
    as_of: date
    models: list[ModelRow]  # those that need attention first
    unreadable: list[str] = []  # for each, its name and the reason

    @property
    def headline(self) -> str:
        count, total = sum(bool(row.attention) for row in self.models), len(self.models)
        if total == 1:
            return "The only model needs attention" if count else "The only model has nothing urgent"
        if not count:
            return f"None of the {total:,} models has anything urgent"
        return f"{count:,} of the {total:,} models need{'s' * (count == 1)} attention"

    @property
    def summary(self) -> str:
        counts = {words: sum(key in row.attention for row in self.models) for key, words in REASONS.items()}
        counts["a qualified conclusion"] = sum(row.conclusion.status == "qualified" for row in self.models)
        counts["no validator’s opinion"] = sum(row.opinion is None for row in self.models)
        clauses = [f"{words} ({count:,})" for words, count in counts.items() if count]
        return f"Models with {listed(clauses, most=len(clauses))}." if clauses else ""


@dataclass(frozen=True)
class Filing:
    """What the inventory keeps of one audit: hundreds of whole records would fill the memory."""

    row: ModelRow
    overall: Record  # with only what the trend needs
    order: tuple  # the latest is the greatest


def filing(record: Record, source: str, today: date) -> Filing:
    policy, key, created = record.policy, record.measure(record.study.headline), record.provenance.created
    row = ModelRow(
        name=record.card.model.name,
        version=record.card.model.version,
        risk_tier=record.card.risk_tier,
        audited=created,
        conclusion=conclusion(record),
        is_partial=record.is_partial or bool(record.sections_left_out),
        is_faulty=bool(invalidating_findings(record)),
        opinion=policy.opinion.rating if policy and policy.opinion else None,
        measure=KeyMeasure(**key.model_dump(), label=record.label(key.metric, key.at)) if key else None,
        trend=_stored_trend(record),
        findings=_open_findings(record, today),
        waivers=[
            EndingWaiver(code=each.code, owner=each.owner, expires=each.expires, expired=each.expires < today)
            for each in _last_waivers(policy.rules.waivers if policy else [])
            if created <= each.expires <= today + timedelta(NOTICE_DAYS)
        ],
        source=source,
    )
    overall = record.replace(
        measures=[each for each in record.measures if each.is_plain and not each.group],
        sections=Sections(performance=record.sections.performance),
        curves=[],
        checks=[],
        changes=None,
    )
    # Of one day's audits the higher version is the later, and of one audit's copies the fuller and the last reviewed.
    version = [(int(digits or -1), rest) for digits, rest in re.findall(r"(\d{1,9})|(\D+)", row.version or "")]
    reviewed = max([date.min, *(each.date for each in policy.signed)]) if policy else date.min
    if policy and policy.opinion:
        reviewed = max(reviewed, policy.opinion.date or created)
    return Filing(row, overall, (created, version, not row.is_partial, reviewed, policy is not None))


def _last_waivers(waivers: list[Waiver]) -> list[Waiver]:
    """Return the waivers that no later one renews, the first to expire first."""
    by_expiry = sorted(waivers, key=lambda each: each.expires)
    last = {each.model_dump_json(include=set(FindingScope.model_fields)): each for each in by_expiry}
    return [each for each in by_expiry if each in last.values()]


def _open_findings(record: Record, today: date) -> list[OpenFinding]:
    entries = [
        OpenFinding(
            **row.entry.model_dump(include={"id", "title", "owner", "due"}),
            severity=row.severity,
            in_register=True,
            overdue=row.is_overdue_on(today),
        )
        for row in register(record)
        if row.is_open
    ]
    others = [
        OpenFinding(title=each.title, severity=each.severity)
        for each in open_findings(record)
        if each.id is None and each.code != OWN_FINDING
    ]
    return sorted([*entries, *others], key=lambda each: (not each.overdue, SEVERITIES.index(each.severity)))


def _stored_trend(record: Record) -> KeyTrend | None:
    """Return the trend that an audit made with `--against` carries."""
    if record.changes is None:
        return None
    trend = _trend(record, record.changes.measures, record.changes.old.created, record.changes.old.version)
    return trend.model_copy(update={"was_faulty": was_flattered(with_leaks(record.changes, record))})


def _trend(record: Record, changes: Sequence[MeasureChange], since: date, version: str | None) -> KeyTrend:
    key = (record.study.headline, record.cut_off(record.study.headline or ""))
    found = next((row for row in changes if row.is_models and row.is_overall and (row.metric, row.at) == key), None)
    if found is None or found.difference is None:
        return KeyTrend(since=since, version=version)
    difference = Interval(value=found.difference, low=found.low, high=found.high)
    return KeyTrend(
        since=since, version=version, change=found.change, material=found.material, old=found.old, difference=difference
    )


def _trend_between(old: Record, new: Record) -> KeyTrend:
    """Return the change in the key measure, as a diff estimates it."""
    try:
        check_comparable(old, new)
    except InputError:
        changes = []
    else:
        alone = new.replace(measures=[*filter(None, [new.measure(new.study.headline)])])
        changes = measure_changes(old, alone, are_paired(old, new))
    return _trend(new, changes, old.provenance.created, old.card.model.version)


def take_inventory(filings: Iterable[Filing], unreadable: list[str], today: date) -> ModelInventory:
    """Return a row for each model's name, whatever its case and spacing."""
    by_model = defaultdict(list)
    for each in sorted(filings, key=lambda each: each.order):
        by_model[" ".join(each.row.name.casefold().split())].append(each)
    rows = [_model_row(own) for _, own in sorted(by_model.items())]
    return ModelInventory(as_of=today, models=sorted(rows, key=_urgency), unreadable=unreadable)


def _model_row(filings: Sequence[Filing]) -> ModelRow:
    """Return the row of the last of a model's audits. A PDF and its record, or a reviewed copy, are one audit."""
    audits: dict[tuple, Filing] = {}
    for each in filings:
        inputs = frozenset(item for item in each.overall.provenance.digests.items() if item[0] != "card")
        audits.pop(key := (each.row.audited, each.row.version, inputs), None)
        audits[key] = each
    *earlier, latest = audits.values()
    row, trend = latest.row, latest.row.trend
    if earlier and not (trend and trend.since > earlier[-1].row.audited):
        trend = _trend_between(earlier[-1].overall, latest.overall)
        trend = trend.model_copy(update={"was_faulty": earlier[-1].row.is_faulty})
    holds = {
        "adverse": row.conclusion.status == "adverse",
        "overdue": any(each.overdue for each in row.findings),
        "high": any(each.in_register and each.severity == "high" for each in row.findings),
        "waiver": bool(row.waivers),
        "worse": trend is not None and trend.material and trend.change == "worse" and not trend.was_faulty,
    }
    attention = [reason for reason in REASONS if holds[reason]]
    return row.model_copy(update={"trend": trend, "attention": attention, "audits": len(audits)})


def _urgency(row: ModelRow) -> list[bool]:
    signs = [*(reason in row.attention for reason in REASONS), row.conclusion.status != "clear", bool(row.findings)]
    return [not sign for sign in signs]


def unregistered(row: ModelRow) -> str:
    """Return a count of the findings that no entry of the register follows: "1 high and 2 medium"."""
    severities = [each.severity for each in row.findings if not each.in_register]
    return capital(listed(f"{severities.count(each):,} {each}" for each in SEVERITIES if each in severities))


def render_inventory(
    inventory: ModelInventory, formats: Collection[str], templates: Path | None, logo: Path | None
) -> Rendered:
    stored = {"inventory.json": inventory.model_dump_json().encode() + b"\n"}
    rendered = Rendered()
    if {"html", "pdf"} & set(formats):
        with template_errors(templates):
            template = environment(templates, look_of(Appearance(), templates, logo)).get_template("inventory.html")
            html = template.render(
                inventory=inventory, created=inventory.as_of, notice_days=NOTICE_DAYS, unregistered=unregistered
            )
        rendered = in_formats("inventory", html, formats, inventory.as_of, stored)
    return rendered + Rendered(stored if "json" in formats else {})

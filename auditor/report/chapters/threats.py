"""The register of threats to validity: how each was assessed, its mitigation and its residual risk."""

from dataclasses import dataclass

from auditor import wording
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.report.causes import NumberedFinding
from auditor.report.chapter import Chapter
from auditor.report.maps import ItemEvidence, ThreatMap, entries, evidence_for
from auditor.report.phrases import spelled, spelled_count
from auditor.report.prose import sentences

SERIOUS = ("high", "medium")
RISK_ORDER = (*SERIOUS, "waived", "low")
MOST_IN_THE_HEADING = 2


@dataclass(frozen=True)
class ThreatRow:
    threat: ThreatMap
    support: ItemEvidence
    made: int  # how many of its checks ran
    risk: str  # a finding's severity, or waived, unknown, not_ruled_out or no_sign
    mitigation: str | None  # as the card declares it
    gravest: NumberedFinding | None

    @property
    def proposal(self) -> str:
        """The first sentence of the most severe finding's advice."""
        return sentences(self.gravest.finding.advice)[0] if self.gravest else ""


def register(record: Record) -> list[ThreatRow]:
    return [_row(record, threat) for threat in entries("threats", ThreatMap)]


def _row(record: Record, threat: ThreatMap) -> ThreatRow:
    found = evidence_for(record, threat)
    made = sum(check.was_made for check in found.checks)
    passed = sum(check.status == "passed" for check in found.checks)
    gravest = min(found.findings, key=lambda entry: RISK_ORDER.index(_risk(entry.finding)), default=None)
    if gravest:
        risk = _risk(gravest.finding)
    elif not made:
        risk = "unknown"
    else:
        risk = "not_ruled_out" if threat.unseen or passed < len(found.checks) else "no_sign"
    return ThreatRow(threat, found, made, risk, record.card.mitigations.get(threat.key), gravest)


def _risk(finding: Finding) -> str:
    return "waived" if finding.waiver else finding.severity


def compose(record: Record) -> Chapter:
    rows = register(record)
    serious = [row.threat.name.lower() for row in rows if row.risk in SERIOUS]
    unknown = [row.threat.name.lower() for row in rows if row.risk == "unknown"]
    fits_the_heading = len(serious) <= MOST_IN_THE_HEADING
    if serious:
        heading = f"{spelled_count(len(serious), 'threat to validity is', 'threats to validity are')} borne out"
        heading += f": {wording.listed(serious)}" if fits_the_heading else ""
    else:
        heading = "no serious threat is borne out"
        heading += f", but {spelled(len(unknown))} were not assessed" if len(unknown) > len(rows) / 2 else ""
    lead = wording.paragraph(
        f"The register covers {len(rows)} ways in which a result can mislead.",
        "" if fits_the_heading else f"The evidence points to {wording.listed(serious, most=len(rows))}.",
        f"The audit could not assess {wording.listed(unknown, most=len(rows), last='or')}." if unknown else "",
    )
    return Chapter(wording.capital(heading), lead, values={"rows": rows})

"""The register of threats to validity: how each was assessed, what is done about it, and what remains."""

from dataclasses import dataclass

from auditor import wording
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.report.chapter import Chapter
from auditor.report.maps import ThreatMap, entries
from auditor.report.phrases import spelled
from auditor.report.prose import sentences
from auditor.report.support import MADE, Support, support

SERIOUS = ("high", "medium")
GRAVEST_FIRST = (*SERIOUS, "waived", "low")


@dataclass(frozen=True)
class Row:
    threat: ThreatMap
    support: Support
    made: int  # of its checks
    risk: str  # a finding's severity, or waived, unknown, not_ruled_out or no_sign
    mitigation: str | None  # declared
    gravest: tuple[int, Finding] | None  # with its number

    @property
    def proposal(self) -> str:
        """The first thing that the gravest finding advises."""
        return sentences(self.gravest[1].advice)[0] if self.gravest else ""


def register(record: Record) -> list[Row]:
    return [_row(record, threat) for threat in entries("threats", ThreatMap)]


def _row(record: Record, threat: ThreatMap) -> Row:
    found = support(record, threat)
    made = sum(check.status in MADE for check in found.checks)
    passed = sum(check.status == "passed" for check in found.checks)
    gravest = min(found.findings, key=lambda entry: GRAVEST_FIRST.index(_weight(entry[1])), default=None)
    if gravest:
        risk = _weight(gravest[1])
    elif not made:
        risk = "unknown"
    else:
        risk = "not_ruled_out" if threat.unseen or passed < len(found.checks) else "no_sign"
    return Row(threat, found, made, risk, record.card.mitigations.get(threat.key), gravest)


def _weight(finding: Finding) -> str:
    return "waived" if finding.waiver else finding.severity


def compose(record: Record) -> Chapter:
    rows = register(record)
    serious = [row.threat.name.lower() for row in rows if row.risk in SERIOUS]
    unknown = [row.threat.name.lower() for row in rows if row.risk == "unknown"]
    if serious:
        heading = (
            f"{spelled(len(serious))} {'threats to validity are' if serious[1:] else 'threat to validity is'} borne out"
        )
        heading += f": {wording.listed(serious)}" * (len(serious) < 3)
    else:
        heading = "no serious threat is borne out" + f", but {spelled(len(unknown))} were not assessed" * (
            2 * len(unknown) > len(rows)
        )
    lead = f"The register covers {len(rows)} ways in which a result can mislead."
    lead += f" The evidence points to {wording.listed(serious, most=len(rows))}." * (len(serious) > 2)
    lead += f" The audit could not assess {wording.listed(unknown, last='or')}." * bool(unknown)
    return Chapter(wording.capital(heading), lead, values={"rows": rows})

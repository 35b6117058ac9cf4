"""The conclusion chapter: what the evidence supports, and how far each validation stage is evidenced."""

from dataclasses import dataclass

from auditor.record.record import Record
from auditor.report import conclusion_details
from auditor.report.chapter import Chapter
from auditor.report.conclusion import conclusion
from auditor.report.maps import Stage, entries
from auditor.report.review_items import ItemEvidence, evidence_for

NO_OPEN_FINDINGS = "No high or medium finding is open."


@dataclass(frozen=True)
class StageEvidence:
    """A stage of the validation, with the needs that have evidence and those that lack it."""

    name: str
    held: list[ItemEvidence]
    lacking: list[ItemEvidence]

    @property
    def faults(self) -> int:
        """The number of unwaived high and medium findings in this stage."""
        return sum(finding.is_serious and not finding.waiver for need in self.held for _, finding in need.findings)


def stages(record: Record) -> list[StageEvidence]:
    results = []
    for stage in entries("stages", Stage):
        needs = [found for need in stage.needs if (found := evidence_for(record, need)).applies]
        held = [need for need in needs if need.state != "missing"]
        lacking = [need for need in needs if need.state == "missing"]
        results.append(StageEvidence(stage.name, held, lacking))
    return results


def compose(record: Record) -> Chapter:
    answers = [
        ("What the evidence supports", conclusion_details.supported(record)),
        ("What counts against it", conclusion_details.counts_against(record)),
        ("For whom", conclusion_details.for_whom(record)),
        ("Under which conditions", conclusion_details.conditions(record)),
        ("What would change it", conclusion_details.what_would_change_it(record)),
    ]
    values = {
        "answers": [(title, " ".join(sentences) or NO_OPEN_FINDINGS) for title, sentences in answers],
        "stages": stages(record),
    }
    return Chapter(conclusion(record).headline, "", values=values)

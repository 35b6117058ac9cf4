"""The conclusion in proportion, and how far each stage of the validation is evidenced."""

from dataclasses import dataclass

from auditor.record.record import Record
from auditor.report import proportion
from auditor.report.chapter import Chapter
from auditor.report.conclusion import conclusion
from auditor.report.maps import Stage, entries
from auditor.report.support import Support, support

NOTHING = "No high or medium finding is open."


@dataclass(frozen=True)
class Reached:
    name: str
    held: list[Support]
    lacking: list[Support]

    @property
    def faults(self) -> int:
        return sum(finding.is_serious and not finding.waiver for need in self.held for _, finding in need.findings)


def stages(record: Record) -> list[Reached]:
    reached = []
    for stage in entries("stages", Stage):
        needs = [found for need in stage.needs if (found := support(record, need)).applies]
        held = [need for need in needs if need.state != "missing"]
        lacking = [need for need in needs if need.state == "missing"]
        reached.append(Reached(stage.name, held, lacking))
    return reached


def compose(record: Record) -> Chapter:
    answers = [
        ("What the evidence supports", proportion.supported(record)),
        ("What counts against it", proportion.unsupported(record)),
        ("For whom", proportion.for_whom(record)),
        ("Under which conditions", proportion.conditions(record)),
        ("What would change it", proportion.what_would_change_it(record)),
    ]
    values = {
        "answers": [(title, " ".join(sentences) or NOTHING) for title, sentences in answers],
        "stages": stages(record),
    }
    return Chapter(conclusion(record).headline, "", values=values)

"""The conclusion chapter: what the evidence supports, and how far each validation stage is evidenced."""

from collections.abc import Iterator
from dataclasses import dataclass

from auditor import wording
from auditor.record.record import Record
from auditor.record.tags import Tag
from auditor.report import scope
from auditor.report.baseline_comparison import baseline_sentence, baseline_summary, result_sentence
from auditor.report.causes import group_by_cause
from auditor.report.chapter import Chapter
from auditor.report.chapters.context import failed_assumptions
from auditor.report.conclusion import conclusion, invalidating_findings, open_findings
from auditor.report.maps import ItemEvidence, Stage, Strength, entries, evidence_for
from auditor.report.phrases import as_sentence, shortened, spelled, spelled_count, tested_on
from auditor.report.prose import first_sentence
from auditor.report.requirements import RequirementRow, requirements

Sentences = Iterator[str]
MOST_NAMED = 4
LONGEST_QUOTE = 160
REPRESENTATIVE = {True: "says that they", False: "says that they do not", None: "does not say whether they"}
NO_OPEN_FINDINGS = "No high or medium finding is open."


def supported(record: Record) -> Sentences:
    """Yield the claims that the evidence supports."""
    if invalidating_findings(record):
        yield "No claim about performance, until the test has been put right and repeated."
        return
    if not record.study.sets["test"].has_outcomes or not (result := baseline_summary(record)):
        yield "No claim about performance, which was not measured."
        return
    yield baseline_sentence(record) if result.reading == "better" else result_sentence(record, result.model)
    if met := _with_status(record, "met"):
        yield f"It meets {_the_requirements(met)}."
    if found := strengths(record):
        yield found


def strengths(record: Record) -> str:
    """Return a sentence on the checks that passed, in sections that have no open finding or question."""
    if invalidating_findings(record) or not record.study.sets["test"].has_outcomes:
        return ""
    if any(each.dataset == "monitoring" for each in open_findings(record)):
        return ""  # what held on the test set is out of date
    sections = {check.code: check.section for check in record.checks}
    raised = [each.code for each in open_findings(record)] + [each.code for each in record.questions]
    doubted = set(map(sections.get, raised))
    passed = [each for each in entries("strengths", Strength) if record.passed(each.check)]
    found = [each.says for each in passed if sections[each.check] not in doubted]
    return f"The tests found {wording.listed(found)}." if found else ""


def counts_against(record: Record) -> Sentences:
    """Yield what counts against the model: baselines, failed requirements, and open or waived findings."""
    result = baseline_summary(record)
    if result and result.baseline and result.reading != "better":
        yield baseline_sentence(record)
    if failed := _with_status(record, "not_met"):
        yield f"It fails {_the_requirements(failed)}."
    covered_above = record.codes_tagged(Tag.BASELINE, Tag.REQUIREMENT)
    others = [finding for finding in open_findings(record) if finding.code not in covered_above]
    findings = [cause.lead for cause in group_by_cause(others, record)]  # each cause is told once
    yield from (as_sentence(finding.title, LONGEST_QUOTE) for finding in findings[:MOST_NAMED])
    if more := len(findings[MOST_NAMED:]):
        yield f"And {spelled_count(more, 'more high or medium finding')}."
    if waived := [f"“{shortened(each.title, LONGEST_QUOTE)}”" for each in record.findings if each.waiver]:
        yield f"Waived, and so not counted: {wording.listed(waived, MOST_NAMED)}."


def for_whom(record: Record) -> Sentences:
    """Yield the population that the results apply to, and the groups that they do not."""
    yield f"For cases like those tested: {tested_on(record)}."
    if population := record.card.context.population:
        claim = REPRESENTATIVE[record.card.validation.representative]
        named = shortened(first_sentence(population).rstrip("."), LONGEST_QUOTE)
        yield f"The card {claim} stand for its population, “{named}”."
    of_groups = [each for each in record.findings_tagged(Tag.GROUP_RESULT) if each.is_serious and each.group]
    if doubted := list(dict.fromkeys(record.where(each.group) for each in of_groups)):  # a waiver changes no fact
        if (more := len(doubted) - MOST_NAMED) > 0:
            doubted[MOST_NAMED:] = [f"for {wording.counted(more, 'other group')}"]
        yield f"The overall results do not hold {'; nor '.join(doubted)}."
    gaps = record.sections.subgroups.gaps
    if record.sections.subgroups.by_group is None:
        yield "No declared groups were compared, so any one group may be served worse."
    elif gaps and gaps.unsettled_count:
        yield wording.capital(f"{spelled_count(gaps.unsettled_count, 'group is', 'groups are')} too small to judge.")


def conditions(record: Record) -> Sentences:
    """Yield the conditions under which the results hold."""
    study, test = record.study, record.study.sets["test"]
    clauses = ["inputs are recorded as in the test set"]
    if study.threshold is not None:
        assumed = " (assumed)" if study.threshold_assumed else ""
        clauses.append(f"the threshold is {wording.exact(study.threshold)}{assumed}")
    if (prevalence := record.measure("prevalence")) and prevalence.value is not None and test.events is not None:
        clauses.append(f"about {wording.percent(prevalence.value)} of {record.terms.cases} have the outcome")
    failed = len(failed_assumptions(record))
    if len(record.card.assumptions) > failed:
        clauses.append("the other declared assumptions hold" if failed else "the declared assumptions hold")
    yield f"Any result here holds only while {wording.listed(clauses)}."
    if failed:
        verb = "fails" if failed == 1 else "fail"
        yield wording.capital(f"{spelled(failed)} of the declared assumptions already {verb}.")
    yield from _limits_of_generalisation(record)


def _limits_of_generalisation(record: Record) -> Sentences:
    """Yield what the test does not generalise to: later periods, new entities and causal effects."""
    beyond = {
        "a later period": ("deployment.future", scope.is_out_of_time(record)),
        f"new {scope.entities(record)}": ("deployment.new_entities", scope.has_new_entities(record)),
    }
    enforced = {check.enforces for check in record.applicable_checks}
    if unshown := [words for words, (key, is_shown) in beyond.items() if key in enforced and not is_shown]:
        yield f"Nothing is shown for {', or for '.join(unshown)}."
    if record.sections.decisions.uplift is None:
        claim = "The card calls the output causal, but nothing" if record.card.context.output == "causal" else "Nothing"
        yield f"{claim} here shows that acting on the output changes an outcome."


def what_would_change_it(record: Record) -> Sentences:
    """Yield the actions and events that could change the conclusion."""
    if findings := open_findings(record):
        count = f"the {spelled(len(findings))} high or medium findings" if findings[1:] else "the open finding"
        yield f"Settling {count}, and auditing again."
    if record.questions:
        several = f"answers to the {spelled(len(record.questions))} open questions"
        yield f"The {several if record.questions[1:] else 'answer to the open question'}."
    if inconclusive := [row for row in _with_status(record, "inconclusive") if row.worst.needed]:
        yield f"More test {record.terms.cases}, to settle {_names(inconclusive)}."
    if not_run := sum(not check.was_made for check in record.applicable_checks):
        yield f"The result of the {f'{spelled(not_run)} checks' if not_run > 1 else 'check'} that could not be made."
    if waivers := [finding.waiver.expires for finding in record.findings if finding.waiver]:
        yield f"The end of a waiver, the first after {wording.day(min(waivers))}."
    yield "Any change to the model, its inputs or the cases that it meets."


def _with_status(record: Record, status: str) -> list[RequirementRow]:
    return [row for row in requirements(record) if row.worst.status == status]


def _the_requirements(rows: list[RequirementRow]) -> str:
    return f"the {'requirements' if len(rows) > 1 else 'requirement'} on {_names(rows)}"


def _names(rows: list[RequirementRow]) -> str:
    return wording.listed((f"{row.label} ({row.limit})" for row in rows), MOST_NAMED)


@dataclass(frozen=True)
class StageEvidence:
    """A stage of the validation, with the needs that have evidence and those that lack it."""

    name: str
    held: list[ItemEvidence]
    lacking: list[ItemEvidence]

    @property
    def state(self) -> tuple[str, str]:
        """The tone and the label of how far the stage is evidenced."""
        if not self.held:
            return "neutral", "Not evidenced"
        return ("caution", "In part") if self.lacking else ("good", "Evidenced")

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
        ("What the evidence supports", supported(record)),
        ("What counts against it", counts_against(record)),
        ("For whom", for_whom(record)),
        ("Under which conditions", conditions(record)),
        ("What would change it", what_would_change_it(record)),
    ]
    values = {
        "answers": [(title, " ".join(sentences) or NO_OPEN_FINDINGS) for title, sentences in answers],
        "stages": stages(record),
    }
    return Chapter(conclusion(record).headline, "", values=values)

"""Derives an audit's conclusion from its whole record. It reports the evidence and never approves a model."""

from collections import Counter
from typing import Literal

from auditor.compare.conclusion import doubts_about_results
from auditor.record.record import Record
from auditor.record.rows import SEVERITIES, AuditConclusion, Finding, margin
from auditor.record.tags import Tag
from auditor.report import scope
from auditor.report.baseline_comparison import baseline_sentence
from auditor.report.causes import group_by_cause
from auditor.report.phrases import as_sentence, spelled, spelled_count
from auditor.report.requirements import requirements
from auditor.wording import capital, lower_first, paragraph, under

MOST_QUOTED = 2  # page one lists the rest


def conclusion(record: Record) -> AuditConclusion:
    """Return the stored conclusion or, for a record that has none, the one that follows from it."""
    return record.conclusion or conclude(record)


def conclude(record: Record) -> AuditConclusion:
    """Return the status, the headline, and a text on the worst findings, the result and the scope of the test."""
    headline = capital(_headline(record))
    verdict = paragraph(
        *_top_findings(record),
        _result(record),
        _calibration(record),
        _requirements(record, headline),
        _likely_miss(record),
        _waivers(record),
    )
    coverage = paragraph(
        scope.guesses(record),
        scope.monitoring(record),
        scope.design_of_test(record),
        scope.undeclared_procedure(record),
        scope.rows_left_out(record),
        scope.blind_spots(record),
    )
    return AuditConclusion(status=status(record), headline=headline, text=f"{headline}. {verdict}\n{coverage}")


def status(record: Record) -> Literal["adverse", "qualified", "clear"]:
    """Return the overall status. An audit that failed in part, or had no outcomes, is never `clear`."""
    findings = open_findings(record)
    if any(finding.severity == "high" for finding in findings):
        return "adverse"
    unproven = any(row.status != "met" for row in record.requirements)
    is_incomplete = record.is_partial or not record.study.sets["test"].has_outcomes
    return "qualified" if findings or record.questions or unproven or is_incomplete else "clear"


def open_findings(record: Record) -> list[Finding]:
    """Return the unwaived high and medium findings: invalidating ones first, then by severity and newest data."""
    faults, declared_limits = invalidating_findings(record), record.codes_tagged(Tag.DECLARED_LIMIT)
    return sorted(
        (finding for finding in record.findings if finding.is_serious and not finding.waiver),
        key=lambda each: (
            each not in faults,
            SEVERITIES.index(each.severity),
            each.dataset != "monitoring",
            each.code not in declared_limits,
        ),
    )


def invalidating_findings(record: Record) -> list[Finding]:
    """Return the open findings that put the measured numbers themselves in doubt."""
    return [finding for finding in doubts_about_results(record) if not finding.waiver]


def _headline(record: Record) -> str:
    """Return the most serious statement that is true of the audit."""
    findings, verdicts = open_findings(record), _requirement_counts(record)
    most_severe = [each for each in findings if each.severity == findings[0].severity]
    where = " on the monitoring data" if all(each.dataset == "monitoring" for each in most_severe) else ""
    if invalidating_findings(record):
        return "the measured results cannot be relied on"
    if verdicts["not_met"]:
        return _requirements_clause(verdicts, "not_met", "not met")
    if status(record) == "adverse":
        return (
            f"{spelled_count(len(most_severe), 'serious finding')}{where} need{'s' * (len(most_severe) == 1)} attention"
        )
    if record.is_partial:
        return "the audit is incomplete"
    if not record.study.sets["test"].has_outcomes:
        return "performance is unknown: there are no outcomes yet"
    if findings:
        return f"{spelled_count(len(most_severe), 'finding')}{where} call{'s' * (len(most_severe) == 1)} for action"
    if verdicts["inconclusive"]:
        return _requirements_clause(verdicts, "inconclusive", "not yet shown to be met")
    if record.questions:
        return f"{spelled_count(len(record.questions), 'question needs', 'questions need')} an answer"
    if verdicts["waived"]:
        return _requirements_clause(verdicts, "waived", "not met, under a waiver")
    waived = " beyond what is waived" if any(each.waiver and each.is_serious for each in record.findings) else ""
    if record.sections_left_out:
        return f"a partial audit, which found no serious fault{waived}"
    if verdicts and not waived:
        return _requirements_clause(verdicts, "met", "met")
    all_settled = all(check.status in ("passed", "flagged") for check in record.applicable_checks)
    return f"no serious fault was found{waived or ('' if all_settled else ' in what could be checked')}"


def _requirement_counts(record: Record) -> Counter[str]:
    """Count the requirements by status."""
    return Counter(requirement.status for requirement in requirements(record))


def _requirements_clause(verdicts: Counter[str], verdict: str, state: str) -> str:
    """Return a clause such as "two of five requirements are not met"."""
    count, total = verdicts[verdict], verdicts.total()
    if total == 1:
        return f"the declared requirement is {state}"
    if count == total:
        return f"{'both' if total == 2 else f'all {spelled(total)}'} declared requirements are {state}"
    return f"{spelled(count)} of {spelled(total)} requirements {'is' if count == 1 else 'are'} {state}"


def _top_findings(record: Record) -> list[str]:
    """Return sentences that quote the worst findings, one per cause, and then a question.

    A finding on the monitoring data is always among them, if there is one.
    """
    findings = open_findings(record)
    baseline_codes = record.codes_tagged(Tag.BASELINE)  # the sentence on the result already covers these
    leads = [
        each.lead
        for each in group_by_cause(findings, record)
        if each.lead.code not in baseline_codes or each.lead.about
    ]
    quoted = leads[:MOST_QUOTED]
    newest = next((each for each in findings if each.dataset == "monitoring"), None)
    if newest and all(each.dataset != "monitoring" for each in quoted):
        quoted[MOST_QUOTED - 1 :] = [newest]
    sentences = [as_sentence(each.title) for each in quoted]
    if more := len(leads) - len(quoted):
        sentences.append(capital(f"{spelled_count(more, 'more matter calls', 'more matters call')} for action."))
    if invalidating_findings(record):
        sentences.append("Put this right, and audit again.")
    if record.questions and len(quoted) < MOST_QUOTED:
        count = len(record.questions)
        which = "Still to be answered" if count == 1 else f"The first of {spelled(count)} open questions"
        sentences.append(f"{which}: {as_sentence(record.questions[0].title)}")
    elif record.questions:
        sentences.append(
            capital(f"{spelled_count(len(record.questions), 'question needs', 'questions need')} an answer.")
        )
    return sentences


def _result(record: Record) -> str:
    """Return the sentence on the headline metric and the strongest baseline."""
    if not record.study.sets["test"].has_outcomes:
        return "The test set has no outcomes, so nothing here shows whether the predictions are right."
    if not (sentence := baseline_sentence(record)):
        return "The model’s overall performance was not measured."
    if invalidating_findings(record):
        return f"Taken at face value, {lower_first(sentence)}"
    return f"On the test set, {lower_first(sentence)}" if "monitoring" in record.study.sets else sentence


def _calibration(record: Record) -> str:
    """Mention good calibration only if no finding is open: one may concern a grade, a group or later data."""
    holds = record.passed_tagged(Tag.PROBABILITIES) and not open_findings(record)
    return "Overall, its probabilities match what happened." if holds else ""


def _requirements(record: Record, headline: str) -> str:
    """Return a sentence on the failed or unsettled requirements that the headline does not mention."""
    if verdicts := _requirement_counts(record):
        for verdict, state in (("not_met", "not met"), ("inconclusive", "not yet shown to be met")):
            if verdicts[verdict] and not headline.endswith(state):
                return _further_requirements(verdicts, verdict, state, headline)
        return ""
    is_left_open = record.study.sets["test"].has_outcomes and not open_findings(record)
    return "No requirements were declared, so whether that is good enough is left open." if is_left_open else ""


def _likely_miss(record: Record) -> str:
    """Quote the first unsettled requirement whose estimate misses its limit: more cases would probably fail it."""
    for each in requirements(record):
        worst = each.worst
        if each.status == "inconclusive" and margin(worst.value, worst.min, worst.max) < 0:
            whom = f" {record.where(worst.group)}" if worst.group else ""
            label = record.label(worst.metric, worst.at) + under(worst.scenario)
            return f"The estimate of {label}{whom} misses its limit, though chance may explain that."
    return ""


def _further_requirements(verdicts: Counter[str], verdict: str, state: str, headline: str) -> str:
    if "requirement" in headline:
        return capital(f"{spelled_count(verdicts[verdict], 'more requirement is', 'more requirements are')} {state}.")
    return capital(f"{_requirements_clause(verdicts, verdict, state)}.")


def _waivers(record: Record) -> str:
    count = sum(bool(finding.waiver) for finding in record.findings)
    return f"The policy waives {spelled_count(count, 'finding')}." if count else ""

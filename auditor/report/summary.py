"""The conclusion, for page one and for the terminal. It says what the evidence shows, and never approves a model."""

from collections import Counter
from collections.abc import Iterable

from auditor.record.changes import Conclusion, Tone
from auditor.record.record import Record
from auditor.record.rows import UNMET, Finding
from auditor.report.causes import causes
from auditor.report.chapter import TITLES
from auditor.report.phrases import shortened, spelled, spelled_count, stated
from auditor.report.requirements import requirements
from auditor.report.standing import standing_sentence
from auditor.wording import capital, group, listed, lower_first

LONGEST_TITLE = 120
MOST_GROUPS = 2
OF_GROUPS = (UNMET, "subgroup-gap", "subgroup-miscalibration", "baseline-wins")
TOLD = ("no-better-than-baseline", UNMET)  # the result and the headline have already said these
# What a reader would take to have been looked for, with the checks that look.
EXPECTED = {
    "leaks": ("duplicate-rows", "entity-overlap", "target-leakage", "trained-on-test"),
    "gaps between groups": ("subgroup-gap",),
    "failures on faulty inputs": ("fails-on-input",),
    "drift": ("covariate-shift", "prevalence-shift", "performance-change"),
}


def conclusion(record: Record) -> Conclusion:
    verdicts = Counter(requirement.status for requirement in requirements(record))
    headline, tone = _headline(record, verdicts)
    concern = _concern(record, verdicts, headline)
    sentences = (_result(record), _calibration(record), concern, _waivers(record), _scope(record))
    return Conclusion(headline=capital(headline), tone=tone, sentences=list(filter(None, sentences)))


def pressing(record: Record) -> list[Finding]:
    """The high and medium findings that no waiver covers."""
    return [finding for finding in record.findings if finding.is_serious and not finding.waiver]


def undermining(record: Record) -> list[Finding]:
    """The findings that put the measured numbers themselves in doubt."""
    return [finding for finding in record.findings_in("design") if finding.severity == "high" and not finding.waiver]


def groups_in_doubt(findings: Iterable[Finding]) -> list[str]:
    """Those for which these findings say that the model fails."""
    return list(dict.fromkeys(group(each.group) for each in findings if each.group and each.code in OF_GROUPS))


def _headline(record: Record, verdicts: Counter) -> tuple[str, Tone]:
    """The gravest thing that is true."""
    severities = Counter(finding.severity for finding in pressing(record))
    waived = " beyond what is waived" if any(each.waiver and each.is_serious for each in record.findings) else ""
    if undermining(record):
        return "the measured results cannot be relied on", "bad"
    if verdicts["not_met"]:
        return _of_requirements(verdicts, "not_met", "not met"), "bad"
    if high := severities["high"]:
        return f"{spelled_count(high, 'serious finding needs', 'serious findings need')} attention", "bad"
    if record.is_partial:
        return "the audit is incomplete", "caution"
    if not record.study.sets["test"].has_outcomes:
        return "performance is unknown: there are no outcomes yet", "caution"
    if medium := severities["medium"]:
        return f"{spelled_count(medium, 'finding calls', 'findings call')} for action", "caution"
    if verdicts["inconclusive"]:
        return _of_requirements(verdicts, "inconclusive", "not yet shown to be met"), "caution"
    if record.sections_left_out:
        return f"a partial audit, which found no serious fault{waived}", "caution"
    unsettled = sum(check.status in ("inconclusive", "not_assessed") for check in record.applicable_checks)
    tone: Tone = "caution" if unsettled > len(record.applicable_checks) / 2 else "good"
    if verdicts and not waived:
        return _of_requirements(verdicts, "met", "met"), tone
    reach = " in what could be checked" if unsettled else ""
    return f"no serious fault was found{waived or reach}", tone


def _of_requirements(verdicts: Counter, verdict: str, state: str) -> str:
    count, total = verdicts[verdict], verdicts.total()
    if total == 1:
        return f"the declared requirement is {state}"
    if count == total and verdict == "met":
        return f"{'both' if total == 2 else f'all {spelled(total)}'} declared requirements are {state}"
    return f"{spelled(count)} of {spelled(total)} requirements {'is' if count == 1 else 'are'} {state}"


def _result(record: Record) -> str:
    if not record.study.sets["test"].has_outcomes:
        return "The test set has no outcomes, so nothing here shows whether the predictions are right."
    sentence = standing_sentence(record)
    if sentence and undermining(record):
        return f"Taken at face value, {lower_first(sentence)}"
    return sentence or "The model’s overall performance was not measured."


def _calibration(record: Record) -> str:
    holds = record.passed("miscalibration") and not undermining(record)
    return "Overall, its probabilities match what happened." if holds else ""


def _concern(record: Record, verdicts: Counter, headline: str) -> str:
    if faults := undermining(record):
        unmet = f" {capital(_of_requirements(verdicts, 'not_met', 'not met'))}." if verdicts["not_met"] else ""
        fault = stated(faults[0].title, LONGEST_TITLE)
        return f"But the test is at fault. {fault} Put the test right and repeat it.{unmet}"
    if findings := pressing(record):
        return _to_settle(findings)
    if verdicts["inconclusive"] and "requirement" not in headline:
        return capital(_of_requirements(verdicts, "inconclusive", "not yet shown to be met."))
    if verdicts or not record.study.sets["test"].has_outcomes:
        return ""
    return "No requirements were declared, so whether that is good enough is left open."


def _waivers(record: Record) -> str:
    count = sum(bool(finding.waiver) for finding in record.findings)
    return f"The policy waives {spelled_count(count, 'finding')}." if count else ""


def _to_settle(findings: list[Finding]) -> str:
    """For whom the model fails, and then the gravest other matter."""
    doubted = groups_in_doubt(each for each in findings if each.severity == "high")
    leads = [cause.lead for cause in causes(findings) if group(cause.lead.group) not in doubted]
    untold = [stated(each.title, LONGEST_TITLE) for each in leads if each.code not in TOLD]
    if not doubted:
        which = "these and the other findings" if untold[2:] else "these matters" if leads[1:] else "this"
        return " ".join([*untold[:2], f"Settle {which} before relying on the model."])
    whom = "; ".join(shortened(each, LONGEST_TITLE) for each in doubted[:MOST_GROUPS])
    groups = spelled_count(len(doubted), "group") + (", such as" if len(doubted) > MOST_GROUPS else ":")
    return " ".join([f"It should not be relied on for {groups} {whom}.", *untold[:1]])


def _scope(record: Record) -> str:
    def named(sections: list[str]) -> str:
        return listed((TITLES.get(section, section).lower() for section in sections), most=4)

    gaps = [f"analyses failed in {named(record.sections_failed)}"] if record.sections_failed else []
    if skipped := record.sections_left_out:
        run = record.provenance.sections
        gaps.append(f"it covers only {named(run)}" if 0 < len(run) < len(skipped) else f"it left out {named(skipped)}")
    if gaps:
        return f"This audit is partial: {', and '.join(gaps)}."
    unmade = {check.code for check in record.checks if check.status == "not_assessed"}
    applicable = {check.code for check in record.applicable_checks}
    unseen = [what for what, codes in EXPECTED.items() if (own := applicable & {*codes}) and own <= unmade]
    return f"For lack of input, it was not checked for {listed(unseen, last='or')}." if unseen else ""

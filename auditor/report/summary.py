"""The conclusion, for page one and for the terminal. It says what the evidence shows, and never approves a model."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.sections import SECTIONS
from auditor.report.causes import causes
from auditor.report.chapter import TITLES
from auditor.report.phrases import shortened, spelled
from auditor.report.requirements import requirements
from auditor.report.standing import standing_sentence
from auditor.wording import capital, group, listed

Tone = Literal["bad", "caution", "good"]
LONGEST_TITLE = 120
MOST_GROUPS = 2
OF_GROUPS = ("requirement-not-met", "subgroup-gap", "subgroup-miscalibration", "baseline-wins")
TOLD = ("no-better-than-baseline", "requirement-not-met")  # the result and the headline have already said these
# What a reader would take to have been looked for, with the checks that look.
EXPECTED = {
    "leaks": ("duplicate-rows", "entity-overlap", "target-leakage", "trained-on-test"),
    "gaps between groups": ("subgroup-gap",),
    "failures on faulty inputs": ("fails-on-input",),
    "drift": ("covariate-shift", "prevalence-shift", "performance-change"),
}


@dataclass(frozen=True)
class Conclusion:
    headline: str
    tone: Tone
    sentences: tuple[str, ...]

    @property
    def text(self) -> str:
        return " ".join(self.sentences)


def conclusion(record: Record) -> Conclusion:
    verdicts = Counter(requirement.status for requirement in requirements(record))
    headline, tone = _headline(record, verdicts)
    concern = _concern(record, verdicts, headline)
    sentences = (_result(record), _calibration(record), concern, _waivers(record), _scope(record))
    return Conclusion(capital(headline), tone, tuple(filter(None, sentences)))


def pressing(record: Record) -> list[Finding]:
    """The high and medium findings that no waiver covers."""
    return [finding for finding in record.findings if finding.severity != "low" and not finding.waiver]


def undermining(record: Record) -> list[Finding]:
    """The findings that put the measured numbers themselves in doubt."""
    design = {check.code for check in record.checks if check.section == "design"}
    return [finding for finding in pressing(record) if finding.severity == "high" and finding.code in design]


def _headline(record: Record, verdicts: Counter) -> tuple[str, Tone]:
    """The gravest thing that is true."""
    severities = Counter(finding.severity for finding in pressing(record))
    waived = " beyond what is waived" * any(finding.waiver and finding.severity != "low" for finding in record.findings)
    if undermining(record):
        return "the measured results cannot be relied on", "bad"
    if verdicts["not_met"]:
        return _of_requirements(verdicts, "not_met", "not met"), "bad"
    if high := severities["high"]:
        return f"{spelled(high)} serious {'finding needs' if high == 1 else 'findings need'} attention", "bad"
    if record.is_partial:
        return "the audit is incomplete", "caution"
    if not record.study.sets["test"].has_outcomes:
        return "performance is unknown: there are no outcomes yet", "caution"
    if medium := severities["medium"]:
        return f"{spelled(medium)} {'finding calls' if medium == 1 else 'findings call'} for action", "caution"
    if verdicts["inconclusive"]:
        return _of_requirements(verdicts, "inconclusive", "not yet shown to be met"), "caution"
    if _skipped(record):
        return f"a partial audit, which found no serious fault{waived}", "caution"
    is_thin = 2 * _unsettled(record) > sum(check.applies for check in record.checks)
    tone: Tone = "caution" if is_thin else "good"
    if verdicts and not waived:
        return _of_requirements(verdicts, "met", "met"), tone
    return f"no serious fault was found{waived or ' in what could be checked' * bool(_unsettled(record))}", tone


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
        return f"Taken at face value, t{sentence[1:]}"
    return sentence or "The model’s overall performance was not measured."


def _calibration(record: Record) -> str:
    passed = any(check.code == "miscalibration" and check.status == "passed" for check in record.checks)
    return "Overall, its probabilities match what happened." * (passed and not undermining(record))


def _concern(record: Record, verdicts: Counter, headline: str) -> str:
    if faults := undermining(record):
        unmet = f" {capital(_of_requirements(verdicts, 'not_met', 'not met'))}." if verdicts["not_met"] else ""
        return f"But the test is at fault. {_stated(faults[0])} Put the test right and repeat it.{unmet}"
    if findings := pressing(record):
        return _to_settle(findings)
    if verdicts["inconclusive"] and "requirement" not in headline:
        return capital(_of_requirements(verdicts, "inconclusive", "not yet shown to be met."))
    if verdicts or not record.study.sets["test"].has_outcomes:
        return ""
    return "No requirements were declared, so whether that is good enough is left open."


def _waivers(record: Record) -> str:
    count = sum(bool(finding.waiver) for finding in record.findings)
    return f"The policy waives {spelled(count)} {'finding' if count == 1 else 'findings'}." if count else ""


def _to_settle(findings: list[Finding]) -> str:
    """For whom the model fails, and then the gravest other matter."""
    of_groups = [each for each in findings if each.severity == "high" and each.group and each.code in OF_GROUPS]
    doubted = list(dict.fromkeys(group(each.group) for each in of_groups))
    leads = [cause.lead for cause in causes(findings) if group(cause.lead.group) not in doubted]
    untold = [_stated(each) for each in leads if each.code not in TOLD]
    if not doubted:
        which = "these and the other findings" if untold[2:] else "these matters" if leads[1:] else "this"
        return " ".join([*untold[:2], f"Settle {which} before relying on the model."])
    whom = "; ".join(shortened(each, LONGEST_TITLE) for each in doubted[:MOST_GROUPS])
    groups = f"{spelled(len(doubted))} {'groups' if doubted[1:] else 'group'}"
    groups += ", such as" if doubted[MOST_GROUPS:] else ":"
    return " ".join([f"It should not be relied on for {groups} {whom}.", *untold[:1]])


def _stated(finding: Finding) -> str:
    return f"{shortened(finding.title.rstrip('.'), LONGEST_TITLE)}."


def _skipped(record: Record) -> list[str]:
    return [section for section in SECTIONS if section not in record.provenance.sections]


def _unsettled(record: Record) -> int:
    return sum(check.applies and check.status in ("inconclusive", "not_assessed") for check in record.checks)


def _scope(record: Record) -> str:
    def named(sections: list[str]) -> str:
        return listed((TITLES[section].lower() for section in sections), most=4)

    failed = {row.section for row in record.omissions if row.status == "error"}
    failed |= {row.section for row in record.checks if row.status == "error"}
    gaps = [f"analyses failed in {named([name for name in SECTIONS if name in failed])}"] if failed else []
    if skipped := _skipped(record):
        run = record.provenance.sections
        gaps.append(f"it covers only {named(run)}" if 0 < len(run) < len(skipped) else f"it left out {named(skipped)}")
    if gaps:
        return f"This audit is partial: {', and '.join(gaps)}."
    unmade = {check.code for check in record.checks if check.status == "not_assessed"}
    applicable = {check.code for check in record.checks if check.applies}
    unseen = [what for what, codes in EXPECTED.items() if (own := applicable & {*codes}) and own <= unmade]
    return f"For lack of input, it was not checked for {listed(unseen, last='or')}." if unseen else ""

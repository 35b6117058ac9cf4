"""What a diff amounts to, with what got worse first. It never approves a model."""

from dataclasses import dataclass

from auditor.record.changes import (
    Change,
    Conclusion,
    Condition,
    FindingChange,
    FindingChanges,
    MeasureChange,
    Tone,
    key_rows,
    leading,
)
from auditor.record.rows import SEVERITIES, Severity
from auditor.wording import capital, counted, listed, span

# Faults that let the answers into the test, and so flatter a score.
LEAKS = {
    "duplicate-rows": "copies of training rows in the test",
    "entity-overlap": "the same {entities} in training and test",
    "time-overlap": "training on the tested period",
    "target-leakage": "a feature that gives the outcome away",
    "late-feature": "a feature that is not known in time",
    "identifier-feature": "an identifier among the features",
    "preprocessing-leakage": "preprocessing fitted on the test rows",
    "trained-on-test": "training on the test rows",
}


def arrivals(findings: FindingChanges, least: Severity) -> list[FindingChange]:
    """The findings that count, are this severe or more, and were absent, milder or waived before."""
    risen = [each for each in findings.remaining if each.has_risen or each.was_waived]
    severe = SEVERITIES[: SEVERITIES.index(least) + 1]
    return [each for each in (*findings.new, *risen) if each.severity in severe and not each.waiver]


def movement(row: MeasureChange) -> str:
    """recall for sex “female” fell from 0.71 to 0.62"""
    was, now = row.both
    if was == now:
        return f"{row.label}{row.where} stayed at {now}"
    return f"{row.label}{row.where} {'rose' if (row.difference or 0) > 0 else 'fell'} from {was} to {now}"


def is_sounder(measures: list[MeasureChange], key_metrics: list[str], findings: FindingChanges) -> bool:
    """Whether the score fell as the leaks in the earlier test were put right, and none is left."""
    main, left = _main(measures, key_metrics), [*findings.new, *findings.remaining, *findings.unresolved]
    return bool(main and main.change == "worse" and _leak_codes(findings.resolved) and not _leak_codes(left))


def _main(measures: list[MeasureChange], key_metrics: list[str]) -> MeasureChange | None:
    return next((row for row in key_rows(measures, key_metrics) if row.difference is not None), None)


def _leak_codes(findings: list[FindingChange]) -> list[str]:
    return list(dict.fromkeys(each.code for each in findings if each.code in LEAKS and each.severity != "low"))


@dataclass(frozen=True)
class Case:
    """All that the conclusion weighs."""

    measures: list[MeasureChange]
    key_metrics: list[str]
    findings: FindingChanges
    conditions: list[Condition]
    loosened: int
    policy: int
    paired: bool
    cases: str
    entities: str

    def material(self, change: Change) -> list[MeasureChange]:
        return leading(self.measures, self.key_metrics, change)

    @property
    def headline(self) -> MeasureChange | None:
        return _main(self.measures, self.key_metrics)

    @property
    def is_sounder(self) -> bool:
        return is_sounder(self.measures, self.key_metrics, self.findings)

    def leaks(self, findings: list[FindingChange]) -> list[str]:
        return [LEAKS[code].format(entities=self.entities) for code in _leak_codes(findings)]


def conclude(case: Case) -> Conclusion:
    headline, tone = _headline(case)
    sentences = [*_results(case), _credibility(case), _findings(case), _goalposts(case), _caveat(case)]
    return Conclusion(headline=capital(headline), tone=tone, sentences=list(filter(None, sentences)))


def _headline(case: Case) -> tuple[str, Tone]:
    """The gravest thing that is true."""
    worse, better, main = case.material("worse"), case.material("better"), case.headline
    if case.is_sounder:
        return "the score is lower, and more credible", "bad" if case.loosened else "caution"
    if case.leaks(arrivals(case.findings, "high")):
        return "the new results cannot be relied on", "bad"
    if worse:
        groups = [row for row in worse if row.group]
        if groups and main and main.change == "better":
            return f"better overall, but worse{groups[0].where}", "bad"
        return f"{worse[0].label} got worse{worse[0].where}", "bad"
    if serious := arrivals(case.findings, "high"):
        return f"{counted(len(serious), 'serious finding has', 'serious findings have')} appeared", "bad"
    if case.loosened:
        return "the new audit asks less than the earlier one", "bad"
    if pressing := arrivals(case.findings, "medium"):
        return f"{counted(len(pressing), 'finding now calls', 'findings now call')} for action", "caution"
    tone: Tone = "caution" if case.findings.unresolved or case.policy else "good"
    if better:
        return f"{better[0].label} improved{better[0].where}, and no material loss was found", tone
    if main is None:
        return "performance could not be compared", "caution"
    return "no material change in performance was found", tone


def _results(case: Case) -> list[str]:
    """The headline measure, and the chief other loss. A loss that the headline would hide comes first."""
    worse, main = case.material("worse"), case.headline
    others = [row for row in worse if row is not main]
    losses = []
    if others:
        more = f", and {counted(len(others) - 1, 'more group or scenario', 'more groups or scenarios')} lost"
        first = next((row for row in others if row.group), others[0])
        losses = [f"{capital(movement(first))}{more if others[1:] else ''}."]
    if main is None:
        return losses or ["The audits share no overall measure of performance."]
    overall = movement(main)
    if main.difference:
        verdict = "" if main.material else ", within chance" if main.change == "unclear" else ", not a material change"
        overall += f" (difference {span(main, signed=True)}{verdict})"
    if losses and main not in worse:
        return [*losses, f"Overall, {overall}."]
    return [f"{capital(overall)}.", *([] if case.is_sounder else losses)]


def _credibility(case: Case) -> str:
    if case.is_sounder:
        faults = listed(case.leaks(case.findings.resolved), most=4)
        serious = arrivals(case.findings, "high")
        shown = (
            f" That is put right, but {counted(len(serious), 'serious finding is', 'serious findings are')} new."
            * bool(serious)
        )
        return f"The lower score is the more credible one. The earlier one was flattered by {faults}.{shown}"
    if leaks := case.leaks(case.findings.new):
        return f"The new score may be flattered by {listed(leaks, most=4)}."
    if leaks := case.leaks(case.findings.remaining):
        return f"Both scores may be flattered by {listed(leaks, most=4)}."
    return ""


def _findings(case: Case) -> str:
    found = case.findings
    counts = {
        "new": found.new,
        "resolved": found.resolved,
        "remaining": found.remaining,
        "gone without being resolved": found.unresolved,
    }
    told = [f"{len(findings):,} {state}" for state, findings in counts.items() if findings]
    among = {"more severe than before": sum(each.has_risen for each in found.remaining), "waived": len(found.waived)}
    notes = "".join(f"; {counted(count, 'is', 'are')} {state}" for state, count in among.items() if count)
    return f"Findings: {listed(told)}{notes}." if told else "Neither audit has a finding."


def _goalposts(case: Case) -> str:
    moved = [f"The new audit asks less in {counted(case.loosened, 'way')}."] if case.loosened else []
    return " ".join(moved + (["The policy or its waivers changed."] if case.policy else []))


def _caveat(case: Case) -> str:
    if not case.paired:
        if case.is_sounder:  # other cases are part of the remedy
            return ""
        return f"The tested {case.cases} are not shown to be the same, which may explain a difference."
    differing = [each.name for each in case.conditions if not each.same]
    return f"The {listed(differing)} changed too." if differing else ""

"""Selects the few changes that sum up a diff, and writes its conclusion, losses first. It never approves a model."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from auditor.record.changes import (
    FEWER_ANSWERS,
    Change,
    Changes,
    Conclusion,
    FindingChange,
    FindingChanges,
    MeasureChange,
    Tone,
)
from auditor.record.record import Record
from auditor.record.rows import SEVERITIES, Finding, Severity
from auditor.record.tags import Tag
from auditor.wording import capital, counted, listed, paragraph, span


class Segment(NamedTuple):
    """A group under a scenario. Either may be empty."""

    group: frozenset[tuple[str, str]]
    scenario: str | None

    def within(self, breakdowns: set[frozenset[str]]) -> Iterator["Segment"]:
        """Yield the segments that contain this one: coarser groups, with and without the scenario."""
        for columns in breakdowns:
            group = frozenset((column, value) for column, value in self.group if column in columns)
            yield from (Segment(group, None), Segment(group, self.scenario))


def key_rows(measures: list[MeasureChange], key_metrics: list[str]) -> list[MeasureChange]:
    """Return the model's overall key measures, the headline first."""
    overall = {row.metric: row for row in reversed(measures) if row.is_models and row.is_overall}
    return [overall[metric] for metric in key_metrics if metric in overall]


def main_changes(measures: list[MeasureChange], key_metrics: list[str], change: Change) -> list[MeasureChange]:
    """Return the material changes in one direction, without redundant ones.

    Metrics are correlated, so one represents each group or scenario. A group that only moved with a wider one, or a
    scenario that only moved with the plain test, is left out.
    """
    rank = {metric: at for at, metric in enumerate(key_metrics)}
    by_segment: dict[Segment, list[MeasureChange]] = defaultdict(list)
    material = [row for row in measures if row.material and row.change == change]
    for row in sorted(material, key=lambda row: (rank.get(row.metric, len(rank)), row.p_value)):
        by_segment[Segment(frozenset(row.group.items()), row.scenario)].append(row)
    breakdowns = {frozenset(rows[0].group) for rows in by_segment.values()}
    kept: dict[Segment, list[MeasureChange]] = {}
    for segment in sorted(by_segment, key=lambda segment: (segment.scenario is not None, len(segment.group))):
        wider = (row for each in segment.within(breakdowns) for row in kept.get(each, []))
        if not any(_moved_with(by_segment[segment][0], row) for row in wider):
            kept[segment] = by_segment[segment]
    return [rows[0] for rows in kept.values()]


def _moved_with(row: MeasureChange, wider: MeasureChange) -> bool:
    """Return whether a change is not significantly larger than that of a wider segment."""
    if row.low is None or row.high is None or wider.difference is None:
        return row.label == wider.label
    return row.label == wider.label and min(abs(row.low), abs(row.high)) <= abs(wider.difference)


def unique_rows(rows: list[MeasureChange]) -> list[MeasureChange]:
    """Remove repeated rows, and keep the order."""
    return list({id(row): row for row in rows}.values())


def newly_raised(findings: FindingChanges, least: Severity) -> list[FindingChange]:
    """Return the unwaived findings of severity `least` or more that were absent, milder or waived before."""
    risen = [each for each in findings.remaining if each.has_risen or each.was_waived]
    severe = SEVERITIES[: SEVERITIES.index(least) + 1]
    return [each for each in (*findings.new, *risen) if each.severity in severe and not each.waiver]


def describe_change(row: MeasureChange) -> str:
    """Describe a change, as in "recall for sex “female” fell from 0.71 to 0.62"."""
    was, now = row.both
    if was == now or not row.difference:
        return f"{row.label}{row.where} stayed at {now}"
    return f"{row.label}{row.where} {'rose' if row.difference > 0 else 'fell'} from {was} to {now}"


def doubts_about_results(record: Record) -> list[Finding]:
    """Return the findings, waived or not, that put the measured numbers themselves in doubt."""
    codes = [check.code for check in record.checks if Tag.INVALIDATES in check.tags or check.section == "design"]
    return [finding for finding in record.findings_of(*codes) if finding.severity == "high"]


def was_flattered(changes: Changes) -> bool:
    """Return whether the score fell, the earlier audit's leaks are resolved, and none remains."""
    found = changes.findings
    if not _leaks(changes, found.resolved) or _leaks(changes, [*found.new, *found.remaining]):
        return False
    return (main := _headline_measure(changes)) is not None and main.change == "worse"


def with_leaks(changes: Changes, record: Record) -> Changes:
    """Return the changes with the names of their findings' leaks, by the tags of the record's checks.

    Leaks that are known from the card alone are left out, since rewording the card would make them disappear.
    """
    found = changes.findings
    raised = {each.code for each in (*found.new, *found.remaining, *found.resolved)}
    codes = raised.intersection(record.codes_tagged(Tag.LEAK)).difference(record.codes_tagged(Tag.PROCEDURAL))
    return changes.model_copy(update={"leaks": {code: name for code in codes for name in record.faults_named([code])}})


def _leaks(changes: Changes, findings: list[FindingChange]) -> list[str]:
    """Return the names of the high and medium leaks among these findings, without repeats."""
    codes = dict.fromkeys(each.code for each in findings if each.is_serious)
    return [changes.leaks[code] for code in codes if code in changes.leaks]


def _headline_measure(changes: Changes) -> MeasureChange | None:
    return next((row for row in key_rows(changes.measures, changes.key_metrics) if row.difference is not None), None)


def conclude(changes: Changes) -> Conclusion:
    fewer_answers = [each.text for each in changes.loosened if each.key == FEWER_ANSWERS]
    loosened = len(changes.loosened) - len(fewer_answers)
    headline, tone = _headline(changes)
    questions = [f"{len(own):,} {state}" for state, own in changes.questions if own]
    asks_less = f"The new audit asks less in {counted(loosened, 'way')}." if loosened else ""
    sentences = [
        *fewer_answers,
        *_results(changes),
        _credibility(changes),
        _findings(changes.findings),
        f"Questions: {listed(questions)}." if questions else "",
        paragraph(asks_less, "The policy or its waivers changed." if changes.policy else ""),
        _caveat(changes),
    ]
    return Conclusion(headline=capital(headline), tone=tone, sentences=list(filter(None, sentences)))


def _headline(changes: Changes) -> tuple[str, Tone]:
    """Return the most serious statement that is true of the diff, and its tone."""
    worse, better = (main_changes(changes.measures, changes.key_metrics, change) for change in ("worse", "better"))
    main = _headline_measure(changes)
    if any(each.key == FEWER_ANSWERS for each in changes.loosened):
        return f"the new version answers fewer {changes.terms.cases}", "bad"
    if was_flattered(changes):
        return "the score is lower, and more credible", "bad" if changes.loosened else "caution"
    if _leaks(changes, newly_raised(changes.findings, "high")):
        return "the new results cannot be relied on", "bad"
    if worse:
        groups = [row for row in worse if row.group]
        if groups and main and main.change == "better":
            return f"better overall, but worse{groups[0].where}", "bad"
        return f"{worse[0].label} got worse{worse[0].where}", "bad"
    if serious := newly_raised(changes.findings, "high"):
        return f"{counted(len(serious), 'serious finding has', 'serious findings have')} appeared", "bad"
    if changes.loosened:
        return "the new audit asks less than the earlier one", "bad"
    if medium := newly_raised(changes.findings, "medium"):
        return f"{counted(len(medium), 'finding now calls', 'findings now call')} for action", "caution"
    tone: Tone = "caution" if changes.findings.unresolved or changes.questions.new or changes.policy else "good"
    if better:
        return f"{better[0].label} improved{better[0].where}, and no material loss was found", tone
    if main is None:
        return "performance could not be compared", "caution"
    return "no material change in performance was found", tone


def _results(changes: Changes) -> list[str]:
    """Describe the headline measure and the main other loss, which comes first if the headline would hide it."""
    worse, main = main_changes(changes.measures, changes.key_metrics, "worse"), _headline_measure(changes)
    others = [row for row in worse if row is not main]
    losses = []
    if others:
        more = f", and {counted(len(others) - 1, 'more group or scenario', 'more groups or scenarios')} lost"
        first = next((row for row in others if row.group), others[0])
        losses = [f"{capital(describe_change(first))}{more if others[1:] else ''}."]
    if main is None:
        return losses or ["The audits share no overall measure of performance."]
    overall = describe_change(main)
    if main.difference:
        verdict = "" if main.material else ", within chance" if main.change == "unclear" else ", not a material change"
        if main.change == "changed" and main.reason:
            verdict = ", which the unanswered cases could explain"
        overall += f" (difference {span(main, signed=True)}{verdict})"
    if losses and main not in worse:
        return [*losses, f"Overall, {overall}."]
    return [f"{capital(overall)}.", *([] if was_flattered(changes) else losses)]


def _credibility(changes: Changes) -> str:
    """Describe how leaks affect the old score, the new one or both."""
    if was_flattered(changes):
        faults = listed(_leaks(changes, changes.findings.resolved), most=4)
        serious = len(newly_raised(changes.findings, "high"))
        but = f", but {counted(serious, 'serious finding is', 'serious findings are')} new" if serious else ""
        credible = f"The lower score is the more credible one: the earlier one was flattered by {faults}."
        return f"{credible} That is put right{but}."
    if leaks := _leaks(changes, changes.findings.new):
        return f"The new score may be flattered by {listed(leaks, most=4)}."
    if leaks := _leaks(changes, changes.findings.remaining):
        return f"Both scores may be flattered by {listed(leaks, most=4)}."
    return ""


def _findings(found: FindingChanges) -> str:
    counts = {"new": found.new, "resolved": found.resolved, "remaining": found.remaining}
    parts = [f"{len(findings):,} {state}" for state, findings in counts.items() if findings]
    among = {
        "more severe than before": sum(each.has_risen for each in found.remaining),
        "no longer raised, but not shown to be better": len(found.unresolved),
        "newly raised, but not shown to be worse": sum(bool(each.note) for each in found.new),
        "waived": len(found.waived),
    }
    notes = "".join(f"; {counted(count, 'is', 'are')} {state}" for state, count in among.items() if count)
    return f"Findings: {listed(parts)}{notes}." if parts else "Neither audit has a finding."


def _caveat(changes: Changes) -> str:
    """Describe other differences between the audits that may explain a change."""
    if not changes.paired:
        if was_flattered(changes):  # other cases are part of the remedy
            return ""
        return f"The tested {changes.terms.cases} are not shown to be the same, which may explain a difference."
    differing = [each.name for each in changes.conditions if not each.same]
    return f"The {listed(differing)} changed too." if differing else ""

"""How much follow-up reaches the horizon."""

from typing import cast

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.registry import Evidence, analysis, check
from auditor.analysis.views import without_predictions
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.performance import thresholds
from auditor.sections.performance.results import FollowUp, PerformanceTag, UnfollowedGroup
from auditor.stats.cases import Cases
from auditor.stats.metric import Total
from auditor.stats.survival import CensoringCurves
from auditor.study.rows import WHOLE, Grouper, Rows
from auditor.study.study import Study
from auditor.tasks.censoring import on_grid
from auditor.tasks.survival import Survival

MAX_GROUPS = 10


@analysis("performance.follow_up", "Follow-up")
def follow_up(study: Study) -> Evidence[FollowUp]:
    needs.trait(study, study.traits.has_censoring)
    needs.cases(study, "actual")
    task = cast(Survival, study.task)

    def count(rows: Rows) -> dict[str, int]:
        facts = rows.facts
        masks = {"events": facts.actual, "competing": facts.extra["is_competing"]}
        masks |= {"censored": facts.extra["is_censored"], "unfollowed": ~facts.extra["is_followed"]}
        return {name: int(np.count_nonzero(mask)) for name, mask in masks.items()}

    counts, curves = study.test.fold(count), censoring_curves(study, WHOLE)
    found = FollowUp(
        **counts,
        event_free=len(study.test) - counts["events"] - counts["competing"] - counts["censored"],
        uncensored=curves.at(task.horizon)[0],
        median=float(f"{curves.median():.2g}"),
        censored_by=task.censored_by,
        unfollowed_groups=_unfollowed_groups(study) if counts["unfollowed"] else [],
    )
    return Evidence(found)


def follow_up_times(study: Study, cases: Cases) -> np.ndarray:
    return on_grid(cases.extra["duration"], cast(Survival, study.task).horizon, study.test.partitions > 1)


def censoring_curves(study: Study, by: Grouper) -> CensoringCurves:
    def curves(rows: Rows) -> CensoringCurves:
        cases = rows.facts.ignoring_censoring()
        return CensoringCurves.of(
            follow_up_times(study, cases), cases.extra["is_censored"], cases.weights, by.remembered(rows), by.size
        )

    return study.test.fold(curves)


def _unfollowed_groups(study: Study) -> list[UnfollowedGroup]:
    """Return the declared groups that lie wholly in strata whose follow-up stops short of the horizon."""
    followed, found = Total(lambda cases: cases.extra["is_followed"], with_censored=True), []
    for grouping in map(study.grouping, study.card.columns.grouped_by):
        is_lost = study.test.tally([followed], grouping, without_predictions)[followed][0] == 0
        lost = np.flatnonzero(is_lost & ~grouping.is_too_small)[:MAX_GROUPS]
        found += [UnfollowedGroup(group=grouping.groups[index], rows=grouping.rows[index]) for index in lost]
    return found


@check(
    "short-follow-up",
    "Does enough follow-up reach the horizon?",
    reads=follow_up,
    limit=thresholds.LOST_SHARE_LIMIT,
    tags=[PerformanceTag.FOLLOW_UP],
)
def short_follow_up(found: FollowUp, record: Record, limit: float) -> list[Finding]:
    """Estimates the share of cases whose follow-up would end before the horizon, had they no event.

    The limit is that share, from the reverse Kaplan-Meier curve. Past it the finding is medium, since a few cases then
    stand for all the others. Cases of a group or a period that is not followed to the horizon count in no measure of
    the risk by then. That is a low finding, or a medium one where it leaves a site or a sensitive group untested.
    """
    cases, by, findings = record.terms.cases, record.horizon, []
    advice = "Set an earlier `evaluation.horizon`, with the risks by then, or audit again after longer follow-up."
    if found.uncensored is not None and 1 - found.uncensored > limit:
        findings.append(
            Finding(
                severity="medium",
                title=f"Little follow-up reaches {by}",
                message=f"Follow-up ends earlier for an estimated {wording.percent(1 - found.uncensored)} of {cases}. "
                f"The results rest on {record.cases(found.event_free)} seen to be event-free by then, "
                "who must stand for all the others.",
                advice=advice,
            )
        )
    must_be_tested = {*record.card.columns.sensitive, record.card.columns.site}
    untested = [each for each in found.unfollowed_groups if set(each.group) & must_be_tested]
    findings += [
        Finding(
            severity="medium",
            title=f"The risks could not be tested {record.where(each.group)}",
            message=f"Too few of these {each.rows:,} {cases} were followed to {by}. The results at the horizon say "
            "nothing about them, and a gap to other groups would not be seen.",
            advice=advice,
            columns=list(each.group),
            group=each.group,
        )
        for each in untested
    ]
    if found.unfollowed > max((each.rows for each in untested), default=0):
        named = wording.listed((record.where(each.group) for each in found.unfollowed_groups), most=3)
        findings.append(
            Finding(
                severity="low",
                title=f"The risks of {record.cases(found.unfollowed)} could not be tested",
                message=f"They belong to groups or periods in which hardly anyone was followed to {by}"
                f"{f', among them all {named}' * bool(named)}. They count in the concordance, and in no measure of the "
                "risk at the horizon.",
                advice=advice,
                columns=found.censored_by,
                about="unfollowed",
            )
        )
    return findings

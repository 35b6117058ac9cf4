"""Holds measures to the declared requirements, on the test set or under a scenario."""

from auditor.analyses.measures import measures
from auditor.analyses.needs import remedy
from auditor.analyses.overall import overall_sums
from auditor.card.schema import Requirement
from auditor.record.rows import Measure, RequirementResult, Verdict, margin, worst_first
from auditor.stats.significance import rows_to_settle
from auditor.study.rows import WHOLE, Source, View
from auditor.study.study import Study

MOST_GROUPS_LISTED = 200  # the worst come first, so the verdict never depends on those left out


def results_of(study: Study, index: int, source: Source, view: View | None = None) -> list[RequirementResult]:
    """The results of the requirement at `index`: one, or one for each group, the worst first."""
    required = study.card.requirements[index]
    metric = study.task.metric(required.metric, required.at)
    if metric is None or (lacking := metric.lacks(study.test.example.cases)):
        return [unmeasured(required, index, remedy(lacking[0] if metric else "probability"))]
    grouping = study.grouping(required.by) if required.by else None
    is_overall = source is study.test and not (grouping or view)
    sums = overall_sums(study) if is_overall else source.tally([metric], grouping or WHOLE, view)
    rows = measures(sums, [metric], grouping)
    return sorted((result_of(required, index, row) for row in rows), key=worst_first)[:MOST_GROUPS_LISTED]


def unmeasured(required: Requirement, index: int, reason: str) -> RequirementResult:
    return RequirementResult(
        index=index, status="inconclusive", reason=reason, **required.model_dump(exclude={"by", "name"})
    )


def result_of(required: Requirement, index: int, row: Measure) -> RequirementResult:
    status: Verdict = "inconclusive"
    needed = None
    if row.value is not None and row.low is not None and row.high is not None:
        least, most = required.min, required.max
        if min(margin(row.low, least, most), margin(row.high, least, most)) >= 0:
            status = "met"
        elif min(margin(row.high, least, None), margin(row.low, None, most)) < 0:
            status = "not_met"
        else:
            needed = rows_to_settle(row.n, (row.high - row.low) / 2, abs(margin(row.value, least, most)))
    return RequirementResult(
        index=index,
        status=status,
        needed=needed and max(needed, row.n + 1),
        **required.model_dump(include={"min", "max", "scenario"}),
        **row.model_dump(include={"metric", "at", "group", "value", "low", "high", "n", "reason"}),
    )

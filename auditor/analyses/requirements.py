"""Holds measures to the declared requirements, on the test set or under a scenario."""

import numpy as np

from auditor.analyses.measures import measures
from auditor.analyses.needs import remedy
from auditor.card.schema import Requirement
from auditor.record.rows import Measure, RequirementResult, Verdict
from auditor.stats.significance import rows_to_settle
from auditor.study.rows import WHOLE, Source, View
from auditor.study.study import Study

MOST_GROUPS_LISTED = 200  # the worst come first, so the verdict never depends on those left out
ORDER: tuple[Verdict, ...] = ("not_met", "inconclusive", "met")


def results_of(study: Study, index: int, source: Source, view: View | None = None) -> list[RequirementResult]:
    """The results of the requirement at `index`: one, or one for each group, the worst first."""
    required = study.card.requirements[index]
    metric = study.task.metric(required.metric, required.at)
    if metric is None or (lacking := metric.lacks(study.test.example.cases)):
        return [unmeasured(required, index, remedy(lacking[0] if metric else "probability"))]
    grouping = study.grouping(required.by) if required.by else None
    rows = measures(source.tally([metric], grouping or WHOLE, view), [metric], grouping)
    results = [result_of(required, index, row) for row in rows]
    results.sort(key=lambda each: (ORDER.index(each.status), margin(required, each.value)))
    return results[:MOST_GROUPS_LISTED]


def unmeasured(required: Requirement, index: int, reason: str) -> RequirementResult:
    return RequirementResult(
        index=index, status="inconclusive", reason=reason, **required.model_dump(exclude={"by", "name"})
    )


def margin(required: Requirement, value: float | None) -> float:
    """How far a value is inside the limits; negative outside them."""
    if value is None:
        return np.inf
    return min(
        np.inf if required.min is None else value - required.min,
        np.inf if required.max is None else required.max - value,
    )


def result_of(required: Requirement, index: int, row: Measure) -> RequirementResult:
    status: Verdict = "inconclusive"
    needed = None
    if row.value is not None and row.low is not None and row.high is not None:
        if min(margin(required, row.low), margin(required, row.high)) >= 0:
            status = "met"
        elif margin(required, float(np.clip(_inside(required), row.low, row.high))) < 0:
            status = "not_met"
        else:
            needed = rows_to_settle(row.n, (row.high - row.low) / 2, abs(margin(required, row.value)))
    return RequirementResult(
        index=index,
        status=status,
        needed=needed and max(needed, row.n + 1),
        **required.model_dump(include={"min", "max", "scenario"}),
        **row.model_dump(include={"metric", "at", "group", "value", "low", "high", "n", "reason"}),
    )


def _inside(required: Requirement) -> float:
    """A value that meets the requirement."""
    return next(limit for limit in (required.min, required.max) if limit is not None)

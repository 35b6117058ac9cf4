"""The groupings of the test set, and the sums by group that this section's analyses share."""

from collections.abc import Iterable

import numpy as np

from auditor.analysis.registry import NotAssessed
from auditor.stats.contrasts import pool_into
from auditor.stats.metric import Metric, Term
from auditor.stats.sums import ResampledSums
from auditor.study.groups import Grouping, choose_intersections
from auditor.study.levels import MISSING
from auditor.study.memoize import memoize
from auditor.study.study import Study

MANY_GROUPS = 50  # past this, a column's groups get the main metrics only
MAIN_METRICS = ("prevalence", "expected_value", "selection_rate", "accuracy", "mae")


def grouped_columns(study: Study) -> list[str]:
    """Return the sensitive and segment columns. Raise NotAssessed if there are none."""
    if not (columns := study.card.columns.grouped_by):
        raise NotAssessed("No groups are named. Give `columns.sensitive` or `columns.segments`.")
    return columns


def sensitive_columns(study: Study) -> list[str]:
    """Return the sensitive columns. Raise NotAssessed if there are none."""
    if not study.card.columns.sensitive:
        raise NotAssessed("No sensitive column is named. Give `columns.sensitive`.")
    return list(dict.fromkeys(study.card.columns.sensitive))


def is_sensitive(study: Study, grouping: Grouping) -> bool:
    return grouping.columns[0] in study.card.columns.sensitive


def criteria_groupings(study: Study) -> list[Grouping]:
    """Return the groupings that fairness criteria apply to: sensitive ones or, for a declared criterion, segments."""
    columns = study.card.columns
    named = columns.sensitive or (columns.segments if study.card.fairness.criterion else [])
    return [study.grouping(column) for column in dict.fromkeys(named)]


@memoize
def intersections(study: Study) -> dict[tuple[str, ...], bool]:
    """Return each combination of sensitive columns, and whether it is coarse enough to be formed."""
    sizes = {column: study.grouping(column).size for column in study.card.columns.sensitive}
    return choose_intersections(sizes, len(study.test), study.card)


def groupings(study: Study) -> list[Grouping]:
    """Return the grouping of each column, and then those of the intersections."""
    singles = [study.grouping(column) for column in grouped_columns(study)]
    return [*singles, *(study.grouping(*columns) for columns, formed in intersections(study).items() if formed)]


def tracked_metrics(study: Study) -> list[Metric]:
    """Return the key and the required metrics, which a diff tracks in every group."""
    required = [study.task.metric(each.metric, each.at) for each in study.card.requirements]
    return list(dict.fromkeys([*study.key_metrics, *(metric for metric in study.metrics if metric in required)]))


def metrics_of(study: Study, grouping: Grouping) -> list[Metric]:
    """Return all metrics for a single column with few groups, and else only the main ones."""
    if len(grouping.columns) == 1 and grouping.size <= MANY_GROUPS:
        return study.metrics
    return list(
        dict.fromkeys([*tracked_metrics(study), *(each for each in study.metrics if each.name in MAIN_METRICS)])
    )


@memoize
def group_sums(study: Study, grouping: Grouping) -> ResampledSums:
    return study.test.tally(metrics_of(study, grouping), grouping)


@memoize
def pooled_sums(study: Study, grouping: Grouping) -> ResampledSums:
    """Return the sums by group, with each too-small group pooled into its host.

    No published figure of a group, or of the rest, can then reveal a small group by subtraction.
    """
    return pool_into(group_sums(study, grouping), grouping.host)


def pooled_tally(study: Study, grouping: Grouping, wanted: Iterable[Metric | Term]) -> ResampledSums:
    """Return sums pooled as in `pooled_sums`, for other metrics or terms."""
    return pool_into(study.test.tally(wanted, grouping), grouping.host)


def has_label(grouping: Grouping) -> np.ndarray:
    """Return a mask of the groups that have no missing value in any of their columns."""
    return np.array([MISSING not in group.values() for group in grouping.groups])

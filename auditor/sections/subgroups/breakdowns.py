"""The ways in which the test set is broken down, and the sums that the analyses of groups share."""

from collections.abc import Iterable

import numpy as np

from auditor.analysis.registry import NotAssessed
from auditor.stats.contrasts import pooled
from auditor.stats.metric import Metric, Term
from auditor.stats.sums import Sums
from auditor.study.groups import Grouping
from auditor.study.intersections import choose_intersections
from auditor.study.levels import MISSING
from auditor.study.memoize import memoize
from auditor.study.study import Study

MANY_GROUPS = 50  # past this, a column's groups get the main metrics only
ALSO_MAIN = ("prevalence", "expected_value", "selection_rate", "accuracy", "mae")


def declared(study: Study) -> list[str]:
    if not (columns := study.card.columns.grouped_by):
        raise NotAssessed("No groups are named. Give `columns.sensitive` or `columns.segments`.")
    return columns


def sensitive(study: Study) -> list[str]:
    if not study.card.columns.sensitive:
        raise NotAssessed("No sensitive column is named. Give `columns.sensitive`.")
    return list(dict.fromkeys(study.card.columns.sensitive))


def is_sensitive(study: Study, grouping: Grouping) -> bool:
    return grouping.columns[0] in study.card.columns.sensitive


def governed(study: Study) -> list[Grouping]:
    """Return the groupings that fairness criteria apply to: sensitive ones or, for a declared criterion, segments."""
    columns = study.card.columns
    named = columns.sensitive or (columns.segments if study.card.fairness.criterion else [])
    return [study.grouping(column) for column in dict.fromkeys(named)]


@memoize
def intersections(study: Study) -> dict[tuple[str, ...], bool]:
    """Those of the sensitive columns, and whether each is formed."""
    sizes = {column: study.grouping(column).size for column in study.card.columns.sensitive}
    return choose_intersections(sizes, len(study.test), study.card)


def groupings(study: Study) -> list[Grouping]:
    """Each column's, and then the intersections."""
    singles = [study.grouping(column) for column in declared(study)]
    return [*singles, *(study.grouping(*columns) for columns, formed in intersections(study).items() if formed)]


def followed(study: Study) -> list[Metric]:
    """The key and the required metrics, which a diff follows in every group."""
    required = [study.task.metric(each.metric, each.at) for each in study.card.requirements]
    return list(dict.fromkeys([*study.key_metrics, *(metric for metric in study.metrics if metric in required)]))


def metrics_of(study: Study, grouping: Grouping) -> list[Metric]:
    if len(grouping.columns) == 1 and grouping.size <= MANY_GROUPS:
        return study.metrics
    return list(dict.fromkeys([*followed(study), *(each for each in study.metrics if each.name in ALSO_MAIN)]))


@memoize
def sums_of(study: Study, grouping: Grouping) -> Sums:
    return study.test.tally(metrics_of(study, grouping), grouping)


@memoize
def safe_sums(study: Study, grouping: Grouping) -> Sums:
    """Sums from which no figure of a group that `has_results`, or of the rest, gives a small group away."""
    return pooled(sums_of(study, grouping), grouping.host)


def safe_tally(study: Study, grouping: Grouping, wanted: Iterable[Metric | Term]) -> Sums:
    """Like `safe_sums`, for other terms."""
    return pooled(study.test.tally(wanted, grouping), grouping.host)


def is_named(grouping: Grouping) -> np.ndarray:
    """Marks the groups that no blank has a part in."""
    return np.array([MISSING not in group.values() for group in grouping.groups])


def places(grouping: Grouping, groups: list[int]) -> np.ndarray:
    """For each group of the column, its place among the chosen ones; one past them for the others."""
    place = np.full(grouping.size, len(groups))
    place[groups] = np.arange(len(groups))
    return place[grouping.host]

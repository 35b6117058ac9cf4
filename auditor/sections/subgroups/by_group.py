"""Each group's counts and metrics, within a budget for the size of the record."""

from typing import Any

import numpy as np

from auditor.analysis.banding import largest_groups
from auditor.analysis.measures import measures
from auditor.analysis.registry import Evidence, analysis
from auditor.record.rows import Measure
from auditor.sections.subgroups.effect_sizes import criteria_of, searched_metrics
from auditor.sections.subgroups.groupings import group_sums, groupings, intersections, metrics_of, tracked_metrics
from auditor.sections.subgroups.results import ByGroup, GroupBreakdown, GroupConfusion, GroupFacts
from auditor.stats.binning import crosstab
from auditor.stats.metric import Metric
from auditor.study.groups import Grouping
from auditor.study.privacy import Disclosure
from auditor.study.rows import Rows
from auditor.study.study import Study

MAX_MEASURES = 3000  # about 0.7 MB, and half as much again for replicates
MAX_PAIRED = 200  # groups
CALIBRATION_METRICS = ("observed_expected", "mean_error", "calibration_slope")
MAX_CLASSES = 10  # for a confusion matrix in each group


@analysis("subgroups.by_group", "Measures for each group")
def by_group(study: Study) -> Evidence[ByGroup]:
    rows: list[Measure] = []
    breakdowns, pairs_left = [], MAX_PAIRED
    for grouping, kept in _groups_to_record(study).items():
        sums, metrics = group_sums(study, grouping), metrics_of(study, grouping)
        rows += measures(sums, metrics, grouping, only=kept[:pairs_left], paired=_paired_metrics(study, grouping))
        rows += measures(sums, metrics, grouping, only=kept[pairs_left:])
        pairs_left = max(pairs_left - len(kept), 0)
        breakdowns.append(_breakdown(study, grouping, kept))
    unformed = [list(columns) for columns, formed in intersections(study).items() if not formed]
    return Evidence(ByGroup(breakdowns=breakdowns, intersections_left_out=unformed), rows)


def _paired_metrics(study: Study, grouping: Grouping) -> list[Metric]:
    """Return the metrics that keep bootstrap replicates for a diff: the tracked ones, and those behind findings."""
    if len(grouping.columns) > 1:
        return tracked_metrics(study)
    of_criteria = [metric for metrics in criteria_of(study).values() for metric in metrics]
    return [
        *tracked_metrics(study),
        *searched_metrics(study),
        *of_criteria,
        *(m for m in study.metrics if m.name in CALIBRATION_METRICS),
    ]


def _groups_to_record(study: Study) -> dict[Grouping, list[int]]:
    """Return the groups to record. Single columns are served first, and unused budget passes to the next."""
    cost = {grouping: max(len(metrics_of(study, grouping)), 1) for grouping in groupings(study)}
    queue = sorted(cost, key=lambda grouping: (len(grouping.columns), grouping.size))
    budget, kept = MAX_MEASURES, {}
    for place, grouping in enumerate(queue):
        peers = sum(len(other.columns) == len(grouping.columns) for other in queue[place:])
        kept[grouping] = largest_groups(grouping, min(budget // peers // cost[grouping], MAX_PAIRED))
        budget -= len(kept[grouping]) * cost[grouping]
    return {grouping: kept[grouping] for grouping in cost}


def _breakdown(study: Study, grouping: Grouping, kept: list[int]) -> GroupBreakdown:
    counts = _confusion_counts(study, grouping)
    groups = [
        GroupFacts(
            group=grouping.groups[index],
            rows=grouping.rows[index],
            withheld=not grouping.has_results[index],
            **(_count_fields(counts[index]) if counts is not None and how == Disclosure.SHOWN else {}),
        )
        for index, how in zip(kept, grouping.disclosure[kept], strict=True)
    ]
    return GroupBreakdown(
        columns=list(grouping.columns),
        groups=groups,
        groups_left_out=grouping.size - len(kept),
        rows_left_out=grouping.rows.sum() - grouping.rows[kept].sum(),
    )


def _confusion_counts(study: Study, grouping: Grouping) -> np.ndarray | None:
    """Return counts by group, outcome and decision. Without decisions, the last axis has length 1."""
    classes, example = len(study.task.classes), study.test.example.cases
    if not (2 <= classes <= MAX_CLASSES and example.has("actual")):
        return None
    shape = (grouping.size, classes, classes if example.has("predicted") else 1)

    def count(rows: Rows) -> np.ndarray:
        decided = rows.cases.predicted if shape[2] > 1 else np.zeros(len(rows))
        return crosstab((grouping.codes(rows), rows.cases.actual, decided), shape)

    return study.test.fold(count)


def _count_fields(counts: np.ndarray) -> dict[str, Any]:
    """Return the fields of `GroupFacts` that one group's confusion matrix fills."""
    if len(counts) > 2:
        return {"confusion": counts.tolist()}
    cells = (
        GroupConfusion(**dict(zip(("tn", "fp", "fn", "tp"), counts.flat, strict=True))) if counts.size == 4 else None
    )
    return {"events": counts[1].sum(), "cells": cells}

"""Every group's counts and metrics, as far as a record of reasonable size can hold them."""

from typing import Any

import numpy as np

from auditor.analysis.banding import largest
from auditor.analysis.measures import measures
from auditor.analysis.registry import Evidence, analysis
from auditor.record.rows import Measure
from auditor.sections.subgroups.breakdowns import followed, groupings, intersections, metrics_of, sums_of
from auditor.sections.subgroups.gaps import searched_metrics
from auditor.sections.subgroups.results import Breakdown, ByGroup, Cells, GroupFacts
from auditor.sections.subgroups.sizes import criteria_of
from auditor.stats.binning import crosstab
from auditor.stats.metric import Metric
from auditor.study.groups import Grouping
from auditor.study.privacy import Disclosure
from auditor.study.rows import Rows
from auditor.study.study import Study

MOST_MEASURES = 3000  # about 0.7 MB, and half as much again for replicates
MOST_PAIRED = 200  # groups
BIASES = ("observed_expected", "mean_error", "calibration_slope")
MOST_CLASSES = 10  # for a confusion matrix in each group


@analysis("subgroups.by_group", "Measures for each group")
def by_group(study: Study) -> Evidence[ByGroup]:
    rows: list[Measure] = []
    breakdowns, pairs_left = [], MOST_PAIRED
    for grouping, kept in _recorded(study).items():
        sums, metrics = sums_of(study, grouping), metrics_of(study, grouping)
        rows += measures(sums, metrics, grouping, only=kept[:pairs_left], paired=_paired(study, grouping))
        rows += measures(sums, metrics, grouping, only=kept[pairs_left:])
        pairs_left = max(pairs_left - len(kept), 0)
        breakdowns.append(_breakdown(study, grouping, kept))
    unformed = [list(columns) for columns, formed in intersections(study).items() if not formed]
    return Evidence(ByGroup(breakdowns=breakdowns, intersections_left_out=unformed), rows)


def _paired(study: Study, grouping: Grouping) -> list[Metric]:
    """Return the metrics that keep replicates for a diff: those that it follows, and those that findings rest on."""
    if len(grouping.columns) > 1:
        return followed(study)
    of_criteria = [metric for metrics in criteria_of(study).values() for metric in metrics]
    return [*followed(study), *searched_metrics(study), *of_criteria, *(m for m in study.metrics if m.name in BIASES)]


def _recorded(study: Study) -> dict[Grouping, list[int]]:
    """Single columns have the first claim on the room, and those that need little leave the rest to the others."""
    cost = {grouping: max(len(metrics_of(study, grouping)), 1) for grouping in groupings(study)}
    queue = sorted(cost, key=lambda grouping: (len(grouping.columns), grouping.size))
    room, kept = MOST_MEASURES, {}
    for place, grouping in enumerate(queue):
        peers = sum(len(other.columns) == len(grouping.columns) for other in queue[place:])
        kept[grouping] = largest(grouping, min(room // peers // cost[grouping], MOST_PAIRED))
        room -= len(kept[grouping]) * cost[grouping]
    return {grouping: kept[grouping] for grouping in cost}


def _breakdown(study: Study, grouping: Grouping, kept: list[int]) -> Breakdown:
    counts = _counts(study, grouping)
    groups = [
        GroupFacts(
            group=grouping.groups[index],
            rows=grouping.rows[index],
            withheld=not grouping.has_results[index],
            **(_from_counts(counts[index]) if counts is not None and how == Disclosure.SHOWN else {}),
        )
        for index, how in zip(kept, grouping.disclosure[kept], strict=True)
    ]
    return Breakdown(
        columns=list(grouping.columns),
        groups=groups,
        groups_left_out=grouping.size - len(kept),
        rows_left_out=grouping.rows.sum() - grouping.rows[kept].sum(),
    )


def _counts(study: Study, grouping: Grouping) -> np.ndarray | None:
    """Rows by group, outcome and decision. Without decisions, the last axis has one place."""
    classes, example = len(study.task.classes), study.test.example.cases
    if not (2 <= classes <= MOST_CLASSES and example.has("actual")):
        return None
    shape = (grouping.size, classes, classes if example.has("predicted") else 1)

    def count(rows: Rows) -> np.ndarray:
        decided = rows.cases.predicted if shape[2] > 1 else np.zeros(len(rows))
        return crosstab((grouping.codes(rows), rows.cases.actual, decided), shape)

    return study.test.fold(count)


def _from_counts(counts: np.ndarray) -> dict[str, Any]:
    if len(counts) > 2:
        return {"confusion": counts.tolist()}
    cells = Cells(**dict(zip(("tn", "fp", "fn", "tp"), counts.flat, strict=True))) if counts.size == 4 else None
    return {"events": counts[1].sum(), "cells": cells}

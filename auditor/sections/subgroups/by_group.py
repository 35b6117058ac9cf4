"""Each group's counts, metrics and impact ratios, within a budget for the size of the record.

The impact ratios are also stored as the tables of selection and scoring rates of New York City's Local Law 144.
"""

from collections.abc import Iterator
from typing import Any, Literal, get_args

import numpy as np

from auditor.analysis import needs
from auditor.analysis.banding import largest_groups
from auditor.analysis.impact import (
    Impacts,
    Side,
    declared_reference,
    favourable_of,
    impact_measures,
    impacts,
    may_be_reference,
)
from auditor.analysis.measures import interval, measures
from auditor.analysis.registry import Evidence, analysis
from auditor.analysis.requirements import result_of
from auditor.policy.governed import policy_of
from auditor.record.base import Interval
from auditor.record.facts import IMPACT_RATIO
from auditor.record.rows import Measure, worst_first
from auditor.sections.subgroups.effect_sizes import criteria_of, searched_metrics
from auditor.sections.subgroups.groupings import (
    group_sums,
    groupings,
    has_label,
    intersections,
    is_sensitive,
    metrics_of,
    pooled_sums,
    pooled_tally,
    sensitive_columns,
    tracked_metrics,
)
from auditor.sections.subgroups.results import (
    ByGroup,
    GroupBreakdown,
    GroupConfusion,
    GroupFacts,
    Impact,
    ImpactRatios,
    ImpactTable,
    TwoReadings,
)
from auditor.stats import fitted
from auditor.stats.binning import crosstab
from auditor.stats.estimates import Estimates
from auditor.stats.metric import FittedTerm, Metric, Total, share_of
from auditor.stats.metrics.binary import selection_rate
from auditor.study.groups import Grouping
from auditor.study.privacy import Disclosure
from auditor.study.rows import Rows
from auditor.study.study import Study

MAX_MEASURES = 3000  # about 0.7 MB, and half as much again for replicates
MAX_PAIRED = 200  # groups
CALIBRATION_METRICS = ("observed_expected", "mean_error", "calibration_slope")
MAX_CLASSES = 10  # for a confusion matrix in each group

# Impact ratios
TIE_TOLERANCE = 1e-10  # a score this near the median, relative to it, is not above it
MAX_CATEGORIES = 60
MAX_COLUMN_PAIRS = 5  # beside the law's own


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
        return crosstab((grouping.codes(rows), rows.cases.actual, decided), shape, rows.cases.is_known).astype(np.intp)

    return study.test.fold(count)


def _count_fields(counts: np.ndarray) -> dict[str, Any]:
    """Return the fields of `GroupFacts` that one group's confusion matrix fills."""
    if len(counts) > 2:
        return {"confusion": counts.tolist()}
    cells = (
        GroupConfusion(**dict(zip(("tn", "fp", "fn", "tp"), counts.flat, strict=True))) if counts.size == 4 else None
    )
    return {"events": counts[1].sum(), "cells": cells}


@analysis("subgroups.impact_ratios", "Impact ratios")
def impact_ratios(study: Study) -> Evidence[ImpactRatios]:
    singles = list(map(study.grouping, sensitive_columns(study)))
    needs.trait(study, study.traits.scores_individuals)
    pairs = [each for each in groupings(study) if is_sensitive(study, each) and len(each.columns) == 2]
    legal_pair = {study.card.categories.sex, study.card.categories.ethnicity}
    chosen = [
        *singles,
        *(each for place, each in enumerate(pairs) if place < MAX_COLUMN_PAIRS or set(each.columns) == legal_pair),
    ]
    tables, two_readings = [], []
    ratios: list[Measure] = []
    if_favourable: dict[Side, list[Measure]] = {}
    if selection_rate in study.metrics:
        tables += [
            _impact_table(study, each, "selection", pooled_sums(study, each).measure(selection_rate)) for each in chosen
        ]
        for each in singles:
            sums, kept = group_sums(study, each), largest_groups(each, MAX_CATEGORIES)
            rows = impact_measures(study.card, sums, each)
            ratios += [rows[index] for index in kept]
            for side in () if favourable_of(study.card) else get_args(Side):
                rows = impact_measures(study.card, sums, each, side)
                if_favourable.setdefault(side, []).extend(
                    rows[at].model_copy(update={"replicates": None}) for at in kept
                )
        two_readings = [] if favourable_of(study.card) else list(_two_readings(study))
    if study.traits.has_independent_amounts or study.test.example.cases.has("score"):
        rate = _scoring_rate(study)
        tables += [
            _impact_table(study, each, "scoring", pooled_tally(study, each, [rate]).measure(rate)) for each in chosen
        ]
    return Evidence(ImpactRatios(tables=tables, two_readings=two_readings, if_favourable=if_favourable), ratios)


def _two_readings(study: Study) -> Iterator[TwoReadings]:
    """Yield the requirements on the impact ratio whose verdict depends on which decision is favourable."""
    for index, required in enumerate(study.card.requirements):
        if required.metric == IMPACT_RATIO.name and required.by and not required.scenario:
            grouping, by_policy = study.grouping(required.by), policy_of(study.card_file, index) is not None
            sums = study.test.tally([selection_rate], grouping)
            rows = {side: impact_measures(study.card, sums, grouping, side) for side in get_args(Side)}
            worst = {
                side: min((result_of(required, index, row, by_policy) for row in rows[side]), key=worst_first)
                for side in rows
            }
            if worst["positive"].status != worst["negative"].status:
                yield TwoReadings(**worst)


def _scoring_rate(study: Study) -> Metric:
    """Return the law's scoring rate: the share of cases that score above the median of the whole test set."""
    signal = study.task.signal
    middle = FittedTerm(fitted.median, lambda cases: (signal(cases), np.zeros(len(cases))))
    median = float(f"{study.test.tally([middle])[middle][0, 0]:.12g}")
    return share_of(Total(lambda cases: signal(cases) > median + TIE_TOLERANCE * abs(median)))


def _impact_table(
    study: Study, grouping: Grouping, kind: Literal["selection", "scoring"], rates: Estimates
) -> ImpactTable:
    """Return the ratios to the highest rate, as the law asks, for the decision that `impact_ratio` counts."""
    counted, known = may_be_reference(grouping.groups, grouping.rows) & ~grouping.is_too_small, has_label(grouping)
    side = impacts(
        rates, counted, favourable_of(study.card), declared_reference(study.card, grouping.groups)
    ).favourable
    found = impacts(rates, counted, side)
    kept = largest_groups(grouping, MAX_CATEGORIES, known)
    return ImpactTable(
        columns=list(grouping.columns),
        rate=kind,
        of=side,
        categories=[_category(grouping, found, index, is_counted=counted[index]) for index in kept],
        unknown=grouping.rows[~known].sum(),
        groups_left_out=known.sum() - len(kept),
    )


def _category(grouping: Grouping, found: Impacts, index: int, *, is_counted: bool) -> Impact:
    disclosure, ratio, note = grouping.disclosure[index], Interval(), None
    if not grouping.has_results[[index, found.base]].all():
        note = "withheld"
    elif not is_counted:
        note = "under 2%"
    elif not found.rates.value[found.base] > 0:
        note = "undefined: nobody is selected"
    elif index == found.base:
        ratio = Interval(value=1)
    else:
        ratio = interval(found.ratios, index, max(disclosure, grouping.disclosure[found.base]))
    rate = interval(found.rates, index, disclosure)
    return Impact(group=grouping.groups[index], rows=grouping.rows[index], rate=rate, ratio=ratio, note=note)

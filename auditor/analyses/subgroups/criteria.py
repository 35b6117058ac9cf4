"""The fairness criteria: each group against its column's reference group."""

import numpy as np

from auditor.analyses import needs
from auditor.analyses.banding import largest
from auditor.analyses.measures import interval
from auditor.analyses.registry import Evidence, NotAssessed, analysis
from auditor.analyses.subgroups.breakdowns import declared, is_named, metrics_of, safe_sums, sensitive
from auditor.analyses.subgroups.sizes import criteria_of, gap_limit, size_of
from auditor.inputs.values import gist, label_of
from auditor.record.base import Interval
from auditor.record.sections.subgroups import Criteria, Pair, Parity, Reading
from auditor.stats.contrasts import ratio
from auditor.stats.estimates import difference
from auditor.stats.metric import Metric
from auditor.stats.significance import holm
from auditor.study.groups import Grouping
from auditor.study.study import Study

MOST_PAIRS = 20  # in a column
GRAVEST_FIRST: tuple[Reading, ...] = ("material", "inconclusive", "small")


@analysis("Fairness criteria")
def criteria(study: Study) -> Evidence[Criteria]:
    # A segment's decisions may still fall on people; its mean prediction is expected to differ.
    columns = declared(study) if study.task.name == "binary" else sensitive(study)
    if not criteria_of(study):
        raise NotAssessed(needs.remedy("predicted" if study.test.has_outcomes else "actual"))
    return Evidence(Criteria(pairs=[pair for column in columns for pair in _pairs(study, study.grouping(column))]))


def _reference_of(study: Study, grouping: Grouping) -> int:
    """The card's, or else the largest group that has a name."""
    (column,) = grouping.columns
    if (named := study.card.fairness.reference.get(column)) is None:
        rows = np.where(is_named(grouping), grouping.rows, 0.5)  # the blanks come after any group with a name
        return int(np.argmax(rows * grouping.has_results))
    return [gist(group[column]) for group in grouping.groups].index(gist(label_of(named)))


def _pairs(study: Study, grouping: Grouping) -> list[Pair]:
    reference, measured = _reference_of(study, grouping), metrics_of(study, grouping)
    others = largest(grouping, MOST_PAIRS, grouping.has_results & (np.arange(grouping.size) != reference))
    named = {criterion: metrics for criterion, metrics in criteria_of(study).items() if set(metrics) <= set(measured)}
    if not (others and named and grouping.has_results[reference]):
        return []
    compared = list(dict.fromkeys(metric for metrics in named.values() for metric in metrics))
    base_rate = [metric for metric in measured if metric.name == "prevalence"]
    parities, clarity = {}, np.zeros(len(others))
    for metric in (*compared, *base_rate):
        parities[metric], errors = _parities(study, grouping, metric, others, reference)
        clarity = np.fmax(clarity, errors) if metric in compared else clarity
    return [
        Pair(
            group=grouping.groups[others[place]],
            reference=grouping.groups[reference],
            parities=[parities[metric][place] for metric in compared],
            criteria={
                criterion: min((parities[metric][place].reading for metric in metrics), key=GRAVEST_FIRST.index)
                for criterion, metrics in named.items()
            },
            base_rates=parities[base_rate[0]][place] if base_rate else None,
        )
        for place in np.argsort(-clarity, kind="stable")
    ]


def _parities(
    study: Study, grouping: Grouping, metric: Metric, others: list[int], reference: int
) -> tuple[list[Parity], np.ndarray]:
    """Also how clear each gap is, in standard errors."""
    every, limit = safe_sums(study, grouping).measure(metric), gap_limit(study)
    own, theirs = every[others], every[[reference] * len(others)]
    gap, relative = difference(own, theirs), ratio(own, theirs)
    size, *ends = (size_of(study, metric, each, theirs.value) for each in (gap.value, gap.low, gap.high))
    is_material = (holm(gap.p_value()) < 1 - gap.confidence) & (size >= limit)
    is_small = np.maximum(*ends) < limit
    parities = []
    for place, index in enumerate(others):
        how = max(grouping.disclosure[index], grouping.disclosure[reference])
        parity = Parity(
            metric=metric.name,
            own=interval(every, index, grouping.disclosure[index]),
            reference=interval(every, reference, grouping.disclosure[reference]),
            difference=interval(gap, place, how),
            ratio=interval(relative, place, how) if metric.bounds[0] == 0 else Interval(),
            reading="material" if is_material[place] else "small" if is_small[place] else "inconclusive",
        )
        parities.append(parity)
    return parities, np.abs(gap.value) / gap.error

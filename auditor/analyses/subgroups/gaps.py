"""For which groups the model works worse than for the rest, and whether their different risks explain it."""

from typing import Literal

import numpy as np

from auditor.analyses import needs
from auditor.analyses.gathering import gatherer
from auditor.analyses.measures import interval
from auditor.analyses.registry import Evidence, NotAssessed, analysis
from auditor.analyses.subgroups.breakdowns import groupings, is_sensitive, safe_sums
from auditor.analyses.subgroups.case_mix import class_terms, class_totals, risks_explain
from auditor.analyses.subgroups.search import Contrast, Hit, search
from auditor.analyses.subgroups.sizes import SELECTION, criteria_of, gap_limit, size_of
from auditor.analyses.subgroups.tracing import causes, membership, remaining
from auditor.analyses.subgroups.unsettled import unsettled
from auditor.record.base import Group
from auditor.record.sections.subgroups import Gap, Gaps
from auditor.stats.contrasts import together
from auditor.stats.metric import ROWS, Metric
from auditor.stats.metrics import binary
from auditor.stats.sums import Sums
from auditor.study.once import once
from auditor.study.privacy import Disclosure
from auditor.study.study import Study

FEWEST_CASES = 10  # that a metric must rest on, for its gap to be tested
# Squared errors are erratic in a small group, and balanced accuracy moves with a group's mix of classes.
STEADIER = {"regression": ("mae",), "multiclass": ("roc_auc",)}
ALSO_COMPARED = {"binary": ("recall", "fpr", "selection_rate"), "multiclass": ("accuracy",)}
EXPECTED_OF_SEGMENTS = (*SELECTION, "mean_prediction")  # they may differ in these; sensitive groups may not
Cause = Literal["risks", "model", "unknown"]


@analysis("Gaps between groups")
def gaps(study: Study) -> Evidence[Gaps]:
    part, hits = gaps_found(study)
    return Evidence(part, workpapers={"subgroup-gap": gatherer(study, membership(hits))})


@once
def gaps_found(study: Study) -> tuple[Gaps, list[Hit]]:
    limit, chosen, metrics = gap_limit(study), _chosen(study), _compared(study)
    contrasts = [_contrast(study, metric) for metric in metrics]
    wanted = {
        grouping: [
            each for each in contrasts if each.metric.name not in EXPECTED_OF_SEGMENTS or is_sensitive(study, grouping)
        ]
        for grouping in groupings(study)
    }
    if not any(wanted.values()):
        raise NotAssessed(needs.remedy("actual"))
    hits, comparisons = search(wanted, lambda grouping: safe_sums(study, grouping), limit)
    cause = {hit: _cause(study, hit) for hit in hits}

    def is_serious(hit: Hit) -> bool:
        return cause[hit] != "risks" or hit.contrast.metric in chosen

    reported, more = causes(study, list(filter(is_serious, hits)), limit)
    mild = [hit for hit in hits if len(hit.group) == 1 and not is_serious(hit)]
    mild = remaining(study, mild, list(reported), limit) if reported else mild
    first_of_column = {hit.grouping: hit for hit in reversed(mild)}
    listed = [*reported, *(hit for hit in mild if first_of_column[hit.grouping] is hit)]

    def described(lead: Hit) -> list[Gap]:
        """The group's gaps in every metric, the one that led to it first."""
        same = dict.fromkeys([lead, *(hit for hit in hits if hit.group == lead.group)])
        wider = reported.get(lead, [])
        return [
            _gap(study, hit, cause[hit], hit.contrast.metric in chosen, wider if hit is lead else []) for hit in same
        ]

    found = [gap for hit in listed for gap in described(hit)]
    part = Gaps(metric=metrics[0].name, comparisons=comparisons, gaps=found, more=more, **unsettled(study, metrics[0]))
    return part, listed


def _chosen(study: Study) -> list[Metric]:
    """Those of the card's criterion. Calibration has a check of its own."""
    criterion = study.card.fairness.criterion
    return criteria_of(study).get(criterion, []) if criterion and criterion != "calibration" else []


def _compared(study: Study) -> list[Metric]:
    """The measure of performance first."""
    cases = study.test.example.cases
    steadier = study.task.measurable(cases, STEADIER.get(study.task.name, ()))
    others = study.task.measurable(cases, ALSO_COMPARED.get(study.task.name, ()))
    return list(dict.fromkeys([*(steadier or filter(None, [study.headline])), *others, *_chosen(study)]))


def _contrast(study: Study, metric: Metric) -> Contrast:
    is_macro = study.task.name == "multiclass" and metric.name != "accuracy"

    def can_judge(sums: Sums) -> np.ndarray:
        count = sums.count(metric)
        if is_macro:  # a mean over other classes is another thing
            classes = class_totals(study, sums, binary.EVENTS)[:, 0]
            count = classes[classes.any(axis=1)].min(axis=0, initial=np.inf) * sums.rows / sums[ROWS][0]
        return count >= FEWEST_CASES

    def if_all_alike(sums: Sums) -> np.ndarray:
        """The variance of a share, were every group's the same."""
        common = metric(together(sums))[0]
        return common * (1 - common) / sums.count(metric)

    return Contrast(
        metric,
        worse={"higher": -1, "lower": 1, None: 0}[metric.better],
        size=lambda gap, sums, rest: size_of(study, metric, gap, rest.measure(metric).value),
        can_judge=can_judge,
        chance_variance=if_all_alike if metric.is_share else None,
        also_reads=class_terms(study, binary.EVENTS) if is_macro else (),
    )


def _cause(study: Study, hit: Hit) -> Cause:
    if not study.test.has_outcomes:
        return "unknown"
    return "risks" if risks_explain(study, hit.grouping, hit.contrast.metric)[hit.index] else "model"


def _gap(study: Study, hit: Hit, cause: Cause, chosen: bool, explains: list[Group]) -> Gap:
    metric, index, compared = hit.contrast.metric, hit.index, hit.compared
    how = hit.grouping.disclosure[index]
    known = how <= Disclosure.ROUNDED
    return Gap(
        group=hit.group,
        rows=hit.grouping.rows[index],
        metric=metric.name,
        at=metric.at,
        own=interval(compared.own, index, how),
        rest=interval(compared.rest, index, how),
        difference=interval(compared.gap, index, how),
        count=None if how else round(safe_sums(study, hit.grouping).count(metric)[index]),
        p_value=hit.p_value if known else None,
        size=hit.size if known else None,
        least_size=compared.least_size[index] if known else None,
        cause=cause,
        chosen=chosen,
        explains=explains,
    )

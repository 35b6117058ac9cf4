"""The model against each baseline, on the same cases."""

from typing import Literal

import numpy as np

from auditor.analysis import needs
from auditor.analysis.measures import measures
from auditor.analysis.overall import overall_sums
from auditor.analysis.registry import Evidence, NotAssessed, analysis
from auditor.analysis.resampling import are_independent
from auditor.record.rows import Comparison, Measure
from auditor.sections.performance.results import BaselineFacts, Baselines
from auditor.stats.estimates import difference
from auditor.stats.metric import Metric
from auditor.stats.significance import delong, mcnemar
from auditor.stats.sums import Sums
from auditor.study.baselines import Baseline, baselines_of
from auditor.study.rows import Rows
from auditor.study.study import Study


@analysis("performance.baselines", "Comparison with baselines")
def baselines(study: Study) -> Evidence[Baselines]:
    if not (rivals := baselines_of(study)):
        raise NotAssessed(needs.remedy("actual"))
    facts: list[BaselineFacts] = []
    rows: list[Measure] = []
    comparisons: list[Comparison] = []
    for rival in rivals:
        metrics = study.task.measurable(rival.view(study.test.example))
        sums = study.test.tally(metrics, view=rival.view)
        rows += measures(sums, metrics, paired=study.key_metrics, subject=rival.name)
        shared = [metric for metric in metrics if metric.better and not metric.lacks(study.test.example.cases)]
        comparisons += [_compare(study, rival, sums, metric) for metric in shared]
        judged_by = next((name for name in study.task.headlines if study.task.metric(name) in shared), None)
        described = {"name": rival.name, "label": rival.label, "description": rival.description}
        facts.append(BaselineFacts(**described, built_in=rival.built_in, judged_by=judged_by))
    return Evidence(Baselines(baselines=facts), rows, comparisons=comparisons)


def _compare(study: Study, rival: Baseline, sums: Sums, metric: Metric) -> Comparison:
    """By DeLong's or McNemar's test where the cases are independent and unweighted, else by resampling."""
    gap = difference(overall_sums(study).measure(metric), sums.measure(metric))
    test: Literal["delong", "mcnemar", "bootstrap"] = "bootstrap"
    p_value = gap.p_value()[0]
    independent = are_independent(study)
    if independent and metric.name == "roc_auc" and study.traits.has_positive_class:
        both = study.test.cases_fold(view=lambda rows: rows.cases.with_extra(rival=rival.view(rows).score))
        gap = delong(both, study.card.evaluation.confidence)
        test, p_value = "delong", gap.p_value()[0]
    elif independent and metric.name == "accuracy":
        only_model, only_rival, split_ties = study.test.fold(lambda rows: _disagreements(rows, rival))
        if not split_ties:
            test, p_value = "mcnemar", mcnemar(only_model, only_rival)
    ends = {"difference": gap.value[0], "low": gap.low[0], "high": gap.high[0], "p_value": p_value}
    return Comparison(against=rival.name, metric=metric.name, at=metric.at, test=test, **ends)


def _disagreements(rows: Rows, rival: Baseline) -> tuple[int, int, int]:
    """The cases that only the model gets right, those that only the baseline does, and those that it flags in part."""
    theirs = rival.view(rows).predicted
    model_right, rival_right = rows.cases.predicted == rows.cases.actual, theirs == rows.cases.actual
    only_model, only_rival = model_right & ~rival_right, rival_right & ~model_right
    return int(only_model.sum()), int(only_rival.sum()), int((theirs != np.round(theirs)).sum())

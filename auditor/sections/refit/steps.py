"""Refits the model with one leak removed at a time, from the reported result to a leak-free one."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from auditor.analysis.measures import contrast, interval
from auditor.analysis.registry import NotAssessed
from auditor.analysis.scored_sets import overall_sums
from auditor.sections.leakage import (
    entity_overlap,
    identifier_feature,
    late_feature,
    overlaps,
    target_leakage,
    time_overlap,
)
from auditor.sections.leakage.overlaps import RowMask
from auditor.sections.refit import thresholds
from auditor.sections.refit.methods import summarise
from auditor.sections.refit.results import Change, CrossValidatedScore, LeakRemovalStep, PerformanceDrop
from auditor.sections.refit.runner import FitJob, RefitRunner, held_out
from auditor.sections.refit.splits import SplitConstraints, Splitter, deployment_constraints
from auditor.stats.estimates import Estimates
from auditor.stats.metric import Metric
from auditor.study.study import Study


@dataclass(frozen=True)
class StepPlan:
    change: Change
    splitter: Splitter
    duplicates: bool = True  # whether duplicate rows are still included
    dropped: tuple[str, ...] = ()

    def jobs(self) -> list[FitJob]:
        splits = self.splitter.split(self.splitter.pooled.positions(duplicates=self.duplicates))
        return [FitJob(fit, held, self.dropped) for fit, held in splits]


def faulty_features(study: Study) -> dict[Change, list[str]]:
    """Return the leaking features by kind of leak, each under the first kind that applies."""
    found: dict[Change, list[str]] = {
        "late": late_feature.late_features(study),
        "leaking": [name for each in target_leakage.leaking_features(study) for name in each.columns],
        "identifiers": identifier_feature.identifier_features(study),
    }
    fault = {name: change for change, names in reversed(found.items()) for name in names}
    return {change: own for change in found if (own := [name for name in study.features if fault.get(name) == change])}


def remove_leaks_in_steps(runner: RefitRunner) -> dict[str, Any]:
    """Return the fields of `Revalidation` that hold the steps and the drops in performance."""
    plans, controls = _plans(runner)
    results = runner.run("Refitting without each fault", [plan.jobs() for plan in plans])
    sums = overall_sums(runner.study)
    reported = {metric.name: CrossValidatedScore(**dict(interval(sums.measure(metric)))) for metric in runner.metrics}
    found = [LeakRemovalStep(change="reported", method="given", scores=reported)]
    for plan, before, fitted in zip(plans, [plans[0], *plans], results, strict=False):
        columns = list(plan.dropped[len(before.dropped) :])
        result = summarise(runner, plan.splitter, fitted)
        found.append(LeakRemovalStep(change=plan.change, columns=columns, **dict(result)))
    _, with_leaks = runner.score_with_draws(held_out(results[controls - 1]), runner.metric)
    _, without_leaks = runner.score_with_draws(held_out(results[-1]), runner.metric)
    return {
        "steps": found,
        "fall": _drop(runner.metric, with_leaks, without_leaks) if plans[controls:] else None,
        "fall_from_reported": _drop(runner.metric, sums.measure(runner.metric), without_leaks),
    }


def _drop(metric: Metric, before: Estimates | None, after: Estimates | None) -> PerformanceDrop | None:
    if before is None or after is None:
        return None
    found = contrast(metric, before, after)
    return PerformanceDrop(size=found.gain, p_value=found.p_value)


def _plans(runner: RefitRunner) -> tuple[list[StepPlan], int]:
    """Return the steps, and how many of the first are controls, which show the effect of refitting and new folds."""
    study, pooled = runner.study, runner.pooled
    required = deployment_constraints(study, pooled)
    shares_entities = required.new_entities and _is_widespread(
        study, lambda: entity_overlap.shared_entity_masks(study)["test", "train"]
    )
    mixes_times = required.future and _is_widespread(study, lambda: _before_training_ends(study))
    already_met = SplitConstraints(required.new_entities and not shares_entities, required.future and not mixes_times)
    plans = [StepPlan("refitted", Splitter.named(study, pooled, "given"))]
    if shares_entities or mixes_times:
        plans.append(StepPlan("folds", Splitter.under(study, pooled, already_met), duplicates=pooled.duplicates_leak))
    controls = len(plans)
    if pooled.duplicates_leak:
        plans.append(replace(plans[-1], change="copies", duplicates=False))
    if shares_entities:
        splitter = Splitter.under(study, pooled, already_met._replace(new_entities=True))
        plans.append(StepPlan("entities", splitter, duplicates=False))
    if mixes_times:
        plans.append(StepPlan("time", Splitter.under(study, pooled, required), duplicates=False))
    for change, names in faulty_features(study).items():
        plans.append(replace(plans[-1], change=change, dropped=(*plans[-1].dropped, *names)))
    return plans, controls


def _before_training_ends(study: Study) -> RowMask:
    """Return a marker of the rows dated strictly before the end of training. Sets may meet on one date."""
    ends = time_overlap.early_row_masks(study)["test", "train"]
    return lambda rows: ends.since(rows) < 0


def _is_widespread(study: Study, marker: Callable[[], RowMask]) -> bool:
    with suppress(NotAssessed):
        return overlaps.count(study.test, marker()) > thresholds.MIN_LEAK_SHARE * len(study.test)
    return False

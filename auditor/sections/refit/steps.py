"""From the reported result to the honest one, with one fault removed at a time."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from auditor.analysis.contrasts import contrast
from auditor.analysis.measures import interval
from auditor.analysis.overall import overall_sums
from auditor.analysis.registry import NotAssessed
from auditor.sections.leakage import (
    entity_overlap,
    identifier_feature,
    late_feature,
    overlaps,
    target_leakage,
    time_overlap,
)
from auditor.sections.leakage.overlaps import Marker
from auditor.sections.refit.methods import summary
from auditor.sections.refit.pool import SOME
from auditor.sections.refit.results import Change, Fall, Score, Step
from auditor.sections.refit.runner import Job, RefitRunner, held_out
from auditor.sections.refit.splits import Splitter, Use, use_of
from auditor.stats.estimates import Estimates
from auditor.stats.metric import Metric
from auditor.study.study import Study


@dataclass(frozen=True)
class Plan:
    change: Change
    splitter: Splitter
    repeats: bool = True  # whether copied rows are still in
    constant: tuple[str, ...] = ()

    def jobs(self) -> list[Job]:
        pairs = self.splitter.split(self.splitter.pool.positions(repeats=self.repeats))
        return [Job(fit, held, self.constant) for fit, held in pairs]


def faulty_features(study: Study) -> dict[Change, list[str]]:
    """Each under the first of its faults."""
    found: dict[Change, list[str]] = {
        "late": late_feature.late_features(study),
        "leaking": [name for each in target_leakage.leaks(study) for name in each.columns],
        "identifiers": identifier_feature.identifying(study),
    }
    fault = {name: change for change, names in reversed(found.items()) for name in names}
    return {change: own for change in found if (own := [name for name in study.features if fault.get(name) == change])}


def steps(bench: RefitRunner) -> dict[str, Any]:
    """The fields of `Refit` that hold the steps and their falls."""
    plans, controls = _plans(bench)
    results = bench.run("Refitting without each fault", [plan.jobs() for plan in plans])
    sums = overall_sums(bench.study)
    reported = {metric.name: Score(**dict(interval(sums.measure(metric)))) for metric in bench.metrics}
    found = [Step(change="reported", method="given", scores=reported)]
    for plan, before, fitted in zip(plans, [plans[0], *plans], results, strict=False):
        columns = list(plan.constant[len(before.constant) :])
        found.append(Step(change=plan.change, columns=columns, **dict(summary(bench, plan.splitter, fitted))))
    with_faults, honest = (bench.measured(held_out(results[at]), bench.metric)[1] for at in (controls - 1, -1))
    return {
        "steps": found,
        "fall": _fall(bench.metric, with_faults, honest) if plans[controls:] else None,
        "fall_from_reported": _fall(bench.metric, sums.measure(bench.metric), honest),
    }


def _fall(metric: Metric, before: Estimates | None, after: Estimates | None) -> Fall | None:
    if before is None or after is None:
        return None
    found = contrast(metric, before, after)
    return Fall(size=found.gain, p_value=found.p_value)


def _plans(bench: RefitRunner) -> tuple[list[Plan], int]:
    """The first few remove no fault. They show what refitting, and new folds, do by themselves."""
    study, pool = bench.study, bench.pool
    use = use_of(study, pool)
    shared = use.new_entities and _is_widespread(study, lambda: entity_overlap.markers(study)["test", "train"])
    mixed = use.future and _is_widespread(study, lambda: _before_the_end(study))
    as_it_was = Use(use.new_entities and not shared, use.future and not mixed)
    plans = [Plan("refitted", Splitter.named(study, pool, "given"))]
    if shared or mixed:
        plans.append(Plan("folds", Splitter.imitating(study, pool, as_it_was), repeats=pool.copies_leak))
    controls = len(plans)
    if pool.copies_leak:
        plans.append(replace(plans[-1], change="copies", repeats=False))
    if shared:
        plans.append(Plan("entities", Splitter.imitating(study, pool, Use(True, as_it_was.future)), repeats=False))
    if mixed:
        plans.append(Plan("time", Splitter.imitating(study, pool, use), repeats=False))
    for change, names in faulty_features(study).items():
        plans.append(replace(plans[-1], change=change, constant=(*plans[-1].constant, *names)))
    return plans, controls


def _before_the_end(study: Study) -> Marker:
    """Sets that merely meet on one date are in order."""
    ends = time_overlap.markers(study)["test", "train"]
    return lambda rows: ends.since(rows) < 0


def _is_widespread(study: Study, marker: Callable[[], Marker]) -> bool:
    with suppress(NotAssessed):
        return overlaps.count(study.test, marker()) > SOME * len(study.test)
    return False

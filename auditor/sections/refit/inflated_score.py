"""Refits copies of the model with one leak removed at a time, and judges how much the leaks inflated the score."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, get_args

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.curves import CurveFamily
from auditor.analysis.learner import learner_of, weight_keyword
from auditor.analysis.measures import contrast, interval, is_significant
from auditor.analysis.registry import Evidence, Inconclusive, NotApplicable, NotAssessed, analysis, check
from auditor.analysis.scored_sets import overall_sums
from auditor.record.record import Record
from auditor.record.rows import Curve, Finding
from auditor.record.tags import Tag
from auditor.sections.leakage import (
    entity_overlap,
    identifier_feature,
    late_feature,
    overlaps,
    target_leakage,
    time_overlap,
)
from auditor.sections.leakage.overlaps import RowMask
from auditor.sections.refit import methods, thresholds
from auditor.sections.refit.results import Change, CrossValidatedScore, LeakRemovalStep, PerformanceDrop, Revalidation
from auditor.sections.refit.runner import FitJob, Fitter, RefitRunner, held_out
from auditor.sections.refit.settings import Topic
from auditor.sections.refit.splits import SplitConstraints, Splitter, deployment_constraints, pool_rows
from auditor.stats.estimates import Estimates
from auditor.stats.metric import Metric
from auditor.study.study import Study

SMALL = 0.3  # a value under this keeps all its decimals in a title
PARTS: dict[Topic, Callable[[RefitRunner], Any]] = {
    "simple_model": methods.simple_model,
    "tuning": methods.nested_cross_validation,
    "learning": methods.learning_curve,
    "complexity": methods.complexity_curve,
    "bias_variance": methods.bias_variance,
}


@analysis("design.refit", "Validation by fitting again")
def refit(study: Study) -> Evidence[Revalidation]:
    """Run the requested parts, the most informative first, since they share one budget of fits."""
    runner = _make_runner(study)
    requested = study.card.refit.only or get_args(Topic)
    found: dict[str, Any] = {"methods": []}
    left_out: dict[str, str] = {}

    @contextmanager
    def noting_omission(name: str) -> Iterator[None]:
        try:
            yield
        except NotAssessed as reason:
            left_out[name] = str(reason)

    if "steps" in requested:
        with noting_omission("steps"):
            found |= _remove_leaks_in_steps(runner)
    for method in methods.requested_methods(runner) if "methods" in requested else []:
        with noting_omission(method):
            found["methods"] += methods.validate(runner, method)
    for name in (name for name in PARTS if name in requested):
        with noting_omission(name):
            found[name] = PARTS[name](runner)

    errors = [fitted.error for (_, is_audited), fitted in runner.cache.items() if is_audited]
    if errors and all(errors):
        raise NotAssessed(
            f"No copy of the model could be fitted ({errors[0]}). For `evaluation.refit`, it must fit on "
            "`data.train` with no further argument."
        )
    learner, pooled = runner.fitter.learner, runner.pooled
    result = Revalidation(
        metrics=[metric.name for metric in runner.metrics],
        rows=len(pooled.rows),
        available=pooled.available,
        repeats_dropped=int(pooled.is_duplicate.sum()),
        method=methods.main_splitter(runner).method,
        fits=len(runner.cache),
        failures=dict(Counter(each.error for each in runner.cache.values() if each.error)),
        weighted=bool(weight_keyword(learner.blank())) if study.card.columns.weight else None,
        settings_fixed=bool(learner.chosen),
        left_out=left_out,
        **found,
    )
    return Evidence(result, curves=_curves(result, runner.metric.label))


def _make_runner(study: Study) -> RefitRunner:
    if study.folds:
        raise NotApplicable("The audit is itself of a cross-validation.")
    if study.traits.has_lists:
        error_type = NotAssessed if study.card.evaluation.refit else NotApplicable
        raise error_type("A ranker's fit needs more than its rows, so `evaluation.refit` does not repeat it.")
    model = needs.model(study)
    if not study.card.evaluation.refit:
        raise NotAssessed("Copies of the model were not validated afresh. Set `evaluation.refit: true`.")
    names = _metric_names(study)
    learner, pooled = learner_of(study), pool_rows(study)
    table = replace(pooled.rows.table, frame=model.conform(pooled.rows.frame))
    dropped = tuple(name for names in _faulty_features(study).values() for name in names)
    fitter = Fitter(learner, table, pooled.rows.facts)
    return RefitRunner(study, pooled, fitter, study.task.measurable(study.test.example.cases, names), dropped)


def _metric_names(study: Study) -> tuple[str, ...]:
    headline = needs.headline(study)
    if study.traits.has_series:  # a scaled error has no scale for the earliest rows
        return ("mae",)
    if study.traits.has_rates:
        return (headline.name, "gini")
    return ("rmse", "r2") if study.traits.predicts_amounts else (headline.name,)


def _curves(found: Revalidation, label: str) -> list[Curve]:
    if (learning := found.learning) is None:
        return []
    plot = CurveFamily("learning", "Learning curve", "Training rows", f"Held-out {label}")
    return [plot.line(learning.rows, [each.held_out.value for each in learning.points])]


@check(
    "inflated-score",
    "Does the score survive the removal of the leaks?",
    reads=refit,
    limit=thresholds.DROP_LIMIT,
    related=[Tag.LEAK],
    tags=[Tag.LEAK_TOTAL],
)
def inflated_score(found: Revalidation, record: Record, limit: float) -> list[Finding]:
    """With `evaluation.refit`, fits copies of the model again, removing one at a time the leaks that were found.

    The finding is high when the headline metric then falls clearly, and by more than the limit: in its own units, or
    as a share for an error in the outcome's units. The fall is measured from a copy that still has every leak, so
    neither refitting nor new folds can cause it. For a model that saw the test rows, refitting is itself the remedy,
    and the fall is measured from the reported result.
    """
    if not found.steps:
        raise NotAssessed(found.left_out.get("steps", "It was left out. Add `steps` to `refit.only`."))
    label, leak_free = record.label(found.metrics[0]), found.steps[-1].scores[found.metrics[0]]
    if leak_free.value is None:
        raise Inconclusive("No copy could be fitted and scored once the leaks were removed.")
    fall = found.fall_from_reported if _saw_test_rows(record) and found.rows == found.available else found.fall
    if fall is None:  # no leak was removed
        return []
    if not (sizes := [each.size for each in (fall, found.fall_from_reported) if each and each.size is not None]):
        raise Inconclusive("The results with and without the leaks cannot be compared.")
    if min(sizes) <= limit:
        return []
    if not is_significant(fall.p_value):
        raise Inconclusive(
            f"Without the leaks the {label} is {wording.estimate(leak_free)}, a fall that may be chance. "
            f"More {record.study.unit} would settle it."
        )
    return [_finding(found, record)]


def _saw_test_rows(record: Record) -> bool:
    preprocessing, test = record.sections.design.preprocessing, record.sections.design.memory
    if test and test.rival == "refitted" and test.as_in_training and is_significant(test.contest.p_value):
        return True
    return preprocessing is not None and any(step.saw_test for step in preprocessing.steps)


def _finding(found: Revalidation, record: Record) -> Finding:
    (metric, *others), reported, leak_free = found.metrics, found.steps[0].scores, found.steps[-1].scores
    before, after = _short_number(reported[metric]), _short_number(leak_free[metric])
    also = "".join(
        f" The {record.label(name)} goes from {_short_number(reported[name])} to {_short_number(leak_free[name])}."
        for name in others
    )
    sampled = f" They saw {found.rows:,} of the {found.available:,} rows, so a model of all may do a little better."
    return Finding(
        severity="high",
        title=f"The {record.label(metric)} was reported as {before}; without the leaks it is {after}",
        message="Copies of the model were fitted and tested again with the leaks removed, and reach "
        f"{wording.estimate(leak_free[metric])}. That is nearer to what it can be expected to achieve in use."
        f"{also}{sampled * (found.rows < found.available)}",
        advice=f"Plan on {after}, not {before}. Ask for a model fitted without the leaks, and audit that.",
    )


def _short_number(estimate: wording.Bounded) -> str:
    """Return the value to at most two decimals, unless it is too small for that."""
    decimals, is_large = wording.decimals_of(estimate), estimate.value is not None and abs(estimate.value) > SMALL
    return wording.number(estimate.value, min(decimals, 2) if decimals and is_large else decimals)


@dataclass(frozen=True)
class StepPlan:
    change: Change
    splitter: Splitter
    duplicates: bool = True  # whether duplicate rows are still included
    dropped: tuple[str, ...] = ()

    def jobs(self) -> list[FitJob]:
        splits = self.splitter.split(self.splitter.pooled.positions(duplicates=self.duplicates))
        return [FitJob(fit, held, self.dropped) for fit, held in splits]


def _faulty_features(study: Study) -> dict[Change, list[str]]:
    """Return the leaking features by kind of leak, each under the first kind that applies."""
    found: dict[Change, list[str]] = {
        "late": late_feature.late_features(study),
        "leaking": [name for each in target_leakage.leaking_features(study) for name in each.columns],
        "identifiers": identifier_feature.identifier_features(study),
    }
    fault = {name: change for change, names in reversed(found.items()) for name in names}
    return {change: own for change in found if (own := [name for name in study.features if fault.get(name) == change])}


def _remove_leaks_in_steps(runner: RefitRunner) -> dict[str, Any]:
    """Return the fields of `Revalidation` that hold the steps and the drops in performance."""
    plans, controls = _plans(runner)
    results = runner.run("Refitting without each fault", [plan.jobs() for plan in plans])
    sums = overall_sums(runner.study)
    reported = {metric.name: CrossValidatedScore(**dict(interval(sums.measure(metric)))) for metric in runner.metrics}
    found = [LeakRemovalStep(change="reported", method="given", scores=reported)]
    for plan, before, fitted in zip(plans, [plans[0], *plans], results, strict=False):
        columns = list(plan.dropped[len(before.dropped) :])
        result = methods.summarise(runner, plan.splitter, fitted)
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
    for change, names in _faulty_features(study).items():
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

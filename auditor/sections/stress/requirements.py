"""Judges requirements under stress, and finds the magnitudes at which requirements and baselines are crossed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from auditor import wording
from auditor.analysis.measures import estimate_on
from auditor.analysis.registry import Evidence, NotApplicable, analysis
from auditor.analysis.requirements import results_of, unmeasured
from auditor.analysis.scored_sets import overall_sums
from auditor.card.policy import Policy
from auditor.errors import nearest
from auditor.policy.governed import at_policy_settings, policy_of, with_setting
from auditor.probes.budget import affordable
from auditor.probes.outputs import paired_changes
from auditor.probes.perturbing import ModelFailure
from auditor.record.rows import RequirementResult, margin, worst_first
from auditor.sections.stress.comparisons import PairedComparison
from auditor.sections.stress.plan import ScenarioPlan, plans, reportable_groups, split_by_masks, stress_sample
from auditor.sections.stress.results import LimitCrossing
from auditor.sections.stress.settings import REWEIGHTING
from auditor.sections.stress.trials import Trial, run_plans, trials
from auditor.stats.cases import Cases
from auditor.stats.metric import Metric
from auditor.study.baselines import baselines_of
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.rows import WHOLE, Rows
from auditor.study.study import Study

Step = tuple[ScenarioPlan, str]  # a scenario, and the label of one of its magnitudes


@analysis("stress.required", "Requirements under a scenario")
def required(study: Study) -> Evidence[None]:
    """Judge each requirement that names a scenario at its worst magnitude, on a larger sample than other scenarios."""
    wanted = {index: each for index, each in enumerate(study.card.requirements) if each.scenario}
    if not wanted:
        raise NotApplicable("No requirement names a scenario.")
    policies = {index: policy for index in wanted if (policy := policy_of(study.card_file, index))}
    results = _under_scenarios(study, [index for index in wanted if index not in policies])
    if policies:
        results += _under_scenarios(_with_policy_settings(study, next(iter(policies.values()))), list(policies))
    return Evidence(None, requirements=results)


def _with_policy_settings(study: Study, policy: Policy) -> Study:
    """Return the study in which a policy's scenarios are built. Results are still withheld as the card says."""
    card = at_policy_settings(study.card, policy)
    for key in ("id", "entity"):  # no scenario changes an identifier
        if getattr(card.columns, key) in study.features:
            card = with_setting(card, f"columns.{key}", None)
    card_file: Any = study.card_file
    return study if card == study.card else replace(study, card_file=replace(card_file, content=card))


def _under_scenarios(study: Study, indices: list[int]) -> list[RequirementResult]:
    if not indices:
        return []
    wanted = {index: str(study.card.requirements[index].scenario) for index in indices}
    planned, skipped = plans(study)
    chosen = [plan for plan in planned if plan.scenario.name in wanted.values()]
    rows = study.test.sample(affordable(study, SEARCH_ROWS, sum(len(plan.labels) for plan in chosen), "required"))
    is_shared = rows is stress_sample(study) and study.card is study.test.card
    ran = trials(study) if is_shared else run_plans(study, rows, chosen)
    levels = {plan.scenario.name: ran[plan] for plan in chosen}
    reasons = {each.name: f"The scenario could not be run. {each.reason}" for each in skipped}
    results = []
    for index, name in wanted.items():
        if name not in levels:
            unknown = f"There is no scenario '{name}'. {nearest(name, [plan.scenario.name for plan in planned])}"
            results.append(unmeasured(study, index, reasons.get(name, unknown)))
            continue
        by_level = [_judge_trial(study, index, rows, trial) for trial in levels[name]]
        results += min(by_level, key=lambda own: worst_first(own[0]))
    return results


def _judge_trial(study: Study, index: int, rows: Rows, trial: Trial) -> list[RequirementResult]:
    each, cases = study.card.requirements[index], trial.cases
    if isinstance(cases, ModelFailure):
        return [unmeasured(study, index, "The model fails to answer in this scenario.", "not_met")]
    metric = study.task.metric(each.metric, each.at)
    if metric and metric.lacks(cases) and not metric.lacks(rows.cases):
        return [unmeasured(study, index, "The stored prediction intervals cannot be made again for changed inputs.")]
    return results_of(study, index, rows, lambda _: cases)


def first_crossings(
    study: Study, scored: Mapping[Step, Cases], comparisons: Mapping[Step, PairedComparison]
) -> dict[ScenarioPlan, list[LimitCrossing]]:
    """Return, for each plan, the first magnitude at which each requirement fails or the best baseline catches up."""
    if not scored:
        return {}
    first: dict[ScenarioPlan, dict[int | None, LimitCrossing]] = defaultdict(dict)
    for plan, crossing in (*_requirement_crossings(study, scored), *_baseline_crossings(study, scored, comparisons)):
        first[plan].setdefault(crossing.requirement, crossing)
    return {plan: list(own.values()) for plan, own in first.items()}


def _requirement_crossings(study: Study, scored: Mapping[Step, Cases]) -> Iterator[tuple[ScenarioPlan, LimitCrossing]]:
    """Yield each step at which a requirement that holds on the unchanged test set is missed."""
    rows, projected = stress_sample(study), cache(partial(_project_to_test_set, study, list(scored.values())))
    for index, required in enumerate(study.card.requirements):
        metric = study.task.metric(required.metric, required.at)
        if required.scenario or not metric or metric.lacks(rows.cases.replace(lower=None, upper=None)):
            continue
        held = {
            scope: changed
            for scope, (value, *changed) in projected(metric, required.by).items()
            if margin(value, required.min, required.max) >= 0
        }
        for step, (plan, label) in enumerate(scored):
            margins = {scope: margin(changed[step], required.min, required.max) for scope, changed in held.items()}
            if missed := [scope for scope in held if margins[scope] < 0]:
                what = f"required {metric.label}{min(missed, key=margins.__getitem__)}"
                yield plan, LimitCrossing(what=what, requirement=index, level=label)


def _project_to_test_set(study: Study, changed: list[Cases], metric: Metric, by: str | None) -> dict[str, list[float]]:
    """Return, overall or by group, the test set's estimate followed by that plus each paired change in the sample."""
    rows = stress_sample(study)
    if not by:
        values, split, names = overall_sums(study).measure(metric).value, WHOLE, [""]
    elif masks := reportable_groups(study, rows, by):
        grouping, groups = study.grouping(by), [{by: label} for label in masks]
        values = study.test.tally([metric], grouping).measure(metric).value[list(map(grouping.groups.index, groups))]
        split, names = split_by_masks(masks.values()), [f" {wording.where(group)}" for group in groups]
    else:
        return {}
    changes = paired_changes(rows, [rows.cases, *changed], metric, split)[0]
    return {scope: [values[place], *(values[place] + changes[:, place])] for place, scope in enumerate(names)}


def _baseline_crossings(
    study: Study, scored: Mapping[Step, Cases], comparisons: Mapping[Step, PairedComparison]
) -> Iterator[tuple[ScenarioPlan, LimitCrossing]]:
    """Yield each step at which the best baseline does as well. It is reweighted too, but its inputs are unchanged."""
    if (metric := study.headline) is None:
        return
    rows = stress_sample(study)

    def badness(cases: Cases) -> float:
        return metric.badness(estimate_on(cases, rows.resampler, metric).value[0])

    views = {each.label: each.view(rows) for each in baselines_of(study)}
    baseline_losses = {name: badness(cases) for name, cases in views.items() if not metric.lacks(cases)}
    measured = [name for name, loss in baseline_losses.items() if np.isfinite(loss)]
    best = min(measured, key=baseline_losses.__getitem__, default=None)
    if best is None or badness(rows.cases) >= baseline_losses[best]:
        return
    for (plan, label), cases in scored.items():
        is_reweighted = plan.scenario.kind in REWEIGHTING
        to_beat = badness(views[best].replace(weight=cases.weight)) if is_reweighted else baseline_losses[best]
        found = comparisons[plan, label]
        if metric.badness(found.sums.measure(metric).value[found.place]) >= to_beat:
            yield plan, LimitCrossing(what=best, level=label)

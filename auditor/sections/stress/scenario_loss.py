"""Measures every scenario against the unchanged sample, and checks the losses in the declared ones."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.measures import measures
from auditor.analysis.registry import Evidence, Inconclusive, NotAssessed, analysis, check
from auditor.record.base import Group
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.stress.comparisons import (
    PairedComparison,
    chance_level,
    compare_versions,
    compared_groups,
    stress_metrics,
    undecided_sentence,
    worst_hits,
)
from auditor.sections.stress.plan import ScenarioPlan, describe_group, plans, stress_sample
from auditor.sections.stress.requirements import first_crossings
from auditor.sections.stress.results import (
    LimitCrossing,
    MetricShift,
    ScenarioLevel,
    ScenarioResult,
    ScenarioResults,
    SkippedScenario,
    StressTag,
    WorstHitGroup,
)
from auditor.sections.stress.sentences import describe_perturbation, magnitude_phrase
from auditor.sections.stress.settings import KINDS, REWEIGHTING, UNCHANGED
from auditor.sections.stress.thresholds import MANIPULATORS, MIN_MATERIAL_LOSS
from auditor.sections.stress.trials import Trial, manipulators, trials
from auditor.stats.cases import Cases
from auditor.stats.significance import ALPHA, holm, rows_for_half_width
from auditor.study.study import Study

SOURCE_FAILURES = {
    "blank": "They are left blank.",
    "zero": "They read zero.",
    "stuck": "They stick at one typical value.",
}


@analysis("stress.scenarios", "Stress scenarios")
def scenarios(study: Study) -> Evidence[ScenarioResults]:
    rows, metrics, skipped = stress_sample(study), stress_metrics(study), plans(study)[1]
    if not trials(study) and not any(each.declared for each in skipped):
        raise NotAssessed(needs.NO_MODEL)
    ran = {plan: runs for plan, runs in trials(study).items() if not _changes_nothing(plan, runs)}
    idle = [
        SkippedScenario(name=plan.scenario.name, declared=plan.declared, reason="It changes no case.")
        for plan in trials(study)
        if plan not in ran
    ]
    scored = {
        (plan, label): trial.cases
        for plan, runs in ran.items()
        for label, trial in zip(plan.labels, runs, strict=True)
        if isinstance(trial.cases, Cases)
    }
    comparisons = dict(zip(scored, compare_versions(study, rows, list(scored.values()), metrics), strict=True))
    last = {plan: runs[-1].cases for plan, runs in ran.items() if plan.scenario.kind not in REWEIGHTING}
    hits = worst_hits(study, {plan: cases for plan, cases in last.items() if isinstance(cases, Cases)})
    crossed = first_crossings(study, scored, comparisons)

    paired = [study.headline] if study.headline else []
    found, outcomes = measures(rows.tally(metrics), metrics, paired=paired, scenario=UNCHANGED), []
    for plan, runs in ran.items():
        levels = []
        for step, (label, name) in enumerate(zip(plan.labels, plan.level_names, strict=True)):
            comparison = comparisons.get((plan, label))
            levels.append(_level(study, plan, step, runs[step], comparison))
            if comparison:
                found += measures(comparison.sums, metrics, only=[comparison.place], paired=paired, scenario=name)
        outcomes.append(_scenario_result(study, plan, levels, hits.get(plan), crossed.get(plan, [])))
    part = ScenarioResults(
        rows=len(rows),
        chance=chance_level(study, rows, study.headline).value[0] if study.headline else None,
        confidence=_mean_confidence(rows.cases),
        groups_compared=sum(map(len, compared_groups(study).values())),
        outcomes=outcomes,
        skipped=[*skipped, *idle],
    )
    return Evidence(part, found, workpapers={"scenario-loss": lambda: _affected_cases(study)})


def _changes_nothing(plan: ScenarioPlan, runs: list[Trial]) -> bool:
    """Return whether the scenario altered no row. For a manipulation that is a result, so it does not count."""
    changes = any(trial.affected is None or trial.affected.any() for trial in runs)
    return not changes and plan.scenario.kind != "manipulation"


def _mean_confidence(cases: Cases) -> float | None:
    """Return the weighted mean probability of the likeliest class."""
    if (p := cases.get("probability")) is None:
        return None
    return float(np.average(np.maximum(p, 1 - p) if p.ndim == 1 else p.max(axis=1), weights=cases.weights))


def _level(
    study: Study, plan: ScenarioPlan, step: int, trial: Trial, comparison: PairedComparison | None
) -> ScenarioLevel:
    rows = stress_sample(study)
    weights, is_reweighted = rows.cases.weights, trial.affected is None
    trying = weights @ manipulators(study, rows, plan) if plan.scenario.kind == "manipulation" else 0
    return ScenarioLevel(
        name=plan.level_names[step],
        magnitude=plan.scenario.magnitude[step],
        label=plan.labels[step],
        affected=None if trial.affected is None else np.average(trial.affected, weights=weights),
        flipped=comparison.flipped if comparison and not is_reweighted else None,
        succeeded=weights @ trial.affected / trying if trying else None,
        confidence=_mean_confidence(trial.cases) if isinstance(trial.cases, Cases) else None,
        shifts=comparison.shifts if comparison else [],
        failed=comparison is None,
    )


def _scenario_result(
    study: Study,
    plan: ScenarioPlan,
    levels: list[ScenarioLevel],
    hit: WorstHitGroup | None,
    crossed: list[LimitCrossing],
) -> ScenarioResult:
    scenario, kind = plan.scenario, KINDS[plan.scenario.kind]
    recovery = scenario.recovery or study.card.stress.recovery.get(scenario.kind)
    return ScenarioResult(
        name=scenario.name,
        kind=scenario.kind,
        declared=plan.declared,
        perturbation=f"{kind.perturbation} {_extra_description(plan)}".strip(),
        rationale=scenario.rationale or kind.rationale,
        recovery=recovery or kind.recovery,
        recovery_declared=recovery is not None,
        features=scenario.features,
        group=describe_group(scenario.group),
        levels=levels,
        worst_hit=hit,
        crossings=crossed,
    )


def _extra_description(plan: ScenarioPlan) -> str:
    scenario = plan.scenario
    if scenario.kind == "prevalence":
        return f"The share of “{scenario.outcome}” becomes {wording.listed(map(wording.percent, scenario.magnitude))}."
    if scenario.kind == "manipulation" and not plan.declared:
        return f"{wording.percent(MANIPULATORS)} of those with a motive try."
    return SOURCE_FAILURES[scenario.failure] if scenario.kind == "source" else ""


def _affected_cases(study: Study) -> pd.DataFrame:
    """Return the rows that each declared scenario changes at its largest magnitude, with both outputs."""
    rows, papers = stress_sample(study), []
    for plan, (*_, last) in trials(study).items():
        if plan.declared and last.affected is not None and isinstance(last.cases, Cases):
            before, after = (study.task.signal(cases)[last.affected] for cases in (rows.cases, last.cases))
            name = plan.level_names[-1]
            papers.append(rows.workpaper(last.affected, stress_scenario=name, output_before=before, output_after=after))
    return pd.concat(papers) if papers else pd.DataFrame()


class ScenarioLoss(NamedTuple):
    """A loss in units of the smallest material loss, so that 1 is the limit."""

    outcome: ScenarioResult
    level: ScenarioLevel
    group: Group
    shift: MetricShift
    size: float
    upper: float  # the upper confidence bound


@check(
    "scenario-loss",
    "Does the model hold up in the card's own scenarios?",
    reads=scenarios,
    limit=0.1,
    tags=[StressTag.DECLARED_SCENARIOS],
    related=[Tag.REQUIREMENT],
)
def scenario_loss(found: ScenarioResults, record: Record, limit: float) -> list[Finding]:
    """Compares each of the card's scenarios with the same cases unchanged, overall and in the worst-hit group.

    A loss is material when it takes the limit's share (a tenth) of the headline metric's lead over chance, or of a
    rate such as recall or precision. It is a medium finding if chance does not explain it. The built-in scenarios
    raise no such finding, since only the model's owners can say which of them could happen.
    """
    if not record.card.stress.scenarios:
        raise NotAssessed("No scenario is declared. Give `stress.scenarios`.")
    declared = [outcome for outcome in found.outcomes if outcome.declared]
    losses = [loss for outcome in declared for loss in _losses(found, record, outcome, limit)]
    p_values = holm(np.array([loss.shift.p_value for loss in losses], float))
    significant = [loss for loss, p in zip(losses, p_values, strict=True) if loss.size >= 1 and p < ALPHA]
    by_name = {loss.outcome.name: loss for loss in sorted(significant, key=lambda loss: (not loss.group, loss.size))}
    findings = [_finding(record, found, loss) for loss in by_name.values()]
    findings += [_not_run(each) for each in found.skipped if each.declared]
    if findings:
        return findings
    needs.outcomes(record)
    if failed := [outcome.name for outcome in declared if any(level.failed for level in outcome.levels)]:
        raise Inconclusive(f"The model gave no predictions in “{failed[0]}”, so its loss is unknown. Mend that first.")
    if not losses:
        raise Inconclusive("No loss could be estimated: the test set needs more cases of every outcome.")
    if unsure := [loss for loss in losses if loss.upper >= 1 and not loss.group]:
        worst = max(unsure, key=lambda loss: loss.upper)
        needed = rows_for_half_width(found.rows, worst.upper - worst.size, 1 - worst.size)
        raise Inconclusive(
            f"A material loss in “{worst.outcome.name}” {undecided_sentence(record, found.rows, needed)}"
        )
    return []


def _losses(found: ScenarioResults, record: Record, outcome: ScenarioResult, limit: float) -> Iterator[ScenarioLoss]:
    measured: list[tuple[ScenarioLevel, Group, MetricShift]] = [
        (level, {}, shift) for level in outcome.levels for shift in level.shifts
    ]
    if hit := outcome.worst_hit:
        measured += [(outcome.levels[-1], hit.group, shift) for shift in hit.shifts]
    for level, group, shift in measured:
        facts, change = record.metrics[shift.metric], shift.change
        if not facts.sign or shift.before is None:
            continue
        if change.value is None or change.low is None or change.high is None:
            continue
        if shift.metric == record.study.headline and found.chance is not None:
            headroom = abs(shift.before - found.chance)
        elif facts.is_share:
            headroom = shift.before if facts.sign > 0 else 1 - shift.before
        else:
            continue
        material = max(limit * headroom, 1e-12 if facts.in_outcome_units else MIN_MATERIAL_LOSS)
        scale = -facts.sign / material
        upper = max(scale * change.low, scale * change.high)
        yield ScenarioLoss(outcome, level, group, shift, scale * change.value, upper)


def _not_run(scenario: SkippedScenario) -> Finding:
    return Finding(
        severity="low",
        title=f"The scenario “{scenario.name}” could not be run",
        message=f"{scenario.reason} Nothing is known of how the model fares in it.",
        advice="Correct it under `stress.scenarios`, and audit again.",
        about=scenario.name,
    )


def _finding(record: Record, found: ScenarioResults, loss: ScenarioLoss) -> Finding:
    outcome, shift, label = loss.outcome, loss.shift, record.label(loss.shift.metric)
    start, change = shift.before_and_change
    decimals = 2 if start <= 1 and abs(change) >= MIN_MATERIAL_LOSS else wording.decimals_of(shift.change)
    before, after = (wording.amount(value, decimals) for value in (start, start + change))
    hit = outcome.worst_hit if loss.group else None
    flips = (hit or loss.level).flipped
    count = hit.rows if hit else found.rows
    flipped = f" It reverses {wording.percent(flips.value)} of the decisions." if flips else ""
    return Finding(
        severity="medium",
        title=f"The scenario “{outcome.name}” takes {label} from {before} to {after}"
        + (f" {record.where(hit.group)}" if hit else ""),
        message=f"{wording.capital(magnitude_phrase(outcome, loss.level))}, {label} changes by "
        f"{wording.estimate(shift.change, signed=True)}, on {record.cases(count)}.{flipped} "
        f"{describe_perturbation(record, outcome)}",
        advice=f"Confirm that the declared recovery is in place. {outcome.recovery}"
        if outcome.recovery_declared
        else f"Plan for it, and declare the plan under `recovery`. A suggestion: {outcome.recovery}",
        columns=outcome.features[:20],
        group=loss.group,
        about=outcome.name,
    )

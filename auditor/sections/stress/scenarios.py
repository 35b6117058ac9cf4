"""Measures every scenario against the unchanged sample."""

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis.measures import measures
from auditor.analysis.needs import NO_MODEL
from auditor.analysis.registry import Evidence, NotAssessed, analysis
from auditor.sections.stress.crossings import crossings
from auditor.sections.stress.kinds import KINDS
from auditor.sections.stress.manipulation import MANIPULATORS, manipulators
from auditor.sections.stress.plan import Plan, plans, sample_of
from auditor.sections.stress.populations import in_words
from auditor.sections.stress.results import Crossing, Hit, Level, Outcome, Scenarios, Skipped
from auditor.sections.stress.settings import REWEIGHTING, UNCHANGED
from auditor.sections.stress.shifts import Comparison, by_chance, compared
from auditor.sections.stress.trials import Trial, trials
from auditor.sections.stress.worst_hit import compared_groups, worst_hits
from auditor.stats.cases import Cases
from auditor.study.study import Study

FAILURES = {"blank": "They are left blank.", "zero": "They read zero.", "stuck": "They stick at one typical value."}


@analysis("stress.scenarios", "Stress scenarios")
def scenarios(study: Study) -> Evidence[Scenarios]:
    rows, metrics, skipped = sample_of(study), study.key_metrics, plans(study)[1]
    if not trials(study) and not any(each.declared for each in skipped):
        raise NotAssessed(NO_MODEL)
    ran = {plan: own for plan, own in trials(study).items() if not _is_idle(plan, own)}
    idle = [
        Skipped(name=plan.scenario.name, declared=plan.declared, reason="It changes no case.")
        for plan in trials(study)
        if plan not in ran
    ]
    scored = {
        (plan, label): trial.cases
        for plan, own in ran.items()
        for label, trial in zip(plan.labels, own, strict=True)
        if isinstance(trial.cases, Cases)
    }
    comparisons = dict(zip(scored, compared(study, rows, list(scored.values()), metrics), strict=True))
    last = {plan: own[-1].cases for plan, own in ran.items() if plan.scenario.kind not in REWEIGHTING}
    hits = worst_hits(study, {plan: cases for plan, cases in last.items() if isinstance(cases, Cases)})
    crossed = crossings(study, scored, comparisons)

    paired = [study.headline] if study.headline else []
    found, outcomes = measures(rows.tally(metrics), metrics, paired=paired, scenario=UNCHANGED), []
    for plan, own in ran.items():
        levels = []
        for step, (label, name) in enumerate(zip(plan.labels, plan.level_names, strict=True)):
            comparison = comparisons.get((plan, label))
            levels.append(_level(study, plan, step, own[step], comparison))
            if comparison:
                found += measures(comparison.sums, metrics, only=[comparison.place], paired=paired, scenario=name)
        outcomes.append(_outcome(study, plan, levels, hits.get(plan), crossed.get(plan, [])))
    part = Scenarios(
        rows=len(rows),
        chance=by_chance(study, rows, study.headline).value[0] if study.headline else None,
        confidence=_confidence(rows.cases),
        groups_compared=sum(map(len, compared_groups(study).values())),
        outcomes=outcomes,
        skipped=[*skipped, *idle],
    )
    return Evidence(part, found, workpapers={"scenario-loss": lambda: _affected_cases(study)})


def _is_idle(plan: Plan, own: list[Trial]) -> bool:
    """That no manipulation succeeds is a result."""
    changes = any(trial.affected is None or trial.affected.any() for trial in own)
    return not changes and plan.scenario.kind != "manipulation"


def _confidence(cases: Cases) -> float | None:
    if (p := cases.probability) is None:
        return None
    return float(np.average(np.maximum(p, 1 - p) if p.ndim == 1 else p.max(axis=1), weights=cases.weights))


def _level(study: Study, plan: Plan, step: int, trial: Trial, comparison: Comparison | None) -> Level:
    rows = sample_of(study)
    weights, is_reweighted = rows.cases.weights, trial.affected is None
    trying = weights @ manipulators(study, rows, plan) if plan.scenario.kind == "manipulation" else 0
    return Level(
        name=plan.level_names[step],
        magnitude=plan.scenario.magnitude[step],
        label=plan.labels[step],
        affected=None if trial.affected is None else np.average(trial.affected, weights=weights),
        flipped=comparison.flipped if comparison and not is_reweighted else None,
        succeeded=weights @ trial.affected / trying if trying else None,
        confidence=_confidence(trial.cases) if isinstance(trial.cases, Cases) else None,
        shifts=comparison.shifts if comparison else [],
        failed=comparison is None,
    )


def _outcome(study: Study, plan: Plan, levels: list[Level], hit: Hit | None, crossed: list[Crossing]) -> Outcome:
    scenario, kind = plan.scenario, KINDS[plan.scenario.kind]
    recovery = scenario.recovery or study.card.stress.recovery.get(scenario.kind)
    return Outcome(
        name=scenario.name,
        kind=scenario.kind,
        declared=plan.declared,
        perturbation=f"{kind.perturbation} {_particulars(plan)}".strip(),
        rationale=scenario.rationale or kind.rationale,
        recovery=recovery or kind.recovery,
        recovery_declared=recovery is not None,
        features=scenario.features,
        group=in_words(scenario.group),
        levels=levels,
        worst_hit=hit,
        crossings=crossed,
    )


def _particulars(plan: Plan) -> str:
    scenario = plan.scenario
    if scenario.kind == "prevalence":
        return f"The share of “{scenario.outcome}” becomes {wording.listed(map(wording.percent, scenario.magnitude))}."
    if scenario.kind == "manipulation" and not plan.declared:
        return f"{wording.percent(MANIPULATORS)} of those with a motive try."
    return FAILURES[scenario.failure] if scenario.kind == "source" else ""


def _affected_cases(study: Study) -> pd.DataFrame:
    """The cases that each of the card's scenarios changes, at its last level."""
    rows, papers = sample_of(study), []
    for plan, (*_, last) in trials(study).items():
        if plan.declared and last.affected is not None and isinstance(last.cases, Cases):
            before, after = (study.task.signal(cases)[last.affected] for cases in (rows.cases, last.cases))
            name = plan.level_names[-1]
            papers.append(rows.workpaper(last.affected, stress_scenario=name, output_before=before, output_after=after))
    return pd.concat(papers) if papers else pd.DataFrame()

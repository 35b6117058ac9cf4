"""Measures every scenario against the unchanged sample."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analyses.measures import measures
from auditor.analyses.registry import Evidence, NotAssessed, analysis
from auditor.analyses.requirements import margin
from auditor.analyses.stress.kinds import KINDS
from auditor.analyses.stress.plan import MANIPULATORS, MOST_MIXES, Plan, plans, sample_of
from auditor.analyses.stress.populations import is_withheld, members, shown_groups
from auditor.analyses.stress.shifts import by_chance, flips_in, shifts, tallied
from auditor.analyses.stress.trials import Trial, manipulators, trials
from auditor.card.stress import REWEIGHTING, UNCHANGED
from auditor.probes.effects import movement, sums_of, worse
from auditor.record.base import Group
from auditor.record.sections.stress import Crossing, Hit, Level, Outcome, Scenarios, Skipped
from auditor.stats.cases import Cases
from auditor.stats.metric import Metric
from auditor.stats.sums import Sums
from auditor.study.baselines import baselines_of
from auditor.study.once import once
from auditor.study.rows import Split
from auditor.study.study import Study

STANDS_OUT = 3.0  # standard errors by which a group's predictions must move more than the others'
FAILURES = {"blank": "They are blank.", "zero": "They are zero.", "stuck": "They keep one typical value."}


@analysis("Stress scenarios")
def scenarios(study: Study) -> Evidence[Scenarios]:
    rows, skipped = sample_of(study), list(plans(study)[1])
    if not trials(study) and not any(each.declared for each in skipped):
        raise NotAssessed("Stored predictions cannot be run again. Give `model.path`.")
    paired = [study.headline] if study.headline else []
    found, outcomes = measures(_unchanged(study), study.key_metrics, paired=paired, scenario=UNCHANGED), []
    for plan, own in trials(study).items():
        if plan.scenario.kind != "manipulation" and all(t.affected is not None and not t.affected.any() for t in own):
            skipped.append(Skipped(name=plan.scenario.name, declared=plan.declared, reason="It changes no case."))
            continue
        sums = [tallied(study, rows, t.cases, _metrics(study)) if isinstance(t.cases, Cases) else None for t in own]
        outcomes.append(_outcome(study, plan, own, sums))
        for name, level in zip(plan.level_names, sums, strict=True):
            found += measures(level, study.key_metrics, paired=paired, scenario=name) if level else []
    part = Scenarios(
        rows=len(rows),
        chance=by_chance(study, rows, study.headline).value[0] if study.headline else None,
        confidence=_confidence(rows.cases),
        outcomes=outcomes,
        skipped=skipped,
    )
    return Evidence(part, found, workpapers={"scenario-loss": lambda: _most_moved(study)})


@once
def _held(study: Study) -> list[tuple[int, Metric, float]]:
    """The requirements that the whole test set's estimate meets: each one's place, metric and that estimate."""
    plain = {
        index: metric
        for index, each in enumerate(study.card.requirements)
        if not (each.by or each.scenario) and (metric := study.task.metric(each.metric, each.at))
        if not metric.lacks(study.test.example.cases.replace(lower=None, upper=None))
    }
    if not plain:
        return []
    sums = study.test.tally(plain.values())
    values = [(index, metric, float(sums.measure(metric).value[0])) for index, metric in plain.items()]
    return [each for each in values if margin(study.card.requirements[each[0]], each[2]) >= 0]


def _metrics(study: Study) -> list[Metric]:
    return list(dict.fromkeys([*study.key_metrics, *(metric for _, metric, _ in _held(study))]))


@once
def _unchanged(study: Study) -> Sums:
    return sample_of(study).tally(_metrics(study))


def _confidence(cases: Cases) -> float | None:
    if (p := cases.probability) is None:
        return None
    return float(np.average(np.maximum(p, 1 - p) if p.ndim == 1 else p.max(axis=1), weights=cases.weights))


def _outcome(study: Study, plan: Plan, own: list[Trial], sums: list[Sums | None]) -> Outcome:
    scenario, kind, weights = plan.scenario, KINDS[plan.scenario.kind], sample_of(study).cases.weights
    levels = []
    for name, size, label, trial, level in zip(
        plan.level_names, scenario.magnitude, plan.labels, own, sums, strict=True
    ):
        facts = {"name": name, "magnitude": size, "label": label, "failed": level is None}
        if trial.affected is not None:
            facts["affected"] = np.average(trial.affected, weights=weights)
        if scenario.kind == "manipulation":
            facts["succeeded"] = weights @ trial.affected / (weights @ manipulators(study, sample_of(study), plan))
        if level and isinstance(trial.cases, Cases):
            facts["shifts"] = shifts(_unchanged(study), level, study.key_metrics)
            facts["flipped"] = None if trial.affected is None else flips_in(study, level)
            facts["confidence"] = _confidence(trial.cases)
        levels.append(Level.model_validate(facts))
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
        group=_group_of(plan),
        levels=levels,
        worst_hit=_worst_hit(study, plan, own[-1]),
        crossings=[*_requirements_crossed(study, plan, sums), *_baseline_crossed(study, plan, own, sums)],
    )


def _particulars(plan: Plan) -> str:
    scenario = plan.scenario
    if scenario.kind == "prevalence":
        return f"The share of “{scenario.outcome}” becomes {wording.listed(map(wording.percent, scenario.magnitude))}."
    if scenario.kind == "manipulation" and not plan.declared:
        return f"{wording.percent(MANIPULATORS)} of those with a motive try."
    return FAILURES[scenario.failure] if scenario.kind == "source" else ""


def _group_of(plan: Plan) -> Group:
    return {column: wording.listed(labels, last="or") for column, labels in plan.scenario.group.items()}


def _worst_hit(study: Study, plan: Plan, trial: Trial) -> Hit | None:
    """The scenario's own group, or else one whose predictions clearly move most. Outcomes play no part in it."""
    rows, columns = sample_of(study), study.card.columns
    if plan.scenario.kind in REWEIGHTING or not isinstance(trial.cases, Cases):
        return None
    group, marks = _group_of(plan), members(study, rows, plan.scenario.group)
    if group:
        if is_withheld(study, rows, plan.scenario.group):
            return None
    else:
        moved, most = movement(study, rows.cases, trial.cases), 0.0
        for column in [*columns.sensitive, *columns.segments][: 2 * MOST_MIXES]:
            for label, own in shown_groups(study, rows, column).items():
                inside, outside = (
                    np.average(moved[side], weights=rows.cases.weights[side] + 1e-12) for side in (own, ~own)
                )
                error = moved.std() * np.sqrt(rows.resampler.rows_per_unit * (1 / own.sum() + 1 / (~own).sum()))
                if inside > max(most, outside + STANDS_OUT * error):
                    group, marks, most = {column: label}, own, inside
        if not group:
            return None
    split = Split(2, lambda _: (~marks).astype(np.intp))
    before, after = rows.tally(study.key_metrics, split), tallied(study, rows, trial.cases, study.key_metrics, split)
    changed = shifts(before, after, study.key_metrics)
    return Hit(group=group, rows=int(marks.sum()), flipped=flips_in(study, after), shifts=changed)


def _requirements_crossed(study: Study, plan: Plan, sums: list[Sums | None]) -> Iterator[Crossing]:
    """The sample's paired change is added to the whole test set's estimate."""
    for index, metric, value in _held(study):
        required, offset = study.card.requirements[index], value - _unchanged(study).measure(metric).value[0]
        for label, level in zip(plan.labels, sums, strict=True):
            if level and margin(required, offset + level.measure(metric).value[0]) < 0:
                yield Crossing(what=f"required {metric.label}", requirement=index, level=label)
                break


@once
def _best_baseline(study: Study, metric: Metric) -> tuple[str, Cases, float] | None:
    rows = sample_of(study)
    views = {each.label: each.view(rows) for each in baselines_of(study)}
    values = {
        label: sums_of(rows, cases, [metric]).measure(metric).value[0]
        for label, cases in views.items()
        if not metric.lacks(cases)
    }
    best = min(
        (label for label in values if np.isfinite(values[label])),
        key=lambda label: worse(metric) * values[label],
        default=None,
    )
    return None if best is None else (best, views[best], values[best])


def _baseline_crossed(study: Study, plan: Plan, own: list[Trial], sums: list[Sums | None]) -> Iterator[Crossing]:
    """A baseline is reweighted with the model, but keeps its own inputs."""
    if (metric := study.headline) is None or (best := _best_baseline(study, metric)) is None:
        return
    name, cases, value = best
    if worse(metric) * (_unchanged(study).measure(metric).value[0] - value) >= 0:
        return
    for label, trial, level in zip(plan.labels, own, sums, strict=True):
        if plan.scenario.kind in REWEIGHTING and isinstance(trial.cases, Cases):
            value = (
                sums_of(sample_of(study), cases.replace(weight=trial.cases.weight), [metric]).measure(metric).value[0]
            )
        if level and worse(metric) * (level.measure(metric).value[0] - value) >= 0:
            yield Crossing(what=name, level=label)
            return


def _most_moved(study: Study) -> pd.DataFrame:
    """The cases that each of the card's scenarios changes, at its last level."""
    rows, papers = sample_of(study), []
    for plan, (*_, last) in trials(study).items():
        if plan.declared and last.affected is not None and isinstance(last.cases, Cases):
            before, after = (study.task.signal(cases)[last.affected] for cases in (rows.cases, last.cases))
            papers.append(
                rows.workpaper(
                    last.affected, stress_scenario=plan.level_names[-1], output_before=before, output_after=after
                )
            )
    return pd.concat(papers) if papers else pd.DataFrame()

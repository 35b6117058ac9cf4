"""The requirements that must hold under a scenario."""

from dataclasses import replace
from typing import Any

from auditor.analysis.registry import Evidence, NotApplicable, analysis
from auditor.analysis.requirements import results_of, unmeasured
from auditor.card.policy import Policy
from auditor.errors import nearest
from auditor.policy.governed import policy_of
from auditor.policy.settings import at_policy_settings, with_setting
from auditor.probes.copies import Failure
from auditor.record.rows import RequirementResult, worst_first
from auditor.sections.stress.plan import plans, sample_of
from auditor.sections.stress.trials import Trial, run, trials
from auditor.study.rows import Rows
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study


@analysis("stress.required", "Requirements under a scenario")
def required(study: Study) -> Evidence[None]:
    """A verdict deserves more rows than the other scenarios get, and holds at every magnitude or not at all."""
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
    rows = study.test.sample(SEARCH_ROWS)
    ran = trials(study) if rows is sample_of(study) and study.card is study.test.card else run(study, rows, chosen)
    levels = {plan.scenario.name: ran[plan] for plan in chosen}
    reasons = {each.name: f"The scenario could not be run. {each.reason}" for each in skipped}
    results = []
    for index, name in wanted.items():
        if name not in levels:
            unknown = f"There is no scenario '{name}'. {nearest(name, [plan.scenario.name for plan in planned])}"
            results.append(unmeasured(study, index, reasons.get(name, unknown)))
            continue
        by_level = [_results(study, index, rows, trial) for trial in levels[name]]
        results += min(by_level, key=lambda own: worst_first(own[0]))
    return results


def _results(study: Study, index: int, rows: Rows, trial: Trial) -> list[RequirementResult]:
    each, cases = study.card.requirements[index], trial.cases
    if isinstance(cases, Failure):
        return [unmeasured(study, index, "The model fails to answer in this scenario.", "not_met")]
    metric = study.task.metric(each.metric, each.at)
    if metric and metric.lacks(cases) and not metric.lacks(rows.cases):
        return [unmeasured(study, index, "The stored prediction intervals cannot be made again for changed inputs.")]
    return results_of(study, index, rows, lambda _: cases)

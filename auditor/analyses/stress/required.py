"""The requirements that must hold under a scenario."""

from auditor.analyses.registry import Evidence, NotApplicable, analysis
from auditor.analyses.requirements import results_of, unmeasured
from auditor.analyses.stress.plan import plans, sample_of
from auditor.analyses.stress.trials import Trial, run, trials
from auditor.errors import nearest
from auditor.probes.copies import Failure
from auditor.record.rows import RequirementResult, worst_first
from auditor.study.rows import Rows
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study


@analysis("Requirements under a scenario")
def required(study: Study) -> Evidence[None]:
    """A verdict deserves more rows than the other scenarios get, and holds at every magnitude or not at all."""
    wanted = {index: each for index, each in enumerate(study.card.requirements) if each.scenario}
    if not wanted:
        raise NotApplicable("No requirement names a scenario.")
    planned, skipped = plans(study)
    chosen = [plan for plan in planned if plan.scenario.name in {each.scenario for each in wanted.values()}]
    rows = study.test.sample(SEARCH_ROWS)
    ran = trials(study) if rows is sample_of(study) else run(study, rows, chosen)
    levels = {plan.scenario.name: ran[plan] for plan in chosen}
    reasons = {each.name: f"The scenario could not be run. {each.reason}" for each in skipped}
    results = []
    for index, each in wanted.items():
        if (name := str(each.scenario)) not in levels:
            unknown = f"There is no scenario '{name}'. {nearest(name, [plan.scenario.name for plan in planned])}"
            results.append(unmeasured(each, index, reasons.get(name, unknown)))
            continue
        by_level = [_results(study, index, rows, trial) for trial in levels[name]]
        results += min(by_level, key=lambda own: worst_first(own[0]))
    return Evidence(None, requirements=results)


def _results(study: Study, index: int, rows: Rows, trial: Trial) -> list[RequirementResult]:
    each, cases = study.card.requirements[index], trial.cases
    if isinstance(cases, Failure):
        return [unmeasured(each, index, "The model gives no predictions in this scenario.")]
    metric = study.task.metric(each.metric, each.at)
    if metric and metric.lacks(cases) and not metric.lacks(rows.cases):
        return [unmeasured(each, index, "The stored prediction intervals cannot be made again for changed inputs.")]
    return results_of(study, index, rows, lambda _: cases)

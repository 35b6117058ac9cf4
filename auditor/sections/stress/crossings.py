"""The first magnitude at which a requirement that held is missed, or the best baseline does as well as the model."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, partial

import numpy as np

from auditor import wording
from auditor.analysis.overall import overall_sums
from auditor.analysis.resampling import measured
from auditor.probes.effects import losses, worse
from auditor.record.rows import margin
from auditor.sections.stress.plan import Plan, sample_of
from auditor.sections.stress.populations import shown_groups, split_of
from auditor.sections.stress.results import Crossing
from auditor.sections.stress.settings import REWEIGHTING
from auditor.sections.stress.shifts import Comparison
from auditor.stats.cases import Cases
from auditor.stats.metric import Metric
from auditor.study.baselines import baselines_of
from auditor.study.rows import WHOLE
from auditor.study.study import Study

Step = tuple[Plan, str]  # a scenario, and the label of one of its magnitudes


def crossings(
    study: Study, scored: Mapping[Step, Cases], comparisons: Mapping[Step, Comparison]
) -> dict[Plan, list[Crossing]]:
    if not scored:
        return {}
    first: dict[Plan, dict[int | None, Crossing]] = defaultdict(dict)
    for plan, crossing in (*_requirements(study, scored), *_baseline(study, scored, comparisons)):
        first[plan].setdefault(crossing.requirement, crossing)
    return {plan: list(own.values()) for plan, own in first.items()}


def _requirements(study: Study, scored: Mapping[Step, Cases]) -> Iterator[tuple[Plan, Crossing]]:
    rows, projected = sample_of(study), cache(partial(_projected, study, list(scored.values())))
    for index, required in enumerate(study.card.requirements):
        metric = study.task.metric(required.metric, required.at)
        if required.scenario or not metric or metric.lacks(rows.cases.replace(lower=None, upper=None)):
            continue
        held = {
            who: changed
            for who, (value, *changed) in projected(metric, required.by).items()
            if margin(value, required.min, required.max) >= 0
        }
        for step, (plan, label) in enumerate(scored):
            margins = {who: margin(changed[step], required.min, required.max) for who, changed in held.items()}
            if missed := [who for who in held if margins[who] < 0]:
                what = f"required {metric.label}{min(missed, key=margins.__getitem__)}"
                yield plan, Crossing(what=what, requirement=index, level=label)


def _projected(study: Study, changed: list[Cases], metric: Metric, by: str | None) -> dict[str, list[float]]:
    """Overall or for each group: the whole test set's estimate, and then that plus each paired change in the sample."""
    rows = sample_of(study)
    if not by:
        values, split, names = overall_sums(study).measure(metric).value, WHOLE, [""]
    elif marks := shown_groups(study, rows, by):
        grouping, groups = study.grouping(by), [{by: label} for label in marks]
        values = study.test.tally([metric], grouping).measure(metric).value[list(map(grouping.groups.index, groups))]
        split, names = split_of(marks.values()), [f" for {wording.group(group)}" for group in groups]
    else:
        return {}
    changes = worse(metric) * losses(study, rows, changed, metric, split)[0]
    return {who: [values[place], *(values[place] + changes[:, place])] for place, who in enumerate(names)}


def _baseline(
    study: Study, scored: Mapping[Step, Cases], comparisons: Mapping[Step, Comparison]
) -> Iterator[tuple[Plan, Crossing]]:
    """A baseline is reweighted with the model, but keeps its own inputs."""
    if (metric := study.headline) is None:
        return
    rows = sample_of(study)

    def badness(cases: Cases) -> float:
        return metric.badness(measured(cases, rows.resampler, metric).value[0])

    views = {each.label: each.view(rows) for each in baselines_of(study)}
    bars = {name: badness(cases) for name, cases in views.items() if not metric.lacks(cases)}
    best = min((name for name in bars if np.isfinite(bars[name])), key=bars.__getitem__, default=None)
    if best is None or badness(rows.cases) >= bars[best]:
        return
    for (plan, label), cases in scored.items():
        bar = badness(views[best].replace(weight=cases.weight)) if plan.scenario.kind in REWEIGHTING else bars[best]
        found = comparisons[plan, label]
        if metric.badness(found.sums.measure(metric).value[found.place]) >= bar:
            yield plan, Crossing(what=best, level=label)

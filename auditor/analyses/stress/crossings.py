"""The first magnitude at which a requirement that held is missed, or the best baseline does as well as the model."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from auditor import wording
from auditor.analyses.requirements import margin
from auditor.analyses.resampling import measured
from auditor.analyses.stress.plan import Plan, sample_of
from auditor.analyses.stress.populations import shown_groups, split_of
from auditor.analyses.stress.shifts import Comparison
from auditor.card.stress import REWEIGHTING
from auditor.probes.effects import losses, worse
from auditor.record.sections.stress import Crossing
from auditor.stats.cases import Cases
from auditor.study.baselines import baselines_of
from auditor.study.rows import WHOLE
from auditor.study.study import Study

Step = tuple[Plan, str]  # a scenario, and the label of one of its magnitudes


def crossings(
    study: Study, scored: Mapping[Step, Cases], comparisons: Mapping[Step, Comparison]
) -> dict[Plan, list[Crossing]]:
    first: dict[Plan, dict[int | None, Crossing]] = defaultdict(dict)
    for plan, crossing in (*_requirements(study, scored), *_baseline(study, scored, comparisons)) if scored else ():
        first[plan].setdefault(crossing.requirement, crossing)
    return {plan: list(own.values()) for plan, own in first.items()}


def _requirements(study: Study, scored: Mapping[Step, Cases]) -> Iterator[tuple[Plan, Crossing]]:
    """The sample's paired change is added to the whole test set's estimate, overall or in each group."""
    rows = sample_of(study)
    for index, required in enumerate(study.card.requirements):
        metric = study.task.metric(required.metric, required.at)
        if required.scenario or not metric or metric.lacks(rows.cases.replace(lower=None, upper=None)):
            continue
        grouping = study.grouping(required.by) if required.by else None
        values = study.test.tally([metric], grouping or WHOLE).measure(metric).value
        split, who = WHOLE, [""]
        if grouping and required.by:
            if not (marks := shown_groups(study, rows, required.by)):
                continue
            groups = [{required.by: label} for label in marks]
            values = values[[grouping.groups.index(group) for group in groups]]
            split, who = split_of(marks.values()), [f" for {wording.group(group)}" for group in groups]
        held = [place for place, value in enumerate(values) if margin(required, value) >= 0]
        changes = worse(metric) * losses(study, rows, list(scored.values()), metric, split)[0]
        for (plan, label), change in zip(scored, changes, strict=True):
            margins = {place: margin(required, values[place] + change[place]) for place in held}
            if missed := [place for place in held if margins[place] < 0]:
                what = f"required {metric.label}{who[min(missed, key=margins.__getitem__)]}"
                yield plan, Crossing(what=what, requirement=index, level=label)


def _baseline(
    study: Study, scored: Mapping[Step, Cases], comparisons: Mapping[Step, Comparison]
) -> Iterator[tuple[Plan, Crossing]]:
    """A baseline is reweighted with the model, but keeps its own inputs."""
    if (metric := study.headline) is None:
        return
    rows = sample_of(study)

    def badness(cases: Cases) -> float:
        return worse(metric) * measured(cases, rows.resampler, metric).value[0]

    views = {each.label: each.view(rows) for each in baselines_of(study)}
    marks = {
        name: mark for name, cases in views.items() if not metric.lacks(cases) and np.isfinite(mark := badness(cases))
    }
    best = min(marks, key=marks.__getitem__, default=None)
    if best is None or badness(rows.cases) >= marks[best]:
        return
    for (plan, label), cases in scored.items():
        mark = badness(views[best].replace(weight=cases.weight)) if plan.scenario.kind in REWEIGHTING else marks[best]
        found = comparisons[plan, label]
        if worse(metric) * found.sums.measure(metric).value[found.place] >= mark:
            yield plan, Crossing(what=best, level=label)

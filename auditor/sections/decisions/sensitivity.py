"""Whether the headline measures, and the best action, survive other assumptions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from auditor.analysis import needs
from auditor.analysis.banding import disclosure
from auditor.analysis.measures import interval
from auditor.analysis.overall import overall_sums
from auditor.analysis.registry import Evidence, analysis
from auditor.analysis.views import as_given
from auditor.errors import InputError
from auditor.sections.decisions import scenarios
from auditor.sections.decisions.actions import PERFECT, Course, courses_of, gap, is_valued
from auditor.sections.decisions.results import Flip, Scenario, Sensitivity
from auditor.sections.decisions.scenarios import Change, Variation
from auditor.sections.decisions.settings import ERRORS, Value
from auditor.stats.estimates import difference
from auditor.stats.metric import Fitted, Metric
from auditor.stats.metrics.binary import EVENTS
from auditor.stats.policies import crossings
from auditor.stats.sums import Sums
from auditor.study.groups import Grouping
from auditor.study.privacy import Disclosure
from auditor.study.rows import Rows, View
from auditor.study.study import Study

MEASURES_SHOWN = 3
AT_AN_END = 1e-9  # of what is feasible; the actions all tie there, which is no flip
FEASIBLE = {"prevalence": (0, 1), "success_rate": (0, 1)} | dict.fromkeys(("cost", "benefit", *ERRORS), (0, np.inf))


@dataclass(frozen=True, eq=False)
class Bench:
    """What is measured in every scenario, and how it came out as tested."""

    study: Study
    metrics: list[Metric]
    courses: list[Course]  # none without values
    view: View
    tested: Sums  # of the courses

    def values(self, sums: Sums, group: int = 0) -> np.ndarray:
        return np.array([sums.mean(course.term)[group] for course in self.courses])

    def best(self, sums: Sums, group: int = 0) -> int | None:
        """A tie goes to the earlier action, which is the model."""
        values = self.values(sums, group)
        return int(np.nanargmax(values)) if np.isfinite(values).any() else None

    def changed(self, change: Change) -> View:
        view = self.view
        return lambda rows: change(rows, view(rows))

    @property
    def prevalence(self) -> float | None:
        share = overall_sums(self.study).mean(EVENTS)[0] if self.study.traits.has_positive_class else 0
        return share if 0 < share < 1 else None


@analysis("decisions.sensitivity", "Sensitivity to assumptions")
def sensitivity(study: Study) -> Evidence[Sensitivity]:
    bench, notes = _bench(study), []
    found = list(_scenarios(bench, Variation("base", {0: "As tested"}), bench.tested))
    for variation in _variations(bench):
        try:
            found += _scenarios(bench, variation, _tally(bench, variation))
        except InputError:
            notes.append(f"“{variation.columns[0]}” was left out: it cannot be read as the outcome is.")
    best = bench.best(bench.tested)
    perfect = None if best is None else bench.tested.mean(PERFECT)[0]
    return Evidence(
        Sensitivity(
            metrics=[each.label if each.at is None else f"{each.label} at {each.at:g}" for each in bench.metrics],
            actions=[course.label for course in bench.courses],
            stake=None if perfect is None else perfect - bench.values(bench.tested)[best],
            scenarios=found,
            flips=[] if best is None else list(_flips(bench, best)),
            notes=notes,
        )
    )


def _is_slow(metric: Metric) -> bool:
    return any(isinstance(term, Fitted) for term in metric.terms)


def _bench(study: Study) -> Bench:
    headline = needs.headline(study)
    others = [metric for metric in study.key_metrics[1:] if not _is_slow(metric) and metric.name != "fpr"]
    metrics = [headline, *others][:MEASURES_SHOWN]
    if not (is_valued(study) and study.test.example.cases.has("predicted")):
        return Bench(study, metrics, [], as_given, overall_sums(study))
    courses = courses_of(study)
    tested = study.test.tally([*(course.value for course in courses.each), PERFECT], view=courses.view)
    return Bench(study, metrics, courses.each, courses.view, tested)


def _variations(bench: Bench) -> Iterator[Variation]:
    study, decision = bench.study, bench.study.card.decision
    yield from scenarios.thresholds(study)
    if bench.courses and decision.value:
        yield from scenarios.ranges(study, decision.value)
    if bench.prevalence:
        yield from scenarios.prevalences(study, bench.prevalence)
    yield from (scenarios.other_outcome(study, column) for column in decision.other_outcomes)
    if not study.traits.has_lists:  # a list with rows left out is another list
        yield from scenarios.complete_cases(study)
    yield from _without_influential(bench)
    yield from scenarios.periods(study)
    yield from scenarios.segments(study)


def _without_influential(bench: Bench) -> Iterator[Variation]:
    """Those that do most for the best action against another or, without values, those with most loss."""
    task, view = bench.study.task, bench.view
    ranked = [bench.courses[index].term for index in np.argsort(-bench.values(bench.tested), kind="stable")]

    def leads(rows: Rows) -> list[np.ndarray]:
        cases = view(rows)
        worths = [term.of(cases) for term in ranked]
        return [worths[0] - each for each in worths[1:]] or [task.loss(cases)]

    return scenarios.without_influential(bench.study, leads)


def _tally(bench: Bench, variation: Variation) -> Sums:
    wanted = [*(each for each in bench.metrics if not variation.keeps(each)), *(c.value for c in bench.courses)]
    return bench.study.test.tally(wanted, variation.split, bench.changed(variation.change))


def _scenarios(bench: Bench, variation: Variation, sums: Sums) -> Iterator[Scenario]:
    split = variation.split
    how = split.disclosure if isinstance(split, Grouping) else disclosure(bench.study.test, split, sums.rows)
    measured = [(overall_sums(bench.study) if variation.keeps(each) else sums).measure(each) for each in bench.metrics]
    values, usual = [sums.measure(course.value) for course in bench.courses], bench.best(bench.tested)
    for index, label in variation.labels.items():
        if not sums.rows[index] or how[index] != Disclosure.SHOWN:
            continue
        best = bench.best(sums, index)
        lead = None if best is None or usual is None else difference(values[best][index], values[usual][index])
        yield Scenario(
            kind=variation.kind,
            label=label,
            is_plausible=variation.is_plausible,
            columns=variation.columns,
            group=split.groups[index] if isinstance(split, Grouping) else {},
            n=round(sums.rows[index]),
            measures=[interval(each, index) for each in measured],
            values=[interval(each, index) for each in values],
            best=best,
            lead=gap(lead) if lead and lead.value[0] > 0 else None,
        )


def _flips(bench: Bench, best: int) -> Iterator[Flip]:
    """Every action's value is a straight line in each assumption, so one more point finds where lines cross."""
    value, values = bench.study.card.decision.value or Value(), bench.values(bench.tested)
    is_binary, courses = bool(bench.study.task.classes), [course.value for course in bench.courses]
    assumed = {key: amount for key, amount in value.numbers.items() if amount and (key in ERRORS) != is_binary}
    changes = {key: scenarios.revalued(value, key, amount / 2) for key, amount in assumed.items()}
    if share := bench.prevalence:
        assumed["prevalence"], changes["prevalence"] = share, scenarios.at_prevalence(share, share / 2)
    for key, amount in assumed.items():
        at_half = bench.values(bench.study.test.tally(courses, view=bench.changed(changes[key])))
        slopes = (values - at_half) / (amount / 2)
        low, high = FEASIBLE.get(key, (-np.inf, np.inf))
        for step, rival in crossings(values, slopes, best):
            if low + AT_AN_END < amount + step < high - AT_AN_END:
                yield Flip(key=key, assumed=amount, at=amount + step, to=rival)

"""Sensitivity analysis: the main metrics, and each strategy's value, measured again under other assumptions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from auditor.analysis import needs
from auditor.analysis.banding import disclosure
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, analysis
from auditor.analysis.scored_sets import overall_sums
from auditor.analysis.views import as_given
from auditor.errors import InputError
from auditor.sections.decisions import scenarios
from auditor.sections.decisions.results import DecisionScenario, SensitivityAnalysis, SwitchingValue
from auditor.sections.decisions.scenarios import Change, Variation
from auditor.sections.decisions.settings import ERROR_KEYS, Value
from auditor.sections.decisions.strategies import PERFECT, Strategy, is_valued, paired_difference, strategies_of
from auditor.stats.decision_rules import crossings
from auditor.stats.estimates import difference
from auditor.stats.metric import FittedTerm, Metric
from auditor.stats.metrics.binary import EVENTS
from auditor.stats.sums import ResampledSums
from auditor.study.groups import Grouping
from auditor.study.privacy import Disclosure
from auditor.study.rows import Rows, View
from auditor.study.study import Study

MAX_METRICS = 3
BOUNDARY = 1e-9  # at the ends of an assumption's feasible range the actions all tie, which is no switch
FEASIBLE = {"prevalence": (0, 1), "success_rate": (0, 1)} | dict.fromkeys(("cost", "benefit", *ERROR_KEYS), (0, np.inf))


@dataclass(frozen=True, eq=False)
class ScenarioRunner:
    """The metrics and strategies that every scenario measures, and their sums on the unchanged test set."""

    study: Study
    metrics: list[Metric]
    strategies: list[Strategy]  # none without values
    view: View
    tested: ResampledSums

    def values(self, sums: ResampledSums, group: int = 0) -> np.ndarray:
        return np.array([sums.mean(strategy.term)[group] for strategy in self.strategies])

    def best(self, sums: ResampledSums, group: int = 0) -> int | None:
        """Return the index of the strategy that is worth most. A tie goes to the earlier one, so to the model."""
        values = self.values(sums, group)
        return int(np.nanargmax(values)) if np.isfinite(values).any() else None

    def changed(self, change: Change) -> View:
        view = self.view
        return lambda rows: change(rows, view(rows))

    def tally(self, variation: Variation) -> ResampledSums:
        metrics = [metric for metric in self.metrics if not variation.keeps(metric)]
        values = [strategy.value for strategy in self.strategies]
        return self.study.test.tally([*metrics, *values], variation.split, self.changed(variation.change))

    @property
    def prevalence(self) -> float | None:
        share = overall_sums(self.study).mean(EVENTS)[0] if self.study.traits.has_positive_class else 0
        return share if 0 < share < 1 else None


@analysis("decisions.sensitivity", "Sensitivity to assumptions")
def sensitivity(study: Study) -> Evidence[SensitivityAnalysis]:
    runner, notes = _runner(study), []
    found = list(_scenarios(runner, Variation("base", {0: "As tested"}), runner.tested))
    for variation in _variations(runner):
        try:
            found += _scenarios(runner, variation, runner.tally(variation))
        except InputError:
            notes.append(f"“{variation.columns[0]}” was left out: it cannot be read as the outcome is.")
    best = runner.best(runner.tested)
    perfect = None if best is None else runner.tested.mean(PERFECT)[0]
    return Evidence(
        SensitivityAnalysis(
            metrics=[each.label if each.at is None else f"{each.label} at {each.at:g}" for each in runner.metrics],
            actions=[strategy.label for strategy in runner.strategies],
            stake=None if perfect is None else perfect - runner.values(runner.tested)[best],
            scenarios=found,
            flips=[] if best is None else list(_switching_values(runner, best)),
            notes=notes,
        )
    )


def _needs_fitting(metric: Metric) -> bool:
    return any(isinstance(term, FittedTerm) for term in metric.terms)


def _runner(study: Study) -> ScenarioRunner:
    headline = needs.headline(study)
    others = [metric for metric in study.key_metrics[1:] if not _needs_fitting(metric) and metric.name != "fpr"]
    metrics = [headline, *others][:MAX_METRICS]
    if not (is_valued(study) and study.test.example.cases.has("predicted")):
        return ScenarioRunner(study, metrics, [], as_given, overall_sums(study))
    strategies = strategies_of(study)
    tested = study.test.tally([*(strategy.value for strategy in strategies.each), PERFECT], view=strategies.view)
    return ScenarioRunner(study, metrics, strategies.each, strategies.view, tested)


def _variations(runner: ScenarioRunner) -> Iterator[Variation]:
    study, decision = runner.study, runner.study.card.decision
    yield from scenarios.thresholds(study)
    if runner.strategies and decision.value:
        yield from scenarios.ranges(study, decision.value)
    if runner.prevalence:
        yield from scenarios.prevalences(study, runner.prevalence)
    yield from (scenarios.other_outcome(study, column) for column in decision.other_outcomes)
    if not study.traits.has_lists:  # a list with rows left out is another list
        yield from scenarios.complete_cases(study)
    yield from _without_influential(runner)
    yield from scenarios.periods(study)
    yield from scenarios.segments(study)


def _without_influential(runner: ScenarioRunner) -> Iterator[Variation]:
    """Leave out the units that add most to the best strategy's lead or, without values, to the loss."""
    task, view = runner.study.task, runner.view
    ranked = [runner.strategies[index].term for index in np.argsort(-runner.values(runner.tested), kind="stable")]

    def leads(rows: Rows) -> list[np.ndarray]:
        cases = view(rows)
        worths = [term.of(cases) for term in ranked]
        return [worths[0] - each for each in worths[1:]] or [task.loss(cases)]

    return scenarios.without_influential(runner.study, leads)


def _scenarios(runner: ScenarioRunner, variation: Variation, sums: ResampledSums) -> Iterator[DecisionScenario]:
    """Yield a scenario for each labelled group of the variation whose results may be disclosed."""
    split = variation.split
    how = split.disclosure if isinstance(split, Grouping) else disclosure(runner.study.test, split, sums.rows)
    measured = [
        (overall_sums(runner.study) if variation.keeps(each) else sums).measure(each) for each in runner.metrics
    ]
    values, usual = [sums.measure(strategy.value) for strategy in runner.strategies], runner.best(runner.tested)
    for index, label in variation.labels.items():
        if not sums.rows[index] or how[index] != Disclosure.SHOWN:
            continue
        best = runner.best(sums, index)
        lead = None if best is None or usual is None else difference(values[best][index], values[usual][index])
        yield DecisionScenario(
            kind=variation.kind,
            label=label,
            is_plausible=variation.is_plausible,
            columns=variation.columns,
            group=split.groups[index] if isinstance(split, Grouping) else {},
            n=round(sums.rows[index]),
            measures=[interval(each, index) for each in measured],
            values=[interval(each, index) for each in values],
            best=best,
            lead=paired_difference(lead) if lead and lead.value[0] > 0 else None,
        )


def _switching_values(runner: ScenarioRunner, best: int) -> Iterator[SwitchingValue]:
    """Yield the switching values. Every strategy's value is linear in each assumption, so two points suffice."""
    value, values = runner.study.card.decision.value or Value(), runner.values(runner.tested)
    is_binary, strategies = runner.study.traits.has_positive_class, [strategy.value for strategy in runner.strategies]
    assumed = {key: amount for key, amount in value.numbers.items() if amount and (key in ERROR_KEYS) != is_binary}
    changes = {key: scenarios.revalued(value, key, amount / 2) for key, amount in assumed.items()}
    if share := runner.prevalence:
        assumed["prevalence"], changes["prevalence"] = share, scenarios.at_prevalence(share, share / 2)
    for key, amount in assumed.items():
        at_half = runner.values(runner.study.test.tally(strategies, view=runner.changed(changes[key])))
        slopes = (values - at_half) / (amount / 2)
        low, high = FEASIBLE.get(key, (-np.inf, np.inf))
        for step, rival in crossings(values, slopes, best):
            if low + BOUNDARY < amount + step < high - BOUNDARY:
                yield SwitchingValue(key=key, assumed=amount, at=amount + step, to=rival)

"""Sensitivity analysis: the main metrics, and each strategy's value, measured again under other assumptions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.banding import disclosure, largest_groups, min_disclosable_rows, restrict_split, split_by_bands
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, analysis
from auditor.analysis.scored_sets import overall_sums
from auditor.analysis.views import as_given, date_of, elapsed, is_dated, original_score_sign
from auditor.errors import InputError
from auditor.sections.decisions.amounts import assumption
from auditor.sections.decisions.results import DecisionScenario, Kind, SensitivityAnalysis, SwitchingValue
from auditor.sections.decisions.settings import CONFUSION_KEYS, ERROR_KEYS, Value
from auditor.sections.decisions.strategies import PERFECT, Strategy, is_valued, paired_difference, strategies_of
from auditor.sections.decisions.thresholds import (
    MIN_PERIOD_ROWS,
    MIN_UNITS_PER_REMOVED,
    MIN_UNITS_REMOVED,
    ODDS_FACTOR,
    PERIODS,
)
from auditor.stats.binning import band_starts
from auditor.stats.cases import Cases
from auditor.stats.decision_rules import crossings
from auditor.stats.estimates import difference
from auditor.stats.metric import Metric, Total
from auditor.stats.metrics.binary import EVENTS
from auditor.stats.sums import ResampledSums
from auditor.stats.survival import reweighted_by_outcome
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.groups import Grouping
from auditor.study.privacy import Disclosure
from auditor.study.rows import WHOLE, Grouper, Rows, View
from auditor.study.study import Study

Change = Callable[[Rows, Cases], Cases]
FLAGGED_RANGE = (0.05, 0.95)  # the share flagged is clipped to this before other thresholds of a score are derived
MAX_SEGMENTS = 25  # of one column; the largest are kept
MAX_METRICS = 3
BOUNDARY = 1e-9  # at the ends of an assumption's feasible range the actions all tie, which is no switch
FEASIBLE = {"prevalence": (0, 1), "success_rate": (0, 1)} | dict.fromkeys(("cost", "benefit", *ERROR_KEYS), (0, np.inf))


@dataclass(frozen=True, eq=False)
class Variation:
    """A change to the cases, or a split of them. Each group of the split that `labels` names is a scenario."""

    kind: Kind
    labels: dict[int, str]
    change: Change = field(default=lambda rows, cases: cases)
    split: Grouper = WHOLE
    is_plausible: bool = True
    columns: list[str] = field(default_factory=list)

    def keeps(self, metric: Metric) -> bool:
        """Return whether this variation cannot change the metric, which then need not be measured again."""
        return self.kind in ("base", "range") or (self.kind in ("threshold", "prevalence") and metric.name == "roc_auc")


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


def _runner(study: Study) -> ScenarioRunner:
    headline = needs.headline(study)
    unfitted = [each for each in study.key_metrics[1:] if all(isinstance(term, Total) for term in each.terms)]
    metrics = [headline, *(each for each in unfitted if each.name != "fpr")][:MAX_METRICS]
    if not (is_valued(study) and study.test.example.cases.has("predicted")):
        return ScenarioRunner(study, metrics, [], as_given, overall_sums(study))
    strategies = strategies_of(study)
    tested = study.test.tally([*(strategy.value for strategy in strategies.each), PERFECT], view=strategies.view)
    return ScenarioRunner(study, metrics, strategies.each, strategies.view, tested)


def _variations(runner: ScenarioRunner) -> Iterator[Variation]:
    study, decision = runner.study, runner.study.card.decision
    yield from _other_thresholds(study)
    if runner.strategies and decision.value:
        yield from _range_ends(study, decision.value)
    if runner.prevalence:
        yield from _other_prevalences(study, runner.prevalence)
    yield from (_other_outcome(study, column) for column in decision.other_outcomes)
    if not study.traits.has_lists:  # a list with rows left out is another list
        yield from _complete_cases(study)
    yield from _without_influential(runner)
    yield from _periods(study)
    yield from _segments(study)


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
    changes = {key: _revalued(value, key, amount / 2) for key, amount in assumed.items()}
    if share := runner.prevalence:
        assumed["prevalence"], changes["prevalence"] = share, _at_prevalence(share, share / 2)
    for key, amount in assumed.items():
        at_half = runner.values(runner.study.test.tally(strategies, view=runner.changed(changes[key])))
        slopes = (values - at_half) / (amount / 2)
        low, high = FEASIBLE.get(key, (-np.inf, np.inf))
        for step, rival in crossings(values, slopes, best):
            if low + BOUNDARY < amount + step < high - BOUNDARY:
                yield SwitchingValue(key=key, assumed=amount, at=amount + step, to=rival)


def _revalued(value: Value, key: str, amount: float) -> Change:
    """Return the change that sets one of the card's amounts. Amounts given as columns stay as they are."""
    other = value.changed(key, amount)
    tp, fp, fn, tn = (
        0 if isinstance(getattr(value, name), str) else getattr(other, name) - getattr(value, name)
        for name in CONFUSION_KEYS
    )

    def change(rows: Rows, cases: Cases) -> Cases:
        if cases.has("over"):
            return cases.with_extra(**{key: amount})
        return cases.with_extra(
            if_flagged=cases.extra["if_flagged"] + fp + (tp - fp) * cases.actual,
            if_passed=cases.extra["if_passed"] + tn + (fn - tn) * cases.actual,
        )

    return change


def _at_prevalence(tested: float, share: float) -> Change:
    """Return the change that reweights the cases from the tested prevalence to another."""
    others, events = (1 - share) / (1 - tested), share / tested
    return lambda rows, cases: reweighted_by_outcome(cases, others + (events - others) * cases.actual)


def _nearby_shares(share: float) -> list[float]:
    """Return the shares whose odds are ODDS_FACTOR times lower and higher, to two digits."""
    odds = share / (1 - share) * np.array([1 / ODDS_FACTOR, ODDS_FACTOR])
    return [rounded for each in odds / (1 + odds) if 0 < (rounded := float(f"{each:.2g}")) < 1]


def _other_thresholds(study: Study) -> Iterator[Variation]:
    in_use, sign, cases = study.task.threshold, original_score_sign(study), study.test.sample(SEARCH_ROWS).cases
    if in_use is None or not cases.has("score"):
        return
    if cases.has("probability") and 0 < in_use < 1:
        others = _nearby_shares(in_use)
    else:
        shares = np.array(_nearby_shares(float(np.clip(cases.predicted.mean(), *FLAGGED_RANGE))))
        others = [wording.three_digits(sign * each) for each in np.quantile(cases.score, 1 - shares, method="lower")]

    def at(threshold: float) -> Change:
        return lambda rows, cases: cases.replace(predicted=1.0 * (cases.score >= sign * threshold))

    for other in sorted(set(others) - {in_use}):
        yield Variation("threshold", {0: f"Threshold {wording.exact(other)}"}, at(other), is_plausible=False)


def _range_ends(study: Study, value: Value) -> Iterator[Variation]:
    for key, ends in study.card.decision.ranges.of_values.items():
        for end in sorted(set(ends) - {value.numbers[key]}):
            yield Variation("range", {0: wording.capital(assumption(key, end))}, _revalued(value, key, end))


def _other_prevalences(study: Study, tested: float) -> Iterator[Variation]:
    declared = study.card.decision.ranges.prevalence
    for share in declared or _nearby_shares(tested):
        label = wording.capital(assumption("prevalence", share))
        yield Variation("prevalence", {0: label}, _at_prevalence(tested, share), is_plausible=bool(declared))


def _other_outcome(study: Study, column: str) -> Variation:
    """Take the outcome from another column, leaving out the cases in which it is blank."""
    task, target = study.task, study.card.columns.target

    def change(rows: Rows, cases: Cases) -> Cases:
        facts = task.facts(rows.table.with_columns({target: rows.frame[column]}))
        return cases.replace(actual=np.nan_to_num(facts.actual)).with_extra(**facts.extra)

    known = restrict_split(WHOLE, lambda rows: np.asarray(rows.labels(column).codes >= 0))
    return Variation("outcome", {0: f"Outcome “{column}”"}, change, known, columns=[column])


def _complete_cases(study: Study) -> Iterator[Variation]:
    features = [name for name in study.features if name in study.test.columns]
    filled = study.test.fold(lambda rows: rows.frame[features].count()) if features else {}
    if incomplete := [name for name, count in filled.items() if 0 < count < len(study.test)]:
        complete = restrict_split(WHOLE, lambda rows: rows.frame[incomplete].notna().all(axis=1).to_numpy())
        yield Variation("complete", {0: "Complete cases only"}, split=complete)


def _without_influential(runner: ScenarioRunner) -> Iterator[Variation]:
    """Leave out the resampling units that add most to the best strategy's lead or, without values, to the loss.

    The units are chosen for the lead, over one of the alternatives, that their removal leaves smallest.
    """
    study, task, view = runner.study, runner.study.task, runner.view
    count = max(MIN_UNITS_REMOVED, study.card.privacy.min_group)
    rows_per_unit = study.test.resampler.rows_per_unit
    if len(study.test) / rows_per_unit < count * MIN_UNITS_PER_REMOVED:
        return
    ranked = [runner.strategies[index].term for index in np.argsort(-runner.values(runner.tested), kind="stable")]

    def top_contributors(rows: Rows) -> tuple[tuple[float, list[tuple[float, int]]], ...]:
        """Return for each alternative the total lead, and the largest contributions with their units."""
        cases = view(rows)
        worths = [term.of(cases) for term in ranked]
        leads = [worths[0] - each for each in worths[1:]] or [task.loss(cases)]
        parts, units = [lead * rows.cases.weights for lead in leads], rows.unit
        if rows_per_unit > 1:
            codes, units = pd.factorize(units)
            parts = [np.bincount(codes, each) for each in parts]
        return tuple((each.sum(), _top(each, units, count)) for each in map(np.nan_to_num, parts))

    tried = [(whole, sorted(top)[-count:]) for whole, top in study.test.fold(top_contributors)]
    _, top = min(tried, key=lambda each: each[0] - sum(total for total, _ in each[1]))
    removed = np.array([unit for _, unit in top], np.uint64)
    label = f"Without the {count} most influential {task.unit_noun(study.terms.cases, study.terms.entities)}"
    yield Variation("influence", {0: label}, split=restrict_split(WHOLE, lambda rows: ~np.isin(rows.unit, removed)))


def _top(totals: np.ndarray, units: np.ndarray, count: int) -> list[tuple[float, int]]:
    """Return the largest totals with their units. Ties go by the unit's hash, so row order does not matter."""
    near = np.flatnonzero(totals >= np.sort(totals)[-min(count, len(totals))])
    top = near[np.lexsort((units[near], totals[near]))[-count:]]
    return list(zip(totals[top].tolist(), units[top].tolist(), strict=True))


def _times(rows: Rows) -> np.ndarray:
    """Return each row's time, in whole days or as the number of its period."""
    return np.floor(elapsed(rows)) if is_dated(rows) else elapsed(rows)


def _periods(study: Study) -> Iterator[Variation]:
    """Split the test set into consecutive periods of about equal size."""
    sample = study.test.sample(SEARCH_ROWS)
    if sample.time is None:
        return
    starts = band_starts(_times(sample), PERIODS, min_disclosable_rows(study.test, MIN_PERIOD_ROWS))
    if not len(starts):
        return

    def named(moment: float) -> str:
        return wording.day(date_of(moment)) if is_dated(sample) else f"period {moment:.12g}"

    inner = [wording.capital(f"{named(start)} to {named(end - 1)}") for start, end in pairwise(starts)]
    labels = [f"Before {named(starts[0])}", *inner, f"From {named(starts[-1])}"]
    split = restrict_split(split_by_bands(starts, _times), lambda rows: ~np.isnan(_times(rows)))
    yield Variation("period", dict(enumerate(labels)), split=split, columns=[study.card.columns.time or ""])


def _segments(study: Study) -> Iterator[Variation]:
    for column in study.card.columns.segments:
        grouping = study.grouping(column)
        labels = {index: wording.group(grouping.groups[index]) for index in largest_groups(grouping, MAX_SEGMENTS)}
        yield Variation("segment", labels, split=grouping, is_plausible=False, columns=[column])

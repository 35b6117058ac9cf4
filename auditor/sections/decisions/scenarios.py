"""The variations of the test set that the sensitivity analysis measures."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis.banding import largest_groups, min_disclosable_rows, restrict_split, split_by_bands
from auditor.analysis.views import date_of, elapsed, is_dated, original_score_sign
from auditor.sections.decisions.amounts import assumption
from auditor.sections.decisions.results import Kind
from auditor.sections.decisions.settings import CONFUSION_KEYS, Value
from auditor.sections.decisions.thresholds import (
    MIN_PERIOD_ROWS,
    MIN_UNITS_PER_REMOVED,
    MIN_UNITS_REMOVED,
    ODDS_FACTOR,
    PERIODS,
)
from auditor.stats.binning import band_starts
from auditor.stats.cases import Cases
from auditor.stats.metric import Metric
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.rows import WHOLE, Grouper, Rows
from auditor.study.study import Study

Change = Callable[[Rows, Cases], Cases]
FLAGGED_RANGE = (0.05, 0.95)  # the share flagged is clipped to this before other thresholds of a score are derived
MAX_SEGMENTS = 25  # of one column; the largest are kept


def unchanged(rows: Rows, cases: Cases) -> Cases:
    return cases


@dataclass(frozen=True, eq=False)
class Variation:
    """A change to the cases, or a split of them. Each group of the split that `labels` names is a scenario."""

    kind: Kind
    labels: dict[int, str]
    change: Change = unchanged
    split: Grouper = WHOLE
    is_plausible: bool = True
    columns: list[str] = field(default_factory=list)

    def keeps(self, metric: Metric) -> bool:
        """Return whether this variation cannot change the metric, which then need not be measured again."""
        return self.kind in ("base", "range") or (self.kind in ("threshold", "prevalence") and metric.name == "roc_auc")


def revalued(value: Value, key: str, amount: float) -> Change:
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


def at_prevalence(tested: float, share: float) -> Change:
    """Return the change that reweights the cases from the tested prevalence to another."""
    others, events = (1 - share) / (1 - tested), share / tested
    return lambda rows, cases: cases.replace(weight=cases.weights * (others + (events - others) * cases.actual))


def _nearby_shares(share: float) -> list[float]:
    """Return the shares whose odds are ODDS_FACTOR times lower and higher, to two digits."""
    odds = share / (1 - share) * np.array([1 / ODDS_FACTOR, ODDS_FACTOR])
    return [rounded for each in odds / (1 + odds) if 0 < (rounded := float(f"{each:.2g}")) < 1]


def thresholds(study: Study) -> Iterator[Variation]:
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


def ranges(study: Study, value: Value) -> Iterator[Variation]:
    for key, ends in study.card.decision.ranges.of_values.items():
        for end in sorted(set(ends) - {value.numbers[key]}):
            yield Variation("range", {0: wording.capital(assumption(key, end))}, revalued(value, key, end))


def prevalences(study: Study, tested: float) -> Iterator[Variation]:
    declared = study.card.decision.ranges.prevalence
    for share in declared or _nearby_shares(tested):
        label = wording.capital(assumption("prevalence", share))
        yield Variation("prevalence", {0: label}, at_prevalence(tested, share), is_plausible=bool(declared))


def other_outcome(study: Study, column: str) -> Variation:
    """Take the outcome from another column, leaving out the cases in which it is blank."""
    task, target = study.task, study.card.columns.target

    def change(rows: Rows, cases: Cases) -> Cases:
        facts = task.facts(rows.table.with_columns({target: rows.frame[column]}))
        return cases.replace(actual=np.nan_to_num(facts.actual)).with_extra(**facts.extra)

    known = restrict_split(WHOLE, lambda rows: np.asarray(rows.labels(column).codes >= 0))
    return Variation("outcome", {0: f"Outcome “{column}”"}, change, known, columns=[column])


def complete_cases(study: Study) -> Iterator[Variation]:
    features = [name for name in study.features if name in study.test.columns]
    filled = study.test.fold(lambda rows: rows.frame[features].count()) if features else {}
    if incomplete := [name for name, count in filled.items() if 0 < count < len(study.test)]:
        complete = restrict_split(WHOLE, lambda rows: rows.frame[incomplete].notna().all(axis=1).to_numpy())
        yield Variation("complete", {0: "Complete cases only"}, split=complete)


def without_influential(study: Study, leads: Callable[[Rows], list[np.ndarray]]) -> Iterator[Variation]:
    """Leave out the resampling units that add most to a lead.

    `leads` returns each row's contribution to the lead over each alternative. The units are chosen for the lead that
    their removal leaves smallest.
    """
    count = max(MIN_UNITS_REMOVED, study.card.privacy.min_group)
    rows_per_unit = study.test.resampler.rows_per_unit
    if len(study.test) / rows_per_unit < count * MIN_UNITS_PER_REMOVED:
        return

    def top_contributors(rows: Rows) -> tuple[tuple[float, list[tuple[float, int]]], ...]:
        """Return for each alternative the total lead, and the largest contributions with their units."""
        parts, units = [lead * rows.cases.weights for lead in leads(rows)], rows.unit
        if rows_per_unit > 1:
            codes, units = pd.factorize(units)
            parts = [np.bincount(codes, each) for each in parts]
        return tuple((each.sum(), _top(each, units, count)) for each in map(np.nan_to_num, parts))

    tried = [(whole, sorted(top)[-count:]) for whole, top in study.test.fold(top_contributors)]
    _, top = min(tried, key=lambda each: each[0] - sum(total for total, _ in each[1]))
    removed = np.array([unit for _, unit in top], np.uint64)
    label = f"Without the {count} most influential {study.task.unit_noun(study.terms.cases, study.terms.entities)}"
    yield Variation("influence", {0: label}, split=restrict_split(WHOLE, lambda rows: ~np.isin(rows.unit, removed)))


def _top(totals: np.ndarray, units: np.ndarray, count: int) -> list[tuple[float, int]]:
    """Return the largest totals with their units. Ties go by the unit's hash, so row order does not matter."""
    near = np.flatnonzero(totals >= np.sort(totals)[-min(count, len(totals))])
    top = near[np.lexsort((units[near], totals[near]))[-count:]]
    return list(zip(totals[top].tolist(), units[top].tolist(), strict=True))


def _times(rows: Rows) -> np.ndarray:
    """Return each row's time, in whole days or as the number of its period."""
    return np.floor(elapsed(rows)) if is_dated(rows) else elapsed(rows)


def periods(study: Study) -> Iterator[Variation]:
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


def segments(study: Study) -> Iterator[Variation]:
    for column in study.card.columns.segments:
        grouping = study.grouping(column)
        labels = {index: wording.group(grouping.groups[index]) for index in largest_groups(grouping, MAX_SEGMENTS)}
        yield Variation("segment", labels, split=grouping, is_plausible=False, columns=[column])

"""Estimates the difference in every measure that two audits share, and decides which are material."""

from collections.abc import Sequence
from dataclasses import replace
from math import sqrt

import numpy as np

from auditor.compare.thresholds import (
    MATERIAL_FROM_IDEAL,
    MATERIAL_POINTS,
    MATERIAL_RELATIVE,
    MATERIAL_SHARE_OF_HEADROOM,
    MIN_MATERIAL_POINTS,
    MIN_UNANSWERED_RISE,
    STRESS_MULTIPLIER,
    UNANSWERED_SIGMAS,
)
from auditor.compare.tree import FLOAT_TOLERANCE
from auditor.record.changes import ERROR_RATE, Change, MeasureChange
from auditor.record.facts import MetricFacts
from auditor.record.record import Record
from auditor.record.replicates import KEPT, unpack
from auditor.record.rows import HANDFUL, Measure
from auditor.stats.estimates import NORMAL_DOF, Estimates, critical_value, difference
from auditor.stats.significance import holm
from auditor.wording import three_digits

UNTESTED_METRICS = ("ece",)  # biased upwards, the more so the fewer the cases
NO_PREDICTION = "The prediction is blank"  # the reason for their exclusion, as records store it
UNBOUNDED = ("r2", "expected_value")  # the metrics where higher is better that have no bounds


def confidence_of(old: Record, new: Record) -> float:
    return max(old.provenance.confidence, new.provenance.confidence)


@np.errstate(all="ignore")
def measure_changes(old: Record, new: Record, paired: bool) -> list[MeasureChange]:
    """Return new minus old for each shared measure, with an interval that is paired where possible.

    A change is material if it is significant after Holm's correction, and large enough to matter.
    """
    after = [row for key, row in new.measures_by_key.items() if key in old.measures_by_key]
    before = [old.measures_by_key[row.key] for row in after]
    if not after:
        return []
    facts = [new.metrics[row.metric] for row in after]
    # Only the test set is resampled in the way that `pairing` vouches for.
    pairs = [
        bool(paired and b.dataset == "test" and a.replicates and b.replicates)
        for a, b in zip(before, after, strict=True)
    ]
    confidence = confidence_of(old, new)
    was, now = stored_estimates(old, before, pairs, confidence), stored_estimates(new, after, pairs, confidence)
    delta = widen_to_precision(difference(now, was), before, after)
    gain, p_values = gains(was, now, delta, facts)

    rows = [
        MeasureChange(
            **row.model_dump(include={"metric", "dataset", "subject", "group", "at", "scenario", "n"}),
            label=new.label(row.metric, row.at),
            old=before[at].value,
            new=row.value,
            difference=delta.value[at],
            low=delta.low[at],
            high=delta.high[at],
            change=classify(delta.low[at], delta.high[at], gain[at] if p_values[at] < 1 - confidence else 0),
            paired=pairs[at],
            reason=row.reason or before[at].reason,
        )
        for at, row in enumerate(after)
    ]
    if not paired and unanswered_count(new):  # paired audits left the same cases unanswered
        rows = [discount_unanswered(*each, old, new) for each in zip(rows, after, strict=True)]
    least = np.array([material_size(each, row, old) for each, row in zip(facts, before, strict=True)])
    built_in = _built_in_scenarios(new)
    least[[row.scenario in built_in for row in rows]] *= STRESS_MULTIPLIER
    tested = [_is_tested(row, built_in, new.study.headline) for row in rows]
    return _mark_material(rows, np.where(tested, p_values, np.nan), np.abs(gain) >= least)


def _is_tested(row: MeasureChange, built_in: set[str], headline: str | None) -> bool:
    """Return whether a change is tested for materiality. Under a built-in scenario, only the headline metric is."""
    if row.scenario in built_in and row.metric != headline:
        return False
    return row.is_models and row.metric not in UNTESTED_METRICS


def _built_in_scenarios(record: Record) -> set[str]:
    """Return the measured scenarios that the card neither declares nor sets a requirement for."""
    named = {each.name for each in record.card.stress.scenarios} | {row.scenario for row in record.requirements}
    own = tuple(filter(None, named))
    return {row.scenario for row in record.measures if row.scenario and not row.scenario.startswith(own)}


def stored_estimates(record: Record, rows: Sequence[Measure], pairs: Sequence[bool], confidence: float) -> Estimates:
    """Rebuild `Estimates` from stored measures, with their intervals rescaled to `confidence`.

    Unpaired measures get constant replicates, so that they count as uncorrelated.
    """
    value, low, high = np.array([(row.value, row.low, row.high) for row in rows], float).T
    offsets = np.zeros((1 + KEPT, len(rows)))
    for at, row in enumerate(rows):
        if pairs[at] and row.replicates:
            offsets[1:, at] = unpack(row.replicates)
    units = _independent_units(record)
    dof = np.array([max(min(row.count or row.n, units) - 1, 1) for row in rows], float)
    if units == record.study.sets["test"].rows:  # a share of independent cases has Wilson's interval
        dof[[record.metrics[row.metric].is_share for row in rows]] = NORMAL_DOF
    stretch = critical_value(dof, confidence) / critical_value(dof, record.provenance.confidence)
    low, high = value - stretch * (value - low), value + stretch * (high - value)
    offsets[0] = value  # a correlation needs the offsets alone
    return Estimates(offsets, low, high, dof, confidence)


def _independent_units(record: Record) -> int:
    """Return an upper bound on the number of independent units in the test set."""
    test, performance = record.study.sets["test"], record.sections.performance
    if performance.rankings:
        return performance.rankings.queries
    if performance.forecasts and not performance.forecasts.design.resamples_time:
        return performance.forecasts.design.series
    return test.entities or test.rows


def widen_to_precision(delta: Estimates, before: Sequence[Measure], after: Sequence[Measure]) -> Estimates:
    """Widen the intervals of differences to the storage precision, and set rounding noise to zero."""
    noise = FLOAT_TOLERANCE * np.maximum(np.abs(np.array([row.value for row in before], float)), MIN_MATERIAL_POINTS)
    steps = ([row.replicates.step if row.replicates else 0 for row in rows] for rows in (before, after))
    resolution = np.maximum.reduce([noise, *steps])
    value = np.where(np.abs(delta.value) <= noise, 0, delta.value)
    low, high = np.minimum(delta.low, value - resolution), np.maximum(delta.high, value + resolution)
    return replace(delta, draws=value[None], low=low, high=high)


def gains(
    was: Estimates, now: Estimates, delta: Estimates, facts: Sequence[MetricFacts]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each measure's improvement and its p-value; both are NaN for a metric with no direction or ideal.

    To be nearer an ideal, the new value must differ from both the old one and its reflection about the ideal (an
    intersection-union test).
    """
    sign = np.array([each.sign or np.nan for each in facts])
    ideal = np.array([each.ideal for each in facts], float)
    draws = np.vstack([2 * ideal - was.value, -was.draws[1:]])
    mirrored = replace(was, draws=draws, low=2 * ideal - was.high, high=2 * ideal - was.low)
    has_sign = ~np.isnan(sign)
    gain = np.where(has_sign, sign * delta.value, np.abs(was.value - ideal) - np.abs(now.value - ideal))
    return gain, np.maximum(delta.p_value(), np.where(has_sign, 0, difference(now, mirrored).p_value()))


def classify(low: float, high: float, significant_gain: float) -> Change:
    """Classify a difference from its interval and its gain, which is 0 unless it is significant."""
    if not (low > 0 or high < 0):
        return "unclear"
    return "better" if significant_gain > 0 else "worse" if significant_gain < 0 else "changed"


def material_size(facts: MetricFacts, row: Measure, old: Record) -> float:
    """Return the smallest change in a measure that is material."""
    if row.value is None:
        return np.nan
    size = abs(row.value)
    if facts.ideal is not None:
        typical_error = old.measure("mae") if facts.in_outcome_units else None
        return MATERIAL_FROM_IDEAL * (
            1 if typical_error is None or typical_error.value is None else typical_error.value
        )
    if facts.in_outcome_units or size > 1 or (facts.sign < 0 and not facts.is_share):
        return MATERIAL_RELATIVE * size
    return min(MATERIAL_POINTS, max(MATERIAL_SHARE_OF_HEADROOM * min(size, 1 - size), MIN_MATERIAL_POINTS))


def _mark_material(rows: list[MeasureChange], p_values: np.ndarray, large: np.ndarray) -> list[MeasureChange]:
    """Add corrected p-values, and mark the material changes.

    Overall, group and scenario measures are three families that share the error rate equally, with Holm's correction in
    each, so that many groups cannot mask an overall change.
    """
    family = np.array(["all" if row.is_overall else "group" if row.scenario is None else "scenario" for row in rows])
    tested = ~np.isnan(p_values)
    families = np.unique(family[tested])
    for each in families:
        members = np.flatnonzero(tested & (family == each))
        for at, p in zip(members, np.minimum(holm(p_values[members]) * len(families), 1), strict=True):
            material = bool(p < ERROR_RATE and large[at] and rows[at].change in ("better", "worse"))
            rows[at] = rows[at].model_copy(update={"p_value": three_digits(p), "material": material})
    return rows


def unanswered_count(record: Record) -> int:
    """Return the number of test cases without a prediction."""
    return sum(each.rows for each in record.study.sets["test"].excluded if each.reason == NO_PREDICTION)


def cases_asked(record: Record) -> int:
    """Return the number of test cases, with or without a prediction."""
    return record.study.sets["test"].rows + unanswered_count(record)


def answers_fewer(old: Record, new: Record) -> bool:
    """Whether the share of unanswered cases rose by more than a handful of cases, and by more than chance."""
    expected = unanswered_count(old) * cases_asked(new) / cases_asked(old)
    return unanswered_count(new) - expected > max(
        HANDFUL, MIN_UNANSWERED_RISE * cases_asked(new), UNANSWERED_SIGMAS * sqrt(2 * expected)
    )


def discount_unanswered(change: MeasureChange, row: Measure, old: Record, new: Record) -> MeasureChange:
    """Downgrade "better" to "changed" if the unanswered cases could explain the gain.

    They always could if the new version answers fewer. Otherwise they can move a bounded measure by about their share
    of its cases, and an unbounded one by any amount.
    """
    if change.change != "better" or change.dataset != "test" or change.low is None or change.high is None:
        return change
    facts, unanswered = new.metrics[row.metric], unanswered_count(new)
    is_bounded = facts.is_share or (facts.sign > 0 and facts.name not in UNBOUNDED)
    largest_effect = unanswered / (unanswered + (row.n if row.count is None else row.count))
    exceeds_effect = min(abs(change.low), abs(change.high)) > largest_effect if is_bounded else unanswered <= HANDFUL
    if exceeds_effect and not answers_fewer(old, new):
        return change
    reason = "The cases that the new version does not answer could explain the gain."
    return change.model_copy(update={"change": "changed", "reason": reason})

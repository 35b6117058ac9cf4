"""The difference in every measure that two audits share, and which of them matter."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from auditor.compare.tree import SAME_WITHIN
from auditor.compare.unanswered import blanks, discounted
from auditor.record.changes import ERROR_RATE, Change, MeasureChange
from auditor.record.facts import MetricFacts
from auditor.record.record import Record
from auditor.record.replicates import KEPT, unpack
from auditor.record.rows import Measure
from auditor.stats.estimates import NORMAL, Estimates, critical, difference
from auditor.stats.significance import holm
from auditor.wording import three_digits

UNJUDGED = ("ece",)  # biased upwards, the more so the fewer the cases

# The least change that matters
POINTS = 0.01  # on a scale that ends at 1
OF_THE_ROOM = 0.25  # near an end of that scale: of the distance to the end
LEAST_POINTS = 0.001
RELATIVE = 0.02  # for an error or an amount
FROM_IDEAL = 0.05  # for a metric that is best near one value
UNDER_STRESS = 5  # times as much under a built-in scenario, where two fits of one model can part widely


def confidence_of(old: Record, new: Record) -> float:
    return max(old.provenance.confidence, new.provenance.confidence)


@np.errstate(all="ignore")
def measure_changes(old: Record, new: Record, paired: bool) -> list[MeasureChange]:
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
    moved = _as_stored(difference(now, was), before, after)
    gain, p_values = gains(was, now, moved, facts)

    rows = [
        MeasureChange(
            **row.model_dump(include={"metric", "dataset", "subject", "group", "at", "scenario", "n"}),
            label=new.label(row.metric, row.at),
            old=before[at].value,
            new=row.value,
            difference=moved.value[at],
            low=moved.low[at],
            high=moved.high[at],
            change=_change(moved.low[at], moved.high[at], gain[at] if p_values[at] < 1 - confidence else 0),
            paired=pairs[at],
            reason=row.reason or before[at].reason,
        )
        for at, row in enumerate(after)
    ]
    if not paired and blanks(new):  # paired audits left the same cases unanswered
        rows = [discounted(*each, old, new) for each in zip(rows, after, strict=True)]
    least = np.array([_least_that_matters(each, row, old) for each, row in zip(facts, before, strict=True)])
    built_in = _built_in_scenarios(new)
    least[[row.scenario in built_in for row in rows]] *= UNDER_STRESS
    counted = [_counts(row, built_in, new.study.headline) for row in rows]
    return _judged(rows, np.where(counted, p_values, np.nan), np.abs(gain) >= least)


def _counts(row: MeasureChange, built_in: set[str], headline: str | None) -> bool:
    """Whether the conclusion may rest on it. Under a built-in scenario, only the headline measure does."""
    if row.scenario in built_in and row.metric != headline:
        return False
    return row.is_models and row.metric not in UNJUDGED


def _built_in_scenarios(record: Record) -> set[str]:
    """Those that the card neither declares nor sets a requirement for. A measure names its scenario and its level."""
    named = {each.name for each in record.card.stress.scenarios} | {row.scenario for row in record.requirements}
    own = tuple(filter(None, named))
    return {row.scenario for row in record.measures if row.scenario and not row.scenario.startswith(own)}


def stored_estimates(record: Record, rows: Sequence[Measure], pairs: Sequence[bool], confidence: float) -> Estimates:
    """The stored rows as the engine's estimates. Those that are not paired get replicates that do not vary."""
    value, low, high = np.array([(row.value, row.low, row.high) for row in rows], float).T
    offsets = np.zeros((1 + KEPT, len(rows)))
    for at, row in enumerate(rows):
        if pairs[at] and row.replicates:
            offsets[1:, at] = unpack(row.replicates)
    units = _units(record)
    dof = np.array([max(min(row.count or row.n, units) - 1, 1) for row in rows], float)
    if units == record.study.sets["test"].rows:  # a share of independent cases has Wilson's interval
        dof[[record.metrics[row.metric].is_share for row in rows]] = NORMAL
    stretch = critical(dof, confidence) / critical(dof, record.provenance.confidence)
    low, high = value - stretch * (value - low), value + stretch * (high - value)
    offsets[0] = value  # a correlation needs the offsets alone
    return Estimates(offsets, low, high, dof, confidence)


def _units(record: Record) -> int:
    """How many independent units the test set has, at most."""
    test, performance = record.study.sets["test"], record.sections.performance
    if performance.rankings:
        return performance.rankings.queries
    if performance.forecasts and not performance.forecasts.design.resamples_time:
        return performance.forecasts.design.series
    return test.entities or test.rows


def _as_stored(moved: Estimates, before: Sequence[Measure], after: Sequence[Measure]) -> Estimates:
    """A record cannot vouch for a difference in its last digits, or for one smaller than its replicates' step."""
    noise = SAME_WITHIN * np.maximum(np.abs(np.array([row.value for row in before], float)), LEAST_POINTS)
    steps = ([row.replicates.step if row.replicates else 0 for row in rows] for rows in (before, after))
    reach = np.maximum.reduce([noise, *steps])
    value = np.where(np.abs(moved.value) <= noise, 0, moved.value)
    low, high = np.minimum(moved.low, value - reach), np.maximum(moved.high, value + reach)
    return replace(moved, draws=value[None], low=low, high=high)


def gains(
    was: Estimates, now: Estimates, moved: Estimates, facts: Sequence[MetricFacts]
) -> tuple[np.ndarray, np.ndarray]:
    """How much better each measure is, and the p-value of that; NaN for a metric with no good direction.

    To be nearer an ideal, the new value must differ from the old one and from its mirror image beyond the ideal.
    """
    sign = np.array([each.sign or np.nan for each in facts])
    ideal = np.array([each.ideal for each in facts], float)
    draws = np.vstack([2 * ideal - was.value, -was.draws[1:]])
    mirrored = replace(was, draws=draws, low=2 * ideal - was.high, high=2 * ideal - was.low)
    has_sign = ~np.isnan(sign)
    gain = np.where(has_sign, sign * moved.value, np.abs(was.value - ideal) - np.abs(now.value - ideal))
    return gain, np.maximum(moved.p_value(), np.where(has_sign, 0, difference(now, mirrored).p_value()))


def _change(low: float, high: float, sure_gain: float) -> Change:
    if not (low > 0 or high < 0):
        return "unclear"
    return "better" if sure_gain > 0 else "worse" if sure_gain < 0 else "changed"


def _least_that_matters(facts: MetricFacts, row: Measure, old: Record) -> float:
    if row.value is None:
        return np.nan
    size = abs(row.value)
    if facts.ideal is not None:
        typical_error = old.measure("mae") if facts.in_outcome_units else None
        return FROM_IDEAL * (1 if typical_error is None or typical_error.value is None else typical_error.value)
    if facts.in_outcome_units or size > 1 or (facts.sign < 0 and not facts.is_share):
        return RELATIVE * size
    return min(POINTS, max(OF_THE_ROOM * min(size, 1 - size), LEAST_POINTS))


def _judged(rows: list[MeasureChange], p_values: np.ndarray, large: np.ndarray) -> list[MeasureChange]:
    """All cases, the groups and the scenarios share the error rate equally, so many groups cannot drown the whole."""
    family = np.array(["all" if row.is_overall else "group" if row.scenario is None else "scenario" for row in rows])
    counted = ~np.isnan(p_values)
    families = np.unique(family[counted])
    for each in families:
        members = np.flatnonzero(counted & (family == each))
        for at, p in zip(members, np.minimum(holm(p_values[members]) * len(families), 1), strict=True):
            material = bool(p < ERROR_RATE and large[at] and rows[at].change in ("better", "worse"))
            rows[at] = rows[at].model_copy(update={"p_value": three_digits(p), "material": material})
    return rows

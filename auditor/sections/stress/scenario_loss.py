"""The check that the card's own scenarios cost the model little."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.registry import Inconclusive, NotAssessed, check
from auditor.probes.effects import worse
from auditor.record.base import Group
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.stress.results import Level, Outcome, Scenarios, Shift, Skipped
from auditor.sections.stress.scenarios import scenarios
from auditor.sections.stress.sentences import in_doubt
from auditor.stats.significance import ALPHA, holm, rows_to_settle

LEAST_LOSS = 0.02  # in a metric that has no units, however little there was to lose


class Loss(NamedTuple):
    """In units of the smallest loss that is material."""

    outcome: Outcome
    level: Level
    group: Group
    shift: Shift
    size: float
    most: float  # the far end of its interval


@check(
    "scenario-loss",
    "Does the model hold up in the card's own scenarios?",
    reads=scenarios,
    limit=0.1,
    related=[Tag.REQUIREMENT],
)
def scenario_loss(found: Scenarios, record: Record, limit: float) -> list[Finding]:
    """Compares each of the card's scenarios with the same cases unchanged, overall and in the worst-hit group.

    A loss is material when it takes the limit's share (a tenth) of the headline metric's lead over chance, or of a
    rate such as recall or precision. It is a medium finding if chance does not explain it. The built-in scenarios
    raise no such finding, since only the model's owners can say which of them could happen.
    """
    if not record.card.stress.scenarios:
        raise NotAssessed("No scenario is declared. Give `stress.scenarios`.")
    own = [outcome for outcome in found.outcomes if outcome.declared]
    losses = [loss for outcome in own for loss in _losses(found, record, outcome, limit)]
    p_values = holm(np.array([loss.shift.p_value for loss in losses], float))
    shown = [loss for loss, p in zip(losses, p_values, strict=True) if loss.size >= 1 and p < ALPHA]
    by_name = {loss.outcome.name: loss for loss in sorted(shown, key=lambda loss: (not loss.group, loss.size))}
    findings = [_finding(record, found, loss) for loss in by_name.values()]
    findings += [_not_run(each) for each in found.skipped if each.declared]
    if findings:
        return findings
    needs.outcomes(record)
    if failed := [outcome.name for outcome in own if any(level.failed for level in outcome.levels)]:
        raise Inconclusive(f"The model gave no predictions in “{failed[0]}”, so its loss is unknown. Mend that first.")
    if not losses:
        raise Inconclusive("No loss could be estimated: the test set needs more cases of every outcome.")
    if unsure := [loss for loss in losses if loss.most >= 1 and not loss.group]:
        worst = max(unsure, key=lambda loss: loss.most)
        needed = rows_to_settle(found.rows, worst.most - worst.size, 1 - worst.size)
        raise Inconclusive(f"A material loss in “{worst.outcome.name}” {in_doubt(record, found.rows, needed)}")
    return []


def _losses(found: Scenarios, record: Record, outcome: Outcome, limit: float) -> Iterator[Loss]:
    measured: list[tuple[Level, Group, Shift]] = [
        (level, {}, shift) for level in outcome.levels for shift in level.shifts
    ]
    if hit := outcome.worst_hit:
        measured += [(outcome.levels[-1], hit.group, shift) for shift in hit.shifts]
    for level, group, shift in measured:
        facts, change = record.metrics[shift.metric], shift.change
        if not facts.better or shift.before is None:
            continue
        if change.value is None or change.low is None or change.high is None:
            continue
        if shift.metric == record.study.headline and found.chance is not None:
            at_stake = abs(shift.before - found.chance)
        elif facts.is_share:
            at_stake = shift.before if facts.better == "higher" else 1 - shift.before
        else:
            continue
        material = max(limit * at_stake, 1e-12 if facts.in_outcome_units else LEAST_LOSS)
        scale = worse(facts) / material
        yield Loss(outcome, level, group, shift, scale * change.value, max(scale * change.low, scale * change.high))


def _not_run(scenario: Skipped) -> Finding:
    return Finding(
        severity="low",
        title=f"The scenario “{scenario.name}” could not be run",
        message=f"{scenario.reason} Nothing is known of how the model fares in it.",
        advice="Correct it under `stress.scenarios`, and audit again.",
        about=scenario.name,
    )


def _finding(record: Record, found: Scenarios, loss: Loss) -> Finding:
    outcome, shift, label = loss.outcome, loss.shift, record.label(loss.shift.metric)
    decimals, start = wording.decimals_of(shift.change), shift.before or 0
    decimals = 2 if start <= 1 and abs(shift.change.value or 0) >= LEAST_LOSS else decimals
    before, after = (wording.number(value, decimals) for value in (start, start + (shift.change.value or 0)))
    hit = outcome.worst_hit if loss.group else None
    flips = (hit or loss.level).flipped
    count = hit.rows if hit else found.rows
    flipped = f" It reverses {wording.percent(flips.value)} of the decisions." if flips else ""
    return Finding(
        severity="medium",
        title=f"The scenario “{outcome.name}” takes {label} from {before} to {after}"
        + (f" for {wording.group(hit.group)}" if hit else ""),
        message=f"On {count:,} {record.terms.cases}, at {loss.level.label}, {label} changes by "
        f"{wording.estimate(shift.change, signed=True)}.{flipped} {outcome.perturbation} The card names this as "
        "something that could happen.",
        advice=f"Confirm that the declared recovery is in place. {outcome.recovery}"
        if outcome.recovery_declared
        else f"Plan for it, and declare the plan under `recovery`. A suggestion: {outcome.recovery}",
        columns=outcome.features[:20],
        group=loss.group,
        about=outcome.name,
    )

"""Runs scenarios on some rows, with as few calls of the model as they allow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditor.analyses.stress.changes import changes_of
from auditor.analyses.stress.plan import MANIPULATORS, Plan, marked, plans, sample_of
from auditor.analyses.stress.populations import members
from auditor.card.stress import REWEIGHTING
from auditor.probes.copies import Copy, Failure, predict
from auditor.probes.flipping import smallest_flips
from auditor.probes.perturbing import Changes, chance, column_of, differs, mixed
from auditor.stats.cases import Cases
from auditor.study.once import once
from auditor.study.rows import Rows
from auditor.study.study import Study

# These are scored once for every case, and a level takes that prediction for its share of them.
SCORED_ONCE = ("delayed", "extreme", "unseen", "source", "manipulation")
# These are sent apart: they are the likeliest to fail, and a value that is new to an encoder slows its whole call.
STRANGE = ("missing", "unseen", "source")


@dataclass(frozen=True, eq=False)
class Trial:
    """A scenario at one magnitude."""

    cases: Cases | Failure
    affected: np.ndarray | None = None  # none for a reweighting
    sent: Copy | None = None


@once
def trials(study: Study) -> dict[Plan, list[Trial]]:
    return run(study, sample_of(study), plans(study)[0])


def run(study: Study, rows: Rows, chosen: Sequence[Plan]) -> dict[Plan, list[Trial]]:
    levels = {plan: _levels(study, rows, plan) for plan in chosen if plan.scenario.kind not in REWEIGHTING}
    results: dict[Copy, Cases | Failure] = {}
    for are_strange in (False, True):
        plans_together = (plan for plan in levels if (plan.scenario.kind in STRANGE) == are_strange)
        copies = list(dict.fromkeys(copy for plan in plans_together for copy, _ in levels[plan] if copy.changes))
        results |= zip(copies, predict(study, rows, copies), strict=True)

    def trial(copy: Copy, affected: np.ndarray) -> Trial:
        result = results.get(copy, rows.cases)
        if isinstance(result, Failure):
            return Trial(result, affected, copy)
        at, source = copy.positions(rows), np.arange(len(rows))
        source[at] = np.where(affected[at], len(rows) + np.arange(len(at)), at)
        plain = rows.cases.replace(lower=None, upper=None)  # a stated interval belongs to the old prediction
        return Trial(Cases.joined([plain, result.replace(lower=None, upper=None)]).take(source), affected, copy)

    return {
        plan: [trial(*level) for level in levels[plan]]
        if plan in levels
        else [Trial(_reweighted(study, rows, plan, share)) for share in plan.scenario.magnitude]
        for plan in chosen
    }


def _levels(study: Study, rows: Rows, plan: Plan) -> list[tuple[Copy, np.ndarray]]:
    """For each magnitude, what is sent to the model, and the cases that take their prediction from it."""
    scenario = plan.scenario
    eligible = members(study, rows, scenario.group)
    if scenario.kind not in SCORED_ONCE:
        return [_sent(rows, changes_of(study, rows, scenario, size), eligible) for size in scenario.magnitude]
    if scenario.kind == "manipulation":
        changes, needs = _manipulated(study, rows, plan)
    else:
        changes, needs = changes_of(study, rows, scenario, 1.0), chance(study, rows.key, scenario.kind)
    copy, changed = _sent(rows, changes, eligible & (needs <= max(scenario.magnitude)))
    return [(copy, changed & (needs <= size)) for size in scenario.magnitude]


def _sent(rows: Rows, changes: Changes, eligible: np.ndarray) -> tuple[Copy, np.ndarray]:
    """Only the rows that change cost a call."""
    changed = np.zeros(len(rows), bool)
    for name, values in changes.items():
        if not changed.all():
            changed |= differs(column_of(rows, name), values)
    at = np.flatnonzero(changed := changed & eligible)
    if len(at) == len(rows):
        return Copy(changes), changed
    return Copy({name: values.take(at) for name, values in changes.items() if len(at)}, at), changed


def manipulators(study: Study, rows: Rows, plan: Plan) -> np.ndarray:
    """Marks those who try to change their decision."""
    tries = members(study, rows, plan.scenario.group)
    if study.task.name == "binary":
        tries &= rows.cases.predicted == (study.card.stress.subjects_want == "negative")
    return tries if plan.declared else tries & (chance(study, rows.key, "manipulation") < MANIPULATORS)


def _manipulated(study: Study, rows: Rows, plan: Plan) -> tuple[Changes, np.ndarray]:
    """The changes that subjects make, and the effort that each takes."""
    tries, effort = manipulators(study, rows, plan), np.full(len(rows), np.inf)
    if not tries.any():
        return {}, effort
    flips = smallest_flips(study, rows.take(tries), plan.scenario.features)
    effort[tries], place = flips.effort, (np.cumsum(tries) - 1).clip(min=0)
    changes = {name: mixed(column_of(rows, name), values.take(place), tries) for name, values in flips.changes.items()}
    return changes, effort


def _reweighted(study: Study, rows: Rows, plan: Plan, target: float) -> Cases:
    inside, weights = marked(study, rows, plan.scenario), rows.cases.weights
    share = np.average(inside, weights=weights)
    factor = np.where(inside, target / share, (1 - target) / (1 - share))
    if study.task.needs_whole_units:  # a query has one weight
        factor = pd.Series(factor).groupby(rows.unit).transform("mean").to_numpy()
    return rows.cases.replace(weight=weights * factor)

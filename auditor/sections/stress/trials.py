"""Runs scenarios on some rows, with as few calls of the model as they allow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from auditor.probes.copies import Copy, Failure, predict
from auditor.probes.perturbing import Changes, chance, column_of, differs
from auditor.sections.stress.changes import changes_of
from auditor.sections.stress.manipulation import manipulated
from auditor.sections.stress.plan import Plan, plans, sample_of
from auditor.sections.stress.populations import members
from auditor.sections.stress.reweighting import reweighted
from auditor.sections.stress.settings import REWEIGHTING
from auditor.stats.cases import Cases
from auditor.study.memoize import memoize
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


@memoize
def trials(study: Study) -> dict[Plan, list[Trial]]:
    return run(study, sample_of(study), plans(study)[0])


def run(study: Study, rows: Rows, chosen: Sequence[Plan]) -> dict[Plan, list[Trial]]:
    levels = {plan: _levels(study, rows, plan) for plan in chosen if plan.scenario.kind not in REWEIGHTING}
    results: dict[Copy, Cases | Failure] = {}
    for are_strange in (False, True):
        plans_together = (plan for plan in levels if (plan.scenario.kind in STRANGE) == are_strange)
        copies = list(dict.fromkeys(copy for plan in plans_together for copy, _ in levels[plan] if copy.changes))
        results |= zip(copies, predict(study, rows, copies), strict=True)
    return {
        plan: [_trial(rows, copy, affected, results.get(copy, rows.cases)) for copy, affected in levels[plan]]
        if plan in levels
        else [Trial(reweighted(study, rows, plan.scenario, share)) for share in plan.scenario.magnitude]
        for plan in chosen
    }


def _trial(rows: Rows, sent: Copy, affected: np.ndarray, result: Cases | Failure) -> Trial:
    """The affected cases take their new predictions. A stated interval belongs to an old one, so none is kept."""
    if isinstance(result, Failure):
        return Trial(result, affected, sent)
    at, source = sent.positions(rows), np.arange(len(rows))
    source[at] = np.where(affected[at], len(rows) + np.arange(len(at)), at)
    both = Cases.joined([cases.replace(lower=None, upper=None) for cases in (rows.cases, result)])
    return Trial(both.take(source), affected, sent)


def _levels(study: Study, rows: Rows, plan: Plan) -> list[tuple[Copy, np.ndarray]]:
    """For each magnitude, what is sent to the model, and the cases that take their prediction from it."""
    scenario = plan.scenario
    eligible = members(study, rows, scenario.group)
    if scenario.kind not in SCORED_ONCE:
        return [_sent(rows, changes_of(study, rows, scenario, size), eligible) for size in scenario.magnitude]
    if scenario.kind == "manipulation":
        changes, from_size = manipulated(study, rows, plan)
    else:
        changes, from_size = changes_of(study, rows, scenario, 1.0), chance(study, rows.key, scenario.kind)
    copy, changed = _sent(rows, changes, eligible & (from_size <= max(scenario.magnitude)))
    return [(copy, changed & (from_size <= size)) for size in scenario.magnitude]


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

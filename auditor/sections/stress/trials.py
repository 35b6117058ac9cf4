"""Perturbs the features as each scenario prescribes, and scores the results in few model calls."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from auditor.probes.counterfactuals import smallest_flips
from auditor.probes.domains import CategoricalDomain, NumericDomain, feature_domains, numeric_domains
from auditor.probes.perturbing import (
    Changes,
    Column,
    ModelFailure,
    PerturbedCopy,
    as_column,
    blanked,
    column_of,
    differs,
    floats,
    keyed_uniform,
    predict_copies,
    replace_where,
    with_numbers,
    with_value,
)
from auditor.sections.stress.plan import ScenarioPlan, group_mask, plans, reweighted, stress_sample
from auditor.sections.stress.settings import OF_TEXT, REWEIGHTING, StressScenario
from auditor.sections.stress.text_edits import edited_texts
from auditor.sections.stress.thresholds import MANIPULATORS
from auditor.stats.cases import Cases
from auditor.stats.resampling import splitmix64
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study
from auditor.tasks.columns import hash_identifiers

# These kinds are scored once, and each magnitude uses those predictions for its share of the rows.
SCORED_ONCE = ("delayed", "extreme", "unseen", "source", "manipulation", "case")
# These get their own model calls: they fail most often, and an unseen value slows an encoder for its whole call.
MAY_FAIL = ("missing", "unseen", "source")


@dataclass(frozen=True, eq=False)
class Trial:
    """A scenario at one magnitude."""

    cases: Cases | ModelFailure
    affected: np.ndarray | None = None  # mask of the changed rows; None for a reweighting
    sent: PerturbedCopy | None = None


@memoize
def trials(study: Study) -> dict[ScenarioPlan, list[Trial]]:
    """Return the trials of every planned scenario on the stress sample."""
    return run_plans(study, stress_sample(study), plans(study)[0])


def run_plans(study: Study, rows: Rows, chosen: Sequence[ScenarioPlan]) -> dict[ScenarioPlan, list[Trial]]:
    """Return a trial for each magnitude of each plan."""
    levels = {plan: _model_inputs(study, rows, plan) for plan in chosen if plan.scenario.kind not in REWEIGHTING}
    results: dict[PerturbedCopy, Cases | ModelFailure] = {}
    for may_fail in (False, True):
        plans_together = (plan for plan in levels if (plan.scenario.kind in MAY_FAIL) == may_fail)
        copies = list(dict.fromkeys(copy for plan in plans_together for copy, _ in levels[plan] if copy.changes))
        results |= zip(copies, predict_copies(study, rows, copies), strict=True)
    return {
        plan: [_trial(rows, copy, affected, results.get(copy, rows.cases)) for copy, affected in levels[plan]]
        if plan in levels
        else [Trial(reweighted(study, rows, plan.scenario, share)) for share in plan.scenario.magnitude]
        for plan in chosen
    }


def _trial(rows: Rows, sent: PerturbedCopy, affected: np.ndarray, result: Cases | ModelFailure) -> Trial:
    """Merge in the affected rows' new predictions, and drop prediction intervals, which no longer match them."""
    if isinstance(result, ModelFailure):
        return Trial(result, affected, sent)
    at, source = sent.positions(rows), np.arange(len(rows))
    source[at] = np.where(affected[at], len(rows) + np.arange(len(at)), at)
    both = Cases.joined([cases.replace(lower=None, upper=None) for cases in (rows.cases, result)])
    return Trial(both.take(source), affected, sent)


def _model_inputs(study: Study, rows: Rows, plan: ScenarioPlan) -> list[tuple[PerturbedCopy, np.ndarray]]:
    """Return, for each magnitude, the copy to score and a mask of the rows that take its predictions."""
    scenario = plan.scenario
    eligible = group_mask(study, rows, scenario.group)
    if scenario.kind not in SCORED_ONCE:
        return [_changed_rows_only(rows, perturb(study, rows, scenario, size), eligible) for size in scenario.magnitude]
    if scenario.kind == "manipulation":
        changes, onset = manipulate(study, rows, plan)
    else:
        changes, onset = perturb(study, rows, scenario, 1.0), keyed_uniform(study, rows.key, scenario.kind)
    copy, changed = _changed_rows_only(rows, changes, eligible & (onset <= max(scenario.magnitude)))
    return [(copy, changed & (onset <= size)) for size in scenario.magnitude]


def _changed_rows_only(rows: Rows, changes: Changes, eligible: np.ndarray) -> tuple[PerturbedCopy, np.ndarray]:
    """Return a copy of only the eligible rows that differ, and their mask."""
    changed = np.zeros(len(rows), bool)
    for name, values in changes.items():
        if not changed.all():
            changed |= differs(column_of(rows, name), values)
    at = np.flatnonzero(changed := changed & eligible)
    if len(at) == len(rows):
        return PerturbedCopy(changes), changed
    return PerturbedCopy({name: values.take(at) for name, values in changes.items() if len(at)}, at), changed


def perturb(study: Study, rows: Rows, scenario: StressScenario, size: float) -> Changes:
    """Return the scenario's features as they would be if it applied to every row."""
    if scenario.kind == "delayed":
        return _previous_values(study, rows, scenario.features)
    if scenario.kind == "extreme":
        return _extreme_values(study, rows, scenario.features)
    if scenario.kind in OF_TEXT:
        return {name: edited_texts(study, rows, scenario, name, size) for name in scenario.features}
    return {name: _perturb_column(study, rows, scenario, name, size) for name in scenario.features}


def add_noise(study: Study, rows: Rows, domain: NumericDomain, error: np.ndarray | float) -> Column:
    """Return the column plus Gaussian noise with standard deviation `error`."""
    column = column_of(rows, domain.name)
    noise = error * ndtri(keyed_uniform(study, rows.key, f"noise {domain.name}"))
    return _snap_to_domain(column, domain, column + noise, domain.valid)


def _snap_to_domain(column: Column, domain: NumericDomain, new: np.ndarray, within: tuple[float, float]) -> Column:
    """Return the nearest valid values to `new`. Sentinel values stay as they are."""
    old = floats(column)
    stays = (old == domain.sentinel) | (new == old)
    return with_numbers(column, np.where(stays, old, domain.nearest(new, within)))


def _perturb_column(study: Study, rows: Rows, scenario: StressScenario, name: str, size: float) -> Column:
    column, domain = column_of(rows, name), feature_domains(study)[name]
    if scenario.kind == "missing":
        return blanked(column, keyed_uniform(study, rows.key, f"missing {name}") < size)
    if scenario.kind == "source":
        stuck = domain.commonest if isinstance(domain, CategoricalDomain) else domain.tidy(np.array([domain.centre]))[0]
        return with_value(column, {"blank": np.nan, "zero": 0, "stuck": stuck}[scenario.failure])
    if isinstance(domain, CategoricalDomain):
        return with_value(column, domain.unseen)
    values, step = floats(column), size * domain.spread
    if scenario.kind == "noise":
        is_amount = domain.valid[0] >= 0 and domain.steps is None  # near zero, its error is in proportion to itself
        return add_noise(study, rows, domain, np.minimum(step, size * values) if is_amount else step)
    if scenario.kind == "rounding":
        return _snap_to_domain(column, domain, np.round(values / step) * step, domain.valid)
    direction = 1 if scenario.kind == "drift" else np.where(values < domain.centre, -1, 1)
    return _snap_to_domain(column, domain, values + direction * step, domain.possible)


def _extreme_values(study: Study, rows: Rows, names: list[str]) -> Changes:
    """Set one randomly chosen feature of each row to its minimum or maximum."""
    place, end = np.divmod((keyed_uniform(study, rows.key, "extreme") * 2 * len(names)).astype(np.intp), 2)
    changes, known = {}, numeric_domains(study)
    for index, name in enumerate(sorted(names)):
        ends = known[name].nearest(np.array(known[name].valid), known[name].valid)
        changes[name] = with_numbers(column_of(rows, name), np.where(place == index, ends[end], np.nan))
    return changes


def _previous_values(study: Study, rows: Rows, names: list[str]) -> Changes:
    """Return each row's values from its entity's previous row in the whole test set. First rows keep their own."""
    column = study.card.columns.entity or study.card.columns.series

    def owners(part: Rows) -> np.ndarray:
        return hash_identifiers(part.frame[column]) if column else splitmix64(np.zeros(len(part)))

    wanted = np.unique(owners(rows))

    def history(part: Rows) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
        owner = owners(part)
        own = np.isin(owner, wanted) & (owner != 0) & ~pd.isna(part.time)
        places = pd.DataFrame({"owner": owner[own], "time": part.times[own], "key": part.key[own]})
        return [(places, part.frame.loc[own, names])]

    places, values = (pd.concat(parts, ignore_index=True) for parts in zip(*study.test.fold(history), strict=True))
    past = places.assign(source=len(rows) + places.index).sort_values(["time", "key"])
    now = pd.DataFrame({"owner": owners(rows), "time": rows.time}).dropna().sort_values("time").reset_index()
    found = pd.merge_asof(now, past, on="time", by="owner", allow_exact_matches=False).dropna(subset="source")
    source = np.arange(len(rows))
    source[found["index"]] = found["source"]
    return {name: as_column(pd.concat([rows.frame[name], values[name]])).take(source) for name in names}


def manipulators(study: Study, rows: Rows, plan: ScenarioPlan) -> np.ndarray:
    """Return a mask of the subjects who try to flip their decision."""
    tries = group_mask(study, rows, plan.scenario.group)
    if study.traits.has_positive_class:
        tries &= rows.cases.predicted == (study.card.stress.subjects_want == "negative")
    return tries if plan.declared else tries & (keyed_uniform(study, rows.key, "manipulation") < MANIPULATORS)


def manipulate(study: Study, rows: Rows, plan: ScenarioPlan) -> tuple[Changes, np.ndarray]:
    """Return the smallest changes that flip their decisions, and each row's effort in standard deviations."""
    tries, effort = manipulators(study, rows, plan), np.full(len(rows), np.inf)
    if not tries.any():
        return {}, effort
    flips = smallest_flips(study, rows.take(tries), plan.scenario.features)
    effort[tries], place = flips.effort, (np.cumsum(tries) - 1).clip(min=0)
    changes = {
        name: replace_where(column_of(rows, name), values.take(place), tries) for name, values in flips.changes.items()
    }
    return changes, effort

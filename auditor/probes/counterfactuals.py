"""Finds counterfactuals: the smallest valid change to a case that flips its decision, by model calls alone.

The search is greedy. Each round tries every single-feature move, and takes the cheapest that flips the decision, or
else the one that comes closest. A line search then shrinks the numeric changes while the decision stays flipped.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditor.probes.domains import NumericDomain, feature_domains, numeric_domains
from auditor.probes.influence import by_influence
from auditor.probes.outputs import output_matrix
from auditor.probes.perturbing import (
    Changes,
    Column,
    PerturbedCopy,
    column_of,
    differs,
    floats,
    predict_copies,
    replace_where,
    with_numbers,
    with_value,
)
from auditor.stats.cases import Cases
from auditor.study.rows import Rows
from auditor.study.study import Study

STEP_SIZES = (0.5, 1.5, 6.0)  # in standard deviations
COST_SLACK = 2.0  # a numeric move up to this many times the cheapest flip's cost may still shrink below it
LEVELS_TRIED = 6
CATEGORY_COST = 1.0  # another category counts as one standard deviation
MOST_CHANGES = 4
SEARCH_ROUNDS, SEARCH_PARTS = 2, 6  # rounds of the line search, and the parts into which each cuts the interval


class MinimalFlips(NamedTuple):
    changes: Changes  # the original values where no flip was found
    effort: np.ndarray  # the sum of the changes, in standard deviations; infinite where no flip was found


class FeatureMove(NamedTuple):
    name: str
    values: Column
    cost: np.ndarray  # infinite where it is not allowed


def mutable_features(study: Study) -> list[str]:
    """Return the features that a subject could change, most influential first."""
    columns = study.card.columns
    fixed = {*columns.sensitive, *columns.identifiers, columns.time, *study.card.explanations.immutable}
    return [
        name
        for name in by_influence(study)
        if name not in fixed
        and (isinstance(domain := feature_domains(study)[name], NumericDomain) or len(domain.levels) > 1)
    ]


def smallest_flips(study: Study, rows: Rows, names: list[str]) -> MinimalFlips:
    """Return, for each row, the smallest change to the named features that was found to flip its decision."""
    moves = [move for name in names for move in _moves(study, column_of(rows, name), name)]
    current = {name: column_of(rows, name) for name in names}
    costs = np.array([move.cost for move in moves]).reshape(len(moves), len(rows))
    slack = np.array([COST_SLACK if move.name in numeric_domains(study) else 1 for move in moves])[:, None]
    margin, found = _flip_margin(study, rows.cases, rows.cases), np.zeros(len(rows), bool)
    for _ in range(MOST_CHANGES):
        if not np.isfinite(costs).any():
            break
        margins, flips = _score_moves(study, rows, current, moves, np.isfinite(costs))
        # Among the cheap flips, the one with the largest gain in margin per unit of cost will shrink furthest.
        is_contender = flips & (costs <= np.where(flips, costs, np.inf).min(axis=0) * slack)
        rate = np.divide(margins - margin, costs, out=np.full(costs.shape, -np.inf), where=is_contender)
        best = np.where(flips.any(axis=0), rate, margins).argmax(axis=0)
        reached = margins[best, np.arange(len(rows))]
        helps = flips.any(axis=0) | (reached > margin)
        for index in np.unique(best[helps]):
            move, takes = moves[index], helps & (best == index)
            current[move.name] = replace_where(current[move.name], move.values, takes)
            costs[np.ix_([other.name == move.name for other in moves], takes)] = np.inf
        margin, found = np.where(helps, reached, margin), found | flips.any(axis=0)
        costs[:, found | ~helps] = np.inf
    flipping = {name: replace_where(column_of(rows, name), current[name], found) for name in names}
    changes = _shrink(study, rows, flipping, found)
    effort = sum((_cost(study, column_of(rows, name), changes[name], name) for name in names), np.zeros(len(rows)))
    return MinimalFlips(changes, np.where(found, effort, np.inf))


def _moves(study: Study, column: Column, name: str) -> Iterator[FeatureMove]:
    domain, direction = feature_domains(study)[name], study.card.explanations.directions.get(name)
    if isinstance(domain, NumericDomain):
        strides = [sign * stride * domain.spread for stride in STEP_SIZES for sign in (1, -1)]
        options = [with_numbers(column, domain.tidy(floats(column) + stride)) for stride in strides]
    else:
        options = [with_value(column, level) for level in list(domain.levels.values())[:LEVELS_TRIED]]
    for values in options:
        cost = _cost(study, column, values, name)
        allowed = cost > 0
        if direction:
            rise = _ordinal_values(values) - _ordinal_values(column)
            allowed &= rise > 0 if direction == "up" else rise < 0
        if not isinstance(domain, NumericDomain) and (limits := study.card.explanations.ranges.get(name)):
            ordinal = _ordinal_values(values)
            allowed &= ordinal == pd.Series(ordinal).clip(limits.min, limits.max).to_numpy()
        yield FeatureMove(name, values, np.where(allowed, cost, np.inf))


def _ordinal_values(column: Column) -> np.ndarray:
    """Return the values as ordered numbers, or NaN if they have no order, so that no direction allows a change."""
    if isinstance(column, pd.Categorical) and column.ordered:
        return np.where(column.isna(), np.nan, column.codes)
    return floats(column) if column.dtype.kind in "biuf" else np.full(len(column), np.nan)


def _cost(study: Study, old: Column, new: Column, name: str) -> np.ndarray:
    if isinstance(domain := feature_domains(study)[name], NumericDomain):
        return np.nan_to_num(np.abs(floats(new) - floats(old)) / domain.spread)
    return CATEGORY_COST * differs(old, new)


def _flip_margin(study: Study, before: Cases, after: Cases) -> np.ndarray:
    """Return a score that rises as a case approaches a decision other than its original one."""
    values, decision = output_matrix(study, after), before.predicted.astype(np.intp)
    if values.shape[1] == 1:
        return values[:, 0] * (1 - 2 * decision)
    is_own = decision[:, None] == np.arange(values.shape[1])
    return np.where(is_own, -np.inf, values).max(axis=1) - values[is_own]


def _score_moves(
    study: Study, rows: Rows, current: Changes, moves: list[FeatureMove], allowed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each move and case, the flip margin and whether the decision flips."""
    margins, flips = np.full(allowed.shape, -np.inf), np.zeros(allowed.shape, bool)
    tried = {index: np.flatnonzero(allowed[index]) for index in np.flatnonzero(allowed.any(axis=1))}
    copies = [PerturbedCopy({moves[index].name: moves[index].values.take(at)}, at) for index, at in tried.items()]
    for (index, at), after in zip(tried.items(), predict_copies(study, rows, copies, current), strict=True):
        if isinstance(after, Cases):
            before = rows.cases.take(at)
            margins[index, at] = _flip_margin(study, before, after)
            flips[index, at] = after.predicted != before.predicted
    return margins, flips


def _shrink(study: Study, rows: Rows, changes: Changes, found: np.ndarray) -> Changes:
    """Return the changes, with the numeric ones scaled down to about the smallest fraction that still flips."""
    numbers = {
        name: domain
        for name, values in changes.items()
        if (domain := numeric_domains(study).get(name)) and differs(column_of(rows, name), values).any()
    }

    def scaled(share: np.ndarray, at: np.ndarray) -> Changes:
        partial = {}
        for name, domain in numbers.items():
            start, end = floats(column_of(rows, name))[at], floats(changes[name])[at]
            between = domain.tidy(start + share * (end - start)).clip(np.fmin(start, end), np.fmax(start, end))
            partial[name] = with_numbers(column_of(rows, name).take(at), np.where(share == 1, end, between))
        return partial

    at, enough, step = np.flatnonzero(found), np.ones(len(rows)), 1.0
    for _ in range(SEARCH_ROUNDS if numbers else 0):
        step /= SEARCH_PARTS
        shares, each = enough[at] - step * np.arange(1, SEARCH_PARTS)[:, None], np.tile(at, SEARCH_PARTS - 1)
        (after,) = predict_copies(study, rows, [PerturbedCopy(scaled(shares.ravel(), each), each)], changes)
        if isinstance(after, Cases):
            flips = (after.predicted != rows.cases.predicted[each]).reshape(shares.shape)
            enough[at] = np.where(flips, shares, enough[at]).min(axis=0)
    return changes | scaled(enough, np.arange(len(rows)))

"""How the output moves along each feature: partial dependence, accumulated local effects and monotonicity.

All three come from the individual conditional expectations: each sampled case's prediction at each point of a grid.
"""

from itertools import islice

import numpy as np

from auditor.analysis import needs
from auditor.analysis.registry import Evidence, analysis
from auditor.inputs.values import label_of
from auditor.probes.budget import affordable
from auditor.probes.domains import DOMAIN_ROWS, NumericDomain, feature_domains
from auditor.probes.outputs import column_means, output_label, output_matrix, output_sd
from auditor.probes.perturbing import PerturbedCopy, column_of, floats, successful_prediction_sets, with_value
from auditor.sections.explanations.importance import permutation_importance
from auditor.sections.explanations.results import Effects, FeatureEffect, MonotonicityResult
from auditor.sections.explanations.thresholds import REVERSAL_SHARE, SPARSE_CASES, SPARSE_DENSITY
from auditor.stats.attribution import attribution_correlation
from auditor.stats.binning import quantile_edges
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study

ROWS = 400
MAX_FEATURES = 6

MAX_LEVELS = 6
QUANTILE_BINS, EVEN_POINTS = 6, 6  # of a number's grid


@analysis("explanations.effects", "Effects of single features")
def effects(study: Study) -> Evidence[Effects]:
    needs.model(study)
    expected = study.card.explanations.monotonic
    importances = {each.name: each for each in permutation_importance(study).features}
    varying = (name for name in importances if importances[name].moved and len(grid_of(study, name)) > 1)
    leading = list(islice(varying, MAX_FEATURES))
    grids = {
        name: grid for name in (*leading, *expected) if name in study.features and len(grid := grid_of(study, name)) > 1
    }
    rows = study.test.sample(affordable(study, ROWS, sum(map(len, grids.values()))))
    copies = {
        name: [PerturbedCopy({name: with_value(column_of(rows, name), value)}) for value in grids[name]]
        for name in grids
    }
    curves = {  # by case, point of the grid and column of the output
        name: np.stack([output_matrix(study, cases) for cases in own], axis=1)
        for name, own in successful_prediction_sets(study, rows, copies).items()
    }
    found = [_effect(study, rows, name, grids[name], own) for name, own in curves.items()]
    pairs = [(_effect_size(each), importances[each.name].loss.value) for each in found if each.name in leading]
    sizes = np.array(pairs, float).reshape(-1, 2)
    checked = [_monotonicity(study, rows, name, grids.get(name, []), curves.get(name)) for name in expected]
    return Evidence(
        Effects(rows=len(rows), features=found, expectations=checked, agreement=attribution_correlation(*sizes.T))
    )


def _effect(study: Study, rows: Rows, name: str, grid: list, curves: np.ndarray) -> FeatureEffect:
    """Return one feature's effect. Of several classes, it follows the one that the feature moves most."""
    column = int(np.ptp(curves.mean(axis=0), axis=0).argmax())
    lines, many = curves[:, :, column], study.test.sample(DOMAIN_ROWS)
    dependence = column_means(rows, lines)
    if isinstance(feature_domains(study)[name], NumericDomain):
        edges = np.array(grid)
        counts, weighted = (
            np.histogram(floats(column_of(many, name)), edges, weights=w)[0] for w in (None, many.facts.weights)
        )
        shares = weighted / many.facts.weights.sum()
        sparse = (counts < SPARSE_CASES) | (shares / np.diff(edges) * np.ptp(edges) < SPARSE_DENSITY)
        local = _accumulated_local_effects(floats(column_of(rows, name)), edges, lines, rows.facts.weights)
        mean = np.average(output_matrix(study, rows.cases)[:, column], weights=rows.facts.weights)
        along = {"x": grid, "accumulated": list(mean + local)}
    else:
        marks = np.array([column_of(many, name) == level for level in grid])
        shares, sparse = np.average(marks, axis=1, weights=many.facts.weights), marks.sum(axis=1) < SPARSE_CASES
        along = {"levels": [label_of(level) for level in grid]}
    ends = {"dependence": list(dependence.value), "low": list(dependence.low), "high": list(dependence.high)}
    facts = {"name": name, "output": output_label(study, column), "shares": list(shares), "sparse": sparse.tolist()}
    return FeatureEffect.model_validate(facts | ends | along)


def _accumulated_local_effects(
    values: np.ndarray, edges: np.ndarray, lines: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the centred accumulated local effect at each edge (Apley and Zhu 2020).

    Each step is averaged over the cases whose own value lies within it.
    """
    steps = np.diff(lines, axis=1)
    step_of = (np.searchsorted(edges, values) - 1).clip(0, len(edges) - 2)
    inside = (step_of[:, None] == np.arange(len(edges) - 1)) * (weights * np.isfinite(values))[:, None]
    mass = inside.sum(axis=0)
    counted = np.where(mass > 0, inside, weights[:, None])  # an empty step falls back on all cases
    effect = np.concatenate([[0], np.cumsum((steps * counted).sum(axis=0) / counted.sum(axis=0))])
    return effect - (effect[1:] + effect[:-1]) / 2 @ mass / (mass.sum() or 1)


def _effect_size(effect: FeatureEffect) -> float:
    """Return the standard deviation of the partial dependence over the cases."""
    values, shares = np.array(effect.dependence, float), np.array(effect.shares, float) + 1e-12
    values = (values[1:] + values[:-1]) / 2 if effect.x else values
    return float(np.sqrt(np.cov(values, aweights=shares, ddof=0)))


@memoize
def grid_of(study: Study, name: str) -> list:
    """Return the values at which a feature's effect is evaluated.

    For a number: quantiles, which follow the data, and even steps, which reach where it is sparse. For a category: the
    commonest levels, in their own order if they have one.
    """
    column, domain = study.test.sample(DOMAIN_ROWS).frame[name], feature_domains(study)[name]
    if not isinstance(domain, NumericDomain):
        levels = list(domain.levels.values())[:MAX_LEVELS]
        if column.dtype == "category" and column.cat.ordered:
            return [level for level in column.cat.categories if level in levels]
        return sorted(levels) if is_ordered(study, name) else levels
    known = floats(column)[np.isfinite(floats(column))]
    inner = quantile_edges(known, QUANTILE_BINS)
    even = np.linspace(*domain.usual, EVEN_POINTS)
    apart = np.abs(even[:, None] - inner).min(axis=1) > (even[1] - even[0]) / 3
    return list(np.unique(domain.tidy(np.concatenate([inner, even[apart], domain.usual]))))


def is_ordered(study: Study, name: str) -> bool:
    kind = study.test.example.frame[name].dtype
    if kind == "category":
        return bool(kind.ordered) or kind.categories.dtype.kind in "biuf"
    return kind.kind in "biuf"


def _monotonicity(study: Study, rows: Rows, name: str, grid: list, curves: np.ndarray | None) -> MonotonicityResult:
    """Return the largest move against the expected direction, of the mean output and of single cases' outputs.

    `curves` holds the individual conditional expectations, by case, grid point and output column.
    """
    direction, reason = study.card.explanations.monotonic[name], None
    if name not in study.features:
        reason = "It is no feature of the model."
    elif study.traits.has_output_per_class:
        reason = "With several classes, the output has no one direction."
    elif not is_ordered(study, name):
        reason = "Its values have no order."
    if reason or curves is None:
        return MonotonicityResult(
            name=name, direction=direction, reason=reason or "It does not vary, or the model fails along it."
        )
    rising = curves[:, :, 0] * (1 if direction == "increasing" else -1) / output_sd(study, rows.cases)
    mean = np.average(rising, axis=0, weights=rows.facts.weights)
    fall, own_falls = (np.maximum.accumulate(each, axis=-1) - each for each in (mean, rising))
    end = int(fall.argmax())
    is_number = end > 0 and isinstance(feature_domains(study)[name], NumericDomain)
    return MonotonicityResult(
        name=name,
        direction=direction,
        reversal=fall[end],
        between=(grid[int(mean[:end].argmax())], grid[end]) if is_number else None,
        reversal_in_some=np.quantile(own_falls.max(axis=1), 1 - REVERSAL_SHARE),
    )

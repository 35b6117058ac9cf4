"""How the output moves along each feature: partial dependence, accumulated local effects, and expected directions.

All three are read from the same predictions: those for every sampled case at every point of a grid.
"""

from itertools import islice

import numpy as np

from auditor.analysis import needs
from auditor.analysis.registry import Evidence, analysis
from auditor.inputs.values import label_of
from auditor.probes.copies import Copy, whole_answers
from auditor.probes.domains import ROWS as DOMAIN_ROWS
from auditor.probes.domains import Quantity, domains
from auditor.probes.effects import means
from auditor.probes.outputs import outputs
from auditor.probes.perturbing import column_of, floats, with_value
from auditor.sections.explanations.directions import expectation
from auditor.sections.explanations.grids import grid_of
from auditor.sections.explanations.importance import measured
from auditor.sections.explanations.naming import output_label
from auditor.sections.explanations.results import Effect, Effects
from auditor.stats.attribution import agreement
from auditor.study.rows import Rows
from auditor.study.study import Study

ROWS = 400
MOST_FEATURES = 6
SPARSE_CASES, SPARSE_DENSITY = 30, 0.25  # the second is relative to an even spread


@analysis("explanations.effects", "Effects of single features")
def effects(study: Study) -> Evidence[Effects]:
    needs.model(study)
    rows, expected = study.test.sample(ROWS), study.card.explanations.monotonic
    relied = {each.name: each for each in measured(study).features}
    varying = (name for name in relied if relied[name].moved and len(grid_of(study, name)) > 1)
    leading = list(islice(varying, MOST_FEATURES))
    grids = {
        name: grid for name in (*leading, *expected) if name in study.features and len(grid := grid_of(study, name)) > 1
    }
    copies = {name: [Copy({name: with_value(column_of(rows, name), value)}) for value in grids[name]] for name in grids}
    curves = {  # by case, point of the grid and column of the output
        name: np.stack([outputs(study, cases) for cases in own], axis=1)
        for name, own in whole_answers(study, rows, copies).items()
    }
    found = [_effect(study, rows, name, grids[name], own) for name, own in curves.items()]
    pairs = [(_size(each), relied[each.name].loss.value or 0) for each in found if each.name in leading]
    sizes = np.array(pairs).reshape(-1, 2)
    checked = [expectation(study, rows, name, grids.get(name, []), curves.get(name)) for name in expected]
    return Evidence(Effects(rows=len(rows), features=found, expectations=checked, agreement=agreement(*sizes.T)))


def _effect(study: Study, rows: Rows, name: str, grid: list, curves: np.ndarray) -> Effect:
    """Of several classes, the one that the feature moves most."""
    column = int(np.ptp(curves.mean(axis=0), axis=0).argmax())
    lines, many = curves[:, :, column], study.test.sample(DOMAIN_ROWS)
    dependence = means(rows, lines)
    if isinstance(domains(study)[name], Quantity):
        edges = np.array(grid)
        counts, weighted = (
            np.histogram(floats(column_of(many, name)), edges, weights=w)[0] for w in (None, many.facts.weights)
        )
        shares = weighted / many.facts.weights.sum()
        sparse = (counts < SPARSE_CASES) | (shares / np.diff(edges) * np.ptp(edges) < SPARSE_DENSITY)
        local = accumulated(floats(column_of(rows, name)), edges, lines, rows.facts.weights)
        mean = np.average(outputs(study, rows.cases)[:, column], weights=rows.facts.weights)
        along = {"x": grid, "accumulated": list(mean + local)}
    else:
        marks = np.array([column_of(many, name) == level for level in grid])
        shares, sparse = np.average(marks, axis=1, weights=many.facts.weights), marks.sum(axis=1) < SPARSE_CASES
        along = {"levels": [label_of(level) for level in grid]}
    ends = {"dependence": list(dependence.value), "low": list(dependence.low), "high": list(dependence.high)}
    facts = {"name": name, "output": output_label(study, column), "shares": list(shares), "sparse": sparse.tolist()}
    return Effect.model_validate(facts | ends | along)


def accumulated(values: np.ndarray, edges: np.ndarray, lines: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Apley and Zhu's effect at each edge, centred: each step is averaged over the cases that really lie in it."""
    steps = np.diff(lines, axis=1)
    step_of = (np.searchsorted(edges, values) - 1).clip(0, len(edges) - 2)
    inside = (step_of[:, None] == np.arange(len(edges) - 1)) * (weights * np.isfinite(values))[:, None]
    mass = inside.sum(axis=0)
    counted = np.where(mass > 0, inside, weights[:, None])  # an empty step falls back on all cases
    effect = np.concatenate([[0], np.cumsum((steps * counted).sum(axis=0) / counted.sum(axis=0))])
    return effect - (effect[1:] + effect[:-1]) / 2 @ mass / (mass.sum() or 1)


def _size(effect: Effect) -> float:
    """The standard deviation of the partial dependence over the cases."""
    values, shares = np.array(effect.dependence, float), np.array(effect.shares, float) + 1e-12
    values = (values[1:] + values[:-1]) / 2 if effect.x else values
    return float(np.sqrt(np.cov(values, aweights=shares, ddof=0)))

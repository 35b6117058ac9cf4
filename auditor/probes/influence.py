"""A cheap permutation screen of every feature, which decides where further model calls are spent."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from auditor import environment
from auditor.probes.budget import affordable
from auditor.probes.domains import NumericDomain, feature_domains
from auditor.probes.outputs import mean_movement
from auditor.probes.perturbing import (
    PerturbedCopy,
    column_of,
    draw_donors,
    floats,
    rows_per_copy,
    shuffled,
    successful_predictions,
)
from auditor.stats.cases import Cases
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study

BUDGET = 20_000
LEAST_ROWS, MOST_ROWS = 300, 2_000
CORRELATED = 0.7
CORRELATION_ROWS = 2_000
LEVELS_COMPARED = 5


class PermutationScreen(NamedTuple):
    rows: Rows
    shuffled: dict[str, Cases]  # without the features whose shuffling makes the model fail
    moved: dict[str, float]  # the mean movement of the output, the greatest first


@memoize
def permutation_screen(study: Study) -> PermutationScreen:
    """Shuffle each feature once in a small sample, and return the predictions and how far they moved."""
    wanted = rows_per_copy(BUDGET, len(study.features), LEAST_ROWS, MOST_ROWS)
    rows = study.test.enriched_sample(affordable(study, wanted, len(study.features)))
    drawn = draw_donors(rows, study.rng("first look"))
    scored = successful_predictions(
        study, rows, {name: PerturbedCopy(shuffled(rows, [name], drawn)) for name in study.features}
    )
    moved = {name: mean_movement(study, rows.cases, cases) for name, cases in scored.items()}
    return PermutationScreen(rows, scored, dict(sorted(moved.items(), key=lambda item: -item[1])))


@memoize
def by_influence(study: Study) -> list[str]:
    """Return all features, ordered by how far shuffling them moves the output."""
    return list(dict.fromkeys([*permutation_screen(study).moved, *study.features]))


@memoize
def correlated_clusters(study: Study) -> list[list[str]]:
    """Return single-linkage clusters of the features by absolute rank correlation, most influential first."""
    with environment.IMPORT_LOCK:
        from scipy.sparse.csgraph import connected_components

    rows, names = study.test.sample(CORRELATION_ROWS), by_influence(study)
    blocks = [_ranks_or_indicators(study, rows, name) for name in names]
    starts = np.cumsum([0, *map(len, blocks)])[:-1]
    strength = np.abs(np.nan_to_num(np.atleast_2d(np.corrcoef(np.concatenate(blocks)))))
    strongest = np.maximum.reduceat(np.maximum.reduceat(strength, starts, axis=0), starts, axis=1)
    component = connected_components(strongest >= CORRELATED, directed=False)[1]
    return [
        [name for name, own in zip(names, component, strict=True) if own == one] for one in dict.fromkeys(component)
    ]


def _ranks_or_indicators(study: Study, rows: Rows, name: str) -> np.ndarray:
    """Return one row of ranks for a number, or one indicator row for each common level of a category."""
    domain, column = feature_domains(study)[name], column_of(rows, name)
    if isinstance(domain, NumericDomain):
        return np.nan_to_num(pd.Series(floats(column)).rank(pct=True).to_numpy(), nan=0.5)[None]
    levels = list(domain.levels.values())[:LEVELS_COMPARED]
    return np.array([column == level for level in levels] or [np.zeros(len(rows))], float)

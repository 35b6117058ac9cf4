"""A global surrogate: a shallow tree fitted to the model's output, with its fidelity on held-out rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from auditor import environment, wording
from auditor.analysis import needs
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotApplicable, NotAssessed, analysis
from auditor.probes.domains import DOMAIN_ROWS, NumericDomain, feature_domains
from auditor.probes.influence import by_influence
from auditor.probes.outputs import column_means, output_matrix, squared_deviations
from auditor.probes.perturbing import column_of, floats
from auditor.record.base import Interval
from auditor.sections.explanations.results import Leaf, Surrogate
from auditor.sections.explanations.transparent import as_it_is
from auditor.stats.binning import quantile_edges
from auditor.study.rows import Rows
from auditor.study.study import Study

DEPTH, MAX_LEAVES = 3, 8
MAX_FEATURES, MAX_LEVELS, CUTS = 12, 8, 15
MIN_LEAF_SIZE = 10
OR_BLANK = " or blank"


class Indicator(NamedTuple):
    """A binary feature with its printed conditions. The tree sees only these, so its printed rules are exact."""

    values: np.ndarray
    name: str
    if_no: str
    if_yes: str
    cut: str = ""  # the printed threshold, for a number


# The splits on the way to a node, by name and side. A later bound on the same side of a number replaces the earlier.
Branch = dict[tuple[str, bool], Indicator]


@analysis("explanations.surrogate", "Surrogate tree")
def surrogate(study: Study) -> Evidence[Surrogate]:
    with environment.IMPORT_LOCK:
        from sklearn.tree import DecisionTreeRegressor

    needs.model(study)
    if study.texts:
        raise NotApplicable("Simple rules on columns cannot imitate a model that reads free text.")
    if as_it_is(study):
        raise NotApplicable("The model is shown as it is.")
    rows, fewest = study.test.sample(DOMAIN_ROWS), _min_leaf_size(study)
    held, values, weights = rows.folds(2) == 1, output_matrix(study, rows.cases), rows.cases.weights
    indicators = [each for name in by_influence(study)[:MAX_FEATURES] for each in _indicators(study, rows, name)]
    if not indicators or min(held.sum(), (~held).sum()) < 2 * fewest:
        raise NotAssessed("There are too few cases, or too few usable features, to fit a tree and test it.")
    x = np.array([each.values for each in indicators], np.float32).T
    tree = DecisionTreeRegressor(max_depth=DEPTH, max_leaf_nodes=MAX_LEAVES, min_samples_leaf=fewest, random_state=0)
    tree.fit(x[~held], values[~held], sample_weight=weights[~held])
    leaves = _leaves(study, rows, tree.tree_, indicators, tree.apply(x))
    part = Surrogate(
        fitted_rows=int((~held).sum()),
        held_rows=int(held.sum()),
        fidelity=_fidelity(study, rows.take(held), tree.predict(x[held]).reshape(-1, values.shape[1])),
        leaves=sorted(leaves, key=lambda leaf: np.inf if leaf.output is None else -leaf.output),
    )
    return Evidence(part)


def _min_leaf_size(study: Study) -> int:
    return max(MIN_LEAF_SIZE, study.card.privacy.min_group)


def _fidelity(study: Study, rows: Rows, imitated: np.ndarray) -> Interval:
    """Return the R² of the tree's outputs against the model's."""
    values = output_matrix(study, rows.cases)
    errors, offsets = ((values - imitated) ** 2).sum(axis=1), squared_deviations(values, rows.cases.weights)
    squares = column_means(rows, np.column_stack([errors, offsets])).draws
    return interval(rows.tally([]).estimate(1 - squares[:, :1] / squares[:, 1:], (-np.inf, 1.0)))


def _leaves(study: Study, rows: Rows, tree: Any, indicators: list[Indicator], leaf_of: np.ndarray) -> Iterator[Leaf]:
    """Yield the leaves that hold enough people to be disclosed."""
    for node, conditions in _paths(tree, indicators, 0, {}):
        if rows.people(inside := leaf_of == node) >= _min_leaf_size(study):
            mean, share = tree.value[node, :, 0], np.average(inside, weights=rows.cases.weights)
            label = study.task.classes[int(mean.argmax())] if len(mean) > 1 else None
            yield Leaf(conditions=conditions, share=share, output=mean.max(), label=label)


def _indicators(study: Study, rows: Rows, name: str) -> Iterator[Indicator]:
    """Yield a feature's candidate splits: blank or not, and each quantile or each common level."""
    column, domain = column_of(rows, name), feature_domains(study)[name]
    if has_blanks := bool((blank := pd.isna(column)).any()):
        yield Indicator(blank, f"{name} blank", f"{name} not blank", f"{name} blank")
    if isinstance(domain, NumericDomain):
        values = floats(column)
        quantiles = quantile_edges(values[np.isfinite(values)], CUTS + 1)
        for cut in np.unique(domain.tidy(quantiles)):
            text = wording.exact(cut)
            yield Indicator(values > cut, name, f"{name} ≤ {text}{OR_BLANK * has_blanks}", f"{name} > {text}", text)
    else:
        for label, level in list(domain.levels.items())[:MAX_LEVELS]:
            yield Indicator(column == level, f"{name} {label}", f"{name} not “{label}”", f"{name} “{label}”")


def _paths(tree: Any, indicators: list[Indicator], node: int, so_far: Branch) -> Iterator[tuple[int, list[str]]]:
    """Yield each leaf under this node, with the conditions that lead to it."""
    if tree.children_left[node] < 0:
        yield node, list(_conditions(so_far))
        return
    split = indicators[tree.feature[node]]
    for side, children in ((False, tree.children_left), (True, tree.children_right)):
        yield from _paths(tree, indicators, children[node], so_far | {(split.name, side): split})


def _conditions(branch: Branch) -> Iterator[str]:
    """Yield a branch's conditions. Two bounds on one number are joined, and a blank ruled out is not mentioned."""
    for (name, side), split in branch.items():
        if upper := side and branch.get((name, False)):
            yield f"{split.cut} < {name} ≤ {upper.cut}"
        elif side:
            yield split.if_yes
        elif (name, True) not in branch:
            yield split.if_no.removesuffix(OR_BLANK) if (f"{name} blank", False) in branch else split.if_no

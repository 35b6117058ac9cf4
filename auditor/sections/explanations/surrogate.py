"""A shallow tree that imitates the model, and how faithfully it does so on rows that it did not see."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from auditor import importing, wording
from auditor.analysis import needs
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotAssessed, analysis
from auditor.probes.domains import ROWS, Quantity, domains
from auditor.probes.effects import means
from auditor.probes.influence import by_influence
from auditor.probes.outputs import outputs, squared_offsets
from auditor.probes.perturbing import column_of, floats
from auditor.record.base import Interval
from auditor.sections.explanations.results import Leaf, Surrogate
from auditor.study.rows import Rows
from auditor.study.study import Study

DEPTH, MOST_LEAVES = 3, 8
MOST_FEATURES, MOST_LEVELS, CUTS = 12, 8, 15
FEWEST_IN_A_LEAF = 10
OR_BLANK = " or blank"


class Question(NamedTuple):
    """The tree sees only answers to such questions, so the rules that are printed are the ones that were measured."""

    answers: np.ndarray
    name: str
    if_no: str
    if_yes: str
    cut: str = ""  # of a number


Answers = dict[tuple[str, bool], Question]  # a later bound on the same side of a number replaces the earlier one


@analysis("explanations.surrogate", "Surrogate tree")
def surrogate(study: Study) -> Evidence[Surrogate]:
    with importing.ONE_AT_A_TIME:
        from sklearn.tree import DecisionTreeRegressor

    needs.model(study)
    rows, fewest = study.test.sample(ROWS), _fewest(study)
    held, values, weights = rows.folds(2) == 1, outputs(study, rows.cases), rows.cases.weights
    questions = [each for name in by_influence(study)[:MOST_FEATURES] for each in _questions(study, rows, name)]
    if not questions or min(held.sum(), (~held).sum()) < 2 * fewest:
        raise NotAssessed("There are too few cases, or too few usable features, to fit a tree and test it.")
    x = np.array([each.answers for each in questions], np.float32).T
    tree = DecisionTreeRegressor(max_depth=DEPTH, max_leaf_nodes=MOST_LEAVES, min_samples_leaf=fewest, random_state=0)
    tree.fit(x[~held], values[~held], sample_weight=weights[~held])
    part = Surrogate(
        fitted_rows=int((~held).sum()),
        held_rows=int(held.sum()),
        fidelity=_fidelity(study, rows.take(held), tree.predict(x[held]).reshape(-1, values.shape[1])),
        leaves=sorted(_leaves(study, rows, tree.tree_, questions, tree.apply(x)), key=lambda leaf: -(leaf.output or 0)),
    )
    return Evidence(part)


def _fewest(study: Study) -> int:
    return max(FEWEST_IN_A_LEAF, study.card.privacy.min_group)


def _fidelity(study: Study, rows: Rows, imitated: np.ndarray) -> Interval:
    """The R² of the tree's outputs against the model's."""
    values = outputs(study, rows.cases)
    errors, offsets = ((values - imitated) ** 2).sum(axis=1), squared_offsets(values, rows.cases.weights)
    squares = means(rows, np.column_stack([errors, offsets])).draws
    return interval(rows.tally([]).estimate(1 - squares[:, :1] / squares[:, 1:], (-np.inf, 1.0)))


def _leaves(study: Study, rows: Rows, tree: Any, questions: list[Question], leaf_of: np.ndarray) -> Iterator[Leaf]:
    """Those that hold enough people."""
    for node, conditions in _paths(tree, questions, 0, {}):
        if rows.people(inside := leaf_of == node) >= _fewest(study):
            mean, share = tree.value[node, :, 0], np.average(inside, weights=rows.cases.weights)
            label = study.task.classes[int(mean.argmax())] if len(mean) > 1 else None
            yield Leaf(conditions=conditions, share=share, output=mean.max(), label=label)


def _questions(study: Study, rows: Rows, name: str) -> Iterator[Question]:
    column, domain = column_of(rows, name), domains(study)[name]
    if has_blanks := bool((blank := pd.isna(column)).any()):
        yield Question(blank, f"{name} blank", f"{name} not blank", f"{name} blank")
    if isinstance(domain, Quantity):
        values = floats(column)
        quantiles = np.quantile(values[np.isfinite(values)], np.arange(1, CUTS + 1) / (CUTS + 1))
        for cut in np.unique(domain.tidy(quantiles)):
            text = wording.exact(cut)
            yield Question(values > cut, name, f"{name} ≤ {text}{OR_BLANK * has_blanks}", f"{name} > {text}", text)
    else:
        for label, level in list(domain.levels.items())[:MOST_LEVELS]:
            yield Question(column == level, f"{name} {label}", f"{name} not “{label}”", f"{name} “{label}”")


def _paths(tree: Any, questions: list[Question], node: int, so_far: Answers) -> Iterator[tuple[int, list[str]]]:
    if tree.children_left[node] < 0:
        yield node, list(_conditions(so_far))
        return
    asked = questions[tree.feature[node]]
    for answer, children in ((False, tree.children_left), (True, tree.children_right)):
        yield from _paths(tree, questions, children[node], so_far | {(asked.name, answer): asked})


def _conditions(answers: Answers) -> Iterator[str]:
    """Two bounds on one number make one condition, and a blank that was ruled out is not mentioned."""
    for (name, answer), asked in answers.items():
        if upper := answer and answers.get((name, False)):
            yield f"{asked.cut} < {name} ≤ {upper.cut}"
        elif answer:
            yield asked.if_yes
        elif (name, True) not in answers:
            yield asked.if_no.removesuffix(OR_BLANK) if (f"{name} blank", False) in answers else asked.if_no

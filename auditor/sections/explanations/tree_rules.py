"""Reads the rules of a small decision tree in the columns' own units, and proves them against the model."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from auditor import wording
from auditor.sections.explanations.pieces import BLANK, ModelProbe, NotTransparent, Piece, span
from auditor.sections.explanations.results import RuleCondition, TreeRule, TreeRules
from auditor.study.privacy import person_column

MAX_LEAVES = 32

Path = dict[int, bool]  # for each node on the way, whether a case goes left


def tree_rules(probe: ModelProbe, steps: list[Any], learner: Any) -> TreeRules:
    study, tree, model = probe.study, learner.tree_, probe.study.model
    assert model is not None
    nodes = np.flatnonzero(tree.children_left >= 0)
    takes_array = not hasattr(steps[0] if steps else learner, "feature_names_in_")

    def goes_left(frame: pd.DataFrame) -> np.ndarray:
        """Return the answer of each row at every node."""
        probe.predict(frame)  # raises ModelError for rows that the steps refuse
        x: Any = model.conform(frame).to_numpy() if takes_array else model.conform(frame)
        for step in steps:
            x = step.transform(x)
        asked = np.asarray(x.toarray() if issparse(x) else x, np.float32)[:, tree.feature[nodes]]
        return np.where(np.isnan(asked), tree.missing_go_to_left[nodes] > 0, asked <= tree.threshold[nodes])

    def pattern(frame: pd.DataFrame) -> np.ndarray:
        return goes_left(frame) @ 2.0 ** np.arange(len(nodes))

    pieces = {name: probe.bins(name, pattern) if probe.is_number(name) else probe.levels(name) for name in probe.frame}
    answers = {name: pd.DataFrame(probe.responses(name, own, goes_left), columns=nodes) for name, own in pieces.items()}
    rules, rebuilt, times = [], np.zeros_like(probe.outputs), np.zeros(len(probe.frame))
    for leaf, path in _paths(tree, 0, {}):
        holds, conditions = np.ones(len(probe.frame), bool), []
        for name, asked in _questions(answers, path).items():
            passes = (answers[name][list(asked)] == list(asked.values())).all(axis=1).to_numpy()
            holds &= passes @ np.array([each.holds for each in pieces[name]])
            conditions.append(RuleCondition(name=name, words=_words(pieces[name], passes)))
        if not holds.any():
            continue
        rebuilt[holds] = output = probe.outputs[holds.argmax()]
        times += holds
        has_rows = tree.n_node_samples[leaf] >= max(study.card.privacy.min_group, 2)
        if has_rows and (person_column(study.test) is None or probe.is_shared(holds)):
            label = study.task.classes[int(output.argmax())] if len(output) > 1 else None
            rules.append(TreeRule(conditions=conditions, output=output.max(), label=label))
    probe.require_same(np.where(times[:, None] == 1, rebuilt, np.nan), probe.outputs)
    if not rules:
        raise NotTransparent
    rules.sort(key=lambda each: np.inf if each.output is None else -each.output)
    return TreeRules(rules=rules, withheld=tree.n_leaves - len(rules))


def _paths(tree: Any, node: int, so_far: Path) -> Iterator[tuple[int, Path]]:
    if tree.children_left[node] < 0:
        yield node, so_far
    else:
        yield from _paths(tree, tree.children_left[node], so_far | {node: True})
        yield from _paths(tree, tree.children_right[node], so_far | {node: False})


def _questions(answers: dict[str, pd.DataFrame], path: Path) -> dict[str, Path]:
    """Return the nodes of a path by the feature that their answer depends on."""
    found: dict[str, Path] = {}
    for node, side in path.items():
        for name in (name for name, own in answers.items() if own[node].nunique() > 1):
            found.setdefault(name, {})[node] = side
    return found


def _words(pieces: list[Piece], passes: np.ndarray) -> str:
    """Return a condition, such as "is over 30 or blank". Rare labels are not named."""
    inside, outside = (
        [each for each, met in zip(pieces, passes, strict=True) if met == side] for side in (True, False)
    )
    either = partial(wording.listed, most=len(pieces) + 1, last="or")
    if any(each.ends for each in pieces):
        runs: list[tuple[Any, Any]] = []
        for low, high in (each.ends for each in inside if each.ends):
            runs.append((runs.pop()[0] if runs and runs[-1][1] == low else low, high))
        return "is " + either([*(span(*run) for run in runs), *(each.label for each in inside if each.label == BLANK)])
    negated = len(outside) < len(inside)
    chosen = outside if negated else inside
    rare = sum(not each.is_showable for each in chosen)
    labels = [each.label for each in chosen if each.is_showable] + ["a certain rare value"] * (rare == 1)
    return f"is {'not ' * negated}{either(labels + [f'one of {rare} rare values'] * (rare > 1))}"

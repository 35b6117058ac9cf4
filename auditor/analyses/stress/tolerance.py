"""Tries a blank and an unseen category in each feature alone, so that scenarios can go round those that fail."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np

from auditor.probes.copies import Copy, Failure, predict, rows_within
from auditor.probes.domains import Category, domains
from auditor.probes.perturbing import Column, blanked, column_of, with_value
from auditor.study.once import once
from auditor.study.rows import Rows
from auditor.study.study import Study

BUDGET, LEAST_ROWS, MOST_ROWS = 2_000, 20, 100
ENOUGH = 20  # if the model raises for so many like features and answers for none, the rest are not tried

Input = tuple[str, str]  # a kind of scenario, and a feature


@once
def attempts(study: Study) -> dict[Input, Failure | None]:
    """Without the blanks that were not tried."""
    rows = study.test.sample(rows_within(BUDGET, len(study.features), LEAST_ROWS, MOST_ROWS))
    changed = {("missing", name): blanked(column_of(rows, name)) for name in study.features}
    for name, domain in domains(study).items():
        if isinstance(domain, Category) and domain.unseen is not None:
            changed["unseen", name] = with_value(column_of(rows, name), domain.unseen)
    return one_by_one(study, rows, changed, None, lambda each: each[0] == "unseen" or each[1] in ever_blank(study))


def tolerated(study: Study, kind: str, names: list[str]) -> list[str]:
    return [name for name in names if attempts(study).get((kind, name), Failure()) is None]


def one_by_one(
    study: Study,
    rows: Rows,
    changed: Mapping[Input, Column],
    at: np.ndarray | None,
    matters: Callable[[Input], bool] = lambda _: False,
) -> dict[Input, Failure | None]:
    """Sends each changed column alone.

    Every error costs a call of its own, and a model that refuses one number mostly refuses them all. So a spread of
    each type of feature goes first, and where all of those raise, only the others that matter follow.
    """

    def send(inputs: list[Input]) -> dict[Input, Failure | None]:
        results = predict(study, rows, [Copy({each[1]: changed[each]}, at) for each in inputs])
        return {each: own if isinstance(own, Failure) else None for each, own in zip(inputs, results, strict=True)}

    alike = defaultdict(list)
    for kind, name in changed:
        alike[kind, column_of(rows, name).dtype.kind].append((kind, name))
    spread = {sort: own[:: -(-len(own) // ENOUGH)] for sort, own in alike.items()}
    found = send([each for own in spread.values() for each in own])
    answers = {sort: any(not (failure := found[each]) or not failure.error for each in spread[sort]) for sort in alike}
    return found | send(
        [each for sort, own in alike.items() for each in own if each not in found and (answers[sort] or matters(each))]
    )


@once
def ever_blank(study: Study) -> set[str]:
    """The features that have a blank in some table."""
    features = study.features

    def count(rows: Rows) -> np.ndarray:
        return np.array([name in rows.frame and rows.frame[name].hasnans for name in features], int)

    counts = np.sum([dataset.fold(count) for dataset in study.sets.values()], axis=0)
    return {name for name, parts in zip(features, counts, strict=True) if parts}

"""Tries a blank and an unseen category in each feature alone, so that scenarios can go round those that fail."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from math import ceil
from typing import NamedTuple

import numpy as np

from auditor.probes.copies import Copy, Failure, predict, rows_within
from auditor.probes.domains import Category, domains
from auditor.probes.perturbing import Column, blanked, column_of, with_value
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study

BUDGET, LEAST_ROWS, MOST_ROWS = 2_000, 20, 100
ENOUGH = 20  # if the model raises for so many like features and answers for none, the rest are not tried


class Input(NamedTuple):
    kind: str  # of scenario
    feature: str


@memoize
def attempts(study: Study) -> dict[Input, Failure | None]:
    """Without the blanks that were not tried."""
    rows = study.test.sample(rows_within(BUDGET, len(study.features), LEAST_ROWS, MOST_ROWS))
    changed = {Input("missing", name): blanked(column_of(rows, name)) for name in study.features}
    for name, domain in domains(study).items():
        if isinstance(domain, Category) and domain.unseen is not None:
            changed[Input("unseen", name)] = with_value(column_of(rows, name), domain.unseen)
    return one_by_one(
        study, rows, changed, None, lambda each: each.kind == "unseen" or each.feature in ever_blank(study)
    )


def tolerated(study: Study, kind: str, names: list[str]) -> list[str]:
    return [name for name in names if attempts(study).get(Input(kind, name), Failure()) is None]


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
        results = predict(study, rows, [Copy({each.feature: changed[each]}, at) for each in inputs])
        return {each: own if isinstance(own, Failure) else None for each, own in zip(inputs, results, strict=True)}

    alike = defaultdict(list)
    for each in changed:
        alike[each.kind, column_of(rows, each.feature).dtype.kind].append(each)
    spreads = [own[:: ceil(len(own) / ENOUGH)] for own in alike.values()]
    found, following = send([each for spread in spreads for each in spread]), list[Input]()
    for own, spread in zip(alike.values(), spreads, strict=True):
        all_raise = all((failure := found[each]) and failure.error for each in spread)
        following += [each for each in own if each not in found and (not all_raise or matters(each))]
    return found | send(following)


@memoize
def ever_blank(study: Study) -> set[str]:
    """The features that have a blank in some table, also in rows that were left out for want of a prediction."""
    features = study.features

    def count(rows: Rows) -> np.ndarray:
        return np.array([name in rows.frame and rows.frame[name].hasnans for name in features], int)

    counts = np.sum([dataset.as_read.fold(count) for dataset in study.sets.values()], axis=0)
    return {name for name, parts in zip(features, counts, strict=True) if parts}

"""Tries a blank and an unseen category in each feature alone, so that scenarios can avoid the ones that fail."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from math import ceil
from typing import NamedTuple

import numpy as np

from auditor.probes.budget import affordable
from auditor.probes.domains import CategoricalDomain, feature_domains
from auditor.probes.perturbing import (
    Column,
    ModelFailure,
    PerturbedCopy,
    blanked,
    column_of,
    predict_copies,
    rows_per_copy,
    with_value,
)
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study

BUDGET, LEAST_ROWS, MOST_ROWS = 2_000, 20, 100
PILOT_FEATURES = 20  # of one dtype: if the model raises for all of them, the rest are not tried


class FaultyInput(NamedTuple):
    kind: str  # of scenario
    feature: str


@memoize
def single_input_failures(study: Study) -> dict[FaultyInput, ModelFailure | None]:
    """Return the failure, or None, for each input that was tried."""
    wanted = rows_per_copy(BUDGET, len(study.features), LEAST_ROWS, MOST_ROWS)
    rows = study.test.sample(affordable(study, wanted, 2 * len(study.features)))
    changed = {FaultyInput("missing", name): blanked(column_of(rows, name)) for name in study.features}
    for name, domain in feature_domains(study).items():
        if isinstance(domain, CategoricalDomain) and domain.unseen is not None:
            changed[FaultyInput("unseen", name)] = with_value(column_of(rows, name), domain.unseen)
    return try_separately(
        study, rows, changed, None, lambda each: each.kind == "unseen" or each.feature in ever_blank(study)
    )


def tolerated(study: Study, kind: str, names: list[str]) -> list[str]:
    """Return those of the features in which the model accepts this kind of input."""
    return [name for name in names if single_input_failures(study).get(FaultyInput(kind, name), ModelFailure()) is None]


def try_separately(
    study: Study,
    rows: Rows,
    changed: Mapping[FaultyInput, Column],
    at: np.ndarray | None,
    always_try: Callable[[FaultyInput], bool] = lambda _: False,
) -> dict[FaultyInput, ModelFailure | None]:
    """Score each changed column on its own, and return its failure or None.

    Every exception costs a model call, and a model that rejects a blank in one number usually does so in all. So a
    pilot sample of each dtype goes first. If all of it raises, only the `always_try` inputs follow.
    """

    def send(inputs: list[FaultyInput]) -> dict[FaultyInput, ModelFailure | None]:
        results = predict_copies(study, rows, [PerturbedCopy({each.feature: changed[each]}, at) for each in inputs])
        return {each: got if isinstance(got, ModelFailure) else None for each, got in zip(inputs, results, strict=True)}

    by_type = defaultdict(list)
    for each in changed:
        by_type[each.kind, column_of(rows, each.feature).dtype.kind].append(each)
    pilots = [inputs[:: ceil(len(inputs) / PILOT_FEATURES)] for inputs in by_type.values()]
    found, following = send([each for pilot in pilots for each in pilot]), list[FaultyInput]()
    for inputs, pilot in zip(by_type.values(), pilots, strict=True):
        all_raise = all((failure := found[each]) and failure.error for each in pilot)
        following += [each for each in inputs if each not in found and (not all_raise or always_try(each))]
    return found | send(following)


@memoize
def ever_blank(study: Study) -> set[str]:
    """Return the features with a blank in any dataset, including rows excluded for having no prediction."""
    features = study.features

    def count(rows: Rows) -> np.ndarray:
        return np.array([name in rows.frame and rows.frame[name].hasnans for name in features], int)

    counts = np.sum([dataset.as_read.fold(count) for dataset in study.sets.values()], axis=0)
    return {name for name, parts in zip(features, counts, strict=True) if parts}

"""Permutation importance: how much worse the model does when a feature's values are shuffled among the cases."""

from typing import NamedTuple

import numpy as np

from auditor import wording
from auditor.analyses import needs
from auditor.analyses.explanations.second_look import second_look
from auditor.analyses.measures import interval
from auditor.analyses.registry import Evidence, analysis
from auditor.probes.effects import means, movement, worse
from auditor.probes.influence import first_look
from auditor.record.sections.explanations import Importance, Reliance
from auditor.stats.attribution import agreement
from auditor.stats.cases import Cases
from auditor.stats.estimates import Estimates
from auditor.stats.sums import Sums
from auditor.study.once import once
from auditor.study.rows import WHOLE, Rows, Split
from auditor.study.study import Study

HALVES = Split(2, lambda rows: rows.folds(2))


class Losses(NamedTuple):
    mean: Estimates
    by_shuffle: np.ndarray


@analysis("Permutation importance")
def importance(study: Study) -> Evidence[Importance]:
    needs.model(study)
    return Evidence(measured(study))


@once
def measured(study: Study) -> Importance:
    first, second = first_look(study), second_look(study)
    shuffles: dict[tuple[str, ...], tuple[Rows, list[Cases]]] = {
        (name,): (first.rows, [cases]) for name, cases in first.shuffled.items()
    }
    shuffles |= {names: (second.rows, own) for names, own in second.shuffled.items()}
    losses = {names: _losses(study, rows, own) for names, (rows, own) in shuffles.items()}
    found = [_reliance(study, names, *shuffles[names], losses[names].mean) for names in shuffles]
    found.sort(key=lambda each: (-(each.loss.value or 0), -(each.moved or 0)))
    features = [each for each in found if not each.members]

    leading = [(each.name,) for each in features if (each.name,) in second.shuffled]
    steadiness = {}
    if len(leading) > 1:
        draws = np.column_stack([losses[names].mean.draws[1:, 0] for names in leading])
        halves = np.array([_by_half(study, second.rows, second.shuffled[names]) for names in leading])
        steadiness = {
            "stays_first": np.mean(draws.argmax(axis=1) == 0)
            if leading[0] == (features[0].name,) and np.isfinite(draws).all()
            else None,
            "across_seeds": agreement(*np.array([losses[names].by_shuffle[:2] for names in leading]).T),
            "across_samples": agreement(*halves.T),
        }
    return Importance(
        features=features,
        together=[each for each in found if each.members],
        metric=study.headline.name if study.headline else None,
        unmeasured=[name for name in study.features if name not in first.shuffled],
        **steadiness,
    )


def _reliance(study: Study, names: tuple[str, ...], rows: Rows, own: list[Cases], loss: Estimates) -> Reliance:
    moved = np.average(movement(study, rows.cases, own[0]), weights=rows.cases.weights)
    members = list(names) if len(names) > 1 else []
    return Reliance(name=wording.listed(names, 3), loss=interval(loss), moved=moved, rows=len(rows), members=members)


@once
def _unshuffled(rows: Rows, study: Study, by: Split) -> Sums:
    return rows.tally(filter(None, [study.headline]), by)


def _draws(study: Study, rows: Rows, cases: Cases, by: Split) -> np.ndarray:
    """The loss in each replicate and group."""
    metric = needs.headline(study)
    after = rows.tally([metric], by, lambda _: cases)
    return worse(metric) * (metric(after) - metric(_unshuffled(rows, study, by)))


def _losses(study: Study, rows: Rows, own: list[Cases]) -> Losses:
    if study.headline is None:
        moved = np.column_stack([movement(study, rows.cases, cases) for cases in own])
        return Losses(means(rows, moved.mean(axis=1, keepdims=True)), rows.cases.weights @ moved)
    draws = np.column_stack([_draws(study, rows, cases, WHOLE) for cases in own])
    return Losses(_unshuffled(rows, study, WHOLE).estimate(draws.mean(axis=1, keepdims=True)), draws[0])


def _by_half(study: Study, rows: Rows, own: list[Cases]) -> np.ndarray:
    if study.headline is None:
        return np.bincount(HALVES.codes(rows), rows.cases.weights * movement(study, rows.cases, own[0]), 2)
    return _draws(study, rows, own[0], HALVES)[0]

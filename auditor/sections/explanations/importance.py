"""Permutation importance: how much worse the model does when a feature's values are shuffled among the cases."""

from collections.abc import Iterator

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, analysis
from auditor.probes.effects import losses
from auditor.probes.influence import first_look
from auditor.probes.outputs import mean_movement
from auditor.sections.explanations.results import Importance, Reliance
from auditor.sections.explanations.second_look import Shuffles, second_look
from auditor.stats.attribution import agreement
from auditor.study.memoize import memoize
from auditor.study.rows import Rows, Split
from auditor.study.study import Study

TIED = 1e-9  # of the largest loss; the last digits of a sum must not decide the order
HALVES = Split(2, lambda rows: rows.folds(2))

Losses = dict[tuple[str, ...], np.ndarray]  # by replicate and shuffle


@analysis("explanations.importance", "Permutation importance")
def importance(study: Study) -> Evidence[Importance]:
    needs.model(study)
    return Evidence(measured(study))


@memoize
def measured(study: Study) -> Importance:
    first, second = first_look(study), second_look(study)
    rough: Shuffles = {(name,): [cases] for name, cases in first.shuffled.items() if (name,) not in second.shuffled}
    closer = _losses(study, second.rows, second.shuffled)
    found = [
        *_reliances(study, first.rows, rough, _losses(study, first.rows, rough)),
        *_reliances(study, second.rows, second.shuffled, closer),
    ]
    tie = TIED * (max((abs(each.loss.value or 0) for each in found), default=0) or 1)
    found.sort(key=lambda each: (-round((each.loss.value or 0) / tie), -(each.moved or 0)))
    features = [each for each in found if not each.members]
    return Importance(
        features=features,
        together=[each for each in found if each.members],
        metric=study.headline.name if study.headline else None,
        unmeasured=[name for name in study.features if name not in first.shuffled],
        **_steadiness(study, [(each.name,) for each in features], closer),
    )


def _steadiness(study: Study, ranking: list[tuple[str]], closer: Losses) -> dict[str, float | None]:
    """How well the order of the leading features holds across replicates, shuffles and halves of the sample."""
    rows, _, shuffles = second_look(study)
    if len(leading := [names for names in ranking if names in shuffles]) < 2:
        return {}
    draws = np.column_stack([closer[names][1:].mean(axis=1) for names in leading])
    halves = losses(study, rows, [shuffles[names][0] for names in leading], study.headline, HALVES)[0]
    can_tell = leading[0] == ranking[0] and np.isfinite(draws).all()
    return {
        "stays_first": np.mean(draws.argmax(axis=1) == 0) if can_tell else None,
        "across_seeds": agreement(*np.array([closer[names][0, :2] for names in leading]).T),
        "across_samples": agreement(*halves.T),
    }


def _losses(study: Study, rows: Rows, shuffles: Shuffles) -> Losses:
    if not shuffles:
        return {}
    draws = losses(study, rows, [cases for own in shuffles.values() for cases in own], study.headline)[:, :, 0]
    return dict(zip(shuffles, np.split(draws, len(shuffles), axis=1), strict=True))


def _reliances(study: Study, rows: Rows, shuffles: Shuffles, draws: Losses) -> Iterator[Reliance]:
    whole = rows.tally([])
    for names, own in shuffles.items():
        yield Reliance(
            name=wording.listed(names, 3),
            loss=interval(whole.estimate(draws[names].mean(axis=1, keepdims=True))),
            moved=mean_movement(study, rows.cases, own[0]),
            rows=len(rows),
            members=list(names) if len(names) > 1 else [],
        )

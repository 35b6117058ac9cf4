"""The scenario in which subjects change what they can, to get another decision."""

import numpy as np

from auditor.probes.flipping import smallest_flips
from auditor.probes.perturbing import Changes, chance, column_of, mixed
from auditor.sections.stress.plan import Plan
from auditor.sections.stress.populations import members
from auditor.study.rows import Rows
from auditor.study.study import Study

MANIPULATORS = 0.25  # the share of the subjects who try, in the built-in scenario


def manipulators(study: Study, rows: Rows, plan: Plan) -> np.ndarray:
    """Marks those who try to change their decision."""
    tries = members(study, rows, plan.scenario.group)
    if study.traits.has_positive_class:
        tries &= rows.cases.predicted == (study.card.stress.subjects_want == "negative")
    return tries if plan.declared else tries & (chance(study, rows.key, "manipulation") < MANIPULATORS)


def manipulated(study: Study, rows: Rows, plan: Plan) -> tuple[Changes, np.ndarray]:
    """The changes that subjects make, and the effort that each takes."""
    tries, effort = manipulators(study, rows, plan), np.full(len(rows), np.inf)
    if not tries.any():
        return {}, effort
    flips = smallest_flips(study, rows.take(tries), plan.scenario.features)
    effort[tries], place = flips.effort, (np.cumsum(tries) - 1).clip(min=0)
    changes = {name: mixed(column_of(rows, name), values.take(place), tries) for name, values in flips.changes.items()}
    return changes, effort

"""Shuffles the few features that matter again, on more rows. Importance and interactions share the predictions."""

from typing import NamedTuple

import numpy as np

from auditor.probes.copies import Copy, rows_within, whole_answers
from auditor.probes.influence import correlated_sets, first_look
from auditor.probes.perturbing import donors, shuffled
from auditor.stats.cases import Cases
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study

MOST_FEATURES, MOST_SETS = 10, 4
BUDGET, LEAST_ROWS, MOST_ROWS = 40_000, 1_000, 5_000
LEAST_SHUFFLES, MOST_SHUFFLES = 2, 10

Shuffles = dict[tuple[str, ...], list[Cases]]  # for single features and correlated sets, from each shuffle


class SecondLook(NamedTuple):
    rows: Rows
    drawn: list[np.ndarray]  # the donors of each shuffle, the same for every feature
    shuffled: Shuffles


@memoize
def second_look(study: Study) -> SecondLook:
    used = [name for name, moved in first_look(study).moved.items() if moved > 0]
    together = [tuple(names) for names in correlated_sets(study) if len(names) > 1][:MOST_SETS]
    sets = [*((name,) for name in used[:MOST_FEATURES]), *together]
    rows = study.test.enriched_sample(rows_within(BUDGET, LEAST_SHUFFLES * len(sets), LEAST_ROWS, MOST_ROWS))
    shuffles = rows_within(BUDGET, len(rows) * len(sets), LEAST_SHUFFLES, MOST_SHUFFLES)
    drawn = [donors(rows, study.rng(f"shuffle {index}")) for index in range(shuffles)]
    copies = {names: [Copy(shuffled(rows, names, each)) for each in drawn] for names in sets}
    return SecondLook(rows, drawn, whole_answers(study, rows, copies))

"""The smallest change that would flip a case's decision, in words."""

import numpy as np

from auditor.probes.copies import Copy, predict
from auditor.probes.flipping import changeable, smallest_flips
from auditor.probes.outputs import decides, outputs
from auditor.probes.perturbing import column_of, differs
from auditor.sections.explanations.naming import decision_of, text_of
from auditor.sections.explanations.results import Counterfactual, Edit
from auditor.stats.cases import Cases
from auditor.study.rows import Rows
from auditor.study.study import Study

MOST_CHANGEABLE = 30


def counterfactuals(study: Study, subjects: Rows) -> list[Counterfactual | None]:
    """Each is scored once more as it will be printed, and kept only if that flips the decision."""
    found: list[Counterfactual | None] = [None] * len(subjects)
    if not (decides(study) and (names := changeable(study)[:MOST_CHANGEABLE])):
        return found
    changes = smallest_flips(study, subjects, names).changes
    (after,) = predict(study, subjects, [Copy(changes)])
    if not isinstance(after, Cases):
        return found
    changed = {name: differs(column_of(subjects, name), values) for name, values in changes.items()}
    columns = outputs(study, subjects.cases).argmax(axis=1)
    for index in np.flatnonzero(after.predicted != subjects.cases.predicted).tolist():
        edits = [
            Edit(name=name, old=text_of(column_of(subjects, name)[index]), new=text_of(changes[name][index]))
            for name in names
            if changed[name][index]
        ]
        output = outputs(study, after)[index, columns[index]]
        found[index] = Counterfactual(edits=edits, output=output, decision=str(decision_of(study, after, index)))
    return found

"""How far the output goes against the direction that the card expects of a feature."""

import numpy as np

from auditor.probes.domains import Quantity, domains
from auditor.probes.outputs import spread_of
from auditor.sections.explanations.grids import is_ordered
from auditor.sections.explanations.results import Expectation
from auditor.study.rows import Rows
from auditor.study.study import Study

SOME = 0.05  # of the cases


def expectation(study: Study, rows: Rows, name: str, grid: list, curves: np.ndarray | None) -> Expectation:
    direction, reason = study.card.explanations.monotonic[name], None
    if name not in study.features:
        reason = "It is no feature of the model."
    elif study.traits.has_output_per_class:
        reason = "With several classes, the output has no one direction."
    elif not is_ordered(study, name):
        reason = "Its values have no order."
    if reason or curves is None:
        return Expectation(
            name=name, direction=direction, reason=reason or "It does not vary, or the model fails along it."
        )
    rising = curves[:, :, 0] * (1 if direction == "increasing" else -1) / spread_of(study, rows.cases)
    mean = np.average(rising, axis=0, weights=rows.facts.weights)
    fall, own_falls = (np.maximum.accumulate(each, axis=-1) - each for each in (mean, rising))
    end = int(fall.argmax())
    is_number = end > 0 and isinstance(domains(study)[name], Quantity)
    return Expectation(
        name=name,
        direction=direction,
        reversal=fall[end],
        between=(grid[int(mean[:end].argmax())], grid[end]) if is_number else None,
        reversal_in_some=np.quantile(own_falls.max(axis=1), 1 - SOME),
    )

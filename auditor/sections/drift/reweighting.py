"""What one period would show if its predictions were distributed like another's.

Each band of the model's output keeps the outcomes that it had, and takes the other period's share of the cases.
That calibrates the output band by band, and assumes only that like predictions still have like outcomes.
"""

from collections.abc import Sequence

import numpy as np

from auditor.analysis.views import without_predictions
from auditor.probes.expectation import bands_of
from auditor.sections.drift.periods import Periods
from auditor.stats.cases import Cases
from auditor.stats.metric import ROWS, Metric
from auditor.stats.sums import Sums
from auditor.study.rows import Rows, Split
from auditor.study.study import Study


def _cells(study: Study) -> Split:
    """Bands of the output, cut again by decision, so that the share of each decision carries over exactly."""
    size, band = bands_of(study)
    decisions = len(study.task.classes) if study.test.example.cases.has("predicted") else 0

    def codes(rows: Rows) -> np.ndarray:
        chosen = np.nan_to_num(rows.cases.predicted).astype(np.intp) if decisions else 0
        return band(rows.cases) + size * chosen

    return Split(size * max(decisions, 1), codes)


def reweight_by_score(study: Study, known: Periods, like: Periods, metrics: Sequence[Metric]) -> tuple[Sums, float]:
    """The reweighted sums of `known`, and the share of `like` in cells where `known` has no case."""
    cells = _cells(study)
    have, want = (each.tally([ROWS], cells, without_predictions)[ROWS][0] for each in (known, like))
    factor = np.where(have > 0, want / want.sum() * have.sum() / have, 0).clip(min=1e-9)

    def reweighted(rows: Rows) -> Cases:
        return rows.cases.replace(weight=rows.cases.weights * factor[cells.codes(rows)])

    return known.tally(metrics, view=reweighted), float(want[have == 0].sum() / want.sum())

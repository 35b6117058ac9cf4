"""Whether the model gives the same answer twice."""

import numpy as np

from auditor.analyses import needs
from auditor.analyses.registry import Evidence, analysis, check
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.sections.design import Repeatability
from auditor.stats.cases import Cases
from auditor.study.study import Study

ROWS = 500
NOISE = 1e-5  # single precision, summed in another order


@analysis("The same rows, scored again")
def repeatability(study: Study) -> Evidence[Repeatability]:
    needs.model(study)
    rows = study.test.sample(ROWS)
    # A ranker or a forecaster may fairly read a row's neighbours; any other model gets only half of them.
    alone = study.task.name in ("ranking", "forecast")
    rows = rows if alone else rows.take(np.arange(0, len(rows), 2))
    audited = _outputs(rows.cases)
    first, second = (_outputs(study.predict(rows.facts, rows.frame)) for _ in range(2))
    is_number = not (rows.cases.has("probability") or (study.task.classes and rows.cases.score is None))
    scale = (max(np.std(audited), NOISE * np.abs(audited).max()) if is_number else 1.0) or 1.0
    calls, batches = (
        np.nan_to_num(np.abs(first - other) / scale, nan=1).max(axis=1)
        for other in (second, first if alone else audited)
    )
    counts = {"between_calls": (calls > NOISE).sum(), "between_batches": (batches > NOISE).sum()}
    largest = max(calls.max(), batches.max()) if any(counts.values()) else 0
    return Evidence(Repeatability(rows=len(rows), largest=largest, **counts))


def _outputs(cases: Cases) -> np.ndarray:
    finest = next(each for each in (cases.probability, cases.score, cases.predicted) if each is not None)
    return finest.reshape(len(cases), -1)


@check("not-deterministic", "Does a row always get the same prediction?", reads=repeatability, limit=0.001)
def not_deterministic(found: Repeatability, record: Record, limit: float) -> list[Finding]:
    """Scores a sample of test rows twice more, and compares both with each other and with the run on the whole table.

    The finding is medium when a prediction moves by more than the limit: a probability, or a share of the spread of
    the predictions. A smaller move, beyond the noise of arithmetic, is low.
    """
    if not (found.between_calls or found.between_batches):
        return []
    if found.between_calls:
        title, when = "The model gives different predictions for the same rows", "from one call to the next"
        advice = "Fix its random seed, or switch off dropout and sampling when it predicts. Then audit again."
    else:
        title, when = "A prediction depends on the other rows in the call", "when fewer rows were scored with them"
        advice = "Look for scaling, ranking or encoding that is fitted at each call, and fit it once, in training."
    return [
        Finding(
            severity="medium" if (found.largest or 0) > limit else "low",
            title=title,
            message=f"{found.between_calls or found.between_batches:,} of {found.rows:,} predictions changed {when}. "
            "The results describe one run, and a decision cannot be reproduced afterwards.",
            advice=advice,
        )
    ]

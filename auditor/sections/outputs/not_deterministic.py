"""Whether the model gives a row the same prediction twice, and in another batch."""

import numpy as np

from auditor.analysis import needs
from auditor.analysis.registry import Evidence, analysis, check
from auditor.probes.budget import affordable
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.outputs.results import Repeatability
from auditor.sections.outputs.thresholds import REPEAT_LIMIT, REPEAT_NOISE
from auditor.stats.cases import Cases
from auditor.study.study import Study

RESCORED_ROWS = 500


@analysis("design.repeatability", "The same rows, scored again")
def repeatability(study: Study) -> Evidence[Repeatability]:
    needs.model(study)
    rows = study.test.sample(affordable(study, RESCORED_ROWS, 1))
    # A ranker or a forecaster may legitimately read a row's neighbours; any other model gets only half of them.
    reads_neighbours = not study.traits.has_exchangeable_rows
    rows = rows if reads_neighbours else rows.take(np.arange(0, len(rows), 2))
    audited = _outputs(rows.cases)
    first, second = (_outputs(study.predict(rows.facts, rows.frame)) for _ in range(2))
    calls, batches = (
        np.nan_to_num(np.abs(first - other) / _scale(study, rows.cases), nan=1).max(axis=1)
        for other in (second, first if reads_neighbours else audited)
    )
    largest = max(calls.max(), batches.max())
    part = Repeatability(
        rows=len(rows),
        between_calls=(calls > REPEAT_NOISE).sum(),
        between_batches=(batches > REPEAT_NOISE).sum(),
        largest=largest if largest > REPEAT_NOISE else 0,
    )
    return Evidence(part)


def _scale(study: Study, cases: Cases) -> float:
    """Return the unit of differences: 1 for probabilities and labels, and otherwise the spread of the output."""
    if cases.has("probability") or (study.traits.has_classes and not cases.has("score")):
        return 1.0
    outputs = _outputs(cases)
    return max(np.std(outputs), REPEAT_NOISE * np.abs(outputs).max()) or 1.0


def _outputs(cases: Cases) -> np.ndarray:
    """Return the most detailed output as a matrix with a row per case."""
    output = next(each for each in map(cases.get, ("probability", "score", "predicted")) if each is not None)
    return output.reshape(len(cases), -1)


@check("not-deterministic", "Does a row always get the same prediction?", reads=repeatability, limit=REPEAT_LIMIT)
def not_deterministic(found: Repeatability, record: Record, limit: float) -> list[Finding]:
    """Scores a sample of test rows twice more, and compares both with each other and with the run on the whole table.

    The finding is medium when a prediction moves by more than the limit: a probability, or a share of the spread of
    the predictions. A smaller move, beyond the noise of arithmetic, is low.
    """
    if not (found.between_calls or found.between_batches):
        return []
    if found.between_calls:
        title, when = "The model gives different predictions for the same rows", "from one call to the next"
        advice = "Ask the developers to fix its seed, or to switch off dropout and sampling. Then audit again."
    else:
        title, when = "A prediction depends on the other rows in the call", "when fewer rows were scored with them"
        advice = "Ask the developers whether scaling, ranking or encoding is fitted at each call, and not in training."
    return [
        Finding(
            severity="low" if found.largest is not None and found.largest <= limit else "medium",
            title=title,
            message=f"{found.between_calls or found.between_batches:,} of {found.rows:,} predictions changed {when}. "
            "The results describe one run, and a decision cannot be reproduced afterwards.",
            advice=advice,
        )
    ]

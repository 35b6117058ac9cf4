"""Why a row is left out of the measures. Every such row is counted, under the first reason that applies."""

from enum import IntEnum

import numpy as np

from auditor.card.schema import Card
from auditor.inputs.table import Table
from auditor.stats.cases import Cases
from auditor.tasks.labels import Labels

ARMS = {"control": "0", "holdout": "0", "treated": "1", "treatment": "1"}
LETTER_CASES = (str.lower, str.title, str.upper)
TREATMENT = Labels(["0", "1"], "a treatment", {case(word): arm for word, arm in ARMS.items() for case in LETTER_CASES})


class Exclusion(IntEnum):
    NONE = 0
    NO_WEIGHT = 1
    NOT_RIPE = 2
    NO_OUTCOME = 3
    NO_PREDICTION = 4
    TREATED = 5


REASONS = {
    Exclusion.NO_WEIGHT: "The weight is zero",
    Exclusion.NOT_RIPE: "Too recent for the outcome to be known",
    Exclusion.NO_OUTCOME: "The outcome is blank",
    Exclusion.NO_PREDICTION: "The prediction is blank",
    Exclusion.TREATED: "Given the treatment, which may have changed the outcome",
}


def exclusions(
    card: Card, table: Table, facts: Cases, time: np.ndarray | None, lacks_prediction: np.ndarray | None
) -> np.ndarray:
    """Return each row's first applicable reason to be left out of the metrics; 0 for a row that is kept."""
    applies: dict[Exclusion, np.ndarray] = {}
    if facts.weight is not None:
        applies[Exclusion.NO_WEIGHT] = facts.weight == 0
    if facts.actual is not None:
        horizon, as_of = card.validation.horizon_days, card.validation.as_of
        if horizon and as_of and time is not None and time.dtype.kind == "M":
            applies[Exclusion.NOT_RIPE] = (np.datetime64(as_of) - time) / np.timedelta64(1, "D") + 1 <= horizon
        applies[Exclusion.NO_OUTCOME] = np.isnan(facts.actual)
    if lacks_prediction is not None:
        applies[Exclusion.NO_PREDICTION] = lacks_prediction
    if (column := card.decision.treatment) and column in table.frame and facts.actual is not None:
        applies[Exclusion.TREATED] = TREATMENT.read(table, column) != 0
    if not applies:
        return np.zeros(len(facts), np.int8)
    return np.select(list(applies.values()), list(applies), Exclusion.NONE).astype(np.int8)

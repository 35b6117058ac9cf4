"""Turns a table or a partition into rows that can be measured, and marks those that are excluded."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from enum import IntEnum
from typing import Self

import numpy as np

from auditor.card.schema import Card
from auditor.inputs.table import SourceTable
from auditor.inputs.values import as_times
from auditor.stats.cases import Cases
from auditor.study.predictor import Predictor, unpredicted
from auditor.study.rows import NO_FOLD, Rows
from auditor.tasks import columns
from auditor.tasks.labels import Labels


@dataclass(frozen=True)
class Preparation:
    """How to read a set. It is decided once, so that all partitions are read alike."""

    predictor: Predictor
    has_outcomes: bool
    has_predictions: bool
    scores_on_load: bool  # which lets the rows on which a model returns NaN be excluded, like blank predictions
    fold_of: Callable[[Rows], np.ndarray] | None = None  # in a cross-validated study
    needs_fold: bool = False  # whether a row in no fold is left out, as it is of the test set
    texts: tuple[str, ...] = ()  # the columns of free text

    @classmethod
    def of(cls, predictor: Predictor, table: SourceTable, scores_on_load: bool) -> Self:
        return cls(predictor, predictor.task.has_outcomes(table), predictor.has_inputs_in(table), scores_on_load)

    def rows(self, table: SourceTable) -> Rows:
        """Return every row, with the excluded ones marked."""
        task = self.predictor.task
        table, named = task.with_breakdowns(table), task.columns
        frame = table.frame
        facts = task.facts(table).replace(weight=columns.weights(table, named.weight))
        if facts.has("censoring_weight"):
            facts = facts.replace(weight=facts.weights * facts.censoring_weights)
        if not self.has_outcomes:
            facts = facts.replace(actual=None)
        entity = columns.hash_identifiers(frame[named.entity]) if named.entity in frame else None
        unit = columns.first_filled(task.units(table, entity), table.derived["key"])
        time = self._times(table)
        exclusion = exclusions(task.card, table, facts, time, self._lacks_prediction(facts, table))
        rows = Rows(table, facts, unit, entity, time, exclusion)
        return self._in_folds(rows, self.fold_of(rows)) if self.fold_of else rows

    def _in_folds(self, rows: Rows, fold: np.ndarray) -> Rows:
        rows = replace(rows, outcomes=rows.outcomes.with_extra(fold=fold))
        if not self.needs_fold:
            return rows
        is_predicted, is_unanswered = (rows.exclusion == each for each in (0, ExclusionReason.NO_PREDICTION))
        if self.predictor.model is None:
            problem = "the fold is blank, so the prediction is not known to be out-of-fold. Fill it in."
            columns.refuse(rows.table, str(self.predictor.task.columns.fold), is_predicted & (fold == NO_FOLD), problem)
        only_fitted = (fold == NO_FOLD) & (is_predicted | is_unanswered)
        return replace(
            rows, exclusion=np.where(only_fitted, ExclusionReason.ONLY_FITTED, rows.exclusion).astype(np.int8)
        )

    def _times(self, table: SourceTable) -> np.ndarray | None:
        named, validation = self.predictor.task.columns, self.predictor.task.card.validation
        if named.time is None or named.time not in table.frame:
            return None
        dated_until = (validation.as_of or date.max) if validation.horizon_days else None
        return as_times(table, named.time, named.time_format, dated_until=dated_until).to_numpy()

    def _lacks_prediction(self, facts: Cases, table: SourceTable) -> np.ndarray | None:
        predictor = self.predictor
        if not self.has_predictions or predictor.model or predictor.task.may_lack_predictions:
            return None
        return unpredicted(predictor.from_columns(facts, table))

    def score(self, facts: Cases, table: SourceTable) -> Cases:
        allow_nan = self.scores_on_load and not self.predictor.task.may_lack_predictions
        return self.predictor(facts, table, allow_nan) if self.has_predictions else facts


ARMS = {"control": "0", "holdout": "0", "treated": "1", "treatment": "1"}
LETTER_CASES = (str.lower, str.title, str.upper)
TREATMENT = Labels(["0", "1"], "a treatment", {case(word): arm for word, arm in ARMS.items() for case in LETTER_CASES})


class ExclusionReason(IntEnum):
    NONE = 0
    NO_WEIGHT = 1
    IMMATURE = 2
    NO_OUTCOME = 3
    NO_PREDICTION = 4
    TREATED = 5
    ONLY_FITTED = 6


REASONS = {
    ExclusionReason.NO_WEIGHT: "The weight is zero",
    ExclusionReason.IMMATURE: "Too recent for the outcome to be known",
    ExclusionReason.NO_OUTCOME: "The outcome is blank",
    ExclusionReason.NO_PREDICTION: "The prediction is blank",
    ExclusionReason.TREATED: "Given the treatment, which may have changed the outcome",
    ExclusionReason.ONLY_FITTED: "In no fold, and so never held out",
}


def exclusions(
    card: Card, table: SourceTable, facts: Cases, time: np.ndarray | None, lacks_prediction: np.ndarray | None
) -> np.ndarray:
    """Return each row's first applicable reason to be left out of the metrics; 0 for a row that is kept."""
    applies: dict[ExclusionReason, np.ndarray] = {}
    if facts.weight is not None:
        applies[ExclusionReason.NO_WEIGHT] = facts.weight == 0
    if facts.has("actual"):
        horizon, as_of = card.validation.horizon_days, card.validation.as_of
        if horizon and as_of and time is not None and time.dtype.kind == "M":
            applies[ExclusionReason.IMMATURE] = (np.datetime64(as_of) - time) / np.timedelta64(1, "D") + 1 <= horizon
        applies[ExclusionReason.NO_OUTCOME] = np.isnan(facts.actual)
    if lacks_prediction is not None:
        applies[ExclusionReason.NO_PREDICTION] = lacks_prediction
    if (column := card.decision.treatment) and column in table.frame and facts.has("actual"):
        applies[ExclusionReason.TREATED] = TREATMENT.read(table, column) != 0
    if not applies:
        return np.zeros(len(facts), np.int8)
    return np.select(list(applies.values()), list(applies), ExclusionReason.NONE).astype(np.int8)

"""Binary classification."""

from typing import ClassVar

import numpy as np
import pandas as pd

from auditor.card.data import SET_NAMES, Predictions
from auditor.card.read import CardFile
from auditor.errors import InputError, ModelError, nearest
from auditor.inputs.models import Model
from auditor.inputs.models.model import are_probabilities
from auditor.inputs.table import SourceTable
from auditor.inputs.values import quoted
from auditor.stats.cases import Cases
from auditor.stats.metrics import binary
from auditor.tasks import columns
from auditor.tasks.base import BuiltInBaseline, OutputSpec, PredictionSource, Sets
from auditor.tasks.classification import Classification
from auditor.tasks.classifier_outputs import ClassifierProbe, positive_score
from auditor.tasks.labels import Labels, are_among, as_classes, distinct, normalise_label
from auditor.tasks.traits import TaskName

ASSUMED_THRESHOLD = 0.5


class Binary(Classification):
    name: ClassVar[TaskName] = "binary"
    headlines = ("roc_auc", "balanced_accuracy")
    key_metrics: tuple[str, ...] = ("roc_auc", "recall", "fpr", "precision", "observed_expected", "selection_rate")

    def __init__(self, card_file: CardFile, sets: Sets, model: Model | None) -> None:
        super().__init__(card_file, sets, model)
        subject, test = PredictionSource(card_file, model), sets["test"].sample
        probe = self.probe(subject, sets)
        self.labels = self._find_labels(test, probe)
        self.classes = self.labels.classes
        self.refuse_erased_class(test)
        self.output = self._describe_with_probe(subject, probe)
        kind, self.threshold = self.output.kind, self.card.decision.threshold
        if self.threshold is None:
            is_undecided = model is None and kind == "probability" and not self.columns.prediction
            self.threshold = ASSUMED_THRESHOLD if is_undecided else self.output.threshold
            self.threshold_assumed = self.threshold is not None and not self.output.has_own_rule
        self._check_settings(kind)
        if kind == "label":
            self.threshold = None
        self.metrics = binary.METRICS
        if kind == "probability" and self.threshold is not None and 0 < self.threshold < 1:
            self.metrics += (binary.net_benefit_at(self.threshold),)

    def _check_settings(self, kind: str) -> None:
        problem, problems = self.card_file.problem, []
        if kind == "probability" and self.threshold is not None and not 0 <= self.threshold <= 1:
            remedy = "the threshold applies to the probability, so write it between 0 and 1."
            problems.append(problem(("decision", "threshold"), remedy))
        if self.columns.score_direction == "lower" and kind != "score" and not self.columns.score:
            remedy = "this applies to a `score` only. If the probability is that of the other class, change `positive`."
            problems.append(problem(("columns", "score_direction"), remedy))
        if problems:
            raise InputError(*problems)

    def _find_labels(self, test: SourceTable, probe: ClassifierProbe | None) -> Labels:
        """Return the negative and the positive class, as the data spells them."""
        spellings, seen = self.columns.labels, self.labels_of(self.history)
        if stated := self.stated_classes(probe, seen):
            known, known_to = stated
            if not are_among(seen, known):  # refused here, or the positive class would be blamed
                Labels(known, known_to, spellings).read(self.history, self.columns.target)
        else:
            known, known_to = seen, self.history.name
            for more in (self.labels_of(test), self.labels_of(test, self.columns.prediction or "")):
                known = known if len(known) > 1 else distinct([*known, *more])
        if len(known) > 2:
            raise self._column_error(
                "target",
                f"{known_to} has {len(known)} classes, {quoted(known)}. Set `task: multiclass`, or say under "
                "`columns.labels` which of two classes each one means.",
            )
        as_in_data = {normalise_label(label): label for label in seen}
        known = [as_in_data.get(normalise_label(label), label) for label in known]
        positive = self._positive_among(known, known_to)
        negative = next((label for label in known if label != positive), "0" if positive == "1" else f"not {positive}")
        return Labels([negative, positive], known_to, spellings)

    def _positive_among(self, known: list[str], known_to: str) -> str:
        by_meaning, stated = {normalise_label(label): label for label in known}, self.columns.positive
        if stated is None:
            if set(by_meaning) <= {"0", "1"}:
                return by_meaning.get("1", "1")
            raise self._column_error("positive", f"say which of {quoted(known)} the model looks for, as `positive: …`.")
        (stated,) = as_classes([stated], known, self.columns.labels)
        if normalise_label(stated) not in by_meaning and len(known) == 2:
            remedy = "If the data spells a class differently, say what it means under `columns.labels`."
            raise self._column_error(
                "positive", f"'{stated}' is no class of {known_to}. {nearest(stated, known)} {remedy}"
            )
        return by_meaning.get(normalise_label(stated), stated)

    def _column_error(self, key: str, message: str) -> InputError:
        return InputError(self.card_file.problem(("columns", key), message))

    def facts(self, table: SourceTable) -> Cases:
        facts, value = super().facts(table), self.card.decision.value
        if value is None or not facts.has("actual"):
            return facts
        if not columns.has_amounts(table, [value.tp, value.fp, value.fn, value.tn]):
            return facts
        tp, fn = (columns.amounts(table, amount, facts.actual == 1) for amount in (value.tp, value.fn))
        fp, tn = (columns.amounts(table, amount, facts.actual == 0) for amount in (value.fp, value.tn))
        return facts.with_extra(if_flagged=np.where(facts.actual, tp, fp), if_passed=np.where(facts.actual, fn, tn))

    def from_columns(self, facts: Cases, table: SourceTable, stored: Predictions) -> Cases:
        if stored.prediction:
            facts = facts.replace(predicted=self.stored_labels(table, stored.prediction))
        if layout := self.layout(stored):
            score = layout.read(table)[:, 1]
            return facts.replace(probability=score if stored.probability else None, score=score)
        if stored.probability:
            probability = self._stored_probability(table, stored.probability)
            return facts.replace(probability=probability, score=probability)
        if stored.score:
            return facts.replace(score=_oriented(columns.finite_numbers(table, stored.score), stored))
        return facts

    def _stored_probability(self, table: SourceTable, named: str | dict[str, str]) -> np.ndarray:
        if isinstance(named, str):
            return columns.probabilities(table, named)
        for label, column in zip(as_classes(named, self.classes, self.columns.labels), named.values(), strict=True):
            if are_among([label], self.classes[1:]):
                return columns.probabilities(table, column)
        raise self._column_error("probability", f"name the column for the positive class, '{self.classes[1]}'.")

    def from_model(self, facts: Cases, frame: pd.DataFrame, model: Model, output: OutputSpec) -> Cases:
        values = model.predict(frame)
        if output.kind == "label":
            return facts.replace(predicted=self.labels.of_model(output.classes).of_output(values))
        score = positive_score(values, model, output, self.labels)
        if output.kind != "probability":
            return facts.replace(score=score)
        if not are_probabilities(score):
            raise ModelError("The model's output is a probability for some rows, and outside 0 to 1 for others.")
        probability = score.clip(0, 1)
        return facts.replace(probability=probability, score=probability)

    def decide(self, cases: Cases, stored: Predictions, threshold: float | None) -> Cases:
        if threshold is None or not cases.has("score"):
            return cases
        cut = threshold if cases.has("probability") else _oriented(threshold, stored)
        return cases.replace(predicted=np.where(np.isnan(cases.score), np.nan, cases.score >= cut))

    def loss(self, cases: Cases) -> np.ndarray:
        if cases.has("probability"):
            return binary.SQUARED_ERROR.of(cases)
        if cases.has("predicted"):
            return np.abs(cases.actual - cases.predicted)
        return np.abs(cases.actual - pd.Series(cases.score).rank(pct=True).to_numpy())

    def signal(self, cases: Cases) -> np.ndarray:
        return cases.score if cases.has("score") else cases.predicted

    def baselines(self) -> list[BuiltInBaseline]:
        prevalence = self.shares_in_history()[1]
        majority = int(prevalence > 0.5)

        def predict(facts: Cases) -> Cases:
            probability = np.full(len(facts), prevalence)
            return facts.replace(
                predicted=np.full(len(facts), majority * 1.0), probability=probability, score=probability
            )

        source = SET_NAMES[self.history_role]
        description = f"Always says “{self.classes[majority]}”, the commoner outcome in the {source} set."
        return [BuiltInBaseline("majority", "the majority rule", description, predict)]


def _oriented(score: np.ndarray | float, stored: Predictions) -> np.ndarray:
    """Negate a score that is lower for the positive class."""
    return np.asarray(score) * (-1.0 if stored.score_direction == "lower" else 1.0)

"""Multiclass classification."""

import numpy as np
import pandas as pd

from auditor.card.data import SET_NAMES, Predictions
from auditor.card.read import CardFile
from auditor.errors import InputError
from auditor.inputs.models import Model
from auditor.inputs.partitions import Partitions
from auditor.inputs.table import SourceTable
from auditor.inputs.values import quoted
from auditor.stats.cases import Cases
from auditor.stats.metrics import multiclass
from auditor.tasks import columns
from auditor.tasks.base import BuiltInBaseline, OutputSpec, PredictionSource, Sets
from auditor.tasks.classification import Classification
from auditor.tasks.classifier_outputs import ClassifierProbe, by_class
from auditor.tasks.labels import Labels, as_classes, distinct
from auditor.tasks.stored_probabilities import SUM_TOLERANCE


class Multiclass(Classification):
    name = "multiclass"
    headlines = ("balanced_accuracy",)
    key_metrics = ("balanced_accuracy", "accuracy", "roc_auc", "log_loss")
    class_metrics = multiclass.BY_CLASS

    def __init__(self, card_file: CardFile, sets: Sets, model: Model | None) -> None:
        super().__init__(card_file, sets, model)
        subject = PredictionSource(card_file, model)
        probe = self.probe(subject, sets)
        self.labels = Labels(*self._find_classes(sets, probe), self.columns.labels)
        self.classes = self.labels.classes
        self.refuse_erased_class(sets["test"].sample)
        if len(self.classes) < 2:
            raise InputError(card_file.problem(("task",), "the data and the model hold fewer than two classes."))
        self.output = self._describe_with_probe(subject, probe)
        usual = [k for k in (2, 3, 5) if k <= len(self.classes) / 2]
        required = [int(each.at) for each in self.card.requirements if each.metric == "top_k_accuracy" and each.at]
        top_k = sorted({*(self.card.evaluation.top_k or usual), *required})
        self.metrics = (*multiclass.metrics_of(len(self.classes)), *map(multiclass.top_k_accuracy_at, top_k))

    def _find_classes(self, sets: Sets, probe: ClassifierProbe | None) -> tuple[list[str], str]:
        seen = self._every_label(sets[self.history_role], self.columns.target)
        if stated := self.stated_classes(probe, seen):
            return stated
        if isinstance(self.columns.probability, dict):
            return as_classes(self.columns.probability, seen, self.columns.labels), "`columns.probability`"
        predicted = self._every_label(sets["test"], self.columns.prediction) if self.history_role == "test" else []
        # A predicted class that no case has is possible, but a list that shares none is another spelling.
        merged = distinct([*seen, *predicted])
        return seen if seen and len(merged) == len(seen) + len(predicted) else merged, self.history.name

    def _every_label(self, table: Partitions, column: str | None) -> list[str]:
        """Return a column's labels from all partitions, since a sample may miss a rare class."""
        return self.labels_of(table.every_value(column), column) if column and column in table.sample.frame else []

    def from_columns(self, facts: Cases, table: SourceTable, stored: Predictions) -> Cases:
        # One number beside a label is at most that label's confidence, from which the other classes' do not follow.
        is_one_number = isinstance(stored.probability, str) and stored.prediction
        if layout := self.layout(stored):
            facts = _with_probabilities(facts, layout.read(table))
        elif stored.probability and not is_one_number:
            facts = _with_probabilities(facts, self._stored_probabilities(table, stored))
        if stored.prediction:
            return facts.replace(predicted=self.stored_labels(table, stored.prediction))
        if not stored.probability:
            remedy = "one score cannot tell several classes apart. Name a `prediction`, or a `probability` for each."
            raise self.misnamed(stored, "score", remedy)
        return facts

    def _stored_probabilities(self, table: SourceTable, stored: Predictions) -> np.ndarray:
        named = stored.probability if isinstance(stored.probability, dict) else {}
        indices = map(self.labels.of_model({}).index, as_classes(named, self.classes, self.columns.labels))
        by_index = dict(zip(indices, named.values(), strict=True))
        if set(by_index) != set(range(len(self.classes))):
            remedy = f"name one column for each of {quoted(self.classes)}, as {{class: column}}."
            raise self.misnamed(stored, "probability", remedy)
        values = np.array([columns.probabilities(table, by_index[index]) for index in range(len(self.classes))]).T
        problem = "the probabilities of this row do not add up to 1. Name the column of every class."
        columns.refuse(table, by_index[0], np.abs(values.sum(axis=1) - 1) > SUM_TOLERANCE, problem)
        return values

    def from_model(self, facts: Cases, frame: pd.DataFrame, model: Model, output: OutputSpec) -> Cases:
        values = model.predict(frame)
        if output.kind == "label":
            return facts.replace(predicted=self.labels.of_model(output.classes).of_output(values))
        if output.kind == "probability":
            return _with_probabilities(facts, by_class(values.astype(float).clip(0, 1), model, output, self.labels))
        return facts.replace(predicted=_argmax(by_class(values - np.nanmin(values) + 1, model, output, self.labels)))

    def loss(self, cases: Cases) -> np.ndarray:
        """Return half the multiclass Brier score, which is the 0-1 loss where there are only labels."""
        if not cases.has("probability"):
            return 1.0 * (cases.actual != cases.predicted)
        return ((cases.probability**2).sum(axis=1) + 1) / 2 - cases.probability_of_outcome

    def signal(self, cases: Cases) -> np.ndarray:
        """Return the top class's probability or, without probabilities, its index."""
        return cases.probability.max(axis=1) if cases.has("probability") else cases.predicted

    def outcome_keys(self, cases: Cases) -> np.ndarray:
        rank = np.argsort(np.argsort(self.classes))
        return np.append(rank, -1.0)[np.nan_to_num(cases.actual, nan=-1).astype(np.intp)]

    def baselines(self) -> list[BuiltInBaseline]:
        shares = self.shares_in_history()
        majority = self.classes[int(shares.argmax())]

        def predict(facts: Cases) -> Cases:
            return _with_probabilities(facts, np.broadcast_to(shares, (len(facts), len(shares))))

        description = f"Always says “{majority}”, the commonest class in the {SET_NAMES[self.history_role]} set."
        return [BuiltInBaseline("majority", "the majority rule", description, predict)]


def _argmax(by_class: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(by_class).any(axis=1), np.nan, by_class.argmax(axis=1))


def _with_probabilities(facts: Cases, probability: np.ndarray) -> Cases:
    return facts.replace(probability=probability, predicted=_argmax(probability))

"""Three or more classes, of which each case has one."""

import numpy as np
import pandas as pd

from auditor.card.data import SET_NAMES, Predictions
from auditor.card.read import CardFile
from auditor.errors import InputError, ModelError
from auditor.inputs.models import Model
from auditor.inputs.partitions import Partitions
from auditor.inputs.table import Table
from auditor.inputs.values import quoted
from auditor.stats.cases import Cases
from auditor.stats.metrics import multiclass
from auditor.tasks import columns
from auditor.tasks.base import BuiltIn, Sets
from auditor.tasks.classification import Classification
from auditor.tasks.labels import Labels, distinct
from auditor.tasks.stored_probabilities import SUM_TOLERANCE


class Multiclass(Classification):
    name = "multiclass"
    headlines = ("balanced_accuracy",)
    key_metrics = ("balanced_accuracy", "accuracy", "roc_auc", "log_loss")
    class_metrics = multiclass.BY_CLASS

    def __init__(self, card_file: CardFile, sets: Sets, model: Model | None) -> None:
        super().__init__(card_file, sets, model)
        self.labels = Labels(*self._find_classes(sets, model), self.columns.labels)
        self.classes = self.labels.classes
        if len(self.classes) < 2:
            raise InputError(card_file.problem(("task",), "the data and the model hold fewer than two classes."))
        usual = [k for k in (2, 3, 5) if k <= len(self.classes) / 2]
        required = [int(each.at) for each in self.card.requirements if each.metric == "top_k_accuracy" and each.at]
        top_k = sorted({*(self.card.evaluation.top_k or usual), *required})
        self.metrics = (*multiclass.metrics_of(len(self.classes)), *map(multiclass.top_k_accuracy_at, top_k))

    def _find_classes(self, sets: Sets, model: Model | None) -> tuple[list[str], str]:
        spellings = self.columns.labels
        if model and model.classes:
            return [spellings.get(label, label) for label in model.classes], "the model"
        if model and (output := self.probe(model)).ndim == 2:
            numbers = map(str, range(output.shape[1]))
            return [spellings.get(label, label) for label in numbers], "the model, which numbers its outputs"
        if isinstance(self.columns.probability, dict):
            return [spellings.get(label, label) for label in self.columns.probability], "`columns.probability`"
        if model is None and isinstance(self.card.model.classes, list):
            return distinct(spellings.get(label, label) for label in self.card.model.classes), "`model.classes`"
        seen = self._every_label(sets[self.history_role], self.columns.target)
        predicted = self._every_label(sets["test"], self.columns.prediction) if self.history_role == "test" else []
        # A predicted class that no case has is possible, but a list that shares none is another spelling.
        merged = distinct([*seen, *predicted])
        return seen if seen and len(merged) == len(seen) + len(predicted) else merged, self.history.name

    def _every_label(self, table: Partitions, column: str | None) -> list[str]:
        """A sample may miss a rare class."""
        return self.labels_of(table.every_value(column), column) if column and column in table.sample.frame else []

    def from_columns(self, facts: Cases, table: Table, stored: Predictions) -> Cases:
        # One number beside a label is at most that label's confidence, from which the other classes' do not follow.
        is_one_number = isinstance(stored.probability, str) and stored.prediction
        if layout := self.layout(stored):
            facts = _with_probabilities(facts, layout.read(table))
        elif stored.probability and not is_one_number:
            facts = _with_probabilities(facts, self._stored_probabilities(table, stored))
        if stored.prediction:
            return facts.replace(predicted=self.labels.read(table, stored.prediction))
        if not stored.probability:
            remedy = "one score cannot tell several classes apart. Name a `prediction`, or a `probability` for each."
            raise self.misnamed(stored, "score", remedy)
        return facts

    def _stored_probabilities(self, table: Table, stored: Predictions) -> np.ndarray:
        named = stored.probability if isinstance(stored.probability, dict) else {}
        by_index = {self.labels.index(label): name for label, name in named.items()}
        if set(by_index) != set(range(len(self.classes))):
            remedy = f"name one column for each of {quoted(self.classes)}, as {{class: column}}."
            raise self.misnamed(stored, "probability", remedy)
        values = np.array([columns.probabilities(table, by_index[index]) for index in range(len(self.classes))]).T
        problem = "the probabilities of this row do not add up to 1. Name the column of every class."
        columns.refuse(table, by_index[0], np.abs(values.sum(axis=1) - 1) > SUM_TOLERANCE, problem)
        return values

    def from_model(self, facts: Cases, frame: pd.DataFrame, model: Model) -> Cases:
        output = model.predict(frame)
        if output.ndim == 1:
            if model.output in ("probability", "score", "number"):
                raise ModelError("The model gives one number for each row, which is no class. Check `task`.")
            return facts.replace(predicted=self.labels.of_output(output))
        if self.kind_of(model) == "probability":
            return _with_probabilities(facts, self.by_class(output.astype(float).clip(0, 1), model))
        return facts.replace(predicted=_highest(self.by_class(output - np.nanmin(output) + 1, model)))

    def loss(self, cases: Cases) -> np.ndarray:
        """Half the multiclass Brier score, which is the error rate where there are only labels."""
        if cases.probability is None:
            return 1.0 * (cases.actual != cases.predicted)
        return ((cases.probability**2).sum(axis=1) + 1) / 2 - cases.probability_of_outcome

    def signal(self, cases: Cases) -> np.ndarray:
        """The probability of the likeliest class or, without probabilities, its index."""
        return cases.predicted if cases.probability is None else cases.probability.max(axis=1)

    def outcome_keys(self, cases: Cases) -> np.ndarray:
        rank = np.argsort(np.argsort(self.classes))
        return np.append(rank, -1.0)[np.nan_to_num(cases.actual, nan=-1).astype(np.intp)]

    def baselines(self) -> list[BuiltIn]:
        shares = self.shares_in_history()
        commonest = self.classes[int(shares.argmax())]

        def predict(facts: Cases) -> Cases:
            return _with_probabilities(facts, np.broadcast_to(shares, (len(facts), len(shares))))

        description = f"Always says “{commonest}”, the commonest class in the {SET_NAMES[self.history_role]} set."
        return [BuiltIn("majority", "the majority rule", description, predict)]


def _highest(by_class: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(by_class).any(axis=1), np.nan, by_class.argmax(axis=1))


def _with_probabilities(facts: Cases, probability: np.ndarray) -> Cases:
    return facts.replace(probability=probability, predicted=_highest(probability))

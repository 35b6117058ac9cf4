"""What the binary and the multiclass task share."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from auditor.card.data import Predictions
from auditor.card.read import CardFile
from auditor.errors import InputError
from auditor.inputs.models import Model
from auditor.inputs.table import SourceTable
from auditor.inputs.values import quoted
from auditor.stats.cases import Cases
from auditor.tasks import columns
from auditor.tasks.base import OutputSpec, PredictionSource, Sets, Task
from auditor.tasks.classifier_outputs import ClassifierProbe, is_tied
from auditor.tasks.labels import Labels, are_among, as_classes, distinct, labels_in, numbered
from auditor.tasks.stored_probabilities import ProbabilityLayout, layouts_of


class Classification(Task):
    labels: Labels

    def __init__(self, card_file: CardFile, sets: Sets, model: Model | None) -> None:
        super().__init__(card_file, sets, model)
        self.history_role, self.history = columns.history(sets, self.columns.target)

    def arrange(self, sets: Sets) -> Sets:
        test = sets["test"].sample
        subjects = [PredictionSource(self.card_file, None, place) for place in (None, *range(len(self.card.baselines)))]
        self._predicted = {each.stored.prediction: self._prediction_labels(each, test) for each in reversed(subjects)}
        self._layouts = layouts_of(self.card_file, test, self.labels, self._predicted)
        return sets

    def _prediction_labels(self, subject: PredictionSource, test: SourceTable) -> Labels:
        """Return how a column of predicted labels is read: as the model wrote it, or else like the outcomes."""
        written, declared = labels_in(test, subject.stored.prediction, {}), subject.declared.classes
        spellings = self.columns.labels
        if declared:
            own = list(declared) if isinstance(declared, dict) else numbered(len(declared))
            names = declared.values() if isinstance(declared, dict) else declared
            if are_among(written, own) and (isinstance(declared, dict) or not are_among(written, self.classes)):
                return self.labels.of_model(dict(zip(own, as_classes(names, self.classes, spellings), strict=True)))
        would_merge = len(labels_in(test, subject.stored.prediction, spellings)) < len(written)
        is_models_own = would_merge and are_among(written, self.classes)
        if is_models_own and not are_among(written, labels_in(self.history, self.columns.target, {})):
            return self.labels.of_model({})
        return self.labels

    def stored_labels(self, table: SourceTable, column: str) -> np.ndarray:
        return self._predicted[column].read(table, column)

    def layout(self, stored: Predictions) -> ProbabilityLayout | None:
        """Return how to read a single probability column that is not simply that of the positive class."""
        return self._layouts.get(tuple(stored.stored))

    @property
    def column_notes(self) -> list[str]:
        return [layout.description for layout in self._layouts.values()]

    def labels_of(self, table: SourceTable, column: str | None = None) -> list[str]:
        return labels_in(table, column or self.columns.target, self.columns.labels)

    def probe(self, subject: PredictionSource, sets: Sets) -> ClassifierProbe | None:
        train = sets["train"].sample if "train" in sets else None
        return ClassifierProbe(subject, subject.model, sets["test"].sample, train) if subject.model else None

    def stated_classes(self, probe: ClassifierProbe | None, seen: Sequence[str]) -> tuple[list[str], str] | None:
        """Return the classes that the card or the model names, and which of them does.

        None where neither does, or where the model only numbers them and the outcomes are coded in another way.
        """
        if declared := self.card.model.classes:
            names = declared.values() if isinstance(declared, dict) else declared
            return as_classes(names, seen, self.columns.labels), "`model.classes`"
        if probe is None or (own := probe.own_classes(seen)) is None:
            return None
        if are_among(seen, own):
            return own, "the model"
        is_numbered, shared = own == numbered(len(own)), [label for label in seen if are_among([label], own)]
        is_recoded = len(seen) == len(own) or (not shared and len(seen) < len(own))
        return None if is_recoded and (is_numbered or probe.model.is_detector) else (own, "the model")

    def refuse_erased_class(self, test: SourceTable) -> None:
        """Raise InputError if `columns.labels` merges labels so that a class has no rows left."""
        written = distinct(label for each in (self.history, test) for label in labels_in(each, self.columns.target, {}))
        respelt = distinct(self.columns.labels.get(label, label) for label in written)
        erased = [label for label in written if are_among([label], self.classes) and not are_among([label], respelt)]
        if len(respelt) < len(written) and (erased or len(respelt) == 1):
            problem = (
                f"this turns the outcomes {quoted(written)} into {quoted(respelt)}, which erases a class. It respells "
                "the data, once. To say what the model's own classes mean, use `model.classes`."
            )
            raise InputError(self.card_file.problem(("columns", "labels"), problem))

    def describe(self, subject: PredictionSource, sets: Sets) -> OutputSpec:
        return self._describe_with_probe(subject, self.probe(subject, sets))

    def _describe_with_probe(self, subject: PredictionSource, probe: ClassifierProbe | None) -> OutputSpec:
        if subject.declared.output:
            raise subject.refusal(
                "output", f"this is the scale of a predicted number, which a {self.name} model lacks."
            )
        if probe:
            return probe.describe(self.labels, self.columns.target)
        stored = subject.stored
        return OutputSpec("probability" if stored.probability else "score" if stored.score else "label")

    def with_own_decisions(self, cases: Cases, frame: pd.DataFrame, model: Model, output: OutputSpec) -> Cases:
        """Call the model's `predict` on all rows if it has its own rule, and else only on ties at the threshold."""
        if not output.has_own_labels:
            return cases
        signal = self.signal(cases)
        if output.has_own_rule:
            to_predict = ~np.isnan(signal)
        elif output.threshold is not None:
            to_predict = is_tied(signal, output.threshold)
        else:
            return cases
        predicted = cases.predicted.copy() if cases.has("predicted") else np.full(len(cases), np.nan)
        if to_predict.any():
            predicted[to_predict] = self.labels.of_model(output.classes).of_output(
                model.predict_labels(frame[to_predict])
            )
        return cases.replace(predicted=predicted)

    def facts(self, table: SourceTable) -> Cases:
        return self.outcomes(table)

    def outcomes(self, table: SourceTable) -> Cases:
        target = self.columns.target
        return columns.outcomes_only(table, self.labels.read(table, target) if target in table.frame else None)

    def strata(self, cases: Cases) -> np.ndarray | None:
        return np.nan_to_num(cases.actual, nan=len(self.classes)).astype(np.intp) if cases.has("actual") else None

    def shares_in_history(self) -> np.ndarray:
        """Return the class priors of the set that baselines learn from."""
        actual = self.labels.read(self.history, self.columns.target)
        weight, known = columns.weights(self.history, self.columns.weight), ~np.isnan(actual)
        totals = np.bincount(
            actual[known].astype(np.intp), None if weight is None else weight[known], len(self.classes)
        )
        return totals / totals.sum()

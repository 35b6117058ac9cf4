"""Infers what a classifier's output means: its kind, the class of each column, and the model's decision rule."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import ndtri, softmax

from auditor.errors import InputError, ModelError
from auditor.inputs.models import Model
from auditor.inputs.models.model import ROUNDING, are_probabilities
from auditor.inputs.table import SourceTable
from auditor.inputs.values import as_labels, quoted
from auditor.tasks.base import ClassSource, OutputKind, OutputSpec, PredictionSource, probe_rows, probe_size, scoring
from auditor.tasks.labels import Labels, are_among, as_classes, normalise_label, numbered
from auditor.tasks.stored_probabilities import sorted_order

ORDER_ALPHA = 0.001  # the family-wise chance of calling uninformative outputs reversed; chosen by judgement
NATURAL_THRESHOLDS = {"probability": 0.5, "score": 0.0}  # where the likelier of two classes changes
MIN_ROWS_PER_CLASS = 20  # sampled to compare outputs with outcomes


@dataclass(frozen=True)
class ClassAgreement:
    """The Mann-Whitney z of each output (rows) for each class against the rest (columns)."""

    z: np.ndarray

    @classmethod
    def of(cls, outputs: np.ndarray, actual: np.ndarray, classes: int) -> Self:
        """`outputs` has a column for each output, and `actual` holds class indices. Rows with a NaN are left out."""
        known = ~np.isnan(actual) & ~np.isnan(outputs).any(axis=1)
        if known.sum() < 2:
            return cls(np.zeros((outputs.shape[1], classes)))
        ranks = pd.DataFrame(outputs[known]).rank().to_numpy()
        members = 1.0 * (actual[known, None] == np.arange(classes))
        return cls(_unit_normalised(ranks).T @ _unit_normalised(members) * np.sqrt(known.sum() - 1))

    @property
    def _critical(self) -> float:
        return float(-ndtri(ORDER_ALPHA / len(self.z)))

    def contradicts(self, order: Sequence[int]) -> bool:
        """Return whether some output is significantly lower for its class in `order` than for the other classes."""
        return bool(self.z[np.arange(len(order)), order].min() < -self._critical)

    @property
    def clear_order(self) -> list[int] | None:
        """The class of each output, if all but at most one match significantly. The last follows by elimination."""
        outputs, order = linear_sum_assignment(self.z, maximize=True)
        unclear = (self.z[outputs, order] <= self._critical).sum()
        return order.tolist() if len(order) == len(self.z) and unclear <= 1 else None


def _unit_normalised(columns: np.ndarray) -> np.ndarray:
    """Centre each column and give it length 1. A constant column becomes zeros."""
    centred = columns - columns.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    return centred / np.where(lengths > 0, lengths, 1)


@dataclass(frozen=True, eq=False)
class ClassifierProbe:
    """Runs a classifier on sample rows to infer its `OutputSpec`."""

    subject: PredictionSource
    model: Model
    test: SourceTable
    train: SourceTable | None

    @cached_property
    def output(self) -> np.ndarray:
        with scoring(self.test, self.model):
            return self.model.predict(probe_rows(self.test, self.model))

    def own_classes(self, seen: Sequence[str]) -> list[str] | None:
        """Return the names or numbers of the model's classes, in its order; None for an unnamed single output."""
        if self.model.classes:
            return self.model.classes
        if self.output.ndim == 1:
            return None
        return _classes_in(self.model.output_names or [], seen) or numbered(self.output.shape[1])

    def describe(self, labels: Labels, target: str) -> OutputSpec:
        kind = self._kind(labels)
        own = self._class_names(kind, labels)
        order, source = self._order(kind, own, labels, target)
        is_bare_score = kind == "score" and self.output.ndim == 1 and source == "convention"
        spec = OutputSpec(
            kind,
            {name: labels.classes[index] for name, index in zip(own, order, strict=True)},
            source,
            is_reversed=is_bare_score and self.subject.stored.score_direction == "lower",
        )
        return spec if kind == "label" else self._with_decision_rule(spec, labels)

    def _kind(self, labels: Labels) -> OutputKind:
        output, is_binary = self.output, len(labels.classes) == 2
        if output.ndim == 1 and not is_binary and self.model.output not in ("label", "unknown"):
            raise ModelError("The model gives one number for each row, which is no class. Check `task`.")
        if output.ndim == 2 and is_binary and output.shape[1] > 2:
            raise ModelError(f"The model gives {output.shape[1]} numbers for each row. Set `task: multiclass`.")
        if self.model.output != "unknown":
            return "score" if self.model.output == "number" else self.model.output
        if output.ndim == 1 and (not is_binary or self._gives_labels(labels)):
            return "label"
        return "probability" if are_probabilities(output.astype(float)) else "score"

    def _gives_labels(self, labels: Labels) -> bool:
        if self.output.dtype.kind not in "iuf":
            return True
        values, declared = pd.Series(self.output).dropna().unique(), self.subject.declared.classes
        known = [*numbered(2), *labels.classes, *(declared or [])]
        return len(values) <= 2 and (self.output.dtype.kind != "f" or are_among(map(str, values), known))

    def _class_names(self, kind: OutputKind, labels: Labels) -> list[str]:
        """Return what the model calls each of its classes. A single output is that for the last."""
        if own := self.own_classes(labels.classes):
            return own
        declared, count = self.subject.declared.classes, len(labels.classes)
        if isinstance(declared, dict):
            return [list(declared)[index] for index in sorted_order(list(declared))]
        if kind != "label":
            named = _classes_in(self.model.output_names or [], labels.classes)
            return [name for name in labels.classes if not are_among([name], named)] + named if named else numbered(2)
        given = list(as_labels(pd.Series(self.output)).categories)
        choices = [numbered(count), given] if declared else [list(labels.classes), numbered(count)]
        return next((each for each in choices if are_among(given, each)), given)

    def _order(self, kind: OutputKind, own: list[str], labels: Labels, target: str) -> tuple[list[int], ClassSource]:
        """Return the study's class index for each of the model's classes, and the source of that mapping."""
        exact, is_numbered = replace(labels, spellings={}), own == numbered(len(labels.classes))
        is_single = kind != "label" and self.output.ndim == 1 and is_numbered and not self.model.classes
        is_lower = kind == "score" and self.subject.stored.score_direction == "lower"
        training = self._agreement(self.train, kind, own, labels, target)
        source: ClassSource
        if self.subject.declared.classes:
            order, source = self._declared_order(own, labels), "card"
            if self.model.is_detector:
                return order, source
        elif is_single and (self.model.is_function or is_lower):
            order, source = [0, 1], "convention"
            if kind == "score":  # one that ranks backwards is a finding, which points to `score_direction`
                return order, source
        elif are_among(own, labels.classes):
            order, source = exact.order_of(own), "model"
        elif is_numbered:
            return self._inferred_order(training, self._agreement(self.test, kind, own, labels, target), labels)
        else:
            raise self._classes_error(
                f"the model's classes are {quoted(own)}, but the outcomes are {quoted(labels.classes)}."
            )
        if training.contradicts(order):
            raise self._classes_error(
                f"with its classes taken as {quoted(labels.classes[index] for index in order)}, the model is "
                "backwards on its own training set, and no model is trained to be.",
                training,
                labels,
            )
        return order, source

    def _declared_order(self, own: list[str], labels: Labels) -> list[int]:
        declared = self.subject.declared.classes or []
        if isinstance(declared, dict):
            by_meaning = {normalise_label(key): name for key, name in declared.items()}
            declared = [by_meaning[normalise_label(name)] for name in own if normalise_label(name) in by_meaning]
        if len(declared) != len(own):
            raise self._classes_error(
                f"the model's own classes are {quoted(own)}, and the card must give one for each."
            )
        names = as_classes(declared, labels.classes, labels.spellings)
        if not are_among(names, labels.classes):
            raise self._classes_error(f"the card gives {quoted(names)}, but the outcomes are {quoted(labels.classes)}.")
        return replace(labels, spellings={}).order_of(names)

    def _inferred_order(
        self, training: ClassAgreement, test: ClassAgreement, labels: Labels
    ) -> tuple[list[int], ClassSource]:
        """Infer the order of numbered classes. The test set may confirm the usual order, but never sets one.

        Label encoders number classes in sorted order, while people give the positive class the 1. Where the two
        differ, the outcomes must decide.
        """
        if order := training.clear_order:
            return order, "training"
        by_sorting = sorted_order(list(labels.classes))
        usual = [0, 1] if len(by_sorting) == 2 else by_sorting
        is_contradicted = training.contradicts(usual) or test.contradicts(usual)
        if not is_contradicted and (test.clear_order or by_sorting) == usual:
            return usual, "convention"
        raise self._classes_error(
            f"the model only numbers its classes, and the outcomes are {quoted(labels.classes)}.", test, labels
        )

    def _classes_error(
        self, problem: str, evidence: ClassAgreement | None = None, labels: Labels | None = None
    ) -> InputError:
        hint = ""
        if evidence and labels and (order := evidence.clear_order):
            hint = f" The outcomes suggest [{', '.join(labels.classes[index] for index in order)}]."
        remedy = "List the outcome that each of the model's classes stands for, in the model's order."
        return self.subject.refusal("classes", f"{problem} {remedy}{hint}")

    def _agreement(
        self, table: SourceTable | None, kind: OutputKind, own: list[str], labels: Labels, target: str
    ) -> ClassAgreement:
        """Return how the outputs agree with a table's outcomes. A table that cannot be scored gives no evidence."""
        no_evidence = ClassAgreement(np.zeros((len(own), len(labels.classes))))
        if table is None or not {target, *(self.model.features or [])} <= set(table.frame):
            return no_evidence
        actual = pd.Series(labels.read(table, target)).sample(frac=1, random_state=0)
        per_class = max(probe_size(self.model) // len(labels.classes), MIN_ROWS_PER_CLASS)
        actual = actual.dropna().groupby(actual).head(per_class)
        if actual.empty:
            return no_evidence
        try:
            output = self.model.predict(table.frame.iloc[actual.index])
        except ModelError:  # it is raised again, and reported, wherever that table's predictions are needed
            return no_evidence
        if kind == "label":
            given = as_labels(pd.Series(output))
            output = np.column_stack(
                [given.isin([x for x in given.categories if are_among([x], [name])]) for name in own]
            )
        elif output.ndim == 1:
            output = np.column_stack([-1.0 * output, output])
        elif kind == "score":
            output = softmax(output, axis=1)
        return ClassAgreement.of(output.astype(float), actual.to_numpy(), len(labels.classes))

    def _own_labels(self, labels: Labels) -> np.ndarray | None:
        """Return the class index that the model's `predict` gives each row; None if it gives anything but classes."""
        if self.model.decide is None:
            return None
        with scoring(self.test, self.model):
            given = self.model.predict_labels(probe_rows(self.test, self.model))
        are_classes = None not in map(labels.index, as_labels(pd.Series(given)).categories)
        return labels.of_output(given) if are_classes and len(given) == len(self.output) else None

    def _with_decision_rule(self, spec: OutputSpec, labels: Labels) -> OutputSpec:
        """Find the threshold, stored in the model or the default, that reproduces the model's own labels."""
        is_binary = len(labels.classes) == 2
        has_natural = spec.kind == "probability" or self.model.output == "score" or self.output.ndim == 2
        natural = NATURAL_THRESHOLDS[spec.kind] if is_binary and has_natural else None
        if (decided := self._own_labels(labels.of_model(spec.classes))) is None:
            return replace(spec, threshold=natural)
        spec = replace(spec, has_own_labels=True)
        if natural is None:
            scores = by_class(self.output, self.model, spec, labels)
            return replace(
                spec, has_own_rule=bool(((scores.argmax(axis=1) != decided) & ~np.isnan(scores[:, 0])).any())
            )
        score = positive_score(self.output, self.model, spec, labels)

        def reproduces_labels(threshold: float) -> bool:
            return not (((score > threshold) != decided) & ~is_tied(score, threshold) & ~np.isnan(score)).any()

        if (stored_threshold := self.model.threshold) is not None:
            # It is set on the score of the class that the model takes as positive, which may be the study's negative.
            mirrored = round(2 * natural - stored_threshold, 12)
            is_last = labels.of_model(spec.classes).index(list(spec.classes)[-1]) == 1
            for threshold in (stored_threshold, mirrored) if is_last else (mirrored, stored_threshold):
                if reproduces_labels(threshold):
                    return replace(spec, threshold=threshold, has_own_rule=True)
        return replace(spec, threshold=natural) if reproduces_labels(natural) else replace(spec, has_own_rule=True)


def is_tied(score: np.ndarray, threshold: float) -> np.ndarray:
    """Return a mask of the scores on the threshold, where libraries break ties differently."""
    return np.abs(score - threshold) <= ROUNDING


def by_class(output: np.ndarray, model: Model, spec: OutputSpec, labels: Labels) -> np.ndarray:
    """Return a model's columns in the order of the study's classes. A class that it does not know gets 0."""
    ordered = np.zeros((len(output), len(labels.classes)), order="F")
    ordered[:, labels.of_model(spec.classes).order_of(model.classes or spec.classes)] = output
    return ordered


def positive_score(output: np.ndarray, model: Model, spec: OutputSpec, labels: Labels) -> np.ndarray:
    """Return the probability of the positive class, or a score that rises with it. Two logits give their difference."""
    if output.ndim == 2:
        negative, positive = by_class(output, model, spec, labels).T
        return positive if spec.kind == "probability" else positive - negative
    score = output.astype(float)
    is_about_negative = labels.of_model(spec.classes).order_of(model.classes or spec.classes)[-1] == 0
    return 2 * NATURAL_THRESHOLDS[spec.kind] - score if is_about_negative or spec.is_reversed else score


def _classes_in(names: Sequence[str], seen: Sequence[str]) -> list[str]:
    """Return the classes that columns such as `yes` or `prob_yes` are named after; none unless each names its own."""
    named = []
    for name in names:
        endings = [name, *(name[gap.end() :] for gap in re.finditer(r"[\s_.:=-]", name))]
        named.append(next((ending for ending in endings if are_among([ending], seen)), name))
    if len(set(named)) < len(named) or named == numbered(len(named)):
        return []
    return named if are_among(named, seen) or (len(named) > 1 and seen and are_among(seen, named)) else []

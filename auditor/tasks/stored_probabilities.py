"""Infers what a single column of stored probabilities holds: a vector in each cell, or a label's confidence."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from auditor.card.data import Predictions
from auditor.card.read import CardFile
from auditor.card.tree import Key
from auditor.errors import InputError
from auditor.inputs.models.model import ROUNDING
from auditor.inputs.numbers import TRIAL_ROWS, as_vectors, holds_vectors, parse_numbers
from auditor.inputs.table import SourceTable
from auditor.inputs.values import as_labels, quoted
from auditor.stats.association import auc
from auditor.tasks import columns
from auditor.tasks.labels import Labels, as_classes, normalise_label
from auditor.wording import in_quotes

SUM_TOLERANCE = 0.05  # stored probabilities are often rounded
CLEAR_Z = 3  # standard errors: a one-sided p of about 0.001
CLEAR_AUC = 0.05  # about two standard errors of a ROC AUC with 100 events


class _AmbiguousLayoutError(Exception):
    """The columns can be read in two ways, and the card must say which."""

    def __init__(self, key: str, message: str) -> None:
        self.key, self.message = key, message


@dataclass(frozen=True)
class VectorLayout:
    """A probability for each class, as a list in one column."""

    column: str
    labels: Labels
    order: list[int]  # the class index of each place in the list

    @property
    def description(self) -> str:
        classes = in_quotes((self.labels.classes[index] for index in self.order), most=20)
        return f"Each cell of “{self.column}” lists the probabilities of {classes}, in that order."

    def read(self, table: SourceTable) -> np.ndarray:
        """Return the probabilities, with one column per class."""
        return probability_vectors(table, self.column, len(self.order)) @ np.eye(len(self.labels.classes))[self.order]


@dataclass(frozen=True)
class ConfidenceLayout:
    """The probability of whichever of two classes was predicted, as PyCaret's `prediction_score` is."""

    column: str
    labels: Labels
    prediction: str

    @property
    def description(self) -> str:
        negative, positive = self.labels.classes
        return (
            f"“{self.column}” holds the probability of the label in “{self.prediction}”. Where that label is "
            f"“{negative}”, the probability of “{positive}” is one minus it."
        )

    def read(self, table: SourceTable) -> np.ndarray:
        """Return the probabilities, with one column per class."""
        positive = positive_probability(
            columns.probabilities(table, self.column), self.labels.read(table, self.prediction)
        )
        return np.column_stack([1 - positive, positive])


ProbabilityLayout = VectorLayout | ConfidenceLayout


def layouts_of(
    card_file: CardFile, test: SourceTable, labels: Labels, predicted_as: Mapping[str | None, Labels]
) -> dict[tuple[str, ...], ProbabilityLayout]:
    """Return the layouts of the model and the baselines, keyed by stored columns. All sets use the test set's."""
    card, found = card_file.card, {}
    for place, stored in [(None, card.columns), *enumerate(card.baselines)]:
        classes = (card.model if place is None else card.baselines[place]).classes
        if isinstance(classes, dict):  # a model's own labels come in their sorted order
            classes = [list(classes.values())[index] for index in sorted_order(list(classes))]
        try:
            layout = _layout(test, card.columns.target, stored, classes, labels, predicted_as[stored.prediction])
        except _AmbiguousLayoutError as error:
            section = "model" if error.key == "classes" else "columns"
            owner: Key = (section,) if place is None else ("baselines", place)
            raise InputError(card_file.problem((*owner, error.key), error.message)) from None
        if layout:
            found[tuple(stored.stored)] = layout
    return found


def _layout(
    test: SourceTable, target: str, stored: Predictions, classes: list[str] | None, labels: Labels, predicted_as: Labels
) -> ProbabilityLayout | None:
    """Return the layout, or None for ordinary columns. `classes` is the order of a vector, if the card states it."""
    column = stored.probability or stored.score
    if not isinstance(column, str) or not columns.is_filled(test, column):
        return None
    actual = labels.read(test, target) if target in test.frame else np.full(len(test), np.nan)
    predicted = None
    if stored.prediction and columns.is_filled(test, stored.prediction):
        predicted = predicted_as.read(test, stored.prediction)
    if stored.probability and holds_vectors(test.frame[column]):
        if classes:
            return VectorLayout(
                column, labels, labels.of_model({}).order_of(as_classes(classes, labels.classes, labels.spellings))
            )
        known = actual if predicted is None else predicted
        return VectorLayout(column, labels, _checked_order(probability_vectors(test, column), known, labels))
    if len(labels.classes) != 2 or stored.score_direction == "lower":
        return None
    values = parse_numbers(test.frame[column])[0]
    if stored.prediction:
        is_found = predicted is not None and is_confidence(values, predicted, actual)
        return ConfidenceLayout(column, predicted_as, stored.prediction) if is_found else None
    if unnamed := _unnamed_prediction(test, target, values, actual, labels):
        raise _AmbiguousLayoutError(
            "probability" if stored.probability else "score",
            f"'{column}' is never below 0.5, and seems to be the confidence of the label in '{unnamed}'. Name that "
            f"column as `prediction`. If '{column}' is the probability of '{labels.classes[1]}' after all, write "
            f'`probability: {{"{labels.classes[1]}": "{column}"}}`.',
        )
    return None


def probability_vectors(table: SourceTable, column: str, width: int | None = None) -> np.ndarray:
    """Parse each cell into a row of probabilities; NaN where it is blank."""
    vectors, unread = as_vectors(table.frame[column], width)
    problem = f"this is no list of {vectors.shape[1]} probabilities, one for each class. Correct it, or leave it blank."
    columns.refuse(table, column, unread, problem)
    is_wrong = (np.abs(vectors - 0.5) > 0.5 + ROUNDING).any(axis=1) | (np.abs(vectors.sum(axis=1) - 1) > SUM_TOLERANCE)
    problem = "these are no probabilities, which lie between 0 and 1 and add up to 1. Name the column that holds those."
    columns.refuse(table, column, is_wrong, problem)
    return vectors.clip(0, 1)


def best_order(vectors: np.ndarray, known: np.ndarray, assumed: list[int]) -> tuple[list[int], float]:
    """Return the class order of the vectors that best matches `known`, and its lead over `assumed` as a z-score.

    It maximises the summed covariance of each probability with its class, as the true order does for a calibrated
    model.
    """
    usable = ~np.isnan(known) & ~np.isnan(vectors).any(axis=1)
    if usable.sum() < 2:
        return assumed, 0.0
    centred, classes = vectors[usable] - vectors[usable].mean(axis=0), known[usable].astype(np.intp)
    agreement = np.array([np.bincount(classes, place, len(assumed)) for place in centred.T])
    best, rows = linear_sum_assignment(agreement, maximize=True)[1], np.arange(len(classes))
    lead = centred[rows, np.argsort(best)[classes]] - centred[rows, np.argsort(assumed)[classes]]
    if lead.mean() <= ROUNDING:
        return assumed, 0.0
    return best.tolist(), float(lead.mean() * np.sqrt(len(lead)) / max(lead.std(), ROUNDING))


def sorted_order(classes: list[str]) -> list[int]:
    """Return the class indices in scikit-learn's order: by number, else by name."""
    return np.argsort(as_labels(pd.Series(classes, dtype="str")).codes).tolist()


def _checked_order(vectors: np.ndarray, known: np.ndarray, labels: Labels) -> list[int]:
    """Return the sorted order if the data supports it. Classes 0, 1, 2… are assumed unless it clearly does not."""
    classes = list(labels.classes)
    if vectors.shape[1] != len(classes):
        raise _AmbiguousLayoutError(
            "classes",
            f"each list holds {vectors.shape[1]} probabilities, but {labels.known_to} has {len(classes)} classes, "
            f"{quoted(classes)}. List the model's classes here, in its order.",
        )
    assumed = sorted_order(classes)
    best, lead = best_order(vectors, known, assumed)
    is_numbered = [normalise_label(classes[index]) for index in assumed] == list(map(str, range(len(classes))))
    if lead < CLEAR_Z if is_numbered else best == assumed and not np.isnan(known).all():
        return assumed
    hint = f" The data suggests [{', '.join(classes[index] for index in best)}]." * (best != assumed)
    raise _AmbiguousLayoutError(
        "classes",
        "the order of the classes in each list of probabilities is not known. List them here, in the model's "
        f"order.{hint}",
    )


def positive_probability(confidence: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Convert the predicted class's probability to the positive class's. NaN where either input is blank."""
    return np.select([predicted == 1, predicted == 0], [confidence, 1 - confidence], np.nan)


def is_confidence(values: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> bool:
    """Return whether a column holds the probability of the predicted label, not that of the positive class.

    It does if a threshold separates the labels only under that reading, and the outcomes do not clearly prefer the
    other. Where no label is positive, any threshold would do, so the outcomes must prefer this reading.
    """
    usable = ~np.isnan(values) & ~np.isnan(predicted)
    values, predicted, actual = values[usable], predicted[usable], actual[usable]
    if not (predicted == 0).any() or (np.abs(values - 0.5) > 0.5 + ROUNDING).any():
        return False
    recovered = positive_probability(values, predicted)
    gain = _auc(recovered, actual) - _auc(values, actual)
    if not predicted.any():
        return bool(values.min() >= 0.5 - ROUNDING and not gain <= 0)
    return _separates(recovered, predicted) and not _separates(values, predicted) and not gain < -CLEAR_AUC


def _separates(values: np.ndarray, predicted: np.ndarray) -> bool:
    return bool(values[predicted == 0].max() <= values[predicted == 1].min() + ROUNDING)


def _auc(score: np.ndarray, actual: np.ndarray) -> float:
    """Return the ROC AUC; NaN unless both outcomes occur."""
    known = ~np.isnan(actual)
    return auc(score[known], actual[known] == 1) if len(np.unique(actual[known])) == 2 else np.nan


def _unnamed_prediction(
    test: SourceTable, target: str, values: np.ndarray, actual: np.ndarray, labels: Labels
) -> str | None:
    """Return the label column, if any, whose confidence the values are: they rank backwards where it is negative."""
    if (values < 0.5 - ROUNDING).any() or (values > 1 + ROUNDING).any():
        return None
    fits = {}
    for name, column in test.frame.items():
        if name == target or column.head(TRIAL_ROWS).nunique() > 2:
            continue
        if None in map(labels.index, as_labels(column).categories):
            continue
        predicted = labels.read(test, str(name))
        usable = ~np.isnan(values) & ~np.isnan(predicted)
        negative = usable & (predicted == 0)
        if _auc(values[negative], actual[negative]) < 0.5 - CLEAR_AUC and is_confidence(values, predicted, actual):
            fits[str(name)] = _auc(positive_probability(values, predicted)[usable], actual[usable])
    return max(fits, key=fits.__getitem__, default=None)

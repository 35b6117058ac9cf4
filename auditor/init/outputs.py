"""Recognises the columns that hold a model's output, by their names and values."""

import numpy as np
import pandas as pd

from auditor.init.context import (
    GuessContext,
    class_key,
    holds_fractions,
    holds_numbers,
    holds_probabilities,
    name_contains,
    name_matches,
    varies,
    words,
)
from auditor.inputs.numbers import as_vectors, holds_vectors
from auditor.inputs.values import as_labels
from auditor.tasks.labels import numbered
from auditor.tasks.stored_probabilities import is_confidence, positive_probability

PREDICTION = (
    r"pred\w*|probs?|probas?|probabilit\w+|score|risk|forecast|y ?hat|fitted|estimated?|propensity|logit|pd|confidence"
)
POINT_PREDICTION = r"pred\w*|forecast|y ?hat|fitted|estimated?"
SUM_TOLERANCE = 0.02  # probabilities are often rounded
MAX_CLASSES = 50
DETECTOR_CLASSES = ["-1", "1"]  # an outlier and an inlier
MIN_KNOWN_SHARE = 0.8  # of predicted labels; the rest may be of classes that no outcome has


def is_prediction(name: str) -> bool:
    return name_contains(name, PREDICTION) or name_matches(name, r"p|p .+")


def named_outputs(context: GuessContext) -> list[str]:
    """Return the unassigned columns whose names suggest predictions, the likeliest first."""
    candidates = [name for name in context.unassigned() if name not in context.features]
    is_mlr3 = "truth" in context.test
    named = [name for name in candidates if is_prediction(name) or (is_mlr3 and name == "response")]
    return sorted(named, key=lambda name: not name_contains(name, POINT_PREDICTION))


def stored_outputs(context: GuessContext, outcomes: list[str]) -> dict[str, pd.Series | None]:
    """Return the columns that may predict any of `outcomes`, each with one value per row of the sample.

    The value is None for a column that is constant, or that adds nothing to another column.
    """
    sample = context.sample
    found: dict[str, pd.Series | None] = {name: sample[name] for name in named_outputs(context)}
    probabilities = [name for name in found if holds_probabilities(sample[name])]
    for name in [name for name in found if sample[name].nunique() == 2]:
        codes = np.where(sample[name].notna(), as_labels(sample[name]).codes, np.nan)
        for column in probabilities:
            if is_confidence(values := sample[column].to_numpy(float), codes, np.full(len(codes), np.nan)):
                found[column] = pd.Series(positive_probability(values, codes), sample.index, name=column)
        if probabilities:
            found[name] = None
    for name in (name for name in outcomes if name in sample and sample[name].nunique() <= MAX_CLASSES):
        if len(columns := probability_columns(context, list(context.label_counts(name).index))) > 1:
            likeliest = np.array(list(columns))[sample[list(columns.values())].to_numpy().argmax(axis=1)]
            *_, last = columns.values()
            found |= dict.fromkeys(columns.values())
            found[last] = sample[last] if len(columns) == 2 else pd.Series(likeliest, sample.index, name=last)
    for name, lists in probability_lists(context).items():
        positions = pd.Categorical(lists.argmax(axis=1), range(lists.shape[1]))
        found[name] = pd.Series(lists[:, 1] if lists.shape[1] == 2 else positions, sample.index, name=name)
    return {name: each if each is not None and varies(each) else None for name, each in found.items()}


def holds_classes(values: pd.Series, classes: list[str]) -> bool:
    """Return whether most values are among `classes`, and the rest have few distinct values."""
    if holds_fractions(values) or values.nunique() > 2 * len(classes):
        return False
    counts = as_labels(values).value_counts()
    is_known = counts.index.map(class_key).isin(list(map(class_key, classes)))
    return bool(counts[is_known].sum() >= MIN_KNOWN_SHARE * counts.sum())


def holds_codes_for(values: pd.Series, classes: list[str]) -> bool:
    """Return whether the values could be codes for `classes`: 0, 1, 2 and so on, or a detector's -1 and 1."""
    if not holds_numbers(values) or values.nunique() != len(classes):
        return False
    return list(as_labels(values).categories) in (numbered(len(classes)), DETECTOR_CLASSES)


def unknown_labels(predicted: pd.Series, classes: list[str]) -> list[str]:
    """Return the predicted labels that are not among `classes`."""
    return [label for label in as_labels(predicted).categories if class_key(label) not in map(class_key, classes)]


def is_named_after(name: str, label: str) -> bool:
    return bool(words(label)) and f" {words(name)}".endswith(f" {words(label)}")


def probability_columns(context: GuessContext, classes: list[str]) -> dict[str, str]:
    """Return the column named after each class, or nothing unless those columns sum to 1."""
    named = [name for name in context.unassigned() if any(is_named_after(name, label) for label in classes)]
    probabilities = [name for name in named if holds_probabilities(context.test[name])]
    columns = {
        label: min((n for n in probabilities if is_named_after(n, label)), key=len, default="") for label in classes
    }
    if not all(columns.values()):
        return {}
    totals = context.test[list(columns.values())].dropna().sum(axis=1)
    return columns if np.allclose(totals, 1, atol=SUM_TOLERANCE) else {}


def probability_lists(context: GuessContext) -> dict[str, np.ndarray]:
    """Return the sample as a matrix, for each unassigned column whose cells are lists of probabilities."""
    sample = context.sample
    lists = {name: as_vectors(sample[name])[0] for name in context.unassigned() if holds_vectors(sample[name])}
    return {name: each for name, each in lists.items() if _are_distributions(each[~np.isnan(each).any(axis=1)])}


def _are_distributions(rows: np.ndarray) -> bool:
    return bool((rows >= 0).all() and np.allclose(rows.sum(axis=1), 1, atol=SUM_TOLERANCE))

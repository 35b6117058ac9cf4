"""Recognises the columns that hold a model's output, by their names and by what they hold."""

import numpy as np
import pandas as pd

from auditor.init.evidence import (
    Evidence,
    bare,
    holds_fractions,
    holds_numbers,
    holds_probabilities,
    is_called,
    mentions,
    varies,
    words,
)
from auditor.inputs.values import as_labels
from auditor.inputs.vectors import as_vectors, holds_vectors
from auditor.tasks.labels import numbered
from auditor.tasks.stored_probabilities import is_confidence, of_positive

PREDICTION = (
    r"pred\w*|probs?|probas?|probabilit\w+|score|risk|forecast|y ?hat|fitted|estimated?|propensity|logit|pd|confidence"
)
POINT = r"pred\w*|forecast|y ?hat|fitted|estimated?"
SUM_TOLERANCE = 0.02  # probabilities are often rounded
MOST_CLASSES = 50
DETECTOR_CLASSES = ["-1", "1"]  # an outlier and an inlier
KNOWN_SHARE = 0.8  # of predicted labels; the rest may be of classes that no outcome has


def is_prediction(name: str) -> bool:
    return mentions(name, PREDICTION) or is_called(name, r"p|p .+")


def named_outputs(evidence: Evidence) -> list[str]:
    """The free columns whose names suggest predictions, the likeliest first."""
    free = [name for name in evidence.free() if name not in evidence.features]
    named = [name for name in free if is_prediction(name) or (name == "response" and "truth" in evidence.test)]  # mlr3
    return sorted(named, key=lambda name: not mentions(name, POINT))


def stored_outputs(evidence: Evidence, outcomes: list[str]) -> dict[str, pd.Series | None]:
    """The columns that may predict any of these, each with the sample's predictions as one value a row.

    That is None for a column that says nothing, or nothing that another does not say better.
    """
    sample = evidence.sample
    found: dict[str, pd.Series | None] = {name: sample[name] for name in named_outputs(evidence)}
    shares = [name for name in found if holds_probabilities(sample[name])]
    for name in [name for name in found if sample[name].nunique() == 2]:
        said = np.where(sample[name].notna(), as_labels(sample[name]).codes, np.nan)
        for share in shares:
            if is_confidence(values := sample[share].to_numpy(float), said, np.full(len(said), np.nan)):
                found[share] = pd.Series(of_positive(values, said), sample.index, name=share)
        if shares:
            found[name] = None
    for name in (name for name in outcomes if name in sample and sample[name].nunique() <= MOST_CLASSES):
        if len(columns := by_class(evidence, list(evidence.labels(name).index))) > 1:
            likeliest = np.array(list(columns))[sample[list(columns.values())].to_numpy().argmax(axis=1)]
            *_, last = columns.values()
            found |= dict.fromkeys(columns.values())
            found[last] = sample[last] if len(columns) == 2 else pd.Series(likeliest, sample.index, name=last)
    for name, lists in probability_lists(evidence).items():
        places = pd.Categorical(lists.argmax(axis=1), range(lists.shape[1]))
        found[name] = pd.Series(lists[:, 1] if lists.shape[1] == 2 else places, sample.index, name=name)
    return {name: each if each is not None and varies(each) else None for name, each in found.items()}


def holds_classes(values: pd.Series, classes: list[str]) -> bool:
    """Whether most values are of these classes, and the others of very few."""
    if holds_fractions(values) or values.nunique() > 2 * len(classes):
        return False
    counts = as_labels(values).value_counts()
    is_known = counts.index.map(bare).isin(list(map(bare, classes)))
    return bool(counts[is_known].sum() >= KNOWN_SHARE * counts.sum())


def holds_codes_for(values: pd.Series, classes: list[str]) -> bool:
    """Whether the values could be a model's codes for these classes: 0, 1, 2 and so on, or a detector's -1 and 1."""
    if not holds_numbers(values) or values.nunique() != len(classes):
        return False
    return list(as_labels(values).categories) in (numbered(len(classes)), DETECTOR_CLASSES)


def other_labels(predicted: pd.Series, classes: list[str]) -> list[str]:
    """The predicted labels that are none of these classes."""
    return [label for label in as_labels(predicted).categories if bare(label) not in map(bare, classes)]


def names_class(name: str, label: str) -> bool:
    return bool(words(label)) and f" {words(name)}".endswith(f" {words(label)}")


def by_class(evidence: Evidence, classes: list[str]) -> dict[str, str]:
    """A column named after each class, if they add up to 1."""
    named = [name for name in evidence.free() if any(names_class(name, label) for label in classes)]
    shares = [name for name in named if holds_probabilities(evidence.test[name])]
    columns = {label: min((n for n in shares if names_class(n, label)), key=len, default="") for label in classes}
    if not all(columns.values()):
        return {}
    totals = evidence.test[list(columns.values())].dropna().sum(axis=1)
    return columns if np.allclose(totals, 1, atol=SUM_TOLERANCE) else {}


def probability_lists(evidence: Evidence) -> dict[str, np.ndarray]:
    """The sample's numbers, for each free column that has a list of probabilities in every cell."""
    lists = {
        name: as_vectors(evidence.sample[name])[0] for name in evidence.free() if holds_vectors(evidence.sample[name])
    }
    return {name: each for name, each in lists.items() if _add_up(each[~np.isnan(each).any(axis=1)])}


def _add_up(rows: np.ndarray) -> bool:
    return bool((rows >= 0).all() and np.allclose(rows.sum(axis=1), 1, atol=SUM_TOLERANCE))

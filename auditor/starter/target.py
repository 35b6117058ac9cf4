"""Guesses which column holds the outcome: from the model where there is one, else from names."""

import numpy as np
import pandas as pd

from auditor.errors import InputError
from auditor.inputs.values import as_labels, label_of
from auditor.starter.clock import holds_dates
from auditor.starter.evidence import Evidence, holds_fractions, holds_numbers, is_called, mentions, varies, words
from auditor.starter.units import ID, SENSITIVE
from auditor.tasks.labels import meaning

OUTCOME = r"target|label|outcome|actuals?|truth|observed|obs|relevance|relevant|response"
SHORT_OUTCOME = r"y|y (true|test)|class|true class|rel"
PREDICTION = r"pred\w*|prob|proba|probability|score|risk|forecast|y ?hat|fitted|estimated?|propensity|logit|pd"
MAX_CLASSES = 50


def bare(label: str) -> str:
    """The same for labels that differ only in case, a final stop or their way of writing yes."""
    return meaning(label.strip(" ."))


def is_prediction(name: str) -> bool:
    return mentions(name, PREDICTION) or is_called(name, r"p|p .+")


def guess_target(evidence: Evidence) -> tuple[str, str]:
    """The column and the reason."""
    unused = [name for name in evidence.shared() if name not in evidence.features and _could_be_outcome(evidence, name)]
    if evidence.train is not None:  # a test set may have no outcomes yet
        awaited = [name for name in evidence.train if name not in evidence.test or evidence.test[name].isna().all()]
        unused += [name for name in awaited if name not in evidence.features and varies(evidence.train[name])]
    candidates, reason = _like_the_output(evidence, unused)
    if not candidates:
        raise InputError("No column looks like the outcome. Name it with --target.")
    candidates = [name for name in candidates if not is_prediction(name)] or candidates
    if evidence.features and len(candidates) == 1:
        return candidates[0], reason
    if named := [name for name in candidates if mentions(name, OUTCOME) or is_called(name, SHORT_OUTCOME)]:
        return named[0], "its name suggests the outcome"
    predictions = [name for name in evidence.free() if is_prediction(name) and name not in candidates]
    if echoed := [name for name in candidates if any(f" {words(name)} " in f" {words(p)} " for p in predictions)]:
        return echoed[0], "a column of predictions is named after it"
    if fits := _fits(evidence, [name for name in candidates if name in evidence.test], predictions):
        return max(fits, key=lambda name: fits[name]), "the predictions follow it more closely than any other column"
    plausible = [name for name in candidates if not mentions(name, SENSITIVE)] or candidates
    return plausible[-1], "it is the last column that could be the outcome"


def _could_be_outcome(evidence: Evidence, name: str) -> bool:
    values = evidence.tables[0][name]
    if is_called(name, ID) or not varies(values) or holds_dates(values):
        return False
    return holds_numbers(values) or _has_few_values(evidence, values)


def _has_few_values(evidence: Evidence, values: pd.Series) -> bool:
    return values.nunique() <= max(MAX_CLASSES, len(evidence.classes))


def _like_the_output(evidence: Evidence, unused: list[str]) -> tuple[list[str], str]:
    model, first = evidence.model, evidence.tables[0]
    if model is None:
        return unused, ""
    if model.output == "number":
        return [name for name in unused if holds_numbers(first[name])], "it holds numbers that the model does not use"
    discrete = [name for name in unused if not holds_fractions(first[name])]
    if not evidence.classes:
        return discrete if model.output != "unknown" else unused, "the model does not use it"
    few = [name for name in discrete if _has_few_values(evidence, evidence.column(name))]
    labels = {name: set(map(bare, evidence.labels(name).index)) for name in few}
    classes = set(map(bare, evidence.classes))
    as_many = [name for name in labels if len(labels[name]) == len(classes)]
    matching = [name for name in as_many if labels[name] == classes]
    is_numbered = all(map(str.isdigit, classes))  # then any yes/no column would pass for some of the classes
    if not matching and not (as_many and is_numbered):
        matching = [name for name in labels if labels[name] <= classes]
    if matching:
        return matching, "the model does not use it, and its values are the model's classes"
    return as_many, "the model does not use it, and it has as many values as the model has classes"


def _fits(evidence: Evidence, candidates: list[str], predictions: list[str]) -> dict[str, float]:
    sample, predicted = evidence.sample, evidence.signal
    if predicted is None and predictions:
        predicted = sample[predictions[0]]
    if predicted is None:
        return {}
    fits = {name: _fit(predicted, sample[name]) for name in candidates}
    return {name: share for name, share in fits.items() if np.isfinite(share)}


def _fit(predicted: pd.Series, values: pd.Series) -> float:
    """How closely predictions follow a column: agreement for labels, else the share of variance explained."""
    if not holds_numbers(predicted):
        return float((predicted.map(label_of) == values.map(label_of)).mean())
    predicted = predicted.astype(float).where(np.isfinite(predicted))
    if holds_numbers(values) and values.nunique() > 2:
        values = values.astype(float).where(np.isfinite(values))
        errors, spread = values - predicted, values.var()
    else:
        errors, spread = predicted - predicted.groupby(as_labels(values)).transform("mean"), predicted.var()
        spread *= 1 - values.nunique() / len(values)  # many labels explain much by chance
    return float(1 - (errors**2).mean() / spread) if spread > 0 else np.nan

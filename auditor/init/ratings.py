"""Suggests the keys of a rating system: its grades, master scale, amounts and earlier grades."""

import pandas as pd

from auditor.init.context import GuessContext, holds_fractions, holds_numbers
from auditor.init.draft import Draft
from auditor.init.outputs import is_binned_from, is_one_to_one
from auditor.inputs.values import as_labels
from auditor.study.identifiers import name_contains
from auditor.tasks.traits import Traits

GRADE = r"grade|rating|pool"
EARLIER = r"prev|previous|prior|earlier|last|old|former|start|initial|lag"
AMOUNT = r"ead|exposure|outstanding|balance"
MIN_SHARED_LABELS = 0.8  # of the earlier grades; the others may say "new" or "unrated"


def propose_ratings(context: GuessContext, draft: Draft, traits: Traits) -> None:
    sample, values = context.sample, draft.values()
    stored = [values.get(f"columns.{key}") for key in ("probability", "score", "prediction")]
    outputs = [sample[name] for name in stored if isinstance(name, str) and name in sample]
    free = [name for name in context.unassigned() if name not in context.features]
    # With a model, most columns are features and say nothing by their values, so only names are followed.
    named = [name for name in free if name_contains(name, GRADE)]
    if not (outputs or named) or not (traits.has_positive_class or traits.predicts_amounts):
        return
    predicted = outputs[0] if outputs else context.model_score
    if predicted is None:
        return
    candidates = dict.fromkeys([*named, *(free if outputs and traits.has_positive_class else [])])
    current = (name for name in candidates if not name_contains(name, EARLIER))
    grade = draft.stated("calibration.grade") or next((n for n in current if _grades(predicted, sample[n])), None)
    if grade not in sample:
        return
    noun = "pools" if traits.predicts_amounts else "rating grades"
    draft.suggest("calibration.grade", grade, f"it seems to hold {noun} of the predictions, to test one by one")
    others = [name for name in free if name != grade]
    found = {
        "master_scale": (
            (name for name in others if holds_fractions(sample[name]) and is_one_to_one(sample[grade], sample[name])),
            "it has one value for each of them",
        ),
        "amount": (
            (name for name in sample if name_contains(name, AMOUNT) and holds_numbers(sample[name])),
            "by its name, the amount at default",
        ),
        "earlier_grade": (
            (name for name in others if name_contains(name, EARLIER) and _shares_labels(sample[name], sample[grade])),
            "it has the same labels, so migration can be measured",
        ),
    }
    for key, (names, reason) in found.items():
        if name := next(names, None):
            draft.suggest(f"calibration.{key}", name, reason)


def _grades(predicted: pd.Series, values: pd.Series) -> bool:
    """Return whether the values are bins of the predictions, or the predictions are their master scale."""
    return not holds_fractions(values) and (is_binned_from(predicted, values) or is_one_to_one(values, predicted))


def _shares_labels(earlier: pd.Series, grade: pd.Series) -> bool:
    labels = pd.Series(as_labels(earlier)).dropna()
    return bool(labels.isin(as_labels(grade).categories).mean() >= MIN_SHARED_LABELS)

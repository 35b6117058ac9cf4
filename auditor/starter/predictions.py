"""Guesses which columns hold stored predictions, for a card without a model."""

import numpy as np
import pandas as pd

from auditor.inputs.values import as_labels
from auditor.starter.draft import Draft
from auditor.starter.evidence import Evidence, holds_fractions, holds_numbers, mentions, words
from auditor.starter.target import bare, is_prediction

ENDS = {"lower": r"lower|low|lo|lwr", "upper": r"upper|high|hi|upr"}
LAYOUT = r"horizon|step|lead|fold|weight|id"
POINT = r"pred\w*|forecast|y ?hat"
ROUNDING = 5e-7  # how far arithmetic may take a probability past 0 or 1
SUM_TOLERANCE = 0.02  # probabilities are often rounded
NARROW = 3  # a table with no more spare columns than this is taken for a file of results
NOTHING_TO_AUDIT = (
    "There is nothing to audit yet: no model was given, and no column looks like predictions. Set `path` under "
    "`model`, or add the predictions to the test table and name that column under `columns`."
)
OFFERS = {
    "binary": {"probability": "of the positive class", "score": "ranks cases but is no probability"},
    "ranking": {"score": "by which the rows of a query are ranked"},
}


def propose_predictions(evidence: Evidence, draft: Draft, task: str, target: str, positive: str | None) -> None:
    reasons = _candidates(evidence)
    classes = list(evidence.labels(target).index) if task in ("binary", "multiclass") else []
    by_class = _by_class(evidence, classes) if classes else {}
    numbers = [name for name in reasons if holds_numbers(evidence.test[name]) and name not in by_class.values()]
    found: dict[str, str | None] = {}
    if by_class:
        evidence.taken |= set(by_class.values())
        draft.guess("columns.probability", by_class, "a column for each class, and they add up to 1")
    if classes:
        found["prediction"] = evidence.take(name for name in reasons if _holds_classes(evidence.test[name], classes))
    if task == "binary" and not by_class:
        found |= _probability_or_score(evidence, [name for name in numbers if not _of_another(name, classes, positive)])
    if task == "ranking":
        found["score"] = evidence.take(numbers)
    if task in ("regression", "forecast"):
        found["prediction"] = evidence.take(name for name in numbers if not mentions(name, "|".join(ENDS.values())))
        _propose_interval(evidence, draft, found["prediction"])
    for key, name in found.items():
        if name:
            draft.guess(f"columns.{key}", name, reasons[name])
    if found.get("score") and task == "binary":
        draft.offer("columns.score_direction", "lower", "if a low score means positive")
    if not (by_class or any(found.values())):
        _ask_for_predictions(draft, task)


def _probability_or_score(evidence: Evidence, numbers: list[str]) -> dict[str, str | None]:
    graded = [name for name in numbers if evidence.test[name].nunique() > 2]
    if probability := evidence.take(name for name in graded if _holds_probabilities(evidence.test[name])):
        return {"probability": probability}
    return {"score": evidence.take(filter(is_prediction, graded))}


def _ask_for_predictions(draft: Draft, task: str) -> None:
    draft.to_do.append(NOTHING_TO_AUDIT)
    draft.offer("model.path", "model.skops", "the model's file, or module:function")
    for key, comment in OFFERS.get(task, {"prediction": "the predicted outcome"}).items():
        draft.offer(f"columns.{key}", "COLUMN", comment)


def _candidates(evidence: Evidence) -> dict[str, str]:
    """Likeliest first, each with its reason."""
    free = evidence.free()
    named = sorted(filter(is_prediction, free), key=lambda name: not mentions(name, POINT))
    reasons = dict.fromkeys(named, "its name suggests predictions")
    for name in free:
        if evidence.train is not None and name not in evidence.train and not mentions(name, LAYOUT):
            reasons.setdefault(name, "only the test set has it")
        elif len(free) <= NARROW and _holds_probabilities(evidence.test[name]):
            reasons.setdefault(name, "it lies between 0 and 1, in a table with little else")
    return reasons


def _holds_probabilities(values: pd.Series) -> bool:
    return holds_fractions(values) and bool(values.min() > -ROUNDING and values.max() < 1 + ROUNDING)


def _holds_classes(values: pd.Series, classes: list[str]) -> bool:
    known = set(map(bare, classes))
    return not holds_fractions(values) and all(bare(label) in known for label in as_labels(values).categories)


def _names_class(name: str, label: str) -> bool:
    return bool(words(label)) and f" {words(name)}".endswith(f" {words(label)}")


def _of_another(name: str, classes: list[str], positive: str | None) -> bool:
    """Whether a column such as `p_no` is about the class that is not positive."""
    named = [label for label in classes if _names_class(name, label)]
    return bool(named) and max(named, key=len) != positive


def _by_class(evidence: Evidence, classes: list[str]) -> dict[str, str]:
    shares = [name for name in evidence.free() if _holds_probabilities(evidence.test[name])]
    columns = {label: min((n for n in shares if _names_class(n, label)), key=len, default="") for label in classes}
    if not all(columns.values()):
        return {}
    totals = evidence.test[list(columns.values())].dropna().sum(axis=1)
    return columns if np.allclose(totals, 1, atol=SUM_TOLERANCE) else {}


def _propose_interval(evidence: Evidence, draft: Draft, prediction: str | None) -> None:
    test = evidence.test
    numbers = [name for name in evidence.free() if holds_numbers(test[name])]
    lower, upper = (next((name for name in numbers if mentions(name, end)), None) for end in ENDS.values())
    if not (prediction and lower and upper):
        return
    if not ((test[lower] > test[prediction]) | (test[upper] < test[prediction])).any():
        for key, name in zip(ENDS, (lower, upper), strict=True):
            draft.guess(f"columns.{key}", evidence.take([name]), "by its name, and the two enclose the predictions")

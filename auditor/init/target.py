"""Guesses which column holds the outcome, checks the guess against the predictions, and asks where several fit."""

from collections.abc import Callable
from typing import NoReturn

import pandas as pd

from auditor.init.column_roles import SENSITIVE
from auditor.init.context import GuessContext, class_key, holds_fractions, holds_numbers, holds_probabilities, varies
from auditor.init.draft import Unsettled
from auditor.init.outputs import (
    CLEAR_Z,
    MAX_CLASSES,
    POINT_PREDICTION,
    bias_z,
    has_skill,
    holds_classes,
    holds_codes_for,
    is_associated,
    is_binned_from,
    is_one_to_one,
    stored_outputs,
)
from auditor.init.time_columns import holds_dates
from auditor.inputs.values import as_labels, quoted
from auditor.study.identifiers import ID, name_contains, name_matches, words

OUTCOME = r"target|label|outcome|actuals?|truth|observed|obs|relevance|relevant|response"
SHORT_OUTCOME = r"y|y (true|test)|true|class|true class|rel"
BOOKKEEPING = r"unnamed \d+|(cv )?(fold|resample|split)( \w+)?|(sample|sampling|case) weights?"

NAME_IT = "Name it with --target."

AgreementTest = Callable[[pd.Series, pd.Series], bool]  # given the predictions and a candidate column


def guess_target(context: GuessContext) -> tuple[str, str]:
    """Return the target column and the reason for it. Raise Unsettled if none fits, or several do."""
    scale = context.model.scale if context.model else None
    if scale and scale.column in context.shared():
        return scale.column, f"the model's formula predicts {scale.expression}"
    unused = [name for name in context.shared() if name not in context.features and _could_be_outcome(context, name)]
    if context.train is not None:  # a test set may have no outcomes yet
        train_only = [name for name in context.train if name not in context.test or context.test[name].isna().all()]
        unused += [name for name in train_only if name not in context.features and varies(context.train[name])]
    candidates, reason = _matching_model_output(context, unused)
    if not candidates:
        raise Unsettled("columns.target", "No column looks like the outcome.", NAME_IT)
    stored = stored_outputs(context, candidates)
    candidates = [name for name in candidates if name not in stored] or candidates
    if len(candidates) == 1:
        return candidates[0], reason or "it is the only column that could be the outcome"
    if context.model_score is not None:
        return _choose_by_predictions(context, candidates, {"": context.model_score})
    predictions = {name: each for name, each in stored.items() if each is not None and name not in candidates}
    return _choose_by_predictions(context, candidates, predictions)


def _choose_by_predictions(
    context: GuessContext, candidates: list[str], predictions: dict[str, pd.Series]
) -> tuple[str, str]:
    """Return the candidate that the names and the predictions point to, and the reason.

    `predictions` holds the sample's predictions by column. A model's own are under the empty name.
    """
    sample = context.sample

    def passing(test: AgreementTest, names: list[str]) -> list[str]:
        def passes(values: pd.Series) -> bool:
            return any(_could_predict(each, values) and test(each, values) for each in predictions.values())

        return [name for name in names if name in sample and passes(sample[name])]

    graded = [n for n in candidates if n in sample and any(is_binned_from(p, sample[n]) for p in predictions.values())]
    scales = [n for n in candidates if n in sample and any(is_one_to_one(sample[g], sample[n]) for g in graded)]
    if context.model is None:
        candidates = [name for name in candidates if name not in (*graded, *scales)] or candidates
    associated = passing(is_associated, candidates)
    skilled = passing(has_skill, associated)
    named = [name for name in candidates if name_contains(name, OUTCOME) or name_matches(name, SHORT_OUTCOME)]
    # Such as `churn`, beside `churn_score`.
    stems = [name for name in candidates if any(f" {words(name)} " in f" {words(each)} " for each in predictions)]
    for suggested, reason in (
        ([name for name in stems if name in named] or stems, "a column of predictions is named after it"),
        (named, "its name suggests the outcome"),
    ):
        if not suggested:
            continue
        if fitting := [name for name in suggested if name in associated]:
            return _require_one(fitting), f"{reason}, and the predictions follow it"
        if suggested is named or len(suggested) == 1:
            return _require_one([*suggested, *skilled]), reason
    if associated:
        possible = passing(lambda *_: True, candidates)
        biases = {name: min(bias_z(each, sample[name]) for each in predictions.values()) for name in possible}
        is_score = not (skilled or any(name_contains(name, POINT_PREDICTION) for name in predictions))
        if is_score:  # which separates two classes
            associated = [name for name in associated if sample[name].nunique() == 2] or associated
        best, *equals = [name for name in skilled if biases[name] <= CLEAR_Z] or skilled or associated
        # A weak model follows one of its features more closely than its outcome, but has the outcome's mean.
        closer = [name for name in possible if biases[name] < min(biases[best], CLEAR_Z)]
        similar = [name for name in associated if _share_prefix(name, best)]
        fitting = list(dict.fromkeys([best, *equals, *closer, *similar]))
        return _require_one(fitting), "the predictions fit it, and no other column"
    plausible = [name for name in candidates if not name_contains(name, SENSITIVE)] or candidates
    if context.model and not predictions:
        is_class = {name: context.column(name).nunique() <= MAX_CLASSES for name in plausible}
        alike = [name for name in plausible if is_class[name] == is_class[plausible[-1]]]
        return _require_one(alike), "it is the last column that could be the outcome, and no other is of its kind"
    if predictions:
        possible = passing(lambda *_: True, plausible) or plausible
        if len(possible) > 1:
            _ask_for_target(possible, "The predictions agree with no column")
        return possible[0], "it is the only column that could be the outcome"
    return plausible[-1], "it is the last column that could be the outcome"


def _require_one(names: list[str]) -> str:
    if len(names) > 1:
        _ask_for_target(names, "Several columns could be the outcome")
    return names[0]


def _ask_for_target(names: list[str], doubt: str) -> NoReturn:
    raise Unsettled("columns.target", f"{doubt}. Which is it: {quoted(names, 10)}?", NAME_IT, names)


def _share_prefix(first: str, second: str) -> bool:
    """Return whether two names start alike, as `default_12m` and `default_24m` do: a biased model may fit either."""
    return words(first).split()[:1] == words(second).split()[:1]


def _could_predict(predicted: pd.Series, outcome: pd.Series) -> bool:
    """Return whether the types fit: probabilities need a binary or fractional outcome, and labels need its classes."""
    if predicted.name is None:  # a model's, whose classes have been matched
        return True
    if isinstance(predicted.dtype, pd.CategoricalDtype) and len(predicted.cat.categories) == outcome.nunique():
        return True  # such as the positions in a list of probabilities
    if not holds_numbers(predicted) or (predicted.nunique() == 2 and not holds_fractions(predicted)):
        classes = [] if holds_fractions(outcome) else list(as_labels(outcome).categories)
        return holds_classes(predicted, classes) or holds_codes_for(predicted, classes)
    if holds_probabilities(predicted):
        return outcome.nunique() == 2 or holds_probabilities(outcome)
    return True


def _could_be_outcome(context: GuessContext, name: str) -> bool:
    values = context.tables[0][name]
    if name_matches(name, f"{ID}|{BOOKKEEPING}") or not varies(values) or holds_dates(values):
        return False
    return holds_numbers(values) or _has_few_values(context, values)


def _has_few_values(context: GuessContext, values: pd.Series) -> bool:
    return values.nunique() <= max(MAX_CLASSES, len(context.classes))


def _matching_model_output(context: GuessContext, unused: list[str]) -> tuple[list[str], str]:
    """Return the unused columns whose values could be what the model predicts, and the reason."""
    model, first = context.model, context.tables[0]
    if model is None:
        return unused, ""
    if model.is_detector:
        two_valued = [name for name in unused if context.column(name).nunique() == 2]
        return two_valued, "the model does not use it, and it has two values"
    if model.output == "number":
        return [name for name in unused if holds_numbers(first[name])], "it holds numbers that the model does not use"
    discrete = [name for name in unused if not holds_fractions(first[name])]
    if not context.classes:
        return discrete if model.output != "unknown" else unused, "the model does not use it"
    few = [name for name in discrete if _has_few_values(context, context.column(name))]
    labels = {name: set(map(class_key, context.label_counts(name).index)) for name in few}
    classes = set(map(class_key, context.classes))
    as_many = [name for name in labels if len(labels[name]) == len(classes)]
    matching = [name for name in as_many if labels[name] == classes]
    is_numbered = all(map(str.isdigit, classes))  # then any yes/no column would pass for some of the classes
    if not matching and not (as_many and is_numbered):
        matching = [name for name in labels if labels[name] <= classes]
    if matching:
        return matching, "the model does not use it, and its values are the model's classes"
    return as_many, "the model does not use it, and it has as many values as the model has classes"

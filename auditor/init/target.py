"""Guesses which column holds the outcome, checks the guess against the predictions, and asks where several fit."""

from collections.abc import Callable
from typing import NoReturn

import pandas as pd

from auditor.errors import InputError
from auditor.init.agreement import CLEAR_Z, bias, follows, has_skill, is_graded_from
from auditor.init.clock import holds_dates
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
from auditor.init.outputs import MOST_CLASSES, POINT, holds_classes, holds_codes_for, stored_outputs
from auditor.init.units import ID, SENSITIVE
from auditor.inputs.values import as_labels, quoted

OUTCOME = r"target|label|outcome|actuals?|truth|observed|obs|relevance|relevant|response"
SHORT_OUTCOME = r"y|y (true|test)|true|class|true class|rel"
BOOKKEEPING = r"unnamed \d+|(cv )?(fold|resample|split)( \w+)?|(sample|sampling|case) weights?"

Test = Callable[[pd.Series, pd.Series], bool]  # of the predictions and a column


def guess_target(evidence: Evidence) -> tuple[str, str]:
    """The column and the reason. Raises where several columns fit."""
    scale = evidence.model.scale if evidence.model else None
    if scale and scale.column in evidence.shared():
        return scale.column, f"the model's formula predicts {scale.expression}"
    unused = [name for name in evidence.shared() if name not in evidence.features and _could_be_outcome(evidence, name)]
    if evidence.train is not None:  # a test set may have no outcomes yet
        awaited = [name for name in evidence.train if name not in evidence.test or evidence.test[name].isna().all()]
        unused += [name for name in awaited if name not in evidence.features and varies(evidence.train[name])]
    candidates, reason = _like_the_output(evidence, unused)
    if not candidates:
        raise InputError("No column looks like the outcome. Name it with --target.")
    stored = stored_outputs(evidence, candidates)
    candidates = [name for name in candidates if name not in stored] or candidates
    if len(candidates) == 1:
        return candidates[0], reason or "it is the only column that could be the outcome"
    if evidence.signal is not None:
        return _chosen(evidence, candidates, {"": evidence.signal})
    return _chosen(
        evidence,
        candidates,
        {name: each for name, each in stored.items() if each is not None and name not in candidates},
    )


def _chosen(evidence: Evidence, candidates: list[str], predictions: dict[str, pd.Series]) -> tuple[str, str]:
    """`predictions` are those of the sample, by column; a model's have no name."""
    sample = evidence.sample

    def passing(test: Test, names: list[str]) -> list[str]:
        def passes(values: pd.Series) -> bool:
            return any(_could_predict(each, values) and test(each, values) for each in predictions.values())

        return [name for name in names if name in sample and passes(sample[name])]

    graded = [n for n in candidates if n in sample and any(is_graded_from(p, sample[n]) for p in predictions.values())]
    if evidence.model is None:
        candidates = [name for name in candidates if name not in graded] or candidates
    followed = passing(follows, candidates)
    skilled = passing(has_skill, followed)
    named = [name for name in candidates if mentions(name, OUTCOME) or is_called(name, SHORT_OUTCOME)]
    echoed = [name for name in candidates if any(f" {words(name)} " in f" {words(each)} " for each in predictions)]
    for suggested, reason in (
        ([name for name in echoed if name in named] or echoed, "a column of predictions is named after it"),
        (named, "its name suggests the outcome"),
    ):
        if not suggested:
            continue
        if fitting := [name for name in suggested if name in followed]:
            return _only(fitting), f"{reason}, and the predictions follow it"
        if suggested is named or len(suggested) == 1:
            return _only([*suggested, *skilled]), reason
    if followed:
        possible = passing(lambda *_: True, candidates)
        off = {name: min(bias(each, sample[name]) for each in predictions.values()) for name in possible}
        if not (skilled or any(mentions(name, POINT) for name in predictions)):  # a score tells two classes apart
            followed = [name for name in followed if sample[name].nunique() == 2] or followed
        best, *equals = [name for name in skilled if off[name] <= CLEAR_Z] or skilled or followed
        # A weak model follows one of its features more closely than its outcome, but has the outcome's mean.
        closer = [name for name in possible if off[name] < min(off[best], CLEAR_Z)]
        akin = [name for name in followed if _are_akin(name, best)]
        return _only([*dict.fromkeys([best, *equals, *closer, *akin])]), "the predictions fit it, and no other column"
    plausible = [name for name in candidates if not mentions(name, SENSITIVE)] or candidates
    if evidence.model and not predictions:
        is_class = {name: evidence.column(name).nunique() <= MOST_CLASSES for name in plausible}
        alike = [name for name in plausible if is_class[name] == is_class[plausible[-1]]]
        return _only(alike), "it is the last column that could be the outcome, and no other is of its kind"
    if predictions:
        possible = passing(lambda *_: True, plausible) or plausible
        if len(possible) > 1:
            _ask(possible, "The predictions agree with no column")
        return possible[0], "it is the only column that could be the outcome"
    return plausible[-1], "it is the last column that could be the outcome"


def _only(names: list[str]) -> str:
    if len(names) > 1:
        _ask(names, "Several columns could be the outcome")
    return names[0]


def _ask(names: list[str], doubt: str) -> NoReturn:
    raise InputError(f"{doubt}. Which is it: {quoted(names, 10)}? Name it with --target.")


def _are_akin(first: str, second: str) -> bool:
    """Such as `default_12m` and `default_24m`, of which a biased model may fit the wrong one."""
    return words(first).split()[:1] == words(second).split()[:1]


def _could_predict(predicted: pd.Series, outcome: pd.Series) -> bool:
    """A probability is of one of two classes, or of a share; a label is of the outcome's own."""
    if predicted.name is None:  # a model's, whose classes have been matched
        return True
    if isinstance(predicted.dtype, pd.CategoricalDtype) and len(predicted.cat.categories) == outcome.nunique():
        return True  # such as the places in a list of probabilities
    if not holds_numbers(predicted) or (predicted.nunique() == 2 and not holds_fractions(predicted)):
        classes = [] if holds_fractions(outcome) else list(as_labels(outcome).categories)
        return holds_classes(predicted, classes) or holds_codes_for(predicted, classes)
    if holds_probabilities(predicted):
        return outcome.nunique() == 2 or holds_probabilities(outcome)
    return True


def _could_be_outcome(evidence: Evidence, name: str) -> bool:
    values = evidence.tables[0][name]
    if is_called(name, f"{ID}|{BOOKKEEPING}") or not varies(values) or holds_dates(values):
        return False
    return holds_numbers(values) or _has_few_values(evidence, values)


def _has_few_values(evidence: Evidence, values: pd.Series) -> bool:
    return values.nunique() <= max(MOST_CLASSES, len(evidence.classes))


def _like_the_output(evidence: Evidence, unused: list[str]) -> tuple[list[str], str]:
    model, first = evidence.model, evidence.tables[0]
    if model is None:
        return unused, ""
    if model.is_detector:
        return [
            name for name in unused if evidence.column(name).nunique() == 2
        ], "the model does not use it, and it has two values"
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

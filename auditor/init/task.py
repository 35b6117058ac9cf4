"""Guesses the task and, for classification, the positive class and the mapping of labels to classes."""

import pandas as pd

from auditor.errors import InputError
from auditor.init.context import GuessContext, class_key, holds_fractions, holds_numbers
from auditor.init.draft import Draft
from auditor.init.outputs import (
    POINT_PREDICTION,
    holds_classes,
    holds_codes_for,
    is_associated,
    is_prediction,
    named_outputs,
    unknown_labels,
)
from auditor.init.time_columns import Times, propose_forecast
from auditor.inputs.models.scikit import DETECTOR_CLASSES
from auditor.inputs.values import as_labels, quoted
from auditor.study.identifiers import name_contains, name_matches, words
from auditor.tasks.labels import normalise_label
from auditor.tasks.traits import RATES, TRAITS, TaskName, Traits

QUERY = r"(query|q|search|srch|topic|request|impression) ?(id|key|no|number)?"
RELEVANCE = r"relevance|relevant|rel"
NEGATION = r"no|not|non|never|without"
MAX_NUMBERED_CLASSES = 10  # more whole numbers than this are taken for counts
RARER_Z = 2  # standard errors by which a class must fall short of half the cases to count as the rarer


def propose_task(context: GuessContext, draft: Draft, target: str, dates: Times | None) -> Traits:
    if draft.values().get("columns.exposure") and draft.values()["task"] == "regression":
        return RATES
    if task := draft.values().get("task"):
        if TRAITS[task].has_lists:
            _propose_query(context, draft)
        if TRAITS[task].has_series:
            propose_forecast(context, draft, dates)
        return TRAITS[task]
    task, reason = _guess_task(context, draft, target, dates)
    draft.guess("task", task, reason)
    return TRAITS[task]


def _guess_task(context: GuessContext, draft: Draft, target: str, dates: Times | None) -> tuple[TaskName, str]:
    """Return the task and the reason for it. For rankings and forecasts, also propose the columns that they need."""
    model = context.model
    values = context.column(target)
    classes = context.classes
    if holds_numbers(values) and (not classes or name_contains(target, RELEVANCE)) and _propose_query(context, draft):
        return "ranking", "the rows answer queries"
    if classes:
        return "binary" if len(classes) == 2 else "multiclass", f"the model has {len(classes)} classes"
    count = values.nunique() if holds_numbers(values) else len(set(map(class_key, context.label_counts(target).index)))
    gives_numbers = _gives_amounts(context)
    if count <= 2 and not holds_fractions(values):
        if model is None and _predicts_another_class(context, target):
            return "multiclass", "the outcome has two values, and the predictions have more"
        return "binary", "the outcome has two values"
    if holds_numbers(values) and propose_forecast(context, draft, dates):
        return "forecast", "the test set carries on regular series from the training set"
    gives_classes = model is not None and model.output in ("probability", "label") and not holds_fractions(values)
    is_amount = gives_numbers or holds_fractions(values) or count > MAX_NUMBERED_CLASSES
    if holds_numbers(values) and is_amount and not gives_classes:
        return "regression", "the outcome is an amount"
    return "multiclass", f"the outcome has {count} values"


def _propose_query(context: GuessContext, draft: Draft) -> bool:
    named = [name for name in context.unassigned() if name_matches(name, QUERY) and not context.test[name].is_unique]
    if query := draft.stated("columns.query") or context.assign_first(named):
        draft.guess("columns.query", query, "by its name, and it has several rows for each value")
        draft.suggest("evaluation.top_k", [5, 10], "the lengths of list at which to measure")
    return bool(query)


def _predicts_another_class(context: GuessContext, target: str) -> bool:
    """Return whether there are predicted labels, and every column of them has a class that the target lacks."""
    classes = list(context.label_counts(target).index)
    stored = [context.test[name] for name in named_outputs(context) if name_contains(name, POINT_PREDICTION)]
    labels = [values for values in stored if holds_classes(values, classes) and not holds_codes_for(values, classes)]
    return bool(labels) and all(len(classes) + len(unknown_labels(values, classes)) > 2 for values in labels)


def _gives_amounts(context: GuessContext) -> bool:
    if context.model and context.model.output != "unknown":
        return context.model.output == "number"
    if context.model:
        return context.model_score is not None and holds_fractions(context.model_score)
    stored = [context.test[name] for name in context.predictions or filter(is_prediction, context.unassigned())]
    return any(holds_fractions(values) and values.max() > 1 for values in stored)


def propose_positive(context: GuessContext, draft: Draft, target: str) -> None:
    if draft.stated("columns.positive"):
        return
    counts = context.label_counts(target)
    counts = counts.groupby(counts.index.map(class_key), sort=False, observed=True).transform("sum")
    label, reason = (
        _named_positive(list(counts.index)) or _scored_positive(context, draft, target) or _rarer(draft, counts)
    )
    label = next(
        (
            name
            for name in context.classes
            if class_key(name) == class_key(label) and normalise_label(name) != normalise_label(label)
        ),
        label,
    )
    draft.guess("columns.positive", label, f"what the model looks for, {reason}")


def _named_positive(labels: list[str]) -> tuple[str, str] | None:
    if set(map(class_key, labels)) <= {"0", "1", "-1"}:
        return next((label for label in labels if class_key(label) == "1"), "1"), "by convention"
    affirmed = [label for label in labels if not name_matches(label, f"({NEGATION})( .+)?")]
    if len(affirmed) == 1 < len(labels) and words(affirmed[0]):
        return affirmed[0], "as the other value denies it"
    return None


def _scored_positive(context: GuessContext, draft: Draft, target: str) -> tuple[str, str] | None:
    """Return the class that a function's single output or a named probability rises with, if it clearly does."""
    named = draft.stated("columns.probability")
    score = context.sample.get(named) if isinstance(named, str) else context.model_score
    if score is None or context.classes or not holds_numbers(score) or target not in context.sample:
        return None
    if not is_associated(score, outcome := context.sample[target]):
        return None
    return str(score.groupby(as_labels(outcome), observed=True).mean().idxmax()), "as its output is higher for it"


def _rarer(draft: Draft, counts: pd.Series) -> tuple[str, str]:
    rarer, commoner = str(counts.idxmin()), counts.max()
    if len(set(map(class_key, counts.index))) == 2 and commoner - counts.min() < RARER_Z * counts.sum() ** 0.5:
        doubt = f"Which outcome does the model look for? Neither of {quoted(counts.index)} is clearly the rarer."
        draft.ask("columns.positive", doubt, "Check `positive` under `columns`.", list(counts.index))
    return rarer, "as the rarer value"


def propose_labels(context: GuessContext, draft: Draft, target: str) -> None:
    """Propose what a model's numbered classes mean. Unknown spellings of the target are left to the user to map."""
    if draft.stated("model.classes") or draft.stated("columns.labels"):
        return
    written = list(context.label_counts(target).index)
    if context.model and context.model.is_detector:
        propose_detector_classes(context, draft, target)
        return
    classes = context.classes or written
    is_numbered = classes == [str(number) for number in range(len(written))]
    if is_numbered and not set(map(class_key, written)) <= set(classes):
        order, reason = _guess_class_order(context, target, written)
        draft.guess("model.classes", order, f"the model numbers its classes; {reason}")
        return
    known, by_key = set(map(normalise_label, classes)), {class_key(label): label for label in classes}
    seen = [label for table in context.tables if target in table for label in as_labels(table[target]).categories]
    if unknown := {
        label: by_key.get(class_key(label), "CLASS") for label in seen if normalise_label(label) not in known
    }:
        draft.suggest("columns.labels", unknown, "other spellings, each with the class that it means")
        draft.to_do.append(
            f"'{target}' holds {quoted(unknown)}, but the classes are {quoted(classes)}. "
            "If they mean the same, use the line `labels` under `columns`. Until then the audit is refused."
        )


def propose_detector_classes(context: GuessContext, draft: Draft, target: str) -> list[str]:
    """Propose the rarer class as an outlier detector's positive one. Return the classes, the rarer first."""
    counts = context.label_counts(target).sort_values(kind="stable")
    if len(counts) != len(DETECTOR_CLASSES):
        raise InputError(
            f"An outlier detector tells two outcomes apart, but '{target}' has {len(counts)}. Check the target."
        )
    order = list(counts.index)
    reason = "an outlier detector says -1 for an outlier, taken to be the rarer outcome"
    draft.guess("model.classes", dict(zip(DETECTOR_CLASSES, order, strict=True)), reason)
    draft.guess("columns.positive", order[0], "what the model looks for, as the outliers")
    draft.unsettled.pop("columns.positive", None)
    return order


def _guess_class_order(context: GuessContext, target: str, written: list[str]) -> tuple[list[str], str]:
    if len(written) == 2 and context.model_score is not None and target in context.test:
        means = context.model_score.astype(float).groupby(as_labels(context.sample[target]), observed=True).mean()
        if set(means.index) == set(written):
            return list(means.sort_values(kind="stable").index), "this way round agrees with its predictions"
    return written, "taken to be in the order of their names"

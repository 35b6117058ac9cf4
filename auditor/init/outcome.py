"""Guesses the task and, for classes, which is positive and how the spellings differ."""

import pandas as pd

from auditor.errors import InputError
from auditor.init.clock import Times
from auditor.init.draft import Draft
from auditor.init.evidence import Evidence, bare, holds_fractions, holds_numbers, is_called, mentions, words
from auditor.init.outputs import (
    DETECTOR_CLASSES,
    POINT,
    holds_classes,
    holds_codes_for,
    is_prediction,
    named_outputs,
    other_labels,
)
from auditor.init.series import propose_forecast
from auditor.inputs.values import as_labels, quoted
from auditor.tasks.labels import meaning

QUERY = r"(query|q|search|srch|topic|request|impression) ?(id|key|no|number)?"
RELEVANCE = r"relevance|relevant|rel"
NEGATION = r"no|not|non|never|without"
MAX_NUMBERED_CLASSES = 10  # more whole numbers than this are taken for counts


def propose_task(evidence: Evidence, draft: Draft, target: str, dates: Times | None) -> str:
    task, reason = _task(evidence, draft, target, dates)
    draft.guess("task", task, reason)
    return task


def _task(evidence: Evidence, draft: Draft, target: str, dates: Times | None) -> tuple[str, str]:
    model = evidence.model
    values = evidence.column(target)
    classes = evidence.classes
    if holds_numbers(values) and (not classes or mentions(target, RELEVANCE)):
        named = [name for name in evidence.free() if is_called(name, QUERY) and not evidence.test[name].is_unique]
        if query := evidence.take(named):
            draft.guess("columns.query", query, "by its name, and it has several rows for each value")
            draft.offer("evaluation.top_k", [5, 10], "the lengths of list at which to measure")
            return "ranking", "the rows answer queries"
    if classes:
        return "binary" if len(classes) == 2 else "multiclass", f"the model has {len(classes)} classes"
    count = values.nunique() if holds_numbers(values) else len(set(map(bare, evidence.labels(target).index)))
    gives_numbers = model.output == "number" if model else _has_predicted_amounts(evidence)
    if count <= 2 and not holds_fractions(values):
        if model is None and _predicts_another_class(evidence, target):
            return "multiclass", "the outcome has two values, and the predictions have more"
        return "binary", "the outcome has two values"
    if holds_numbers(values) and propose_forecast(evidence, draft, dates):
        return "forecast", "the test set carries on regular series from the training set"
    gives_classes = model is not None and model.output in ("probability", "label") and not holds_fractions(values)
    is_amount = gives_numbers or holds_fractions(values) or count > MAX_NUMBERED_CLASSES
    if holds_numbers(values) and is_amount and not gives_classes:
        return "regression", "the outcome is an amount"
    return "multiclass", f"the outcome has {count} values"


def _predicts_another_class(evidence: Evidence, target: str) -> bool:
    """Whether there are predicted labels, and every column of them holds one that no outcome has."""
    classes = list(evidence.labels(target).index)
    stored = [evidence.test[name] for name in named_outputs(evidence) if mentions(name, POINT)]
    labels = [values for values in stored if holds_classes(values, classes) and not holds_codes_for(values, classes)]
    return bool(labels) and all(len(classes) + len(other_labels(values, classes)) > 2 for values in labels)


def _has_predicted_amounts(evidence: Evidence) -> bool:
    stored = [evidence.test[name] for name in evidence.free() if is_prediction(name)]
    return any(holds_fractions(values) and values.max() > 1 for values in stored)


def propose_positive(evidence: Evidence, draft: Draft, target: str) -> None:
    counts = evidence.labels(target)
    counts = counts.groupby(counts.index.map(bare), sort=False).transform("sum")
    label, reason = _positive(counts)
    label = next(
        (name for name in evidence.classes if bare(name) == bare(label) and meaning(name) != meaning(label)), label
    )
    draft.guess("columns.positive", label, f"what the model looks for, {reason}")


def _positive(counts: pd.Series) -> tuple[str, str]:
    labels = list(counts.index)
    if set(map(bare, labels)) <= {"0", "1", "-1"}:
        return next((label for label in labels if bare(label) == "1"), "1"), "by convention"
    affirmed = [label for label in labels if not is_called(label, f"({NEGATION})( .+)?")]
    if len(affirmed) == 1 < len(labels) and words(affirmed[0]):
        return affirmed[0], "as the other value denies it"
    return str(counts.idxmin()), "as the rarer value"


def propose_labels(evidence: Evidence, draft: Draft, target: str) -> None:
    """Decodes a model's numbered classes. Other spellings are only offered: whether they agree is for a person."""
    written = list(evidence.labels(target).index)
    if evidence.model and evidence.model.is_detector:
        propose_detector_classes(evidence, draft, target)
        return
    classes = evidence.classes or written
    is_numbered = classes == [str(number) for number in range(len(written))]
    if is_numbered and not set(map(bare, written)) <= set(classes):
        order, reason = _decoded(evidence, target, written)
        draft.guess("model.classes", order, f"the model numbers its classes; {reason}")
        return
    known, by_bare = set(map(meaning, classes)), {bare(label): label for label in classes}
    seen = [label for table in evidence.tables if target in table for label in as_labels(table[target]).categories]
    if unknown := {label: by_bare.get(bare(label), "CLASS") for label in seen if meaning(label) not in known}:
        draft.offer("columns.labels", unknown, "other spellings, each with the class that it means")
        draft.to_do.append(
            f"'{target}' holds {quoted(unknown)}, but the classes are {quoted(classes)}. "
            "If they mean the same, use the line `labels` under `columns`. Until then the audit is refused."
        )


def propose_detector_classes(evidence: Evidence, draft: Draft, target: str) -> list[str]:
    """An outlier detector never saw the outcome, and looks for the rarer one. Returns that, and then the other."""
    counts = evidence.labels(target).sort_values(kind="stable")
    if len(counts) != len(DETECTOR_CLASSES):
        raise InputError(
            f"An outlier detector tells two outcomes apart, but '{target}' has {len(counts)}. Check --target."
        )
    order = list(counts.index)
    reason = "an outlier detector says -1 for an outlier, taken to be the rarer outcome"
    draft.guess("model.classes", dict(zip(DETECTOR_CLASSES, order, strict=True)), reason)
    draft.guess("columns.positive", order[0], "what the model looks for, as the outliers")
    return order


def _decoded(evidence: Evidence, target: str, written: list[str]) -> tuple[list[str], str]:
    if len(written) == 2 and evidence.signal is not None and target in evidence.test:
        means = evidence.signal.astype(float).groupby(as_labels(evidence.sample[target])).mean()
        if set(means.index) == set(written):
            return list(means.sort_values().index), "this way round agrees with its predictions"
    return written, "taken to be in the order of their names"

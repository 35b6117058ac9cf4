"""Proposes the count of cases that a row stands for, and the exposure over which its outcome is a total."""

import numpy as np

from auditor.init.context import SAMPLE_ROWS, GuessContext, holds_fractions, holds_numbers, varies
from auditor.init.draft import Draft
from auditor.study.identifiers import name_matches
from auditor.tasks.rates import are_rates

COUNT = r"n|freq|frequency|counts?|n (cases|obs|rows|patients)"
EXPOSURE = (
    r"(earned )?expo(sures?)?( (years|days|months))?|(time|years|days) (at risk|insured|exposed)|pyears|"
    r"(person|policy|patient|car|vehicle|member) ?(years|days|months|time)"
)
MAX_OUTCOMES = 10
MIN_PAIRED_SHARE = 0.3  # of the rows of a cross-table, which repeat an earlier row but for the outcome


def propose_count(context: GuessContext, draft: Draft, target: str | None) -> None:
    """Propose the count of a cross-table, and let later guesses see a sample of its cases in place of its rows."""
    test, stated = context.test, draft.stated("columns.count")
    named = [
        name for name in context.unassigned() if name_matches(name, COUNT) and name not in (target, *context.features)
    ]
    usable = [name for name in ([stated] if stated else named) if name in test and _holds_counts(context, name)]
    if name := context.assign_first(name for name in usable if stated or _is_cross_table(context, name)):
        draft.guess("columns.count", name, "by its name, and the other columns list each combination once")
        context.sample = test.sample(SAMPLE_ROWS, replace=True, weights=name, random_state=0, ignore_index=True)


def _holds_counts(context: GuessContext, name: str) -> bool:
    values = context.test[name]
    return holds_numbers(values) and not holds_fractions(values) and bool(values.min() >= 0 and values.max() > 1)


def _is_cross_table(context: GuessContext, count: str) -> bool:
    """Return whether the rows all differ, and many only in one column. A model of numbers may predict the count."""
    if context.model and context.model.output == "number":
        return False
    rest = context.test[[name for name in context.unassigned() if name != count]]
    if rest.shape[1] < 2 or rest.duplicated().any():
        return False
    outcomes = [name for name in rest if name not in context.features and rest[name].nunique() <= MAX_OUTCOMES]
    return any(rest.drop(columns=name).duplicated().mean() >= MIN_PAIRED_SHARE for name in outcomes)


def exposure_candidate(context: GuessContext, draft: Draft, target: str | None) -> str | None:
    """Return the column that the card states, that the model was fitted with, or whose name suggests an exposure."""
    if stated := draft.stated("columns.exposure"):
        return str(stated)
    numbers = [name for name in context.shared() if name != target and holds_numbers(context.test[name])]
    if offset := context.model and context.model.log_offset:
        kept = (name for name in numbers if name in offset.rows and holds_numbers(offset.rows[name]))
        if name := next((name for name in kept if np.allclose(np.exp(offset.values), offset.rows[name])), None):
            return name
    named = (name for name in numbers if name_matches(name, EXPOSURE) and varies(context.test[name]))
    return next((name for name in named if context.test[name].median() > 0 and context.test[name].nunique() > 2), None)


def propose_exposure(context: GuessContext, draft: Draft, target: str, name: str | None) -> None:
    """Make the candidate the exposure, and the task a regression, if the outcome could be a total over it.

    An outcome that is already a rate over it is weighted by it instead.
    """
    values, model = context.column(target), context.model
    is_needed = bool(draft.stated("columns.exposure") or (model and model.log_offset))
    is_total = holds_numbers(values) and values.min() >= 0 and (values.min() == 0 or not holds_fractions(values))
    is_amount = model.output == "number" if model and model.output != "unknown" else values.nunique() > 2
    if name and not is_needed and _is_rate_over(context, target, name):
        draft.guess("columns.weight", name, "the outcome is a rate: times this column, it gives whole numbers")
        draft.guess("task", "regression", "the outcome is a rate")
        draft.suggest("evaluation.deviance", "poisson", "or gamma or tweedie: to judge rates by, not squared errors")
    elif name and (is_needed or (is_total and is_amount and draft.stated("task") in (None, "regression"))):
        draft.guess("columns.exposure", name, "the outcome and the prediction are taken for totals over it")
        draft.guess("task", "regression", "the outcome is a total over an exposure")
    elif name:
        context.assigned.discard(name)
    elif is_needed:
        doubt = "The model was fitted with an offset or exposure. Which column holds the exposure?"
        draft.suggest("columns.exposure", "COLUMN", "the exposure itself, not its logarithm")
        draft.ask("columns.exposure", doubt, "Name it as `exposure` under `columns`.")


def _is_rate_over(context: GuessContext, target: str, name: str) -> bool:
    if target not in context.test or not holds_numbers(context.test[target]):
        return False
    return are_rates(*(context.test[each].to_numpy(float, na_value=np.nan) for each in (target, name)))

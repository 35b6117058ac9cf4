"""Proposes the design of the study: the folds and repeats of a cross-validation, and the site."""

import pandas as pd

from auditor.init.context import GuessContext, holds_fractions
from auditor.init.draft import Draft
from auditor.study.identifiers import CASE, REPEAT, SUFFIX, name_matches

FOLD = rf"(cv ?|k ?|outer )?(fold|resample){SUFFIX}"
SITE = rf"(study |trial )?(site|centre|center|hospital|clinic|institution){SUFFIX}"
MAX_LEVELS = 200
CROSS_VALIDATE = "there is no test set, so copies of the model are cross-validated on the training set"


def propose_design(context: GuessContext, draft: Draft) -> None:
    _propose_site(context, draft)
    stated = draft.stated("columns.fold")
    if not (fold := context.assign_first([stated] if stated else _named(context, FOLD) * (context.train is None))):
        return
    draft.guess("columns.fold", fold, "it names the folds of a cross-validation")
    if context.model:
        draft.guess("evaluation.refit", True, "the model may have learnt every fold, so copies are fitted and tested")
    else:
        _propose_repeat(context, draft)


def _propose_site(context: GuessContext, draft: Draft) -> None:
    may_be_input = context.model and not context.features
    guessed = [] if may_be_input or draft.stated("data.test.sites") else _named(context, SITE)
    stated = draft.stated("columns.site")
    if site := context.assign_first([stated] if stated else guessed):
        draft.guess("columns.site", site, "it seems to say where each case comes from")


def _propose_repeat(context: GuessContext, draft: Draft) -> None:
    """Name the repeat and the id, and leave one repeat for the other guesses."""
    stated, test = draft.stated("columns.repeat"), context.test
    if (repeat := stated or next(iter(_named(context, REPEAT)), "")) not in test:
        return
    first = test[test[repeat] == test[repeat].dropna().iloc[0]]
    ids = [name for name in context.unassigned() if name != repeat and name_matches(name, CASE)]
    if case := draft.stated("columns.id") or next(
        (name for name in ids if _names_cases(first[name], test[name])), None
    ):
        draft.guess("columns.repeat", repeat, "it names the repeats, which are not more cases")
        draft.guess("columns.id", case, "each repeat holds it once")
        context.assigned |= {repeat, case}
        context.narrow_to(first)


def _names_cases(in_one_repeat: pd.Series, in_all: pd.Series) -> bool:
    return not holds_fractions(in_all) and in_one_repeat.nunique() == len(in_one_repeat) == in_all.nunique()


def _named(context: GuessContext, pattern: str) -> list[str]:
    """Return the columns of a few levels whose name fits, or whose values do, as in "Fold1"."""

    def fits(name: str) -> bool:
        values = context.test[name].dropna()
        is_named = name_matches(name, pattern) or name_matches(str(values.iloc[0]), rf"({pattern}) \d+")
        return is_named and not holds_fractions(values) and 1 < values.nunique() <= MAX_LEVELS

    return [name for name in context.unassigned() if name not in (*context.features, *context.inputs) and fits(name)]

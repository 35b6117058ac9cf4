"""Refuses a table that repeats the same cases for several models, settings or runs."""

import numpy as np
import pandas as pd

from auditor.errors import InputError
from auditor.init.context import GuessContext, holds_fractions, name_contains, name_matches
from auditor.init.identifiers import ENTITY, ID
from auditor.init.time_columns import ORIGIN, PERIOD, holds_dates
from auditor.inputs.values import as_labels, quoted

RUN = (
    r"(model|algorithm|algo|method|learner|estimator|classifier|wflow|config|repeat|rep|repetition|seed|run)"
    r"( (name|id|type|no|number|version))?"
)
OCCASION = rf"{PERIOD}|{ORIGIN}|visit|wave|horizon|lead|date"  # a case may rightly recur at each of these
MAX_RUNS = 200
MIN_REPEATED_SHARE = 0.9  # of the rows; a model may have failed on some cases
MIN_CASES = 20  # in each run: fewer outcomes could repeat by chance


def refuse_stacked(context: GuessContext, target: str) -> None:
    """Raise InputError for stacked runs. Pooling them would average several models, and narrow the intervals."""
    test = context.test
    if target not in test:
        return
    outcome = pd.Series(pd.factorize(test[target])[0], test.index)
    others = context.unassigned()
    runs = [name for name in others if 1 < test[name].nunique() <= MAX_RUNS and not _is_occasion(test[name])]
    runs.sort(key=lambda name: (not name_matches(name, RUN), test[name].nunique()))
    case = next((name for name in others if _repeats_cases(context, name, outcome)), None)
    if case:
        run = next((name for name in runs if name != case and _varies_within(test[name], test[case])), None)
        is_longitudinal = name_matches(case, ENTITY) and not (run and name_matches(run, RUN))
        if not is_longitudinal:
            _refuse(test, run, f"each '{case}' has several rows, all with the same outcome")
    for run in runs:
        if _repeats_outcomes(outcome, test[run], is_named=name_matches(run, RUN)):
            _refuse(test, run, "the same outcomes come again")


def _refuse(test: pd.DataFrame, run: str | None, sign: str) -> None:
    where = f", under {quoted(as_labels(test[run]).categories)} in the column '{run}'" if run else ""
    raise InputError(
        f"The test table seems to stack several models or repeats: {sign}{where}. An audit is of one model, "
        "with each case once. Which is to be audited? Save its rows as a file of their own, and run init on that."
    )


def _is_occasion(values: pd.Series) -> bool:
    return name_contains(str(values.name), OCCASION) or holds_dates(values)


def _repeats_cases(context: GuessContext, name: str, outcome: pd.Series) -> bool:
    """Return whether a column is an id with several rows of one outcome, which no time or visit tells apart."""
    test, ids = context.test, context.test[name]
    if not name_matches(name, f"{ID}|{ENTITY}|(.+ )?index") or holds_fractions(ids) or ids.nunique() < MIN_CASES:
        return False
    sizes = ids.value_counts()
    is_even = (sizes == sizes.mode()[0]).mean() >= MIN_REPEATED_SHARE and sizes.mode()[0] > 1
    if not is_even or _varies_within(outcome, ids):
        return False
    return not any(_is_occasion(values) and _varies_within(values, ids) for _, values in test.items())


def _varies_within(values: pd.Series, ids: pd.Series) -> bool:
    return bool((values.groupby(ids).nunique() > 1).mean() > 1 - MIN_REPEATED_SHARE)


def _repeats_outcomes(outcome: pd.Series, runs: pd.Series, is_named: bool) -> bool:
    """Return whether every run has the same outcomes, more exactly than stratified folds would."""
    sizes = runs.value_counts()
    sizes = sizes[sizes > 0]
    if sizes.nunique() > 1 or sizes.iloc[0] < MIN_CASES:
        return False
    copies = np.array([each.to_numpy() for _, each in outcome.groupby(runs)])
    if is_named or len(np.unique(copies[0])) > len(copies[0]) / 2:
        return bool((np.sort(copies) == np.sort(copies[0])).all())
    is_mixed = np.count_nonzero(np.diff(copies[0])) >= MIN_CASES
    return bool(is_mixed and (copies == copies[0]).all())

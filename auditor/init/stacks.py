"""Notices a table that holds the same cases several times over: from several models, settings or repeats."""

import numpy as np
import pandas as pd

from auditor.errors import InputError
from auditor.init.clock import ORIGIN, holds_dates
from auditor.init.evidence import Evidence, holds_fractions, is_called, mentions
from auditor.init.series import PERIOD
from auditor.init.units import ENTITY, ID
from auditor.inputs.values import as_labels, quoted

RUN = (
    r"(model|algorithm|algo|method|learner|estimator|classifier|wflow|config|repeat|rep|repetition|seed|run)"
    r"( (name|id|type|no|number|version))?"
)
OCCASION = rf"{PERIOD}|{ORIGIN}|visit|wave|horizon|lead|date"  # at which a case is rightly predicted anew
MOST_COPIES = 200
REPEATED_SHARE = 0.9  # of the rows; a model may have failed on some cases
FEWEST_CASES = 20  # in each copy: fewer outcomes could repeat by chance


def refuse_stacked(evidence: Evidence, target: str) -> None:
    """Pooled copies would give the mean of several models, with intervals that are too narrow."""
    test = evidence.test
    if target not in test:
        return
    outcome = pd.Series(pd.factorize(test[target])[0], test.index)
    others = evidence.free()
    runs = [name for name in others if 1 < test[name].nunique() <= MOST_COPIES and not _is_occasion(test[name])]
    runs.sort(key=lambda name: (not is_called(name, RUN), test[name].nunique()))
    case = next((name for name in others if _repeats_cases(evidence, name, outcome)), None)
    if case:
        run = next((name for name in runs if name != case and _varies_within(test[name], test[case])), None)
        is_long_term = is_called(case, ENTITY) and not (run and is_called(run, RUN))
        if not is_long_term:
            _refuse(test, run, f"each '{case}' has several rows, all with the same outcome")
    for run in runs:
        if _repeats_outcomes(outcome, test[run], is_named=is_called(run, RUN)):
            _refuse(test, run, "the same outcomes come again")


def _refuse(test: pd.DataFrame, run: str | None, sign: str) -> None:
    where = f", under {quoted(as_labels(test[run]).categories)} in the column '{run}'" if run else ""
    raise InputError(
        f"The test table seems to stack several models or repeats: {sign}{where}. An audit is of one model, "
        "with each case once. Which is to be audited? Save its rows as a file of their own, and run init on that."
    )


def _is_occasion(values: pd.Series) -> bool:
    return mentions(str(values.name), OCCASION) or holds_dates(values)


def _repeats_cases(evidence: Evidence, name: str, outcome: pd.Series) -> bool:
    """Whether an id has several rows with one outcome, and no occasion tells them apart."""
    test, ids = evidence.test, evidence.test[name]
    if not is_called(name, f"{ID}|{ENTITY}|(.+ )?index") or holds_fractions(ids) or ids.nunique() < FEWEST_CASES:
        return False
    sizes = ids.value_counts()
    is_even = (sizes == sizes.mode()[0]).mean() >= REPEATED_SHARE and sizes.mode()[0] > 1
    if not is_even or _varies_within(outcome, ids):
        return False
    return not any(_is_occasion(values) and _varies_within(values, ids) for _, values in test.items())


def _varies_within(values: pd.Series, ids: pd.Series) -> bool:
    return bool((values.groupby(ids).nunique() > 1).mean() > 1 - REPEATED_SHARE)


def _repeats_outcomes(outcome: pd.Series, runs: pd.Series, is_named: bool) -> bool:
    """Whether every run has the same outcomes, in an order or a variety that stratified folds would not share."""
    sizes = runs.value_counts()
    sizes = sizes[sizes > 0]
    if sizes.nunique() > 1 or sizes.iloc[0] < FEWEST_CASES:
        return False
    copies = np.array([each.to_numpy() for _, each in outcome.groupby(runs)])
    if is_named or len(np.unique(copies[0])) > len(copies[0]) / 2:
        return bool((np.sort(copies) == np.sort(copies[0])).all())
    is_mixed = np.count_nonzero(np.diff(copies[0])) >= FEWEST_CASES
    return bool(is_mixed and (copies == copies[0]).all())

"""Profiles of the model's typical errors, and a workpaper of its most confident ones."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditor.analysis import needs
from auditor.analysis.registry import Evidence, analysis
from auditor.probes.encoding import bin_codes, encode_feature
from auditor.probes.profiles import typical_profile
from auditor.sections.errors.breakdowns import signed_error
from auditor.sections.errors.results import ErrorProfile, TypicalErrors
from auditor.stats.binning import crosstab
from auditor.stats.cases import Cases
from auditor.study.rows import Rows
from auditor.study.study import Study

SAMPLE_ROWS = 20_000
MAX_FEATURES = 6
MAX_CONFUSIONS = 3
MAX_IN_WORKPAPER = 200
ALMOST_NO_CHANCE = 0.02
TAIL_SHARE = 0.1  # the share of cases on each side that count as far off


class ResultKind(NamedTuple):
    """The cases with one kind of result, such as false positives."""

    name: str
    is_error: bool
    which: np.ndarray


@analysis("errors.typical_errors", "Typical errors")
def typical_errors(study: Study) -> Evidence[TypicalErrors]:
    needs.trait(study, study.traits.predicts_outcomes)
    needs.cases(study, "actual")
    rows = study.test.sample(SAMPLE_ROWS)
    kinds = _kinds(study, rows.cases) if rows.cases.has("predicted") else []
    columns = _distinguishing_features(study, rows, kinds)
    described = [(kind, typical_profile(study, rows, kind.which, columns)) for kind in kinds]
    part = TypicalErrors(
        sampled=len(rows) if len(rows) < len(study.test) else None,
        profiles=[
            ErrorProfile(kind=kind.name, is_error=kind.is_error, rows=kind.which.sum(), values=values)
            for kind, values in described
            if values
        ],
        confident_errors=study.test.fold(_count_confident_errors) if rows.cases.has("probability") else None,
    )
    return Evidence(part, workpapers={"possible-label-faults": _gatherer(study)})


def _kinds(study: Study, cases: Cases) -> list[ResultKind]:
    """Split the cases by confusion cell or, for numbers, into the two tails of the residuals and the rest."""
    actual, predicted, classes = cases.actual, cases.predicted, study.task.classes
    if study.traits.has_positive_class:
        return [
            ResultKind("False positives", True, predicted > actual),
            ResultKind("True negatives", False, predicted + actual == 0),
            ResultKind("False negatives", True, predicted < actual),
            ResultKind("True positives", False, predicted + actual == 2),
        ]
    if study.traits.has_output_per_class:
        cell = (actual * len(classes) + predicted).astype(np.intp)
        commonest = np.argsort(-np.bincount(cell, actual != predicted), kind="stable")[:MAX_CONFUSIONS]
        pairs = [(each, *divmod(int(each), len(classes))) for each in commonest]
        wrong = [
            ResultKind(f"“{classes[a]}” taken for “{classes[b]}”", True, cell == each) for each, a, b in pairs if a != b
        ]
        return [*wrong, ResultKind("Right answers", False, actual == predicted)]
    error = signed_error(study).of(cases)
    low, high = np.quantile(error, [TAIL_SHARE, 1 - TAIL_SHARE])
    over, under = error < min(low, 0), error > max(high, 0)
    return [
        ResultKind("Far too high", True, over),
        ResultKind("Far too low", True, under),
        ResultKind("The rest", False, ~(over | under)),
    ]


def _distinguishing_features(study: Study, rows: Rows, kinds: list[ResultKind]) -> list[str]:
    """Return the features that differ most among the kinds, by chi-squared. Sensitive features are left out."""
    if not kinds:
        return []
    named = study.card.columns
    kind_of = np.select([kind.which for kind in kinds], list(range(len(kinds))), len(kinds))

    def chi_squared(name: str) -> float:
        encoded = encode_feature(study, name)
        table = crosstab((kind_of, bin_codes(rows, encoded)), (len(kinds) + 1, encoded.bins))[:-1]
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
        return float(np.nansum((table - expected) ** 2 / expected) - np.count_nonzero(expected))

    usable = [name for name in study.features if name not in (*study.card.identifiers, *named.sensitive)]
    return sorted(usable, key=chi_squared, reverse=True)[:MAX_FEATURES]


def _count_confident_errors(rows: Rows) -> int:
    """Count the cases whose recorded outcome the model thought almost impossible."""
    return int((rows.cases.probability_of_outcome < ALMOST_NO_CHANCE).sum())


def _gatherer(study: Study) -> Callable[[], pd.DataFrame]:
    """Return a function that collects the errors with the highest loss, which may be mislabelled."""
    task = study.task

    def worst(rows: Rows) -> list[pd.DataFrame]:
        cases, loss = rows.cases, task.loss(rows.cases)
        is_wrong = cases.actual != cases.predicted if cases.has("predicted") else loss > 0
        which = np.flatnonzero(is_wrong)[np.argsort(-loss[is_wrong], kind="stable")[:MAX_IN_WORKPAPER]]
        return [rows.workpaper(which, model_output=task.signal(cases)[which], audit_loss=loss[which])]

    return lambda: pd.concat(study.test.fold(worst)).nlargest(MAX_IN_WORKPAPER, "audit loss")

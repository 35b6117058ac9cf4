"""What the model's errors typically look like, and, for the validator alone, the most confident of them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditor.analysis import needs
from auditor.analysis.registry import Evidence, analysis
from auditor.probes.encoding import bins, feature
from auditor.probes.profiles import typical
from auditor.sections.errors.error import signed_error
from auditor.sections.errors.results import Profile, Typical
from auditor.stats.binning import crosstab
from auditor.stats.cases import Cases
from auditor.study.rows import Rows
from auditor.study.study import Study

SAMPLE = 20_000
MOST_FEATURES = 6
MOST_CONFUSIONS = 3
MOST_IN_WORKPAPER = 200
ALMOST_NO_CHANCE = 0.02
FAR = 0.1  # the share of cases on each side that count as far off


class Kind(NamedTuple):
    name: str
    is_error: bool
    which: np.ndarray


@analysis("errors.typical_errors", "Typical errors")
def typical_errors(study: Study) -> Evidence[Typical]:
    needs.trait(study, study.traits.predicts_outcomes)
    needs.cases(study, "actual")
    rows = study.test.sample(SAMPLE)
    kinds = _kinds(study, rows.cases) if rows.cases.has("predicted") else []
    columns = _telling(study, rows, kinds)
    described = [(kind, typical(study, rows, kind.which, columns)) for kind in kinds]
    part = Typical(
        sampled=len(rows) if len(rows) < len(study.test) else None,
        profiles=[
            Profile(kind=kind.name, is_error=kind.is_error, rows=kind.which.sum(), values=values)
            for kind, values in described
            if values
        ],
        confident_errors=study.test.fold(_confident) if rows.cases.has("probability") else None,
    )
    return Evidence(part, workpapers={"possible-label-faults": _gatherer(study)})


def _kinds(study: Study, cases: Cases) -> list[Kind]:
    actual, predicted, classes = cases.actual, cases.predicted, study.task.classes
    if study.traits.has_positive_class:
        return [
            Kind("False positives", True, predicted > actual),
            Kind("True negatives", False, predicted + actual == 0),
            Kind("False negatives", True, predicted < actual),
            Kind("True positives", False, predicted + actual == 2),
        ]
    if classes:
        cell = (actual * len(classes) + predicted).astype(np.intp)
        commonest = np.argsort(-np.bincount(cell, actual != predicted), kind="stable")[:MOST_CONFUSIONS]
        pairs = [(each, *divmod(int(each), len(classes))) for each in commonest]
        wrong = [Kind(f"“{classes[a]}” taken for “{classes[b]}”", True, cell == each) for each, a, b in pairs if a != b]
        return [*wrong, Kind("Right answers", False, actual == predicted)]
    error = signed_error(study).of(cases)
    low, high = np.quantile(error, [FAR, 1 - FAR])
    over, under = error < min(low, 0), error > max(high, 0)
    return [
        Kind("Far too high", True, over),
        Kind("Far too low", True, under),
        Kind("The rest", False, ~(over | under)),
    ]


def _telling(study: Study, rows: Rows, kinds: list[Kind]) -> list[str]:
    """The features in which the kinds differ most, by chi-squared. Sensitive ones are left to the subgroups."""
    if not kinds:
        return []
    named = study.card.columns
    kind_of = np.select([kind.which for kind in kinds], list(range(len(kinds))), len(kinds))

    def contrast(name: str) -> float:
        encoded = feature(study, name)
        table = crosstab((kind_of, bins(rows, encoded)), (len(kinds) + 1, encoded.bins))[:-1]
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
        return float(np.nansum((table - expected) ** 2 / expected) - np.count_nonzero(expected))

    usable = [name for name in study.features if name not in (*study.card.identifiers, *named.sensitive)]
    return sorted(usable, key=contrast, reverse=True)[:MOST_FEATURES]


def _confident(rows: Rows) -> int:
    return int((rows.cases.probability_of_outcome < ALMOST_NO_CHANCE).sum())


def _gatherer(study: Study) -> Callable[[], pd.DataFrame]:
    task = study.task

    def worst(rows: Rows) -> list[pd.DataFrame]:
        cases, loss = rows.cases, task.loss(rows.cases)
        is_wrong = cases.actual != cases.predicted if cases.has("predicted") else loss > 0
        which = np.flatnonzero(is_wrong)[np.argsort(-loss[is_wrong], kind="stable")[:MOST_IN_WORKPAPER]]
        return [rows.workpaper(which, model_output=task.signal(cases)[which], audit_loss=loss[which])]

    return lambda: pd.concat(study.test.fold(worst)).nlargest(MOST_IN_WORKPAPER, "audit loss")

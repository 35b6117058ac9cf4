"""A column that behaves like an entity, where the card names none."""

import re

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.registry import Evidence, NotApplicable, analysis, check
from auditor.inputs.dates import LOOKS_LIKE_A_DATE
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.leakage.results import UndeclaredColumn, UndeclaredColumns
from auditor.sections.leakage.thresholds import (
    MIN_ENTITIES,
    MIN_FIXED_COLUMNS,
    MIN_OVERLAP_TO_REPORT,
    MIN_REPEATS,
    NEAR_CONSTANT_SHARE,
)
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.identifiers import is_named_like_id
from auditor.study.study import Study
from auditor.tasks.columns import hash_identifiers

SCREENING_ROWS = 2000  # enough to rule out most columns
MAX_CANDIDATES = 5


def columns_without_role(study: Study) -> list[str]:
    """Return the columns of both the training and the test set to which the card gives no role."""
    named, train = study.card.columns, needs.dataset(study, "train")
    taken = {named.target, named.id, named.entity, named.time, named.weight, *named.stored, *study.task.breakdowns}
    return [name for name in study.test.columns if name in train.columns and name not in taken]


def holds_dates(values: pd.Series) -> bool:
    return values.dtype.kind == "M" or any(re.match(LOOKS_LIKE_A_DATE, str(value)) for value in values.dropna().head(1))


@analysis("design.undeclared_entities", "Columns that behave like an entity")
def undeclared_entities(study: Study) -> Evidence[UndeclaredColumns]:
    if study.card.columns.entity or study.card.deployment.new_entities is False or study.traits.has_series:
        raise NotApplicable("The card says what repeats, or that it does not matter.")
    columns, train = columns_without_role(study), study.sets["train"]
    sample = train.sample(SCREENING_ROWS).frame
    candidates = sorted(
        (name for name in columns if _could_be_entity(sample[name])),
        key=lambda name: (not is_named_like_id(name), pd.api.types.is_numeric_dtype(sample[name])),
    )
    found = [_as_entity(study, name, columns) for name in candidates[:MAX_CANDIDATES]]
    return Evidence(UndeclaredColumns(suspects=[each for each in found if each]))


def _could_be_entity(values: pd.Series) -> bool:
    is_whole = values.dtype.kind != "f" or not (values.to_numpy() % 1 > 0).any()
    return bool(is_whole and not holds_dates(values) and values.nunique() >= MIN_ENTITIES)


def _as_entity(study: Study, column: str, columns: list[str]) -> UndeclaredColumn | None:
    """Return the column as a suspect if its values recur in the test set and behave like names of entities."""
    rows = study.sets["train"].sample(SEARCH_ROWS)
    values = hash_identifiers(rows.frame[column])
    order = np.argsort(values)
    repeats = np.flatnonzero((np.diff(values[order]) == 0) & (values[order][1:] != 0))
    if len(repeats) < MIN_REPEATS:
        return None
    share = pd.Index(hash_identifiers(study.test.sample(SEARCH_ROWS).frame[column])).isin(values[values != 0]).mean()
    if share < MIN_OVERLAP_TO_REPORT:
        return None
    repeats = repeats[:: 1 + len(repeats) // SCREENING_ROWS]
    first, second = rows.frame.take(order[repeats]), rows.frame.take(order[repeats + 1])
    fixed = [name for name in columns if name != column and _is_fixed(first[name], second[name])]
    if len(fixed) < MIN_FIXED_COLUMNS and not is_named_like_id(column) and column != study.card.columns.query:
        return None
    return UndeclaredColumn(column=column, share=share, values=len(np.unique(values)), fixed=fixed)


def _is_fixed(first: pd.Series, second: pd.Series) -> bool:
    """Return whether a column that is not nearly constant agrees in every pair of rows."""
    varies = first.value_counts(normalize=True, dropna=False).max() < NEAR_CONSTANT_SHARE
    return bool(varies and first.reset_index(drop=True).equals(second.reset_index(drop=True)))


@check("undeclared-entity", "Does the card name what repeats?", reads=undeclared_entities)
def undeclared_entity(found: UndeclaredColumns, record: Record, limit: None) -> list[Finding]:
    """Points out a column that may name a person or thing that is in both the training and the test set.

    It has many values that repeat, and either is named like an identifier or fixes several other columns, as a
    patient fixes sex and age. The finding is low, since only the card's author can confirm it.
    """
    if not found.suspects:
        return []
    worst = max(found.suspects, key=lambda each: (is_named_like_id(each.column), len(each.fixed)))
    fixed = wording.in_quotes(worst.fixed, 4)
    return [
        Finding(
            severity="low",
            title=f"“{worst.column}” may name people or things that are in both sets",
            message=f"Its values repeat{f', each always with the same {fixed}' * bool(fixed)}, and "
            f"{wording.percent(worst.share)} of test {record.terms.cases} have one from the training set. If it names "
            "an entity, the test result may be too good, and its intervals too narrow.",
            advice="If it does, name it under `columns.entity`, and audit again.",
            columns=[worst.column],
        )
    ]

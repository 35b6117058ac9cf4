"""Columns that behave like an entity or a clock, in a card that names none."""

import re

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.registry import Evidence, NotApplicable, analysis, check
from auditor.errors import InputError
from auditor.inputs.dates import LOOKS_LIKE_A_DATE
from auditor.inputs.values import as_times
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.leakage.identifier_feature import is_named_like_id, words_of
from auditor.sections.leakage.results import Suspect, Suspects
from auditor.study.rows import Rows
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study
from auditor.tasks.columns import hashed

GLANCE = 2000  # rows, which rule out most columns
FEWEST_ENTITIES = 20
FEWEST_REPEATS = 30
FEWEST_TRAITS = 2  # other columns that are fixed for each value, as sex and birthplace are for a person
MOST_CANDIDATES = 5
NOTABLE = 0.05  # of test rows
NEARLY_CONSTANT = 0.9  # the share of a column's commonest value
CLOCKS = {"year", "date", "day", "week", "month", "period", "time", "timestamp"}
BIRTHS = {"birth", "born", "dob", "birthday", "birthdate"}


def _spare_columns(study: Study) -> list[str]:
    named, train = study.card.columns, needs.dataset(study, "train")
    taken = {named.target, named.id, named.entity, named.time, named.weight, *named.stored, *study.task.breakdowns}
    return [name for name in study.test.columns if name in train.columns and name not in taken]


def _is_date(values: pd.Series) -> bool:
    return values.dtype.kind == "M" or any(re.match(LOOKS_LIKE_A_DATE, str(value)) for value in values.dropna().head(1))


@analysis("design.undeclared_entities", "Columns that behave like an entity")
def undeclared_entities(study: Study) -> Evidence[Suspects]:
    if study.card.columns.entity or study.card.deployment.new_entities is False or study.traits.has_series:
        raise NotApplicable("The card says what repeats, or that it does not matter.")
    columns, train = _spare_columns(study), study.sets["train"]
    glance = train.sample(GLANCE).frame
    candidates = sorted(
        (name for name in columns if _could_name_things(glance[name])),
        key=lambda name: (not is_named_like_id(name), pd.api.types.is_numeric_dtype(glance[name])),
    )
    found = [_as_entity(study, name, columns) for name in candidates[:MOST_CANDIDATES]]
    return Evidence(Suspects(suspects=[each for each in found if each]))


def _could_name_things(values: pd.Series) -> bool:
    is_whole = values.dtype.kind != "f" or not (values.to_numpy() % 1 > 0).any()
    return bool(is_whole and not _is_date(values) and values.nunique() >= FEWEST_ENTITIES)


def _as_entity(study: Study, column: str, columns: list[str]) -> Suspect | None:
    rows = study.sets["train"].sample(SEARCH_ROWS)
    values = hashed(rows.frame[column])
    order = np.argsort(values)
    repeats = np.flatnonzero((np.diff(values[order]) == 0) & (values[order][1:] != 0))
    if len(repeats) < FEWEST_REPEATS:
        return None
    share = pd.Index(hashed(study.test.sample(SEARCH_ROWS).frame[column])).isin(values[values != 0]).mean()
    if share < NOTABLE:
        return None
    repeats = repeats[:: 1 + len(repeats) // GLANCE]
    first, second = rows.frame.take(order[repeats]), rows.frame.take(order[repeats + 1])
    fixed = [name for name in columns if name != column and _is_fixed(first[name], second[name])]
    if len(fixed) < FEWEST_TRAITS and not is_named_like_id(column) and column != study.card.columns.query:
        return None
    return Suspect(column=column, share=share, values=len(np.unique(values)), fixed=fixed)


def _is_fixed(first: pd.Series, second: pd.Series) -> bool:
    """Whether a column that does vary is the same in every pair of rows."""
    varies = first.value_counts(normalize=True, dropna=False).max() < NEARLY_CONSTANT
    return bool(varies and first.reset_index(drop=True).equals(second.reset_index(drop=True)))


@analysis("design.undeclared_clocks", "Columns that behave like a clock")
def undeclared_clocks(study: Study) -> Evidence[Suspects]:
    if study.card.columns.time or study.card.deployment.future is False:
        raise NotApplicable("The card names the time, or says that it does not matter.")
    columns = [name for name in _spare_columns(study) if not words_of(name) & BIRTHS]
    train, test, suspects = study.sets["train"].sample(GLANCE), study.test.sample(GLANCE), []
    for name in columns:
        earlier, later = _times(train, name), _times(test, name)
        if earlier is not None and later is not None and earlier.dtype.kind == later.dtype.kind:
            suspects.append(Suspect(column=name, share=(later < earlier.max()).mean()))
    return Evidence(Suspects(suspects=[each for each in suspects if (each.share or 0) >= NOTABLE]))


def _times(rows: Rows, column: str) -> pd.Series | None:
    """Dates, or numbers that are named like a time and rise down the file."""
    values = rows.frame[column]
    if values.dtype.kind in "iuf":
        return values if words_of(column) & CLOCKS and values.is_monotonic_increasing else None
    try:
        return as_times(rows.table, column) if _is_date(values) else None
    except InputError:
        return None


@check("undeclared-entity", "Does the card name what repeats?", reads=undeclared_entities)
def undeclared_entity(found: Suspects, record: Record, limit: None) -> list[Finding]:
    """Points out a column that may name a person or thing that is in both the training and the test set.

    It has many values that repeat, and either is named like an identifier or fixes several other columns, as a
    patient fixes sex and age. The finding is low, since only the card's author can confirm it.
    """
    if not found.suspects:
        return []
    told = max(found.suspects, key=lambda each: (is_named_like_id(each.column), len(each.fixed)))
    fixed = wording.in_quotes(told.fixed, 4)
    return [
        Finding(
            severity="low",
            title=f"“{told.column}” may name people or things that are in both sets",
            message=f"Its values repeat{f', each always with the same {fixed}' * bool(fixed)}, and "
            f"{wording.percent(told.share)} of test {record.terms.cases} have one from the training set. If it names "
            "an entity, the test result may be too good, and its intervals too narrow.",
            advice="If it does, name it under `columns.entity`, and audit again.",
            columns=[told.column],
        )
    ]


@check("undeclared-time", "Does the card name the time of each row?", reads=undeclared_clocks)
def undeclared_time(found: Suspects, record: Record, limit: None) -> list[Finding]:
    """Points out a column of dates, or of rising periods, by which the test rows lie inside the training period.

    The finding is low, since only the card's author can say whether it is the time of the prediction.
    """
    if not found.suspects:
        return []
    told = found.suspects[0]
    return [
        Finding(
            severity="low",
            title=f"By “{told.column}”, the split ignores time",
            message=f"{wording.capital(wording.percent(told.share))} of test {record.terms.cases} are earlier than the "
            "last training row. If this is when predictions are made, the test does not show how the model ages.",
            advice="If it is, name it under `columns.time`. If time does not matter, set `deployment.future: false`.",
            columns=[each.column for each in found.suspects],
        )
    ]

"""Features that name a row, or count rows, and describe nothing."""

import re

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.registry import Evidence, analysis, check
from auditor.inputs.dates import LOOKS_LIKE_A_DATE
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.leakage.results import Identifier, Identifiers
from auditor.stats.counters import FEWEST_NEIGHBOURS, UNIQUE, is_counter
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

ID_WORDS = {"id", "uid", "uuid", "guid", "key", "#", "serial", "ssn", "mrn", "unnamed", "rowid", "rownum"}
NUMBERED = re.compile(r"(?:[\W_](?i:no|nr|num|number|ref|code)|[a-z](?:No|Nr|Num|Number|Ref|Code))\.?$")
GLANCE = 500  # rows, which rule out most columns
KINDS = {
    "id": "the card's name for each row",
    "entity": "the card's entity",
    "counter": "a running number",
    "unique": "a code that differs for every case",
}


def words_of(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#", name)}


def is_named_like_id(name: str) -> bool:
    return bool(words_of(name) & ID_WORDS)


@memoize
def _found(study: Study) -> list[Identifier]:
    named, train = study.card.columns, study.sets.get("train")
    dataset = train if train and set(study.features) <= set(train.columns) else study.test
    # A trend needs the time, and a model of known entities may tell them apart.
    allowed = {named.time, named.series, None if study.card.expects_new_entities else named.entity}
    found = []
    for name in (name for name in study.features if name not in allowed):
        if name in (named.id, named.entity):
            found.append(Identifier(column=name, kind="id" if name == named.id else "entity"))
        elif not study.traits.has_series and (each := _of_rows_or_entities(study, dataset.sample(SEARCH_ROWS), name)):
            found.append(each)
    return found


def _of_rows_or_entities(study: Study, rows: Rows, name: str) -> Identifier | None:
    """Another code for the entity repeats with it, so it shows only when each entity counts once."""
    values = rows.frame[name]
    if (found := _as_identifier(values.dropna(), name)) or not (
        study.card.columns.entity and study.card.expects_new_entities
    ):
        return found
    found = _as_identifier(values[_is_first_of_entity(rows)].dropna(), name)
    return found if found and values.groupby(rows.entity).nunique().max() == 1 else None


@memoize
def _is_first_of_entity(rows: Rows) -> np.ndarray:
    return ~pd.Index(rows.entity).duplicated()


def identifying(study: Study) -> list[str]:
    return [each.column for each in _found(study)]


def _as_identifier(values: pd.Series, name: str) -> Identifier | None:
    glance = values.head(GLANCE)
    if len(values) < FEWEST_NEIGHBOURS or values.dtype.kind in "bM" or glance.nunique() < UNIQUE * len(glance):
        return None
    if values.dtype.kind in "iuf":
        if (glance % 1 != 0).any():
            return None
        if is_counter(values.to_numpy(float)):
            return Identifier(column=name, kind="counter")
        is_code = is_named_like_id(name) or bool(NUMBERED.search(name))
    else:  # free text, which has spaces, and dates never repeat either
        is_wordy = glance.astype("str").str.contains(rf"\s|^(?:{LOOKS_LIKE_A_DATE})").mean() >= 0.5
        is_code = is_named_like_id(name) or not is_wordy
    return Identifier(column=name, kind="unique") if is_code and values.nunique() >= UNIQUE * len(values) else None


@analysis("design.identifiers", "Identifiers among the features")
def identifiers(study: Study) -> Evidence[Identifiers]:
    needs.features(study)
    return Evidence(Identifiers(identifiers=_found(study)))


@check(
    "identifier-feature",
    "Is the model free of identifiers?",
    reads=identifiers,
    related=["target-leakage"],
    tags=[Tag.LEAK],
    fault="an identifier among the features",
)
def identifier_feature(found: Identifiers, record: Record, limit: None) -> list[Finding]:
    """Looks among the features for the card's `id` or `entity`, for running numbers, and for codes that never repeat.

    A running number is told from a measurement by having many neighbouring values and no ties. The finding is medium.
    """
    if not found.identifiers:
        return []
    names = [each.column for each in found.identifiers]
    what = wording.listed(f"“{each.column}” is {KINDS[each.kind]}" for each in found.identifiers)
    return [
        Finding(
            severity="medium",
            title=f"The model uses {'identifiers' if names[1:] else 'an identifier'}: {wording.listed(names, 3)}",
            message=f"{what}. Such a value says where a row was filed, which may follow the time or the outcome in "
            f"this data. New {record.terms.cases} will have values that the model has never seen.",
            advice=f"Fit the model again without {'them' if names[1:] else 'it'}, and compare the results.",
            columns=names,
        )
    ]

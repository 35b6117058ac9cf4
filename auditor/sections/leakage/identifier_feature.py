"""Features that identify a row or an entity, and describe nothing."""

from typing import Literal

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.registry import Evidence, analysis, check
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.leakage.results import Identifier, Identifiers, LeakageTag
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.identifiers import identifier_kind, is_named_like_id, never_repeats
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study

DESCRIPTIONS = {
    "id": "the card's name for each row",
    "entity": "the card's entity",
    "counter": "a running number",
    "unique": "a code that differs for every case",
}


@memoize
def _identifiers(study: Study) -> list[Identifier]:
    named, train = study.card.columns, study.sets.get("train")
    dataset = train if train and set(study.features) <= set(train.columns) else study.test
    # A trend needs the time, and a model of known entities may tell them apart.
    allowed = {*study.texts, named.time, named.series, None if study.card.expects_new_entities else named.entity}
    found = []
    for name in (name for name in study.features if name not in allowed):
        if name in (named.id, named.entity):
            found.append(Identifier(column=name, kind="id" if name == named.id else "entity"))
        elif not study.traits.has_series and (kind := _guess_kind(study, dataset.sample(SEARCH_ROWS), name)):
            found.append(Identifier(column=name, kind=kind))
    return found


def _guess_kind(study: Study, rows: Rows, name: str) -> Literal["counter", "unique"] | None:
    """Test a column over all rows, and then over one row per entity, since a second entity id repeats with it."""
    values = rows.frame[name]
    kind = identifier_kind(values.dropna())
    if kind or not (study.card.columns.entity and study.card.expects_new_entities):
        return kind
    kind = identifier_kind(values[_is_first_of_entity(rows)].dropna())
    return kind if kind and values.groupby(rows.entity).nunique().max() == 1 else None


@memoize
def _is_first_of_entity(rows: Rows) -> np.ndarray:
    return ~pd.Index(rows.entity).duplicated()


def identifier_features(study: Study) -> list[str]:
    """Return the names of the features that are identifiers."""
    return [each.column for each in _identifiers(study)]


@analysis("design.identifiers", "Identifiers among the features")
def identifiers(study: Study) -> Evidence[Identifiers]:
    declared, rows = study.card.columns, study.test.sample(SEARCH_ROWS)
    known = {*identifier_features(study), declared.time, declared.series, declared.entity}
    named = [name for name in needs.features(study) if name not in known and is_named_like_id(name)]
    named = [name for name in named if never_repeats(rows.frame[name].dropna())]
    return Evidence(Identifiers(identifiers=_identifiers(study), named=named))


@check(
    "identifier-feature",
    "Is the model free of identifiers?",
    reads=identifiers,
    tags=[Tag.LEAK, LeakageTag.ILLEGITIMATE_FEATURES],
    fault="an identifier among the features",
)
def identifier_feature(found: Identifiers, record: Record, limit: None) -> list[Finding]:
    """Looks among the features for the card's `id` or `entity`, for running numbers, and for codes that never repeat.

    The values decide. A running number has many neighbouring values and no ties, and a random one has seven digits or
    more and is spread evenly. The finding is medium, or low for a feature that never repeats and only its name marks.
    """
    if not found.identifiers:
        return [_hint(found.named, record)] if found.named else []
    names = [each.column for each in found.identifiers]
    what = wording.listed(f"“{each.column}” is {DESCRIPTIONS[each.kind]}" for each in found.identifiers)
    return [
        Finding(
            severity="medium",
            title=f"The model uses {'identifiers' if names[1:] else 'an identifier'}: {wording.listed(names, 3)}",
            message=f"{what}. Such a value says where a row was filed, which may follow the time or the outcome in "
            f"this data. New {record.terms.cases} will have values that the model has never seen.",
            advice=f"Ask for a model fitted without {'them' if names[1:] else 'it'}, and compare the results.",
            columns=names,
        )
    ]


def _hint(names: list[str], record: Record) -> Finding:
    return Finding(
        severity="low",
        title=f"{wording.in_quotes(names, 3)} may be {'identifiers' if names[1:] else 'an identifier'}",
        message=f"The values differ for almost all {record.terms.cases}, and the name suggests a code.",
        advice="Fit the model again without any feature that only names a row, and compare the results.",
        columns=names,
    )

"""Proposes the id of a row, the entity that has several rows, and the groups to compare."""

from itertools import chain

import pandas as pd

from auditor.init.context import GuessContext, holds_fractions, holds_numbers, varies
from auditor.init.draft import Draft
from auditor.study.identifiers import ENTITY, EXPLICIT_ID, ID, holds_codes, name_contains, name_matches
from auditor.wording import counted

SENSITIVE = (
    r"sex|gender|age|race|ethnic\w*|religio\w+|disab\w+|marital|married|nationality|citizen\w*|native|"
    r"country of birth|birth country|pregnan\w+|veteran|sexual orientation|caste|(fe)?male|hispan\w*|latin[oax]|"
    r"non ?white|minority|afam|foreign born|immigrant|^(is )?(black|white|asian)$"
)
NOT_A_PERSON = r"account|building|car|vehicle|house|property|device|loan|policy|product|machine|credit|days|months"

MIN_ENTITIES = 50  # with fewer, `ward_id` is more likely a category
MAX_GROUPS = 60
MAX_SEGMENT_LEVELS = 12
MAX_SEGMENTS = 3


def propose_identifiers(context: GuessContext, draft: Draft) -> None:
    if entity := context.assign_first(_entities(context)):
        draft.guess("columns.entity", entity, "it names something that has several rows")
        if not name_matches(entity, ENTITY) and (repeats := context.test[entity].dropna().duplicated().sum()):
            draft.to_do.append(
                f"{counted(int(repeats), 'row repeats', 'rows repeat')} an earlier '{entity}', which is taken for "
                "something that has several cases. If it names one case, remove the repeats, and make it the `id`."
            )
    by_name = [name for name in context.shared() if name_matches(name, f"{ID}|{ENTITY}")]
    coded = (name for name in context.shared() if name not in context.features and holds_codes(context.sample[name]))
    has_id = "columns.id" in draft.values()
    if not has_id and (
        name := context.assign_first(name for name in chain(by_name, coded) if _is_unique(context, name))
    ):
        draft.guess("columns.id", name, "it differs in every row")
    draft.suggest("columns.entity", "COLUMN", "the person or thing that may have several rows")


def propose_groups(context: GuessContext, draft: Draft) -> None:
    test = context.test
    levels = {name: test[name].nunique() for name in context.unassigned() if not holds_numbers(test[name])}
    named = [
        name
        for name in context.unassigned()
        if name_contains(name, SENSITIVE) and not name_contains(name, NOT_A_PERSON)
    ]
    if sensitive := [name for name in named if varies(test[name]) and levels.get(name, 0) <= MAX_GROUPS]:
        draft.guess("columns.sensitive", sensitive, "the names suggest protected attributes")
    draft.suggest("columns.sensitive", ["COLUMN"], "protected attributes, to compare for fairness")
    others = [name for name, count in levels.items() if name not in sensitive and 1 < count <= MAX_SEGMENT_LEVELS]
    segments = others[:MAX_SEGMENTS]
    draft.suggest("columns.segments", segments or ["COLUMN"], "other columns to break results down by")


def _entities(context: GuessContext) -> list[str]:
    """Return the id columns whose values repeat, those that name a known kind of entity first.

    For those, a value in both sets counts as a repeat, since it may be a leak.
    """
    test, train = context.test, context.train
    named, other = [], []
    for name in context.shared():
        if (
            not name_matches(name, f"{ENTITY}|{EXPLICIT_ID}")
            or holds_fractions(test[name])
            or test[name].nunique() <= 2
        ):
            continue
        repeats = any(table[name].dropna().duplicated().any() for table in context.tables)
        if name_matches(name, ENTITY) and (repeats or (train is not None and _overlap(test[name], train[name]))):
            named.append(name)
        elif repeats and name not in context.features and test[name].nunique() >= MIN_ENTITIES:
            other.append(name)
    return named + other


def _overlap(first: pd.Series, second: pd.Series) -> bool:
    return bool((pd.Index(second.unique()).get_indexer(first) >= 0).any())  # `isin` loops over text in Python


def _is_unique(context: GuessContext, name: str) -> bool:
    columns = [table[name] for table in context.tables]
    return all(not holds_fractions(values) and values.nunique() == len(values) for values in columns)

"""Guesses what the rows are: their id, the entity that repeats, and the groups to compare."""

from itertools import chain

import pandas as pd

from auditor.init.draft import Draft
from auditor.init.evidence import Evidence, holds_fractions, holds_numbers, is_called, mentions, varies
from auditor.wording import counted

ID_WORD = r"ids?|uuid|guid|key|ref|reference|number|num|nbr|nr|no"
ID = rf"(.+ )?({ID_WORD})|id .+|index|idx|row|instant"
SURELY_ID = r"(.+ )?(id|uuid|guid)|id .+"
BEING = "patient|customer|client|user|subject|person|member|account|employee|student|applicant|borrower|household"
ENTITY = rf"({BEING}|participant|device|machine|company|firm) ?({ID_WORD}|code)?|mrn"
SENSITIVE = (
    r"sex|gender|age|race|ethnic\w*|religio\w+|disab\w+|marital|married|nationality|citizen\w*|native|"
    r"country of birth|birth country|pregnan\w+|veteran|sexual orientation|caste|(fe)?male|hispan\w*|latin[oax]|"
    r"non ?white|minority|afam|foreign born|immigrant|^(is )?(black|white|asian)$"
)
THING = r"account|building|car|vehicle|house|property|device|loan|policy|product|machine|credit|days|months"

MIN_ENTITIES = 50  # with fewer, `ward_id` is more likely a category
MIN_TO_JUDGE_TEXT = 20  # in fewer rows, any text may happen not to repeat
MAX_GROUPS = 60
MAX_SEGMENT_LEVELS = 12
SEGMENTS_OFFERED = 3


def propose_identifiers(evidence: Evidence, draft: Draft) -> None:
    if entity := evidence.take(_entities(evidence)):
        draft.guess("columns.entity", entity, "it names something that has several rows")
        if not is_called(entity, ENTITY) and (repeats := evidence.test[entity].dropna().duplicated().sum()):
            draft.to_do.append(
                f"{counted(int(repeats), 'row repeats', 'rows repeat')} an earlier '{entity}', which is taken for "
                "something that has several cases. If it names one case, remove the repeats, and make it the `id`."
            )
    by_name = [name for name in evidence.shared() if is_called(name, f"{ID}|{ENTITY}")]
    candidates = chain(by_name, (name for name in evidence.shared() if _holds_codes(evidence, name)))
    if name := evidence.take(name for name in candidates if _is_unique(evidence, name)):
        draft.guess("columns.id", name, "it differs in every row")
    draft.offer("columns.entity", "COLUMN", "the person or thing that may have several rows")


def propose_groups(evidence: Evidence, draft: Draft) -> None:
    test = evidence.test
    levels = {name: test[name].nunique() for name in evidence.free() if not holds_numbers(test[name])}
    named = [name for name in evidence.free() if mentions(name, SENSITIVE) and not mentions(name, THING)]
    if sensitive := [name for name in named if varies(test[name]) and levels.get(name, 0) <= MAX_GROUPS]:
        draft.guess("columns.sensitive", sensitive, "the names suggest protected attributes")
    draft.offer("columns.sensitive", ["COLUMN"], "protected attributes, to compare for fairness")
    others = [name for name, count in levels.items() if name not in sensitive and 1 < count <= MAX_SEGMENT_LEVELS]
    segments = others[:SEGMENTS_OFFERED]
    draft.offer("columns.segments", segments or ["COLUMN"], "other columns to break results down by")


def _entities(evidence: Evidence) -> list[str]:
    """Names of people come first. One that is in both sets counts as repeated, since that may be a leak."""
    test, train = evidence.test, evidence.train
    named, other = [], []
    for name in evidence.shared():
        if not is_called(name, f"{ENTITY}|{SURELY_ID}") or holds_fractions(test[name]) or test[name].nunique() <= 2:
            continue
        repeats = any(table[name].dropna().duplicated().any() for table in evidence.tables)
        if is_called(name, ENTITY) and (repeats or (train is not None and _overlap(test[name], train[name]))):
            named.append(name)
        elif repeats and name not in evidence.features and test[name].nunique() >= MIN_ENTITIES:
            other.append(name)
    return named + other


def _overlap(first: pd.Series, second: pd.Series) -> bool:
    return bool((pd.Index(second.unique()).get_indexer(first) >= 0).any())  # `isin` loops over text in Python


def _is_unique(evidence: Evidence, name: str) -> bool:
    columns = [table[name] for table in evidence.tables]
    return all(not holds_fractions(values) and values.nunique() == len(values) for values in columns)


def _holds_codes(evidence: Evidence, name: str) -> bool:
    values = evidence.sample[name]
    is_text = values.dtype == "str" and len(values) >= MIN_TO_JUDGE_TEXT
    return is_text and name not in evidence.features and not values.str.contains(r"[\s/]").any()

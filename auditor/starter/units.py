"""Guesses what the rows are: their id, the entity that repeats, and the groups to compare."""

from auditor.starter.draft import Draft
from auditor.starter.evidence import Evidence, holds_fractions, holds_numbers, is_called, mentions

ID_WORD = r"ids?|uuid|guid|key|ref|reference|number|num|nbr|nr|no"
ID = rf"(.+ )?({ID_WORD})|id .+|index|idx|row|instant"
SURELY_ID = r"(.+ )?(id|uuid|guid)|id .+"
BEING = "patient|customer|client|user|subject|person|member|account|employee|student|applicant|borrower|household"
ENTITY = rf"({BEING}|participant|device|machine|company|firm) ?({ID_WORD}|code)?|mrn"
SENSITIVE = (
    r"sex|gender|age|race|ethnic\w*|religio\w+|disab\w+|marital|married|nationality|citizen\w*|native|"
    r"country of birth|birth country|pregnan\w+|veteran|sexual orientation|caste"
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
    unique = [name for name in evidence.shared() if _is_unique(evidence, name)]
    by_name = [name for name in unique if is_called(name, f"{ID}|{ENTITY}")]
    if name := evidence.take([*by_name, *(name for name in unique if _holds_codes(evidence, name))]):
        draft.guess("columns.id", name, "it differs in every row")
    draft.offer("columns.entity", "COLUMN", "the person or thing that may have several rows")


def propose_groups(evidence: Evidence, draft: Draft) -> None:
    test = evidence.test
    levels = {name: test[name].nunique() for name in evidence.free()}
    groupable = [
        name for name, count in levels.items() if count > 1 and (count <= MAX_GROUPS or holds_numbers(test[name]))
    ]
    if sensitive := [name for name in groupable if mentions(name, SENSITIVE) and not mentions(name, THING)]:
        draft.guess("columns.sensitive", sensitive, "the names suggest protected attributes")
    draft.offer("columns.sensitive", ["COLUMN"], "protected attributes, to compare for fairness")
    others = [name for name in groupable if name not in sensitive and not holds_numbers(test[name])]
    segments = [name for name in others if levels[name] <= MAX_SEGMENT_LEVELS][:SEGMENTS_OFFERED]
    draft.offer("columns.segments", segments or ["COLUMN"], "other columns to break results down by")


def _entities(evidence: Evidence) -> list[str]:
    """Names of people come first. One that is in both sets counts as repeated, since that may be a leak."""
    test, train = evidence.test, evidence.train
    named, other = [], []
    for name in evidence.shared():
        if not is_called(name, f"{ENTITY}|{SURELY_ID}") or holds_fractions(test[name]) or test[name].nunique() <= 2:
            continue
        repeats = any(table[name].dropna().duplicated().any() for table in evidence.tables)
        if is_called(name, ENTITY) and (repeats or (train is not None and test[name].isin(train[name]).any())):
            named.append(name)
        elif repeats and name not in evidence.features and test[name].nunique() >= MIN_ENTITIES:
            other.append(name)
    return named + other


def _is_unique(evidence: Evidence, name: str) -> bool:
    columns = [table[name] for table in evidence.tables]
    return all(not holds_fractions(values) and values.nunique() == len(values) for values in columns)


def _holds_codes(evidence: Evidence, name: str) -> bool:
    values = evidence.test[name]
    is_text = values.dtype == "str" and len(values) >= MIN_TO_JUDGE_TEXT
    return is_text and name not in evidence.features and not values.str.contains(r"[\s/]").any()

"""A column that behaves like an entity, where the card names none."""

import re

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis import needs, reference_models
from auditor.analysis.registry import Evidence, NotApplicable, Raised, analysis, check
from auditor.inputs.values import LOOKS_LIKE_A_DATE
from auditor.record.record import Record
from auditor.record.rows import Finding, Question
from auditor.record.tags import Tag
from auditor.sections.leakage import split_cost, thresholds
from auditor.sections.leakage.fold_splits import largest_split
from auditor.sections.leakage.results import LeakageTag, SplitCost, UndeclaredColumn, UndeclaredColumns
from auditor.stats.association import mid_ranks
from auditor.stats.resampling import splitmix64
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.identifiers import is_named_like_id
from auditor.study.study import Study
from auditor.tasks.columns import first_filled, hash_identifiers

SCREENING_ROWS = 2000  # enough to rule out most columns
MAX_CANDIDATES = 5
SCREENING_Z = 2  # of the intraclass correlation of the outcome
FOLDS = 5
MEASURED_ROWS = reference_models.QUICK_ROWS // 2  # of each set, in whole entities


def columns_without_role(study: Study) -> list[str]:
    """Return the columns of both the training and the test set to which the card gives no role."""
    named, train = study.card.columns, needs.dataset(study, "train")
    taken = {
        named.target,
        named.duration,
        named.count,
        named.exposure,
        named.id,
        named.entity,
        named.time,
        named.weight,
        named.site,
        named.fold,
        *named.stored,
        *study.task.breakdowns,
        *study.test.texts,
    }
    return [name for name in study.test.columns if name in train.columns and name not in taken]


def holds_dates(values: pd.Series) -> bool:
    return values.dtype.kind == "M" or any(re.match(LOOKS_LIKE_A_DATE, str(value)) for value in values.dropna().head(1))


@analysis("design.undeclared_entities", "Columns that behave like an entity")
def undeclared_entities(study: Study) -> Evidence[UndeclaredColumns]:
    if study.card.columns.entity or study.card.deployment.new_entities is False or study.traits.has_series:
        raise NotApplicable("The card says what repeats, or that it does not matter.")
    study = largest_split(study)
    columns, train = columns_without_role(study), study.sets["train"]
    sample = train.sample(SCREENING_ROWS).frame
    candidates = sorted(
        (name for name in columns if _could_be_entity(sample[name], is_feature=name in study.features)),
        key=lambda name: (name in study.features, pd.api.types.is_numeric_dtype(sample[name]), -sample[name].nunique()),
    )
    found = [_as_entity(study, name, columns) for name in candidates[:MAX_CANDIDATES]]
    return Evidence(UndeclaredColumns(suspects=[each for each in found if each]))


def _could_be_entity(values: pd.Series, *, is_feature: bool) -> bool:
    is_name = not (is_feature or pd.api.types.is_numeric_dtype(values))
    least = thresholds.MIN_NAMED_ENTITIES if is_name else thresholds.MIN_ENTITIES
    is_whole = values.dtype.kind != "f" or not (values.to_numpy() % 1 > 0).any()
    return bool(is_whole and not holds_dates(values) and values.nunique() >= least)


def _as_entity(study: Study, column: str, columns: list[str]) -> UndeclaredColumn | None:
    """Return the column as a suspect if its values recur in the test set and behave like names of entities."""
    rows = study.sets["train"].sample(SEARCH_ROWS)
    values = hash_identifiers(rows.frame[column])
    order = np.argsort(values, kind="stable")
    repeats = np.flatnonzero((np.diff(values[order]) == 0) & (values[order][1:] != 0))
    if len(repeats) < thresholds.MIN_REPEATS:
        return None
    share = pd.Index(hash_identifiers(study.test.sample(SEARCH_ROWS).frame[column])).isin(values[values != 0]).mean()
    if share < thresholds.MIN_OVERLAP_TO_REPORT:
        return None
    repeats = repeats[:: 1 + len(repeats) // SCREENING_ROWS]
    first, second = rows.frame.take(order[repeats]), rows.frame.take(order[repeats + 1])
    fixed = [name for name in columns if name != column and _is_fixed(first[name], second[name])]
    fixed = [name for name in fixed if not _is_rescaled(first[name], first[column])]
    looks_like_one = len(fixed) >= thresholds.MIN_FIXED_COLUMNS or column == study.card.columns.query
    is_measured = (looks_like_one or column not in study.features) and split_cost.can_be_measured(study)
    may_cost = is_measured and _are_correlated(*rows.outcomes.actual[order[[repeats, repeats + 1]]])
    cost = _cost_of_grouping(study, column) if may_cost else None
    suspect = UndeclaredColumn(column=column, share=share, values=len(np.unique(values)), fixed=fixed, cost=cost)
    is_hinted = looks_like_one or is_named_like_id(column)  # a name earns no more than a low finding
    return suspect if is_hinted or split_cost.severity(suspect) != "low" else None


def _are_correlated(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether pairs of outcomes are correlated. If not, an entity gives nothing away, and needs no fit."""
    return bool(np.corrcoef(mid_ranks(first), mid_ranks(second))[0, 1] * np.sqrt(len(first)) > SCREENING_Z)


def _cost_of_grouping(study: Study, column: str) -> SplitCost | None:
    """Return what a quick model loses when it is tested on values of the column that it has not seen."""
    samples = [study.sets[role].sample(SEARCH_ROWS) for role in ("train", "test")]
    hashes = [first_filled(hash_identifiers(rows.frame[column]), rows.key) for rows in samples]
    last = min(np.sort(each)[:MEASURED_ROWS][-1] for each in hashes)
    train, test = (rows.take(each <= last) for rows, each in zip(samples, hashes, strict=True))
    units = [each[each <= last] for each in hashes]
    in_train, in_test = (splitmix64(each) % np.uint64(FOLDS) for each in units)
    folds = [(in_train != fold, in_test == fold) for fold in range(FOLDS)]
    return split_cost.split_cost(study, train, test, folds, units[1])


def _is_fixed(first: pd.Series, second: pd.Series) -> bool:
    """Return whether a column that is not nearly constant agrees in every pair of rows."""
    varies = first.value_counts(normalize=True, dropna=False).max() < thresholds.NEAR_CONSTANT_SHARE
    return bool(varies and first.reset_index(drop=True).equals(second.reset_index(drop=True)))


def _is_rescaled(values: pd.Series, source: pd.Series) -> bool:
    """Return whether two numbers have the same order, as a diameter has that of its area."""
    if not (pd.api.types.is_numeric_dtype(values) and pd.api.types.is_numeric_dtype(source)):
        return False
    return any(values.rank(ascending=rises).equals(source.rank()) for rises in (True, False))


@check(
    "undeclared-entity",
    "Does the card name what repeats?",
    reads=undeclared_entities,
    explains=[Tag.CALIBRATION],
    tags=[Tag.LEAK, LeakageTag.DEPENDENT_ROWS],
    fault="undeclared {entities} in both sets",
)
def undeclared_entity(found: UndeclaredColumns, record: Record, limit: None) -> Raised:
    """Looks for a column that names a person or thing that is in both the training and the test set.

    A quick forest is split by each column whose values repeat, and at random. The finding is medium when it loses
    significantly, and by 0.02 in ROC AUC or 2% of its error, and the model's own result is that far ahead too. It is
    high from 0.15, or 15%. A feature may be meant to recur, as a postcode is, so it raises a question instead.
    Without such a loss the finding is low, and only for a column that is named like an identifier or fixes several
    others, as a patient fixes sex and age.
    """
    if not found.suspects:
        return []
    unused = [each for each in found.suspects if each.column not in record.study.features]
    worst = split_cost.costliest([each for each in unused if split_cost.severity(each) != "low"] or found.suspects)
    severity, fixed = split_cost.severity(worst), wording.in_quotes(worst.fixed, 4)
    seen = wording.paragraph(
        f"Its values repeat{f', each always with the same {fixed}' * bool(fixed)}, and "
        f"{wording.percent(worst.share)} of test {record.terms.cases} have one from the training set.",
        split_cost.describe_cost(worst, record),
    )
    if severity == "low":
        title = f"“{worst.column}” may name people or things that are in both sets"
        meaning = "If it names an entity, the test result may be too good, and its intervals too narrow."
    else:
        title = f"The test result rests on values of “{worst.column}” that are in both sets"
        meaning = "On new values, expect a worse result than the test shows."
        if worst not in unused and not record.card.deployment.new_entities:
            asked = f"Will the model meet new values of “{worst.column}”?"
            key = "deployment.new_entities"
            return [Question(title=asked, message=f"{seen} {meaning}", answered_by=key, columns=[worst.column])]
    return [
        Finding(
            severity=severity,
            title=title,
            message=f"{seen} {meaning}",
            advice="If the model will meet new ones, name the column under `columns.entity`, split by it, and fit and "
            "test again. If it will serve the same ones, set `deployment.new_entities: false`.",
            columns=[worst.column],
        )
    ]

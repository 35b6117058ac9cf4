"""Each column's type, blanks and distribution in every set, and the features that are stuck in one group."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from auditor.analysis.registry import Evidence, analysis
from auditor.analysis.views import is_dated
from auditor.card.shape import Names, Shape
from auditor.inputs.numbers import parse_numbers
from auditor.probes.encoding import as_floats
from auditor.sections.data import thresholds
from auditor.sections.data.results import PERCENTILES, ColumnInSet, ColumnProfile, Profiles, StuckValue
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.groups import grouping_of
from auditor.study.memoize import memoize
from auditor.study.privacy import Disclosure, shared_range, showable_values
from auditor.study.rows import Rows
from auditor.study.study import Study
from auditor.study.texts import word_counts

TOP_VALUES = 5
MAX_CATEGORIES = 200  # a column with more values, most of them rare, is free text
MIN_ROWS_PER_CATEGORY = 20
PREVIEW_ROWS = 100  # looked at first, to skip the costly tests for most columns
NEARLY_UNIQUE = 0.95
MIN_PERCENTILE_ROWS = 40  # with fewer, the outer percentiles are the values of the most extreme people
SETS_OLDEST_FIRST = ("train", "validation", "test", "monitoring")
BLANK = np.inf  # stands for a blank, which unlike NaN equals itself


@analysis("data.profiles", "Columns and their distributions")
def profiles(study: Study) -> Evidence[Profiles]:
    roles = _roles(study)
    exact_counts = {role: _exact_counts(dataset) for role, dataset in study.sets.items()}
    columns = []
    for name in dict.fromkeys([*(name for name in roles if name in study.test.columns), *study.test.columns]):
        kind = kind_of(study, name)
        sets = {
            role: ColumnInSet(
                **exact_counts[role][name], **_distribution(dataset, name, kind if name in roles else None)
            )
            for role, dataset in study.sets.items()
            if name in dataset.columns
        }
        columns.append(ColumnProfile(name=name, kind=kind, roles=roles.get(name, []), sets=sets))
    return Evidence(Profiles(columns=columns, profiled_rows=SEARCH_ROWS, stuck=_stuck_values(study)))


def _roles(study: Study) -> dict[str, list[str]]:
    """Return the roles that the card gives to each column."""
    declared = study.card.columns
    by_role: dict[str, list[Any]] = {
        "outcome": [declared.target, declared.duration],
        "prediction": [*declared.stored, declared.lower, declared.upper],
        "feature": study.features,
        "sensitive": declared.sensitive,
        "segment": [*declared.segments, *(name for name in study.task.breakdowns if name != declared.series)],
        "baseline": [name for baseline in study.card.baselines for name in baseline.stored],
        **{
            key: [getattr(declared, key)]
            for key in (
                "id",
                "entity",
                "series",
                "query",
                "time",
                "site",
                "fold",
                "repeat",
                "weight",
                "count",
                "exposure",
            )
        },
    }
    roles: dict[str, list[str]] = {}
    for role, names in by_role.items():
        for name in filter(None, dict.fromkeys(names)):
            roles.setdefault(name, []).append(role)
    for (section, *key), name in Shape().references(study.card, Names.COLUMN):
        if section in ("calibration", "decision", "requirements", "monitoring"):
            roles.setdefault(name, [str(key[0] if section in ("calibration", "decision") else section)])
    return roles


def kind_of(study: Study, name: str) -> Any:
    declared, values = study.card.columns, study.test.sample(SEARCH_ROWS).frame[name]
    if name in study.card.identifiers:
        return "identifier"
    if name in study.test.texts:
        return "text"
    if values.dtype.kind == "M" or (name == declared.time and is_dated(study.test.example)):
        return "date"
    holds_classes = study.traits.has_classes and name in (declared.target, declared.prediction)
    if holds_classes or pd.api.types.is_bool_dtype(values):
        return "category"
    if pd.api.types.is_numeric_dtype(values):
        return "number"
    max_distinct = max(MAX_CATEGORIES, len(values) // MIN_ROWS_PER_CATEGORY)
    return "category" if _distinct(study.test, name) <= max_distinct else "text"


@memoize
def _distinct(dataset: Dataset, name: str) -> int:
    return dataset.sample(SEARCH_ROWS).frame[name].nunique()


def _exact_counts(dataset: Dataset) -> dict[str, dict[str, Any]]:
    """Return each column's numbers of missing and infinite values, and whether it is constant, over all rows."""
    sample = dataset.sample(SEARCH_ROWS).frame
    # Only a column that looks constant is compared with its first value.
    first_values = {
        name: values.get(values.first_valid_index())
        for name, values in sample.items()
        if len(values.array[:PREVIEW_ROWS].dropna().unique()) <= 1
    }

    def count(name: Hashable, values: pd.Series) -> np.ndarray:
        matching = (values == first_values[name]).sum() if name in first_values else 0
        return np.array([np.count_nonzero(values.array.isna()), _count_infinite(values), matching])

    counts = dataset.fold(lambda rows: {name: count(name, values) for name, values in rows.frame.items()})
    return {
        str(name): {"missing": missing, "infinite": infinite, "constant": bool(0 < matching == len(dataset) - missing)}
        for name, (missing, infinite, matching) in counts.items()
    }


def _count_infinite(values: pd.Series) -> int:
    return int(np.isinf(values.to_numpy()).sum()) if values.dtype.kind == "f" else 0


def _distribution(dataset: Dataset, name: str, kind: str | None) -> dict[str, Any]:
    """Return the summary of a sample. `kind` is None for an unused column, none of whose values is shown."""
    rows = dataset.sample(SEARCH_ROWS)
    column = rows.frame[name]
    if name in dataset.texts:
        lengths = word_counts(rows, name)[column.notna()]
        is_enough = len(lengths) >= MIN_PERCENTILE_ROWS
        percentiles = np.percentile(lengths, PERCENTILES).round().tolist() if is_enough else None
        return {"distinct": _distinct(dataset, name), "words": percentiles}
    may_be_numbers = kind in ("category", "text") and _distinct(dataset, name) > thresholds.MIN_DISTINCT_NUMBERS
    if may_be_numbers and (words := _count_words(column)):
        return {"distinct": _distinct(dataset, name), "not_numbers": words}
    if kind == "category":
        counts = rows.labels(name).value_counts().sort_values(ascending=False, kind="stable")
        shown = counts[counts.index.isin(showable_values(dataset, name))].head(TOP_VALUES)
        return {"distinct": len(counts), "shares": (shown / len(rows)).to_dict()}
    if kind == "number" and pd.api.types.is_numeric_dtype(column):
        return numeric_summary(dataset, rows, name, column.to_numpy(float))
    return {"distinct": _distinct(dataset, name)}


def numeric_summary(dataset: Dataset, rows: Rows, name: str, numbers: np.ndarray) -> dict[str, Any]:
    """Return the number of distinct values, and the percentiles unless they could identify somebody."""
    values = np.sort(numbers[np.isfinite(numbers)])
    distinct = np.count_nonzero(np.diff(values)) + bool(len(values))
    # Whole numbers that nearly every row has to itself may be serial numbers.
    may_identify = distinct > NEARLY_UNIQUE * len(values) and (values == np.round(values)).all()
    if len(values) < MIN_PERCENTILE_ROWS or (may_identify and name != dataset.card.columns.target):
        return {"distinct": distinct}
    percentiles, (low, high) = np.percentile(values, PERCENTILES), shared_range(dataset, rows, numbers)
    if percentiles[0] < low or percentiles[-1] > high:
        return {"distinct": distinct}
    return {"distinct": distinct, "percentiles": [float(f"{each:.4g}") for each in percentiles]}


def _count_words(values: pd.Series) -> int:
    """Return how many cells hold words in an otherwise numeric column, and none for other columns."""
    if parse_numbers(values.head(PREVIEW_ROWS))[1].mean() > thresholds.MAX_WORD_SHARE:
        return 0
    numbers, is_word = parse_numbers(values)
    is_numeric = len(np.unique(numbers)) > thresholds.MIN_DISTINCT_NUMBERS
    return int(is_word.sum()) if is_numeric and is_word.mean() <= thresholds.MAX_WORD_SHARE else 0


class _VaryingGroup(NamedTuple):
    """A group of an earlier set, in which a feature varied."""

    role: str
    rows: Rows
    codes: np.ndarray
    group: int

    def share(self, name: str, value: float) -> float:
        return float(np.mean(_values(self.rows, name)[self.codes == self.group] == value))


_History = dict[tuple[str, str], list[_VaryingGroup]]  # by feature and group


def _stuck_values(study: Study) -> list[StuckValue]:
    """Find features that are constant or blank throughout one group and vary elsewhere, as when a data feed is down.

    The card's segments and sensitive groups are searched, in a sample of each set.
    """
    found: list[StuckValue] = []
    for by in dict.fromkeys([*study.card.columns.segments, *study.card.columns.grouped_by]):
        history: _History = {}
        for dataset in (study.sets[role] for role in SETS_OLDEST_FIRST if role in study.sets):
            if by in dataset.columns and by not in study.card.columns.identifiers:
                names = [name for name in study.features if name != by and name in dataset.columns]
                found += _search_set(dataset, by, names, history) if names else []
    return found


def _search_set(dataset: Dataset, by: str, names: list[str], history: _History) -> Iterator[StuckValue]:
    """Yield the stuck values of one set, and add to `history` the groups in which a feature varies."""
    rows, grouping = dataset.sample(SEARCH_ROWS), grouping_of(dataset, (by,))
    codes, size, labels = grouping.codes(rows), grouping.size, [group[by] for group in grouping.groups]
    counts = np.bincount(codes, minlength=size)
    units = counts / dataset.resampler.rows_per_unit
    is_eligible = (units >= thresholds.MIN_GROUP_UNITS) & (grouping.disclosure == Disclosure.SHOWN)
    representative = np.zeros(size, np.intp)
    representative[codes] = np.arange(len(codes))
    for name in names:
        values = _values(rows, name)
        varies = is_eligible & (np.bincount(codes, values != values[representative][codes], size) > 0)
        all_stuck = np.flatnonzero(is_eligible & ~varies)
        # A feature that is fixed in most groups describes them, as a site's indicator does, unless it varied before.
        usually_varies = varies.sum() >= len(all_stuck)
        stuck = np.array(
            [at for at in all_stuck if varies.any() and (usually_varies or (name, labels[at]) in history)], np.intp
        )
        for value in np.unique(values[representative[stuck]]):
            elsewhere = np.median(np.bincount(codes, values == value, size)[varies] / counts[varies])
            for index in stuck[values[representative[stuck]] == value]:
                if elsewhere ** units[index] >= thresholds.STUCK_ALPHA:
                    continue
                earlier = history.get((name, labels[index]), [])
                changed = (old for old in earlier if old.share(name, value) ** units[index] < thresholds.CHANGED_ALPHA)
                is_zero = value == 0 and rows.frame[name].dtype.kind in "iuf"
                yield StuckValue(
                    column=name,
                    dataset=dataset.role,
                    group={by: labels[index]},
                    rows=counts[index],
                    value="blank" if value == BLANK else "zero" if is_zero else "other",
                    elsewhere=elsewhere,
                    groups_varying=varies.sum(),
                    groups_stuck=len(all_stuck),
                    varied_in=next((old.role for old in changed), None),
                )
        for index in np.flatnonzero(varies):
            history.setdefault((name, labels[index]), []).append(_VaryingGroup(dataset.role, rows, codes, int(index)))


def _values(rows: Rows, name: str) -> np.ndarray:
    """Return the numbers, or a hash of each label that is the same in every set, with BLANK for blanks."""
    if rows.frame[name].dtype.kind in "iufM":
        return np.nan_to_num(as_floats(rows.frame[name]), nan=BLANK)
    labels = rows.labels(name)
    return np.append(pd.util.hash_array(labels.categories.to_numpy(object)).astype(float), BLANK)[labels.codes]

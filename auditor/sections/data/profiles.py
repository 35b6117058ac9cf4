"""Each column's type, gaps and distribution, in every set."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from auditor.analysis.registry import Evidence, analysis
from auditor.analysis.times import is_dated
from auditor.inputs.numbers import plain_numbers
from auditor.sections.data.results import PERCENTILES, ColumnInSet, ColumnProfile, Profiles
from auditor.sections.data.stuck_values import stuck_values
from auditor.study.dataset import Dataset
from auditor.study.memoize import memoize
from auditor.study.privacy import shared_range, showable_values
from auditor.study.rows import Rows
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

COMMONEST = 5
MOST_CATEGORIES = 200  # a column with more values, most of them rare, is free text
ROWS_A_CATEGORY = 20
GLANCE = 100  # rows, which settle most questions of a column
NEARLY_UNIQUE = 0.95
MOST_STRAY = 0.05  # of the cells of a column of numbers
FEWEST_NUMBERS = 20  # fewer may be codes, such as 1, 2 and 3+
ROWS_FOR_PERCENTILES = 40  # with fewer, the outer percentiles are the values of the most extreme people


@analysis("data.profiles", "Columns and their distributions")
def profiles(study: Study) -> Evidence[Profiles]:
    roles = _roles(study)
    gaps = {role: _gaps(dataset) for role, dataset in study.sets.items()}
    columns = []
    for name in dict.fromkeys([*(name for name in roles if name in study.test.columns), *study.test.columns]):
        kind = _kind(study, name)
        sets = {
            role: ColumnInSet(**gaps[role][name], **_distribution(dataset, name, kind if name in roles else None))
            for role, dataset in study.sets.items()
            if name in dataset.columns
        }
        columns.append(ColumnProfile(name=name, kind=kind, roles=roles.get(name, []), sets=sets))
    return Evidence(Profiles(columns=columns, profiled_rows=SEARCH_ROWS, stuck=stuck_values(study)))


def _roles(study: Study) -> dict[str, list[str]]:
    named = study.card.columns
    by_role: dict[str, list[Any]] = {
        "outcome": [named.target],
        "prediction": [*named.stored, named.lower, named.upper],
        "feature": study.features,
        "sensitive": named.sensitive,
        "segment": [*named.segments, *(name for name in study.task.breakdowns if name != named.series)],
        "baseline": [name for baseline in study.card.baselines for name in baseline.stored],
        **{key: [getattr(named, key)] for key in ("id", "entity", "series", "query", "time", "weight")},
    }
    roles: dict[str, list[str]] = {}
    for role, names in by_role.items():
        for name in filter(None, dict.fromkeys(names)):
            roles.setdefault(name, []).append(role)
    return roles


def _kind(study: Study, name: str) -> Any:
    named, values = study.card.columns, study.test.sample(SEARCH_ROWS).frame[name]
    if name in study.card.identifiers:
        return "identifier"
    if values.dtype.kind == "M" or (name == named.time and is_dated(study.test.example)):
        return "date"
    if pd.api.types.is_bool_dtype(values) or (study.task.classes and name in (named.target, named.prediction)):
        return "category"
    if pd.api.types.is_numeric_dtype(values):
        return "number"
    most = max(MOST_CATEGORIES, len(values) // ROWS_A_CATEGORY)
    return "category" if _distinct(study.test, name) <= most else "text"


@memoize
def _distinct(dataset: Dataset, name: str) -> int:
    return dataset.sample(SEARCH_ROWS).frame[name].nunique()


def _gaps(dataset: Dataset) -> dict[str, dict[str, Any]]:
    """Counted over every row."""
    sample = dataset.sample(SEARCH_ROWS).frame
    # Only a column that looks constant is held against its one value.
    usual = {
        name: values.get(values.first_valid_index())
        for name, values in sample.items()
        if len(values.array[:GLANCE].dropna().unique()) <= 1
    }

    def count(name: Hashable, values: pd.Series) -> np.ndarray:
        alike = (values == usual[name]).sum() if name in usual else 0
        return np.array([np.count_nonzero(values.array.isna()), _infinite(values), alike])

    counts = dataset.fold(lambda rows: {name: count(name, values) for name, values in rows.frame.items()})
    return {
        str(name): {"missing": missing, "infinite": infinite, "constant": bool(0 < alike == len(dataset) - missing)}
        for name, (missing, infinite, alike) in counts.items()
    }


def _infinite(values: pd.Series) -> int:
    return int(np.isinf(values.to_numpy()).sum()) if values.dtype.kind == "f" else 0


def _distribution(dataset: Dataset, name: str, kind: str | None) -> dict[str, Any]:
    """A column that the audit does not use has no `kind` here, and none of its values is shown."""
    rows = dataset.sample(SEARCH_ROWS)
    column = rows.frame[name]
    may_be_numbers = kind in ("category", "text") and _distinct(dataset, name) > FEWEST_NUMBERS
    if may_be_numbers and (stray := _stray_words(column)):
        return {"distinct": _distinct(dataset, name), "not_numbers": stray}
    if kind == "category":
        counts = rows.labels(name).value_counts().sort_values(ascending=False, kind="stable")
        shown = counts[counts.index.isin(showable_values(dataset, name))].head(COMMONEST)
        return {"distinct": len(counts), "shares": (shown / len(rows)).to_dict()}
    if kind == "number" and pd.api.types.is_numeric_dtype(column):
        return _spread(dataset, rows, name)
    return {"distinct": _distinct(dataset, name)}


def _spread(dataset: Dataset, rows: Rows, name: str) -> dict[str, Any]:
    """Percentiles, unless they could give somebody away."""
    numbers = rows.frame[name].to_numpy(float)
    values = np.sort(numbers[np.isfinite(numbers)])
    distinct = np.count_nonzero(np.diff(values)) + bool(len(values))
    # Whole numbers that nearly every row has to itself may be serial numbers.
    may_identify = distinct > NEARLY_UNIQUE * len(values) and (values == np.round(values)).all()
    if len(values) < ROWS_FOR_PERCENTILES or (may_identify and name != dataset.card.columns.target):
        return {"distinct": distinct}
    percentiles, (low, high) = np.percentile(values, PERCENTILES), shared_range(dataset, rows, numbers)
    if percentiles[0] < low or percentiles[-1] > high:
        return {"distinct": distinct}
    return {"distinct": distinct, "percentiles": [float(f"{each:.4g}") for each in percentiles]}


def _stray_words(values: pd.Series) -> int:
    """The few cells that hold words, in a column of many different numbers."""
    if plain_numbers(values.head(GLANCE))[1].mean() > MOST_STRAY:
        return 0
    numbers, unread = plain_numbers(values)
    return int(unread.sum()) if unread.mean() <= MOST_STRAY and len(np.unique(numbers)) > FEWEST_NUMBERS else 0

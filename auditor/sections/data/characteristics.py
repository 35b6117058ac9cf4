"""Who was tested: the outcome, the groups and the leading features in each set, with standardised differences."""

from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from auditor.analysis.registry import Evidence, analysis
from auditor.inputs.numbers import parse_numbers
from auditor.inputs.values import label_key
from auditor.probes.influence import by_influence
from auditor.sections.data.profiles import kind_of, numeric_summary
from auditor.sections.data.results import Characteristic, CharacteristicInSet
from auditor.stats.balance import standardised_difference, standardised_difference_of_shares
from auditor.stats.binning import weighted_quantile
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.levels import MAX_UNBANDED, MAX_UNBANDED_SEGMENT, MISSING, RARE, Levels, levels_of
from auditor.study.privacy import people_in, person_column, persons
from auditor.study.rows import Grouper, Rows
from auditor.study.study import Study

MAX_GROUPS, MAX_COLUMNS, MAX_LEVELS = 5, 8, 5  # the columns are beside the outcome
OTHER = "(other values)"

Summaries = dict[str, dict[str, Any]]  # the fields of a CharacteristicInSet, by role


@analysis("data.characteristics", "Who was tested")
def characteristics(study: Study) -> Evidence[list[Characteristic]]:
    named = study.card.columns
    groups = list(dict.fromkeys([*named.sensitive, *named.grouped_by, *named.segments]))[:MAX_GROUPS]
    names = dict.fromkeys([*groups, *(by_influence(study) if study.model else study.features)])
    usable = (name for name in names if name in study.test.columns and name not in (named.time, named.target))
    columns = filter(None, (_column(study, name) for name in usable))
    return Evidence([*filter(None, [_outcome(study)]), *islice(columns, MAX_COLUMNS)])


def _weights(rows: Rows) -> np.ndarray:
    return rows.outcomes.ignoring_censoring().weights


def _outcome(study: Study) -> Characteristic | None:
    sets = {role: each for role, each in study.sets.items() if each.has_outcomes}
    if not sets or (name := study.card.columns.target) is None:
        return None
    if not study.traits.has_classes:
        return _numbers(name, sets, lambda rows: rows.outcomes.actual, is_outcome=True)
    classes = list(study.task.classes)
    split = Grouper(len(classes), lambda rows: rows.outcomes.actual.astype(np.intp))
    tallies = {role: _tally(each, split, lambda rows: rows.outcomes.weights) for role, each in sets.items()}
    largest = np.argsort(-sum(tallies.values())[0], kind="stable")  # type: ignore[index]
    kept = sorted(largest if len(classes) <= MAX_LEVELS else largest[: MAX_LEVELS - 1])
    tables = {role: pd.DataFrame(each.T, classes, ["rows", "weight"]) for role, each in tallies.items()}
    return _categories(name, tables, [classes[place] for place in kept], {}, is_outcome=True)


def _column(study: Study, name: str) -> Characteristic | None:
    """Return a column's summary, or None for an identifier, a date, free text, or what too few people share."""
    kind, named = kind_of(study, name), study.card.columns
    sets = {role: each for role, each in study.sets.items() if name in each.columns}
    if kind == "number" and name != named.site:
        values = study.test.sample(SEARCH_ROWS).frame[name].dropna()
        is_whole = (values % 1 == 0).all()
        if (
            is_whole
            and len(values) > MAX_UNBANDED
            and values.is_unique
            and values.max() - values.min() < 2 * len(study.test)
        ):
            return None  # serial numbers
        are_codes = is_whole and name in named.segments
        if values.nunique() > (MAX_UNBANDED_SEGMENT if are_codes else MAX_UNBANDED if name in named.grouped_by else 2):
            return _numbers(name, sets, lambda rows: parse_numbers(rows.frame[name])[0])
    elif kind not in ("number", "category"):
        return None
    found = {role: _count_levels(each, levels_of(each, name)) for role, each in sets.items()}
    minimum = study.card.privacy.min_group
    found = {role: each for role, each in found.items() if each.table["people"].max() >= minimum}  # or it hides all
    if not found or not (kept := _nameable(list(found.values()), minimum)):
        return None
    spelling = {key: label for each in found.values() for key, label in each.table["label"].items()}
    tables = {role: each.table.rename(index=spelling) for role, each in found.items()}
    return _categories(
        name, tables, [spelling[key] for key in kept], {role: each.blank for role, each in found.items()}
    )


def _tally(dataset: Dataset, split: Grouper, weights: Callable[[Rows], np.ndarray]) -> np.ndarray:
    """Return the rows and the weight of each group."""
    return dataset.fold(
        lambda rows: np.array(
            [np.bincount(split.remembered(rows), by, split.size) for by in (None, weights(rows))], float
        )
    )


class _LevelCounts(NamedTuple):
    table: pd.DataFrame  # the label, rows, weight and people of each level, by its key
    blank: int
    unnamed: frozenset[str]  # the keys of the labels that are pooled as rare


def _count_levels(dataset: Dataset, levels: Levels) -> _LevelCounts:
    rows, weight = _tally(dataset, levels.split, _weights)
    people = people_in(dataset, levels.split, rows, dataset.card.privacy.min_group)
    table = pd.DataFrame({"label": levels.labels, "rows": rows, "weight": weight, "people": people})
    table = table[(table["label"] != MISSING) & (table["rows"] > 0)]
    return _LevelCounts(table.set_axis(table["label"].map(label_key)), int(rows[-1]), levels.unnamed)


def _nameable(sets: list[_LevelCounts], minimum: int) -> list[str]:
    """Return the keys of the levels to show. The rest are pooled, and in no set is that pool a few people."""
    barred = {label_key(RARE)}.union(*(each.unnamed for each in sets))
    sizes = pd.concat([each.table["rows"] for each in sets]).groupby(level=0, sort=False).sum()
    kept = [key for key in sizes.sort_values(ascending=False, kind="stable").index if key not in barred]
    kept = kept[: MAX_LEVELS if len(sizes) <= MAX_LEVELS else MAX_LEVELS - 1]
    while kept and any(each.table["people"].drop(kept, errors="ignore").max() < minimum for each in sets):
        kept.pop()
    return [key for key in sizes.index if key in kept]


def _categories(
    name: str, tables: Mapping[str, pd.DataFrame], kept: list[str], blanks: Mapping[str, int], is_outcome: bool = False
) -> Characteristic:
    has_others = any(set(table.index) - set(kept) for table in tables.values())
    levels, found = [*kept, *[OTHER] * has_others], Summaries()
    for role, table in tables.items():
        pooled = table[["rows", "weight"]].groupby(table.index.where(table.index.isin(kept), OTHER)).sum()
        rows, weight = pooled.reindex(levels, fill_value=0).to_numpy(float).T
        found[role] = {"blank": blanks.get(role, 0)}
        if weight.sum():
            found[role] |= {"counts": rows.astype(int).tolist(), "shares": weight / weight.sum()}
    for role, own in found.items():
        if role != "test" and "shares" in own and "shares" in found.get("test", {}):
            own["difference"] = standardised_difference_of_shares(own["shares"], found["test"]["shares"])
    sets = {role: CharacteristicInSet(**own) for role, own in found.items()}
    return Characteristic(name=name, is_outcome=is_outcome, levels=levels, sets=sets)


def _numbers(
    name: str, sets: Mapping[str, Dataset], read: Callable[[Rows], np.ndarray], is_outcome: bool = False
) -> Characteristic | None:
    found = {role: _moments(each, name, read) for role, each in sets.items()}
    if not any("mean" in own for own in found.values()):
        return None
    for role, own in found.items():
        if role != "test" and "mean" in own and "mean" in found.get("test", {}):
            means, sds = np.array([(each["mean"], each["sd"]) for each in (own, found["test"])]).T
            own["difference"] = abs(standardised_difference(means, sds))
    summaries = {role: CharacteristicInSet(**own) for role, own in found.items()}
    return Characteristic(name=name, is_outcome=is_outcome, sets=summaries)


def _moments(dataset: Dataset, name: str, read: Callable[[Rows], np.ndarray]) -> dict[str, Any]:
    """Return the blanks, the mean and SD of all rows, and a sample's quartiles, unless they rest on a few people."""
    sample = dataset.sample(SEARCH_ROWS)
    values, weights = read(sample), _weights(sample)
    known = np.isfinite(values) & (weights > 0)
    quartiles = weighted_quantile(values[known], weights[known], [0.25, 0.5, 0.75]) if known.any() else np.zeros(3)

    def sums(rows: Rows) -> np.ndarray:
        offset = read(rows) - quartiles[1]  # so that the squares of large numbers keep their digits
        weight, x = _weights(rows)[np.isfinite(offset)], offset[np.isfinite(offset)]
        return np.array([np.isnan(offset).sum(), weight.sum(), weight @ weight, weight @ x, weight @ x**2])

    blank, weight, squared_weight, total, squares = dataset.fold(sums)
    # If all but a few share one value, the mean gives theirs away.
    unusual = known & (values != quartiles[1])
    person = persons(sample, person_column(dataset))[unusual if unusual.any() else known]
    if len(np.unique(person)) < max(dataset.card.privacy.min_group, 2):
        return {"blank": int(blank)}
    variance = max(squares - total**2 / weight, 0) / (weight - squared_weight / weight)
    found = {"blank": int(blank), "mean": quartiles[1] + total / weight, "sd": np.sqrt(variance)}
    if name in dataset.columns and "percentiles" in numeric_summary(dataset, sample, name, values):
        if np.ptp(weights) == 0:
            quartiles = np.quantile(values[known], [0.25, 0.5, 0.75])
        found["quartiles"] = [float(f"{each:.4g}") for each in quartiles]
    return found

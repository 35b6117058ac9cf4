"""Picks one repeat of a repeated cross-validation to audit.

Repeats predict the same cases again, so they are not more cases. Averaging their predictions would audit an ensemble,
which scores better than the model. One whole repeat has the right counts, intervals, tests and privacy as it is.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from auditor.card.data import Columns
from auditor.errors import InputError
from auditor.inputs.partitions import SAMPLE_ROWS, Partitions
from auditor.inputs.table import SourceTable
from auditor.inputs.values import as_labels
from auditor.record.facts import Repeats
from auditor.stats.resampling import fingerprint, splitmix64
from auditor.study.identifiers import CASE, REPEAT, name_matches
from auditor.study.preparation import ExclusionReason
from auditor.study.rows import Grouper, Rows
from auditor.study.study import Study
from auditor.tasks.columns import hash_identifiers, refuse
from auditor.wording import counted

MIN_CASES = 30  # that must all recur in other folds; pairs in five random folds do so by chance once in 800 times
USUAL_FOLDS = 10  # at most, in one repeat
MIN_FOLD_ROWS = 5  # smaller folds are single people or matched sets, which are often alike


def typical_repeat(
    table: Partitions, column: str, study_of: Callable[[Partitions], Study]
) -> tuple[Partitions, Repeats]:
    """Return the rows of the repeat whose headline is nearest the mean of all, and the results of every repeat."""
    names = pd.Index(as_labels(table.every_value(column).frame[column]).remove_unused_categories().categories)

    def repeat_of(part: SourceTable) -> np.ndarray:
        labels = as_labels(part.frame[column])
        refuse(part, column, labels.codes < 0, "the repeat is blank. Fill it in on every row.")
        return names.get_indexer(labels.categories)[labels.codes]

    def told_apart(part: SourceTable) -> SourceTable:
        key = part.derived["key"]
        salt = splitmix64(hash_identifiers(part.frame[column]))
        return part.with_derived(case=key, repeat=repeat_of(part), key=key + salt)

    study = study_of(table.mapped(told_apart))
    split = Grouper(len(names), lambda rows: rows.table.derived["repeat"])
    _require_same_cases(study, split, names.tolist())
    sums = study.test.tally(study.key_metrics, split)
    results = {metric.name: sums.measure(metric).value for metric in study.key_metrics}
    headline = results[study.headline.name] if study.headline else np.zeros(len(names))
    is_known = np.isfinite(headline)
    distance = np.abs(headline - headline[is_known].mean()) if is_known.any() else np.zeros(len(names))
    # Of two repeats, both are as near the mean. Rounding makes that a tie, which the first wins.
    chosen = int(np.nanargmin(distance.astype(np.float32)))
    blanks = study.test.as_read.fold(
        lambda rows: int(np.sum((rows.exclusion == ExclusionReason.NO_PREDICTION) & (split.codes(rows) != chosen)))
    )
    sizes = table.each(lambda part: int(np.sum(repeat_of(part) == chosen)))
    return table.subset(lambda part: repeat_of(part) == chosen, sizes).settled(), Repeats(
        count=len(names),
        audited=chosen,
        results={name: values.tolist() for name, values in results.items()},
        unanswered_elsewhere=blanks,
    )


def _require_same_cases(study: Study, split: Grouper, names: list[str]) -> None:
    codes = split.codes

    def summarise(rows: Rows) -> dict[int, tuple[int, ...]]:
        actual = np.nan_to_num(rows.outcomes.actual, nan=np.inf) if rows.outcomes.has("actual") else np.zeros(len(rows))
        own = pd.Series(codes(rows)).groupby(codes(rows)).indices
        return {
            at: (len(each), *fingerprint(rows.table.derived["case"][each], actual[each])) for at, each in own.items()
        }

    found = {at: [each % 2**64 for each in sums] for at, sums in study.test.as_read.fold(summarise).items()}
    if other := next((at for at in range(len(names)) if found[at] != found[0]), None):
        sizes = found[0][0], found[other][0]
        how = "differ in their ids or outcomes"
        how = how if sizes[0] == sizes[1] else f"have {sizes[0]:,} and {counted(sizes[1], 'row')}"
        raise InputError(
            f"{study.test.name}, column '{study.card.columns.repeat}': the repeats '{names[0]}' and '{names[other]}' "
            f"{how}. Every repeat must hold each case once, with the same outcome. Complete them, or keep one repeat "
            "and leave out `columns.repeat`."
        )


def refuse_undeclared_repeats(table: Partitions, named: Columns) -> None:
    """Raise InputError if out-of-fold predictions hold every case several times, which would narrow each interval."""
    if named.target not in table.sample.frame:
        return
    for column in table.sample.frame:
        if column == named.fold and (size := _folds_in_repeat(table, column, named.target)):
            sign = f"every {size} folds hold the same outcomes"
        elif column in (named.fold, named.target, named.entity):
            continue
        elif name_matches(column, REPEAT) and _are_alike(_outcome_digests(table, column, named.target)):
            sign = "each value holds the same outcomes"
        elif name_matches(column, CASE) and _repeats_cases(table, column, named):
            sign = "each value comes again in other folds, with the same outcome"
        else:
            continue
        raise InputError(
            f"{table.sample.name}, column '{column}': {sign}, as in a repeated cross-validation. Repeats are not more "
            "cases. Name the case as `columns.id` and any repeat as `columns.repeat`, adding those columns if need be."
        )


def _outcome_digests(table: Partitions, column: str, target: str) -> np.ndarray:
    """Return a digest of the outcomes for each value of a column, in order. The digests of several values add up."""
    names = pd.Index(as_labels(table.every_value(column).frame[column]).remove_unused_categories().categories)

    def digests(part: SourceTable) -> np.ndarray:
        labels, found = as_labels(part.frame[column]), np.zeros(len(names) + 1, np.uint64)
        places = np.append(names.get_indexer(labels.categories), -1)[labels.codes]
        np.add.at(found, places, splitmix64(hash_identifiers(part.frame[target])))
        return found[:-1]

    return table.fold(digests)


def _are_alike(digests: np.ndarray) -> bool:
    return len(digests) > 1 and bool((digests == digests[0]).all())


def _folds_in_repeat(table: Partitions, column: str, target: str) -> int | None:
    """Return the folds in each repeat, where they are numbered through all repeats or named as in "Fold1.Rep2".

    Stratified folds are alike anyway, so this is asked only of more folds than one repeat usually has.
    """
    digests = _outcome_digests(table, column, target)
    if not USUAL_FOLDS < len(digests) <= sum(table.sizes) / MIN_FOLD_ROWS:
        return None
    is_text = table.sample.frame[column].dtype.kind not in "iuf"
    for size in (each for each in range(2, USUAL_FOLDS + 1) if len(digests) % each == 0):
        in_turn, interleaved = digests.reshape(-1, size).sum(axis=1), digests.reshape(size, -1).sum(axis=0)
        if _are_alike(in_turn) or (is_text and _are_alike(interleaved)):
            return size
    return None


def _repeats_cases(table: Partitions, column: str, named: Columns) -> bool:
    """Return whether each value of a column has one outcome, and one row in each of equally many folds."""
    columns, step = (column, named.target, named.fold), np.uint64(1 + sum(table.sizes) // SAMPLE_ROWS)

    def sampled(part: SourceTable) -> pd.DataFrame:
        case, outcome, fold = (hash_identifiers(part.frame[name]) for name in columns)
        return pd.DataFrame({"case": case, "outcome": outcome, "fold": fold})[case % step == 0]

    rows = pd.concat(table.each(sampled))
    sizes = rows["case"].value_counts()
    if len(sizes) < MIN_CASES or not 1 < sizes.min() == sizes.max():
        return False
    return not rows.duplicated(["case", "fold"]).any() and len(rows.drop_duplicates(["case", "outcome"])) == len(sizes)

"""Picks one repeat of a repeated cross-validation to audit.

Repeats predict the same cases again, so they are not more cases. Averaging their predictions would audit an ensemble,
which scores better than the model. One whole repeat has the right counts, intervals, tests and privacy as it is.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from auditor.errors import InputError
from auditor.inputs.partitions import Partitions
from auditor.inputs.table import SourceTable
from auditor.inputs.values import as_labels
from auditor.record.facts import Repeats
from auditor.stats.resampling import fingerprint, splitmix64
from auditor.study.preparation import ExclusionReason
from auditor.study.rows import Grouper, Rows
from auditor.study.study import Study
from auditor.tasks.columns import hash_identifiers, refuse
from auditor.wording import counted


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

"""Reads the tables that a card names, splits them into sets and joins their stored predictions."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd

from auditor.card.data import ROLES, Columns, Split, TableFile
from auditor.card.read import CardFile
from auditor.errors import InputError
from auditor.inputs.files import adopt_table, read_table, resolve_location
from auditor.inputs.partitions import Partitions, parquet_partitions
from auditor.inputs.regrouping import Regrouped, Tables
from auditor.inputs.table import SourceTable
from auditor.inputs.totals import refuse_totals
from auditor.inputs.values import as_labels, quoted
from auditor.stats.resampling import splitmix64
from auditor.study.missing_values import MissingValues
from auditor.tasks.columns import hash_identifiers, refuse
from auditor.tasks.labels import normalise_label
from auditor.wording import counted
from auditor.workers.base import Workers

REPEATED_IDS = "Remove the repeats or, if rows may share it, name it under `columns.entity`."
NO_ROLE = -1


@dataclass(frozen=True)
class TableReader:
    """Reads tables and derives each row's `key`: a hash of its id, or else of its position in its set."""

    card_file: CardFile
    expected: Collection[str]
    text: Collection[str]
    missing: MissingValues
    workers: Workers

    def sets(self, given: Mapping[str, Any]) -> dict[str, Partitions]:
        """Return the sets by role. A table `given` as an object replaces the card's file."""
        data = self.card_file.card.data
        sets: dict[str, Partitions] = {}
        split = _split(self._read(data.split), data.split) if data.split and data.split.path else {}
        for role in ROLES:
            declared = getattr(data, role)
            if role in given:
                adopted = adopt_table(given[role], f"the {role} table", expected=self.expected)
                table = Partitions.of(self.missing.blanked(adopted))
            elif declared and declared.path:
                table = self._read(declared)
            elif role in split:
                table = split.pop(role)
            else:
                continue
            if declared and declared.predictions:
                table = self._with_predictions(table, self._read(declared.predictions), role)
            else:
                table = table.numbered(partial(_keyed, self.card_file.card.columns.id))
            sets[role] = table.settled()
        if "test" not in sets:
            raise InputError(
                self.card_file.problem(("data", "split", "test"), "no row has a value that marks a test row.")
            )
        return sets

    def _read(self, file: TableFile) -> Partitions:
        path = resolve_location(self.card_file.folder, file.path or "")
        options: dict[str, Any] = {"header": file.columns, "sheet": file.sheet, "decimal": file.decimal}
        if large := parquet_partitions(path, self.expected, self.workers):
            refuse_totals(large, list(self.expected))
            return large.mapped(self.missing.blanked)
        return Partitions.of(self.missing.blanked(read_table(path, expected=self.expected, text=self.text, **options)))

    def _with_predictions(self, cases: Partitions, predictions: Partitions, role: str) -> Partitions:
        named = self.card_file.card.columns
        remedy = "predictions are joined on `columns.id`. Name a column that both files have."
        no_id = self.card_file.problem(("data", role, "predictions"), remedy)

        def keyed(table: SourceTable, start: int) -> SourceTable:
            if named.id not in table.frame:
                raise InputError(no_id)
            return _keyed(named.id, table, start)

        both = {"cases": cases.numbered(keyed), "predictions": predictions.numbered(keyed)}
        joined = Regrouped.of(both, lambda table: table.derived["key"]).changed(partial(_joined, named))["cases"]
        return replace(joined, digest=sha256((cases.digest + predictions.digest).encode()).hexdigest())


def _split(whole: Partitions, split: Split) -> dict[str, Partitions]:
    role_of = {normalise_label(mark): index for index, role in enumerate(ROLES) for mark in getattr(split, role)}

    def roles(table: SourceTable) -> np.ndarray:
        marks = as_labels(table.frame[split.column])
        found = np.array([*(role_of.get(normalise_label(mark), NO_ROLE) for mark in marks.categories), NO_ROLE])[
            marks.codes
        ]
        unknown = quoted([mark for mark in marks.categories if normalise_label(mark) not in role_of][:3]) or "a blank"
        problem = f"{unknown} marks no set. List each value under `data.split`, as `test: [B]`."
        refuse(table, split.column, found == NO_ROLE, problem)
        return found

    def rows_of(index: int) -> Partitions:
        rows = whole.subset(lambda table: roles(table) == index, sizes[:, index].tolist())
        # The file's skipped rows belong to no set, and are counted once.
        return rows if ROLES[index] == "test" else rows.mapped(lambda table: replace(table, skipped={}))

    sizes = np.array(whole.each(lambda table: np.bincount(roles(table), minlength=len(ROLES))))
    return {role: rows_of(index) for index, role in enumerate(ROLES) if sizes[:, index].any()}


def _keyed(column: str | None, table: SourceTable, start: int) -> SourceTable:
    if column is None or column not in table.frame:
        return table.with_derived(key=splitmix64(start + np.arange(len(table))))
    ids = hash_identifiers(table.frame[column])
    refuse(table, column, ids == 0, "the id is blank. Give every row one, or leave out `columns.id`.")
    return table.with_derived(key=ids)


def distinct_keys(table: SourceTable, column: str) -> pd.Index:
    """Return the rows' keys. Raises InputError if an id is repeated."""
    keys = pd.Index(table.derived["key"])
    if not keys.is_unique:
        refuse(table, column, keys.duplicated(), f"this id is repeated. {REPEATED_IDS}")
    return keys


def _joined(named: Columns, tables: Tables) -> Tables:
    cases, predictions, column = tables["cases"], tables["predictions"], str(named.id)
    ours, theirs = distinct_keys(cases, column), distinct_keys(predictions, column)
    places, extra = theirs.get_indexer(ours), ours.get_indexer(theirs) < 0
    counts = (
        f"{'at least ' * cases.is_part}{counted(int(np.sum(places < 0)), 'row')} of {cases.name} and "
        f"{np.count_nonzero(extra):,} of {predictions.name} have an id that the other file lacks. Give both files the "
        "same cases."
    )
    refuse(cases, column, places < 0, counts)
    refuse(predictions, column, extra, counts)
    added = [name for name in predictions.frame if name not in cases.frame or name in named.stored]
    cases = cases.with_columns({name: predictions.frame[name].array.take(places) for name in added})
    return {"cases": cases.skipping(predictions.skipped)}

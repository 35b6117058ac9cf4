"""Reads the tables that a card names, splits them into sets and joins their stored predictions."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd

from auditor.card.data import ROLES, Split, TableFile
from auditor.card.read import CardFile
from auditor.errors import InputError
from auditor.inputs.files import adopt_table, read_table
from auditor.inputs.locations import locate
from auditor.inputs.partitions import PartitionedTable, partition
from auditor.inputs.table import Table
from auditor.inputs.values import as_labels, quoted
from auditor.tasks.columns import hashed, refuse
from auditor.tasks.labels import meaning
from auditor.wording import counted
from auditor.workers.base import Workers

REPEATED_IDS = "Remove the repeats or, if rows may share it, name it under `columns.entity`."


@dataclass(frozen=True)
class TableReader:
    card_file: CardFile
    expected: Collection[str]
    text: Collection[str]

    def partitioned(self, given: Collection[str], workers: Workers) -> dict[str, PartitionedTable]:
        """By role, the Parquet sets that are too large for memory or, on a cluster, all of them."""
        found = {}
        for role in ROLES:
            declared = getattr(self.card_file.card.data, role)
            if role not in given and declared and declared.path and not declared.predictions:
                found[role] = partition(locate(self.card_file.folder, declared.path), self.expected, workers)
        return {role: table for role, table in found.items() if table}

    def sets(self, given: Mapping[str, Any], samples: Mapping[str, Table]) -> dict[str, Table]:
        """By role. A table `given` as an object replaces the card's file, as does a partitioned one's sample."""
        data = self.card_file.card.data
        tables = self._split(data.split) if data.split and data.split.path else {}
        for role in ROLES:
            declared = getattr(data, role)
            if role in given:
                tables[role] = adopt_table(given[role], f"the {role} table", expected=self.expected)
            elif role in samples:
                tables[role] = samples[role]
            elif declared and declared.path:
                tables[role] = self._read(declared)
            if role in tables:
                self._check_ids(tables[role])
                if declared and declared.predictions:
                    tables[role] = self._join(tables[role], self._read(declared.predictions), role)
        if "test" not in tables:
            raise InputError(
                self.card_file.problem(("data", "split", "test"), "no row has a value that marks a test row.")
            )
        return {role: tables[role] for role in ROLES if role in tables}

    def _read(self, file: TableFile) -> Table:
        path = locate(self.card_file.folder, file.path or "")
        options: dict[str, Any] = {"header": file.columns, "sheet": file.sheet, "decimal": file.decimal}
        return read_table(path, expected=self.expected, text=self.text, **options)

    def _split(self, split: Split) -> dict[str, Table]:
        table = self._read(split)
        marks = as_labels(table.frame[split.column])
        role_of = {meaning(mark): role for role in ROLES for mark in getattr(split, role)}
        roles = np.array([*(role_of.get(meaning(mark), "") for mark in marks.categories), ""])[marks.codes]
        unknown = [mark for mark in marks.categories if meaning(mark) not in role_of]
        problem = (
            f"{quoted(unknown[:3]) or 'a blank'} marks no set. List each value under `data.split`, as `test: [B]`."
        )
        refuse(table, split.column, roles == "", problem)
        return {role: table.take(np.flatnonzero(roles == role)) for role in ROLES if role in roles}

    def _check_ids(self, table: Table) -> pd.Index | None:
        column = self.card_file.card.columns.id
        if column is None or column not in table.frame:
            return None
        ids = pd.Index(hashed(table.frame[column]))
        refuse(table, column, np.asarray(ids == 0), "the id is blank. Give every row one, or leave out `columns.id`.")
        refuse(table, column, ids.duplicated(), f"this id is repeated. {REPEATED_IDS}")
        return ids

    def _join(self, table: Table, predictions: Table, role: str) -> Table:
        column = self.card_file.card.columns.id
        ids, theirs = self._check_ids(table), self._check_ids(predictions)
        if column is None or ids is None or theirs is None:
            remedy = "predictions are joined on `columns.id`. Name a column that both files have."
            raise InputError(self.card_file.problem(("data", role, "predictions"), remedy))
        places, spare = theirs.get_indexer(ids), ~theirs.isin(ids)
        counts = (
            f"{counted(int(np.sum(places < 0)), 'row')} of {table.name} and {np.count_nonzero(spare):,} of "
            f"{predictions.name} have an id that the other file lacks. Give both files the same cases."
        )
        refuse(table, column, places < 0, counts)
        refuse(predictions, column, spare, counts)
        stored = self.card_file.card.columns.stored
        added = [name for name in predictions.frame if name not in table.frame or name in stored]
        joined = table.with_columns({name: predictions.frame[name].array.take(places) for name in added})
        return replace(joined, digest=sha256((table.digest + predictions.digest).encode()).hexdigest())

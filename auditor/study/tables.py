"""Reads the tables that a card names: blanks missing values, splits them into sets and joins stored predictions."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from typing import Any, Self

import numpy as np
import pandas as pd

from auditor.card.data import ROLES, Columns, Split, TableFile
from auditor.card.read import CardFile
from auditor.card.schema import Card
from auditor.errors import InputError
from auditor.inputs.files import adopt_table, read_table, resolve_location
from auditor.inputs.models import Model
from auditor.inputs.numbers import DASHES, MISSING, parse_numbers
from auditor.inputs.partitions import Partitions, parquet_partitions
from auditor.inputs.regrouping import Regrouped, Tables
from auditor.inputs.strings import is_string, string_columns
from auditor.inputs.table import SourceTable
from auditor.inputs.totals import refuse_totals
from auditor.inputs.values import as_labels, label_of, quoted
from auditor.stats.resampling import splitmix64
from auditor.study.counts import written_out
from auditor.study.preflight import tested_role
from auditor.study.sites import joined_sites
from auditor.tasks.columns import hash_identifiers, refuse
from auditor.tasks.labels import normalise_label
from auditor.wording import counted
from auditor.workers.base import Workers

REPEATED_IDS = (
    "Remove the repeats or, if rows may share it, name it under `columns.entity`. For repeated cross-validation, give "
    "`columns.repeat`."
)
NO_ROLE = -1
NEVER_A_LABEL = (r"\N", "<NA>", "NaN", "nan", "NaT", "#N/A")
# Other marks, such as None and ?, are labels unless the file shows otherwise.
AMBIGUOUS_MARKS = ("NA", "N/A", "n/a", "NULL", "null")
REGION_CODES = ("EU", "EMEA", "APAC", "LATAM", "ZA")  # beside these, NA is North America or Namibia


@dataclass(frozen=True)
class MissingValues:
    """Decides whether NA, NULL or a dash is missing, in the columns where a wrong guess would change the audit."""

    declared: Mapping[str, Collection[str]]  # the card's `columns.missing`
    outputs: Collection[str]  # the columns of outcomes and predictions
    others: Collection[str]  # of weights, entities and groups
    classes: Collection[str] | None  # all of them, where the model or the card lists them
    labels: Mapping[str, Collection[str]]  # by column, values that the model or the card takes for real

    @classmethod
    def of(cls, card: Card, model: Model | None) -> Self:
        named = card.columns
        outputs = [named.target, *named.stored, *(name for rival in card.baselines for name in rival.stored)]
        groups = [*named.grouped_by, *(required.by for required in card.requirements)]
        others = [name for name in (named.weight, named.entity, named.series, named.query, named.fold, *groups) if name]
        classes = (model and model.classes) or (named.probability if isinstance(named.probability, dict) else None)
        labels = {name: [*(classes or ()), *named.labels, named.positive or ""] for name in outputs}
        labels |= {name: [reference] for name, reference in card.fairness.reference.items()}
        for place, name in enumerate(model.features or []) if model else ():
            if model and (kind := model.kinds.get(place)) and kind.levels is not None:
                labels[name] = list(map(label_of, kind.levels))
        return cls(named.missing, outputs, others, classes, labels)

    def blanked(self, table: SourceTable) -> SourceTable:
        """Return the table with its missing values made blank. Refuses a mark that could be a real value."""
        marks = {name: set(map(label_of, listed)) for name, listed in self.declared.items() if name in table.frame}
        undeclared = [name for name in (*self.outputs, *self.others) if name in table.frame and name not in marks]
        for name in undeclared:
            _refuse_possible_zero(table, name)
        marks |= {name: self._missing_marks(table, name) for name in undeclared}
        blanks = {name: as_labels(table.frame[name]).isin(each) for name, each in marks.items() if each}
        return table.with_columns({name: table.frame[name].mask(rows) for name, rows in blanks.items() if rows.any()})

    def _missing_marks(self, table: SourceTable, name: str) -> set[str]:
        """Return the marks that mean missing in a text column. Raises InputError for an ambiguous one."""
        column = table.frame[name]
        if table.has_nulls or not is_string(column.dtype):
            return set()
        is_mark = column.isin(MISSING)
        found = set(column[is_mark].unique()) - set(self.labels.get(name, ()))
        if not found:
            return found
        values = pd.Series(column[~is_mark].dropna().unique())
        if not parse_numbers(values)[1].any() or (name in self.outputs and self.classes):
            return found
        if name not in self.outputs and values.isin(REGION_CODES).any():
            found.discard("NA")
        certain = _certain_marks(table)
        if ambiguous := sorted(found.intersection(AMBIGUOUS_MARKS) - certain):
            mark, key = ambiguous[0], _yaml_key(name)
            raise InputError(
                f"{table.place(int((column == mark).argmax()), name)}: '{mark}' could be a missing value or a real "
                f'one. Say which in the card, under `columns`: missing: {{{key}: ["{mark}"]}} if it is missing, or '
                f"missing: {{{key}: []}} if it is real."
            )
        return found & certain


def blank_likely_missing(table: SourceTable) -> pd.DataFrame:
    """Return the rows with every likely mark of a missing value made blank, to guess a card from."""
    marks, texts = (
        {*_certain_marks(table), *AMBIGUOUS_MARKS},
        () if table.has_nulls else string_columns(table.frame),
    )
    return table.with_columns({name: table.frame[name].mask(table.frame[name].isin(marks)) for name in texts}).frame


def _certain_marks(table: SourceTable) -> set[str]:
    """Return the marks that surely mean missing: those that are never labels, and those found among numbers."""
    return {*NEVER_A_LABEL, *(mark for each in table.missing_marks.values() for mark in each)}


def _refuse_possible_zero(table: SourceTable, name: str) -> None:
    """Accountants write zero as a dash, so a dash is surely missing only in a column that also holds a 0."""
    marks = table.missing_marks.get(name, {})
    if (dashes := [mark for mark in marks if mark in DASHES]) and not (parse_numbers(table.frame[name])[0] == 0).any():
        dash = dashes[0]
        raise InputError(
            f"{table.name}, {table.unit} {marks[dash]}, column '{name}': '{dash}' could be zero or a missing value. "
            "If it is zero, write 0. If it is missing, say so in the card, under `columns`: "
            f'missing: {{{_yaml_key(name)}: ["{dash}"]}}.'
        )


def _yaml_key(name: str) -> str:
    return name if re.fullmatch(r"\w+", name) else f'"{name}"'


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
        data, named = self.card_file.card.data, self.card_file.card.columns
        sets: dict[str, Partitions] = {}
        split = _split(self._read(data.split), data.split) if data.split and data.split.path else {}
        for role in ROLES:
            declared, site = getattr(data, role), None
            if role in given:
                adopted = adopt_table(given[role], f"the {role} table", expected=self.expected)
                table = Partitions.of(self.missing.blanked(adopted))
            elif declared and declared.path:
                table = self._read(declared)
            elif declared and declared.sites:
                files = {name: self._read(file) for name, file in declared.site_files.items()}
                site = str(named.site)
                table = joined_sites(files, site, self.expected)
            elif role in split:
                table = split.pop(role)
            else:
                continue
            if declared and declared.predictions:
                table = self._with_predictions(table, self._read(declared.predictions), role)
            else:
                table = table.numbered(partial(_keyed, named.id, site=site))
            sets[role] = written_out(table, self.card_file.card.columns, self.workers).settled()
        if tested_role(self.card_file.card, given) == "train":
            sets["test"] = sets.pop("train")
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


def _keyed(column: str | None, table: SourceTable, start: int, site: str | None = None) -> SourceTable:
    """Add each row's key. Sites that have a file each may use the same ids."""
    if column is None or column not in table.frame:
        return table.with_derived(key=splitmix64(start + np.arange(len(table))))
    ids = hash_identifiers(table.frame[column])
    refuse(table, column, ids == 0, "the id is blank. Give every row one, or leave out `columns.id`.")
    return table.with_derived(key=ids + splitmix64(hash_identifiers(table.frame[site])) if site else ids)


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

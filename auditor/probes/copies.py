"""Scores changed copies of some rows in a few large calls, and traces a call that fails to the copy at fault."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from auditor.errors import InputError
from auditor.probes.perturbing import Changes, column_of, joined
from auditor.stats.cases import Cases
from auditor.study.predictor import unpredicted
from auditor.study.rows import Rows
from auditor.study.study import Study

BATCH_ROWS = 60_000
BATCH_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class Copy:
    """The rows, or those `at` some positions, with some columns replaced."""

    changes: Changes = field(default_factory=dict)
    at: np.ndarray | None = None

    def positions(self, rows: Rows) -> np.ndarray:
        return np.arange(len(rows)) if self.at is None else self.at


@dataclass(frozen=True)
class Failure:
    """The model raised, or else returned NaN. Only an error's type is kept: its text may quote a row."""

    error: str | None = None


def rows_within(budget: int, copies: int, least: int, most: int) -> int:
    """How many rows each of so many copies may have. A budget of time would make results vary."""
    return min(max(budget // max(copies, 1), least), most)


def altered(rows: Rows, changes: Changes) -> Rows:
    """The rows with other values, not yet scored."""
    return replace(rows, table=rows.table.with_columns(changes), taken_from=None, scored=None, labelled={})


def predict(study: Study, rows: Rows, copies: Sequence[Copy]) -> list[Cases | Failure]:
    """The predictions for each copy, in order. They are cut apart again, so that a query is ranked within its copy."""
    results: dict[Copy, Cases | Failure] = {}
    for batch in _batches(study, rows, copies):
        results |= zip(batch, _attempt(study, rows, batch), strict=True)
    return [results[copy] for copy in copies]


def _batches(study: Study, rows: Rows, copies: Sequence[Copy]) -> Iterator[list[Copy]]:
    """Copies that widen a type travel apart, so that the others reach the model as the test set did."""
    room = min(BATCH_ROWS, BATCH_CELLS // max(len(study.features), 1))
    widens = [any(new.dtype != column_of(rows, name).dtype for name, new in copy.changes.items()) for copy in copies]
    for wanted in (False, True):
        batch: list[Copy] = []
        filled = 0
        for copy in (copy for copy, does in zip(copies, widens, strict=True) if does == wanted):
            size = len(copy.positions(rows))
            if batch and filled + size > room:
                yield batch
                batch, filled = [], 0
            batch.append(copy)
            filled += size
        if batch:
            yield batch


def _attempt(study: Study, rows: Rows, batch: list[Copy]) -> list[Cases | Failure]:
    positions = [copy.positions(rows) for copy in batch]
    at, ends = np.concatenate(positions), np.cumsum([0, *map(len, positions)])
    frame = _stacked(study, rows, batch, at, ends)
    try:
        cases = study.predict(rows.facts.take(at), frame)
    except InputError as error:
        if len(batch) == 1:
            return [Failure(type(error.__cause__ or error).__name__)]
        half = len(batch) // 2
        return [*_attempt(study, rows, batch[:half]), *_attempt(study, rows, batch[half:])]
    parts = [cases.take(np.arange(ends[index], ends[index + 1])) for index in range(len(batch))]
    return [Failure() if unpredicted(part).any() else part for part in parts]


def _stacked(study: Study, rows: Rows, batch: list[Copy], at: np.ndarray, ends: np.ndarray) -> pd.DataFrame:
    """Each column is one `take` from its old values followed by its new ones."""
    columns = {}
    for name in study.features:
        pieces, source, filled = [column_of(rows, name)], at.copy(), len(rows)
        for index, copy in enumerate(batch):
            if (new := copy.changes.get(name)) is not None:
                source[ends[index] : ends[index + 1]] = np.arange(filled, filled + len(new))
                pieces.append(new)
                filled += len(new)
        columns[name] = (joined(pieces) if len(pieces) > 1 else pieces[0]).take(source)
    return pd.DataFrame(columns, copy=False)

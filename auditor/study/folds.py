"""The folds of a cross-validated study."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from auditor.errors import InputError
from auditor.inputs.partitions import Partitions
from auditor.inputs.values import as_labels
from auditor.record.facts import Refitting, Repeats
from auditor.stats.merging import Distinct
from auditor.study.predictor import Predictor
from auditor.study.rows import NO_FOLD, Rows


@dataclass(frozen=True, eq=False)
class Folds:
    """Which fold each test row is in and, where the audit fitted them itself, the copy of the model for each fold."""

    names: Sequence[str]
    of: Callable[[Rows], np.ndarray]  # NO_FOLD for a row that was only fitted on
    repeats: Repeats | None = None
    refitting: Refitting | None = None
    copies: Mapping[str, Sequence[Predictor]] = field(default_factory=dict)  # by subject, and then by fold
    fitted_on: Sequence[Distinct] = ()  # by fold, the keys of the rows that its copies learnt from


def folds_in_column(table: Partitions, column: str) -> Folds:
    """Return the folds that a column names. Raises InputError unless there are several."""
    values = table.every_value(column)
    names = pd.Index(as_labels(values.frame[column]).remove_unused_categories().categories)
    if len(names) < 2:
        raise InputError(
            f"{values.name}, column '{column}': cross-validation needs at least two folds, and this names "
            f"{'only one' if len(names) else 'none'}. Give each row's fold, or leave out `columns.fold`."
        )

    def fold_of(rows: Rows) -> np.ndarray:
        labels = rows.labels(column)
        return np.append(names.get_indexer(labels.categories), NO_FOLD)[labels.codes]

    return Folds(names.tolist(), fold_of)

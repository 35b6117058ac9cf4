"""What the binary and the multiclass task share."""

import numpy as np
import pandas as pd

from auditor.card.data import Predictions
from auditor.card.read import CardFile
from auditor.inputs.models import Model
from auditor.inputs.models.model import ROUNDING
from auditor.inputs.table import Table
from auditor.stats.cases import Cases
from auditor.tasks import columns
from auditor.tasks.base import Sets, Task
from auditor.tasks.labels import Labels, labels_in
from auditor.tasks.stored_probabilities import Layout, layouts_of

PROBE_ROWS = 2000


class Classification(Task):
    labels: Labels

    def __init__(self, card_file: CardFile, sets: Sets, model: Model | None) -> None:
        super().__init__(card_file, sets, model)
        self.history_role, self.history = columns.history(sets, self.columns.target)
        test = sets["test"].sample.frame
        self._probe = test.iloc[:: max(1, len(test) // PROBE_ROWS)]
        self._kinds: dict[Model, str] = {}

    def arrange(self, sets: Sets) -> Sets:
        self._layouts = layouts_of(self.card_file, sets["test"].sample, self.labels)
        return sets

    def layout(self, stored: Predictions) -> Layout | None:
        """How to read a single column of probabilities, where it is not that of the positive class."""
        return self._layouts.get(tuple(stored.stored))

    @property
    def column_notes(self) -> list[str]:
        return [layout.description for layout in self._layouts.values()]

    def labels_of(self, table: Table, column: str | None = None) -> list[str]:
        return labels_in(table, column or self.columns.target, self.columns.labels)

    def probe(self, model: Model) -> np.ndarray:
        return model.predict(self._probe)

    def kind_of(self, model: Model) -> str:
        """What a model returns. Where it does not say, that is decided once, so that all calls are read alike."""
        if model.output != "unknown":
            return model.output
        if model not in self._kinds:
            self._kinds[model] = _kind_of(self.probe(model))
        return self._kinds[model]

    def facts(self, table: Table) -> Cases:
        target = self.columns.target
        return columns.outcomes_only(table, self.labels.read(table, target) if target in table.frame else None)

    def strata(self, cases: Cases) -> np.ndarray | None:
        return None if cases.actual is None else np.nan_to_num(cases.actual, nan=len(self.classes)).astype(np.intp)

    def shares_in_history(self) -> np.ndarray:
        """Each class's share of the outcomes that a baseline learns from."""
        actual = self.labels.read(self.history, self.columns.target)
        weight, known = columns.weights(self.history, self.columns.weight), ~np.isnan(actual)
        totals = np.bincount(
            actual[known].astype(np.intp), None if weight is None else weight[known], len(self.classes)
        )
        return totals / totals.sum()

    def by_class(self, output: np.ndarray, model: Model) -> np.ndarray:
        """A model's columns, in the order of the study's classes. A class that it does not know gets 0."""
        if model.classes is None:
            return output
        ordered = np.zeros((len(output), len(self.classes)), order="F")
        ordered[:, self.labels.order_of(model.classes)] = output
        return ordered


def _kind_of(output: np.ndarray) -> str:
    if not pd.api.types.is_float_dtype(output):
        return "label" if not pd.api.types.is_integer_dtype(output) or len(np.unique(output)) <= 2 else "score"
    known = output[~np.isnan(output)]
    if output.ndim == 1 and np.isin(known, (0, 1)).all():
        return "label"
    return "probability" if ((known >= -ROUNDING) & (known <= 1 + ROUNDING)).all() else "score"

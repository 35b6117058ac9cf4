"""The source of an audit's predictions, or of a baseline's: a model, or stored columns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditor.card.data import Predictions
from auditor.errors import ModelError
from auditor.inputs.models import Model
from auditor.inputs.table import Table
from auditor.stats.cases import Cases
from auditor.tasks import Task
from auditor.tasks.columns import is_filled
from auditor.wording import counted, in_quotes


def unpredicted(cases: Cases) -> np.ndarray:
    """Marks the cases whose prediction is NaN."""
    outputs = [each for each in (cases.predicted, cases.score, cases.probability) if each is not None]
    return np.logical_or.reduce([np.isnan(each).reshape(len(cases), -1).any(axis=1) for each in outputs])


@dataclass(frozen=True, eq=False)
class Predictor:
    task: Task
    stored: Predictions
    model: Model | None
    threshold: float | None

    def has_inputs_in(self, table: Table) -> bool:
        return set(self.model.features or []) <= set(table.frame) if self.model else self.has_columns_in(table)

    def has_columns_in(self, table: Table) -> bool:
        names = self.stored.stored
        return bool(names) and all(is_filled(table, name) for name in names)

    def from_columns(self, facts: Cases, table: Table) -> Cases:
        return self.task.decide(self.task.from_columns(facts, table, self.stored), self.stored, self.threshold)

    def from_model(self, facts: Cases, frame: pd.DataFrame) -> Cases:
        """NaN where the model gave it. Raises ModelError where the model raised."""
        if self.model is None:
            raise ModelError("There is no model to call. Name its file under `model.path`.")
        return self.task.decide(self.task.from_model(facts, frame, self.model), self.stored, self.threshold)

    def __call__(self, facts: Cases, table: Table, allow_nan: bool = False) -> Cases:
        cases = self._whole_from_model(facts, table, allow_nan) if self.model else self.from_columns(facts, table)
        return self.task.with_interval(cases, table, self.stored)

    def _whole_from_model(self, facts: Cases, table: Table, allow_nan: bool) -> Cases:
        try:
            cases = self.from_model(facts, table.frame)
        except ModelError as error:
            raise ModelError(f"{table.name}: {error}{self._about_blanks(table)}") from None
        blank = unpredicted(cases)
        if blank.any() and (not allow_nan or (blank.all() and not table.is_part)):
            raise ModelError(
                f"{table.name}, {table.unit} {table.lines[blank.argmax()]}: the model gives no prediction (NaN) here, "
                f"and for {'at least ' * table.is_part}{counted(int(blank.sum()), 'row')} in all."
                f"{self._about_blanks(table)} Mend the model or these rows, or audit its stored predictions."
            )
        return cases

    def _about_blanks(self, table: Table) -> str:
        features = (self.model and self.model.features) or []
        gaps = [name for name in features if name in table.frame and table.frame[name].hasnans]
        return f" There are blanks in {in_quotes(gaps)}, which the model may need an imputer for." if gaps else ""

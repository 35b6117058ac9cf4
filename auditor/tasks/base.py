"""The interface behind which every task sits."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from auditor.card.data import Predictions
from auditor.card.read import CardFile
from auditor.errors import InputError
from auditor.inputs.models import Model
from auditor.inputs.partitions import Partitions
from auditor.inputs.table import Table
from auditor.stats.cases import Cases
from auditor.stats.metric import Metric
from auditor.tasks.outputs import OutputSpec, Subject
from auditor.tasks.traits import TRAITS, TaskName, Traits

Sets = Mapping[str, Partitions]  # by role


@dataclass(frozen=True)
class BuiltIn:
    """A baseline that needs no model. `predict` gets cases without predictions."""

    name: str
    label: str
    description: str
    predict: Callable[[Cases], Cases]


class Task(ABC):
    name: ClassVar[TaskName]
    headlines: ClassVar[tuple[str, ...]]  # the model is judged by the first of these that can be measured
    key_metrics: tuple[str, ...]  # the few that stand for a group or a scenario
    cases_word: ClassVar[str] = "cases"  # unless the card has its own
    needs_whole_units: ClassVar[bool] = False  # whether a row means nothing without the others of its unit
    may_lack_predictions: ClassVar[bool] = False  # whether a blank prediction is a result, and no gap

    metrics: tuple[Metric, ...]
    output: OutputSpec  # of the audited model, or of its stored predictions
    class_metrics: tuple[Metric, ...] = ()  # measured for each class against the rest
    classes: Sequence[str] = ()
    threshold: float | None = None
    threshold_assumed = False
    resamples_time = False  # whether the units are blocks of time
    breakdowns: Sequence[str] = ()  # columns that the task itself groups by, whose groups are not people

    def __init__(self, card_file: CardFile, sets: Sets, model: Model | None) -> None:
        """Fix, once, whatever must be the same in every table: the classes, the threshold, the history."""
        self.card_file, self.card, self.columns = card_file, card_file.card, card_file.card.columns

    @property
    def traits(self) -> Traits:
        return TRAITS[self.name]

    @property
    def column_notes(self) -> list[str]:
        """How stored predictions are read, where that is not plain from the card."""
        return []

    def arrange(self, sets: Sets) -> Sets:
        """Bring together the rows that must be read together, and learn what only they can tell. Called once."""
        return sets

    def misnamed(self, stored: Predictions, key: str, remedy: str) -> InputError:
        """A mistake in the columns of the model's predictions, or of a baseline's."""
        owners = (("baselines", place) for place, baseline in enumerate(self.card.baselines) if baseline == stored)
        owner = next(owners, ("columns",))
        return InputError(self.card_file.problem((*owner, key), remedy))

    @abstractmethod
    def facts(self, table: Table) -> Cases:
        """The outcomes (NaN where blank), and whatever else the metrics need that is no prediction."""

    @abstractmethod
    def from_columns(self, facts: Cases, table: Table, stored: Predictions) -> Cases:
        """Add stored predictions; NaN where they are blank."""

    @abstractmethod
    def describe(self, subject: Subject, sets: Sets) -> OutputSpec:
        """Work out what the output of the model, or of a baseline, means. Refuses what stays ambiguous."""

    @abstractmethod
    def from_model(self, facts: Cases, frame: pd.DataFrame, model: Model, output: OutputSpec) -> Cases:
        """Add a model's predictions."""

    @abstractmethod
    def loss(self, cases: Cases) -> np.ndarray:
        """How wrong each prediction is."""

    def signed_loss(self, cases: Cases) -> np.ndarray:
        """Of a predicted number: positive where it was too low."""
        return np.copysign(self.loss(cases), cases.actual - cases.predicted)

    @abstractmethod
    def signal(self, cases: Cases) -> np.ndarray:
        """The model's output as one number a row."""

    @abstractmethod
    def baselines(self) -> list[BuiltIn]: ...

    def decide(self, cases: Cases, stored: Predictions, threshold: float | None) -> Cases:
        """Turn scores into decisions, for a task that has a threshold."""
        return cases

    def with_own_decisions(self, cases: Cases, frame: pd.DataFrame, model: Model, output: OutputSpec) -> Cases:
        """Put in the decisions that the model's own library gives, for a task that has classes."""
        return cases

    def with_interval(self, cases: Cases, table: Table, stored: Predictions) -> Cases:
        """Add the stated prediction interval, for a task that has one."""
        return cases

    def with_breakdowns(self, table: Table) -> Table:
        """Add the columns named in `breakdowns` that the task derives."""
        return table

    def units(self, table: Table, entity: np.ndarray | None) -> np.ndarray | None:
        """A hash of what is resampled, for each row; 0, or nothing at all, where that is the row itself."""
        return entity

    def unit_words(self, cases: str, entities: str) -> str:
        """What is resampled, as a plural noun."""
        return entities if self.columns.entity else cases

    def outcome_keys(self, cases: Cases) -> np.ndarray:
        """The outcomes as numbers that do not depend on how a model orders its classes."""
        return cases.actual

    def strata(self, cases: Cases) -> np.ndarray | None:
        """Codes that a sample must keep in proportion."""
        return None

    def metric(self, name: str, at: float | None = None) -> Metric | None:
        """Without `at`, the first of that name."""
        return next((metric for metric in self.metrics if metric.name == name and at in (None, metric.at)), None)

    def measurable(self, cases: Cases, names: Sequence[str] | None = None) -> list[Metric]:
        """The metrics, or the named ones in that order, for which these cases have the input."""
        chosen = self.metrics if names is None else filter(None, map(self.metric, names))
        return [metric for metric in chosen if not metric.lacks(cases)]

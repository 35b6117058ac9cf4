"""The interface that every task implements, and the description of what a model's output means."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from auditor.card.data import Predictions
from auditor.card.read import CardFile
from auditor.card.schema import Outputs, Reading
from auditor.card.tree import Key
from auditor.errors import InputError, ModelError
from auditor.inputs.models import Model
from auditor.inputs.models.target_transforms import TargetTransform
from auditor.inputs.partitions import Partitions
from auditor.inputs.table import SourceTable
from auditor.stats.cases import Cases
from auditor.stats.metric import Metric
from auditor.tasks.columns import is_filled
from auditor.tasks.traits import TRAITS, TaskName, Traits
from auditor.wording import in_quotes, listed

Sets = Mapping[str, Partitions]  # by role
OutputKind = Literal["probability", "score", "label", "number"]
# Who says what the classes are: the model, by name or number; the card; the training outcomes; or usual practice.
ClassSource = Literal["model", "card", "training", "convention"]
PROBE_ROWS, SLOW_PROBE_ROWS = 2000, 400


@dataclass(frozen=True)
class OutputSpec:
    """What one model's output means. It is inferred once, so that the model and its copies are read alike."""

    kind: OutputKind
    classes: Mapping[str, str] = field(default_factory=dict)  # the model's classes, in order, mapped to the study's
    class_source: ClassSource | None = None
    is_reversed: bool = False  # a score that is lower for the positive class
    threshold: float | None = None  # the model's own, on the positive class's score
    has_own_labels: bool = False  # whether it predicts labels as well as scores
    has_own_rule: bool = False  # whether its labels differ from the argmax of its scores
    scale: TargetTransform | None = None  # the target transform
    stored_scale: TargetTransform | None = None  # of stored predictions and intervals, unless already undone
    predicts: Reading | None = None  # with an exposure


@dataclass(frozen=True)
class PredictionSource:
    """The audited model or a baseline, with its entries in the card."""

    card_file: CardFile
    model: Model | None
    place: int | None = None  # the baseline's index; None for the audited model

    @property
    def declared(self) -> Outputs:
        card = self.card_file.card
        return card.model if self.place is None else card.baselines[self.place]

    @property
    def stored(self) -> Predictions:
        card = self.card_file.card
        return card.columns if self.place is None else card.baselines[self.place]

    def refusal(self, key: str, message: str) -> InputError:
        owner: Key = ("model",) if self.place is None else ("baselines", self.place)
        return InputError(self.card_file.problem((*owner, key), message))


def unscaled(cases: Cases, scale: TargetTransform | None, *parts: str) -> Cases:
    """Return the cases with the named arrays, where present, transformed back to the outcome's scale."""
    if scale is None:
        return cases
    return cases.replace(**{part: scale.undo(getattr(cases, part)) for part in parts if cases.has(part)})


def probe_size(model: Model | None) -> int:
    return SLOW_PROBE_ROWS if model and model.may_be_slow else PROBE_ROWS


def probe_rows(table: SourceTable, model: Model | None = None) -> pd.DataFrame:
    """Return evenly spaced rows on which to try a model."""
    return table.frame.iloc[:: max(1, len(table) // probe_size(model))]


@contextmanager
def scoring(table: SourceTable, model: Model | None) -> Iterator[None]:
    """Add the table's name, and a hint about missing values, to any ModelError raised inside."""
    try:
        yield
    except ModelError as error:
        hint = blanks_hint(table, model)
        raise ModelError(f"{table.name}: {str(error).removesuffix('.') + '.' if hint else error}{hint}") from None


def blanks_hint(table: SourceTable, model: Model | None) -> str:
    features = (model and not model.saved_with and model.features) or []  # another version is the likelier cause
    gaps = [name for name in features if name in table.frame and table.frame[name].hasnans]
    files = pd.unique(table.sources(table.frame[gaps].isna().any(axis=1).to_numpy())[0]) if table.files else []
    where = f" of {listed(files, 4)}" * bool(len(files))
    return f" There are blanks in {in_quotes(gaps)}{where}, which the model may need an imputer for." if gaps else ""


@dataclass(frozen=True)
class BuiltInBaseline:
    """A built-in baseline, which needs no model. `predict` receives cases without predictions."""

    name: str
    label: str
    description: str
    predict: Callable[[Cases], Cases]


class Task(ABC):
    name: ClassVar[TaskName]
    headlines: tuple[str, ...]  # the model is judged by the first of these that can be measured
    key_metrics: tuple[str, ...]  # the few that summarise a group or a scenario
    case_noun: ClassVar[str] = "cases"  # the default of `terms.cases`
    needs_whole_units: ClassVar[bool] = False  # whether samples must take whole units
    may_lack_predictions: ClassVar[bool] = False  # whether a blank prediction is valid, as for an unretrieved item

    metrics: tuple[Metric, ...]
    output: OutputSpec  # of the audited model, or of its stored predictions
    class_metrics: tuple[Metric, ...] = ()  # measured for each class against the rest
    classes: Sequence[str] = ()
    threshold: float | None = None
    threshold_assumed = False
    power: float | None = None  # of the Tweedie deviance that is the loss, if one is
    resamples_time = False  # whether the units are blocks of time
    breakdowns: Sequence[str] = ()  # columns that the task itself groups by, whose groups are not people

    def __init__(self, card_file: CardFile, sets: Sets, model: Model | None) -> None:
        """Settle whatever must be the same in every table: the classes, the threshold and the history."""
        self.card_file, self.card, self.columns = card_file, card_file.card, card_file.card.columns

    @property
    def traits(self) -> Traits:
        return TRAITS[self.name]

    @property
    def column_notes(self) -> list[str]:
        """How stored predictions are read, where that is not plain from the card."""
        return []

    @property
    def notes(self) -> list[str]:
        """Why the usual headline metric gave way to another."""
        return []

    def arrange(self, sets: Sets) -> Sets:
        """Repartition the sets so that related rows are together, and learn what needs all rows. Called once."""
        return sets

    def misnamed(self, stored: Predictions, key: str, remedy: str) -> InputError:
        """Return the error for a wrongly named prediction column of the model or of a baseline."""
        owners = (("baselines", place) for place, baseline in enumerate(self.card.baselines) if baseline == stored)
        owner = next(owners, ("columns",))
        return InputError(self.card_file.problem((*owner, key), remedy))

    def has_outcomes(self, table: SourceTable) -> bool:
        """Return whether a set's outcomes can be measured, given its rows or a sample of them."""
        return is_filled(table, self.columns.target)

    @abstractmethod
    def facts(self, table: SourceTable) -> Cases:
        """Return the cases without predictions: the outcomes (NaN where blank) and other inputs of the metrics."""

    @abstractmethod
    def from_columns(self, facts: Cases, table: SourceTable, stored: Predictions) -> Cases:
        """Add stored predictions; NaN where they are blank."""

    @abstractmethod
    def describe(self, subject: PredictionSource, sets: Sets) -> OutputSpec:
        """Infer what the output of the model or of a baseline means. Raises InputError if it is ambiguous."""

    @abstractmethod
    def from_model(self, facts: Cases, frame: pd.DataFrame, model: Model, output: OutputSpec) -> Cases:
        """Add a model's predictions."""

    @abstractmethod
    def loss(self, cases: Cases) -> np.ndarray:
        """Return each case's loss."""

    def signed_loss(self, cases: Cases) -> np.ndarray:
        """Return the loss of a numeric prediction, positive where the prediction was too low."""
        return np.copysign(self.loss(cases), cases.actual - cases.predicted)

    @abstractmethod
    def signal(self, cases: Cases) -> np.ndarray:
        """Return the model's output as one number per row."""

    def expected(self, cases: Cases) -> np.ndarray:
        """Return the output on the scale of the row's outcome. With an exposure it is a total, not a rate."""
        return self.signal(cases)

    def totals(self, facts: Cases, signal: np.ndarray) -> np.ndarray:
        """Return the predicted amounts, given a reference model's output on the scale of `signal`."""
        return signal

    def variance(self, cases: Cases) -> np.ndarray | None:
        """Return each outcome's variance up to a common factor, for a task in which the prediction implies it."""
        return None

    @abstractmethod
    def baselines(self) -> list[BuiltInBaseline]: ...

    def decide(self, cases: Cases, stored: Predictions, threshold: float | None) -> Cases:
        """Turn scores into decisions, for a task that has a threshold."""
        return cases

    def with_own_decisions(self, cases: Cases, frame: pd.DataFrame, model: Model, output: OutputSpec) -> Cases:
        """Use the decisions of the model's own `predict`, for a task that has classes."""
        return cases

    def with_interval(self, cases: Cases, table: SourceTable, stored: Predictions) -> Cases:
        """Add the stated prediction interval, for a task that has one."""
        return cases

    def with_breakdowns(self, table: SourceTable) -> SourceTable:
        """Add the columns named in `breakdowns` that the task derives."""
        return table

    def units(self, table: SourceTable, entity: np.ndarray | None) -> np.ndarray | None:
        """Return a hash of each row's resampling unit. 0, or None for all rows, means the row itself."""
        return entity

    def unit_noun(self, cases: str, entities: str) -> str:
        """Return the plural noun for the resampling units."""
        return entities if self.columns.entity else cases

    def outcome_keys(self, cases: Cases) -> np.ndarray:
        """Return the outcomes as numbers that do not depend on the order of a model's classes."""
        return cases.actual

    def whole_follow_up(self, table: SourceTable) -> np.ndarray | None:
        """Return the events and times on which a survival model is fitted, for a task that has them."""
        return None

    def strata(self, cases: Cases) -> np.ndarray | None:
        """Return the codes by which samples are stratified, if any."""
        return None

    def metric(self, name: str, at: float | None = None) -> Metric | None:
        """Return the metric with this name and `at`; without `at`, the first with this name."""
        return next((metric for metric in self.metrics if metric.name == name and at in (None, metric.at)), None)

    def measurable(self, cases: Cases, names: Sequence[str] | None = None) -> list[Metric]:
        """Return the metrics, or the named ones in that order, that can be computed on these cases."""
        chosen = self.metrics if names is None else filter(None, map(self.metric, names))
        return [metric for metric in chosen if not metric.lacks(cases)]

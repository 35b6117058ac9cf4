"""Describes what a model's output means."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from auditor.card.data import Predictions
from auditor.card.read import CardFile
from auditor.card.schema import Outputs
from auditor.card.tree import Key
from auditor.errors import InputError, ModelError
from auditor.inputs.models import Model
from auditor.inputs.models.target_transforms import TargetTransform
from auditor.inputs.table import SourceTable
from auditor.stats.cases import Cases
from auditor.wording import in_quotes

OutputKind = Literal["probability", "score", "label", "number"]
# Who says what the classes are: the model, by name or number; the card; the training outcomes; or usual practice.
ClassSource = Literal["model", "card", "training", "convention"]

PROBE_ROWS = 2000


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
    stored_scale: TargetTransform | None = (
        None  # of the stored predictions and intervals, which may have been undone already
    )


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


def probe_rows(table: SourceTable) -> pd.DataFrame:
    """Return evenly spaced rows on which to try a model."""
    return table.frame.iloc[:: max(1, len(table) // PROBE_ROWS)]


@contextmanager
def scoring(table: SourceTable, model: Model | None) -> Iterator[None]:
    """Add the table's name, and a hint about missing values, to any ModelError raised inside."""
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{table.name}: {error}{blanks_hint(table, model)}") from None


def blanks_hint(table: SourceTable, model: Model | None) -> str:
    features = (model and model.features) or []
    gaps = [name for name in features if name in table.frame and table.frame[name].hasnans]
    return f" There are blanks in {in_quotes(gaps)}, which the model may need an imputer for." if gaps else ""

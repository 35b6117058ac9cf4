"""The one description of what a model's output means, and what it is worked out from."""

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
from auditor.inputs.models.scales import Scale
from auditor.inputs.table import Table
from auditor.stats.cases import Cases
from auditor.wording import in_quotes

OutputKind = Literal["probability", "score", "label", "number"]
# Who says what the classes are: the model, by name or number; the card; the training outcomes; or usual practice.
ClassSource = Literal["model", "card", "training", "convention"]

PROBE_ROWS = 2000


@dataclass(frozen=True)
class OutputSpec:
    """What one model's output means. Made once, so that every call of the model, or of a copy, is read alike."""

    kind: OutputKind
    classes: Mapping[str, str] = field(default_factory=dict)  # each of the model's, in its order, to the study's
    class_source: ClassSource | None = None
    is_reversed: bool = False  # a score that is lower for the positive class
    threshold: float | None = None  # at which the model's own decision turns, on the positive class's score
    has_own_labels: bool = False  # whether it can be asked for decisions beside its scores
    has_own_rule: bool = False  # whether its decisions are other than its likeliest class
    scale: Scale | None = None
    stored_scale: Scale | None = None  # of the stored predictions and intervals, which may have been undone already


@dataclass(frozen=True)
class Subject:
    """The model or a baseline, with all that the card says of it."""

    card_file: CardFile
    model: Model | None
    place: int | None = None  # among the baselines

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


def unscaled(cases: Cases, scale: Scale | None, *parts: str) -> Cases:
    """Return the cases with these parts, where they have them, on the scale of the outcome."""
    if scale is None:
        return cases
    return cases.replace(**{part: scale.undo(getattr(cases, part)) for part in parts if cases.has(part)})


def probe_rows(table: Table) -> pd.DataFrame:
    """Return evenly spaced rows, on which a model shows how it answers."""
    return table.frame.iloc[:: max(1, len(table) // PROBE_ROWS)]


@contextmanager
def scoring(table: Table, model: Model | None) -> Iterator[None]:
    """Say of a model's failure which table it was scoring, and whether blanks may be the cause."""
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{table.name}: {error}{about_blanks(table, model)}") from None


def about_blanks(table: Table, model: Model | None) -> str:
    features = (model and model.features) or []
    gaps = [name for name in features if name in table.frame and table.frame[name].hasnans]
    return f" There are blanks in {in_quotes(gaps)}, which the model may need an imputer for." if gaps else ""

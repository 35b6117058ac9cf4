"""Where the tables are, and what their columns mean."""

from pathlib import PurePath
from typing import Any, Literal, Self

from pydantic import model_validator

from auditor.card.base import Column, File, Many, Section, Text
from auditor.card.declarations import DataSheet

Role = Literal["train", "validation", "test", "monitoring"]
ROLES: tuple[Role, ...] = ("train", "validation", "test", "monitoring")
SET_NAMES: dict[str, str] = {role: role for role in ROLES} | {"train": "training"}  # inside a sentence


class TableFile(Section):
    """A file, with what it takes to read it. The path alone will do."""

    path: File | None = None
    """The file, or a folder of Parquet files, relative to the card."""
    sheet: Text | None = None
    """The sheet of a workbook."""
    columns: list[Text] | None = None
    """The column names of a file without a header."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a file that leaves it in doubt."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str | PurePath) else value


class DataSet(TableFile, DataSheet):
    """A table and its data sheet."""

    predictions: TableFile | None = None
    """A separate file of stored predictions, joined on `columns.id`."""
    sites: dict[Text, TableFile] = {}
    """In place of `path`: a file for each site, by the site's name."""

    @property
    def site_files(self) -> dict[str, TableFile]:
        """Each site's file, to be read as the set says unless it says otherwise."""
        return {site: self.model_copy(update=file.model_dump(exclude_none=True)) for site, file in self.sites.items()}

    @property
    def has_file(self) -> bool:
        return bool(self.path or self.sites)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.path and self.sites:
            raise ValueError("give `path` or `sites`, and not both")
        if unnamed := [site for site, file in self.sites.items() if not file.path]:
            raise ValueError(f"give the path of the file of '{unnamed[0]}'")
        return self


class Split(TableFile):
    """One table that holds several sets, told apart by a column."""

    column: Column
    """The column that says which set a row belongs to."""
    train: Many[Text] = ["train"]
    """The values of the column that mark training rows."""
    validation: Many[Text] = ["validation"]
    """The values that mark validation rows."""
    test: Many[Text] = ["test"]
    """The values that mark test rows."""
    monitoring: Many[Text] = ["monitoring"]
    """The values that mark later rows."""


class Data(Section):
    train: DataSet | None = None
    """The rows that the model learnt from."""
    validation: DataSet | None = None
    """Rows set aside for choices, such as the threshold."""
    test: DataSet | None = None
    """The rows on which the model is judged."""
    monitoring: DataSet | None = None
    """Later data. Its outcomes may be absent."""
    split: Split | None = None
    """One table that holds several sets, in place of a file for each."""


class Predictions(Section):
    """The columns that hold stored predictions."""

    probability: Column | dict[Text, Column] | None = None
    """The probability of the positive class. For multiclass, a column for each class."""
    score: Column | None = None
    """A number that ranks cases but is no probability."""
    score_direction: Literal["higher", "lower"] = "higher"
    """Which end of the score means positive."""
    prediction: Column | None = None
    """A predicted label or number."""
    lower: Column | None = None
    """The lower end of a stated prediction interval."""
    upper: Column | None = None
    """The upper end of that interval."""

    @property
    def stored(self) -> list[str]:
        """The columns that hold a point prediction."""
        probabilities = self.probability.values() if isinstance(self.probability, dict) else [self.probability]
        return [name for name in (*probabilities, self.score, self.prediction) if name]


class Columns(Predictions):
    target: Column
    """The outcome."""
    outcomes_pending: bool = False
    """Whether the test set has no column of outcomes yet."""
    positive: Text | None = None
    """The outcome that the model looks for. By default 1, true or yes, where the outcome is written so."""
    labels: dict[Text, Text] = {}
    """Other spellings of a label, each with the label that it means."""
    missing: dict[Column, Many[Text]] = {}
    """By column, what stands for a missing value, such as `NA` or `-999`. With `[]`, an `NA` among text is real."""
    features: Many[Column] | None = None
    """The model's inputs. By default, the names that the model carries."""
    text: Many[Column] | None = None
    """The columns of free text. By default, the features whose values read as such. With `[]`, none."""
    id: Column | None = None
    """A name for each row."""
    entity: Column | None = None
    """The person or thing that may have several rows."""
    time: Column | None = None
    """When each case arose: a date, or the number of a period."""
    time_format: Text | None = None
    """How dates are written, such as `%d/%m/%Y`, `excel` or `sas`, where the file leaves it in doubt."""
    site: Column | None = None
    """Where each case comes from, such as a hospital. With `data.test.sites` it is `site` by default."""
    fold: Column | None = None
    """Cross-validation: the fold in which a row was held out. The stored predictions are then out-of-fold ones."""
    repeat: Column | None = None
    """Repeated cross-validation: which repeat a row is from. Each holds every `id` once."""
    weight: Column | None = None
    """Sampling weights."""
    count: Column | None = None
    """How many cases each row stands for. The table is audited as if it were written out case by case."""
    exposure: Column | None = None
    """Regression: the time at risk, or the number of claims, over which the outcome and the prediction are totals."""
    duration: Column | None = None
    """Survival: the time to the event, or to the end of follow-up."""
    competing: Many[Text] = []
    """Survival: the values of the outcome that rule the event out, such as a death from another cause."""
    series: Column | None = None
    """Forecasts: the series that a row belongs to."""
    origin: Column | None = None
    """Forecasts: the last period known when the forecast was made, in a rolling-origin back-test."""
    query: Column | None = None
    """Ranking: the query that a row answers."""
    sensitive: Many[Column] = []
    """Protected attributes. Numbers are banded."""
    segments: Many[Column] = []
    """Other columns to break results down by."""
    known_after_prediction: Many[Column] = []
    """Columns that are not yet recorded when the prediction is needed."""

    @property
    def grouped_by(self) -> list[str]:
        """The sensitive columns, then the segments, and then the site."""
        return list(dict.fromkeys([*self.sensitive, *self.segments, *filter(None, [self.site])]))

    @property
    def identifiers(self) -> list[str]:
        """The columns whose values no document may show."""
        return [name for name in (self.id, self.entity, self.query) if name]

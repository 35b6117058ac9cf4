"""The card as a whole, and the sections that every audit reads."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from auditor.card.base import CheckCode, Column, Confidence, File, Many, MetricName, Section, Text, require_order
from auditor.card.data import Columns, Data, Predictions
from auditor.card.declarations import Declarations
from auditor.sections.calibration.settings import CalibrationSettings
from auditor.sections.decisions.settings import Decision
from auditor.sections.drift.settings import Monitoring
from auditor.sections.explanations.settings import ExplanationSettings
from auditor.sections.refit.settings import RefitSettings
from auditor.sections.stress.settings import StressSettings
from auditor.sections.subgroups.settings import Fairness
from auditor.sections.validation.settings import ValidationSettings
from auditor.tasks.traits import TaskName, Traits, traits_of

Scale = Literal["log", "log1p", "log10"]
Reading = Literal["rate", "rate_from_margin", "total"]
Deviance = Literal["poisson", "gamma", "tweedie", "normal"] | Annotated[float, Field(ge=1, le=2)]
LONGEST_MARK = 80  # letters: one line at the head of a page


class Outputs(Section):
    """What a model's outputs mean, where its file does not say."""

    classes: list[Text] | dict[Text, Text] | None = None
    """The outcome that each of the model's classes or outputs stands for: a list in the model's order, or a mapping
    from the model's own labels, such as `{-1: fraud, 1: normal}`."""
    output: Scale | None = None
    """The scale of a predicted number, from a model of the outcome's logarithm. It is undone before any measure."""
    predicts: Reading | None = None
    """With `columns.exposure`: whether the model returns a rate, a rate once XGBoost's base margin is 0, or a total.
    By default a rate, unless another reading is possible and fits the training rows better."""

    @field_validator("classes")
    @classmethod
    def _are_distinct(cls, classes: list[str] | dict[str, str] | None) -> list[str] | dict[str, str] | None:
        names = list(classes.values()) if isinstance(classes, dict) else classes
        if names is not None and (len(names) < 2 or len(set(names)) < len(names)):
            raise ValueError("name each of the model's classes once, and at least two")
        return classes


class ModelSettings(Outputs):
    name: Text
    """What the documents call the model."""
    version: Text | None = None
    """Which version this is, kept as it is written."""
    path: File | None = None
    """The model's file or folder, or `module:function`. Leave it out to audit stored predictions."""


class Deployment(Section):
    new_entities: bool | None = None
    """Whether the model will meet people or things that it was not trained on. Assumed when `entity` is given."""
    future: bool | None = None
    """Whether the model will be used later than its training period. Assumed when `time` is given."""


class Evaluation(Section):
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Fixes every sample and every resampling."""
    confidence: Confidence = 0.95
    """The level of every interval."""
    season: int | None = Field(default=None, ge=1)
    """Forecasts: the number of periods in a season, such as 4 for quarters."""
    top_k: Many[Annotated[int, Field(ge=1)]] = []
    """Ranking and multiclass: the lengths of list at which to measure."""
    deviance: Deviance | None = None
    """Regression: the deviance by which the model is judged, or a Tweedie power. By default it is chosen from the
    outcomes, for counts and with `columns.exposure`. `normal` judges by squared errors."""
    horizon: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """Survival: the time by which the risk is predicted, in the units of `columns.duration`."""
    refit: bool = False
    """Whether to fit copies of the model, to validate it afresh or to cross-validate on `data.train` alone."""
    probe_rows: int | None = Field(default=None, ge=1000)
    """About the most rows that stress tests and explanations send to the model, beyond scoring each set once. For a
    model that reads free text without a scikit-learn vectoriser, it is 20,000 by default."""


class Baseline(Predictions, Outputs):
    """Something that the model should beat: a rule, a challenger, or the model in use."""

    name: Text
    """What the documents call it."""
    path: File | None = None
    """A model file, in place of stored predictions."""
    threshold: float | None = None
    """Without one, the baseline selects as many cases as the model does."""

    @model_validator(mode="after")
    def _has_predictions(self) -> Self:
        if not (self.path or self.stored):
            raise ValueError("a baseline needs one of `score`, `probability`, `prediction` or `path`")
        return self


class Requirement(Section):
    """An acceptance criterion."""

    metric: MetricName
    """The metric to hold between `min` and `max`."""
    min: float | None = None
    """The lowest value that is acceptable."""
    max: float | None = None
    """The highest value that is acceptable."""
    by: Column | None = None
    """A column whose every group must meet the limit."""
    at: float | None = None
    """The k of a ranking measure, or the threshold of net benefit."""
    scenario: Text | None = None
    """The name of a stress scenario under which the limit must hold."""
    name: Text | None = None
    """What an assumption's `requirement` calls it."""

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("a requirement needs `min`, `max` or both")
        require_order(self.min, self.max)
        return self


class Privacy(Section):
    min_group: int = Field(default=10, ge=1)
    """A group of fewer people shows its size and no results, and a label that fewer share is never printed."""
    series_are_people: bool = True
    """Forecasts: whether a series may be a person, such as a customer. If so, series go by pseudonyms."""


def _as_colour(text: str) -> str:
    if not (match := re.fullmatch(r"#?([0-9a-f]{3}|[0-9a-f]{6})", text.strip().lower())):
        raise ValueError('a colour is six hexadecimal digits in quotes, such as "#00594c"')
    return "#" + "".join(digit * (6 // len(match[1])) for digit in match[1])


class Appearance(Section):
    # These keys reach a style sheet, so each admits only a closed set of values or plain text.
    paper: Literal["a4", "letter"] | None = None
    """The size of the PDFs' pages: a4, which is the default, or letter."""
    colour: Annotated[Text, AfterValidator(_as_colour)] | None = None
    """Your organisation's colour, in quotes: "#00594c". Text takes a darker shade of one that is too light to read."""
    mark: Annotated[str, Field(max_length=LONGEST_MARK)] | None = None
    """A confidentiality mark for the head of every page, such as: Internal use only."""

    def overridden_by(self, other: Self) -> Self:
        return self.model_copy(update=other.model_dump(exclude_none=True))


class Card(Declarations):
    """A model card for auditor."""

    model: ModelSettings
    """The model under review."""
    task: TaskName
    """What it predicts."""
    data: Data = Data()
    """The tables, each with its data sheet. The path alone will do."""
    columns: Columns
    """What the columns mean."""
    deployment: Deployment = Deployment()
    """What the model will meet in use, which the test set should resemble."""
    decision: Decision = Decision()
    """How predictions become decisions, and what those are worth."""
    evaluation: Evaluation = Evaluation()
    """How results are measured."""
    baselines: Many[Baseline] = []
    """What the model should beat, beside the built-in baselines: a rule, a challenger, or the model in use."""
    claims: dict[MetricName, float] = {}
    """What the model's developers reported, by metric."""
    requirements: Many[Requirement] = []
    """Acceptance criteria, set before the results are known."""
    limits: dict[CheckCode, float] = {}
    """By a check's code, how large a fault must be before it is reported."""
    privacy: Privacy = Privacy()
    """What the documents withhold."""
    validation: ValidationSettings = ValidationSettings()
    """How the developers validated the model."""
    refit: RefitSettings = RefitSettings()
    """Settings of the re-validation that `evaluation.refit` turns on."""
    calibration: CalibrationSettings = CalibrationSettings()
    """Rating grades, and the levels of prediction intervals."""
    fairness: Fairness = Fairness()
    """How groups are formed and compared."""
    stress: StressSettings = StressSettings()
    """What could go wrong in use."""
    monitoring: Monitoring = Monitoring()
    """The limits that later data is held to."""
    explanations: ExplanationSettings = ExplanationSettings()
    """What the model is expected to do, and which changes to a case are possible."""
    document: Appearance = Appearance()
    """The paper, colour and confidentiality mark of the documents."""

    @field_validator("columns")
    @classmethod
    def _with_site_column(cls, columns: Columns, info: ValidationInfo) -> Columns:
        has_sites = any(getattr(each, "sites", None) for _, each in info.data.get("data", ()))
        return columns.model_copy(update={"site": "site"}) if has_sites and not columns.site else columns

    @property
    def title(self) -> str:
        return " ".join(filter(None, [self.model.name, self.model.version]))

    @property
    def identifiers(self) -> list[str]:
        """The columns whose values no document may show, with the series if they may be people."""
        series = self.columns.series if self.privacy.series_are_people else None
        return [*self.columns.identifiers, *filter(None, [series])]

    @property
    def expects_new_entities(self) -> bool:
        return self.columns.entity is not None and self.deployment.new_entities is not False

    @property
    def traits(self) -> Traits:
        return traits_of(self.task, bool(self.columns.exposure) or self.evaluation.deviance not in (None, "normal"))

    @property
    def expects_future(self) -> bool:
        return self.columns.time is not None and self.deployment.future is not False

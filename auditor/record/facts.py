"""What was audited, and how."""

from datetime import date
from typing import Literal

from auditor.card.policy import Opinion, Policy, SignOff
from auditor.card.schema import Reading
from auditor.record.base import Number, Part
from auditor.tasks.traits import TaskName

REVIEW = "review"  # the section of the policy's own checks
UNDECLARED = "missing-declaration"
OWN_FINDING = "validator-finding"


class Provenance(Part):
    created: date
    version: str
    libraries: dict[str, str]
    digests: dict[str, str]  # "card", "model" and each table, by SHA-256
    seed: int
    confidence: float
    pairing: str  # two audits share it only if their cases and their resampling weights are the same
    sections: list[str]  # those that were run
    guessed: list[str] = []  # the keys of the card that nobody declared, and that the audit guessed


class ModelFacts(Part):
    format: str
    algorithm: str
    hyperparameters: dict[str, str] = {}
    notes: list[str] = []


class OutputFacts(Part):
    """What a model's output was taken to mean."""

    kind: Literal["probability", "score", "label", "number"]
    classes: dict[str, str] = {}  # each of the model's, in its order, to the study's
    class_source: Literal["model", "card", "training", "convention"] | None = None
    predicts: Reading | None = None  # with an exposure
    scale: str | None = None  # as in "log(price)"
    threshold: Number = None  # at which the model's own decision turns
    has_own_rule: bool = False  # whether its decisions are other than its likeliest class


class Exclusion(Part):
    reason: str
    rows: int


class SetFacts(Part):
    source: str  # the file's name
    rows: int  # after exclusions
    partitions: int = 1  # with several, rank statistics come from a fine histogram
    excluded: list[Exclusion] = []
    skipped: list[Exclusion] = []  # rows that are no cases, such as totals; not among `rows_read`
    has_outcomes: bool
    events: int | None = None  # binary tasks
    entities: int | None = None
    period: tuple[str, str] | None = None  # ISO dates, or the numbers of the first and last period

    @property
    def rows_read(self) -> int:
        return self.rows + sum(exclusion.rows for exclusion in self.excluded)


class Terms(Part):
    """Plural nouns for this study's sentences."""

    cases: str
    entities: str
    events: str


class SiteCounts(Part):
    tested: int
    in_training: int | None  # those of them that are in the training or validation set; None if no file shows it


class Repeats(Part):
    """The repeats of a cross-validation. One is audited: that whose headline is nearest their mean."""

    count: int
    audited: int  # its place among them
    results: dict[str, list[Number]]  # of the key metrics, in each repeat
    unanswered_elsewhere: int = 0  # blank predictions in the other repeats


class Refitting(Part):
    """How the audit made the out-of-fold predictions itself."""

    new_entities: bool  # whether the folds keep each entity on one side
    future: bool  # whether each fold is predicted from earlier rows only
    sampled: int | None = None  # the rows that the copies were drawn from, if not all


class CrossValidation(Part):
    folds: int
    single_row_folds: int = 0
    repeats: Repeats | None = None
    refitting: Refitting | None = None  # none for stored predictions


class StudyFacts(Part):
    task: TaskName
    classes: list[str] = []  # for a binary task, the negative and then the positive
    outputs: list[Literal["probability", "score", "prediction", "interval"]]
    threshold: Number = None
    threshold_assumed: bool = False
    features: list[str] = []
    model: ModelFacts | None = None  # none for stored predictions
    output: OutputFacts | None = None
    baseline_outputs: dict[str, OutputFacts] = {}  # of those that are models or have a scale, by name
    column_notes: list[str] = []  # how stored predictions were read, where that is not plain from the card
    has_rates: bool = False  # see `Traits`
    notes: list[str] = []  # why the usual headline metric gave way to another
    sets: dict[str, SetFacts]
    unit: str  # what was resampled, in words
    headline: str | None  # the metric by which the model is judged first
    key_metrics: list[str]  # the few that stand for a group or a scenario
    terms: Terms
    sites: SiteCounts | None = None
    cross_validation: CrossValidation | None = None


class UnusedKey(Part):
    """A key of the card that could not take effect."""

    key: str  # dotted
    reason: str


class MetricFacts(Part):
    name: str
    label: str  # as it is written inside a sentence
    meaning: str  # for a reader who is no statistician
    better: Literal["higher", "lower"] | None = None
    ideal: Number = None  # for a metric that is best near one value
    at: Number = None  # the k or threshold that is meant where none is given
    is_share: bool = False
    in_outcome_units: bool = False

    @property
    def sign(self) -> int:
        """1 where higher is better, -1 where lower is, and 0 where neither is."""
        return {"higher": 1, "lower": -1, None: 0}[self.better]


# It compares groups, so it is no formula on one group's cases, and no task has it among its metrics.
IMPACT_RATIO = MetricFacts(
    name="impact_ratio",
    label="impact ratio",
    meaning="A group's rate of the favourable decision, over that of the reference or the most favoured group.",
    ideal=1,
)


class AppliedPolicy(Part):
    """The record's card is the one in force: it has the policy's requirements after its own, and the tighter limits."""

    rules: Policy
    digest: str
    first_requirement: int  # the requirements from this index on are the policy's
    overruled: dict[str, float] = {}  # what the card asked for and did not get, by card key
    signed: list[SignOff] = []  # the sign-offs that were given for this audit
    opinion: Opinion | None = None  # that of the rules, if it was given for this audit

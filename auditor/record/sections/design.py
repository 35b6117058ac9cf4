"""The results of the design section. The measures of the training and validation sets are in the shared table."""

from typing import Literal

from auditor.record.base import Group, Interval, Number, Part
from auditor.record.sections.outputs import OwnDecisions, PredictionScale
from auditor.record.sections.refit import Likelihood, Refit
from auditor.wording import in_quotes


class Effect(Part):
    """The headline metric on the test rows that a fault touches, and on the others."""

    affected: Interval
    others: Interval
    gain: Number  # how much better the affected rows score; a share of the value for a metric in the outcome's units
    p_value: Number


class Overlap(Part):
    """The rows of one set that are too close to a set that came before it."""

    dataset: str
    against: str
    rows: int
    total: int
    effect: Effect | None = None


class Copies(Overlap):
    alike: int  # all that have a twin, by chance or not
    rounded: bool  # whether they match only once rounded


class Shared(Overlap):
    entities: int


class Early(Overlap):
    ties: int  # those at the very time at which the other set ends
    length: Number  # of the overlap, in days or periods; negative for a gap
    within_horizon: int  # rows that are later, but by less than an outcome takes


class CopiedRows(Part):
    overlaps: list[Copies]


class SharedEntities(Part):
    overlaps: list[Shared]


class Periods(Part):
    overlaps: list[Early]
    in_days: bool
    by_series: bool


class Suspect(Part):
    """A column that may be the entity or the time, though the card does not say so."""

    column: str
    share: Number  # of test rows whose value is in the training set, or inside its period
    values: int | None = None
    fixed: list[str] = []  # the columns that never change within one of its values


class Suspects(Part):
    suspects: list[Suspect]


class Giveaway(Part):
    columns: list[str]
    how: Literal["alone", "blank", "category", "sum"]
    strength: Number  # ROC AUC, or the correlation with a numeric outcome; for a category, how pure it is
    rows: int  # that were searched; for a category, those in it
    condition: str | None = None  # the category, in words
    outcome: str | None = None  # the class that it gives away
    coverage: Number = None  # the share of that class that is in it
    stands_out: bool = True  # false where the other features do about as well
    effect: Effect | None = None


class Giveaways(Part):
    searched: int
    giveaways: list[Giveaway]
    reference_without: Interval | None = None  # the reference model's headline, without the leaking features
    unread: list[str] = []  # features with too many different values to search, such as text


class Identifier(Part):
    column: str
    kind: Literal["id", "entity", "counter", "unique"]


class Identifiers(Part):
    identifiers: list[Identifier]


class LateFeatures(Part):
    declared: bool  # whether the card lists what is known only afterwards
    late: list[str]
    later_dates: dict[str, Number] = {}  # features that hold dates, with the share that follow the row's own time
    reference_with: Interval | None = None
    reference_without: Interval | None = None


class FittedStep(Part):
    step: str
    saw_test: bool | None  # none where its values fit no set, or fit with and without the test rows alike
    values: int  # the fitted values that tell the sets apart


class Preprocessing(Part):
    steps: list[FittedStep]
    scaled_beforehand: list[str] = []  # features that were standardised before the split


class Contrast(Part):
    """Two results on one metric."""

    first: Interval
    second: Interval
    gain: Number  # of the first; a share of the larger value for a metric in the outcome's units
    p_value: Number


class ReferenceLimits(Part):
    """Why a quick reference model may say little about the audited one."""

    unread: list[str] = []  # features with too many different values for it, such as text
    is_weak: bool = False  # it found almost none of the skill that the audited model shows

    @property
    def reason(self) -> str:
        """A sentence, or nothing where the reference model can be relied on."""
        if self.unread:
            return f"A quick reference model cannot read {in_quotes(self.unread, 3)}: there are too many values."
        return "A quick reference model finds almost nothing in these features." * self.is_weak


class Fit(Part):
    metric: str
    gap: Contrast | None = None  # the training set against the test set
    reference: Contrast | None = None  # the model against a quick boosted one, on the same test rows
    reference_rows: int | None = None  # that it was fitted on
    reference_gap: Contrast | None = None  # its result on training rows that it has not seen, against the test set
    slope: Interval | None = None  # of calibration, on the test set
    slope_p_value: Number = None
    reference_limits: ReferenceLimits = ReferenceLimits()


class Memory(Part):
    metric: str
    train: Interval
    rival: Literal["boosted", "linear", "refitted"]  # the honest model that settled it
    contest: Contrast
    advantage: Number  # the share of the rival's error that the model avoids
    as_in_training: bool  # whether the test result is much nearer the training result than the rival's
    reference_limits: ReferenceLimits = ReferenceLimits()  # none apply to a refitted copy
    holds_later: bool = False  # whether the monitoring set shows the same lead over the rival


class Criterion(Part):
    metric: str
    width: Number  # of the interval that is aimed at; a share of the value for a metric in the outcome's units
    needed: int


class Size(Part):
    rows: int
    units: int  # what was resampled; more rows from the same ones add little
    criteria: list[Criterion]  # the headline's first
    floor: int | None  # the rows that give 100 of the scarcer outcome, or else 100; none if an outcome is absent


class ClassShare(Part):
    label: str
    dataset: str
    share: Number
    in_training: Number
    p_value: Number


class ClassShares(Part):
    shares: list[ClassShare]


class Procedure(Part):
    chosen_on: dict[str, str]  # by card key
    test_uses: int | None


class Ripeness(Part):
    unripe: dict[str, int]  # by set


class Selection(Part):
    """Test rows whose outcome is blank more often than that of the rest."""

    group: Group = {}  # empty for a band of the model's output
    band: str | None = None
    share: Number
    elsewhere: Number
    p_value: Number


class Bound(Part):
    metric: str
    seen: Number
    worst: Number
    best: Number


class UnseenOutcomes(Part):
    blank: int
    total: int
    selections: list[Selection] = []
    bounds: list[Bound] = []


class Permutation(Part):
    p_value: Number
    shuffles: int
    rows: int
    units: int


class StoredScores(Part):
    columns: list[str]
    compared: int
    differing: int
    mean_difference: Number  # among those, as a probability, a rank or a share of the predictions' spread
    stored: Interval | None = None  # the headline metric, from the stored predictions


class Repeatability(Part):
    rows: int
    between_calls: int  # rows whose output changed from one call to the next
    between_batches: int  # or with the other rows in the call
    largest: Number  # as a probability, or a share of the predictions' spread


class Versions(Part):
    saved_with: str | None = None  # none where it is the version that ran
    run_with: str | None = None


class WithoutLeaks(Part):
    affected: int
    total: int
    effect: Effect | None = None


class Design(Part):
    copied_rows: CopiedRows | None = None
    shared_entities: SharedEntities | None = None
    periods: Periods | None = None
    undeclared_entities: Suspects | None = None
    undeclared_clocks: Suspects | None = None
    giveaways: Giveaways | None = None
    identifiers: Identifiers | None = None
    late: LateFeatures | None = None
    preprocessing: Preprocessing | None = None
    fit: Fit | None = None
    memory: Memory | None = None
    size: Size | None = None
    class_shares: ClassShares | None = None
    procedure: Procedure | None = None
    ripeness: Ripeness | None = None
    unseen_outcomes: UnseenOutcomes | None = None
    permutation: Permutation | None = None
    stored_scores: StoredScores | None = None
    own_decisions: OwnDecisions | None = None
    prediction_scale: PredictionScale | None = None
    repeatability: Repeatability | None = None
    versions: Versions | None = None
    without_leaks: WithoutLeaks | None = None
    refit: Refit | None = None
    likelihood: Likelihood | None = None

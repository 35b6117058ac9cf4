"""What the checks for leakage store."""

from typing import Literal

from auditor.record.base import Interval, Number, Part
from auditor.record.contrast import Contrast, ReferenceLimits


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


class Memory(Part):
    metric: str
    train: Interval
    rival: Literal["boosted", "linear", "refitted"]  # the honest model that settled it
    contest: Contrast
    advantage: Number  # the share of the rival's error that the model avoids
    as_in_training: bool  # whether the test result is much nearer the training result than the rival's
    reference_limits: ReferenceLimits = ReferenceLimits()  # none apply to a refitted copy
    holds_later: bool = False  # whether the monitoring set shows the same lead over the rival


class Procedure(Part):
    chosen_on: dict[str, str]  # by card key
    test_uses: int | None


class WithoutLeaks(Part):
    affected: int
    total: int
    effect: Effect | None = None


class LeakageResults(Part):
    copied_rows: CopiedRows | None = None
    shared_entities: SharedEntities | None = None
    periods: Periods | None = None
    undeclared_entities: Suspects | None = None
    undeclared_clocks: Suspects | None = None
    giveaways: Giveaways | None = None
    identifiers: Identifiers | None = None
    late: LateFeatures | None = None
    preprocessing: Preprocessing | None = None
    memory: Memory | None = None
    procedure: Procedure | None = None
    without_leaks: WithoutLeaks | None = None

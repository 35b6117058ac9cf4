"""What the checks for leakage store."""

from enum import StrEnum
from typing import Literal

from auditor.record.base import Contrast, Interval, Number, Part, ReferenceLimits


class LeakageTag(StrEnum):
    """The kind of leakage, after Kapoor and Narayanan (2023), that a check gives evidence of."""

    NO_TEST_SET = "leakage_no_test_set"
    PREPROCESSING = "leakage_preprocessing"
    DUPLICATES = "leakage_duplicates"
    ILLEGITIMATE_FEATURES = "leakage_illegitimate_features"
    TEMPORAL = "leakage_temporal"
    DEPENDENT_ROWS = "leakage_dependent_rows"
    DECLARED = "leakage_declared"  # beside one of those: the evidence is the card's word, not a test


class LeakEffect(Part):
    """The headline metric on the test rows that a leak affects, and on the others."""

    affected: Interval
    others: Interval
    gain: Number  # how much better the affected rows score; a share of the value for a metric in the outcome's units
    p_value: Number


class Overlap(Part):
    """The rows of `dataset` that overlap with the earlier set `against`."""

    dataset: str
    against: str
    rows: int
    total: int
    effect: LeakEffect | None = None


class DuplicateOverlap(Overlap):
    alike: int  # rows with a match, including chance matches
    rounded: bool  # whether they match only once rounded
    near: int = 0  # of `rows`, those that are only near copies
    oversampled: list[str] = []  # the classes that alone were copied; no `effect` can then be measured
    by_text: bool = False  # whether those were found by their free text
    interpolated: bool = False  # whether most of those were found by the arithmetic of SMOTE
    searched: int | None = None  # the size of the sample from which `rows` was estimated; None if it is a count


class EntityOverlap(Overlap):
    entities: int


class TimeOverlap(Overlap):
    ties: int  # rows at exactly the time at which the other set ends
    length: Number  # of the overlap, in days or periods; negative for a gap
    within_horizon: int  # rows that are later, but by less than an outcome takes


class HiddenEntity(Part):
    """A sign that test rows belong to entities of the training set, which no column names."""

    column: str | None = None  # the feature whose exact value gives them away, if one does
    reference: Interval | None = None  # the quick model's headline, without that feature


class DuplicateRows(Part):
    overlaps: list[DuplicateOverlap]
    hidden_entity: HiddenEntity | None = None


class SharedEntities(Part):
    overlaps: list[EntityOverlap]


class TimeOverlaps(Part):
    overlaps: list[TimeOverlap]
    in_days: bool
    by_series: bool


class SplitCost(Part):
    """Results on the same test rows, against those of a quick model that was split by a column."""

    metric: str
    quick: Contrast  # the quick model on a random split
    model: Contrast  # the audited model; against a linear model where that does better on such a split


class UndeclaredColumn(Part):
    """A column that may be the entity or the time, though the card does not say so."""

    column: str
    share: Number  # of test rows whose value is in the training set, or inside its period
    values: int | None = None
    fixed: list[str] = []  # columns that are constant within each of its values
    is_date: bool = False
    is_like_time: bool = False  # whether the outcome wanders along its values, or they are periods that many rows share
    cost: SplitCost | None = None


class UndeclaredColumns(Part):
    suspects: list[UndeclaredColumn]


class LeakingFeature(Part):
    """A feature, or a few together, that holds the outcome."""

    columns: list[str]
    how: Literal["alone", "blank", "category", "sum", "product", "subgroup", "encoded", "imputed"]
    # ROC AUC, or the correlation with a numeric outcome; a category's purity; an encoding's share of matching values
    strength: Number
    rows: int  # searched; for a category, a subgroup or imputed values, the rows in it
    within: str | None = None  # the column that defines the subgroup
    condition: str | None = None  # the category, in words
    outcome: str | None = None  # the class that the category predicts
    statistic: str = "average"  # of the outcome, that an encoding holds
    coverage: Number = None  # the share of that class that is in it
    stands_out: bool = True  # false where the other features do about as well
    is_material: bool = True  # false where it is too slight to move the result
    effect: LeakEffect | None = None


class DominantFeatures(Part):
    """Features on which the result rests, and which may come from after the outcome."""

    columns: list[str]
    cuts_outcome: bool  # whether a category holds exactly one end of a numeric outcome
    strength_with: Number  # a quick model's ROC AUC or correlation, on half of the searched rows
    strength_without: Number
    reference_with: Interval | None = None  # its headline on the test set, where it can be fitted on training rows
    reference_without: Interval | None = None


class TargetLeakage(Part):
    searched: int  # rows
    giveaways: list[LeakingFeature]  # the suspected leaks
    reference_without: Interval | None = None  # the reference model's headline, without the leaking features
    unread: list[str] = []  # features with too many different values to search, such as text
    dominant: DominantFeatures | None = None  # sought only while the card does not say when features are known


class Identifier(Part):
    column: str
    kind: Literal["id", "entity", "counter", "unique"]


class Identifiers(Part):
    identifiers: list[Identifier]
    named: list[str] = []  # other features that never repeat, and are only named like identifiers


class LateFeatures(Part):
    declared: bool  # whether the card lists what is known only afterwards
    late: list[str]
    later_dates: dict[str, Number] = {}  # features that hold dates, with the share that follow the row's own time
    reference_with: Interval | None = None
    reference_without: Interval | None = None


class FittedStep(Part):
    step: str
    saw_test: bool | None  # None if its values match no union of sets, or match with and without the test rows
    values: int  # how many fitted values tell the sets apart


class SelectedFeatures(Part):
    """Features that look like the best of many, chosen with the test rows counted in."""

    columns: list[str]
    p_value: Number
    reference_with: Interval | None = None
    reference_without: Interval | None = None


class Preprocessing(Part):
    steps: list[FittedStep]
    scaled_beforehand: list[str] = []  # features that were standardised before the split
    selected: SelectedFeatures | None = None


class Memorisation(Part):
    """The model's training and test results, against a reference model that never saw the test rows."""

    metric: str
    train: Interval
    rival: Literal["boosted", "linear", "refitted"]  # the reference model that decided the result
    contest: Contrast  # the audited model against it, on the test set
    advantage: Number  # the share of the rival's error that the model avoids
    as_in_training: bool  # whether the test result is much nearer the training result than the rival's
    reference_limits: ReferenceLimits = ReferenceLimits()  # none apply to a refitted copy
    holds_later: bool = False  # whether the monitoring set shows the same lead over the rival


class Procedure(Part):
    chosen_on: dict[str, str]  # the role of the set on which each choice was made, by card key
    test_uses: int | None


class WithoutLeaks(Part):
    affected: int
    total: int
    effect: LeakEffect | None = None


class LeakageResults(Part):
    copied_rows: DuplicateRows | None = None
    shared_entities: SharedEntities | None = None
    periods: TimeOverlaps | None = None
    undeclared_entities: UndeclaredColumns | None = None
    undeclared_clocks: UndeclaredColumns | None = None  # undeclared time columns
    giveaways: TargetLeakage | None = None  # target leakage
    identifiers: Identifiers | None = None
    late: LateFeatures | None = None
    preprocessing: Preprocessing | None = None
    memory: Memorisation | None = None  # signs of training on the test rows
    procedure: Procedure | None = None
    without_leaks: WithoutLeaks | None = None

"""What the checks of the test set and the fit store."""

from enum import StrEnum

from auditor.record.base import Contrast, Group, Interval, Number, Part, ReferenceLimits


class ValidationTag(StrEnum):
    """The kinds of evidence that the design chapter tells apart."""

    SAMPLE_SIZE = "sample_size"
    PERMUTATION_TEST = "permutation_test"
    MISSING_OUTCOMES = "missing_outcomes"
    LABEL_MATURITY = "label_maturity"


class FitDiagnosis(Part):
    metric: str
    gap: Contrast | None = None  # the training set against the test set
    reference: Contrast | None = None  # the model against a quick boosted one, on the same test rows
    reference_rows: int | None = None  # the training rows of the reference model
    reference_gap: Contrast | None = None  # the reference model on held-out training rows, against the test set
    slope: Interval | None = None  # of calibration, on the test set
    slope_p_value: Number = None
    reference_limits: ReferenceLimits = ReferenceLimits()


class SizeCriterion(Part):
    metric: str
    width: Number  # the target width of the interval; relative, for a metric in the outcome's units
    needed: int  # rows


class SampleSize(Part):
    rows: int
    units: int  # the independent units that are resampled, such as entities
    criteria: list[SizeCriterion]  # the headline's first
    floor: int | None  # the rows that give 100 of the scarcer outcome, or else 100; none if an outcome is absent
    width: Number = None  # of a binary headline's 95% interval, or its like for counts over an exposure


class ClassShare(Part):
    label: str
    dataset: str
    share: Number
    in_training: Number
    p_value: Number


class ClassShares(Part):
    shares: list[ClassShare]


class LabelMaturity(Part):
    unripe: dict[str, int]  # the rows too recent to have an outcome, by set


class MissingOutcomeGroup(Part):
    """Test rows whose outcome is blank more often than that of the rest."""

    group: Group = {}  # empty for a band of the model's output
    band: str | None = None
    share: Number
    elsewhere: Number
    p_value: Number


class MetricBounds(Part):
    metric: str
    seen: Number  # on the rows that have an outcome
    worst: Number
    best: Number


class UnseenOutcomes(Part):
    blank: int
    total: int
    selections: list[MissingOutcomeGroup] = []
    bounds: list[MetricBounds] = []


class Permutation(Part):
    p_value: Number
    shuffles: int
    rows: int
    units: int


class Difficulty(Part):
    """How hard one model finds the test rows, against training rows."""

    is_reference: bool  # a quick model on training rows that it has not seen, or else the audited one
    result: Contrast  # the test rows against the training rows
    in_training: Number  # the share of hard cases
    in_test: Number
    p_value: Number
    expected: Number  # hard test cases, at the training share


class HardCases(Part):
    metric: str
    by_model: list[Difficulty]


class ValidationResults(Part):
    fit: FitDiagnosis | None = None
    size: SampleSize | None = None
    class_shares: ClassShares | None = None
    hard_cases: HardCases | None = None
    ripeness: LabelMaturity | None = None
    unseen_outcomes: UnseenOutcomes | None = None
    permutation: Permutation | None = None

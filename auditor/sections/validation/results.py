"""What the checks of the test set and the fit store."""

from auditor.record.base import Group, Interval, Number, Part
from auditor.record.contrast import Contrast, ReferenceLimits


class Fit(Part):
    metric: str
    gap: Contrast | None = None  # the training set against the test set
    reference: Contrast | None = None  # the model against a quick boosted one, on the same test rows
    reference_rows: int | None = None  # that it was fitted on
    reference_gap: Contrast | None = None  # its result on training rows that it has not seen, against the test set
    slope: Interval | None = None  # of calibration, on the test set
    slope_p_value: Number = None
    reference_limits: ReferenceLimits = ReferenceLimits()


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


class ValidationResults(Part):
    fit: Fit | None = None
    size: Size | None = None
    class_shares: ClassShares | None = None
    ripeness: Ripeness | None = None
    unseen_outcomes: UnseenOutcomes | None = None
    permutation: Permutation | None = None

"""What the checks of outputs store."""

from typing import Literal

from auditor.record.base import Interval, Number, Part

Cause = Literal[
    "log",
    "log1p",
    "log10",
    "untransformed",
    "offset",
    "exposure_lacking",
    "exposure_twice",
    "code_as_blank",
    "blank_as_code",
    "unknown",
]


class OwnDecisions(Part):
    """The model's own decisions against the audited ones."""

    rows: int
    own_only: int = 0  # flagged by the model's own rule, and not at the audited threshold
    audited_only: int = 0
    both: int = 0
    is_default_cut: bool = False  # whether its own are merely its probabilities cut at 0.5


class Misreading(Part):
    """Another reading of the predictions, under which they fit the outcomes far better."""

    cause: Cause
    dataset: str  # on which it was found
    columns: list[str] = []
    code: Number = None  # the sentinel for a missing value, such as -999
    mean_outcome: Number = None
    mean_prediction: Number = None
    error_removed: Number = None  # the share of the error that the other reading removes


class PredictionScale(Part):
    misreading: Misreading | None = None


class StoredScores(Part):
    columns: list[str]
    compared: int
    differing: int
    mean_difference: Number  # among the differing rows, as a probability, a rank or a share of the predictions' spread
    stored: Interval | None = None  # the headline metric, from the stored predictions
    is_master_scale: bool = False  # whether they are one value for each of the card's grades


class Repeatability(Part):
    rows: int
    between_calls: int  # rows whose output changed from one call to the next
    between_batches: int  # or with the other rows in the call
    largest: Number  # as a probability, or a share of the predictions' spread


class Versions(Part):
    saved_with: str | None = None  # None where it is the version that ran
    run_with: str | None = None


class Alignment(Part):
    """The test rows whose stored predictions fit a neighbour's outcome better than their own."""

    rows: int = 0
    lag: int = 0  # the neighbour's position, relative to the row
    start: int | None = None  # among the audited rows; unknown in partitions
    without_them: Interval | None = None  # the headline metric


class OutputResults(Part):
    stored_scores: StoredScores | None = None
    own_decisions: OwnDecisions | None = None
    prediction_scale: PredictionScale | None = None
    repeatability: Repeatability | None = None
    versions: Versions | None = None
    alignment: Alignment | None = None

"""The results of the calibration section.

Curves: `calibration`, the smoothed outcome against the prediction (labelled "model", or by class).
"""

from math import nan
from typing import Literal

from auditor.record.base import Coordinate, Group, Interval, Number, Part

TOP_LABEL = "likeliest class"


class Tested(Interval):
    """An estimate that a check can test against any limit."""

    freedom: Number = None  # the degrees of freedom of its interval


class Band(Part):
    """Cases with similar predictions."""

    n: int
    predicted: Number
    observed: Tested

    @property
    def gap(self) -> float:
        """Observed minus predicted; NaN where either is unknown."""
        return nan if self.observed.value is None or self.predicted is None else self.observed.value - self.predicted


class BrierParts(Part):
    """The Brier score is uncertainty, less discrimination, plus miscalibration."""

    miscalibration: Number
    discrimination: Number
    uncertainty: Number


class Diagram(Part):
    """Predictions against outcomes: of a binary model, of one class, of the likeliest class, or of a number."""

    label: str  # as in the curve
    bands: list[Band]  # by rising prediction
    predicted: Number  # the means over all cases
    observed: Number
    edges: list[Coordinate]  # of the histogram of predictions
    shares: list[Coordinate]

    @property
    def widest(self) -> Band:
        """The band whose outcomes are furthest from its predictions."""
        return max(self.bands, key=lambda band: abs(band.gap))


class ProbabilityDiagram(Diagram):
    effective_n: list[Number]  # for each band, the independent, unweighted cases that are worth as much
    intercept: Tested
    slope: Tested
    observed_expected: Interval
    ece: Interval
    ece_by_chance: Number  # its mean, were the probabilities right
    brier: Interval
    brier_parts: BrierParts


class Reliability(Part):
    diagrams: list[ProbabilityDiagram]  # for several classes, the likeliest class comes first
    classes_left_out: int = 0
    monitoring: list[ProbabilityDiagram] = []  # the same, where the monitoring set has outcomes


class Means(Part):
    diagram: Diagram
    rmse: Number
    spread: Number  # the standard deviation of the outcomes
    volume: Number = None  # their mean absolute value
    mean_error: Tested | None = None
    observed_expected: Tested | None = None  # none where an outcome is negative
    monitoring: "Means | None" = None  # the same, where the monitoring set has outcomes


class Grade(Part):
    label: str
    n: int
    predicted: Number = None  # none for scores that are no probabilities
    observed: Interval = Interval()
    effective_n: Number = None  # the independent, unweighted cases that are worth as much
    jeffreys_p: Number = None  # small where the prediction is too low; uncorrected
    fall_p: Number = None  # small where the rate is below that of the grade before; uncorrected
    reason: str | None = None  # why it is withheld


class Grades(Part):
    column: str | None  # none for bands of the score
    grades: list[Grade]  # by rising risk; those withheld come last
    monitoring: list[Grade] = []  # the same, where the monitoring set has outcomes


class Remedy(Part):
    method: Literal["platt", "isotonic"]
    metric: str
    before: Interval
    after: Interval
    change: Interval  # after minus before, on the same cases


class Recalibration(Part):
    fitted_on: Literal["validation", "cross-fitted"]
    remedies: list[Remedy]


class Coverage(Part):
    group: Group = {}
    n: int
    coverage: Interval
    size: Number = None  # classes in a set, or the width of an interval


class Conformal(Part):
    level: Number
    calibrated_on: Literal["validation", "half"]
    calibration_rows: int
    overall: Coverage
    single: Number = None  # the share of sets that hold exactly one class
    empty: Number = None
    by_class: list[Coverage] = []
    by_group: list[Coverage] = []  # the lowest coverage first


class StatedIntervals(Part):
    level: Number  # none where the card does not say
    n: int
    coverage: Tested
    width: Interval
    below: Number  # the share of outcomes under the interval
    above: Number = None
    blank: int = 0  # intervals that lack an end, which miss
    crossed: int = 0  # those that start above their end, which miss
    infinite: int = 0  # those with an infinite end, which have no width


class Calibration(Part):
    reliability: Reliability | None = None
    means: Means | None = None
    grades: Grades | None = None
    recalibration: Recalibration | None = None
    conformal: Conformal | None = None
    stated_intervals: StatedIntervals | None = None

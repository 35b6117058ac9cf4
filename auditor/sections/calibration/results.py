"""The results of the calibration section.

Curves: `calibration`, the smoothed outcome against the prediction (labelled "model", or by class).
"""

from enum import StrEnum
from math import nan
from typing import Literal

from auditor.record.base import Coordinate, Group, Interval, Number, Part

TOP_LABEL = "likeliest class"  # the label of the top-label diagram of a multiclass model


class CalibrationTag(StrEnum):
    """The kinds of evidence that the chapter tells apart, beside those of `record.tags`."""

    MEANS = "calibration_of_means"
    FACTORS = "calibration_by_factor"
    GRADE_ORDER = "grade_order"
    STATED_INTERVALS = "stated_intervals"


class IntervalWithDof(Interval):
    """An estimate with its degrees of freedom, from which a check can compute a p-value for any limit."""

    freedom: Number = None  # the degrees of freedom of its interval


class Band(Part):
    """A bin of a reliability diagram: cases with similar predictions."""

    n: int
    predicted: Number
    observed: IntervalWithDof

    @property
    def gap(self) -> float:
        """Return observed minus predicted, or NaN if either is unknown."""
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
        """Return the band with the largest absolute gap."""
        return max(self.bands, key=lambda band: abs(band.gap))


class ProbabilityDiagram(Diagram):
    effective_n: list[Number]  # for each band, the effective sample size
    intercept: IntervalWithDof
    slope: IntervalWithDof
    observed_expected: Interval
    ece: Interval
    ece_by_chance: Number  # the expected ECE of a perfectly calibrated model
    brier: Interval
    brier_parts: BrierParts


class Reliability(Part):
    diagrams: list[ProbabilityDiagram]  # for several classes, the likeliest class comes first
    classes_left_out: int = 0
    monitoring: list[ProbabilityDiagram] = []  # the same results, if the monitoring set has outcomes


class Means(Part):
    """The calibration of predicted amounts."""

    diagram: Diagram
    rmse: Number
    spread: Number  # the standard deviation of the outcomes
    volume: Number = None  # their mean absolute value
    mean_error: IntervalWithDof | None = None
    observed_expected: IntervalWithDof | None = None  # none where an outcome is negative
    monitoring: "Means | None" = None  # the same results, if the monitoring set has outcomes


Light = Literal["green", "amber", "red"]


class Grade(Part):
    """A rating grade, a pool of losses, or a band of the score."""

    label: str
    n: int
    weight: Number = None  # its cases' total weight, times their exposure if they have one
    events: int | None = None  # unweighted
    amount: Number = None  # the total of `calibration.amount`
    master_scale: Number = None
    predicted: Number = None  # the model's mean; none for scores that are no probabilities
    observed: Interval = Interval()
    effective_n: Number = None  # the effective sample size
    error: Number = None  # of a pool: the standard error of observed minus `estimate`
    jeffreys_p: Number = None  # small where `estimate` is too low; uncorrected
    t_test_p: Number = None  # the same, for a pool
    light: Light | None = None
    fall_p: Number = None  # small where the rate is below that of the grade before; uncorrected
    reason: str | None = None  # why it is withheld

    @property
    def estimate(self) -> float | None:
        """The value that is tested."""
        return self.predicted if self.master_scale is None else self.master_scale

    @property
    def p_value(self) -> float | None:
        return self.t_test_p if self.jeffreys_p is None else self.jeffreys_p


class Concentration(Part):
    grades: int
    herfindahl: Number
    log_index: Number  # the ECB's form, from 0 to 1
    of_amount: Number = None  # the Herfindahl index of the amounts


class MigrationRow(Part):
    """Where the cases of one earlier grade are now. A withheld cell is None."""

    label: str
    n: int
    cases: list[int | None]
    shares: list[Number]


class Migration(Part):
    column: str
    grades: list[str]  # the matrix's columns, from the safest
    rows: list[MigrationRow]
    unrated: int  # the cases whose earlier grade is blank, or not on the scale
    riskier: Number = None  # the share that moved that way
    safer: Number = None
    upper_bandwidth: Number = None  # of the moves to riskier grades
    lower_bandwidth: Number = None


class Grades(Part):
    column: str | None  # none for bands of the score
    grades: list[Grade]  # by rising risk; those withheld come last
    monitoring: list[Grade] = []  # the same results, if the monitoring set has outcomes
    overall: Grade | None = None  # this and the rest are of the test set, and need a column of grades
    concentration: Concentration | None = None
    migration: Migration | None = None
    blank_amounts: int = 0

    @property
    def has_master_scale(self) -> bool:
        return any(grade.master_scale is not None for grade in self.grades)


class RecalibrationEffect(Part):
    """One metric before and after one method of recalibration."""

    method: Literal["platt", "isotonic"]
    metric: str
    before: Interval
    after: Interval
    change: Interval  # after minus before, on the same cases


class Recalibration(Part):
    fitted_on: Literal["validation", "cross-fitted"]
    remedies: list[RecalibrationEffect]


class Coverage(Part):
    """The coverage of conformal sets or intervals in one group."""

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
    """The coverage of the model's own prediction intervals."""

    level: Number  # none where the card does not say
    n: int
    coverage: IntervalWithDof
    width: Interval
    below: Number  # the share of outcomes under the interval
    above: Number = None
    blank: int = 0  # intervals that lack an end, which miss
    crossed: int = 0  # those that start above their end, which miss
    infinite: int = 0  # those with an infinite end, which have no width


class FactorLevel(Part):
    """The totals at one level. Where they are withheld, its ratio is rounded or empty."""

    label: str
    rows: int
    ratio: Interval  # observed over expected
    observed: Number = None
    expected: Number = None
    error: Number = None  # the ratio's standard error
    elsewhere: Number = None  # the ratio of all other rows


class Factor(Part):
    column: str | None  # None for bands of the predicted rate
    levels: list[FactorLevel]


class Factors(Part):
    factors: list[Factor]
    left_out: list[str] = []  # those with too many values, or beyond the most that are measured


class CalibrationResults(Part):
    reliability: Reliability | None = None
    means: Means | None = None
    factors: Factors | None = None
    grades: Grades | None = None
    recalibration: Recalibration | None = None
    conformal: Conformal | None = None
    stated_intervals: StatedIntervals | None = None

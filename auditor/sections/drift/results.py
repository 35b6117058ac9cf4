"""The results of the drift section."""

from collections.abc import Callable
from datetime import date
from enum import StrEnum
from typing import Literal

from auditor.record.base import Coordinate, Group, Interval, Number, Part
from auditor.record.rows import Measure, Verdict
from auditor.sections.drift.settings import MonitoringCriterion
from auditor.sections.drift.thresholds import DRIFT_ALPHA, NOTABLE_BLANKS, NOTABLE_NEW_CATEGORIES
from auditor.wording import between, in_quotes, is_date, number, percent, point, spaced

SkipReason = Literal["identifier", "clock", "calendar", "text"]

TextAspect = Literal["length", "uncommon words", "in capitals", "in lower case"]


class DriftTag(StrEnum):
    """What each check compares, in the order in which findings compete for the chapter's heading."""

    LIMITS = "monitoring_limits"
    PERFORMANCE = "performance_drift"
    INPUTS = "input_drift"
    OUTCOMES = "outcome_drift"
    PREDICTIONS = "prediction_drift"


class DatasetPair(Part):
    """Two sets, by role: the later one is held against the reference."""

    reference: str
    later: str


class SignificanceTest(Part):
    p_value: Number  # corrected for multiple comparisons

    @property
    def is_significant(self) -> bool:
        return self.p_value is not None and self.p_value < DRIFT_ALPHA


class StabilityIndex(Part):
    """A population stability index."""

    value: Number
    shown: Number  # as much of it as chance does not explain


class DistributionShift(SignificanceTest):
    psi: Interval
    by_chance: Number  # the PSI that two samples of one population would show
    kind: Literal["number", "category"]
    distance: Number  # Wasserstein's, in the reference's standard deviations; of categories, the total variation
    level: str | None = None  # the category whose share moved most, if it may be named
    before: Number = None  # its share, or the mean of a number
    after: Number = None
    aspect: TextAspect | None = None  # of free text: what is measured
    reshaped: bool = False  # whether the move of the mean is under half of the distance
    blank_before: Number = 0.0
    blank_after: Number = 0.0

    @property
    def excess(self) -> float:
        """The PSI less what chance gives. If unknown it is 0, which flags nothing; `is_within` decides a pass."""
        if self.psi.value is None or self.by_chance is None:
            return 0
        return max(self.psi.value - self.by_chance, 0)

    @property
    def stability(self) -> StabilityIndex:
        return StabilityIndex(value=self.psi.value, shown=self.excess * self.is_significant)

    def is_past(self, limit: float) -> bool:
        """Return whether the shift is significant, and its PSI beyond chance exceeds the limit."""
        return self.is_significant and self.excess > limit

    def is_within(self, limit: float) -> bool:
        """Return whether the PSI's interval is known, and rules out a shift past the limit."""
        return self.psi.high is not None and self.psi.high <= limit

    @property
    def more_blanks(self) -> float:
        """The rise in the share of blanks. A set without rows shows none."""
        if self.blank_before is None or self.blank_after is None:
            return 0
        return self.blank_after - self.blank_before

    @property
    def movement(self) -> str:
        """What moved most, in words that follow the column's name."""
        before, after = self.before, self.after
        to_outweigh = NOTABLE_BLANKS if self.distance is None else max(NOTABLE_BLANKS, self.distance)
        if abs(self.more_blanks) > to_outweigh / 2:
            return f"went from {percent(self.blank_before)} to {percent(self.blank_after)} blank"
        if before is None or after is None:
            return "has another mix of values"
        if self.aspect == "length":
            return f"went from a mean length of {number(before)} to {number(after)} words"
        if self.aspect:
            return f"went from {percent(before)} to {percent(after)} {self.aspect}"
        if self.kind == "category":
            return f"went from {percent(before)} to {percent(after)} “{self.level}”"
        shape = ", and changed shape" if self.reshaped else ""
        return f"went from a mean of {number(before)} to {number(after)}{shape}"


class NewValues(Part):
    count: int
    share: Number  # of the later rows
    examples: list[str]


class ColumnShift(DistributionShift):
    name: str
    is_feature: bool
    new: NewValues | None = None

    @property
    def has_recording_change(self) -> bool:
        """Whether it shifted significantly, with a notable change in blanks or a notable share of new categories."""
        has_new = self.new is not None and self.new.share is not None and self.new.share >= NOTABLE_NEW_CATEGORIES
        return self.is_significant and (has_new or abs(self.more_blanks) >= NOTABLE_BLANKS)


class InputShifts(DatasetPair):
    rows: int  # of the later set, with or without outcomes
    columns: list[ColumnShift]  # the largest shift first
    left_out: dict[str, SkipReason] = {}


class Separation(DatasetPair):
    """The result of a classifier two-sample test."""

    auc: Interval
    rows: int  # sampled from the two sets together


class PredictionShift(DatasetPair):
    shift: DistributionShift


class OutcomeShift(DatasetPair, SignificanceTest):
    label: str | None  # the class whose share moved most; none for the mean of a number
    before: Interval
    after: Interval
    size: Number  # the factor on the odds, less 1; or the move of the mean in standard deviations
    largest: Number  # the size at the far end of its interval

    def is_past(self, limit: float) -> bool:
        return self.is_significant and self.size is not None and self.size > limit

    def is_within(self, limit: float) -> bool:
        """Return whether the interval is known, and rules out a shift past the limit."""
        return self.largest is not None and self.largest <= limit


class TimeWindow(Part):
    start: str  # an ISO date, or the number of a period
    end: str
    n: int


class MetricSeries(Part):
    metric: str
    group: Group = {}
    values: list[Interval]  # one for each window


class OverTime(Part):
    windows: list[TimeWindow]
    series: list[MetricSeries]


class ChangeDiagnosis(Part):
    """Whether a change comes from the mix of cases (covariate shift) or from the outcomes (concept drift)."""

    expected: Interval | None = None  # the metric after the change, if only the distribution of scores had moved
    relationship_changed: bool | None = None
    inputs: list[str] = []  # the features that differ before and after

    def explanation(self, cases: str, label: Callable[[str], str]) -> str:
        """Return the diagnosis in sentences for the dossier."""
        moved = f"{in_quotes(map(label, self.inputs), 4)} also shifted" if self.inputs else ""
        if self.expected is None:
            return f"{moved}." if moved else ""
        if not self.relationship_changed:
            mix = f"The mix of {cases} explains it, and would give {point(self.expected)}"
            return f"{mix}: like predictions still have like outcomes{f', but {moved}' if moved else ''}."
        unlike = f"Like predictions now have other outcomes: the mix of {cases} alone would give {point(self.expected)}"
        why = f"{moved}, which may be why." if moved else "The relationship itself seems to have changed."
        return f"{unlike}. {why}"


class PerformanceChange(SignificanceTest):
    """The likeliest change point of one metric."""

    metric: str
    group: Group = {}
    at: str | None  # none where there is no time, and the test set is held against the monitoring set
    before: Interval
    after: Interval
    rows_after: int
    size: Number  # in the terms of the check's limit
    largest: Number  # the size at the far end of its interval
    is_worse: bool
    cause: ChangeDiagnosis = ChangeDiagnosis()  # diagnosed only for a significant change
    reaches_monitoring: bool = False  # whether the later cases include those of the monitoring set

    def is_past(self, limit: float) -> bool:
        return self.is_significant and self.is_worse and self.size is not None and self.size > limit

    def is_within(self, limit: float) -> bool:
        """Return whether the interval is known, and rules out a step for the worse of this size."""
        if self.size is None or self.largest is None:
            return False
        return (self.largest if self.is_worse else self.largest - 2 * self.size) <= limit


class PendingEstimates(Part):
    """The estimated metrics of the monitoring rows whose outcomes are not yet known."""

    n: int
    unmatched: Number  # the share of them whose predictions are like none in the test set
    overall: dict[str, Interval]
    over_time: OverTime | None = None


class LimitResult(Part):
    kind: Literal["limits", "rollback"]
    criterion: MonitoringCriterion
    status: Verdict
    value: Interval | None = None  # the worst, or the latest that is past the limit
    where: str = ""  # its column or group
    window: TimeWindow | None = None
    reason: str | None = None

    @property
    def allowed(self) -> str:
        return between(self.criterion.min, self.criterion.psi or self.criterion.max)

    def place(self, label: Callable[[str], str]) -> str:
        """Return `where`, with its column under its label."""
        if by := self.criterion.by:
            return self.where.replace(spaced(by), spaced(label(by)), 1)
        return f"“{label(self.where[1:-1])}”" if self.where.startswith("“") else self.where


class ProposedLimit(Part):
    metric: str
    tested: Number
    limits: tuple[Number, Number]  # the lowest and the highest; none for an open end
    rollback: tuple[Number, Number]


class ProposedLimits(Part):
    rows: int  # in the batch that they are meant for
    windows: int  # that the variation was measured on; 1 where it is chance alone
    proposals: list[ProposedLimit]


class ScoreSpread(Part):
    """Some quantiles of the predictions."""

    n: int
    values: list[Coordinate]
    shares: list[Coordinate]  # of the cases at or below each value


class Period(Part):
    """A column of the periodic review: an audit's test set, or a quarter of its monitoring set."""

    dataset: str
    span: tuple[str, str] | None
    n: int
    measures: list[Measure] = []
    predictions: StabilityIndex | None = None  # against the test set; of a test set, against this version's first
    inputs: dict[str, StabilityIndex] = {}
    spread: ScoreSpread | None = None
    audited: date | None = None  # these two are those of its audit, and are set when it joins a history
    version: str | None = None

    @property
    def is_dated(self) -> bool:
        return self.span is not None and is_date(self.span[0])


class DriftResults(Part):
    inputs: list[InputShifts] = []
    separation: list[Separation] = []
    predictions: list[PredictionShift] = []
    outcomes: list[OutcomeShift] = []
    over_time: OverTime | None = None
    changes: list[PerformanceChange] = []  # the one that matters most first
    pending: PendingEstimates | None = None
    limits: list[LimitResult] = []
    proposed: ProposedLimits | None = None
    periods: list[Period] = []
    spread: ScoreSpread | None = None

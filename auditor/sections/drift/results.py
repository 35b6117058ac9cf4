"""The results of the drift section."""

from typing import Literal

from auditor.record.base import Group, Interval, Number, Part
from auditor.record.rows import Verdict
from auditor.sections.drift.settings import Criterion
from auditor.wording import between, in_quotes, number, percent, point

Reason = Literal["identifier", "clock", "calendar", "text"]
SURE = 0.001  # the p-value that drift needs, since each check may look at two pairs of sets
NOTABLE_PSI = 0.1
NOTABLE_GAPS = 0.05  # a move in the share of blanks
NOTABLE_NEW = 0.02  # the share of rows with a new category


class Pair(Part):
    """Two sets, by role: the later one is held against the reference."""

    reference: str
    later: str


class Tested(Part):
    p_value: Number  # of no difference at all, corrected for everything that was compared

    @property
    def is_real(self) -> bool:
        return self.p_value is not None and self.p_value < SURE


class Shift(Tested):
    psi: Interval
    by_chance: Number  # the PSI that two samples of one population would show
    kind: Literal["number", "category"]
    distance: Number  # Wasserstein's, in the reference's standard deviations; of categories, the total variation
    level: str | None = None  # the category whose share moved most, if it may be named
    before: Number = None  # its share, or the mean of a number
    after: Number = None
    reshaped: bool = False  # whether the move of the mean is under half of the distance
    blank_before: Number = 0.0
    blank_after: Number = 0.0

    @property
    def excess(self) -> float:
        return max((self.psi.value or 0) - (self.by_chance or 0), 0)

    def is_past(self, limit: float) -> bool:
        return self.is_real and self.excess > limit

    def is_within(self, limit: float) -> bool:
        """Whether the PSI's interval is known, and rules out a shift past the limit."""
        return self.psi.high is not None and self.psi.high <= limit

    @property
    def more_blanks(self) -> float:
        return (self.blank_after or 0) - (self.blank_before or 0)

    @property
    def movement(self) -> str:
        """What moved most, in words that follow the column's name."""
        before, after, distance = self.before, self.after, self.distance or 0
        if abs(self.more_blanks) > max(NOTABLE_GAPS / 2, distance / 2):
            return f"went from {percent(self.blank_before)} to {percent(self.blank_after)} blank"
        if before is None or after is None:
            return "has another mix of values"
        if self.kind == "category":
            return f"went from {percent(before)} to {percent(after)} “{self.level}”"
        shape = ", and changed shape" if self.reshaped else ""
        return f"went from a mean of {number(before)} to {number(after)}{shape}"


class NewValues(Part):
    count: int
    share: Number  # of the later rows
    examples: list[str]


class ColumnShift(Shift):
    name: str
    is_feature: bool
    new: NewValues | None = None

    @property
    def is_patchy(self) -> bool:
        """Whether it surely shifted, with notably more or fewer blanks or with new categories."""
        has_new = self.new is not None and (self.new.share or 0) >= NOTABLE_NEW
        return self.is_real and (has_new or abs(self.more_blanks) >= NOTABLE_GAPS)


class InputShifts(Pair):
    rows: int  # of the later set, with or without outcomes
    columns: list[ColumnShift]  # the largest shift first
    left_out: dict[str, Reason] = {}


class Separation(Pair):
    auc: Interval
    rows: int  # sampled from the two sets together


class PredictionShift(Pair):
    shift: Shift


class OutcomeShift(Pair, Tested):
    label: str | None  # the class whose share moved most; none for the mean of a number
    before: Interval
    after: Interval
    size: Number  # the factor on the odds, less 1; or the move of the mean in standard deviations
    largest: Number  # the size at the far end of its interval

    def is_past(self, limit: float) -> bool:
        return self.is_real and self.size is not None and self.size > limit

    def is_within(self, limit: float) -> bool:
        return self.largest is not None and self.largest <= limit


class Window(Part):
    start: str  # an ISO date, or the number of a period
    end: str
    n: int


class Series(Part):
    metric: str
    group: Group = {}
    values: list[Interval]  # one for each window


class OverTime(Part):
    windows: list[Window]
    series: list[Series]


class Cause(Part):
    expected: Interval | None = None  # the measure after the change, had like predictions kept their outcomes
    relationship_changed: bool | None = None
    inputs: list[str] = []  # the features that differ before and after

    def reading(self, cases: str) -> str:
        moved = f"{in_quotes(self.inputs, 4)} also shifted" if self.inputs else ""
        if self.expected is None:
            return f"{moved}." if moved else ""
        if not self.relationship_changed:
            mix = f"The mix of {cases} explains it, and would give {point(self.expected)}"
            return f"{mix}: like predictions still have like outcomes{f', but {moved}' if moved else ''}."
        unlike = f"Like predictions now have other outcomes: the mix of {cases} alone would give {point(self.expected)}"
        why = f"{moved}, which may be why." if moved else "The relationship itself seems to have changed."
        return f"{unlike}. {why}"


class Change(Tested):
    """The likeliest point at which one measure stepped up or down."""

    metric: str
    group: Group = {}
    at: str | None  # none where there is no time, and the test set is held against the monitoring set
    before: Interval
    after: Interval
    rows_after: int
    size: Number  # in the terms of the check's limit
    largest: Number
    is_worse: bool
    cause: Cause = Cause()  # sought only if it is more than chance
    reaches_monitoring: bool = False  # whether the later cases include those of the monitoring set

    def is_past(self, limit: float) -> bool:
        return self.is_real and self.is_worse and self.size is not None and self.size > limit

    def is_within(self, limit: float) -> bool:
        """Whether the interval is known, and rules out a step for the worse of this size."""
        if self.size is None or self.largest is None:
            return False
        return (self.largest if self.is_worse else self.largest - 2 * self.size) <= limit


class Estimated(Part):
    """What the cases that still wait for their outcomes are expected to show."""

    n: int
    unmatched: Number  # the share of them whose predictions are like none in the test set
    overall: dict[str, Interval]
    over_time: OverTime | None = None


class LimitResult(Part):
    kind: Literal["limits", "rollback"]
    criterion: Criterion
    status: Verdict
    value: Interval | None = None  # the worst, or the latest that is past the limit
    where: str = ""  # its column or group
    window: Window | None = None
    reason: str | None = None

    @property
    def allowed(self) -> str:
        return between(self.criterion.min, self.criterion.psi or self.criterion.max)


class Proposal(Part):
    metric: str
    tested: Number
    limits: tuple[Number, Number]  # the lowest and the highest; none for an open end
    rollback: tuple[Number, Number]


class Proposals(Part):
    rows: int  # in the batch that they are meant for
    windows: int  # that the variation was measured on; 1 where it is chance alone
    proposals: list[Proposal]


class Drift(Part):
    inputs: list[InputShifts] = []
    separation: list[Separation] = []
    predictions: list[PredictionShift] = []
    outcomes: list[OutcomeShift] = []
    over_time: OverTime | None = None
    changes: list[Change] = []  # the one that matters most first
    pending: Estimated | None = None
    limits: list[LimitResult] = []
    proposed: Proposals | None = None

"""The results of the subgroups section. Each group's metrics are in `measures`.

Curves, by group: `group_calibration`, and `group_recall`, `group_fpr`, `group_precision` and
`group_selection_rate` across thresholds.
"""

from typing import Literal

from auditor.record.base import Group, Interval, Number, Part
from auditor.record.rows import RequirementResult
from auditor.tasks.traits import Criterion

Reading = Literal["material", "small", "inconclusive"]


class Cells(Part):
    """A binary confusion matrix, in rows."""

    tp: int
    fp: int
    fn: int
    tn: int


class GroupFacts(Part):
    group: Group
    rows: int
    withheld: bool = False
    events: int | None = None
    cells: Cells | None = None
    confusion: list[list[int]] | None = None  # of several classes: actual by predicted


class Breakdown(Part):
    """The groups of one column, or of an intersection."""

    columns: list[str]
    groups: list[GroupFacts]
    groups_left_out: int = 0  # tested like the others, but not recorded
    rows_left_out: int = 0


class ByGroup(Part):
    breakdowns: list[Breakdown]
    intersections_left_out: list[list[str]] = []  # too fine to be worth forming


class Gap(Part):
    """One group against another, or against all the others. A group that shields a small one has no figures."""

    group: Group  # the one that is worse off
    against: Group = {}  # whose value `rest` is; empty for all the others
    rows: int
    metric: str
    at: Number = None
    own: Interval = Interval()
    rest: Interval = Interval()
    difference: Interval = Interval()
    count: int | None = None  # the cases that `own` rests on
    p_value: Number = None  # corrected within its family of comparisons
    size: Number  # on the scale of the check's limit
    least_size: Number  # the same, at the near end of its interval
    # "risks": a sound model could show it too. "bias": the group is among the miscalibrated. "unknown": no outcomes.
    cause: Literal["risks", "bias", "model", "unknown"] = "model"
    chosen: bool = False  # whether it breaks the card's criterion
    explains: list[Group] = []  # groups that lose most of their gap without this one's rows


class Unsettled(Part):
    """A group that is too small to judge."""

    group: Group
    rows: int
    needed: int | None = None


class Gaps(Part):
    metric: str  # by which performance is compared
    comparisons: int
    gaps: list[Gap]  # those that are material and significant; a group's leading one first
    more: int = 0  # such groups beyond the ones listed
    unsettled: list[Unsettled] = []  # the largest
    unsettled_count: int = 0
    unsettled_columns: list[str] = []  # those that cannot pass, since a large gap could hide in them
    undecided_columns: list[str] = []  # those for which the card's criterion is not shown to hold


class Miscalibrated(Part):
    group: Group
    rows: int
    fault: Literal["understated", "overstated", "too_extreme", "too_cautious"]
    observed: Number = None  # the mean outcome
    expected: Number = None  # see `Miscalibration.at_face_value`
    rest_observed: Number = None
    rest_expected: Number = None
    p_value: Number = None
    size: Number
    least_size: Number
    chosen: bool = False  # whether it breaks the card's criterion
    favoured: bool = False  # whether the error is in the direction that the group's people want
    explains: list[Group] = []


class Miscalibration(Part):
    comparisons: int
    groups: list[Miscalibrated]
    more: int = 0
    needed: int | None = None  # the test rows that would settle it, where groups are too small
    doubtful_columns: list[str] = []  # those with a material gap that is neither confirmed nor likely to be chance
    # Whether `expected` is the mean prediction, and not the mean outcome of all the cases with like predictions.
    at_face_value: bool = False


class Parity(Part):
    """One metric, in a group and in its reference group."""

    metric: str
    own: Interval
    reference: Interval
    difference: Interval
    ratio: Interval
    reading: Reading


class Pair(Part):
    group: Group
    reference: Group
    parities: list[Parity]  # one for each criterion: the metric that it adds to those before it
    criteria: dict[Criterion, Reading]
    base_rates: Parity | None = None

    @property
    def is_unequal(self) -> bool:
        """Whether some criterion shows a material gap."""
        return "material" in self.criteria.values()


class Criteria(Part):
    pairs: list[Pair]  # within a column, the clearest gap first


class Impact(Part):
    group: Group
    rows: int
    rate: Interval = Interval()
    ratio: Interval = Interval()  # to the highest rate
    note: str | None = None  # why there is no ratio


class ImpactTable(Part):
    columns: list[str]
    rate: Literal["selection", "scoring"]
    of: Literal["positive", "negative"] = "positive"  # the decision, or the side of the median, that the rates count
    categories: list[Impact]
    unknown: int  # rows with a blank in these columns
    groups_left_out: int = 0


class TwoReadings(Part):
    """The worst group of a requirement on the impact ratio, if the one decision is favourable and if the other is."""

    positive: RequirementResult
    negative: RequirementResult


class ImpactRatios(Part):
    tables: list[ImpactTable]
    two_readings: list[TwoReadings] = []  # where the card does not say, and the verdicts differ


class ProxyFeature(Part):
    name: str
    auc: Number  # alone


class Recovery(Part):
    """How well the features tell one group from the others, for the group that they tell best."""

    group: Group
    is_feature: bool
    auc: Interval
    features: list[ProxyFeature]  # the strongest first
    proxies: list[str] = []
    reliance: Number = None  # how far the proxies move the output, in its standard deviations


class Proxies(Part):
    rows: int  # held back
    recoveries: list[Recovery]


class Flip(Part):
    column: str
    changed: Interval | None = None  # the share of decisions that some other value of the column changes
    movement: Interval | None = None  # the mean of the largest change in the output


class Flips(Part):
    rows: int
    flips: list[Flip]


class Share(Part):
    """A group's share of one set, against its share of the test set or of the population."""

    group: Group
    dataset: str
    against: Literal["test", "population"]
    rows: int
    share: Interval
    expected: Number
    p_value: Number = None  # corrected


class Representation(Part):
    shares: list[Share]  # the scarcest first


class Effect(Part):
    group: Group  # empty for all the adjusted groups together
    metric: str
    before: Number
    after: Number
    change: Interval


class Remedy(Part):
    column: str
    kind: Literal["thresholds", "recalibration"]
    equalises: str | None = None
    thresholds: dict[str, Number] = {}
    rows: int  # held back
    effects: list[Effect]


class Remedies(Part):
    remedies: list[Remedy]


class Subgroups(Part):
    by_group: ByGroup | None = None
    gaps: Gaps | None = None
    miscalibration: Miscalibration | None = None
    criteria: Criteria | None = None
    impact_ratios: ImpactRatios | None = None
    proxies: Proxies | None = None
    flips: Flips | None = None
    representation: Representation | None = None
    remedies: Remedies | None = None

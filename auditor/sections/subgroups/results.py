"""The results of the subgroups section. Each group's metrics are in `measures`.

Curves, by group: `group_calibration`, and `group_recall`, `group_fpr`, `group_precision` and
`group_selection_rate` across thresholds.
"""

from enum import StrEnum
from typing import Literal

from auditor.record.base import Group, Interval, Number, Part
from auditor.record.rows import Measure, RequirementResult
from auditor.tasks.traits import Criterion

Reading = Literal["material", "small", "inconclusive"]


class GroupEvidence(StrEnum):
    """The tags by which the chapter finds this section's checks."""

    PROXY = "proxy"  # features that reveal a sensitive attribute
    DIRECT_USE = "direct_use"  # a sensitive attribute that changes decisions
    REPRESENTATION = "representation"  # a group's share of the data


class GroupConfusion(Part):
    """A group's binary confusion matrix, as unweighted counts."""

    tp: int
    fp: int
    fn: int
    tn: int


class GroupFacts(Part):
    """A group's size and, unless it is withheld, its counts of outcomes and decisions."""

    group: Group
    rows: int
    withheld: bool = False
    events: int | None = None
    cells: GroupConfusion | None = None
    confusion: list[list[int]] | None = None  # of several classes: actual by predicted


class GroupBreakdown(Part):
    """The groups of one column, or of an intersection."""

    columns: list[str]
    groups: list[GroupFacts]
    groups_left_out: int = 0  # tested like the others, but not recorded
    rows_left_out: int = 0


class ByGroup(Part):
    breakdowns: list[GroupBreakdown]
    intersections_left_out: list[list[str]] = []  # too fine to be worth forming


class GroupGap(Part):
    """One group against another, or against the rest. The figures are empty where privacy withholds them."""

    group: Group  # the one that is worse off
    against: Group = {}  # whose value `rest` is; empty for all the others
    rows: int
    metric: str
    at: Number = None
    own: Interval = Interval()
    rest: Interval = Interval()
    difference: Interval = Interval()
    count: int | None = None  # the denominator of `own`
    p_value: Number = None  # corrected within its family of comparisons
    size: Number  # the effect size, on the scale of the check's limit
    least_size: Number  # the same, at the near end of its interval
    # "risks": the case mix explains it. "bias": the group is miscalibrated. "model": neither. "unknown": no outcomes.
    cause: Literal["risks", "bias", "model", "unknown"] = "model"
    chosen: bool = False  # whether it breaks the card's criterion
    explains: list[Group] = []  # groups that lose most of their gap without this one's rows


class UnderpoweredGroup(Part):
    """A group that is too small to judge."""

    group: Group
    rows: int
    needed: int | None = None


class Gaps(Part):
    metric: str  # by which performance is compared
    comparisons: int
    gaps: list[GroupGap]  # those that are material and significant; a group's leading one first
    more: int = 0  # the number of such groups that are not listed
    unsettled: list[UnderpoweredGroup] = []  # the largest
    unsettled_count: int = 0
    unsettled_columns: list[str] = []  # with too little power to rule out a large gap
    undecided_columns: list[str] = []  # those for which the card's criterion is not shown to hold


class Miscalibrated(Part):
    """A group whose predictions are biased, or have the wrong slope."""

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

    @property
    def is_bias(self) -> bool:
        """Whether the fault is in the level of the predictions, and not in their slope."""
        return self.fault in ("understated", "overstated")


class Miscalibration(Part):
    comparisons: int
    groups: list[Miscalibrated]
    more: int = 0
    needed: int | None = None  # the test rows that would settle it, where groups are too small
    doubtful_columns: list[str] = []  # with a material gap that is significant only before correction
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


class GroupPair(Part):
    """A group against its column's reference group, on every fairness criterion."""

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
    pairs: list[GroupPair]  # within a column, the clearest gap first


class Impact(Part):
    """One category's rate and impact ratio."""

    group: Group
    rows: int
    rate: Interval = Interval()
    ratio: Interval = Interval()  # to the highest rate
    note: str | None = None  # why there is no ratio


class ImpactTable(Part):
    """The rates and impact ratios of a column or a pair of columns, as Local Law 144 asks for them."""

    columns: list[str]
    rate: Literal["selection", "scoring"]
    of: Literal["positive", "negative"] = "positive"  # the decision, or the side of the median, that the rates count
    categories: list[Impact]
    unknown: int  # rows with a blank in these columns
    groups_left_out: int = 0


class TwoReadings(Part):
    """The worst result of an impact-ratio requirement, under each choice of the favourable decision."""

    positive: RequirementResult
    negative: RequirementResult


class ImpactRatios(Part):
    tables: list[ImpactTable]
    two_readings: list[TwoReadings] = []  # where the card does not say, and the verdicts differ
    if_favourable: dict[Literal["positive", "negative"], list[Measure]] = {}  # where it does not say: both ratios


class ProxyFeature(Part):
    name: str
    auc: Number  # of this feature alone


class AttributeRecovery(Part):
    """How well the features predict membership of a group, for a column's most predictable group."""

    group: Group
    is_feature: bool
    auc: Interval
    features: list[ProxyFeature]  # the strongest first
    proxies: list[str] = []
    reliance: Number = None  # how far the proxies move the output, in its standard deviations


class Proxies(Part):
    rows: int  # held out
    recoveries: list[AttributeRecovery]
    unread: list[str] = []  # the features of free text, which are not searched


class AttributeFlip(Part):
    """The counterfactual effect of changing one sensitive feature and nothing else."""

    column: str
    changed: Interval | None = None  # the share of decisions that some other value of the column changes
    movement: Interval | None = None  # the mean of the largest change in the output


class AttributeFlips(Part):
    rows: int
    flips: list[AttributeFlip]


class GroupShare(Part):
    """A group's share of one set, against its share of the test set or of the population."""

    group: Group
    dataset: str
    against: Literal["test", "population"]
    rows: int
    share: Interval
    expected: Number
    p_value: Number = None  # Holm-corrected


class Representation(Part):
    shares: list[GroupShare]  # the scarcest first


class RemedyEffect(Part):
    """One metric in one group, before and after a remedy."""

    group: Group  # empty for all the adjusted groups together
    metric: str
    before: Number
    after: Number
    change: Interval


class GroupRemedy(Part):
    column: str
    kind: Literal["thresholds", "recalibration"]
    equalises: str | None = None
    thresholds: dict[str, Number] = {}
    rows: int  # held out
    effects: list[RemedyEffect]


class Remedies(Part):
    remedies: list[GroupRemedy]


class Subgroups(Part):
    by_group: ByGroup | None = None
    gaps: Gaps | None = None
    miscalibration: Miscalibration | None = None
    criteria: Criteria | None = None
    impact_ratios: ImpactRatios | None = None
    proxies: Proxies | None = None
    flips: AttributeFlips | None = None
    representation: Representation | None = None
    remedies: Remedies | None = None

    @property
    def pairs(self) -> list[GroupPair]:
        return self.criteria.pairs if self.criteria else []

    @property
    def listed_gaps(self) -> list[GroupGap]:
        return self.gaps.gaps if self.gaps else []

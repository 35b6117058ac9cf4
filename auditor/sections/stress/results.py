"""The results of the stress section. Each level of a scenario is the `scenario` of some rows of `measures`."""

from enum import StrEnum

from auditor.record.base import Group, Interval, Number, Part


class StressTag(StrEnum):
    DECLARED_SCENARIOS = "declared_scenarios"  # judges the losses in the card's own scenarios
    UNUSUAL_INPUTS = "unusual_inputs"  # judges the response to blanks, unseen categories or noise


class MetricShift(Part):
    """A metric under a scenario minus the same metric without it, on the same cases."""

    metric: str
    before: Number
    change: Interval
    p_value: Number = None

    @property
    def is_estimated(self) -> bool:
        return self.before is not None and self.change.value is not None

    @property
    def before_and_change(self) -> tuple[float, float]:
        """The two point estimates, which exist only if `is_estimated`."""
        assert self.before is not None and self.change.value is not None
        return self.before, self.change.value


class ScenarioLevel(Part):
    """A scenario at one magnitude."""

    name: str
    magnitude: Number
    label: str  # the magnitude, in words
    affected: Number = None  # the share of the cases whose features change
    flipped: Interval | None = None  # the share of the decisions
    succeeded: Number = None  # the share of those who try a manipulation
    confidence: Number = None  # the mean probability of the likeliest class
    shifts: list[MetricShift] = []  # of the key metrics; none where the model failed
    failed: bool = False


class WorstHitGroup(Part):
    """The scenario's own group, or the one that loses significantly most, at the largest magnitude."""

    group: Group
    rows: int
    metric: str | None = None  # the metric that singled it out; none for a scenario's own group, and without outcomes
    flipped: Interval | None = None
    shifts: list[MetricShift]


class LimitCrossing(Part):
    """The first magnitude at which a requirement fails, or a baseline does as well as the model."""

    what: str
    requirement: int | None = None  # its place among the requirements; none for a baseline
    level: str


class ScenarioResult(Part):
    name: str
    kind: str
    declared: bool
    perturbation: str
    rationale: str | None = None
    recovery: str
    recovery_declared: bool
    features: list[str] = []
    group: Group = {}  # the cases that it applies to; empty for all
    levels: list[ScenarioLevel]
    worst_hit: WorstHitGroup | None = None
    crossings: list[LimitCrossing] = []


class SkippedScenario(Part):
    name: str
    declared: bool
    reason: str


class ScenarioResults(Part):
    rows: int
    chance: Number = None  # the headline metric once predictions and outcomes are unrelated
    confidence: Number = None  # of the unchanged sample
    groups_compared: int = 0  # among which the worst hit was sought
    outcomes: list[ScenarioResult]
    skipped: list[SkippedScenario] = []


class InputFailure(Part):
    """An input on which the model raised or, without an `error`, returned NaN."""

    kind: str  # of scenario
    columns: list[str]
    error: str | None = None
    seen_blank: bool = False  # whether some table has blanks in these columns
    scenario: str | None = None


class InputFailures(Part):
    breakdowns: list[InputFailure]
    blanked: int  # the number of features tried with a blank
    unseen: int  # and with an unseen category


class NoiseSensitivity(Part):
    name: str
    moved: Number  # the output's mean movement, in its standard deviations
    flipped: Interval | None = None
    shift: MetricShift | None = None  # of the headline metric
    like_codes: bool = False  # whether the model treats its values as categories


class NoiseResults(Part):
    size: float  # in standard deviations of the feature
    rows: int
    screened: int
    skill: Interval | None = None  # how far the headline metric is from chance
    features: list[NoiseSensitivity]  # those that moved the output most


class StressResults(Part):
    scenarios: ScenarioResults | None = None
    failures: InputFailures | None = None
    noise: NoiseResults | None = None

"""The results of the stress section. Each level of a scenario is the `scenario` of some rows of `measures`."""

from auditor.record.base import Group, Interval, Number, Part


class Shift(Part):
    """A metric under a scenario minus the same metric without it, on the same cases."""

    metric: str
    before: Number
    change: Interval
    p_value: Number = None


class Level(Part):
    """A scenario at one magnitude."""

    name: str
    magnitude: Number
    label: str  # the magnitude, in words
    affected: Number = None  # the share of the cases whose features change
    flipped: Interval | None = None  # the share of the decisions
    succeeded: Number = None  # the share of those who try a manipulation
    confidence: Number = None  # the mean probability of the likeliest class
    shifts: list[Shift] = []  # of the key metrics; none where the model failed
    failed: bool = False


class Hit(Part):
    """A scenario's own group, or the one that clearly loses most, at its last level."""

    group: Group
    rows: int
    metric: str | None = None  # in which it stood out; none for a scenario's own group, and without outcomes
    flipped: Interval | None = None
    shifts: list[Shift]


class Crossing(Part):
    """The first level at which something that held no longer does."""

    what: str
    requirement: int | None = None  # its place among the requirements; none for a baseline
    level: str


class Outcome(Part):
    name: str
    kind: str
    declared: bool
    perturbation: str
    rationale: str | None = None
    recovery: str
    recovery_declared: bool
    features: list[str] = []
    group: Group = {}  # to whom it happens
    levels: list[Level]
    worst_hit: Hit | None = None
    crossings: list[Crossing] = []


class Skipped(Part):
    name: str
    declared: bool
    reason: str


class Scenarios(Part):
    rows: int
    chance: Number = None  # the headline metric once predictions and outcomes are unrelated
    confidence: Number = None  # of the unchanged sample
    groups_compared: int = 0  # among which the worst hit was sought
    outcomes: list[Outcome]
    skipped: list[Skipped] = []


class Breakdown(Part):
    """An input on which the model raised or, without an `error`, returned NaN."""

    kind: str  # of scenario
    columns: list[str]
    error: str | None = None
    seen_blank: bool = False  # whether some table has blanks in these columns
    scenario: str | None = None


class Failures(Part):
    breakdowns: list[Breakdown]
    blanked: int  # the features that were tried blank, and with an unseen category
    unseen: int


class Sensitivity(Part):
    name: str
    moved: Number  # the output's mean movement, in its standard deviations
    flipped: Interval | None = None
    shift: Shift | None = None  # of the headline metric
    like_codes: bool = False  # whether the model treats its values as names


class Noise(Part):
    size: Number  # in standard deviations of the feature
    rows: int
    screened: int
    skill: Interval | None = None  # how far the headline metric is from chance
    features: list[Sensitivity]  # those that moved the output most


class Stress(Part):
    scenarios: Scenarios | None = None
    failures: Failures | None = None
    noise: Noise | None = None

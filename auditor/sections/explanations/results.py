"""The results of the explanations section. They describe the model, and nothing in them is causal."""

from typing import Literal

from auditor.record.base import Coordinate, Interval, Number, Part


class Reliance(Part):
    name: str
    loss: Interval  # how much worse `metric` gets when it is shuffled; positive is worse
    moved: Number = None  # the output's mean movement, in its standard deviations
    rows: int = 0
    members: list[str] = []  # of a set of correlated features that are shuffled together


class Importance(Part):
    features: list[Reliance]  # the most important first
    together: list[Reliance] = []
    metric: str | None = None  # without outcomes there is none, and a loss is the output's movement
    unmeasured: list[str] = []  # the features whose shuffling makes the model fail
    stays_first: Number = None  # the share of resampled test sets in which the first feature leads
    across_seeds: Number = None  # the correlation between the losses from two shuffles
    across_samples: Number = None  # and from two halves of the cases


class Interaction(Part):
    names: tuple[str, str]
    share: Interval  # of the output's variance


class Interactions(Part):
    rows: int
    pairs: list[Interaction]  # the strongest first


class Effect(Part):
    """The output along one feature: at `x`, or at the `levels` of a category."""

    name: str
    output: str  # what is followed, in words
    x: list[Coordinate] = []
    levels: list[str] = []
    dependence: list[Coordinate]  # the partial dependence, and its interval
    low: list[Coordinate]
    high: list[Coordinate]
    accumulated: list[Coordinate] = []  # local effects, around the mean output
    shares: list[Coordinate]  # of the cases: between each x and the next, or in each level
    sparse: list[bool]  # for each share, whether too few cases lie there to rely on


class Expectation(Part):
    name: str
    direction: Literal["increasing", "decreasing"]
    reversal: Number = None  # the furthest that the mean output goes the wrong way, in its standard deviations
    between: tuple[Coordinate, Coordinate] | None = None
    reversal_in_some: Number = None  # what one case in twenty reaches
    reason: str | None = None  # why it was not checked


class Effects(Part):
    rows: int
    features: list[Effect]
    expectations: list[Expectation] = []
    agreement: Number = None  # the correlation of the features' importance with the size of their effects


class Leaf(Part):
    conditions: list[str]
    share: Number
    output: Number
    label: str | None = None  # the likeliest of several classes, whose probability `output` is


class Surrogate(Part):
    fitted_rows: int
    held_rows: int
    fidelity: Interval  # the share of the output's variance that it reproduces on held-back rows
    leaves: list[Leaf]  # those with enough people


class Contribution(Part):
    name: str
    value: str  # the profile's
    shapley: Interval
    local_fit: Number


class Edit(Part):
    name: str
    old: str
    new: str


class Counterfactual(Part):
    edits: list[Edit]
    output: Number
    decision: str


class Profile(Part):
    name: str
    cases: int  # those that it is typical of
    output_label: str
    output: Number
    background: Number  # the mean output of the background cases
    decision: str | None = None
    contributions: list[Contribution]  # the largest first
    counterfactual: Counterfactual | None = None
    fit: Number = None  # R² of the local fit
    across_samples: Number = None  # the correlation of Shapley values from two halves of the background
    fit_across_seeds: Number = None  # of local fits to two halves of the draws
    across_methods: Number = None  # of Shapley values with the local fit


class Local(Part):
    background_rows: int
    exact: bool  # whether every coalition was scored
    profiles: list[Profile]


class NamedCases(Part):
    named: int
    found: int


class Explanations(Part):
    importance: Importance | None = None
    interactions: Interactions | None = None
    effects: Effects | None = None
    surrogate: Surrogate | None = None
    local: Local | None = None
    named_cases: NamedCases | None = None

"""The results of the explanations section. They describe the model, and nothing in them is causal."""

from enum import StrEnum
from typing import Literal

from auditor.record.base import Coordinate, Interval, Number, Part


class ExplanationTag(StrEnum):
    MONOTONICITY = "monotonicity"  # a finding's columns are features along which the output defies the card


class PermutationImportance(Part):
    """The permutation importance of one feature, or of a set of correlated ones."""

    name: str
    loss: Interval  # how much worse `metric` gets when it is shuffled; positive is worse
    moved: Number = None  # the output's mean movement, in its standard deviations
    rows: int = 0
    members: list[str] = []  # of a set of correlated features that are shuffled together


class Importance(Part):
    features: list[PermutationImportance]  # the most important first
    together: list[PermutationImportance] = []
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


class FeatureEffect(Part):
    """The partial dependence and accumulated local effects of one feature, at `x` or at a category's `levels`."""

    name: str
    output: str  # the label of the output that is plotted
    x: list[Coordinate] = []
    levels: list[str] = []
    dependence: list[Coordinate]  # the partial dependence, and its interval
    low: list[Coordinate]
    high: list[Coordinate]
    accumulated: list[Coordinate] = []  # local effects, around the mean output
    shares: list[Coordinate]  # of the cases: between each x and the next, or in each level
    sparse: list[bool]  # for each share, whether too few cases lie there to rely on


class MonotonicityResult(Part):
    """How far the output moves against the direction that the card expects of a feature."""

    name: str
    direction: Literal["increasing", "decreasing"]
    reversal: Number = None  # the furthest that the mean output goes the wrong way, in its standard deviations
    between: tuple[Coordinate, Coordinate] | None = None  # the feature's values at which that reversal starts and ends
    reversal_in_some: Number = None  # the 95th percentile of the same, over single cases
    reason: str | None = None  # why it was not checked


class Effects(Part):
    rows: int
    features: list[FeatureEffect]
    expectations: list[MonotonicityResult] = []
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
    leaves: list[Leaf]  # those large enough to disclose


LinkName = Literal["identity", "logit", "log", "probit", "cloglog"]


class Coefficient(Part):
    """A term of an equation: a slope, a level or bin of a feature, or what a blank counts as."""

    name: str  # a feature, or a term of a formula
    compared: str = ""  # the level or the bin; for a slope, the function of the value, if any
    estimate: Interval = Interval()  # on the link's scale; a slope is per unit
    standard_error: Number = None
    step: Number = None  # for a slope, the change in the feature for which it is printed
    blank_as: Number = None
    is_reference: bool = False


class Equation(Part):
    link: LinkName
    intercept: Number  # with slopes at zero, and levels and bins at their reference
    coefficients: list[Coefficient]
    withheld: int = 0  # terms of too few people
    is_scorecard: bool = False
    classes: tuple[str, str] | None = None  # with several, the two whose odds it gives


class RuleCondition(Part):
    name: str
    words: str  # such as: is over 30 or blank


class TreeRule(Part):
    conditions: list[RuleCondition]
    output: Number
    label: str | None = None  # the likeliest of several classes, whose probability `output` is


class TreeRules(Part):
    rules: list[TreeRule]
    withheld: int = 0  # leaves of too few people


class Transparent(Part):
    """The model itself, in a form that gave its output on every checked row."""

    checked_rows: int
    equations: list[Equation] = []
    tree: TreeRules | None = None


class Contribution(Part):
    name: str
    value: str  # the feature's value in this case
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


class CaseExplanation(Part):
    """The explanation of one case: a typical profile, or a real case for the workpapers."""

    name: str
    cases: int  # how many the profile summarises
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
    profiles: list[CaseExplanation]


class NamedCases(Part):
    named: int
    found: int


class WordEffect(Part):
    word: str
    share: Number  # of the texts, that have it
    effect: Interval  # the output with the word, less that without it
    output: str  # the label of that output


class WordEffects(Part):
    """The words of one text feature that move the output most."""

    name: str
    tried: int  # words
    texts: int  # the most from which a word was taken out
    people: int  # the fewest who use a word that is named
    words: list[WordEffect]  # the largest effect first


class Explanations(Part):
    importance: Importance | None = None
    interactions: Interactions | None = None
    effects: Effects | None = None
    surrogate: Surrogate | None = None
    transparent: Transparent | None = None
    local: Local | None = None
    named_cases: NamedCases | None = None
    words: list[WordEffects] = []

"""The kinds of stress scenario with their defaults, and the keys of the card that declare scenarios."""

from typing import Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from auditor.card.base import Column, Many, Prose, Section, Text

KindName = Literal[
    "missing",
    "delayed",
    "noise",
    "rounding",
    "drift",
    "prevalence",
    "mix",
    "manipulation",
    "extreme",
    "unfamiliar",
    "unseen",
    "source",
    "typos",
    "case",
    "truncation",
]
OF_CASES, IN_SD = "of cases", "SD"


class ScenarioKind(NamedTuple):
    perturbation: str
    unit: str  # of a magnitude
    magnitudes: tuple[float, ...]
    rationale: str
    recovery: str


KINDS = {
    "missing": ScenarioKind(
        "Values are left blank at random.",
        "blank",
        (0.1, 0.25, 0.5),
        "Forms go unfilled and feeds drop fields, often more for some people than for others.",
        "Watch the share of blanks, and send cases with many to a person.",
    ),
    "delayed": ScenarioKind(
        "The previous recorded values stand in for the current ones.",
        OF_CASES,
        (0.25, 0.5, 1.0),
        "A result that arrives late is often replaced by the last one known.",
        "Record the age of each value, and wait for fresh ones where it matters.",
    ),
    "noise": ScenarioKind(
        "Random error is added to each number.",
        IN_SD,
        (0.1, 0.25, 0.5),
        "Instruments and people measure less exactly in use than in a study.",
        "Check how exactly the inputs are measured, and repeat doubtful readings.",
    ),
    "rounding": ScenarioKind(
        "Numbers are rounded to coarser steps.",
        IN_SD,
        (0.25, 0.5, 1.0),
        "Another system may store fewer digits, or bands.",
        "Agree the precision of each field with its supplier.",
    ),
    "drift": ScenarioKind(
        "Every reading is off by the same amount.",
        IN_SD,
        (0.1, 0.25, 0.5),
        "Sensors age, and definitions change without notice.",
        "Monitor each input's mean, and recalibrate its source when that moves.",
    ),
    "prevalence": ScenarioKind(
        "Cases are reweighted to another share of the outcome.",
        OF_CASES,
        (),
        "The outcome is rarer or commoner in other places and seasons.",
        "Recalibrate to the local rate, and choose the threshold again.",
    ),
    "mix": ScenarioKind(
        "Cases are reweighted to another share of one group.",
        OF_CASES,
        (),
        "The model may be taken to a different population.",
        "Validate on the new population before using the model there.",
    ),
    "manipulation": ScenarioKind(
        "Subjects make the smallest change that flips their decision, if it is within the magnitude.",
        IN_SD,
        (0.25, 0.5, 1.0),
        "People who know that they are scored adapt what they can.",
        "Verify self-reported inputs, and review a sample of the cases near the threshold.",
    ),
    "extreme": ScenarioKind(
        "One number of each case is set to the end of its valid range.",
        OF_CASES,
        (0.05, 0.25, 1.0),
        "Entry errors often give values that are unlikely and yet pass validation.",
        "Have extreme values confirmed before they are scored.",
    ),
    "unfamiliar": ScenarioKind(
        "Every number is moved further from its centre, past what was seen.",
        IN_SD,
        (2.0, 5.0),
        "A model answers even for cases unlike any that it has met.",
        "Refuse or refer cases that lie far outside the training data.",
    ),
    "unseen": ScenarioKind(
        "Categories are replaced by one that the model has never met.",
        OF_CASES,
        (0.05, 0.25, 1.0),
        "New products, places and spellings appear after training.",
        "Map new categories to a known one, and count how often that happens.",
    ),
    "source": ScenarioKind(
        "Features from one source fail together.",
        OF_CASES,
        (0.25, 0.5, 1.0),
        "Features that come from one system are lost at once.",
        "Detect the outage, and fall back on a rule or on people until it ends.",
    ),
    "typos": ScenarioKind(
        "Words get a letter dropped, doubled, swapped or mistyped.",
        "of words mistyped",
        (0.05, 0.1, 0.25),
        "People type in haste and on phones, and scanned text is misread.",
        "Correct spelling before scoring, or train on texts with typos.",
    ),
    "case": ScenarioKind(
        "The text is put all in one letter case.",
        OF_CASES,
        (1.0,),
        "Some forms and systems store text in capitals, or without any.",
        "Put every text in one case, in training and in use.",
    ),
    "truncation": ScenarioKind(
        "The end of each text is cut off.",
        "of the text cut off",
        (0.1, 0.25, 0.5),
        "Fields and interfaces have limits of length, and cut without warning.",
        "Check the limit of every system that the text passes through.",
    ),
}
REWEIGHTING = ("prevalence", "mix")
OF_TEXT = ("typos", "case", "truncation")
BUILT_IN = {  # the name of each built-in scenario, and its kind
    "Missing values": "missing",
    "Missing values in one group": "missing",
    "Delayed values": "delayed",
    "Measurement noise": "noise",
    "Coarser rounding": "rounding",
    "Sensor drift": "drift",
    "Rarer outcome": "prevalence",
    "Commoner outcome": "prevalence",
    "Manipulation": "manipulation",
    "Extreme values": "extreme",
    "Unfamiliar cases": "unfamiliar",
    "Unseen categories": "unseen",
    "Source blank": "source",
    "Source zero": "source",
    "Source stuck": "source",
    "Typos": "typos",
    "Upper case": "case",
    "Lower case": "case",
    "Truncated text": "truncation",
}
MIX = "Another mix of {}"  # built in for each sensitive column and segment
UNCHANGED = "Unchanged sample"
MOST_SCENARIOS = 100
MOST_MAGNITUDES = 10


class StressScenario(Section):
    """Something that could go wrong in use."""

    name: Text
    """What the documents, and a requirement's `scenario`, call it. It replaces a built-in one of that name."""
    kind: KindName
    """What happens to the data."""
    features: Many[Column] = []
    """The features that it changes. By default, all to which it can happen."""
    group: dict[Column, Many[Text]] = {}
    """Whom it happens to, as `column: value`. For `mix`, the group whose share changes."""
    magnitude: Many[float] = Field(default=[], max_length=MOST_MAGNITUDES)
    """One size or several: a share of the cases, of the words or of a text, or else standard deviations."""
    failure: Literal["blank", "zero", "stuck"] = "blank"
    """For `source`: what the failed source sends. Stuck features keep one typical value."""
    letters: Literal["upper", "lower"] = "upper"
    """For `case`: the letter case that the text is put in."""
    outcome: Text | None = None
    """For `prevalence` with several classes: the class whose share changes. By default, the rarest."""
    rationale: Prose | None = None
    """Why this could happen."""
    recovery: Prose | None = None
    """What is done when it happens."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.kind == "mix" and not self.group:
            raise ValueError("a `mix` scenario needs the `group` whose share changes, such as {region: north}")
        if self.kind == "source" and not self.features:
            raise ValueError("a `source` scenario needs the `features` that fail together")
        if self.kind in REWEIGHTING and self.features:
            raise ValueError(f"a `{self.kind}` scenario changes no feature; leave `features` out")
        if self.kind == "prevalence" and self.group:
            raise ValueError("a `prevalence` scenario applies to all cases; leave `group` out")
        for size in self.magnitude:
            if self.kind in REWEIGHTING and not 0 < size < 1:
                raise ValueError("the `magnitude` is the new share; write it between 0 and 1, or with a % sign")
            if KINDS[self.kind].unit != IN_SD and not 0 < size <= 1:
                raise ValueError("the `magnitude` is a share of the cases; write it between 0 and 1, or with a % sign")
            if size == 0 or (size < 0 and self.kind != "drift"):
                raise ValueError("the `magnitude` must be above 0; only `drift` may be negative")
        return self


class StressSettings(Section):
    scenarios: Many[StressScenario] = Field(default=[], max_length=MOST_SCENARIOS)
    """Scenarios of your own, beside the built-in ones."""
    controlled: Many[Column] = []
    """The features that a subject can change. By default, any that is neither sensitive nor immutable."""
    subjects_want: Literal["negative", "positive"] = "negative"
    """The decision for which a subject would manipulate them."""
    recovery: dict[KindName, Prose] = {}
    """What is done when each kind of built-in scenario happens."""

    @field_validator("scenarios")
    @classmethod
    def _are_named_apart(cls, scenarios: list[StressScenario]) -> list[StressScenario]:
        names = [UNCHANGED, *(scenario.name for scenario in scenarios)]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two scenarios are called '{repeated}'; give each its own name")
        return scenarios

    def names(self, grouping_columns: list[str]) -> list[str]:
        """Every scenario that a requirement may name."""
        return [*(each.name for each in self.scenarios), *BUILT_IN, *map(MIX.format, grouping_columns)]

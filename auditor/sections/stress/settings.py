"""Settings of the stress tests."""

from typing import Literal, Self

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
]
REWEIGHTING = ("prevalence", "mix")
IN_SHARES = ("missing", "delayed", "prevalence", "mix", "extreme", "unseen", "source")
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
    """One size or several: a share of the cases or, for changes of a number, standard deviations."""
    failure: Literal["blank", "zero", "stuck"] = "blank"
    """For `source`: what the failed source sends. Stuck features keep one typical value."""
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
            if self.kind in IN_SHARES and not 0 < size <= 1:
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

"""How predictions become decisions, and what those are worth."""

from math import isclose
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from auditor.card.base import Column, Many, Section, Share, Text

Amount = Annotated[float | Column, Field(union_mode="left_to_right")]
Cost = Annotated[float, Field(ge=0)]
UnitCost = Annotated[Cost | Column, Field(union_mode="left_to_right")]
Rate = Annotated[float, Field(gt=0, le=1)]
CONFUSION_KEYS = ("tp", "fp", "fn", "tn")
ERROR_KEYS = ("over", "under")


def _low_and_high(ends: list[float]) -> list[float]:
    if len(ends) != 2 or ends[0] == ends[1]:
        raise ValueError("a range is its two ends, such as [6, 10]")
    return sorted(ends)


TWO_ENDS = AfterValidator(_low_and_high)


class Value(Section):
    """What each result of a decision is worth: an amount, or a column of amounts."""

    tp: Amount = 0.0
    """Acting on a positive case."""
    fp: Amount = 0.0
    """Acting on a negative case. A cost is negative."""
    fn: Amount = 0.0
    """Leaving a positive case alone."""
    tn: Amount = 0.0
    """Leaving a negative case alone."""
    cost: Cost | None = None
    """What the action costs each time. With `benefit`, it stands in place of `tp` and `fp`."""
    benefit: Cost | None = None
    """What the action gains when it works, before its cost."""
    success_rate: Rate | None = None
    """How often the action works on a positive case. By default, always."""
    over: UnitCost | None = None
    """Regression and forecasts: the cost of predicting one unit too much."""
    under: UnitCost | None = None
    """The cost of predicting one unit too little."""

    @model_validator(mode="after")
    def _derive_results(self) -> Self:
        if (self.over is None) != (self.under is None):
            raise ValueError("give both `over` and `under`")
        if self.cost is None and self.benefit is None and self.success_rate is None:
            return self
        if self.cost is None or self.benefit is None:
            raise ValueError("give both `cost` and `benefit`, or `tp` and `fp` in their place")
        for key, derived in (("tp", (self.success_rate or 1) * self.benefit - self.cost), ("fp", -self.cost)):
            given = getattr(self, key)  # a stored record holds both forms
            if given and (isinstance(given, str) or not isclose(given, derived)):
                raise ValueError(f"`cost` and `benefit` make `{key}` {derived:g}; leave `{key}` out")
            object.__setattr__(self, key, derived)
        return self

    @property
    def numbers(self) -> dict[str, float]:
        """Return the amounts that were given as numbers, without those derived from them."""
        keys = CONFUSION_KEYS if self.cost is None else ("cost", "benefit", "success_rate", "fn", "tn")
        return {key: amount for key in (*keys, *ERROR_KEYS) if isinstance(amount := getattr(self, key), int | float)}

    def changed(self, key: str, amount: float) -> "Value":
        """Return a copy with one amount changed, and `tp` and `fp` derived anew."""
        derived = None if self.cost is None else {"tp", "fp"}
        return Value.model_validate(self.model_dump(exclude=derived) | {key: amount})


class Ranges(Section):
    """The lowest and the highest that each assumption could plausibly be."""

    tp: Annotated[list[float], TWO_ENDS] | None = None
    """The range of `value.tp`."""
    fp: Annotated[list[float], TWO_ENDS] | None = None
    """The range of `value.fp`."""
    fn: Annotated[list[float], TWO_ENDS] | None = None
    """The range of `value.fn`."""
    tn: Annotated[list[float], TWO_ENDS] | None = None
    """The range of `value.tn`."""
    cost: Annotated[list[Cost], TWO_ENDS] | None = None
    """The range of `value.cost`."""
    benefit: Annotated[list[Cost], TWO_ENDS] | None = None
    """The range of `value.benefit`."""
    success_rate: Annotated[list[Rate], TWO_ENDS] | None = None
    """The range of `value.success_rate`."""
    over: Annotated[list[Cost], TWO_ENDS] | None = None
    """The range of `value.over`."""
    under: Annotated[list[Cost], TWO_ENDS] | None = None
    """The range of `value.under`."""
    prevalence: Annotated[list[Share], TWO_ENDS] | None = None
    """The range of the share of positive cases where the model will be used."""

    @property
    def of_values(self) -> dict[str, list[float]]:
        return self.model_dump(exclude={"prevalence"}, exclude_none=True)


class Decision(Section):
    threshold: float | None = None
    """A case is positive when its probability or score is at least this."""
    favourable: Literal["positive", "negative"] | None = None
    """The decision that the person wants: `positive` for a job offer, `negative` for a flag of likely default."""
    value: Value | None = None
    """What decisions are worth."""
    currency: Text | None = None
    """The unit of `value` and of `calibration.amount`, such as £ or EUR."""
    ranges: Ranges = Ranges()
    """Ranges of the values and of the prevalence, over which the decision should hold."""
    capacity: Share | None = None
    """The share of cases that can be acted on."""
    treatment: Column | None = None
    """A column that says who was given the action at random."""
    aim: Literal["prevent", "cause"] = "prevent"
    """Whether the action is meant to prevent (lower) the outcome, or to cause (raise) it."""
    other_outcomes: Many[Column] = []
    """Columns that define the outcome in other ways, with the same labels as the target."""

    @model_validator(mode="after")
    def _ranges_have_values(self) -> Self:
        for key in self.ranges.of_values:
            if self.value is None or key not in self.value.numbers:
                raise ValueError(f"`ranges.{key}` needs `value.{key}` to be given as a number")
        return self

"""What every part of a record is made of."""

from collections.abc import Callable
from math import isfinite
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict

from auditor.wording import Bounded, in_quotes

Group = dict[str, str]  # column: value; empty for all rows


class Part(BaseModel):
    """Plain data. A field added later needs a default, so that stored audits keep opening."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def with_numbers(self, **changes: Any) -> Self:
        """Return a copy whose new numbers are rounded like all others, which `model_copy` would skip."""
        return self.model_validate(dict(self) | changes)


def _to_digits(digits: int) -> AfterValidator:
    """Round to significant digits, and turn NaN and infinity into None, as strict JSON requires."""
    return AfterValidator(lambda value: float(f"{value:.{digits}g}") if value is not None and isfinite(value) else None)


Number = Annotated[float | None, _to_digits(12)]
Coordinate = Annotated[float | None, _to_digits(6)]  # of a point in a figure


class Interval(Part):
    """An estimate with its interval, at the audit's confidence level."""

    value: Number = None
    low: Number = None
    high: Number = None

    def mapped(self, function: Callable[[float], float]) -> "Interval":
        """Apply a monotonic function to the value and both ends."""
        value, low, high = (None if end is None else function(end) for end in (self.value, self.low, self.high))
        if low is not None and high is not None and low > high:
            low, high = high, low
        return Interval(value=value, low=low, high=high)


def side_of(estimate: Bounded, reference: float = 0) -> int:
    """Return 1 where the whole interval is above the reference, -1 where it is below, and else 0."""
    if estimate.low is None or estimate.high is None:
        return 0
    return (estimate.low > reference) - (estimate.high < reference)


class Contrast(Part):
    """Two results on one metric."""

    first: Interval
    second: Interval
    gain: Number  # of the first; a share of the larger value for a metric in the outcome's units
    p_value: Number


class ReferenceLimits(Part):
    """Why a quick reference model may say little about the audited one."""

    unread: list[str] = []  # features with too many different values for it, such as text
    is_weak: bool = False  # it found almost none of the skill that the audited model shows

    @property
    def reason(self) -> str:
        """A sentence, or nothing where the reference model can be relied on."""
        if self.unread:
            return f"A quick reference model cannot read {in_quotes(self.unread, 3)}: there are too many values."
        return "A quick reference model finds almost nothing in these features." * self.is_weak

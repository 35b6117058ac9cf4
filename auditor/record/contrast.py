"""Results that set the audited model against a reference model, or one set against another."""

from auditor.record.base import Interval, Number, Part
from auditor.wording import in_quotes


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

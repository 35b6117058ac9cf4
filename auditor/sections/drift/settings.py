"""The limits that later data is held to."""

from typing import Self

from pydantic import Field, model_validator

from auditor.card.base import Column, Many, MetricName, Section, require_order


class MonitoringCriterion(Section):
    """A limit on a metric, or on how far the inputs may shift."""

    metric: MetricName | None = None
    """The metric to hold between `min` and `max`."""
    min: float | None = None
    """The lowest value that is allowed."""
    max: float | None = None
    """The highest value that is allowed."""
    at: float | None = None
    """The k of a ranking measure, or the threshold of net benefit."""
    by: Column | None = None
    """A column whose every group must keep to the limit, over the whole monitoring set."""
    windows: int = Field(default=1, ge=1)
    """How many windows in a row must be past the limit."""
    psi: float | None = Field(default=None, gt=0)
    """In place of a metric: the highest population stability index, against the test set."""
    column: Column | None = None
    """The column that `psi` applies to. By default, every feature and the predictions."""

    @model_validator(mode="after")
    def _is_one_limit(self) -> Self:
        has_an_end = self.min is not None or self.max is not None
        if self.psi is not None:
            if self.metric or has_an_end or self.by or self.at is not None or self.windows > 1:
                raise ValueError("`psi` is itself the limit, and takes only `column` beside it")
        elif not (self.metric and has_an_end):
            raise ValueError("a limit needs `metric` with `min` or `max`, or else `psi`")
        elif self.column:
            raise ValueError("`column` goes with `psi`; to hold each group to a limit, write `by`")
        elif self.by and self.windows > 1:
            raise ValueError("groups are measured over the whole monitoring set; leave out `by` or `windows`")
        require_order(self.min, self.max)
        return self


class Monitoring(Section):
    limits: Many[MonitoringCriterion] = []
    """Limits past which someone should look into the model."""
    rollback: Many[MonitoringCriterion] = []
    """Limits past which the model should be withdrawn."""
    window_days: float | None = Field(default=None, gt=0)
    """The length of a sliding window, in days or in numbered periods. By default, windows hold as many cases each."""

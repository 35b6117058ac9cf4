"""The results of the explanations section."""

from auditor.record.base import Interval, Part


class Reliance(Part):
    name: str
    loss: Interval  # how much worse the headline metric gets when it is shuffled; positive is worse


class Importance(Part):
    features: list[Reliance]  # the most important first


class Explanations(Part):
    importance: Importance | None = None

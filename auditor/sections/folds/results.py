"""What is stored about the folds. Their number and the repeats are among the study's facts."""

from auditor.record.base import Interval, Part


class FoldResult(Interval):
    """The headline metric in one fold."""

    name: str
    rows: int
    is_withheld: bool = False


class ByFold(Part):
    folds: list[FoldResult]


class FoldResults(Part):
    by_fold: ByFold | None = None

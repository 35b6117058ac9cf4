"""How calibration, and the uncertainty of single predictions, are tested."""

from typing import Annotated

from pydantic import AfterValidator

from auditor.card.base import Column, Confidence, Many, Section, Share, Text


def _rising(starts: list[float]) -> list[float]:
    if len(set(starts)) < len(starts):
        raise ValueError("a band's start is repeated; give each once")
    return sorted(starts)


class CalibrationSettings(Section):
    grade: Column | None = None
    """A column of rating grades, or of pools of a predicted loss, in each of which the prediction is tested."""
    master_scale: dict[Text, float] | Column | None = None
    """Each grade's probability, or each pool's loss, as a mapping or a column. The grades are tested against it."""
    amount: Column | None = None
    """A column of amounts, such as the exposure at default, to add up by grade. It weights no result."""
    earlier_grade: Column | None = None
    """A column of each case's grade at the last review, from which migration is measured."""
    bands: Annotated[Many[float], AfterValidator(_rising)] = []
    """The scores or probabilities at which each new band starts, where there is no column of grades."""
    coverage: Confidence = 0.9
    """The share of outcomes that conformal intervals and prediction sets are built to hold."""
    interval_level: Share | None = None
    """The share of outcomes that the model's own interval, `columns.lower` to `columns.upper`, claims to hold."""

"""How calibration, and the uncertainty of single predictions, are tested."""

from typing import Annotated

from pydantic import AfterValidator

from auditor.card.base import Column, Confidence, Many, Section, Share


def _rising(starts: list[float]) -> list[float]:
    if len(set(starts)) < len(starts):
        raise ValueError("a band's start is repeated; give each once")
    return sorted(starts)


class CalibrationSettings(Section):
    grade: Column | None = None
    """A column of rating grades, in each of which the predicted risk is tested."""
    bands: Annotated[Many[float], AfterValidator(_rising)] = []
    """The scores or probabilities at which each new band starts, where there is no column of grades."""
    coverage: Confidence = 0.9
    """The share of outcomes that conformal intervals and prediction sets are built to hold."""
    interval_level: Share | None = None
    """The share of outcomes that the model's own interval, `columns.lower` to `columns.upper`, claims to hold."""

"""Builds chart layers from the estimates and curves of a record."""

from collections.abc import Sequence

from auditor.record.base import Interval
from auditor.record.rows import Curve
from auditor.report.charts import Axis, Line, Points, Tone, Values


def interval_line(
    x: Values, estimates: Sequence[Interval], label: str = "", tone: Tone = "main", *, band: bool = True
) -> Line:
    """Return a line through the estimates, with their intervals as a band."""
    value, low, high = _values_and_bounds(estimates)
    return Line(x, value, label, low, high, tone) if band else Line(x, value, label, tone=tone)


def interval_points(
    x: Values, estimates: Sequence[Interval], label: str = "", tone: Tone = "main", *, joined: bool = False
) -> Points:
    """Return a point for each estimate, with its interval as an error bar."""
    value, low, high = _values_and_bounds(estimates)
    return Points(x, value, label, low, high, tone, joined)


def _values_and_bounds(estimates: Sequence[Interval]) -> tuple[Values, Values, Values]:
    return [each.value for each in estimates], [each.low for each in estimates], [each.high for each in estimates]


def curve_line(curve: Curve, label: str = "", tone: Tone = None, *, band: bool = True) -> Line:
    return (
        Line(curve.x, curve.y, label, curve.low, curve.high, tone) if band else Line(curve.x, curve.y, label, tone=tone)
    )


def share_axis(label: str = "", top: float | None = 1) -> Axis:
    """Return a percentage axis from zero to `top`, or to the data's maximum if that is None."""
    return Axis(label, "percent", (0, top))

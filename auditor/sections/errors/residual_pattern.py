"""The check on the patterns in the errors of predicted numbers."""

from collections.abc import Iterator

from auditor import wording
from auditor.analysis.registry import Inconclusive, check
from auditor.record.base import Interval
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.errors.residuals import FAR, residuals
from auditor.sections.errors.results import Residuals

UNEQUAL_SPREAD = 1.5
HEAVY_TAILS = 0.02
FEWEST_ROWS = 100


@check(
    "residual-pattern",
    "Are the errors free of patterns?",
    reads=residuals,
    limit=0.15,
    tags=[Tag.POOR_FIT],
    related=[Tag.CALIBRATION],
)
def residual_pattern(found: Residuals, record: Record, limit: float) -> list[Finding]:
    """Looks for a bend, a run through time, unequal spread and heavy tails in the errors of predicted numbers.

    The limit is a correlation, and applies to the first two. The spread is unequal when the errors of the highest
    and the lowest third of predictions differ 1.5 times, and the tails are heavy when 2% of errors lie beyond three
    standard deviations. The whole interval must pass the limit. The findings are low: they say how the model could be
    better, and what its average error hides.
    """
    if record.study.sets["test"].rows < FEWEST_ROWS:
        raise Inconclusive(f"Patterns cannot be seen in so few errors. That takes about {FEWEST_ROWS}.")
    return list(_patterns(found, record, limit))


def _is_outside(found: Interval | None, low: float, high: float) -> bool:
    return bool(found and found.low is not None and found.high is not None and (found.low > high or found.high < low))


def _patterns(found: Residuals, record: Record, limit: float) -> Iterator[Finding]:
    if _is_outside(found.curvature, -limit, limit):
        ends, middle = ("low", "high") if (found.curvature.value or 0) > 0 else ("high", "low")
        yield Finding(
            severity="low",
            about="curvature",
            title="The errors bend with the prediction",
            message=f"Compared with a straight line, predictions are too {ends} at both ends and too {middle} in the "
            f"middle (correlation {wording.estimate(found.curvature)}).",
            advice="Transform the outcome, or use a model that can bend.",
        )
    if found.autocorrelation and _is_outside(found.autocorrelation, -limit, limit):
        expected = " Some of this is usual in forecasts of several steps." * (record.traits.has_series)
        yield Finding(
            severity="low",
            about="autocorrelation",
            title="Errors come in runs",
            message=f"Neighbouring errors in time have a correlation of {wording.estimate(found.autocorrelation)}, "
            f"so they do not cancel out.{expected}",
            advice="Give the model its recent outcomes or errors as inputs, where those are known in time.",
        )
    if _is_outside(found.spread_ratio, 1 / UNEQUAL_SPREAD, UNEQUAL_SPREAD):
        scaled = ", relative to each series' scale" * found.scaled
        yield Finding(
            severity="low",
            about="spread",
            title=f"Errors are {'larger' if (found.spread_ratio.value or 0) > 1 else 'smaller'} for high predictions",
            message=f"In the highest third of predictions they are {wording.estimate(found.spread_ratio)} times as "
            f"large as in the lowest{scaled}, so one average error misleads at both ends.",
            advice="Quote the error for each range of predictions.",
        )
    if _is_outside(found.far_share, 0, HEAVY_TAILS):
        yield Finding(
            severity="low",
            about="tails",
            title="Very large errors are commoner than usual",
            message=f"{wording.percent(found.far_share.value)} of the errors lie beyond {FAR} times their usual "
            "spread, where a bell curve has 0.3%.",
            advice="Plan for occasional large misses, and look through the largest in the workpapers for faults "
            "in the data.",
        )

"""The calibration chapter's figure and table of observed over expected by factor."""

from auditor.record.record import Record
from auditor.report.chapter import Exhibit, shortlist
from auditor.report.charts import Axis, Figure, Forest, ForestPanel, ForestRow, Heading
from auditor.report.phrases import level
from auditor.sections.calibration.results import CalibrationTag, Factor, FactorLevel
from auditor.wording import capital, estimate, number

MAX_FACTORS, MAX_LEVELS = 4, 6  # in the figure; the table has them all
MAX_PRINTED_ROWS = 40
AXIS_REACH = 2  # times the largest estimate: how far the axis follows an interval


def factor_exhibits(record: Record) -> list[Exhibit]:
    if (found := record.sections.calibration.factors) is None or not found.factors:
        return []
    rows = [
        [_title(record, factor), each.label, f"{each.rows:,}", number(each.observed), number(each.expected), ratio]
        for factor in found.factors
        for each in factor.levels
        for ratio in ["withheld" if each.ratio.value is None and each.observed is None else estimate(each.ratio)]
    ]
    columns = ["Factor", "Level", capital(record.terms.cases), "Observed", "Expected", "Observed / expected"]
    heading, is_short = "Observed and expected totals at every level", len(rows) <= MAX_PRINTED_ROWS
    table = Exhibit(heading, columns=columns, rows=rows, is_detail=True, printed=is_short)
    if not (named := [factor for factor in found.factors if factor.column]):
        return [table]
    codes = record.codes_tagged(CalibrationTag.FACTORS)
    return [Exhibit("Observed over expected, by factor", codes, _figure(record, named)), table]


def _title(record: Record, factor: Factor) -> str:
    return capital(record.column_label(factor.column)) if factor.column else "Prediction band"


def _surprise(each: FactorLevel) -> float:
    """Return how many standard errors a level lies from 1."""
    return abs(each.ratio.value - 1) / each.error if each.error and each.ratio.value is not None else 0.0


def _figure(record: Record, factors: list[Factor]) -> Figure:
    flagged = [finding.about for finding in record.findings_tagged(CalibrationTag.FACTORS)]
    shown = shortlist(factors, MAX_FACTORS, lambda f: (f.column not in flagged, -max(map(_surprise, f.levels))))
    rows: list[ForestRow | Heading] = []
    ends: list[tuple[float, float]] = []
    for factor in shown:
        levels = shortlist(factor.levels, MAX_LEVELS, lambda each: -_surprise(each))
        rows.append(Heading(_title(record, factor)))
        rows += [ForestRow(each.label, [each.ratio], f"{each.rows:,}", absent="withheld") for each in levels]
        ends += [(each.ratio.value, each.ratio.high) for each in levels if each.ratio.value and each.ratio.high]
    edge = AXIS_REACH * max([1, *(value for value, _ in ends)])
    is_cut = any(high > edge for _, high in ends)
    is_part = len(shown) < len(factors) or any(len(factor.levels) > MAX_LEVELS for factor in shown)
    caption = (
        f"The total of the outcomes over the total predicted, with the number of {record.terms.cases} and "
        f"{level(record)} intervals. Right of the dotted line, predictions are too low."
        + " Only the factors and levels that are furthest from it are drawn." * is_part
        + " An interval that reaches the right edge goes on beyond it." * is_cut
    )
    panel = ForestPanel("Observed / expected", 1, Axis(limits=(None, edge if is_cut else None)))
    return Figure(Forest(rows, [panel]), caption, "Dot plot of observed over expected at the levels of each factor.")

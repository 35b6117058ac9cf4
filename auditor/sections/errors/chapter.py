"""The errors chapter: where the model goes wrong, and what its errors look like."""

import re
from operator import itemgetter

from auditor import wording
from auditor.record.base import Interval
from auditor.record.record import Record
from auditor.report.chapter import Chapter, shortlist
from auditor.report.charts import (
    XY,
    Axis,
    Figure,
    Forest,
    ForestPanel,
    ForestRow,
    Heading,
    Panel,
    ReferenceLine,
    interval_line,
)
from auditor.report.phrases import level, spelled
from auditor.sections.errors.results import Breakdowns, ErrorEvidence, MeasuredSlice, Residuals, ResidualTrend, Strata

MAX_STRATA = 8
TITLES = {"label": "Actual outcome", "period": "Period", "blanks": "Data quality", "length": "Length of text"}


def compose(record: Record) -> Chapter | None:
    found = record.sections.errors
    if found.breakdowns is None or not (found.breakdowns.breakdowns or found.slices or found.residuals):
        return None
    named = [finding.about for finding in record.findings_tagged(ErrorEvidence.SLICES)]
    weak = [each for each in found.slices.slices if each.words in named] if found.slices else []
    profiles = [each for each in found.typical_errors.profiles if each.values] if found.typical_errors else []
    return Chapter(
        heading=_heading(record, found.breakdowns),
        lead=wording.paragraph(_overall(found.breakdowns), _search(record, weak)),
        figures={
            "strata": _strata_figure(record, found.breakdowns),
            "residuals": _residuals_figure(record, found.residuals) if found.residuals else None,
        },
        values={
            "found": found,
            "weak": weak,
            "slice_codes": record.codes_tagged(ErrorEvidence.SLICES),
            "residual_codes": record.codes_tagged(ErrorEvidence.RESIDUALS),
            "patterns": _pattern_rows(found.residuals) if found.residuals else [],
            "outliers_note": _outliers_note(found.residuals) if found.residuals else "",
            "surprises_note": _surprises_note(record),
            "profiles": profiles if any(each.is_error for each in profiles) else [],
            "profile_columns": [(f"{each.kind} ({wording.number(each.rows)})", 19, "num") for each in profiles],
        },
    )


def _pattern_rows(found: Residuals) -> list[tuple[str, str, str, Interval]]:
    """Return each measured pattern's name, its definition, its value for a sound model, and its estimate."""
    rows = [
        ("Unequal spread", "Error of the highest third of predictions, over the lowest", "1", found.spread_ratio),
        ("Curvature", "Correlation with a bend in the predictions", "0", found.curvature),
        ("Autocorrelation", "Correlation with the previous error in time", "0", found.autocorrelation),
        ("Heavy tails", "Share of errors beyond three times their usual spread", "0.003", found.far_share),
    ]
    return [
        (name, how, if_absent, result) for name, how, if_absent, result in rows if result and result.value is not None
    ]


def _outliers_note(found: Residuals) -> str:
    if not (found.largest_share and found.largest_weight):
        return ""
    return (
        f"The largest {wording.percent(found.largest_share)} of the errors make up "
        f"{wording.percent(found.largest_weight)} of the squared error. Without them the root mean squared "
        f"{'scaled ' * found.scaled}error would be {wording.amount(found.rmse_without_largest)}, not "
        f"{wording.amount(found.rmse)}."
    )


def _surprises_note(record: Record) -> str:
    if not ((typical := record.sections.errors.typical_errors) and typical.confident_errors):
        return ""
    return (
        f"For {record.cases(typical.confident_errors)} the model gave the recorded outcome a "
        "chance under 2%. Such an outcome may have been recorded wrongly; `--workpapers` lists these rows."
    )


def _heading(record: Record, breakdowns: Breakdowns) -> str:
    if findings := record.findings_tagged(ErrorEvidence.SLICES) or record.findings_tagged(ErrorEvidence.RESIDUALS):
        return findings[0].title
    if record.passed_tagged(ErrorEvidence.SLICES):
        has_gaps = any(each.group and each.is_serious for each in record.findings)
        return "No weak spot was found beyond the declared groups" if has_gaps else "No weak spot was found"
    if breakdowns.is_share:
        return f"{wording.capital(wording.percent(breakdowns.overall.value))} of the decisions are wrong"
    return f"The {breakdowns.measure} is {wording.point(breakdowns.overall)}"


def _overall(found: Breakdowns) -> str:
    """State the overall error, and the label for which it is highest."""
    result = wording.percent_estimate(found.overall) if found.is_share else wording.estimate(found.overall)
    overall = f"Over the whole test set, the {found.measure} is {result}."
    labels = [each for strata in found.breakdowns if strata.by == "label" for each in strata.strata]
    known = [(each.error.value, each) for each in labels if each.error.value is not None]
    if known:
        _, worst = max(known, key=itemgetter(0))
        highest = wording.percent(worst.error.value) if found.is_share else wording.point(worst.error)
        return f"{overall} It is highest, at {highest}, where the outcome is “{worst.label}”."
    return overall


def _search(record: Record, weak: list[MeasuredSlice]) -> str:
    """State what the search for weak slices found."""
    found = record.sections.errors.slices
    if not (found and found.searched):
        return ""
    slices = wording.counted(found.searched, "slice")
    searched = f"The audit searched {slices} of the data, each defined by a few features."
    if weak:
        proved = f"{spelled(len(weak))} proved weak on {record.terms.cases} that the search had not seen."
        return f"{searched} {wording.capital(proved)}"
    if not record.passed_tagged(ErrorEvidence.SLICES):
        return f"{searched} None was shown to be weak, but the search could not rule that out."
    return f"{searched} In none did the model clearly err more than its own predictions lead one to expect."


def _strata_figure(record: Record, found: Breakdowns) -> Figure | None:
    if all(each.by == "label" and len(each.strata) <= 2 for each in found.breakdowns):  # the lead has said it
        return None
    panels = [ForestPanel(wording.capital(found.measure), found.overall.value)]
    if any(each.strata[0].bias for each in found.breakdowns):
        panels.append(ForestPanel("Mean error (bias)", 0))
    rows = [row for strata in found.breakdowns for row in _rows(strata, len(panels))]
    caption = (
        f"The {found.measure} in parts of the test set, with their numbers of {record.terms.cases} and {level(record)} "
        f"intervals. Dotted: all {record.terms.cases}."
    )
    if left_out := sum(len(each.strata[MAX_STRATA:]) for each in found.breakdowns):
        caption += f" Not drawn: {wording.counted(left_out, 'smaller part')}."
    by = wording.listed(TITLES[each.by].lower() for each in found.breakdowns)
    return Figure(Forest(rows, panels), caption, f"Dot plot of the {found.measure} by {by}.")


def _rows(strata: Strata, panels: int) -> list[ForestRow | Heading]:
    rows: list[ForestRow | Heading] = [Heading(TITLES[strata.by])]
    for each in shortlist(strata.strata, MAX_STRATA, lambda each: -each.rows):
        name = _month(each.label) if strata.by == "period" else each.label
        rows.append(ForestRow(name, [each.error, each.bias][:panels], f"{each.rows:,}", absent="withheld"))
    return rows


def _month(label: str) -> str:
    """Write a label such as 2026-01 as January 2026. Other periods stay as they are."""
    return wording.day(f"{label}-01").split(maxsplit=1)[1] if re.fullmatch(r"\d{4}-\d\d", label) else label


def _residuals_figure(record: Record, found: Residuals) -> Figure | None:
    if not found.trends:
        return None
    unit = ", in units of each series’ usual change" if found.scaled else ""
    caption = (
        f"Outcome minus prediction{unit}: its mean with a {level(record)} band, and its usual size. A sound "
        "model’s mean stays near zero everywhere."
    )
    against = wording.listed(trend.against for trend in found.trends)
    return Figure(XY(list(map(_trend_panel, found.trends)), height=115), caption, f"The errors against {against}.")


def _trend_panel(trend: ResidualTrend) -> Panel:
    is_first = trend.kind == "prediction"
    layers = [
        interval_line(trend.x, trend.bias, "mean" if is_first else ""),
        interval_line(trend.x, trend.size, "size" if is_first else "", "muted", band=False),
    ]
    x = Axis(kind="date" if isinstance(trend.x[0], str) else "number")
    return Panel(f"By {trend.against}", [*layers, ReferenceLine(y=0)], x)

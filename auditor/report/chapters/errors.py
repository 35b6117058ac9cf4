"""The errors chapter: where the model goes wrong, and what its errors look like."""

import re

from auditor import wording
from auditor.record.record import Record
from auditor.record.sections.errors import Breakdowns, Residuals, Slice, Trend
from auditor.report.chapter import Chapter
from auditor.report.charts import XY, Axis, Figure, Forest, ForestPanel, ForestRow, Heading, Line, Panel, Rule
from auditor.report.phrases import level, spelled

MOST_STRATA = 8
TITLES = {"label": "Actual outcome", "period": "Period", "blanks": "Data quality"}


def compose(record: Record) -> Chapter | None:
    found = record.sections.errors
    if found.breakdowns is None or not (found.breakdowns.breakdowns or found.slices or found.residuals):
        return None
    named = [finding.about for finding in record.findings if finding.code == "weak-slice"]
    weak = [each for each in found.slices.slices if each.words in named] if found.slices else []
    profiles = [each for each in found.typical_errors.profiles if each.values] if found.typical_errors else []
    return Chapter(
        heading=_heading(record, found.breakdowns),
        lead=" ".join(filter(None, [_overall(found.breakdowns), _search(record, weak)])),
        figures={
            "strata": _strata_figure(record, found.breakdowns),
            "residuals": _residuals_figure(record, found.residuals) if found.residuals else None,
        },
        values={"found": found, "weak": weak, "profiles": profiles},
    )


def _heading(record: Record, breakdowns: Breakdowns) -> str:
    titles = [each.title for each in record.findings if each.code == "weak-slice"]
    titles += [each.title for each in record.findings if each.code == "residual-pattern"]
    if titles:
        return titles[0]
    if any(check.code == "weak-slice" and check.status == "passed" for check in record.checks):
        has_gaps = any(each.group and each.severity != "low" for each in record.findings)
        return f"No weak spot was found{' beyond the declared groups' * has_gaps}"
    if breakdowns.is_share:
        return f"{wording.capital(wording.percent(breakdowns.overall.value))} of the decisions are wrong"
    return f"The {breakdowns.measure} is {wording.point(breakdowns.overall)}"


def _overall(found: Breakdowns) -> str:
    overall = f"Over the whole test set, the {found.measure} is {wording.estimate(found.overall)}."
    labels = [each for strata in found.breakdowns if strata.by == "label" for each in strata.strata]
    known = [each for each in labels if each.error and each.error.value is not None]
    if worst := max(known, key=lambda each: each.error.value or 0, default=None):
        return f"{overall} It is highest, at {wording.point(worst.error)}, where the outcome is “{worst.label}”."
    return overall


def _search(record: Record, weak: list[Slice]) -> str:
    found = record.sections.errors.slices
    if not (found and found.searched):
        return ""
    searched = (
        f"The audit searched {wording.counted(found.searched, 'slice')} of the data, each marked out by a few features"
    )
    if not weak:
        return f"{searched}. In none did the model clearly err more than its own predictions lead one to expect."
    return (
        f"{searched}. {wording.capital(spelled(len(weak)))} proved weak on {record.terms.cases} "
        f"that the search had not seen. Where "
        f"{weak[0].words}, the {found.measure} is {wording.point(weak[0].error)}."
    )


def _strata_figure(record: Record, found: Breakdowns) -> Figure | None:
    rows: list[ForestRow | Heading] = []
    has_bias, left_out = any(each.strata[0].bias for each in found.breakdowns), 0
    for strata in found.breakdowns:
        kept = sorted(strata.strata, key=lambda each: -each.rows)[:MOST_STRATA]
        left_out += len(strata.strata) - len(kept)
        rows.append(Heading(TITLES[strata.by]))
        rows += [
            ForestRow(
                _month(each.label) if strata.by == "period" else each.label,
                [each.error, each.bias][: 1 + has_bias],
                f"{each.rows:,}",
                absent="withheld",
            )
            for each in strata.strata
            if each in kept
        ]
    if all(each.by == "label" and len(each.strata) <= 2 for each in found.breakdowns):  # the lead has said it
        return None
    panels = [ForestPanel(wording.capital(found.measure), found.overall.value), ForestPanel("Mean error (bias)", 0)]
    caption = (
        f"The {found.measure} in parts of the test set, with their numbers of {record.terms.cases} and {level(record)} "
        f"intervals. Dotted: all {record.terms.cases}." + f" {left_out:,} smaller parts are not drawn." * bool(left_out)
    )
    by = wording.listed(TITLES[each.by].lower() for each in found.breakdowns)
    return Figure(Forest(rows, panels[: 1 + has_bias]), caption, f"Dot plot of the {found.measure} by {by}.")


def _month(label: str) -> str:
    """2026-01 is January 2026. Other periods stay as they are."""
    return wording.day(f"{label}-01").split(maxsplit=1)[1] if re.fullmatch(r"\d{4}-\d\d", label) else label


def _residuals_figure(record: Record, found: Residuals) -> Figure | None:
    if not found.trends:
        return None
    unit = ", in units of each series’ usual change" * found.scaled
    caption = (
        f"Outcome minus prediction{unit}: its mean with a {level(record)} band, and its usual size. A sound "
        "model’s mean stays near zero everywhere."
    )
    against = wording.listed(trend.against for trend in found.trends)
    return Figure(XY(list(map(_trend_panel, found.trends)), height=115), caption, f"The errors against {against}.")


def _trend_panel(trend: Trend) -> Panel:
    mean, low, high = ([getattr(each, end) for each in trend.bias] for end in ("value", "low", "high"))
    is_first = trend.kind == "prediction"
    layers = [
        Line(trend.x, mean, "mean" * is_first, low, high, "main"),
        Line(trend.x, [each.value for each in trend.size], "size" * is_first, tone="muted"),
    ]
    x = Axis(kind="date" if isinstance(trend.x[0], str) else "number")
    return Panel(f"By {trend.against}", [*layers, Rule(y=0)], x)

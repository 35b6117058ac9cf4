"""The performance chapter's details for predicted amounts: bias and errors and, for forecasts, their breakdowns."""

from math import inf
from operator import neg
from typing import NamedTuple

from auditor.record.base import Interval, side_of
from auditor.record.record import Record
from auditor.record.rows import MODEL, Measure
from auditor.report.chapter import Chapter
from auditor.report.charts import (
    XY,
    Axis,
    Diagonal,
    Figure,
    Forest,
    ForestPanel,
    ForestRow,
    Heading,
    Histogram,
    Layer,
    Line,
    Panel,
    ReferenceLine,
    Tone,
    curve_line,
    interval_line,
    share_axis,
)
from auditor.report.phrases import level, shortened, subject_label
from auditor.sections.performance.results import ForecastBreakdown, ForecastDesign, ForecastSlice, PerformanceTag
from auditor.wording import capital, counted, paragraph, percent, point

MAX_BASELINES = 4
MAX_SLICES = 8  # of a segment in the figure; the record has them all
FEW_SERIES = 12  # with no more, the table of kinds has room for them all, so the worst get no table of their own
DERIVED_KINDS_NOTE = (
    "Each band of volume holds a third of the series. Demand is intermittent where over 24% of periods had none. "
    "Both are judged from the time before the test."
)
TITLES = {"demand_pattern": "Demand", "volume_band": "Volume"}
READINGS = {1: "worse", 0: "unclear", -1: "better"}  # by the side of 1 on which the ratio of the errors lies


def regression_details(record: Record) -> Chapter:
    return Chapter("", _bias_sentence(record), {"errors": _errors_figure(record)}, {"template": "regression.html"})


def _bias_sentence(record: Record) -> str:
    """Return a sentence on whether the predictions are too high or too low on average."""
    bias = record.measure("mean_error")
    if bias is None or bias.value is None or bias.low is None or bias.high is None:
        return ""
    if not side_of(bias):
        return "On average its predictions are not clearly too high or too low."
    size = point(bias.mapped(neg) if bias.value < 0 else bias)
    return f"On average its predictions are too {'low' if bias.value > 0 else 'high'}, by {size}."


def _errors_figure(record: Record) -> Figure | None:
    panels, captions = [], []
    for curve in record.curves_named("predicted_actual")[:1]:
        layers = (curve_line(curve, "median outcome"), Diagonal("perfect"))
        panels.append(Panel(curve.title, layers, Axis(curve.x_label), Axis(curve.y_label)))
        captions.append("The median outcome at each level of prediction; eight in ten outcomes lie in the shaded band.")
    for curve in record.curves_named("residuals")[:1]:
        bins = (Histogram(curve.x, curve.y), ReferenceLine(x=0, label="no error"))
        panels.append(Panel(curve.title, bins, Axis(curve.x_label), share_axis(curve.y_label, top=None)))
        captions.append("An error above zero is a prediction that was too low.")
    alt = f"Outcomes against predictions, and a histogram of the errors. {_bias_sentence(record)}"
    return Figure(XY(panels, height=140), " ".join(captions), alt) if panels else None


class KindRow(NamedTuple):
    """One kind of series, against the baseline that does best on it."""

    name: str
    ours: Measure | None
    wape: Measure | None
    derived: bool  # whether the audit derived the kind from the series' history
    rival: str | None
    theirs: Measure | None
    reading: str


def forecast_details(record: Record) -> Chapter:
    if (found := record.sections.performance.forecasts) is None:
        return Chapter("", _bias_sentence(record), values={"template": "forecast.html"})
    horizon = next((each for each in found.breakdowns if each.kind == "horizon"), None)
    kinds = [each for each in found.breakdowns if each is not horizon]
    figures = {
        "horizons": _horizons_figure(record, horizon),
        "kinds": _kinds_figure(record, [each for each in kinds if len(each.slices) <= MAX_SLICES]),
        "series": _series_figure(record),
    }
    rows = [_kind_row(record, each, part) for each in kinds if each.kind != "segment" for part in each.slices]
    by_series = record.sections.performance.by_series
    values = {
        "template": "forecast.html",
        "design_note": _design_note(record, found.design),
        "kinds": rows,
        "kinds_note": DERIVED_KINDS_NOTE if any(row.derived for row in rows) else "",
        "slice_codes": record.codes_tagged(PerformanceTag.FORECAST_SLICES),
        "worst_series": by_series.worst if by_series and by_series.compared > FEW_SERIES else None,
    }
    return Chapter("", paragraph(_series_sentence(record), _bias_sentence(record)), figures, values)


def _design_note(record: Record, design: ForecastDesign) -> str:
    """Return the sentences on how the forecasts were made and measured, and what that leaves open."""
    step, (first, last), rows = design.period, design.horizons, record.study.sets["test"].rows
    ahead = f"{counted(design.series, 'series', 'series')}, forecast {f'{first:,} to ' * (first < last)}"
    if design.origins:
        start = f"from {counted(design.origins, 'origin')}. The baselines use only what was known at each origin."
    elif design.rows_without_history == rows:
        start = (
            f"of the first test {step}. No earlier values are given (`data.train`), so there is no naive baseline "
            "and no MASE."
        )
    else:
        start = (
            "of the last value before the test, and the baselines know no later one. If the model did, that flatters "
            "it: name each forecast’s origin under `columns.origin`."
        )
    season = f"A season is {'assumed to be ' * (not record.card.evaluation.season)}{counted(design.season, step)}."
    return paragraph(
        f"{ahead}{counted(last, step)} ahead {start}",
        season if record.card.evaluation.season or design.season > 1 else "No season is assumed.",
        f"MASE leaves out {counted(design.series_unscaled, 'series', 'series')} whose history is missing or constant."
        if 0 < design.series_unscaled < design.series
        else "",
        f"Where a series has no history ({counted(design.rows_without_history, 'row')}), the baselines give the mean "
        "of all series."
        if 0 < design.rows_without_history < rows
        else "",
        "Intervals resample blocks of time, and may be too narrow if errors persist over many blocks."
        if design.resamples_time
        else f"Intervals resample {record.study.unit}, so they hold for the tested {step}s only: in other {step}s, a "
        "shock that all series share could move the results further.",
    )


def _series_sentence(record: Record) -> str:
    if (found := record.sections.performance.by_series) is None:
        return ""
    if found.compared == 1:  # the comparison of the whole has said it
        return ""
    return (
        f"It is closer than {subject_label(record, found.baseline)} in {found.won:,} of {found.compared:,} series, and "
        f"further off in {found.lost:,}."
    )


def _ranked_baselines(record: Record) -> list[str]:
    """Return the names of the baselines to draw, the lowest error first."""
    described = record.sections.performance.baselines
    names = [each.name for each in described.baselines] if described else []
    rows = [record.measure(record.study.headline, subject=name) for name in names]
    ranked = sorted(filter(None, rows), key=_value_or_lowest)
    return [row.subject for row in ranked[:MAX_BASELINES]]


def _value_or_lowest(estimate: Interval) -> float:
    return -inf if estimate.value is None else estimate.value


def _short_label(record: Record, subject: str) -> str:
    return shortened(subject_label(record, subject).removeprefix("the ").removesuffix(" forecast"), 24)


def _tone(record: Record, subject: str) -> Tone:
    """Return the colour of the model or a baseline, which is the same in every panel."""
    subjects = [MODEL, *_ranked_baselines(record)]
    return subjects.index(subject) if subject in subjects else "muted"


def _horizon_line(
    record: Record, horizon: ForecastBreakdown, metric: str | None, subject: str = MODEL, label: str = ""
) -> Line:
    """Return a line of one metric against the horizon."""
    rows = [record.measure(metric, subject=subject, group={horizon.column: part.label}) for part in horizon.slices]
    x = [int(part.label.rpartition(" ")[2]) for part in horizon.slices]
    has_band = subject == MODEL and any(row and row.low is not None for row in rows)
    return interval_line(x, [row or Interval() for row in rows], label, _tone(record, subject), band=has_band)


def _horizons_figure(record: Record, horizon: ForecastBreakdown | None) -> Figure | None:
    found, headline = record.sections.performance.forecasts, record.study.headline
    if not (found and horizon and headline):
        return None
    ahead, name = Axis(f"{capital(found.design.period)}s ahead"), record.label(headline)
    lines = [
        _horizon_line(record, horizon, headline, each, _short_label(record, each))
        for each in (MODEL, *_ranked_baselines(record))
    ]
    bias: list[Layer] = [_horizon_line(record, horizon, "mean_error"), ReferenceLine(y=0)]
    panels = [
        Panel("Error (lower is better)", lines, ahead, Axis(capital(name), limits=(0, None))),
        Panel("Bias", bias, ahead, Axis("Actual minus forecast")),
    ]
    if record.measure("interval_coverage"):
        coverage, width = (_horizon_line(record, horizon, each) for each in ("interval_coverage", "interval_width"))
        panels += [
            Panel("Coverage of stated intervals", [coverage], ahead, Axis("Outcomes inside", "percent", (None, 1))),
            Panel("Width of stated intervals", [width], ahead, Axis("Mean width", limits=(0, None))),
        ]
    band = f" Shaded: {level(record)} intervals." if lines[0].low else ""
    return Figure(
        XY(panels, columns=2, height=115),
        f"Results by how far ahead the forecast looks. A bias above zero is a forecast that was too low.{band}",
        f"Line charts of the {name} of the model and its baselines, and of the model’s bias, at each horizon.",
    )


def _kinds_figure(record: Record, breakdowns: list[ForecastBreakdown]) -> Figure | None:
    baselines, rows = _ranked_baselines(record), list[ForestRow | Heading]()
    flagged = [finding.group for finding in record.findings_tagged(PerformanceTag.FORECAST_SLICES)]
    for breakdown in breakdowns:
        if not any(ratio.low for part in breakdown.slices for ratio in part.ratios):
            continue
        rows.append(Heading(TITLES.get(breakdown.kind) or capital(record.column_label(breakdown.column))))
        for part in breakdown.slices:
            ratios = [next((each for each in part.ratios if each.baseline == name), None) for name in baselines]
            lost = [index for index, ratio in enumerate(ratios) if ratio and side_of(ratio, 1) > 0]
            marked = lost if {breakdown.column: part.label} in flagged else []
            absent = "not estimable" if part.ratios else "withheld"
            rows.append(ForestRow(part.label, ratios, f"{part.series:,}", marked, absent))
    if not (rows and baselines):
        return None
    diamonds = " Diamonds: where the baseline should be kept." if any(flagged) else ""
    return Figure(
        Forest(rows, [ForestPanel(f"Against {_short_label(record, name)}", 1) for name in baselines]),
        f"The model’s error divided by each baseline’s, with {level(record)} intervals and the number of series. Right "
        f"of the dotted line, the baseline is better.{diamonds}",
        "Dot plot of the model’s error relative to each baseline, for each kind of series.",
    )


def _series_figure(record: Record) -> Figure | None:
    panels, captions = [], []
    if (path := record.curves_named("forecast_path")) and len(path[0].x) > 1:
        lines = [
            curve_line(curve, _short_label(record, curve.label), tone=_tone(record, curve.label)) for curve in path
        ]
        panels.append(Panel(path[0].title, lines, Axis(path[0].x_label), Axis(path[0].y_label)))
        captions.append("What happened, beside the forecasts of the model and of the best baseline.")
    found = record.sections.performance.by_series
    if found and found.compared > MAX_SLICES:
        curve, rival = record.curves_named("series_ratios")[0], _short_label(record, found.baseline)
        layers = (Histogram(curve.x, curve.y), ReferenceLine(x=1, label="equal"))
        axes = Axis(f"Model’s error ÷ {rival}", "log"), share_axis(curve.y_label, top=None)
        panels.append(Panel("Series by series", layers, *axes))
        captions.append(f"The model is the closer in {percent(found.won / found.compared)} of the series.")
    alt = f"Forecasts and outcomes over time. {_series_sentence(record)}"
    return Figure(XY(panels, height=130), " ".join(captions), alt) if panels else None


def _kind_row(record: Record, breakdown: ForecastBreakdown, part: ForecastSlice) -> KindRow:
    def measure(metric: str | None, subject: str = MODEL) -> Measure | None:
        return record.measure(metric, subject=subject, group={breakdown.column: part.label})

    best = max(part.ratios, key=_value_or_lowest, default=None)
    title = TITLES.get(breakdown.kind, "") if part.label != "no history" else ""
    return KindRow(
        name=capital(f"{part.label} {title.lower()}") if title else part.label,
        ours=measure(record.study.headline),
        wape=measure("wape"),
        derived=breakdown.kind in TITLES,
        rival=_short_label(record, best.baseline) if best else None,
        theirs=measure(record.study.headline, best.baseline) if best else None,
        reading=READINGS[side_of(best, 1) if best else 0],
    )

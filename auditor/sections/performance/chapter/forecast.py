"""The performance of a forecast: by horizon, by kind of series, and series by series."""

from typing import NamedTuple

from auditor.record.base import Interval, side_of
from auditor.record.record import Record
from auditor.record.rows import MODEL, Measure
from auditor.report.charts import (
    XY,
    Axis,
    Figure,
    Forest,
    ForestPanel,
    ForestRow,
    Heading,
    Histogram,
    Line,
    Panel,
    Rule,
    Tone,
)
from auditor.report.layers import curve_line, interval_line, share_axis
from auditor.report.phrases import level, shortened, subject_label
from auditor.sections.performance.chapter.evidence import Evidence
from auditor.sections.performance.chapter.regression import lean
from auditor.sections.performance.results import Breakdown, Slice
from auditor.wording import capital, counted, paragraph, percent

MOST_BASELINES = 4
MOST_SLICES = 8  # of a segment in the figure; the record has them all
TITLES = {"demand_pattern": "Demand", "volume_band": "Volume"}
READINGS = {1: "worse", 0: "unclear", -1: "better"}  # by the side of 1 on which the ratio of the errors lies


class KindRow(NamedTuple):
    """One kind of series, against the baseline that does best on it."""

    name: str
    ours: Measure | None
    wape: Measure | None
    derived: bool  # whether the audit formed the kind
    rival: str | None
    theirs: Measure | None
    reading: str


def evidence(record: Record) -> Evidence:
    if (found := record.sections.performance.forecasts) is None:
        return Evidence(lean(record))
    horizon = next((each for each in found.breakdowns if each.kind == "horizon"), None)
    kinds = [each for each in found.breakdowns if each is not horizon]
    figures = {
        "horizons": _horizons_figure(record, horizon),
        "kinds": _kinds_figure(record, [each for each in kinds if len(each.slices) <= MOST_SLICES]),
        "series": _series_figure(record),
    }
    rows = [_row(record, each, part) for each in kinds if each.kind != "segment" for part in each.slices]
    return Evidence(paragraph(_by_series(record), lean(record)), figures, {"kinds": rows})


def _by_series(record: Record) -> str:
    if (found := record.sections.performance.by_series) is None:
        return ""
    return (
        f"It is closer than {subject_label(record, found.baseline)} in {found.won:,} of "
        f"{counted(found.compared, 'series', 'series')}, and further off in {found.lost:,}."
    )


def _baselines(record: Record) -> list[str]:
    """The best first."""
    described = record.sections.performance.baselines
    names = [each.name for each in described.baselines] if described else []
    rows = [record.measure(record.study.headline, subject=name) for name in names]
    return [row.subject for row in sorted(filter(None, rows), key=lambda row: row.value or 0)][:MOST_BASELINES]


def _short(record: Record, subject: str) -> str:
    return shortened(subject_label(record, subject).removeprefix("the ").removesuffix(" forecast"), 24)


def _tone(record: Record, subject: str) -> Tone:
    """A subject looks the same in every panel."""
    subjects = [MODEL, *_baselines(record)]
    return subjects.index(subject) if subject in subjects else "muted"


def _along(record: Record, horizon: Breakdown, metric: str | None, subject: str = MODEL, label: str = "") -> Line:
    rows = [record.measure(metric, subject=subject, group={horizon.column: part.label}) for part in horizon.slices]
    x = [int(part.label.rpartition(" ")[2]) for part in horizon.slices]
    has_band = subject == MODEL and any(row and row.low is not None for row in rows)
    return interval_line(x, [row or Interval() for row in rows], label, _tone(record, subject), band=has_band)


def _horizons_figure(record: Record, horizon: Breakdown | None) -> Figure | None:
    found, headline = record.sections.performance.forecasts, record.study.headline
    if not (found and horizon and headline):
        return None
    ahead, name = Axis(f"{capital(found.design.period)}s ahead"), record.label(headline)
    lines = [_along(record, horizon, headline, each, _short(record, each)) for each in (MODEL, *_baselines(record))]
    panels = [
        Panel("Error (lower is better)", lines, ahead, Axis(capital(name), limits=(0, None))),
        Panel("Bias", [_along(record, horizon, "mean_error"), Rule(y=0)], ahead, Axis("Actual minus forecast")),
    ]
    if record.measure("interval_coverage"):
        coverage, width = _along(record, horizon, "interval_coverage"), _along(record, horizon, "interval_width")
        panels += [
            Panel("Coverage of stated intervals", [coverage], ahead, Axis("Outcomes inside", "percent", (None, 1))),
            Panel("Width of stated intervals", [width], ahead, Axis("Mean width", limits=(0, None))),
        ]
    band = f" Shaded: {level(record)} intervals." if lines[0].low else ""
    return Figure(
        XY(panels, columns=2, height=150),
        f"Results by how far ahead the forecast looks. A bias above zero is a forecast that was too low.{band}",
        f"Line charts of the {name} of the model and its baselines, and of the model’s bias, at each horizon.",
    )


def _kinds_figure(record: Record, breakdowns: list[Breakdown]) -> Figure | None:
    baselines, rows = _baselines(record), list[ForestRow | Heading]()
    flagged = [finding.group for finding in record.findings_of("baseline-wins")]
    for breakdown in breakdowns:
        if not any(ratio.low for part in breakdown.slices for ratio in part.ratios):
            continue
        rows.append(Heading(TITLES.get(breakdown.kind) or capital(breakdown.column)))
        for part in breakdown.slices:
            ratios = [next((each for each in part.ratios if each.baseline == name), None) for name in baselines]
            lost = [index for index, ratio in enumerate(ratios) if ratio and side_of(ratio, 1) > 0]
            marked = lost if {breakdown.column: part.label} in flagged else []
            absent = "not estimable" if part.ratios else "withheld"
            rows.append(ForestRow(part.label, ratios, f"{part.series:,}", marked, absent))
    if not (rows and baselines):
        return None
    diamonds = " Diamonds: where it should be kept." if any(flagged) else ""
    return Figure(
        Forest(rows, [ForestPanel(f"Against {_short(record, name)}", 1) for name in baselines]),
        f"The model’s error divided by each baseline’s, with {level(record)} intervals and the number of series. Right "
        f"of the dotted line, the baseline is better.{diamonds}",
        "Dot plot of the model’s error relative to each baseline, for each kind of series.",
    )


def _series_figure(record: Record) -> Figure | None:
    panels, captions = [], []
    if (path := record.curves_named("forecast_path")) and len(path[0].x) > 1:
        lines = [curve_line(curve, _short(record, curve.label), tone=_tone(record, curve.label)) for curve in path]
        panels.append(Panel(path[0].title, lines, Axis(path[0].x_label), Axis(path[0].y_label)))
        captions.append("What happened, beside the forecasts of the model and of the best baseline.")
    found = record.sections.performance.by_series
    if found and found.compared > MOST_SLICES:
        curve, rival = record.curves_named("series_ratios")[0], _short(record, found.baseline)
        layers = (Histogram(curve.x, curve.y), Rule(x=1, label="equal"))
        axes = Axis(f"Model’s error ÷ {rival}", "log"), share_axis(curve.y_label, top=None)
        panels.append(Panel("Series by series", layers, *axes))
        captions.append(f"The model is the closer in {percent(found.won / found.compared)} of the series.")
    if not panels:
        return None
    return Figure(XY(panels, height=150), " ".join(captions), f"Forecasts and outcomes over time. {_by_series(record)}")


def _row(record: Record, breakdown: Breakdown, part: Slice) -> KindRow:
    def measure(metric: str | None, subject: str = MODEL) -> Measure | None:
        return record.measure(metric, subject=subject, group={breakdown.column: part.label})

    best = max(part.ratios, key=lambda ratio: ratio.value or 0, default=None)
    title = TITLES.get(breakdown.kind, "") if part.label != "no history" else ""
    return KindRow(
        name=capital(f"{part.label} {title.lower()}") if title else part.label,
        ours=measure(record.study.headline),
        wape=measure("wape"),
        derived=breakdown.kind in TITLES,
        rival=_short(record, best.baseline) if best else None,
        theirs=measure(record.study.headline, best.baseline) if best else None,
        reading=READINGS[side_of(best, 1) if best else 0],
    )

"""The performance of a forecast: by horizon, by kind of series, and series by series."""

from typing import Any

from auditor.record.record import Record
from auditor.record.rows import MODEL, Measure
from auditor.record.sections.performance import Breakdown, ErrorRatio, Slice
from auditor.report.chapters.performance.evidence import Evidence, line_of
from auditor.report.chapters.performance.regression import lean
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
from auditor.report.phrases import level, shortened, subject_label
from auditor.wording import capital, counted, percent

MOST_BASELINES = 4
MOST_SLICES = 8  # of a segment in the figure; the record has them all
TITLES = {"demand_pattern": "Demand", "volume_band": "Volume"}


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
    return Evidence(f"{_by_series(record)} {lean(record)}".strip(), figures, {"kinds": rows})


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
    rows = (
        [record.measure(record.study.headline, subject=each.name) for each in described.baselines] if described else []
    )
    return [row.subject for row in sorted(filter(None, rows), key=lambda row: row.value or 0)][:MOST_BASELINES]


def _short(record: Record, subject: str) -> str:
    return shortened(subject_label(record, subject).removeprefix("the ").removesuffix(" forecast"), 24)


def _tone(record: Record, subject: str) -> Tone:
    """A subject looks the same in every panel."""
    subjects = [MODEL, *_baselines(record)]
    return subjects.index(subject) if subject in subjects else "muted"


def _along(record: Record, horizon: Breakdown, metric: str | None, subject: str = MODEL, label: str = "") -> Line:
    rows = [record.measure(metric, subject=subject, group={horizon.column: part.label}) for part in horizon.slices]
    y, low, high = ([getattr(row, end, None) for row in rows] for end in ("value", "low", "high"))
    x = [int(part.label.rpartition(" ")[2]) for part in horizon.slices]
    has_band = subject == MODEL and any(low)
    return Line(x, y, label, low if has_band else None, high if has_band else None, _tone(record, subject))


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
        inside = Axis("Outcomes inside", "percent", (None, 1))
        panels.append(
            Panel("Coverage of stated intervals", [_along(record, horizon, "interval_coverage")], ahead, inside)
        )
        width = Axis("Mean width", limits=(0, None))
        panels.append(Panel("Width of stated intervals", [_along(record, horizon, "interval_width")], ahead, width))
    band = f" Shaded: {level(record)} intervals." * bool(lines[0].low)
    return Figure(
        XY(panels, columns=2, height=150),
        f"Results by how far ahead the forecast looks. A bias above zero is a forecast that was too low.{band}",
        f"Line charts of the {name} of the model and its baselines, and of the model’s bias, at each horizon.",
    )


def _kinds_figure(record: Record, breakdowns: list[Breakdown]) -> Figure | None:
    baselines, rows = _baselines(record), list[ForestRow | Heading]()
    flagged = [finding.group for finding in record.findings if finding.code == "baseline-wins"]
    for breakdown in breakdowns:
        if not any(ratio.low for part in breakdown.slices for ratio in part.ratios):
            continue
        rows.append(Heading(TITLES.get(breakdown.kind) or capital(breakdown.column)))
        for part in breakdown.slices:
            ratios = [next((each for each in part.ratios if each.baseline == name), None) for name in baselines]
            lost = [index for index, ratio in enumerate(ratios) if ratio and (ratio.low or 0) > 1]
            marked = lost if {breakdown.column: part.label} in flagged else []
            absent = "not estimable" if part.ratios else "withheld"
            rows.append(ForestRow(part.label, ratios, f"{part.series:,}", marked, absent))
    if not (rows and baselines):
        return None
    return Figure(
        Forest(rows, [ForestPanel(f"Against {_short(record, name)}", 1) for name in baselines]),
        f"The model’s error divided by each baseline’s, with {level(record)} intervals and the number of series. Right "
        "of the dotted line, the baseline is better." + " Diamonds: where it should be kept." * any(flagged),
        "Dot plot of the model’s error relative to each baseline, for each kind of series.",
    )


def _series_figure(record: Record) -> Figure | None:
    panels, captions = [], []
    if (path := record.curves_named("forecast_path")) and len(path[0].x) > 1:
        lines = [line_of(curve, _short(record, curve.label), tone=_tone(record, curve.label)) for curve in path]
        panels.append(Panel(path[0].title, lines, Axis(path[0].x_label), Axis(path[0].y_label)))
        captions.append("What happened, beside the forecasts of the model and of the best baseline.")
    found = record.sections.performance.by_series
    if found and found.compared > MOST_SLICES:
        curve, rival = record.curves_named("series_ratios")[0], _short(record, found.baseline)
        layers = (Histogram(curve.x, curve.y), Rule(x=1, label="equal"))
        axes = Axis(f"Model’s error ÷ {rival}", "log"), Axis(curve.y_label, "percent", (0, None))
        panels.append(Panel("Series by series", layers, *axes))
        captions.append(f"The model is the closer in {percent(found.won / found.compared)} of the series.")
    if not panels:
        return None
    return Figure(XY(panels, height=150), " ".join(captions), f"Forecasts and outcomes over time. {_by_series(record)}")


def _row(record: Record, breakdown: Breakdown, part: Slice) -> dict[str, Any]:
    def measure(metric: str | None, subject: str = MODEL) -> Measure | None:
        return record.measure(metric, subject=subject, group={breakdown.column: part.label})

    best: ErrorRatio | None = max(part.ratios, key=lambda ratio: ratio.value or 0, default=None)
    reading = "unclear"
    if best and best.low is not None and best.high is not None:
        reading = "worse" if best.low > 1 else "better" if best.high < 1 else reading
    title = TITLES.get(breakdown.kind, "") if part.label != "no history" else ""
    return {
        "name": capital(f"{part.label} {title.lower()}") if title else part.label,
        "ours": measure(record.study.headline),
        "wape": measure("wape"),
        "derived": breakdown.kind in TITLES,
        "rival": best and _short(record, best.baseline),
        "theirs": best and measure(record.study.headline, best.baseline),
        "reading": reading,
    }

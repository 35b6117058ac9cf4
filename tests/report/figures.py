"""A figure of each kind, with awkward labels and gaps."""

import numpy as np

from auditor.record.base import Interval
from auditor.report import charts as c

LONG = "number_of_previous_emergency_admissions_in_the_twelve_months_before_this_one_2025"
ODD = ["$10k-$20k", "<18", "女性", "عربي", "<b>Zürich</b>"]
X = np.linspace(0, 1, 60)


def interval(value, half=0.05):
    return Interval(value=value, low=value - half, high=value + half)


ROC = c.Panel(
    "ROC curve",
    [
        c.Line(X, X**0.3, "Model", X**0.35, X**0.25),
        c.Line(X, X**0.55, "Current rule"),
        c.Diagonal("chance"),
        c.Mark(0.2, 0.2**0.3, "threshold 0.2"),
    ],
    c.Axis("False-positive rate", "percent", (0, 1)),
    c.Axis("Recall", "percent", (0, 1)),
    counts=c.Histogram(np.linspace(0, 1, 11), range(10, 0, -1), "cases"),
)
MONTHS = [f"2026-{month:02}-01" for month in range(1, 10)]
TREND = c.Panel(
    LONG,
    [
        c.Points(MONTHS, [5, 6, None, 5, 7, 6, 3, 2, 2], "عربي", [4] * 9, [8] * 9, joined=True),
        c.ReferenceLine(y=4.5, label="limit"),
    ],
    c.Axis("Month", "date"),
    c.Axis(LONG),
)
SPREAD = c.Panel(
    "Scores",
    [
        c.Histogram([0, 1, 2, 3, 4], [5, 3, 1, 0.5], "女性"),
        c.Histogram([0.5, 1.5, 2.5, 3.5], [1, 2, 4, 3], "<18"),
        c.ReferenceLine(x=2.2, label="threshold in use"),
    ],
)
LOG = c.Panel("Log", [c.Line([10, 100, 1000, 1e4], [1e5, 3e5, 2e6, 9e6])], c.Axis("Rows", "log"))
LEVELS = c.Panel("Levels", [c.Points(["home", "another hospital", "<18"], [0.1, 0.3, 0.2])], c.Axis("", "category"))
ROWS = [c.Heading("Area")] + [
    c.ForestRow(name, [interval(0.5 + 0.03 * n), interval(0.2) if n != 2 else None], "4,212 / 531", [0] * (n == 4))
    for n, name in enumerate([*ODD, LONG])
]
CLASSES = [f"class number {n}" for n in range(14)] + [LONG]
COUNTS = np.eye(15, dtype=int) * 1200 + np.arange(15) * 20
CHARTS = {
    "pair": c.XY([ROC, TREND]),
    "three": c.XY([SPREAD, LOG, LEVELS]),
    "empty": c.XY([c.Panel("Nothing", [c.Line([None], [None], "gone"), c.Histogram([], [])])], height=70),
    "forest": c.Forest(ROWS, [c.ForestPanel("Recall", 0.55), c.ForestPanel("False-positive rate", 0.21)]),
    "spans": c.Spans(
        [c.Span("Training", "2024-01-01", "2025-12-31", "24,000"), c.Span("Test", "2025-11-01", "2026-06-30")]
    ),
    "heatmap": c.Heatmap(CLASSES, CLASSES, COUNTS, [[f"{n:,}" for n in row] for row in COUNTS], "Actual", "Predicted"),
}

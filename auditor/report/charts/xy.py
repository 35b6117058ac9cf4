"""Draws panels that have an x and a y axis, and places each label beside what it names."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from auditor.report.charts import XY, Diagonal, Histogram, Layer, Line, Mark, Panel, Points, ReferenceLine, Value
from auditor.report.charts.canvas import (
    AXIS,
    GREY,
    LEADING,
    REFERENCE,
    WIDTH,
    Canvas,
    Pen,
    finite_runs,
    pen_of,
    pens_of,
    width_of,
    wrapped,
)
from auditor.report.charts.scale import AxisScale

Series = Line | Points | Histogram
HEIGHTS = {1: 150, 2: 160, 3: 135}  # by the number of panels in a row
SMALLEST_HEIGHT = 110
MOST_IN_A_ROW = 4
MOST_DIRECT_LABELS = 6
LABEL_WIDTHS = (0.6, 0.36)  # as shares of the plot's width
NARROWEST_LABEL = 48
AXIS_HEIGHT = 25
COUNTS_HEIGHT = 22
BAND_OPACITY = 0.15


def draw_xy(chart: XY) -> list[tuple[Canvas, str]]:
    """Return a canvas and a title for each panel. They are separate so that a narrow screen can stack them."""
    count = len(chart.panels)
    columns = chart.columns or (max(count, 1) if count <= MOST_IN_A_ROW else 3)
    width, height = WIDTH / columns, chart.height or HEIGHTS.get(columns, SMALLEST_HEIGHT)
    titles = [wrapped(panel.title, width - 8, bold=True) for panel in chart.panels]
    top = 7 + LEADING * max(map(len, titles), default=0)
    return [
        (_draw_panel(panel, title, Canvas(width, height), top), panel.title)
        for panel, title in zip(chart.panels, titles, strict=True)
    ]


def _draw_panel(panel: Panel, title: list[str], canvas: Canvas, top: float) -> Canvas:
    bottom = canvas.height - AXIS_HEIGHT
    y = AxisScale(panel.y, _values(panel.layers, "y"), bottom, top)
    y_title = wrapped(panel.y.label, canvas.height - top)
    left = LEADING * len(y_title) + 8 + max((width_of(text) for _, text in y.ticks), default=0)
    x = AxisScale(panel.x, _values([*panel.layers, *filter(None, [panel.counts])], "x"), left, canvas.width - 12)
    indent = min(left, canvas.width - 6 - max((width_of(line, True) for line in title), default=0))
    canvas.lines_of_text(indent, top - 6 - LEADING * len(title) / 2, title, bold=True)
    _draw_y_axis(canvas, y, y_title, left)
    plot = PlotArea(canvas, x, y)
    if panel.counts:
        plot.counts(panel.counts)
    canvas.height = x.draw_horizontal(canvas, bottom + (COUNTS_HEIGHT if panel.counts else 0))
    pens = _pens(panel.layers)
    traces = [plot.layer(layer, pen) for layer, pen in zip(panel.layers, pens, strict=True)]
    _label_layers(plot, panel, pens, traces)
    canvas.height += 3
    return canvas


def _pens(layers: Sequence[Layer]) -> list[Pen]:
    series = iter(pens_of(layer.tone for layer in layers if isinstance(layer, Series)))
    return [
        next(series) if isinstance(layer, Series) else pen_of(layer.tone) if isinstance(layer, Mark) else REFERENCE
        for layer in layers
    ]


def _values(layers: Iterable[Layer], axis: str) -> Iterator[Value]:
    """Yield the values that the "x" or the "y" axis must span."""
    for layer in layers:
        if isinstance(layer, ReferenceLine | Mark):
            yield getattr(layer, axis)
        elif isinstance(layer, Histogram):
            yield from [0, *layer.y] if axis == "y" else layer.x
        elif not isinstance(layer, Diagonal):
            for values in [layer.y, layer.low, layer.high] if axis == "y" else [layer.x]:
                yield from () if values is None else values


def _draw_y_axis(canvas: Canvas, y: AxisScale, title: list[str], left: float) -> None:
    canvas.line([(left, y.start), (left, y.end)], AXIS)
    for place, text in y.ticks:
        canvas.line([(left - 2.5, place), (left, place)], AXIS)
        canvas.text(left - 4.5, place, text, GREY, "right")
    middle = max((y.start + y.end) / 2, max(map(width_of, title), default=0) / 2 + y.end - 4)
    for row, line in enumerate(title):
        canvas.text(LEADING * (row + 0.5), middle, line, GREY, "centre", upright=True)


@dataclass
class PlotArea:
    """A panel's plotting area. Drawing a layer returns the points that labels must avoid."""

    canvas: Canvas
    x: AxisScale
    y: AxisScale

    def layer(self, layer: Layer, pen: Pen) -> np.ndarray:
        match layer:
            case Line():
                return self._line(layer, pen)
            case Points():
                return self._points(layer, pen)
            case Histogram():
                outline = self._outline(layer, self.y.clipped(self.y(layer.y)), self.y.clipped(self.y([0]))[0])
                self.canvas.area(outline, pen.colour, BAND_OPACITY)
                return self._stroke(outline[1:-1], pen._replace(width=1))
            case Mark():
                return self._dots(np.array([[self.x.at(layer.x), self.y.at(layer.y)]]), pen, 3)
            case ReferenceLine() if layer.x is not None:
                return self._stroke(np.array([(self.x.at(layer.x), end) for end in (self.y.start, self.y.end)]), pen)
            case ReferenceLine():
                return self._stroke(np.array([(end, self.y.at(layer.y)) for end in (self.x.start, self.x.end)]), pen)
        ends = np.array([max(self.x.low, self.y.low), min(self.x.high, self.y.high)])
        ends = 10**ends if self.x.axis.kind == "log" else ends
        return self._stroke(np.column_stack([self.x(ends), self.y(ends)]), pen)

    def counts(self, counts: Histogram) -> None:
        floor, heights = self.y.start + COUNTS_HEIGHT, np.nan_to_num(np.array(counts.y, float))
        tops = floor - (COUNTS_HEIGHT - 5) * heights / (heights.max(initial=0) or 1)
        self.canvas.area(self._outline(counts, tops, floor), GREY, 0.45)
        self.canvas.line([(self.x.start, self.y.start), (self.x.end, self.y.start)], AXIS)
        label = wrapped(counts.label, self.x.start - 3, most=1)
        self.canvas.lines_of_text(self.x.start - 3, floor - 7, label, GREY, "right")

    def _outline(self, bins: Histogram, tops: np.ndarray, floor: float) -> np.ndarray:
        """Return the vertices of a histogram's step outline."""
        edges = self.x(bins.x)
        if len(edges) == len(tops):
            half = np.diff(edges) / 2 if len(edges) > 1 else np.array([6.0])
            edges = np.concatenate([edges[:1] - half[0], edges[:-1] + half, edges[-1:] + half[-1]])
        heights = np.concatenate([[floor], np.repeat(np.nan_to_num(tops, nan=floor), 2), [floor]])
        outline = np.column_stack([np.repeat(self.x.clipped(edges), 2), heights[: 2 * len(edges)]])
        return outline[~np.isnan(outline).any(axis=1)]

    def _line(self, line: Line, pen: Pen) -> np.ndarray:
        xs = self.x(line.x)
        if line.low is not None and line.high is not None:
            ends = [self.y.clipped(self.y(line.low)), self.y.clipped(self.y(line.high))]
            for run in finite_runs(np.column_stack([self.x.clipped(xs), *ends])):
                self.canvas.area(np.vstack([run[:, [0, 1]], run[::-1, [0, 2]]]), pen.colour, BAND_OPACITY)
        points = np.column_stack([xs, self.y(line.y)])
        alone = [self._dots(run, pen, 1.6) for run in finite_runs(points) if len(run) == 1]
        return np.vstack([self._stroke(points, pen), *alone])

    def _points(self, points: Points, pen: Pen) -> np.ndarray:
        places = np.column_stack([self.x(points.x), self.y(points.y)])
        covered = [self._dots(places, pen, 2.1 if len(places) < 30 else 1.4)]
        if points.joined:
            covered.append(self._stroke(places, pen._replace(width=1)))
        if points.low is not None and points.high is not None:
            ends = [self.y.clipped(self.y(points.low)), self.y.clipped(self.y(points.high)), places[:, 0] * np.nan]
            bars = np.column_stack([np.repeat(places[:, 0], 3), np.column_stack(ends).ravel()])
            covered.append(self._stroke(bars, pen._replace(dash=(), width=0.8)))
        return np.vstack(covered)

    def _inside(self, points: np.ndarray) -> np.ndarray:
        return self.x.shows(points[:, 0]) & self.y.shows(points[:, 1])

    def _dots(self, points: np.ndarray, pen: Pen, radius: float) -> np.ndarray:
        points = points[self._inside(points)]
        for x, y in points:
            self.canvas.marker(x, y, pen, radius)
        return (points[:, None] + radius * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])).reshape(-1, 2)

    def _stroke(self, points: np.ndarray, pen: Pen) -> np.ndarray:
        """Draw a line, clipped to the frame."""
        covered = [np.empty((0, 2))]
        for run in finite_runs(points):
            if not self._inside(run).all():  # cut it at the frame
                run = sample_line(run, 0.5)
                run[~self._inside(run)] = np.nan
            self.canvas.line(run, pen)
            covered.append(sample_line(run))
        return np.vstack(covered)


def _label_layers(plot: PlotArea, panel: Panel, pens: list[Pen], traces: list[np.ndarray]) -> None:
    """Label each layer directly. Those without a clear position go into a legend beneath."""
    layers, canvas = panel.layers, plot.canvas
    placer = LabelPlacer((plot.x.start + 2, plot.y.end - 4, canvas.width - 2, plot.y.start - 1.5), traces)
    series = [place for place, layer in enumerate(layers) if isinstance(layer, Series)]
    references = [place for place, layer in enumerate(layers) if isinstance(layer, ReferenceLine | Diagonal)]
    named = [place for place, layer in enumerate(layers) if layer.label and len(traces[place])]
    crowded = len(set(series) & set(named)) > MOST_DIRECT_LABELS
    unplaced = []
    for place in sorted(named, key=lambda place: (not isinstance(layers[place], Mark), place not in series)):
        layer, pen = layers[place], pens[place]
        rivals = [other for other in series if place in series and pens[other].colour != pen.colour]
        between = references if place in series else []  # a label beyond a reference would seem to name that
        strategies = [partial(placer.beside, rivals=rivals + between)]
        if not isinstance(layer, Histogram):  # a line into overlapping areas could mean either
            strategies.append(partial(placer.apart, rivals=rivals))
        for find, share in () if crowded and place in series else product(strategies, LABEL_WIDTHS):
            lines = wrapped(layer.label, max(share * (plot.x.end - plot.x.start), NARROWEST_LABEL))
            if spot := find(place, max(map(width_of, lines), default=0), LEADING * len(lines) - 1):
                canvas.lines_of_text(spot.x, spot.y, lines, pen.colour, "centre")
                if spot.leader is not None:
                    canvas.line(spot.leader, Pen(pen.colour, width=0.4))
                break
        else:
            unplaced.append((layer.label, pen, isinstance(layer, Points | Mark)))
    canvas.legend(min(plot.x.start, canvas.width / 8), unplaced)


Box = tuple[float, float, float, float]  # left, top, right, bottom
SPACING = 2.5  # between the sample points of a line
CLEARANCE = 1.8  # more than half the spacing, so that no line slips between them
ENOUGH_CLEARANCE = 8  # clearance beyond this does not improve a position
ANCHORS = 28
GAPS = (2.5, 6.0, 10.0)
LEADER_GAPS = (12.0, 20.0, 32.0)
SIDES = np.array([(1, 0), (1, -1), (0, -1), (-1, -1), (1, 1), (0, 1), (-1, 1), (-1, 0)])


def sample_line(points: np.ndarray, spacing: float = SPACING) -> np.ndarray:
    """Return evenly spaced points along a line that may have gaps."""
    pieces = [np.empty((0, 2))]
    for run in finite_runs(points):
        along = np.append(0, np.hypot(*np.diff(run, axis=0).T).cumsum())
        steps = np.linspace(0, along[-1], int(min(along[-1] / spacing, 4000)) + 2)
        pieces.append(np.column_stack([np.interp(steps, along, values) for values in run.T]))
    return np.vstack(pieces)


def _distances(boxes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the Chebyshev distance from each box to its nearest point; negative if a point is inside."""
    left, top, right, bottom = boxes.T[:, :, None].astype(np.float32)
    x, y = points.T.astype(np.float32)
    return np.maximum(np.maximum(left - x, x - right), np.maximum(top - y, y - bottom)).min(axis=1, initial=np.inf)


class LabelPosition(NamedTuple):
    x: float  # of the label's centre
    y: float
    leader: np.ndarray | None = None  # the ends of a line from the label to what it names


class LabelPlacer:
    """Places labels greedily within `frame`. `traces` holds the points that each layer covers."""

    def __init__(self, frame: Box, traces: list[np.ndarray]) -> None:
        self._frame, self._traces = frame, traces
        self._taken: list[np.ndarray] = []
        self._leaders = np.empty((0, 2))

    def beside(self, layer: int, width: float, height: float, rivals: list[int]) -> LabelPosition | None:
        """Return a position that is nearer to its layer than to any of `rivals`, if there is one."""
        boxes, _, distances = self._candidates(layer, width, height, GAPS)
        fits = distances[rivals].min(axis=0, initial=np.inf) > distances[layer] + 1
        if not fits.any():
            return None
        room = np.delete(distances, layer, axis=0).min(axis=0, initial=ENOUGH_CLEARANCE)
        score = room - distances[layer] + 0.004 * boxes[:, 0] - 0.02 * boxes[:, 1]  # among equals, the upper right
        return self._take(boxes[np.argmax(np.where(fits, score, -np.inf))])

    def apart(self, layer: int, width: float, height: float, rivals: list[int]) -> LabelPosition | None:
        """Return a more distant position, with a leader line to a point that no rival passes through."""
        boxes, anchors, distances = self._candidates(layer, width, height, LEADER_GAPS)
        starts = np.clip(anchors, boxes[:, :2] - 1, boxes[:, 2:] + 1)
        others = np.vstack([np.empty((0, 2)), *(self._traces[rival] for rival in rivals)])
        isolation = _distances(np.hstack([anchors, anchors]), others)
        score = (
            np.minimum(isolation, ENOUGH_CLEARANCE)
            + distances.min(axis=0).clip(max=4)
            - 0.5 * np.hypot(*(starts - anchors).T)
        )
        for best in sorted(np.flatnonzero(isolation > SPACING), key=lambda place: -score[place]):
            leader = np.array([starts[best], anchors[best]])
            if (_distances(np.reshape(self._taken, (-1, 4)), sample_line(leader)) > CLEARANCE).all():
                self._leaders = np.vstack([self._leaders, sample_line(leader)])
                return self._take(boxes[best])._replace(leader=leader)
        return None

    def _take(self, box: np.ndarray) -> LabelPosition:
        self._taken.append(box)
        return LabelPosition((box[0] + box[2]) / 2, (box[1] + box[3]) / 2)

    def _candidates(self, layer: int, width: float, height: float, gaps: tuple[float, ...]) -> tuple[np.ndarray, ...]:
        """Return the free boxes around a layer, their anchor points, and their distances to each layer."""
        own, half = self._traces[layer], np.array([width, height]) / 2
        offsets = np.vstack([SIDES * (half + gap) for gap in gaps])
        anchors = own[np.unique(np.linspace(0, len(own) - 1, ANCHORS).astype(int))]
        centres, anchors = (anchors[:, None] + offsets).reshape(-1, 2), anchors.repeat(len(offsets), axis=0)
        boxes = np.hstack([centres - half, centres + half])
        free = (boxes[:, :2] >= self._frame[:2]).all(axis=1) & (boxes[:, 2:] <= self._frame[2:]).all(axis=1)
        for taken in self._taken:
            free &= (boxes[:, :2] > taken[2:] + 2).any(axis=1) | (boxes[:, 2:] < taken[:2] - 2).any(axis=1)
        boxes, anchors = boxes[free], anchors[free]
        distances = np.array([_distances(boxes, trace) for trace in self._traces])
        clear = np.minimum(distances.min(axis=0), _distances(boxes, self._leaders)) >= CLEARANCE
        return boxes[clear], anchors[clear], distances[:, clear]

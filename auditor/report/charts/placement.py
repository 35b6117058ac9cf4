"""Finds a place for each label: beside what it names, clear of every line and of the other labels."""

from typing import NamedTuple

import numpy as np

from auditor.report.charts.canvas import runs

Box = tuple[float, float, float, float]  # left, top, right, bottom
SPACING = 2.5  # between the points that stand for a line
CLEARANCE = 1.8  # more than half the spacing, so that no line slips between them
AMPLE = 8  # a label gains nothing by being further than this from other lines
ANCHORS = 28
GAPS = (2.5, 6.0, 10.0)
LEADER_GAPS = (12.0, 20.0, 32.0)
SIDES = np.array([(1, 0), (1, -1), (0, -1), (-1, -1), (1, 1), (0, 1), (-1, 1), (-1, 0)])


def traced(points: np.ndarray, spacing: float = SPACING) -> np.ndarray:
    """Evenly spaced points along a line that may have gaps."""
    pieces = [np.empty((0, 2))]
    for run in runs(points):
        along = np.append(0, np.hypot(*np.diff(run, axis=0).T).cumsum())
        steps = np.linspace(0, along[-1], int(min(along[-1] / spacing, 4000)) + 2)
        pieces.append(np.column_stack([np.interp(steps, along, values) for values in run.T]))
    return np.vstack(pieces)


def _distances(boxes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """From each box to the nearest point; negative where one is inside."""
    left, top, right, bottom = boxes.T[:, :, None].astype(np.float32)
    x, y = points.T.astype(np.float32)
    return np.maximum(np.maximum(left - x, x - right), np.maximum(top - y, y - bottom)).min(axis=1, initial=np.inf)


class Spot(NamedTuple):
    x: float  # of the label's centre
    y: float
    leader: np.ndarray | None = None  # the ends of a line from the label to what it names


class Placer:
    def __init__(self, frame: Box, traces: list[np.ndarray]) -> None:
        """`traces` holds the points that each layer covers."""
        self._frame, self._traces = frame, traces
        self._taken: list[np.ndarray] = []
        self._leaders = np.empty((0, 2))

    def beside(self, layer: int, width: float, height: float, rivals: list[int]) -> Spot | None:
        """A place that is nearer to its layer than to any of `rivals`, if there is one."""
        boxes, _, away = self._candidates(layer, width, height, GAPS)
        fits = away[rivals].min(axis=0, initial=np.inf) > away[layer] + 1
        if not fits.any():
            return None
        room = np.delete(away, layer, axis=0).min(axis=0, initial=AMPLE)
        merit = room - away[layer] + 0.004 * boxes[:, 0] - 0.02 * boxes[:, 1]  # among equals, the upper right
        return self._take(boxes[np.argmax(np.where(fits, merit, -np.inf))])

    def apart(self, layer: int, width: float, height: float, rivals: list[int]) -> Spot | None:
        """A place further off, with a short line to a point where no rival runs."""
        boxes, anchors, away = self._candidates(layer, width, height, LEADER_GAPS)
        starts = np.clip(anchors, boxes[:, :2] - 1, boxes[:, 2:] + 1)
        others = np.vstack([np.empty((0, 2)), *(self._traces[rival] for rival in rivals)])
        alone = _distances(np.hstack([anchors, anchors]), others)
        merit = np.minimum(alone, AMPLE) + away.min(axis=0).clip(max=4) - 0.5 * np.hypot(*(starts - anchors).T)
        for best in sorted(np.flatnonzero(alone > SPACING), key=lambda place: -merit[place]):
            leader = np.array([starts[best], anchors[best]])
            if (_distances(np.reshape(self._taken, (-1, 4)), traced(leader)) > CLEARANCE).all():
                self._leaders = np.vstack([self._leaders, traced(leader)])
                return self._take(boxes[best])._replace(leader=leader)
        return None

    def _take(self, box: np.ndarray) -> Spot:
        self._taken.append(box)
        return Spot((box[0] + box[2]) / 2, (box[1] + box[3]) / 2)

    def _candidates(self, layer: int, width: float, height: float, gaps: tuple[float, ...]) -> tuple[np.ndarray, ...]:
        """The free boxes around a layer, the point of it that each was tried for, and their distances to each layer."""
        own, half = self._traces[layer], np.array([width, height]) / 2
        offsets = np.vstack([SIDES * (half + gap) for gap in gaps])
        anchors = own[np.unique(np.linspace(0, len(own) - 1, ANCHORS).astype(int))]
        centres, anchors = (anchors[:, None] + offsets).reshape(-1, 2), anchors.repeat(len(offsets), axis=0)
        boxes = np.hstack([centres - half, centres + half])
        free = (boxes[:, :2] >= self._frame[:2]).all(axis=1) & (boxes[:, 2:] <= self._frame[2:]).all(axis=1)
        for taken in self._taken:
            free &= (boxes[:, :2] > taken[2:] + 2).any(axis=1) | (boxes[:, 2:] < taken[:2] - 2).any(axis=1)
        boxes, anchors = boxes[free], anchors[free]
        away = np.array([_distances(boxes, trace) for trace in self._traces])
        clear = np.minimum(away.min(axis=0), _distances(boxes, self._leaders)) >= CLEARANCE
        return boxes[clear], anchors[clear], away[:, clear]

"""Positions direct labels: next to their layer, and clear of all lines and other labels."""

from typing import NamedTuple

import numpy as np

from auditor.report.charts.canvas import finite_runs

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

"""Finds a place for each label: beside what it names, clear of every line and of the other labels."""

from dataclasses import dataclass

import numpy as np

from auditor.report.charts.canvas import runs

Box = tuple[float, float, float, float]  # left, top, right, bottom
SPACING = 2.5  # between the points that stand for a line
CLEARANCE = 1.8  # more than half the spacing, so that no line slips between them
AMPLE = 8  # a label gains nothing by being further than this from other lines
ANCHORS = 28
GAPS = (2.5, 6.0, 10.0)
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


@dataclass
class Placer:
    frame: Box
    traces: list[np.ndarray]  # the points that each layer covers

    def __post_init__(self) -> None:
        self._taken: list[np.ndarray] = []

    def place(self, layer: int, width: float, height: float, rivals: list[int]) -> tuple[float, float] | None:
        """The centre of a label that is nearer to its layer than to any of `rivals`, if there is such a place."""
        own = self.traces[layer]
        if not len(own):
            return None
        anchors = own[np.unique(np.linspace(0, len(own) - 1, ANCHORS).astype(int))]
        half = np.array([width, height]) / 2
        centres = (anchors[:, None] + np.vstack([SIDES * (half + gap) for gap in GAPS])).reshape(-1, 2)
        boxes = np.hstack([centres - half, centres + half])
        free = (boxes[:, :2] >= self.frame[:2]).all(axis=1) & (boxes[:, 2:] <= self.frame[2:]).all(axis=1)
        for taken in self._taken:
            free &= (boxes[:, :2] > taken[2:] + 2).any(axis=1) | (boxes[:, 2:] < taken[:2] - 2).any(axis=1)
        boxes = boxes[free]
        away = np.array([_distances(boxes, trace) for trace in self.traces])
        fits = (away.min(axis=0) >= CLEARANCE) & (away[rivals].min(axis=0, initial=np.inf) > away[layer] + 1)
        if not fits.any():
            return None
        room = np.delete(away, layer, axis=0).min(axis=0, initial=AMPLE)
        merit = room - away[layer] + 0.004 * boxes[:, 0] - 0.02 * boxes[:, 1]  # among equals, the upper right
        best = boxes[np.argmax(np.where(fits, merit, -np.inf))]
        self._taken.append(best)
        return best[0] + half[0], best[1] + half[1]

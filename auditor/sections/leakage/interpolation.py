"""Finds rows that SMOTE made, by the arithmetic of interpolation, where the nearest neighbours do not show them.

A made row falls between the steps in which a column is recorded, and lies exactly on the line through two rows of its
class. Either trace counts only if one class has it and another has not, and only beside a second sign: classes of about
equal size, or the same trace in another column.
"""

import numpy as np

from auditor.sections.leakage import thresholds
from auditor.sections.leakage.near_copies import Neighbourhoods
from auditor.stats.rounding import Precision
from auditor.study.study import Study

GRID_ROWS = 2000  # of the earlier set, from which a column's steps are read
GRID_TOLERANCE = 1e-3  # of a step
ANGLE_TOLERANCE = 1e-11  # in radians; leaves room for 15 written digits
RECORDED = Precision(4)  # a value with no more decimals was written down, and not interpolated
PILOT_ROWS = 50  # of each class


def find_interpolated(study: Study, found: Neighbourhoods, role: str, against: str) -> np.ndarray:
    """Return a mask of the later rows that were interpolated."""
    none = np.zeros(len(found.later), bool)
    if not study.traits.has_classes:
        return none
    classes, known_classes = (rows.outcomes.actual.astype(np.intp) for rows in (found.later, found.earlier))
    sizes = sum(
        np.bincount(each, minlength=len(study.task.classes)) * len(study.sets[name]) / len(each)
        for each, name in ((classes, role), (known_classes, against))
    )
    sizes = np.asarray(sizes)
    is_large = sizes * thresholds.MAX_BALANCED_RATIO >= sizes.max()  # oversampling leaves one of these as it was
    large_classes = np.flatnonzero(is_large).tolist()
    is_balanced = len(large_classes) > 1
    later, earlier = (each.numbers for each in found.points)
    some = np.argsort(found.earlier.key)[:GRID_ROWS]
    traces = []
    for own, known in zip(later.T, earlier[some].T, strict=True):
        masks = (_off_grid(own, classes, known, known_classes[some], each) for each in large_classes)
        if (mask := next((each for each in masks if each.any() and _gathers(each, classes)), None)) is not None:
            traces.append(mask)
    if len(traces) + is_balanced > 1:
        return np.any(traces, axis=0)
    if not is_balanced or len(found.interpolable) < 2:
        return none
    finest = sorted(found.interpolable, key=lambda index: -len(np.unique(earlier[some, index])))[:2]
    later, earlier = later[:, finest], earlier[:, finest]
    is_unrounded = np.count_nonzero(~RECORDED.holds(later), axis=1) > 0
    ends = {each: _distinct_points(earlier[known_classes == each]) for each in np.unique(classes)}

    def on_lines(points: np.ndarray, limit: int | None) -> np.ndarray:
        mask, order = none.copy(), np.argsort(found.later.key)
        for each, others in ends.items():
            chosen = order[(classes == each)[order] & is_unrounded[order]][:limit]
            mask[chosen] = _on_a_line(points[chosen], others)
        return mask

    pilot = on_lines(later, PILOT_ROWS).sum()
    if pilot < thresholds.MIN_NEAR_COPIES:
        return none
    # Rounded values line up by chance, and still do once each is moved to the next value of its column.
    values = np.unique(earlier[:, 0])
    moved = np.c_[values[np.searchsorted(values, later[:, 0], "right").clip(max=len(values) - 1)], later[:, 1]]
    if pilot < thresholds.MIN_OVERSAMPLED_RATIO * (on_lines(moved, PILOT_ROWS).sum() + 1):
        return none
    mask = on_lines(later, None)
    return mask if _gathers(mask, classes) else none


def gathering_classes(hits: np.ndarray, rows: np.ndarray, min_rows: int = thresholds.MIN_CATEGORY_ROWS) -> np.ndarray:
    """Return the classes in which many of the rows are hits, while another class has few."""
    is_large, shares = rows >= min_rows, hits / rows.clip(1)
    least = max(thresholds.MIN_OVERSAMPLED_SHARE, thresholds.MIN_OVERSAMPLED_RATIO * shares[is_large].min(initial=1))
    return np.flatnonzero(is_large & (shares >= least))


def _gathers(mask: np.ndarray, classes: np.ndarray) -> bool:
    return len(gathering_classes(np.bincount(classes, mask), np.bincount(classes))) > 0


def _off_grid(
    values: np.ndarray, classes: np.ndarray, known: np.ndarray, known_classes: np.ndarray, label: int
) -> np.ndarray:
    """Return which values lie between the equal steps that one class keeps to, such as whole numbers or minutes.

    Interpolated values hardly ever recur, unlike those that were filled in, or recorded in finer steps. And their
    class still has its original rows on the steps, unlike one that comes from another source.
    """
    recorded = known[known_classes == label]
    none, levels = np.zeros(len(values), bool), np.unique(recorded[~np.isnan(recorded)])
    if len(levels) < 2 or len(recorded) - len(levels) < thresholds.MIN_CATEGORY_ROWS:
        return none
    span = levels[-1] - levels[0]
    step = span / np.round(span / np.diff(levels).min())

    def is_between(each: np.ndarray) -> np.ndarray:
        return np.abs(((each - levels[0]) / step + 0.5) % 1 - 0.5) > GRID_TOLERANCE

    if is_between(levels).any():
        return none
    mask = is_between(values) & (values > levels[0]) & (values < levels[-1]) & ~RECORDED.holds(values)
    for each in np.unique(classes[mask]):
        own = known[(known_classes == each) & ~np.isnan(known)]
        counts = np.unique(own[~is_between(own)], return_counts=True)[1]
        if counts.sum() - counts.max(initial=0) <= thresholds.MIN_ORIGINAL_SHARE * len(own) + 1:
            mask &= classes != each
    fractions = np.round((values[mask] - levels[0]) / step % 1, 6)
    return mask if len(np.unique(fractions)) >= thresholds.MIN_NOVEL_SHARE * len(fractions) else none


def _distinct_points(points: np.ndarray) -> np.ndarray:
    """Return the distinct, complete points of a plane, as complex numbers."""
    points = points[~np.isnan(points).any(axis=1)]
    return np.unique(points[:, 0] + 1j * points[:, 1])


def _on_a_line(points: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return which points see two of `ends` in one direction. A direction that many share is a formula, not SMOTE."""
    directions = np.full(len(points), np.nan)
    across, up = ends.real, ends.imag
    for index, (x, y) in enumerate(points if len(ends) > 1 else ()):
        is_oblique = (across != x) & (up != y)
        angles = np.sort(np.arctan((up[is_oblique] - y) / (across[is_oblique] - x) * np.ptp(across) / np.ptp(up)))
        if len(equal := np.flatnonzero(np.diff(angles) < ANGLE_TOLERANCE)):
            directions[index] = angles[equal[len(equal) // 2]]
    is_found = ~np.isnan(directions)
    _, place, counts = np.unique(directions[is_found].round(8), return_inverse=True, return_counts=True)
    is_found[is_found] = counts[place] <= max(2, thresholds.MAX_DIRECTION_SHARE * len(points))
    return is_found

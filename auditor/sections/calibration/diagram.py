"""Reliability diagrams: mean outcomes against mean predictions, in quantile bands and as a smoothed curve.

The prediction is read from `Cases.score`, and the outcome may be any number.
"""

import numpy as np

from auditor.analysis.banding import min_disclosable_rows, split_by_bands
from auditor.analysis.curves import CurveFamily, densities, even_edges
from auditor.record.rows import Curve
from auditor.sections.calibration.equivalence import interval_with_dof
from auditor.sections.calibration.results import Band, Diagram
from auditor.stats.binning import band_starts
from auditor.stats.calibration import local_linear_smooth
from auditor.stats.metric import ROWS, UNBOUNDED_RANGE, Bounds, Metric, Term
from auditor.stats.metrics.binary import EVENTS, SCORE
from auditor.stats.sums import ResampledSums
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.rows import View

BANDS = 10
MAX_CLASSES = 15  # that get a diagram, or are recalibrated
CURVE_BANDS = 40  # finer bands, through which the line is smoothed
MIN_CURVE_BANDS = 6
MIN_BAND_ROWS = 10
MAX_TOP_BAND_PARTS = 4
MIN_TOP_PART_ROWS = 100
CALIBRATION = CurveFamily("calibration", "Calibration", "Predicted", "Observed")


def band_sums(
    dataset: Dataset, view: View, bands: int, *quantities: Metric | Term, split_top: bool = False
) -> ResampledSums:
    """Return the sums in quantile bands of the prediction.

    With a rare outcome the top band spans most of the range of risks. `split_top` subdivides it.
    """
    scores, min_rows = view(dataset.sample(SEARCH_ROWS)).score, min_disclosable_rows(dataset, MIN_BAND_ROWS)
    starts = band_starts(scores, bands, min_rows)
    if split_top and len(starts) and scores.any():
        top = scores[scores >= starts[-1]]
        parts = min(int(bands * top.sum() / scores.sum()), MAX_TOP_BAND_PARTS)
        starts = np.append(starts, band_starts(top, parts, max(min_rows, MIN_TOP_PART_ROWS), by_total=True))
    return dataset.tally([SCORE, EVENTS, *quantities], split_by_bands(starts, lambda rows: view(rows).score), view)


def reliability_diagram(dataset: Dataset, view: View, label: str, sums: ResampledSums, mean_outcome: Metric) -> Diagram:
    """Return the diagram, given the sums in its bands."""
    predicted, observed, total = sums.mean(SCORE), sums.measure(mean_outcome), sums[ROWS][0].sum()
    edges = even_edges(view(dataset.sample(SEARCH_ROWS)).score)
    return Diagram(
        label=label,
        bands=[
            Band(n=round(n), predicted=predicted[band], observed=interval_with_dof(observed, band))
            for band, n in enumerate(sums.rows)
        ],
        predicted=sums[SCORE][0].sum() / total,
        observed=sums[EVENTS][0].sum() / total,
        edges=edges.tolist(),
        shares=densities(dataset, edges, lambda rows: view(rows).score)[0].tolist(),
    )


def smoothed_curve(dataset: Dataset, view: View, label: str, bounds: Bounds = UNBOUNDED_RANGE) -> list[Curve]:
    """Return the kernel-smoothed calibration curve, or nothing if there are too few distinct predictions.

    The gap from the diagonal is smoothed, not the outcome, so a calibrated model keeps a straight line.
    """
    sums = band_sums(dataset, view, CURVE_BANDS)
    if len(sums.rows) < MIN_CURVE_BANDS:
        return []
    x, gaps = sums.mean(SCORE), (sums[EVENTS] - sums[SCORE]) / sums[ROWS]
    bandwidth = max(0.5 * sums.rows.sum() ** -0.2, 1 / len(x))  # a kernel should narrow with the fifth root of the rows
    line = sums.estimate(x + local_linear_smooth(x, sums[ROWS][0], gaps, bandwidth), pooled=True)
    return [CALIBRATION.band(x, line, bounds, label=label)]

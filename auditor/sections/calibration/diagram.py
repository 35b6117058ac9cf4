"""Outcomes against predictions, in bands and as a smooth line.

The prediction is read from `Cases.score`, and the outcome may be any number.
"""

from typing import Any

import numpy as np

from auditor.analysis.banding import band_starts, banded, fewest_rows
from auditor.analysis.curves import Plot
from auditor.analysis.histograms import densities, even_edges
from auditor.record.rows import Curve
from auditor.sections.calibration.results import Band
from auditor.sections.calibration.tested import tested
from auditor.stats.calibration import smoothed
from auditor.stats.metric import ANY, ROWS, Bounds, Metric, Term
from auditor.stats.metrics.binary import EVENTS, SCORE
from auditor.stats.sums import Sums
from auditor.study.dataset import Dataset
from auditor.study.rows import View
from auditor.study.sampling import SEARCH_ROWS

BANDS = 10
STEPS = 40  # finer bands, through which the line is smoothed
FEWEST_STEPS = 6
FEWEST_IN_A_BAND = 10
MOST_PARTS_OF_THE_TOP = 4
FEWEST_IN_A_PART = 100
CALIBRATION = Plot("calibration", "Calibration", "Predicted", "Observed")


def in_bands(dataset: Dataset, view: View, bands: int, *wanted: Metric | Term, finer_top: bool = False) -> Sums:
    """Bands of equal size. Where an outcome is rare the top one spans most risks, and `finer_top` cuts it up."""
    scores, fewest = view(dataset.sample(SEARCH_ROWS)).score, fewest_rows(dataset, FEWEST_IN_A_BAND)
    starts = band_starts(scores, bands, fewest)
    if finer_top and len(starts) and scores.any():
        top = scores[scores >= starts[-1]]
        parts = min(int(bands * top.sum() / scores.sum()), MOST_PARTS_OF_THE_TOP)
        starts = np.append(starts, band_starts(top, parts, max(fewest, FEWEST_IN_A_PART), by_total=True))
    return dataset.tally([SCORE, EVENTS, *wanted], banded(starts, lambda rows: view(rows).score), view)


def diagram(dataset: Dataset, view: View, sums: Sums, mean_outcome: Metric) -> dict[str, Any]:
    """The fields of a `Diagram`, from the sums in its bands."""
    predicted, observed, total = sums.mean(SCORE), sums.measure(mean_outcome), sums[ROWS][0].sum()
    edges = even_edges(view(dataset.sample(SEARCH_ROWS)).score)
    return {
        "bands": [
            Band(n=round(n), predicted=predicted[band], observed=tested(observed, band))
            for band, n in enumerate(sums.rows)
        ],
        "predicted": sums[SCORE][0].sum() / total,
        "observed": sums[EVENTS][0].sum() / total,
        "edges": edges.tolist(),
        "shares": densities(dataset, edges, lambda rows: view(rows).score)[0].tolist(),
    }


def smooth_line(dataset: Dataset, view: View, label: str, bounds: Bounds = ANY) -> list[Curve]:
    """The gap from the diagonal is what is smoothed, so smoothing cannot bend a calibrated model's line."""
    sums = in_bands(dataset, view, STEPS)
    if len(sums.rows) < FEWEST_STEPS:
        return []
    x, gaps = sums.mean(SCORE), (sums[EVENTS] - sums[SCORE]) / sums[ROWS]
    span = max(0.5 * sums.rows.sum() ** -0.2, 1 / len(x))  # a kernel should narrow with the fifth root of the rows
    line = sums.estimate(x + smoothed(x, sums[ROWS][0], gaps, span), pooled=True)
    return [CALIBRATION.band(x, line, bounds, label=label)]

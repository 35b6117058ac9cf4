"""Patterns in the errors of predicted numbers: unequal spread, a bend, runs through time, and heavy tails."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from auditor.analysis import needs
from auditor.analysis.banding import marked
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, analysis
from auditor.record.base import Interval
from auditor.sections.errors.error import error_metric, signed_error
from auditor.sections.errors.results import Residuals
from auditor.sections.errors.trends import quantile_bands, trends
from auditor.stats.cases import Cases
from auditor.stats.contrasts import ratio
from auditor.stats.metric import ROWS, Total, share_of
from auditor.stats.metrics.regression import correlation
from auditor.study.memoize import memoize
from auditor.study.rows import Rows, Source
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

THIRDS = 3
FEWEST_FOR_A_BEND = 3  # distinct predictions
FEWEST_PAIRS = 30
FAR = 3  # robust standard deviations; 0.3% of normal errors lie beyond
LARGEST, MOST_AS_LARGEST = 0.01, 0.1  # the share of the errors that count as the largest
FEWEST_AS_LARGEST = 10  # never a single case's error


@analysis("errors.residuals", "Patterns in the errors")
def residuals(study: Study) -> Evidence[Residuals]:
    needs.trait(study, study.traits.predicts_amounts)
    needs.cases(study, "actual")
    sample, error = study.test.sample(SEARCH_ROWS), signed_error(study)
    part = Residuals(
        scaled=sample.cases.has("scale"),
        trends=trends(study, sample),
        spread_ratio=_spread_ratio(study, sample),
        curvature=_curvature(sample, error),
        autocorrelation=None if sample.time is None else _autocorrelation(study, error),
        far_share=_far_share(study, sample, error),
        **_largest(study, sample, error),
    )
    return Evidence(part)


def _spread_ratio(study: Study, sample: Rows) -> Interval:
    thirds, size = quantile_bands(sample, lambda rows: rows.cases.predicted, THIRDS), error_metric(study)
    if not (highest := thirds.size - 2):  # the last group is for blanks
        return Interval()
    sizes = study.test.tally([size], thirds).measure(size)
    return interval(ratio(sizes[highest], sizes[0]))


def _correlation(source: Source, pairs: Callable[[Rows], np.ndarray]) -> Interval:
    """Pearson's, with an interval that allows for units and weights. `pairs` has two columns, NaN where none."""

    def as_cases(rows: Rows) -> Cases:
        first, second = np.nan_to_num(pairs(rows)).T
        return rows.facts.replace(actual=first, predicted=second).with_extra(centre=0.0)

    sums = source.tally([correlation], marked(lambda rows: ~np.isnan(pairs(rows)[:, 0])), as_cases)
    return interval(sums.measure(correlation), 1) if sums.rows[1] >= FEWEST_PAIRS else Interval()


def _curvature(sample: Rows, error: Total) -> Interval:
    """Along the ranks of the predictions, so that one far prediction cannot make a bend."""
    rank = pd.Series(sample.cases.predicted).rank(pct=True).to_numpy()
    if len(np.unique(rank)) < FEWEST_FOR_A_BEND:
        return Interval()
    pairs = np.column_stack([rank**2, error.of(sample.cases)])
    slopes, intercepts = np.polyfit(rank, pairs, 1)
    unexplained = pairs - rank[:, None] * slopes - intercepts
    return _correlation(sample, lambda _: unexplained)


def _autocorrelation(study: Study, error: Total) -> Interval:
    """Within each series or entity; without those, of the mean errors at neighbouring times."""
    owner = study.card.columns.series or study.card.columns.entity
    return _correlation(study.test, lambda rows: _with_previous(rows, owner, error))


@memoize
def _with_previous(rows: Rows, owner: str | None, error: Total) -> np.ndarray:
    """On the first row of each owner and time: the mean error there, and at the owner's time before."""
    errors = pd.DataFrame({"time": rows.time, "error": error.of(rows.cases), "row": np.arange(len(rows))})
    errors["owner"] = rows.labels(owner).codes if owner else 0
    steps = errors.groupby(["owner", "time"]).agg(error=("error", "mean"), row=("row", "first"))
    steps["before"] = steps.groupby("owner")["error"].shift()
    return steps.dropna().set_index("row").reindex(range(len(rows))).to_numpy(float)


def _far_share(study: Study, sample: Rows, error: Total) -> Interval:
    errors = error.of(sample.cases)
    centre = np.median(errors)
    distance = np.abs(errors - centre)
    deviation = np.median(distance) / ndtri(0.75) or distance.mean() * np.sqrt(np.pi / 2)  # as in a bell curve
    far = share_of(Total(lambda cases: np.abs(error.of(cases) - centre) > FAR * deviation))
    return interval(study.test.tally([far]).measure(far))


def _largest(study: Study, sample: Rows, error: Total) -> dict[str, Any]:
    """What the largest errors add to the squared error; nothing where there are too few cases to set some apart."""
    share = max(LARGEST, max(study.card.privacy.min_group, FEWEST_AS_LARGEST) / len(sample))
    if share > MOST_AS_LARGEST:
        return {}
    cut, squares = np.quantile(np.abs(error.of(sample.cases)), 1 - share), Total(lambda cases: error.of(cases) ** 2)
    sums = study.test.tally([squares], marked(lambda rows: np.abs(error.of(rows.cases)) > cut))
    total = sums[squares][0]
    return {
        "largest_share": sums.shares()[0, 1],
        "largest_weight": total[1] / total.sum(),
        "rmse": np.sqrt(total.sum() / sums[ROWS][0].sum()),
        "rmse_without_largest": np.sqrt(sums.mean(squares)[0]),
    }

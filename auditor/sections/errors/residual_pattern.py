"""The check of a regression's residuals: heteroscedasticity, curvature, autocorrelation and heavy tails."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import ndtri

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.banding import restrict_split, split_by_bands, split_by_mask
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, Inconclusive, analysis, check
from auditor.analysis.views import date_of, elapsed, is_dated
from auditor.probes.encoding import EncodedFeature, encode_features, encoded_values
from auditor.record.base import Interval, side_of
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.errors.breakdowns import error_metric
from auditor.sections.errors.results import ErrorEvidence, Residuals, ResidualTrend
from auditor.sections.errors.thresholds import (
    CORRELATION_LIMIT,
    MIN_RESIDUALS,
    OUTLIER_DEVIATIONS,
    OUTLIER_SHARE_LIMIT,
    SPREAD_RATIO_LIMIT,
)
from auditor.stats.binning import quantile_edges
from auditor.stats.cases import Cases
from auditor.stats.contrasts import ratio
from auditor.stats.metric import ROWS, Total, extra, mean_of, share_of
from auditor.stats.metrics.regression import correlation
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.groups import disclosure_of
from auditor.study.memoize import memoize
from auditor.study.privacy import Disclosure
from auditor.study.rows import Grouper, Rows, RowSource
from auditor.study.study import Study

THIRDS = 3
MIN_FOR_CURVATURE = 3  # distinct predictions
MIN_PAIRS = 30
TOP_SHARE, MAX_TOP_SHARE = 0.01, 0.1  # the share of the errors that count as the largest
MIN_TOP_ROWS = 10  # never a single case's error
TREND_BANDS = 10
MIN_BAND_ROWS = 30
MAX_FEATURES = 2
PLACE = extra("place")

Reader = Callable[[Rows], np.ndarray]


@analysis("errors.residuals", "Patterns in the errors")
def residuals(study: Study) -> Evidence[Residuals]:
    needs.trait(study, study.traits.predicts_amounts)
    needs.cases(study, "actual")
    # A forecast's residual is scaled, or the largest series would decide every pattern.
    sample, error = study.test.sample(SEARCH_ROWS), Total(study.task.signed_loss)
    curvature = _curvature(sample, error)
    autocorrelation = None if sample.time is None else _autocorrelation(study, error)
    if study.traits.has_rates:  # unequal spread and a long tail are ordinary, and calibration has the trends
        unmeasured: dict[str, Any] = {"trends": [], "spread_ratio": Interval(), "far_share": Interval()}
        return Evidence(Residuals(scaled=False, curvature=curvature, autocorrelation=autocorrelation, **unmeasured))
    part = Residuals(
        scaled=sample.cases.has("scale"),
        trends=_trends(study, sample),
        spread_ratio=_spread_ratio(study, sample),
        curvature=curvature,
        autocorrelation=autocorrelation,
        far_share=_outlier_share(study, sample, error),
        **_influence_of_largest(study, sample, error),
    )
    return Evidence(part)


def _spread_ratio(study: Study, sample: Rows) -> Interval:
    """Return the mean absolute error in the top third of predictions, over that in the bottom third."""
    thirds, size = _quantile_bands(sample, lambda rows: rows.cases.predicted, THIRDS), error_metric(study)
    if not (highest := thirds.size - 2):  # the last group is for blanks
        return Interval()
    sizes = study.test.tally([size], thirds).measure(size)
    return interval(ratio(sizes[highest], sizes[0]))


def _correlation(source: RowSource, pairs: Callable[[Rows], np.ndarray]) -> Interval:
    """Return Pearson's r with a bootstrap interval. `pairs` gives two columns, with NaN for rows to skip."""

    def as_cases(rows: Rows) -> Cases:
        first, second = np.nan_to_num(pairs(rows)).T
        return rows.facts.replace(actual=first, predicted=second).with_extra(centre=0.0)

    sums = source.tally([correlation], split_by_mask(lambda rows: ~np.isnan(pairs(rows)[:, 0])), as_cases)
    return interval(sums.measure(correlation), 1) if sums.rows[1] >= MIN_PAIRS else Interval()


def _curvature(sample: Rows, error: Total) -> Interval:
    """Return the partial correlation of the residuals with the squared rank of the prediction, given the rank.

    Ranks are used so that one extreme prediction cannot create curvature.
    """
    rank = pd.Series(sample.cases.predicted).rank(pct=True).to_numpy()
    if len(np.unique(rank)) < MIN_FOR_CURVATURE:
        return Interval()
    pairs = np.column_stack([rank**2, error.of(sample.cases)])
    slopes, intercepts = np.polyfit(rank, pairs, 1)
    unexplained = pairs - rank[:, None] * slopes - intercepts
    return _correlation(sample, lambda _: unexplained)


def _autocorrelation(study: Study, error: Total) -> Interval:
    """Return the lag-1 autocorrelation within each series or entity or, without those, of the mean at each time."""
    owner = study.card.columns.series or study.card.columns.entity
    return _correlation(study.test, lambda rows: _with_previous(rows, owner, error))


@memoize
def _with_previous(rows: Rows, owner: str | None, error: Total) -> np.ndarray:
    """Return the mean residual at each owner and time, and at the time before, on the first such row; else NaN."""
    errors = pd.DataFrame({"time": rows.time, "error": error.of(rows.cases), "row": np.arange(len(rows))})
    errors["owner"] = rows.labels(owner).codes if owner else 0
    steps = errors.groupby(["owner", "time"]).agg(error=("error", "mean"), row=("row", "first"))
    steps["before"] = steps.groupby("owner")["error"].shift()
    return steps.dropna().set_index("row").reindex(range(len(rows))).to_numpy(float)


def _outlier_share(study: Study, sample: Rows, error: Total) -> Interval:
    """Return the share of residuals beyond `OUTLIER_DEVIATIONS` robust standard deviations, estimated from the MAD."""
    errors = error.of(sample.cases)
    centre = np.median(errors)
    distance = np.abs(errors - centre)
    deviation = np.median(distance) / ndtri(0.75) or distance.mean() * np.sqrt(np.pi / 2)  # both scaled as for a normal
    far = share_of(Total(lambda cases: np.abs(error.of(cases) - centre) > OUTLIER_DEVIATIONS * deviation))
    return interval(study.test.tally([far]).measure(far))


def _influence_of_largest(study: Study, sample: Rows, error: Total) -> dict[str, Any]:
    """Return the fields on the largest errors' share of the squared error; none if there are too few cases."""
    share = max(TOP_SHARE, max(study.card.privacy.min_group, MIN_TOP_ROWS) / len(sample))
    if share > MAX_TOP_SHARE:
        return {}
    cut, squares = np.quantile(np.abs(error.of(sample.cases)), 1 - share), Total(lambda cases: error.of(cases) ** 2)
    sums = study.test.tally([squares], split_by_mask(lambda rows: np.abs(error.of(rows.cases)) > cut))
    total = sums[squares][0]
    return {
        "largest_share": sums.shares()[0, 1],
        "largest_weight": total[1] / total.sum(),
        "rmse": np.sqrt(total.sum() / sums[ROWS][0].sum()),
        "rmse_without_largest": np.sqrt(sums.mean(squares)[0]),
    }


def _trends(study: Study, sample: Rows) -> list[ResidualTrend]:
    """Return the binned residuals against the prediction, the main features and time."""
    found = [_trend(study, sample, "prediction", "prediction", lambda rows: rows.cases.predicted)]
    for feature in _main_features(study, sample):
        found.append(_trend(study, sample, feature.name, "feature", partial(encoded_values, feature=feature)))
    if sample.time is not None:
        found.append(_trend(study, sample, study.card.columns.time or "time", "time", elapsed))
    return [trend for trend in found if len(trend.x) > 1]


def _quantile_bands(sample: Rows, read: Reader, most: int) -> Grouper:
    """Split the rows at the sample's quantiles of a value. Missing values form the last group."""
    values = read(sample)
    known = values[~np.isnan(values)]
    edges = quantile_edges(known, min(most, len(known) // MIN_BAND_ROWS), "higher")
    return restrict_split(split_by_bands(np.unique(edges), read), lambda rows: ~np.isnan(read(rows)))


def _main_features(study: Study, sample: Rows) -> list[EncodedFeature]:
    """Return the numeric features whose bins explain the most variance in the residuals."""
    error, named = study.task.signed_loss(sample.cases), study.card.columns
    centred = error - error.mean()

    def variation(feature: EncodedFeature) -> float:
        band = _quantile_bands(sample, partial(encoded_values, feature=feature), TREND_BANDS).codes(sample)
        return float(np.nansum(np.bincount(band, centred) ** 2 / np.bincount(band)))

    left_out = (*study.card.identifiers, named.time)
    usable = [
        each
        for each in encode_features(study)
        if each.name not in left_out and sample.frame[each.name].dtype.kind in "iuf"
    ]
    return sorted(usable, key=variation, reverse=True)[:MAX_FEATURES]


def _trend(
    study: Study, sample: Rows, name: str, kind: Literal["prediction", "feature", "time"], read: Reader
) -> ResidualTrend:
    bands = _quantile_bands(sample, read, TREND_BANDS)
    bias, size = mean_of(Total(study.task.signed_loss)), error_metric(study)
    sums = study.test.tally([bias, size, PLACE], bands, lambda r: r.cases.with_extra(place=np.nan_to_num(read(r))))
    shown = np.flatnonzero(((disclosure_of(study.test, bands) == Disclosure.SHOWN) & (sums.rows > 0))[:-1]).tolist()
    is_date = kind == "time" and is_dated(sample)
    return ResidualTrend(
        against=name,
        kind=kind,
        x=[date_of(each) if is_date else float(f"{each:.5g}") for each in sums.mean(PLACE)[shown]],
        bias=[interval(sums.measure(bias), index) for index in shown],
        size=[interval(sums.measure(size), index) for index in shown],
    )


@check(
    "residual-pattern",
    "Are the errors free of patterns?",
    reads=residuals,
    limit=CORRELATION_LIMIT,
    tags=[Tag.POOR_FIT, ErrorEvidence.RESIDUALS],
    related=[Tag.CALIBRATION],
)
def residual_pattern(found: Residuals, record: Record, limit: float) -> list[Finding]:
    """Looks for a bend, a run through time, unequal spread and heavy tails in the errors of predicted numbers.

    The limit is a correlation, and applies to the first two. The spread is unequal when the errors of the highest
    and the lowest third of predictions differ 1.5 times, and the tails are heavy when 2% of errors lie beyond three
    standard deviations. The whole interval must pass the limit. The findings are low: they say how the model could be
    better, and what its average error hides. Counts and rates are judged on the first two alone, by Pearson residuals.
    """
    if record.study.sets["test"].rows < MIN_RESIDUALS:
        raise Inconclusive(f"Patterns cannot be seen in so few errors. That takes about {MIN_RESIDUALS}.")
    return list(_patterns(found, record, limit))


def _is_outside(found: Interval | None, low: float, high: float) -> bool:
    """Return whether the whole interval lies outside the range from `low` to `high`."""
    return bool(found and found.low is not None and found.high is not None and (found.low > high or found.high < low))


def _patterns(found: Residuals, record: Record, limit: float) -> Iterator[Finding]:
    if _is_outside(found.curvature, -limit, limit):
        ends, middle = ("low", "high") if side_of(found.curvature) > 0 else ("high", "low")
        yield Finding(
            severity="low",
            about="curvature",
            title="The errors bend with the prediction",
            message=f"Compared with a straight line, predictions are too {ends} at both ends and too {middle} in the "
            f"middle (correlation {wording.estimate(found.curvature)}).",
            advice="Ask the developers to transform the outcome, or to allow curves.",
        )
    if found.autocorrelation and _is_outside(found.autocorrelation, -limit, limit):
        expected = " Some of this is usual in forecasts of several steps." * record.traits.has_series
        yield Finding(
            severity="low",
            about="autocorrelation",
            title="Errors come in runs",
            message=f"Neighbouring errors in time have a correlation of {wording.estimate(found.autocorrelation)}, "
            f"so they do not cancel out.{expected}",
            advice="Ask the developers to add recent outcomes or errors as inputs, where those are known in time.",
        )
    if _is_outside(found.spread_ratio, 1 / SPREAD_RATIO_LIMIT, SPREAD_RATIO_LIMIT):
        scaled = ", relative to each series’ scale" * found.scaled
        yield Finding(
            severity="low",
            about="spread",
            title=f"Errors are {'larger' if side_of(found.spread_ratio, 1) > 0 else 'smaller'} for high predictions",
            message=f"In the highest third of predictions they are {wording.estimate(found.spread_ratio)} times as "
            f"large as in the lowest{scaled}, so one average error misleads at both ends.",
            advice="Quote the error for each range of predictions.",
        )
    if _is_outside(found.far_share, 0, OUTLIER_SHARE_LIMIT):
        yield Finding(
            severity="low",
            about="tails",
            title="Very large errors are commoner than usual",
            message=f"{wording.percent(found.far_share.value)} of the errors lie beyond {OUTLIER_DEVIATIONS} times "
            "their usual spread, where a bell curve has 0.3%.",
            advice="Plan for occasional large misses, and look through the largest in the workpapers for faults "
            "in the data.",
        )

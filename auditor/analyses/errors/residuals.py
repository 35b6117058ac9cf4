"""Patterns in the errors of predicted numbers: against the prediction, the features and time, and in their tails."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import ndtri

from auditor.analyses import needs
from auditor.analyses.banding import banded, within
from auditor.analyses.measures import interval
from auditor.analyses.registry import Evidence, analysis
from auditor.analyses.times import date_of, elapsed, is_dated
from auditor.probes.encoding import Feature, features, numbers
from auditor.record.base import Interval
from auditor.record.sections.errors import Residuals, Trend
from auditor.stats.cases import Cases
from auditor.stats.contrasts import ratio
from auditor.stats.metric import POSITIVE, ROWS, SIGNED_UNIT, UNIT, Metric, Terms, Total, mean_of
from auditor.study.privacy import people_in
from auditor.study.rows import Rows, Source, Split
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

BANDS = 10
ROWS_A_BAND = 30
MOST_FEATURES = 2
FAR = 3  # robust standard deviations; 0.3% of normal errors lie beyond
LARGEST = 0.01
FEWEST_PAIRS = 30


def signed_error(cases: Cases) -> np.ndarray:
    """A forecast's is scaled, or else the largest series would decide every pattern."""
    error = cases.actual - cases.predicted
    return np.nan_to_num(error / cases.extra["scale"]) if cases.has("scale") else error


BIAS = mean_of(Total(signed_error))
SIZE = mean_of(Total(lambda cases: np.abs(signed_error(cases))), bounds=POSITIVE)
PLACE = mean_of(Total(lambda cases: cases.extra["place"]))
Kind = Literal["prediction", "feature", "time"]


@analysis("Patterns in the errors")
def residuals(study: Study) -> Evidence[Residuals]:
    needs.task(study, "regression", "forecast")
    needs.cases(study, "actual")
    sample = study.test.sample(SEARCH_ROWS)
    trends = [_trend(study, sample, "prediction", "prediction", lambda rows: rows.cases.predicted)]
    trends += [_trend(study, sample, each.name, "feature", _reader(each)) for each in _main_features(study, sample)]
    if sample.time is not None:
        trends.append(_trend(study, sample, study.card.columns.time or "time", "time", elapsed))
    part = Residuals(
        scaled=sample.cases.has("scale"),
        trends=[trend for trend in trends if len(trend.x) > 1],
        spread_ratio=_spread_ratio(study, sample),
        curvature=_curvature(sample),
        autocorrelation=None if sample.time is None else _autocorrelation(study),
        **_tails(study, sample),
    )
    return Evidence(part)


def _reader(feature: Feature) -> Callable[[Rows], np.ndarray]:
    return lambda rows: numbers(rows, feature)


def _edges(values: np.ndarray, most: int) -> np.ndarray:
    known = values[~np.isnan(values)]
    count = min(most, len(known) // ROWS_A_BAND)
    return np.unique(np.quantile(known, np.arange(1, count) / count, method="higher")) if count > 1 else np.empty(0)


def _banded(edges: np.ndarray, read: Callable[[Rows], np.ndarray]) -> Split:
    """Blanks come last."""
    return within(banded(edges, read), lambda rows: ~np.isnan(read(rows)))


def _main_features(study: Study, sample: Rows) -> list[Feature]:
    """The numbers along which the mean error varies most."""
    error, named = signed_error(sample.cases), study.card.columns

    def variation(feature: Feature) -> float:
        band = _banded(_edges(numbers(sample, feature), BANDS), _reader(feature)).codes(sample)
        return float(np.nansum(np.bincount(band, error - error.mean()) ** 2 / np.bincount(band)))

    left_out = (*named.identifiers, named.time)
    usable = [
        each for each in features(study) if each.name not in left_out and sample.frame[each.name].dtype.kind in "iuf"
    ]
    return sorted(usable, key=variation, reverse=True)[:MOST_FEATURES]


def _trend(study: Study, sample: Rows, name: str, kind: Kind, read: Callable[[Rows], np.ndarray]) -> Trend:
    bands = _banded(_edges(read(sample), BANDS), read)
    sums = study.test.tally([BIAS, SIZE, PLACE], bands, lambda r: r.cases.with_extra(place=np.nan_to_num(read(r))))
    fewest = study.card.privacy.min_group
    shown = np.flatnonzero(people_in(study.test, bands, sums.rows, fewest)[:-1] >= fewest).tolist()
    is_date = kind == "time" and is_dated(sample)
    middles = sums.measure(PLACE).value[shown]
    return Trend(
        against=name,
        kind=kind,
        x=[date_of(each) if is_date else float(f"{each:.5g}") for each in middles],
        bias=[interval(sums.measure(BIAS), index) for index in shown],
        size=[interval(sums.measure(SIZE), index) for index in shown],
    )


def _spread_ratio(study: Study, sample: Rows) -> Interval:
    if not len(edges := _edges(sample.cases.predicted, 3)):
        return Interval()
    size = study.test.tally([SIZE], _banded(edges, lambda rows: rows.cases.predicted)).measure(SIZE)
    return interval(ratio(size[len(edges)], size[0]))


def _correlation(source: Source, pairs: Callable[[Rows], np.ndarray]) -> Interval:
    """Pearson's, with an interval that allows for units and weights. `pairs` has two columns, NaN where none."""

    def moment(*powers: int) -> Total:
        def of(cases: Cases) -> np.ndarray:
            values = cases.extra["pairs"]
            return np.where(np.isnan(values[:, 0]), 0, (values**powers).prod(axis=1))

        return Total(of)

    n, a, b, ab, aa, bb = (moment(*each) for each in ((0, 0), (1, 0), (0, 1), (1, 1), (2, 0), (0, 2)))

    def formula(s: Terms) -> np.ndarray:
        return (s[n] * s[ab] - s[a] * s[b]) / np.sqrt((s[n] * s[aa] - s[a] ** 2) * (s[n] * s[bb] - s[b] ** 2))

    together = Metric("correlation", "", "", formula, bounds=SIGNED_UNIT, base=(n,))
    sums = source.tally([together], view=lambda rows: rows.facts.with_extra(pairs=pairs(rows)))
    return interval(sums.measure(together)) if sums.count(together)[0] >= FEWEST_PAIRS else Interval()


def _curvature(sample: Rows) -> Interval:
    """Along the ranks of the predictions, so that one far prediction cannot make a bend."""
    rank = pd.Series(sample.cases.predicted).rank(pct=True).to_numpy()
    if len(np.unique(rank)) < 3:
        return Interval()
    bend, error = rank**2, signed_error(sample.cases)
    unexplained = [each - np.polyval(np.polyfit(rank, each, 1), rank) for each in (bend, error)]
    return _correlation(sample, lambda _: np.column_stack(unexplained))


def _autocorrelation(study: Study) -> Interval:
    """Within each series or entity; without those, of the mean errors at neighbouring times."""
    owner = study.card.columns.series or study.card.columns.entity

    def with_previous(rows: Rows) -> np.ndarray:
        errors = pd.DataFrame({"time": rows.time, "error": signed_error(rows.cases), "row": np.arange(len(rows))})
        errors["owner"] = rows.labels(owner).codes if owner else 0
        steps = errors.groupby(["owner", "time"]).agg(error=("error", "mean"), row=("row", "first"))
        steps["before"] = steps.groupby("owner")["error"].shift()
        return steps.dropna().set_index("row").reindex(range(len(rows))).to_numpy(float)

    return _correlation(study.test, with_previous)


def _tails(study: Study, sample: Rows) -> dict:
    error = signed_error(sample.cases)
    centre = np.median(error)
    distance = np.abs(error - centre)
    reach = FAR * (np.median(distance) / ndtri(0.75) or distance.mean() * np.sqrt(np.pi / 2))
    far = mean_of(Total(lambda cases: np.abs(signed_error(cases) - centre) > reach), bounds=UNIT, is_share=True)
    found = {"far_share": interval(study.test.tally([far]).measure(far))}

    largest = max(LARGEST, max(study.card.privacy.min_group, 10) / len(sample))  # never a single case's error
    if largest > 0.1:
        return found
    cut, squares = np.quantile(np.abs(error), 1 - largest), Total(lambda cases: signed_error(cases) ** 2)
    sums = study.test.tally([squares], Split(2, lambda rows: (np.abs(signed_error(rows.cases)) > cut).astype(np.intp)))
    total, rows = sums[squares][0], sums[ROWS][0]
    return found | {
        "largest_share": rows[1] / rows.sum(),
        "largest_weight": total[1] / total.sum(),
        "rmse": np.sqrt(total.sum() / rows.sum()),
        "rmse_without_largest": np.sqrt(total[0] / rows[0]),
    }

"""The mean error of predicted numbers, and its size, along the prediction, the main features and time."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

from auditor.analysis.banding import banded, within
from auditor.analysis.measures import interval
from auditor.analysis.times import date_of, elapsed, is_dated
from auditor.probes.encoding import Feature, features, numbers
from auditor.sections.errors.error import error_metric, signed_error
from auditor.sections.errors.results import Trend
from auditor.stats.metric import extra, mean_of
from auditor.study.groups import disclosure_of
from auditor.study.privacy import Disclosure
from auditor.study.rows import Rows, Split
from auditor.study.study import Study

BANDS = 10
ROWS_A_BAND = 30
MOST_FEATURES = 2
PLACE = extra("place")

Reader = Callable[[Rows], np.ndarray]


def trends(study: Study, sample: Rows) -> list[Trend]:
    found = [_trend(study, sample, "prediction", "prediction", lambda rows: rows.cases.predicted)]
    for feature in _main_features(study, sample):
        found.append(_trend(study, sample, feature.name, "feature", partial(numbers, feature=feature)))
    if sample.time is not None:
        found.append(_trend(study, sample, study.card.columns.time or "time", "time", elapsed))
    return [trend for trend in found if len(trend.x) > 1]


def quantile_bands(sample: Rows, read: Reader, most: int) -> Split:
    """Bands that start at quantiles of a value. The blanks come last."""
    values = read(sample)
    known = np.sort(values[~np.isnan(values)])
    count = min(most, len(known) // ROWS_A_BAND)
    places = np.ceil(np.arange(1, count) / max(count, 1) * (len(known) - 1)).astype(np.intp)
    return within(banded(np.unique(known[places]), read), lambda rows: ~np.isnan(read(rows)))


def _main_features(study: Study, sample: Rows) -> list[Feature]:
    """The numbers along which the mean error varies most."""
    error, named = signed_error(study).of(sample.cases), study.card.columns
    centred = error - error.mean()

    def variation(feature: Feature) -> float:
        band = quantile_bands(sample, partial(numbers, feature=feature), BANDS).codes(sample)
        return float(np.nansum(np.bincount(band, centred) ** 2 / np.bincount(band)))

    left_out = (*study.card.identifiers, named.time)
    usable = [
        each for each in features(study) if each.name not in left_out and sample.frame[each.name].dtype.kind in "iuf"
    ]
    return sorted(usable, key=variation, reverse=True)[:MOST_FEATURES]


def _trend(
    study: Study, sample: Rows, name: str, kind: Literal["prediction", "feature", "time"], read: Reader
) -> Trend:
    bands, bias, size = quantile_bands(sample, read, BANDS), mean_of(signed_error(study)), error_metric(study)
    sums = study.test.tally([bias, size, PLACE], bands, lambda r: r.cases.with_extra(place=np.nan_to_num(read(r))))
    shown = np.flatnonzero(((disclosure_of(study.test, bands) == Disclosure.SHOWN) & (sums.rows > 0))[:-1]).tolist()
    is_date = kind == "time" and is_dated(sample)
    return Trend(
        against=name,
        kind=kind,
        x=[date_of(each) if is_date else float(f"{each:.5g}") for each in sums.mean(PLACE)[shown]],
        bias=[interval(sums.measure(bias), index) for index in shown],
        size=[interval(sums.measure(size), index) for index in shown],
    )

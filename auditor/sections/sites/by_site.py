"""Who was tested at each site, the results there, and their random-effects means."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from auditor.analysis import needs
from auditor.analysis.banding import largest_groups, min_disclosable_rows
from auditor.analysis.curves import CurveFamily, reliability_curves
from auditor.analysis.measures import interval, measures
from auditor.analysis.registry import Evidence, NotApplicable, analysis
from auditor.analysis.views import as_given, inputs_only, top_label
from auditor.inputs.numbers import parse_numbers
from auditor.record.rows import Curve, Measure, PooledMeasure
from auditor.sections.sites.results import CaseMixColumn, Site, Sites
from auditor.stats.cases import Cases
from auditor.stats.estimates import Estimates
from auditor.stats.metric import ROWS, Metric, TermValues, mean_of
from auditor.stats.metrics import binary, regression
from auditor.stats.metrics.rates import per_exposure
from auditor.stats.pooling import MIN_SITES, bounded, effects_of, random_effects
from auditor.stats.sums import ResampledSums
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.facts import format_time
from auditor.study.groups import Grouping
from auditor.study.levels import MISSING, RARE
from auditor.study.privacy import Disclosure, showable_values
from auditor.study.rows import Rows, View
from auditor.study.study import Study
from auditor.wording import three_digits

MAX_LISTED = 200
MAX_PLOTTED = 48
MAX_CASE_MIX = 3  # columns
MIN_BAND_ROWS = 10
CALIBRATION = CurveFamily("site_calibration", "Calibration", "Predicted", "Observed")
MEAN_OUTCOME = mean_of(binary.EVENTS)


def _least_squares_slope(s: TermValues) -> np.ndarray:
    predicted = s[regression.PREDICTED] / s[ROWS]
    covariance = s[regression.PRODUCT] - predicted * s[regression.ACTUAL]
    return covariance / (s[regression.PREDICTED_SQUARED] - predicted * s[regression.PREDICTED])


SLOPE_OF_AMOUNTS = Metric(
    "slope", "calibration slope", "", _least_squares_slope, skewed=(regression.PREDICTED_SQUARED,)
)


@analysis("performance.sites", "Results at each site")
def by_site(study: Study) -> Evidence[Sites]:
    if (column := study.card.columns.site) is None:
        raise NotApplicable("The study names no sites.")
    needs.trait(study, study.traits.has_exchangeable_rows)
    grouping, metrics = study.grouping(column), _pooled_metrics(study)
    is_named = np.array([group[column] not in (MISSING, RARE) for group in grouping.groups])
    named, listed = np.flatnonzero(is_named).tolist(), largest_groups(grouping, MAX_LISTED, is_named)
    sums = study.test.tally(metrics, grouping)
    rows = {metric: measures(sums, [metric], grouping, only=named, paired=metrics) for metric in metrics}

    is_shown = is_named & (grouping.disclosure == Disclosure.SHOWN)
    slopes, curves = _calibration(study, grouping, sums, largest_groups(grouping, MAX_PLOTTED, is_shown))
    case_mix, outcomes = _case_mix_columns(study), _mean_outcomes(study, grouping)
    means, periods = _case_mix(study, grouping, case_mix), _periods(study, grouping)

    def site(index: int) -> Site:
        facts: dict[str, Any] = {"name": grouping.groups[index][column], "rows": round(sums.rows[index])}
        if not is_shown[index]:
            return Site(**facts, is_withheld=True)
        if outcomes is not None and not np.isnan(outcomes[index]):
            facts["mean_outcome"] = outcomes[index]
            if study.traits.has_positive_class and binary.EVENTS in sums.counts:
                facts["events"] = round(sums.counts[binary.EVENTS][index])
        slope = interval(slopes, index) if slopes else None
        return Site(**facts, period=periods.get(index), case_mix=list(map(three_digits, means[index])), slope=slope)

    sites = list(map(site, listed))
    part = Sites(
        sites=sites,
        left_out=len(named) - len(listed),
        unnamed_rows=round(sums.rows[~is_named].sum()),
        case_mix=case_mix,
    )
    names = {each.name for each in sites}
    stored = [row for own in rows.values() for row in own if row.group[column] in names]
    return Evidence(part, stored, curves, pooled=[_pooled(study, *each) for each in rows.items()])


def _pooled_metrics(study: Study) -> list[Metric]:
    """Return the key metrics, those of calibration, and those that a requirement names."""
    calibration = [study.task.metric(name) for name in ("observed_expected", "calibration_slope")]
    required = [study.task.metric(each.metric, each.at) for each in study.card.requirements]
    return list(dict.fromkeys([*study.key_metrics, *(m for m in study.metrics if m in (*calibration, *required))]))


def _pooled(study: Study, metric: Metric, rows: list[Measure]) -> PooledMeasure:
    """Pool the measures as they are published, so that the result gives nothing away that privacy withholds."""
    confidence = study.card.evaluation.confidence
    value, low, high = np.array([(row.value, row.low, row.high) for row in rows], float).reshape(-1, 3).T
    effects, variances = effects_of(value, low, high, metric.bounds, confidence)
    used = ~np.isnan(effects)
    facts: dict[str, Any] = {"metric": metric.name, "at": metric.at, "sites": int(used.sum())}
    if used.sum() < MIN_SITES:
        return PooledMeasure(**facts)
    found = random_effects(effects[used], variances[used], confidence)
    ends = bounded(np.array(found[:5]), metric.bounds)
    return PooledMeasure(
        **facts,
        **dict(zip(("value", "low", "high", "new_site_low", "new_site_high"), ends, strict=True)),
        tau=np.sqrt(found.between_variance),
        i_squared=found.i_squared,
        p_value=found.p_value,
    )


def _amounts(rows: Rows) -> Cases:
    """Return the cases with the prediction as their score. Totals become rates, or exposure would set the slope."""
    cases = per_exposure(rows.cases)
    return cases.replace(score=cases.predicted)


def _mean_outcomes(study: Study, grouping: Grouping) -> np.ndarray | None:
    """Return each site's mean outcome; NaN where its follow-up stops short of the horizon."""
    if not (study.test.has_outcomes and study.traits.has_one_prediction):
        return None
    return study.test.tally([MEAN_OUTCOME], grouping, lambda rows: per_exposure(rows.facts)).measure(MEAN_OUTCOME).value


def _calibration(
    study: Study, grouping: Grouping, sums: ResampledSums, plotted: list[int]
) -> tuple[Estimates | None, list[Curve]]:
    """Return every site's calibration slope, and the curves of some. With many classes, they are the top class's."""
    view: View = as_given
    slope, outcome = binary.calibration_slope, binary.prevalence
    if study.traits.predicts_amounts:
        view, slope, outcome = _amounts, SLOPE_OF_AMOUNTS, MEAN_OUTCOME
    if slope.lacks(study.test.example.cases):
        return None, []
    view = top_label if study.traits.has_output_per_class else view
    min_rows = min_disclosable_rows(study.test, MIN_BAND_ROWS)
    curves = reliability_curves(study.test, grouping, plotted, CALIBRATION, min_rows, view, outcome)
    is_tallied = view is as_given and slope in study.metrics
    return (sums if is_tallied else study.test.tally([slope], grouping, view)).measure(slope), curves


def _case_mix_columns(study: Study) -> list[CaseMixColumn]:
    """Return the first of the sensitive columns, segments and features that can be summarised."""
    named, rows = study.card.columns, study.test.sample(SEARCH_ROWS)

    def summaries() -> Iterator[CaseMixColumn]:
        for name in dict.fromkeys([*named.grouped_by, *study.features]):
            if name in (named.site, named.time, *named.identifiers):
                continue
            if rows.frame[name].dtype.kind in "iuf" and rows.frame[name].nunique() > 2:
                yield CaseMixColumn(name=name)
            elif shown := sorted(showable_values(study.test, name)):
                yield CaseMixColumn(name=name, value=rows.labels(name).value_counts()[shown].idxmax())

    return [each for each, _ in zip(summaries(), range(MAX_CASE_MIX), strict=False)]


def _case_mix(study: Study, grouping: Grouping, columns: list[CaseMixColumn]) -> np.ndarray:
    """Return the weighted means by site and column; NaN where too few rows have a value."""
    codes, size = grouping.codes, grouping.size

    def totals(rows: Rows) -> np.ndarray:
        site, found = codes(rows), np.zeros((3, size, len(columns)))
        for place, each in enumerate(columns):
            is_share = each.value is not None
            values = (
                1.0 * (rows.labels(each.name) == each.value) if is_share else parse_numbers(rows.frame[each.name])[0]
            )
            known = np.isfinite(values)
            weights = inputs_only(rows).weights[known]
            found[..., place] = [np.bincount(site[known], by, size) for by in (weights * values[known], weights, None)]
        return found

    total, weight, count = study.test.fold(totals)
    return np.where(count >= min_disclosable_rows(study.test), total / weight, np.nan)


def _periods(study: Study, grouping: Grouping) -> dict[int, tuple[str, str]]:
    if study.test.example.time is None:
        return {}
    codes = grouping.codes
    parts = study.test.fold(lambda rows: [pd.Series(rows.times).groupby(codes(rows)).agg(["min", "max"])])
    ends = pd.concat(parts).groupby(level=0).agg({"min": "min", "max": "max"}).dropna()
    return {site: (format_time(a), format_time(b)) for site, (a, b) in zip(ends.index, ends.to_numpy(), strict=True)}

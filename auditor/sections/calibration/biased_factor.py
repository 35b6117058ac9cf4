"""Observed over expected by band of the predicted rate and by each factor, and the check that no level is far off."""

import numpy as np
from scipy.special import ndtr

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.banding import largest_groups, min_disclosable_rows, split_by_bands
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, Inconclusive, NotAssessed, analysis, check
from auditor.probes.encoding import LEVELS, encode_feature
from auditor.record.base import Interval
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.calibration import thresholds
from auditor.sections.calibration.diagram import BANDS
from auditor.sections.calibration.results import CalibrationTag, Factor, FactorLevel, Factors
from auditor.stats.binning import band_starts
from auditor.stats.contrasts import pool_into
from auditor.stats.metric import Metric, Total
from auditor.stats.metrics.regression import BELOW_ZERO, OUTCOME, PREDICTION, SQUARED_ERROR, observed_expected
from auditor.stats.significance import ALPHA, holm
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.groups import Grouping, grouping_by
from auditor.study.levels import Levels
from auditor.study.privacy import Disclosure
from auditor.study.study import Study

MAX_FACTORS, MAX_LEVELS = 40, 30
MAX_FINDINGS = 3  # factors that go together tell of one fault
RATIO = Metric("ratio", "", "", lambda s: s[OUTCOME] / s[PREDICTION])  # unlike the listed metric, it may be 0


@analysis("calibration.factors", "Observed over expected, by factor")
def factors(study: Study) -> Evidence[Factors]:
    needs.trait(study, study.traits.has_rates)
    needs.cases(study, "actual")
    variance = Total(lambda cases: np.ones(len(cases)) if (found := study.task.variance(cases)) is None else found)
    whole = study.test.tally([SQUARED_ERROR, BELOW_ZERO, variance])
    if whole[BELOW_ZERO][0, 0]:
        raise NotAssessed("Some outcomes are negative, so observed over expected has no meaning.")
    dispersion = whole[SQUARED_ERROR][0, 0] / whole[variance][0, 0] if study.task.power else 0.0
    named = study.card.columns
    candidates = dict.fromkeys([*named.grouped_by, *filter(None, [named.exposure]), *study.features])
    columns = [name for name in candidates if name not in study.card.identifiers]
    usable = [name for name in columns[:MAX_FACTORS] if len(encode_feature(study, name).levels) < LEVELS]
    groupings = {None: grouping_by(study.test, {"band": _rate_bands(study)})} | {n: study.grouping(n) for n in usable}
    found = [_factor(study, name, each, variance, dispersion) for name, each in groupings.items() if each.size > 1]
    return Evidence(Factors(factors=found, left_out=[name for name in columns if name not in usable]))


def _rate_bands(study: Study) -> Levels:
    signal = study.task.signal
    starts = band_starts(signal(study.test.sample(SEARCH_ROWS).cases), BANDS, min_disclosable_rows(study.test))
    labels = [str(band + 1) for band in range(len(starts) + 1)]
    return Levels(labels, split_by_bands(starts, lambda rows: signal(rows.cases)).codes)


def _factor(study: Study, column: str | None, grouping: Grouping, variance: Total, dispersion: float) -> Factor:
    """Measure the largest levels. Their error is at least the one that the spread of the whole set implies.

    A level that missed its large outcomes by luck would otherwise look both low and precise.
    """
    sums = pool_into(study.test.tally([observed_expected, RATIO, variance], grouping), grouping.host)
    ratios, rest = sums.measure(RATIO), sums.rest().measure(RATIO).value
    implied = np.sqrt(dispersion * sums.mean(variance) * sums.squared_weights) / sums[PREDICTION][0]
    errors = np.fmax(ratios.error, implied)

    def level(index: int) -> FactorLevel:
        disclosure, (label,) = grouping.disclosure[index], grouping.groups[index].values()
        ratio = interval(sums.measure(observed_expected), index, disclosure)
        if disclosure != Disclosure.SHOWN:
            return FactorLevel(label=label, rows=grouping.rows[index], ratio=ratio)
        return FactorLevel(
            label=label,
            rows=grouping.rows[index],
            ratio=Interval(value=0) if ratios.value[index] == 0 else ratio,
            observed=sums[OUTCOME][0, index],
            expected=sums[PREDICTION][0, index],
            error=errors[index],
            elsewhere=rest[index],
        )

    return Factor(column=column, levels=list(map(level, largest_groups(grouping, MAX_LEVELS))))


@check(
    "biased-factor",
    "Are the totals right at every level of each factor?",
    reads=factors,
    limit=thresholds.FACTOR_LIMIT,
    tags=[CalibrationTag.FACTORS],
    related=[Tag.CALIBRATION, Tag.GROUP_CALIBRATION],
)
def biased_factor(found: Factors, record: Record, limit: float) -> list[Finding]:
    """Holds outcomes against predictions at each level of each feature, for counts and for totals over an exposure.

    Numbers are banded, and the exposure counts as a factor. A level is named when its observed over expected is off by
    more than the limit, both from 1 and from that of the other rows: 0.25 is a factor of 1.25. The evidence must rule
    out half of that, after Holm's correction for all levels. The finding is medium. The card's own groups are left to
    `subgroup-miscalibration`, and bands of the prediction to `biased-predictions`.
    """
    levels = [
        (factor.column, level)
        for factor in found.factors
        if factor.column and factor.column not in record.card.columns.grouped_by
        for level in factor.levels
        if None not in (level.ratio.value, level.error, level.elsewhere)
    ]
    if not levels:
        raise NotAssessed("No factor beyond the card's groups could be measured. Give `columns.features`.")
    ratio, error, elsewhere = np.array([(each.ratio.value, each.error, each.elsewhere) for _, each in levels], float).T

    def beyond(margin: float) -> np.ndarray:
        """Return how far each ratio lies outside the range from 1 to the other rows', widened by a factor."""
        low, high = np.minimum(elsewhere, 1) / (1 + margin), np.maximum(elsewhere, 1) * (1 + margin)
        return np.maximum(low - ratio, ratio - high)

    z = beyond(thresholds.TOLERATED * limit) / np.maximum(error, np.finfo(float).eps)
    is_off = (holm(np.minimum(2 * ndtr(-z), 1)) < ALPHA) & (beyond(limit) > 0)
    worst: dict[str, FactorLevel] = {}
    for place in np.argsort(-z, kind="stable"):
        if is_off[place]:
            worst.setdefault(*levels[place])
    if not worst and np.average(error > limit / 2, weights=[each.rows for _, each in levels]) > 0.5:
        raise Inconclusive(f"Most levels are too small to judge. More {record.study.unit} would tell.")
    if not worst and found.left_out:
        raise Inconclusive(f"No level is far off, but {wording.in_quotes(found.left_out)} could not be broken down.")
    return [_finding(record, column, level) for column, level in list(worst.items())[:MAX_FINDINGS]]


def _finding(record: Record, column: str, level: FactorLevel) -> Finding:
    where, is_low = record.where({column: level.label}), level.ratio.value is not None and level.ratio.value > 1
    return Finding(
        severity="medium",
        title=f"Predictions are too {'low' if is_low else 'high'} {where}",
        message=f"For {wording.count_of(level.rows, record.terms.cases)} the outcomes add up to "
        f"{wording.amount(level.observed)}, where {wording.amount(level.expected)} were predicted. Observed over "
        f"expected is {wording.estimate(level.ratio)}, against {wording.number(level.elsewhere, 2)} for the others.",
        advice="Ask the developers how the model uses this factor, and to refit it or correct these rows.",
        columns=[column],
        about=column,
    )

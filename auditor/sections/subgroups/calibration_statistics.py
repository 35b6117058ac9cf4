"""Statistics of calibration within a group: its level (calibration-in-the-large) and its slope.

Each is one Fisher scoring step of a regression of the outcomes with the predictions as an offset, so it is a ratio of
sums and can be bootstrapped. It is in log odds for classes, in standard deviations of the error for numbers, and a
relative excess for rates.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from auditor.probes.score_bands import CaseValues, moments_by_score
from auditor.sections.subgroups.groupings import pooled_tally
from auditor.sections.subgroups.search import ContrastResult, GroupContrast, GroupTest, take_groups
from auditor.sections.subgroups.thresholds import MIN_CALIBRATION_ROWS, MIN_INFORMATION
from auditor.stats.cases import Cases
from auditor.stats.contrasts import conservative_p_value
from auditor.stats.metric import ROWS, Metric, TermValues, Total
from auditor.stats.metrics.regression import BELOW_ZERO
from auditor.stats.significance import ALPHA, holm
from auditor.stats.sums import ResampledSums
from auditor.study.groups import Grouping
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study

VARIANCE_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class CalibrationStatistic:
    """The level or the slope, with what is needed to test it."""

    own: Metric  # against the group's own predictions; 0 if they are calibrated
    error: Callable[[ResampledSums], np.ndarray]  # the standard error of `own` under that null hypothesis
    # Compares groups at equal predictions, so that miscalibration of the whole model is not taken for a gap.
    between: GroupContrast


@dataclass(frozen=True, eq=False)
class CalibrationStatistics:
    level: CalibrationStatistic  # positive where outcomes are higher than predicted
    slope: CalibrationStatistic  # positive where they follow the predictions more steeply
    outcome: Total
    predicted: Total  # for a score that is no probability: the mean outcome of all the cases with similar scores
    at_face_value: bool  # whether the predictions are on the outcome's scale


class CaseResiduals(NamedTuple):
    """The arrays, with one value for each case, that the statistics sum."""

    predicted: np.ndarray
    residual: np.ndarray  # from `predicted`
    common_residual: np.ndarray  # from the mean outcome at similar predictions
    variance: np.ndarray
    position: np.ndarray  # of its prediction among all, as a standard normal score


def _outcome(study: Study) -> CaseValues:
    """Return a reader of the outcome as a number. For several classes it is whether the top class is right."""
    if study.traits.has_output_per_class:
        return lambda cases: 1.0 * (cases.actual == cases.predicted)
    return lambda cases: cases.actual


@memoize
def calibration_statistics(study: Study) -> CalibrationStatistics:
    """Return the statistics for this study. A score that is no probability is first calibrated on all cases."""
    outcome, is_share = _outcome(study), study.traits.has_classes
    at_face_value = not is_share or study.test.example.cases.has("probability")
    stated: CaseValues = study.task.expected if at_face_value else lambda cases: np.zeros(len(cases))
    overall = moments_by_score(study, lambda cases: outcome(cases) - stated(cases))
    dispersion = _dispersion(study) if study.task.power else np.nan

    @memoize
    def parts(cases: Cases) -> CaseResiduals:
        band = overall.band(cases)
        common = stated(cases) + overall.mean[band]
        if is_share:
            common = common.clip(0, 1)
            scale, variance = np.ones(len(cases)), common * (1 - common)
        elif (implied := study.task.variance(cases)) is not None:  # the quasi-likelihood score, with a log link
            scale = stated(cases) / (dispersion * implied)
            variance = scale * stated(cases)
        else:
            variance = 1.0 * (overall.variance[band] > 0)
            scale = np.where(variance, overall.variance[band] ** -0.5, 0)
        predicted = stated(cases) if at_face_value else common
        residual, common_residual = (scale * (outcome(cases) - each) for each in (predicted, common))
        return CaseResiduals(predicted, residual, common_residual, variance, overall.position[band])

    def total(of: Callable[[CaseResiduals], np.ndarray]) -> Total:
        return Total(lambda cases: of(parts(cases)))

    level, slope = _level_and_slope(total)
    return CalibrationStatistics(level, slope, Total(outcome), total(lambda p: p.predicted), at_face_value)


def _dispersion(study: Study) -> float:
    """Return the variance of the scores over their information. Unlike Pearson's, no tiny prediction can decide it."""

    def totals(rows: Rows) -> np.ndarray:
        cases = rows.cases
        expected = study.task.expected(cases)
        scale = expected / study.task.variance(cases)
        return np.array([(scale * (cases.actual - expected)) ** 2, scale * expected]) @ cases.weights

    scores, information = study.test.fold(totals)
    return float(scores / information)


def _level_and_slope(
    total: Callable[[Callable[[CaseResiduals], np.ndarray]], Total],
) -> tuple[CalibrationStatistic, CalibrationStatistic]:
    """Build both statistics. `total` turns a function of the per-case arrays into a term that can be summed."""
    variance, centre = total(lambda p: p.variance), total(lambda p: p.variance * p.position)
    squares = total(lambda p: p.variance * p.position**2)

    def variation(s: TermValues) -> np.ndarray:
        about_centre = s[squares] - s[centre] ** 2 / s[variance]
        return np.where(about_centre[0] > VARIANCE_TOLERANCE * s[squares][0], about_centre, np.nan)

    def metrics(of: Callable[[CaseResiduals], np.ndarray]) -> tuple[Metric, Metric]:
        residual, cross_product = total(of), total(lambda p: of(p) * p.position)
        return (
            Metric("level", "", "", lambda s: s[residual] / s[variance]),
            Metric(
                "slope", "", "", lambda s: (s[cross_product] - s[residual] * s[centre] / s[variance]) / variation(s)
            ),
        )

    def statistic(own: Metric, common: Metric, spread: Callable[[TermValues], np.ndarray]) -> CalibrationStatistic:
        def null_variance(sums: ResampledSums) -> np.ndarray:
            return 1 / _information(spread(sums), sums)

        between = GroupContrast(
            common,
            worse=0,
            # The typical shift in a case's prediction, for a slope as for a level.
            size=lambda gap, sums, others: np.abs(gap) * np.sqrt(spread(sums) / sums[variance])[0],
            can_judge=lambda sums: (
                (_information(sums[variance], sums) >= MIN_INFORMATION) & (sums.rows >= MIN_CALIBRATION_ROWS)
            ),
            null_variance=lambda sums, others: null_variance(sums) + null_variance(others),
        )
        return CalibrationStatistic(own, lambda sums: np.sqrt(null_variance(sums)), between)

    (level, slope), (common_level, common_slope) = metrics(lambda p: p.residual), metrics(lambda p: p.common_residual)
    return statistic(level, common_level, lambda s: s[variance]), statistic(slope, common_slope, variation)


def _information(values: np.ndarray, sums: ResampledSums) -> np.ndarray:
    """Return the Fisher information, scaled to the effective sample size so that weights add no rows."""
    return values[0] * sums[ROWS][0] / sums.squared_weights


@memoize
def calibration_sums(study: Study, grouping: Grouping) -> ResampledSums:
    """Return the sums by group from which the statistics are computed."""
    found = calibration_statistics(study)
    metrics = [metric for each in (found.level, found.slope) for metric in (each.own, each.between.metric)]
    return pooled_tally(study, grouping, [*metrics, found.outcome, found.predicted])


@memoize
def level_contrasts(study: Study) -> list[GroupContrast]:
    """Return a contrast for each scale on which a bias can be material: additive and, for amounts, relative."""
    found = calibration_statistics(study)
    if not _is_non_negative(study):
        return [found.level.between]
    log_ratio = Metric("log observed / expected", "", "", lambda s: np.log(s[found.outcome] / s[found.predicted]))
    relative = GroupContrast(log_ratio, 0, lambda gap, *_: np.expm1(np.abs(gap)), found.level.between.can_judge)
    return [found.level.between, relative]


def calibration_test(
    study: Study, grouping: Grouping, statistic: CalibrationStatistic, declared: bool, limit: float
) -> GroupTest:
    """Test one calibration statistic in each group.

    Only a group whose own statistic differs significantly from zero gets a size. Its p-value is that of its difference
    from the other groups.
    """
    sums, contrast = calibration_sums(study, grouping), statistic.between
    own, scale = sums.measure(statistic.own), _scale(study, sums, statistic)
    side = np.sign(own.value)
    is_tested = contrast.can_judge(sums) & contrast.can_judge(sums.rest())
    own_p_value = np.where(is_tested, conservative_p_value(own, statistic.error(sums)), np.nan)
    is_miscalibrated = holm(own_p_value) < (1 - own.confidence if declared else ALPHA)

    def p_value_against(others: ResampledSums) -> np.ndarray:
        found = contrast(sums, others)
        return np.where(side * found.gap.value * scale >= limit, np.fmin(found.p_value, 1), 1)

    p_value = p_value_against(sums.rest())
    if grouping.size > 2 and calibration_statistics(study).at_face_value:
        # Where most groups are off, each is much like the rest, and only the group that is least so shows the gap.
        common = sums.measure(contrast.metric)
        ends = np.where(is_tested, [common.high, -common.low], np.inf)
        lowest, highest = np.nan_to_num(ends, nan=np.inf).argmin(axis=1)
        pairwise = p_value_against(take_groups(sums, np.where(side > 0, lowest, highest)))
        p_value = np.minimum(2 * np.minimum(p_value, pairwise * (grouping.size - 1)), 1)
    near, far = np.where(side > 0, (own.low, own.high), (own.high, own.low))
    sizes = (np.where(is_miscalibrated, side * each * scale, np.nan) for each in (own.value, near, far))
    compared = ContrastResult(own, own, own, np.where(is_tested, p_value, np.nan), *sizes)
    return GroupTest(grouping, contrast, compared, declared)


def _scale(study: Study, sums: ResampledSums, statistic: CalibrationStatistic) -> np.ndarray:
    """Return the factor that turns each group's statistic into a size on the scale of the limit.

    A bias in a non-negative amount is also sized as observed over expected, since the residuals' spread may dwarf it.
    """
    found, own = calibration_statistics(study), sums.measure(statistic.own).value
    scale = statistic.between.size(np.ones(len(own)), sums, sums)
    if statistic is found.level:
        observed, predicted = sums.mean(found.outcome), sums.mean(found.predicted)
        if _is_non_negative(study):
            excess = np.abs(observed - predicted) / np.maximum(np.minimum(observed, predicted), 0)
            scale = np.fmax(scale, np.minimum(excess, 1) / np.abs(own))
        # A finding must agree in sign with the means that it quotes.
        return np.where(own * (observed - predicted) > 0, scale, 0)
    return scale


@memoize
def _is_non_negative(study: Study) -> bool:
    """Return whether the outcome is a number that is never negative, so that ratios of it have a meaning."""
    return study.traits.predicts_amounts and not study.test.tally([BELOW_ZERO])[BELOW_ZERO][0, 0]

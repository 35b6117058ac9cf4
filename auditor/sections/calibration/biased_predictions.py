"""Whether predicted numbers are right on average, overall and at every level of the prediction."""

from dataclasses import replace
from functools import partial

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.measures import measures
from auditor.analysis.registry import Evidence, Inconclusive, analysis, check
from auditor.analysis.scored_sets import labelled_monitoring
from auditor.analysis.views import prediction_as_score
from auditor.record.record import Record
from auditor.record.rows import MODEL, Basis, Finding, Measure
from auditor.record.tags import Tag
from auditor.sections.calibration import thresholds
from auditor.sections.calibration.diagram import BANDS, band_sums, reliability_diagram, smoothed_curve
from auditor.sections.calibration.equivalence import (
    Deviation,
    interval_with_dof,
    judge_each_set,
    p_value_within,
)
from auditor.sections.calibration.results import Band, CalibrationTag, IntervalWithDof, Means
from auditor.sections.calibration.sentences import mean_names
from auditor.stats.metric import POSITIVE, ROWS, TermValues, metric
from auditor.stats.metrics.binary import EVENTS
from auditor.stats.metrics.forecast import VOLUME
from auditor.stats.metrics.regression import (
    ABOVE_ZERO,
    ACTUAL,
    ACTUAL_SQUARED,
    BELOW_ZERO,
    OUTCOME,
    mean_error,
    observed_expected,
    rmse,
)
from auditor.stats.significance import ALPHA, holm
from auditor.study.dataset import Dataset
from auditor.study.study import Study

METRICS = (mean_error, observed_expected)


@metric("mean outcome")
def _mean_outcome(s: TermValues) -> np.ndarray:
    """Return the mean outcome. Only the errors are resampled, since a band's predictions are taken as fixed."""
    errors = mean_error(s)
    return errors - errors[0] + s[EVENTS][0] / s[ROWS][0]


# A band with few claims has small errors and would look precise. Its precision is that of its outcomes above zero.
_mean_amount = replace(_mean_outcome, bounds=POSITIVE, base=(ABOVE_ZERO,), skewed=(OUTCOME,))


@analysis("calibration.means", "Observed against predicted means")
def means(study: Study) -> Evidence[Means]:
    needs.trait(study, study.traits.predicts_amounts)
    needs.cases(study, "actual")
    found, rows = _measure_set(study.test)
    if monitoring := labelled_monitoring(study):
        monitored, monitored_rows = _measure_set(monitoring)
        found, rows = found.model_copy(update={"monitoring": monitored}), rows + monitored_rows
    return Evidence(found, rows, smoothed_curve(study.test, prediction_as_score, MODEL))


def _measure_set(dataset: Dataset) -> tuple[Means, list[Measure]]:
    overall = dataset.tally([*METRICS, rmse, ACTUAL, ACTUAL_SQUARED, VOLUME], view=prediction_as_score)
    totals = dataset.tally(METRICS) if dataset.card.columns.exposure else overall
    variance = overall.mean(ACTUAL_SQUARED)[0] - overall.mean(ACTUAL)[0] ** 2
    is_signed = bool(overall[BELOW_ZERO][0, 0])
    band_metric = _mean_outcome if is_signed else _mean_amount
    bands = band_sums(dataset, prediction_as_score, BANDS, band_metric)
    found = Means(
        diagram=reliability_diagram(dataset, prediction_as_score, MODEL, bands, band_metric),
        rmse=overall.measure(rmse).value[0],
        spread=np.sqrt(max(variance, 0)),
        volume=overall.mean(VOLUME)[0],
        mean_error=interval_with_dof(overall.measure(mean_error)),
        observed_expected=None if is_signed else interval_with_dof(overall.measure(observed_expected)),
    )
    return found, measures(totals, METRICS, paired=METRICS, dataset=dataset.role)


@check(
    "biased-predictions",
    "Are predictions right on average, low and high alike?",
    reads=means,
    limit=thresholds.BIAS_LIMIT,
    related=[Tag.LATER_RESULTS],
    tags=[Tag.CALIBRATION, CalibrationTag.MEANS],
)
def biased_predictions(found: Means, record: Record, limit: float) -> list[Finding]:
    """Compares outcomes with predictions in total and in ten bands, in the test set and in the monitoring set.

    At the default limit of 0.5 the finding is medium when observed over expected is off by a factor of 1.1, or the
    bands' gaps add up to a quarter of all outcomes. Where outcomes can be negative, the mean error is held to a tenth
    of their mean size instead. All of these scale with the limit.

    Outcomes far from zero hide a bias from any ratio. So a mean error also counts from half the limit in the outcomes'
    standard deviations, and any gap from the limit times the root mean squared error, unless it is under a tenth of a
    standard deviation.

    The evidence must rule out an error of half the material size. A pass must rule out one and a half times that size.
    """
    return judge_each_set(partial(_judge_set, record, limit), found, found.monitoring)


def _judge_set(record: Record, limit: float, found: Means, role: str) -> Finding | None:
    inconclusive = Inconclusive(f"A material bias is neither shown nor ruled out. More {record.study.unit} would tell.")
    if not found.volume or found.mean_error is None or found.rmse is None or found.spread is None:
        raise inconclusive
    confidence = record.provenance.confidence
    absolute_limit = max(limit * found.rmse, thresholds.NEGLIGIBLE_STD * found.spread)
    deviations = _overall_deviations(found, limit, absolute_limit)
    is_biased_overall = any(each.is_large and each.p_value(confidence) < ALPHA for each in deviations)
    band_limit = _material_gap(found, limit, absolute_limit)
    biased_bands = [] if band_limit is None else _biased_bands(found, band_limit, confidence)
    if is_biased_overall or biased_bands:
        return _finding(record, found, biased_bands, is_biased_overall=is_biased_overall)
    if band_limit is not None or not all(each.is_ruled_out for each in deviations):
        raise inconclusive
    return None


def _overall_deviations(found: Means, limit: float, absolute_limit: float) -> list[Deviation]:
    """Return the overall bias on each scale on which it can be material."""
    assert found.mean_error and found.volume is not None and found.spread is not None
    ratio = found.observed_expected
    material = min(absolute_limit, thresholds.BIAS_IN_STD * limit * found.spread) or absolute_limit
    if ratio is None or ratio.value is None:
        return [Deviation(found.mean_error, min(material, thresholds.BIAS_OF_TOTAL * limit * found.volume))]
    return [
        Deviation(found.mean_error, material),
        Deviation(ratio, np.log1p(thresholds.BIAS_OF_TOTAL * limit), is_ratio=True),
    ]


def _material_gap(found: Means, limit: float, absolute_limit: float) -> float | None:
    """Return the smallest material size that the bands' gaps exceed, or None."""
    bands = found.diagram.bands
    gaps, sizes = np.abs([band.gap for band in bands]), [band.n for band in bands]
    exceeded = [absolute_limit] if np.sqrt(np.average(gaps**2, weights=sizes)) > absolute_limit else []
    if found.observed_expected and found.volume:
        relative_limit = thresholds.BAND_GAPS_OF_TOTAL * limit * found.volume
        if np.average(gaps, weights=sizes) > relative_limit:
            exceeded.append(relative_limit)
    return min(exceeded, default=None)


def _biased_bands(found: Means, material: float, confidence: float) -> list[Band]:
    """Return the bands whose gap exceeds the tolerated size, after Holm's correction."""
    bands = found.diagram.bands
    observed = _with_pooled_tails(bands) if found.observed_expected else [band.observed for band in bands]
    centres, slack = np.array([band.predicted for band in bands], float), thresholds.TOLERATED * material
    p_values = [
        p_value_within(each, centre - slack, centre + slack, confidence)
        for each, centre in zip(observed, centres, strict=True)
    ]
    return [band for band, p in zip(bands, holm(np.array(p_values)), strict=True) if p < ALPHA]


def _with_pooled_tails(bands: list[Band]) -> list[IntervalWithDof]:
    """Return the bands' mean amounts, each with an upper end at least as far, in proportion, as the average band's.

    A band that missed its largest amounts by luck looks both low and precise. The other bands show what it missed.
    """
    values, highs = np.array([(band.observed.value, band.observed.high) for band in bands], float).T
    log_margins = np.log(highs / values)
    if not (known := np.isfinite(log_margins)).any():
        return [band.observed for band in bands]
    highs = values * np.exp(np.maximum(log_margins, log_margins[known].mean()))
    return [band.observed.with_numbers(high=high) for band, high in zip(bands, highs, strict=True)]


def _finding(record: Record, found: Means, biased_bands: list[Band], *, is_biased_overall: bool) -> Finding:
    assert found.mean_error and found.mean_error.value is not None
    overall, ratio = found.diagram, found.observed_expected
    signs = {band.gap > 0 for band in biased_bands}
    if is_biased_overall:
        state = f"too {'low' if found.mean_error.value > 0 else 'high'}{' on average' * (len(signs) > 1)}"
    elif len(signs) > 1:
        state = "too high in places, too low in others"
    else:
        state = f"too {'low' if True in signs else 'high'} over part of their range"
    mean = mean_names(record)[1]
    total = f"The {mean} is {wording.amount(overall.observed)}, where {wording.amount(overall.predicted)} was "
    if has_ratio := ratio is not None and ratio.value is not None:
        total += f"predicted: observed over expected is {wording.estimate(ratio)}, and 1 is right."
    else:
        total += f"predicted: a mean error of {wording.estimate(found.mean_error, signed=True)}."
    sentences = [total]
    if biased_bands:
        worst = max(biased_bands, key=lambda band: abs(band.gap))
        sentences.append(
            f"For {record.cases(worst.n)} predicted at about {wording.amount(worst.predicted)}, the "
            f"{mean} was {wording.estimate(worst.observed)}."
        )
    return Finding(
        severity="medium",
        title=f"Predictions are {state}",
        message=wording.paragraph(
            *(sentences if is_biased_overall else sentences[::-1]), "Errors of one sign do not cancel."
        ),
        advice="Have the predictions corrected on recent cases before adding them up or planning from them.",
        basis=[Basis(metric=(observed_expected if has_ratio else mean_error).name)] if is_biased_overall else [],
    )

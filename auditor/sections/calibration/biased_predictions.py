"""Whether predicted numbers are right on average, overall and at every level of the prediction."""

from dataclasses import replace
from functools import partial

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.measures import measures
from auditor.analysis.registry import Evidence, Inconclusive, analysis, check
from auditor.analysis.scored_sets import labelled_monitoring
from auditor.record.record import Record
from auditor.record.rows import MODEL, Basis, Finding, Measure
from auditor.record.tags import Tag
from auditor.sections.calibration.diagram import BANDS, diagram, in_bands, smooth_line
from auditor.sections.calibration.judging import TOLERATED, Deviation, in_each_set
from auditor.sections.calibration.results import Band, Diagram, Means, Tested
from auditor.sections.calibration.tested import p_outside, tested
from auditor.stats.cases import Cases
from auditor.stats.metric import POSITIVE, ROWS, Terms, metric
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
from auditor.study.rows import Rows
from auditor.study.study import Study

# What is material, as multiples of the limit. In brackets, at its default.
OF_THE_TOTAL = 0.2  # (10%) the customary band for actual over expected claims, and for a forecast's bias
OF_THE_SPREAD = 0.5  # (0.25 standard deviations) the same move of the mean as `prevalence-shift` reports
MISPLACED = 0.5  # (25% of the total, summed over the bands) the size that `miscalibration` takes as material
NEGLIGIBLE = 0.1  # standard deviations, at any limit: half of Cohen's "small" effect
METRICS = (mean_error, observed_expected)


@metric("mean outcome")
def _mean_outcome(s: Terms) -> np.ndarray:
    """The bands' predictions are taken as fixed, so only the errors are resampled."""
    errors = mean_error(s)
    return errors - errors[0] + s[EVENTS][0] / s[ROWS][0]


# A band with few claims has small errors and would look precise. Its precision is that of its outcomes above zero.
_mean_amount = replace(_mean_outcome, bounds=POSITIVE, base=(ABOVE_ZERO,), skewed=(OUTCOME,))


def _predictions(rows: Rows) -> Cases:
    return rows.cases.replace(score=rows.cases.predicted)


@analysis("calibration.means", "Observed against predicted means")
def means(study: Study) -> Evidence[Means]:
    needs.trait(study, study.traits.predicts_amounts)
    needs.cases(study, "actual")
    found, rows = _measured(study.test)
    if monitoring := labelled_monitoring(study):
        later, later_rows = _measured(monitoring)
        found, rows = found.model_copy(update={"monitoring": later}), rows + later_rows
    return Evidence(found, rows, smooth_line(study.test, _predictions, MODEL))


def _measured(dataset: Dataset) -> tuple[Means, list[Measure]]:
    overall = dataset.tally([*METRICS, rmse, ACTUAL, ACTUAL_SQUARED, VOLUME])
    variance = overall.mean(ACTUAL_SQUARED)[0] - overall.mean(ACTUAL)[0] ** 2
    is_signed = bool(overall[BELOW_ZERO][0, 0])
    in_band = _mean_outcome if is_signed else _mean_amount
    bands = in_bands(dataset, _predictions, BANDS, in_band)
    found = Means(
        diagram=Diagram(label=MODEL, **diagram(dataset, _predictions, bands, in_band)),
        rmse=overall.measure(rmse).value[0],
        spread=np.sqrt(max(variance, 0)),
        volume=overall.mean(VOLUME)[0],
        mean_error=tested(overall.measure(mean_error)),
        observed_expected=None if is_signed else tested(overall.measure(observed_expected)),
    )
    return found, measures(overall, METRICS, paired=METRICS, dataset=dataset.role)


@check(
    "biased-predictions",
    "Are predictions right on average, low and high alike?",
    reads=means,
    limit=0.5,
    related=[Tag.LATER_RESULTS],
    tags=[Tag.CALIBRATION],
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
    return in_each_set(partial(_judged, record, limit), found, found.monitoring)


def _judged(record: Record, limit: float, found: Means, role: str) -> Finding | None:
    unsettled = Inconclusive(f"A material bias is neither shown nor ruled out. More {record.study.unit} would tell.")
    if not found.volume or found.mean_error is None or found.rmse is None or found.spread is None:
        raise unsettled
    confidence = record.provenance.confidence
    in_units = max(limit * found.rmse, NEGLIGIBLE * found.spread)
    scales = _scales(found, limit, in_units)
    is_off = any(each.is_large and each.p_value(confidence) < ALPHA for each in scales)
    band_limit = _material_gap(found, limit, in_units)
    off_bands = [] if band_limit is None else _shown_off(found, band_limit, confidence)
    if is_off or off_bands:
        return _finding(record, found, off_bands, is_off=is_off)
    if band_limit is not None or not all(each.is_ruled_out for each in scales):
        raise unsettled
    return None


def _scales(found: Means, limit: float, in_units: float) -> list[Deviation]:
    """Return the overall bias on each scale on which it can be material."""
    assert found.mean_error and found.volume is not None and found.spread is not None
    ratio, material = found.observed_expected, min(in_units, OF_THE_SPREAD * limit * found.spread) or in_units
    if ratio is None or ratio.value is None:
        return [Deviation(found.mean_error, min(material, OF_THE_TOTAL * limit * found.volume))]
    return [Deviation(found.mean_error, material), Deviation(ratio, np.log1p(OF_THE_TOTAL * limit), is_ratio=True)]


def _material_gap(found: Means, limit: float, in_units: float) -> float | None:
    """Return the smallest material size that the bands' gaps exceed, or None."""
    bands = found.diagram.bands
    gaps, sizes = np.abs([band.gap for band in bands]), [band.n for band in bands]
    exceeded = [in_units] if np.sqrt(np.average(gaps**2, weights=sizes)) > in_units else []
    if found.observed_expected and found.volume and np.average(gaps, weights=sizes) > MISPLACED * limit * found.volume:
        exceeded.append(MISPLACED * limit * found.volume)
    return min(exceeded, default=None)


def _shown_off(found: Means, material: float, confidence: float) -> list[Band]:
    bands = found.diagram.bands
    observed = _with_pooled_tails(bands) if found.observed_expected else [band.observed for band in bands]
    centres, slack = np.array([band.predicted for band in bands], float), TOLERATED * material
    p_values = [
        p_outside(each, centre - slack, centre + slack, confidence)
        for each, centre in zip(observed, centres, strict=True)
    ]
    return [band for band, p in zip(bands, holm(np.array(p_values)), strict=True) if p < ALPHA]


def _with_pooled_tails(bands: list[Band]) -> list[Tested]:
    """Return the bands' mean amounts, each with an upper end at least as far, in proportion, as the average band's.

    A band that missed its largest amounts by luck looks both low and precise. The other bands show what it missed.
    """
    values, highs = np.array([(band.observed.value, band.observed.high) for band in bands], float).T
    reaches = np.log(highs / values)
    if not (known := np.isfinite(reaches)).any():
        return [band.observed for band in bands]
    highs = values * np.exp(np.maximum(reaches, reaches[known].mean()))
    return [band.observed.with_numbers(high=high) for band, high in zip(bands, highs, strict=True)]


def _finding(record: Record, found: Means, off_bands: list[Band], *, is_off: bool) -> Finding:
    assert found.mean_error and found.mean_error.value is not None
    overall, ratio = found.diagram, found.observed_expected
    signs = {band.gap > 0 for band in off_bands}
    if is_off:
        state = f"too {'low' if found.mean_error.value > 0 else 'high'}{' on average' * (len(signs) > 1)}"
    else:
        state = "too high in places, too low in others"
        state = state if len(signs) > 1 else f"too {'low' if True in signs else 'high'} over part of their range"
    total = f"The mean outcome is {wording.number(overall.observed)}, where {wording.number(overall.predicted)} was "
    if has_ratio := ratio is not None and ratio.value is not None:
        total += f"predicted: observed over expected is {wording.estimate(ratio)}, and 1 is right."
    else:
        total += f"predicted: a mean error of {wording.estimate(found.mean_error, signed=True)}."
    sentences = [total]
    if off_bands:
        worst = max(off_bands, key=lambda band: abs(band.gap))
        sentences.append(
            f"For {worst.n:,} {record.terms.cases} predicted at about {wording.number(worst.predicted)}, the mean "
            f"outcome was {wording.estimate(worst.observed)}."
        )
    return Finding(
        severity="medium",
        title=f"Predictions are {state}",
        message=wording.paragraph(*(sentences if is_off else sentences[::-1]), "Errors of one sign do not cancel."),
        advice="Correct the predictions on recent cases, or retrain, before adding them up or planning from them.",
        basis=[Basis(metric=(observed_expected if has_ratio else mean_error).name)] if is_off else [],
    )

"""Tests of whether predicted amounts would fit far better under another reading: a transformation or an offset.

The null hypothesis is a model that is merely biased: the same predictions, times or plus a constant.
"""

from collections.abc import Mapping

import numpy as np
from scipy.special import xlogy

from auditor.sections.outputs.results import Cause
from auditor.sections.outputs.thresholds import (
    ERROR_RATIO,
    FITTED_LEVEL,
    GROSS_GAP_STDS,
    GROSS_LEVEL,
    GROSS_RELATIVE_BIAS,
    MAX_BIAS_STDS,
    MAX_ERROR_LEFT,
    MIN_ERROR_LEFT,
    MIN_IN_DOMAIN,
    MIN_OFFSET_STDS,
    RIGHT_LEVEL,
    WRONG_LEVEL,
    Z_BETTER_THAN_BIAS,
    Z_CERTAIN,
    Z_NO_WORSE,
)

TRANSFORMS: dict[Cause, np.ufunc] = {"log": np.log, "log1p": np.log1p, "log10": np.log10, "untransformed": np.positive}


def z_of_mean(values: np.ndarray) -> float:
    """Return the z statistic of the mean against zero."""
    return float(values.mean() * np.sqrt(len(values)) / max(values.std(), np.finfo(float).tiny ** 0.5))


def level_ratio(actual: np.ndarray, predicted: np.ndarray) -> float:
    """Return the ratio of the larger to the smaller mean, or 1 if the means do not clearly differ."""
    if abs(z_of_mean(actual - predicted)) < Z_CERTAIN:
        return 1.0
    low, high = sorted([abs(actual.mean()), abs(predicted.mean())])
    return high / low if actual.mean() * predicted.mean() > 0 else np.inf


def transform_of(
    actual: np.ndarray, predicted: np.ndarray, raw: np.ndarray, *, is_training: bool = False
) -> Cause | None:
    """Return the transformation of the outcome that the `raw` output predicts, if `predicted` reads it wrongly.

    On the rows that it was fitted to, a model of the mean has almost exactly the level of its own outcome.
    """
    if (factor := level_ratio(actual, predicted)) < WRONG_LEVEL or not actual.std():
        return None
    is_gross = factor > GROSS_LEVEL and abs((actual - predicted).mean()) > GROSS_GAP_STDS * np.arcsinh(actual).std()
    errors: dict[Cause, float] = {}
    for name, transform in TRANSFORMS.items():
        with np.errstate(all="ignore"):
            inside = np.isfinite(transform(actual))
            if inside.mean() < MIN_IN_DOMAIN or np.allclose(transform(predicted), raw):
                continue
        outcome = transform(actual[inside])
        residual = outcome - raw[inside]
        if is_gross:
            # The level alone shows it, also for a weak model, or after the outcomes have drifted.
            is_level = abs(residual.mean()) < max(outcome.std(), GROSS_RELATIVE_BIAS * abs(outcome.mean()))
            fits = is_level and residual.var() < ERROR_RATIO * outcome.var()
        else:
            debiased = (
                transform(each.clip(actual[inside].min())) for each in _debiased(actual[inside], predicted[inside])
            )
            *z_bias, z_line = (
                z_of_mean(_squared_deviations(outcome - each) - _squared_deviations(residual)) for each in debiased
            )
            if is_training:
                fits = abs(residual.mean()) < FITTED_LEVEL * outcome.std() and min(z_bias) > Z_NO_WORSE
            else:
                is_level = (
                    abs(residual.mean()) < MAX_BIAS_STDS * outcome.std()
                    or abs(z_of_mean(residual)) < Z_BETTER_THAN_BIAS
                )
                fits = is_level and min(z_bias) > Z_BETTER_THAN_BIAS and z_line > Z_NO_WORSE
        if fits:
            errors[name] = float(np.mean(residual**2) / outcome.var())
    # Far from zero, log and log1p are the same, and the first is named.
    return min(errors, key=lambda name: round(errors[name], 3), default=None)


def _debiased(actual: np.ndarray, predicted: np.ndarray) -> list[np.ndarray]:
    """Return the predictions shifted to the outcomes' level, scaled to it where they can be, and fitted by a line."""
    centred = predicted - predicted.mean()
    slope = np.mean(centred * actual) / centred.var() if centred.var() else 0.0
    scaled = [predicted * actual.mean() / predicted.mean()] if predicted.mean() > 0 else []
    return [actual.mean() + centred, *scaled, actual.mean() + slope * centred]


def _squared_deviations(residuals: np.ndarray) -> np.ndarray:
    return (residuals - residuals.mean()) ** 2


def is_off_scale(actual: np.ndarray, predicted: np.ndarray) -> bool:
    """Return whether predictions correlate with the outcomes at a size beyond any bias, as in other units."""
    if not (actual.std() and predicted.std()):
        return False
    size, spread = np.log([np.abs(predicted).mean() / np.abs(actual).mean(), predicted.std() / actual.std()])
    is_stretched = min(abs(size), abs(spread)) > np.log(GROSS_LEVEL) and size * spread > 0
    is_displaced = abs(size) > np.log(GROSS_LEVEL) and abs((actual - predicted).mean()) > GROSS_LEVEL * actual.std()
    if not (is_stretched or is_displaced):
        return False
    correlation = np.corrcoef(actual, predicted)[0, 1]
    best_linear_error = actual.var() * (1 - correlation**2)
    return bool(
        correlation * np.sqrt(len(actual)) > Z_CERTAIN
        and np.mean((actual - predicted) ** 2) > ERROR_RATIO * best_linear_error
    )


def find_exposure(
    columns: Mapping[str, np.ndarray], actual: np.ndarray, predicted: np.ndarray, intercept: float | None
) -> str | None:
    """Return the column by which, or by whose exponential, predicted rates should have been multiplied.

    The product must have the right level, with or without the `intercept` that stands in for a missing offset.
    """
    if actual.min() < 0 or predicted.min() <= 0 or level_ratio(actual, predicted) < WRONG_LEVEL:
        return None
    before = _deviance(actual, predicted)
    gains: dict[str, float] = {}
    with np.errstate(all="ignore"):
        for name, values in columns.items():
            for exposure in (values, np.exp(values)):
                corrected = predicted * exposure
                if not (np.isfinite(corrected.sum()) and corrected.min() > 0):
                    continue
                after = _deviance(actual, corrected)
                is_level = any(level_ratio(actual, corrected / each) < RIGHT_LEVEL for each in (1, intercept) if each)
                if is_level and z_of_mean(before - after) > Z_CERTAIN and after.mean() > MIN_ERROR_LEFT * before.mean():
                    gains[name] = max((before - after).mean(), gains.get(name, -np.inf))
    return max(gains, key=gains.__getitem__, default=None)


def find_offset(columns: Mapping[str, np.ndarray], actual: np.ndarray, predicted: np.ndarray) -> str | None:
    """Return the column that, added to predictions with a wrong level, removes most of the error variance."""
    errors = actual - predicted
    if level_ratio(actual, predicted) < WRONG_LEVEL or abs(errors.mean()) < MIN_OFFSET_STDS * errors.std():
        return None
    left = {name: np.var(errors - values) / errors.var() for name, values in columns.items()}
    return min(
        (name for name in left if MIN_ERROR_LEFT < left[name] < MAX_ERROR_LEFT), key=left.__getitem__, default=None
    )


def _deviance(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Return each row's Poisson deviance, once the predictions are scaled to the outcomes' total."""
    scaled = predicted * actual.sum() / predicted.sum()
    return 2 * (xlogy(actual, actual / scaled) - actual + scaled)

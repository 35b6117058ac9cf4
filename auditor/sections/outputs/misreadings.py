"""Tests of whether predicted amounts would fit far better under another reading.

Each holds that reading against the model that is merely biased: the same predictions, times or plus a constant. The
limits were set by simulation; `tests/sections/outputs/test_prediction_scale.py` repeats it in small.
"""

from collections.abc import Mapping

import numpy as np
from scipy.special import xlogy

from auditor.sections.outputs.results import Cause

SURE = 4.0  # standard errors; several readings are tried, and a finding is high
BETTER = 2.5  # standard errors by which a reading must beat mere bias, once the level is known to be wrong
WRONG_LEVEL = 1.2  # outcomes over predictions, or the inverse, below which no other reading is looked for
GROSS_LEVEL = 5.0  # from which it is beyond any bias
RIGHT_LEVEL = 1.1
FITTED_LEVEL = 0.02  # standard deviations of the outcome
EXACT = 0.01  # of the error: a column that leaves less was computed from the outcome
TRANSFORMS: dict[Cause, np.ufunc] = {"log": np.log, "log1p": np.log1p, "log10": np.log10, "untransformed": np.positive}


def z_of_mean(values: np.ndarray) -> float:
    """Return the mean in standard errors."""
    return float(values.mean() * np.sqrt(len(values)) / max(values.std(), np.finfo(float).tiny ** 0.5))


def level_factor(actual: np.ndarray, predicted: np.ndarray) -> float:
    """Return how many times too high or too low the predictions surely are: 1 if they may be right."""
    if abs(z_of_mean(actual - predicted)) < SURE:
        return 1.0
    low, high = sorted([abs(actual.mean()), abs(predicted.mean())])
    return high / low if actual.mean() * predicted.mean() > 0 else np.inf


def transform_of(
    actual: np.ndarray, predicted: np.ndarray, raw: np.ndarray, *, is_training: bool = False
) -> Cause | None:
    """Return the transformation of the outcome that the `raw` output predicts, if `predicted` reads it wrongly.

    On the rows that it was fitted to, a model of the mean has almost exactly the level of its own outcome.
    """
    if (factor := level_factor(actual, predicted)) < WRONG_LEVEL or not actual.std():
        return None
    # A gap that is also large beside the spread of a logarithm is hardly closed by chance.
    is_gross = factor > GROSS_LEVEL and abs((actual - predicted).mean()) > 3 * np.arcsinh(actual).std()
    errors: dict[Cause, float] = {}
    for name, transform in TRANSFORMS.items():
        with np.errstate(all="ignore"):
            inside = np.isfinite(transform(actual))
            if inside.mean() < 0.99 or np.allclose(transform(predicted), raw):
                continue
        outcome = transform(actual[inside])
        residual = outcome - raw[inside]
        if is_gross:
            # The level alone shows it, also for a weak model, or after the outcomes have drifted.
            is_level = abs(residual.mean()) < max(outcome.std(), abs(outcome.mean()) / 20)
            fits = is_level and residual.var() < 2 * outcome.var()
        else:
            rivals = (
                transform(each.clip(actual[inside].min())) for each in _debiased(actual[inside], predicted[inside])
            )
            *biases, line = (z_of_mean(_spread(outcome - each) - _spread(residual)) for each in rivals)
            if is_training:
                fits = abs(residual.mean()) < FITTED_LEVEL * outcome.std() and min(biases) > -1
            else:
                is_level = abs(residual.mean()) < outcome.std() / 10 or abs(z_of_mean(residual)) < BETTER
                fits = is_level and min(biases) > BETTER and line > -1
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


def _spread(residuals: np.ndarray) -> np.ndarray:
    return (residuals - residuals.mean()) ** 2


def is_off_scale(actual: np.ndarray, predicted: np.ndarray) -> bool:
    """Whether predictions follow the outcomes, but at a size that is beyond any bias, as in other units."""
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
        correlation * np.sqrt(len(actual)) > SURE and np.mean((actual - predicted) ** 2) > 2 * best_linear_error
    )


def exposure_among(
    columns: Mapping[str, np.ndarray], actual: np.ndarray, predicted: np.ndarray, intercept: float | None
) -> str | None:
    """Return the column by which, or by whose exponent, predicted rates should have been multiplied.

    That must also put their level right, with or without the `intercept` that stands in for a missing offset.
    """
    if actual.min() < 0 or predicted.min() <= 0 or level_factor(actual, predicted) < WRONG_LEVEL:
        return None
    before = _deviance(actual, predicted)
    gains: dict[str, float] = {}
    with np.errstate(all="ignore"):
        for name, values in columns.items():
            for exposure in (values, np.exp(values)):
                mended = predicted * exposure
                if not (np.isfinite(mended.sum()) and mended.min() > 0):
                    continue
                after = _deviance(actual, mended)
                is_level = any(level_factor(actual, mended / each) < RIGHT_LEVEL for each in (1, intercept) if each)
                if is_level and z_of_mean(before - after) > SURE and after.mean() > EXACT * before.mean():
                    gains[name] = max((before - after).mean(), gains.get(name, -np.inf))
    return max(gains, key=gains.__getitem__, default=None)


def offset_among(columns: Mapping[str, np.ndarray], actual: np.ndarray, predicted: np.ndarray) -> str | None:
    """Return the column that, added to predictions whose level is wrong, removes most of what else they miss."""
    errors = actual - predicted
    if level_factor(actual, predicted) < WRONG_LEVEL or abs(errors.mean()) < errors.std() / 2:
        return None
    left = {name: np.var(errors - values) / errors.var() for name, values in columns.items()}
    return min((name for name in left if EXACT < left[name] < 0.5), key=left.__getitem__, default=None)


def _deviance(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Return each row's Poisson deviance, once the predictions are scaled to the outcomes' total."""
    scaled = predicted * actual.sum() / predicted.sum()
    return 2 * (xlogy(actual, actual / scaled) - actual + scaled)

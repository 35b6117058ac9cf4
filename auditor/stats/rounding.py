"""Infers the precision to which numbers were rounded."""

from dataclasses import dataclass

import numpy as np

MAX_DECIMALS = 12
MAX_DIGITS = 7  # what single precision holds
FLOAT32_EPS = float(np.finfo(np.float32).eps)
MAX_FLOAT32_INTEGER = 2**24
MIN_SHARE = 0.98  # of values that fit a precision; a few imputed means do not change it


@dataclass(frozen=True)
class Precision:
    decimals: int = MAX_DECIMALS
    digits: int = MAX_DIGITS  # significant ones

    def __and__(self, other: "Precision") -> "Precision":
        return Precision(min(self.decimals, other.decimals), min(self.digits, other.digits))

    def step(self, values: np.ndarray) -> np.ndarray | float:
        """Return the unit of each value's last digit."""
        if self.digits == MAX_DIGITS:
            return 10.0**-self.decimals
        magnitude = np.floor(np.log10(np.where(np.abs(values) > 0, np.abs(values), 1)))
        return np.maximum(10.0 ** (magnitude + 1 - self.digits), 10.0**-self.decimals)

    def holds(self, values: np.ndarray) -> np.ndarray:
        """Return a mask of the values that rounding leaves unchanged, up to float32 error."""
        step = self.step(values)
        return ~(np.abs(np.rint(values / step) * step - values) > np.minimum(FLOAT32_EPS * np.abs(values), step / 100))

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Round the values and cast them to float32, so that they compare equal whatever type they were stored in."""
        if self != FULL:
            step = self.step(values)
            values = np.rint(values / step) * step
        return np.where(
            (np.abs(values) > MAX_FLOAT32_INTEGER) & (self.decimals == 0), values, values.astype(np.float32)
        )


FULL = Precision()


def precision_of(*columns: np.ndarray) -> Precision:
    """Return the coarsest precision among the columns."""
    shared = FULL
    for values in columns:
        known = values[np.isfinite(values) & (values != 0)]
        if len(known):
            shared &= _precision(known)
    return shared


def _precision(values: np.ndarray) -> Precision:
    def fits(precision: Precision) -> bool:
        return bool(precision.holds(values).mean() >= MIN_SHARE)

    fixed = next((each for each in map(Precision, range(MAX_DECIMALS)) if fits(each)), FULL)
    # Numbers with fixed decimals also have few digits, so digits count only where they round small values less.
    digits = next((each for each in range(2, MAX_DIGITS) if fits(Precision(digits=each))), MAX_DIGITS)
    floating = Precision(fixed.decimals, digits)
    if np.mean(floating.step(values) > 2 * fixed.step(values)) > 1 - MIN_SHARE:
        return floating
    return fixed if np.median(FLOAT32_EPS * np.abs(values)) < fixed.step(values) or fixed.decimals == 0 else FULL

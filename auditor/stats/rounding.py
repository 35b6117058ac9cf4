"""How finely numbers were written down."""

from dataclasses import dataclass

import numpy as np

MOST_DECIMALS = 12
MOST_DIGITS = 7  # what single precision holds
SINGLE = float(np.finfo(np.float32).eps)
WHOLE_IN_SINGLE = 2**24
NEARLY_ALL = 0.98  # a few filled-in values, such as a mean, do not make a column any finer


@dataclass(frozen=True)
class Precision:
    decimals: int = MOST_DECIMALS
    digits: int = MOST_DIGITS  # significant ones

    def __and__(self, other: "Precision") -> "Precision":
        return Precision(min(self.decimals, other.decimals), min(self.digits, other.digits))

    def step(self, values: np.ndarray) -> np.ndarray | float:
        """The unit of the last digit of each value."""
        if self.digits == MOST_DIGITS:
            return 10.0**-self.decimals
        magnitude = np.floor(np.log10(np.where(np.abs(values) > 0, np.abs(values), 1)))
        return np.maximum(10.0 ** (magnitude + 1 - self.digits), 10.0**-self.decimals)

    def holds(self, values: np.ndarray) -> np.ndarray:
        """Marks the values that rounding leaves as they are, but for the noise of single precision."""
        step = self.step(values)
        return ~(np.abs(np.rint(values / step) * step - values) > np.minimum(SINGLE * np.abs(values), step / 100))

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Rounded, and then cut to single precision, so that a change of type changes nothing."""
        if self != FULL:
            step = self.step(values)
            values = np.rint(values / step) * step
        return np.where((np.abs(values) > WHOLE_IN_SINGLE) & (self.decimals == 0), values, values.astype(np.float32))


FULL = Precision()


def precision_of(*columns: np.ndarray) -> Precision:
    """The finest that all of the columns have."""
    shared = FULL
    for values in columns:
        known = values[np.isfinite(values) & (values != 0)]
        if len(known):
            shared &= _precision(known)
    return shared


def _precision(values: np.ndarray) -> Precision:
    def fits(precision: Precision) -> bool:
        return bool(precision.holds(values).mean() >= NEARLY_ALL)

    fixed = next((each for each in map(Precision, range(MOST_DECIMALS)) if fits(each)), FULL)
    # Numbers with fixed decimals also have few digits, so digits count only where they round small values less.
    digits = next((each for each in range(2, MOST_DIGITS) if fits(Precision(digits=each))), MOST_DIGITS)
    floating = Precision(fixed.decimals, digits)
    if np.mean(floating.step(values) > 2 * fixed.step(values)) > 1 - NEARLY_ALL:
        return floating
    return fixed if np.median(SINGLE * np.abs(values)) < fixed.step(values) or fixed.decimals == 0 else FULL

"""The resampling engine: a Bayesian cluster bootstrap over buckets of units.

Units (rows, entities, queries, series or time blocks) are hashed into buckets. Rows are summed by bucket, so every
replicate of a sum is one product of random weights and bucket sums. All metrics, groups, baselines and scenarios
share the weights, so that any difference between them is paired.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np

from auditor import environment
from auditor.stats.cases import Cases
from auditor.stats.merging import Distinct

ENGINE = 1  # raise it with any change to the buckets or the weights: audits pair only within one version
BUCKETS = 1024
REPLICATES = 1000
MANY_GROUPS = 256  # past this, tallies are sparse and replicates fewer, to bound memory
SPARSE_REPLICATES = 200
THIN = 1 / 16  # the share of nonzero sums up to which a sparse product is the quicker
GROUPS_PER_BATCH = 512  # enough to amortise reading the weights

Tally = Any  # sums by group and bucket: an array, which is sparse where the groups are many
MAX_AUTOCORRELATION = 0.95  # at 1 the errors are a random walk, which has no mean
MIN_AUTOCORRELATION_Z = 2  # the usual two standard errors; a weaker autocorrelation is ignored


def splitmix64(values: np.ndarray, salt: int = 0) -> np.ndarray:
    """Hash whole numbers (the SplitMix64 finaliser), alike on every machine."""
    hashed = values.astype(np.uint64)
    hashed += np.uint64((salt + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        hashed ^= hashed >> np.uint64(shift)
        hashed *= np.uint64(factor)
    hashed ^= hashed >> np.uint64(31)
    return hashed


def fingerprint(units: np.ndarray, outcomes: np.ndarray) -> tuple[int, int]:
    """Return an order-independent digest of the cases, which can be summed over partitions."""
    hashed = units ^ splitmix64((outcomes + 0.0).view(np.uint64))
    return int(splitmix64(hashed, 1).sum()), int(splitmix64(hashed, 2).sum())


@dataclass(frozen=True, eq=False)
class Resampler:
    key: bytes  # never stored: with the weights, a reader could solve the replicates for rows
    few_units: Distinct | None  # when there are no more units than buckets, each has its own
    rows_per_unit: float
    confidence: float
    widening: float = 1.0  # a factor on every standard error, for autocorrelated units

    @classmethod
    def of(
        cls, cases: tuple[int, int], few_units: Distinct | None, rows_per_unit: float, seed: int, confidence: float
    ) -> "Resampler":
        """Return a resampler seeded by `seed` and by `cases`, their `fingerprint`."""
        key = sha256(repr((ENGINE, seed, [half % 2**64 for half in cases])).encode()).digest()
        return cls(key, few_units, rows_per_unit, confidence)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle without the weights, which workers do not need."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_weights")}

    @property
    def pairing(self) -> str:
        """A public digest that is equal for two audits exactly when their replicates are paired."""
        return sha256(self.key).hexdigest()

    @property
    def buckets(self) -> int:
        return BUCKETS if self.few_units is None else max(len(self.few_units), 1)

    def bucket_of(self, units: np.ndarray) -> np.ndarray:
        if self.few_units is None:
            return units.view(np.int64) & (BUCKETS - 1)
        return np.searchsorted(self.few_units.values, units) % self.buckets

    @cached_property
    def _weights(self) -> np.ndarray:
        """Bucket weights by replicate. Row 0 is all ones; the others are exponential, so that no group is emptied."""
        weights = np.random.default_rng(int.from_bytes(self.key)).standard_exponential((1 + REPLICATES, self.buckets))
        weights[0] = 1
        return weights

    @cached_property
    def _weights_by_bucket(self) -> np.ndarray:
        return np.ascontiguousarray(self._weights.T)

    def tallier(self, cases: Cases, group: np.ndarray, groups: int) -> Callable[[np.ndarray], Tally]:
        """Return a function that gives the weighted sums of a per-case value by group and bucket."""
        cell = cases.bucket if groups == 1 else group * self.buckets + cases.bucket
        summed = (_dense if groups <= MANY_GROUPS else _sparse)(cell, (groups, self.buckets))
        return summed if cases.weight is None else lambda values: summed(values * cases.weight)

    def replicate(self, tallies: Sequence[Tally]) -> list[np.ndarray]:
        """Return each tally's sums, with one column per group: the exact sum in row 0, then the replicates."""
        groups = tallies[0].shape[0]
        if groups > MANY_GROUPS:
            weights = np.ascontiguousarray(self._weights[: 1 + SPARSE_REPLICATES].T)
            return [(each @ weights).T for each in tallies]
        replicates, step = [], GROUPS_PER_BATCH // groups
        for start in range(0, len(tallies), step):
            batch = tallies[start : start + step]
            stacked = np.concatenate([each if isinstance(each, np.ndarray) else each.toarray() for each in batch])
            sums = stacked @ self._weights.T
            sums[:, 0] = stacked.sum(axis=1)  # a product may round equal rows differently, and ties must stay ties
            replicates += [each.T for each in sums.reshape(-1, groups, sums.shape[1])]
        return replicates

    def replicate_thin(self, tally: Tally) -> np.ndarray:
        """Like `replicate`, for one tally that `is_thin`."""
        return (tally @ self._weights_by_bucket).T


def compacted(tally: Tally) -> Tally:
    """Return a dense tally as a sparse one if it is mostly zeros."""
    with environment.IMPORT_LOCK:
        from scipy.sparse import csr_array

    return csr_array(tally) if isinstance(tally, np.ndarray) and np.count_nonzero(tally) <= THIN * tally.size else tally


def is_thin(tally: Tally) -> bool:
    """Return whether a tally of few groups is sparse, and still mostly zeros now that its partitions are added."""
    groups, buckets = tally.shape
    return not isinstance(tally, np.ndarray) and groups <= MANY_GROUPS and tally.nnz <= THIN * groups * buckets


def _dense(cell: np.ndarray, shape: tuple[int, int]) -> Callable[[np.ndarray], Tally]:
    return lambda values: np.bincount(cell, values, shape[0] * shape[1]).reshape(shape)


def _sparse(cell: np.ndarray, shape: tuple[int, int]) -> Callable[[np.ndarray], Tally]:
    """Return a function that sums values into a sparse tally. The cells are sorted only once."""
    with environment.IMPORT_LOCK:
        from scipy.sparse import csr_array

    occupied, place = np.unique(cell, return_inverse=True)
    group, bucket = np.divmod(occupied, shape[1])
    starts = np.searchsorted(group, np.arange(shape[0] + 1))
    return lambda values: csr_array((np.bincount(place, values), bucket, starts), shape)


def autocorrelation_inflation(time: np.ndarray, errors: np.ndarray, blocks: int) -> float:
    """Return the factor by which a bootstrap of time blocks understates the standard error of the mean error.

    The mean errors of successive periods are modelled as an AR(1) process.
    """
    _, period = np.unique(time, return_inverse=True)
    by_period = np.bincount(period, errors) / np.bincount(period)
    centred, periods = by_period - by_period.mean(), len(by_period)
    if blocks < 2 or not centred[1:] @ centred[:-1] > MIN_AUTOCORRELATION_Z / np.sqrt(periods) * (centred @ centred):
        return 1.0
    lag_one = centred[1:] @ centred[:-1] / (centred @ centred)
    rho = min(lag_one + (1 + 3 * lag_one) / periods, MAX_AUTOCORRELATION)  # corrects the small-sample bias
    of_all, of_a_block = (_variance_of_mean(rho, length) for length in (periods, periods / blocks))
    return float(np.sqrt(of_all * (blocks - 1) / (of_a_block - of_all)))


def _variance_of_mean(rho: float, length: float) -> float:
    """Return the variance of the mean of `length` values of an AR(1) process with unit variance."""
    return ((1 + rho) / (1 - rho) - 2 * rho * (1 - rho**length) / (length * (1 - rho) ** 2)) / length

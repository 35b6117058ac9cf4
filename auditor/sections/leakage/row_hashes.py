"""Row hashes that survive rounding and a change of type, so that duplicates get the same key."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np
import pandas as pd

from auditor.probes.encoding import EncodedFeature, encode_features, encoded_values
from auditor.sections.leakage.identifier_feature import identifier_features
from auditor.sections.leakage.thresholds import MIN_GRID_CELLS, MIN_GRID_STEPS, MIN_ROUNDED_SHARE
from auditor.stats.resampling import splitmix64
from auditor.stats.rounding import FULL, Precision, precision_of
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study
from auditor.tasks.labels import SYNONYMS

PRECISION_SAMPLE_ROWS = 2000
USUAL_DECIMALS = (1, 2, 3, 4)


@dataclass(frozen=True)
class RowHasher:
    """Hashes a row's features and outcome, each at a given precision."""

    features: Sequence[EncodedFeature]
    precisions: Sequence[Precision]
    outcome: Precision | None  # None if a set has no outcomes
    steps: float | None = None  # of the grid over each numeric feature's usual range; None for exact matching

    @property
    def is_gridded(self) -> bool:
        return self.steps is not None

    def cells(self, rows: Rows) -> Iterator[np.ndarray]:
        """Yield the hashes of the cells, one column at a time."""
        for feature, precision in zip(self.features, self.precisions, strict=True):
            plain = (
                _float_bits(self._quantised(rows, feature, precision))
                if feature.is_number
                else _text_hashes(rows, feature.name)
            )
            yield splitmix64(plain, crc32(feature.name.encode()))
        if self.outcome:
            yield splitmix64(_float_bits(self.outcome.apply(rows.outcomes.actual)))

    def _quantised(self, rows: Rows, feature: EncodedFeature, precision: Precision) -> np.ndarray:
        values = precision.apply(encoded_values(rows, feature))
        span = _grid_range(feature)
        return np.rint(values * (self.steps / span)) if self.steps and span else values

    def keys(self, rows: Rows) -> np.ndarray:
        """Return each row's key: the sum of its cells' hashes, so that a column can be subtracted again."""
        return sum(self.cells(rows), np.zeros(len(rows), np.uint64))

    def rounded_to(self, decimals: int) -> "RowHasher":
        return replace(self, precisions=[each & Precision(decimals) for each in self.precisions])

    def gridded(self) -> "RowHasher":
        """Return a hasher that snaps numbers to a grid, coarse enough that slight noise seldom changes a key."""
        columns = sum(_grid_range(each) > 0 for each in self.features)
        return replace(self, steps=max(MIN_GRID_STEPS, MIN_GRID_CELLS ** (1 / max(columns, 1))))


def _grid_range(feature: EncodedFeature) -> float:
    """Return the usual range of a numeric feature with many values, and 0 for any other."""
    return float(np.ptp(feature.edges)) if feature.edges is not None and len(feature.edges) > MIN_GRID_STEPS else 0.0


def _float_bits(values: np.ndarray) -> np.ndarray:
    """Return the bit patterns of floats, with one pattern for all NaNs and one for both zeros."""
    return np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)


def _text_hashes(rows: Rows, column: str) -> np.ndarray:
    labels = rows.labels(column)
    text = np.array([SYNONYMS.get(label, label) for label in labels.categories.str.lower().tolist()], object)
    return np.append(pd.util.hash_array(text, categorize=False), np.uint64(0))[labels.codes]


@memoize
def row_hashers(study: Study, *roles: str) -> list[RowHasher]:
    """Return a hasher at the precision that the sets share, and a coarser one if some rows were rounded further.

    Identifiers and the time are left out, since a duplicate is often given new ones.
    """
    ignored = {*identifier_features(study), study.card.columns.time}
    chosen = encode_features(study, [name for name in study.features if name not in ignored])
    samples = [study.sets[role].sample(PRECISION_SAMPLE_ROWS) for role in roles]
    precisions = [
        precision_of(*(encoded_values(rows, each) for rows in samples)) if each.is_number else FULL for each in chosen
    ]
    outcomes = [rows.outcomes.actual for rows in samples]
    shared = RowHasher(chosen, precisions, None if any(each is None for each in outcomes) else precision_of(*outcomes))
    newly_rounded = np.diff(np.max([list(_shares_rounded(rows, shared)) for rows in samples], axis=0), prepend=0)
    if newly_rounded.max() < MIN_ROUNDED_SHARE:
        return [shared]
    return [shared, shared.rounded_to(USUAL_DECIMALS[newly_rounded.argmax()])]


def _shares_rounded(rows: Rows, hasher: RowHasher) -> Iterator[float]:
    """Yield, for each of USUAL_DECIMALS, the share of rows rounded to it in the columns that have more decimals."""
    columns = [
        (encoded_values(rows, feature), precision.decimals)
        for feature, precision in zip(hasher.features, hasher.precisions, strict=True)
        if feature.is_number
    ]
    for decimals in USUAL_DECIMALS:
        finer = [Precision(decimals).holds(values) for values, own in columns if own > decimals]
        yield float(np.all(finer, axis=0).mean()) if finer else 0.0

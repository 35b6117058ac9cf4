"""Row hashes that survive rounding and a change of type, so that duplicates get the same key."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from auditor.inputs.strings import as_arrow_strings
from auditor.probes.encoding import EncodedFeature, encode_features, encoded_values
from auditor.sections.leakage.identifier_feature import identifier_features
from auditor.sections.leakage.thresholds import MIN_DROPPED_DIGITS, MIN_ROUNDED_SHARE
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

    def cells(self, rows: Rows) -> Iterator[np.ndarray]:
        """Yield the hashes of the cells, one column at a time."""
        for feature, precision in zip(self.features, self.precisions, strict=True):
            plain = (
                _float_bits(precision.apply(encoded_values(rows, feature)))
                if feature.is_number
                else (text_hashes if feature.levels else _free_text_hashes)(rows, feature.name)
            )
            yield splitmix64(plain, crc32(feature.name.encode()))
        if self.outcome:
            yield splitmix64(_float_bits(self.outcome.apply(rows.outcomes.actual)))

    def keys(self, rows: Rows) -> np.ndarray:
        """Return each row's key: the sum of its cells' hashes, so that a column can be subtracted again."""
        return sum(self.cells(rows), np.zeros(len(rows), np.uint64))

    def finest(self, count: int) -> "RowHasher":
        """Return a hasher of the features that tell most rows apart, going by their bins. Numbers come first."""
        ranked = sorted(
            zip(self.features, self.precisions, strict=True), key=lambda each: (not each[0].is_number, -each[0].bins)
        )
        return RowHasher([each for each, _ in ranked[:count]], [each for _, each in ranked[:count]], self.outcome)

    def rounded_to(self, decimals: int) -> "RowHasher":
        return replace(self, precisions=[each & Precision(decimals) for each in self.precisions])


def _float_bits(values: np.ndarray) -> np.ndarray:
    """Return the bit patterns of floats, with one pattern for all NaNs and one for both zeros."""
    return np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)


def text_hashes(rows: Rows, column: str) -> np.ndarray:
    """Return a hash of each row's label, whatever its letter case, and 0 for a blank."""
    labels = rows.labels(column)
    text = np.array([SYNONYMS.get(label, label) for label in labels.categories.str.lower().tolist()], object)
    return np.append(pd.util.hash_array(text, categorize=False), np.uint64(0))[labels.codes]


def _free_text_hashes(rows: Rows, column: str) -> np.ndarray:
    """Like `text_hashes`, without making a category of each text."""
    texts = pc.utf8_lower(pc.utf8_trim_whitespace(as_arrow_strings(rows.frame[column]))).fill_null("")
    return pd.util.hash_array(texts.cast("large_binary").to_numpy(), categorize=False)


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
    outcomes = [rows.outcomes.actual for rows in samples if rows.outcomes.has("actual")]
    shared = RowHasher(chosen, precisions, precision_of(*outcomes) if len(outcomes) == len(samples) else None)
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
        dropped = sum((np.abs(values) > 0) * max(own - decimals, 0) for values, own in columns)  # a zero drops none
        yield float((np.all(finer, axis=0) & (dropped >= MIN_DROPPED_DIGITS)).mean()) if finer else 0.0

"""Describes a group of cases by its medians and modes, without disclosing any one person's values."""

from collections.abc import Sequence
from math import floor, log10
from typing import Any

import numpy as np

from auditor import wording
from auditor.probes.encoding import encode_feature, encoded_values
from auditor.study.levels import MISSING
from auditor.study.privacy import showable_values
from auditor.study.rows import Rows
from auditor.study.study import Study

FEWEST_PEOPLE = 10
VARIES = "varies"


def typical_profile(study: Study, rows: Rows, which: np.ndarray, columns: Sequence[str]) -> dict[str, str] | None:
    """Return the chosen rows' typical value in each column, as text, or None if they are too few people.

    `rows` are test rows, and `which` is a mask or positions. Each person counts once.
    """
    chosen = np.flatnonzero(which) if which.dtype == bool else which
    chosen = chosen[np.unique(rows.person[chosen], return_index=True)[1]]
    if len(chosen) < max(FEWEST_PEOPLE, study.card.privacy.min_group):
        return None
    safe = [column for column in columns if column not in (*study.card.identifiers, *study.texts)]
    return {column: _typical_value(study, rows, chosen, column) for column in safe}


def _typical_value(study: Study, rows: Rows, chosen: np.ndarray, column: str) -> str:
    if not (encoded := encode_feature(study, column)).is_number:
        return _mode(study, rows.labels(column)[chosen], column)
    values = encoded_values(rows, encoded)[chosen]
    known = values[~np.isnan(values)]
    if len(known) < len(values) / 2:
        return MISSING
    if len(known) < FEWEST_PEOPLE:
        return VARIES
    if rows.frame[column].dtype.kind == "M":
        return str(np.datetime64(int(np.median(known)), "D").astype("datetime64[M]"))
    return wording.exact(_rounded_median(known))


def _mode(study: Study, labels: Any, column: str) -> str:
    counts = np.bincount(labels.codes.astype(np.intp) + 1)
    if (code := counts.argmax() - 1) < 0:
        return MISSING
    label = labels.categories[code]
    return label if counts.max() > 2 and label in showable_values(study.test, column) else VARIES


def _rounded_median(values: np.ndarray) -> float:
    """Return the median to the digits that the interquartile range supports, since it is one person's value."""
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75], method="nearest")
    if low == high:  # half of them share it
        return float(f"{median:.6g}")
    return round(float(median), -floor(log10((high - low) / 2))) + 0.0

"""Whether the features were selected with the test rows counted in (Ambroise and McLachlan 2002).

Sampling error scatters the z-scores of independent features by about 1, whatever their true effects. Keeping the best
of many candidates leaves them bunched just above the cut-off, on exactly the rows that chose them. This is a caliper
test (Gerber and Malhotra 2008), scanned over the unknown cut-off.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, erf

from auditor.analysis import reference_models
from auditor.analysis.measures import is_significant
from auditor.probes.encoding import encode_features, encoded_matrix
from auditor.sections.leakage.column_statistics import development_sets
from auditor.sections.leakage.results import SelectedFeatures
from auditor.sections.leakage.thresholds import CALIPER, CALIPER_MARGIN, MAX_FEATURE_CORRELATION, MIN_SELECTED_Z
from auditor.stats.significance import bonferroni
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.study import Study

MAX_COMPARED = 300  # features whose correlations with each other are computed
MIN_FEATURES = 5  # fewer cannot be significant
# The largest chance that a unit normal falls in the caliper, given that it falls within the margin around it.
CHANCE_IN_CALIPER = erf(CALIPER / 2 / np.sqrt(2)) / erf((CALIPER / 2 + CALIPER_MARGIN) / np.sqrt(2))


class _Bunch(NamedTuple):
    p_value: float
    members: np.ndarray  # the positions of the features from the cut-off to the end of the margin


def selected_with_test(study: Study) -> SelectedFeatures | None:
    """Return the features that bunch when the test rows are counted in, and less so without them."""
    sets = development_sets(study)
    numbers = [each for each in encode_features(study) if each.is_number]
    is_readable = all(each.has_outcomes and set(study.features) <= set(each.columns) for each in sets.values())
    is_small = sum(map(len, sets.values())) <= SEARCH_ROWS  # a sample would blur the cut-off
    if not (study.traits.predicts_outcomes and is_readable and is_small and len(numbers) >= MIN_FEATURES):
        return None
    parts = [sets[role].sample(SEARCH_ROWS) for role in sorted(sets, key=lambda role: role == "test")]
    x = np.concatenate([encoded_matrix(rows, numbers) for rows in parts])
    y = np.concatenate([rows.outcomes.actual for rows in parts])
    found = _tightest_bunch(x, y, has_classes=study.traits.has_classes)
    if not is_significant(found.p_value):
        return None
    earlier = slice(len(y) - len(parts[-1]))
    if _tightest_bunch(x[earlier], y[earlier], has_classes=study.traits.has_classes).p_value <= found.p_value:
        return None
    columns = [numbers[index].name for index in found.members]
    return SelectedFeatures(
        columns=columns,
        p_value=found.p_value,
        reference_with=reference_models.headline_without(study, ()),
        reference_without=reference_models.headline_without(study, columns),
    )


def _tightest_bunch(x: np.ndarray, y: np.ndarray, *, has_classes: bool) -> _Bunch:
    x = _standardised(x)
    z = _z_scores(x, y, has_classes=has_classes)
    distinct = z[_uncorrelated(x, np.flatnonzero(z >= MIN_SELECTED_Z - CALIPER_MARGIN)[:MAX_COMPARED])]
    cutoffs = distinct[distinct >= MIN_SELECTED_Z]
    if not len(cutoffs):
        return _Bunch(1.0, np.array([], np.intp))
    above = distinct - cutoffs[:, None]
    inside, around = (((above >= -margin) & (above <= CALIPER + margin)).sum(axis=1) for margin in (0, CALIPER_MARGIN))
    p_values = bdtrc(inside - 2, around - 1, CHANCE_IN_CALIPER)  # the feature at the cut-off is inside by choice
    cutoff = cutoffs[p_values.argmin()]
    members = np.flatnonzero((z >= cutoff) & (z <= cutoff + CALIPER + CALIPER_MARGIN))
    return _Bunch(bonferroni(p_values.min(), len(cutoffs)), members)


def _standardised(x: np.ndarray) -> np.ndarray:
    """Return z-scores by column, with 0 for a blank."""
    centred = np.nan_to_num(x - np.nanmean(x, axis=0))
    return np.nan_to_num(centred / centred.std(axis=0))


def _z_scores(x: np.ndarray, y: np.ndarray, *, has_classes: bool) -> np.ndarray:
    """Return Fisher's z of each standardised column's absolute correlation, or correlation ratio, with the outcome."""
    if has_classes:
        explained = sum(np.mean(y == each) * x[y == each].mean(axis=0) ** 2 for each in np.unique(y))
    else:
        explained = (_standardised(y) @ x / len(y)) ** 2
    return np.arctanh(np.sqrt(explained)) * np.sqrt(len(y))


def _uncorrelated(x: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return the candidates without those that resemble an earlier one, and so share its sampling error."""
    is_alike = np.abs(x[:, candidates].T @ x[:, candidates]) / len(x) > MAX_FEATURE_CORRELATION
    return candidates[~np.tril(is_alike, -1).any(axis=1)]

"""Looks for signs that the same people or things are in the training and the test set, though no column names them.

Rows of one entity have alike outcomes, and rows that are only a little less similar do not: in the terms of
geostatistics, the variogram of the outcome jumps near zero. In smooth data it rises gradually.
"""

import numpy as np

from auditor.analysis import reference_models
from auditor.probes.encoding import encoded_values
from auditor.sections.leakage import near_copies, thresholds
from auditor.sections.leakage.near_copies import FURTHER, Neighbourhoods
from auditor.sections.leakage.results import HiddenEntity
from auditor.sections.leakage.row_hashes import row_hashers
from auditor.study.rows import Rows
from auditor.study.study import Study


def find_hidden_entity(study: Study) -> HiddenEntity | None:
    """Return the sign of an entity that the card does not name, if there is one."""
    if study.card.columns.entity or study.task.needs_whole_units or not reference_models.can_be_fitted(study):
        return None
    if (found := near_copies.neighbourhoods(study, "test", "train")) is None:
        return None
    if column := _identifying_feature(study, found.later):
        return HiddenEntity(column=column, reference=reference_models.headline_without(study, [column]))
    # A quick model that cannot read every feature misses what any neighbour knows.
    if not reference_models.unread(study) and _nearest_row_tells_more(study, found):
        return HiddenEntity(reference=reference_models.headline_without(study, []))
    return None


def _outcome_vectors(study: Study, rows: Rows) -> np.ndarray:
    """Return the outcomes as rows by classes, or as one column of numbers."""
    actual = rows.outcomes.actual[:, None]
    return (actual == np.arange(len(study.task.classes))).astype(float) if study.traits.has_classes else actual


def _identifying_feature(study: Study, test: Rows) -> str | None:
    """Return a numeric feature whose exact value tells the outcome, while the next value tells little."""
    train = reference_models.training_rows(study)
    known, wanted = _outcome_vectors(study, train), _outcome_vectors(study, test)
    gains = {}
    for feature in row_hashers(study, "test", "train")[0].features:
        if not feature.is_number:
            continue
        values, first, counts = np.unique(encoded_values(train, feature), return_index=True, return_counts=True)
        if len(values) < thresholds.MIN_IDENTIFYING_VALUES:
            continue
        own = encoded_values(test, feature)
        place = np.searchsorted(values, own).clip(max=len(values) - 2)
        recurs = (values[place] == own) & (counts[place] <= len(train) / thresholds.MIN_IDENTIFYING_VALUES)
        if recurs.mean() < thresholds.MIN_RECURRING_SHARE:
            continue
        same, beside, far = (
            np.abs(wanted[recurs] - known[first[(place[recurs] + step) % len(values)]]).sum(axis=1)
            for step in (0, 1, len(values) // 2)
        )
        if (
            same.sum() < thresholds.MAX_SAME_VALUE_ERROR * beside.sum()
            and beside.sum() > thresholds.MIN_NEXT_VALUE_ERROR * far.sum()
            and near_copies.exceeds_chance(int((same < beside).sum()), int((same != beside).sum()), 0.5)
        ):
            gains[feature.name] = 1 - same.sum() / beside.sum()
    return max(gains, key=gains.__getitem__, default=None)


def _nearest_row_tells_more(study: Study, found: Neighbourhoods) -> bool:
    """Return whether rows cluster, and the nearest one predicts what further ones and a quick model both miss."""
    neighbours, ratio = found.by_all, max(thresholds.COPY_DISTANCE_RATIOS)
    differs = neighbours.distances[:, 0] > 0
    isolated = int((near_copies.is_isolated(neighbours, ratio) & differs).sum())
    if not near_copies.exceeds_chance(isolated, int(differs.sum()), near_copies.chance_of_isolation(neighbours, ratio)):
        return False
    outcomes, known = _outcome_vectors(study, found.later), _outcome_vectors(study, found.earlier)
    usual = known[neighbours.positions[:, FURTHER]].mean(axis=1)
    lead = known[neighbours.positions[:, 0]] - usual
    if not _are_correlated(lead[differs], (outcomes - usual)[differs]):
        return False
    quick = reference_models.quick_booster(study, tuple(study.features))
    predicted = (quick.probability if study.traits.has_classes else quick.predicted).reshape(len(quick), -1)
    _, ours, theirs = np.intersect1d(found.later.key, reference_models.tested_rows(study).key, return_indices=True)
    ours, theirs, classes = ours[differs[ours]], theirs[differs[ours]], slice(-predicted.shape[1], None)
    return _are_correlated(lead[ours, classes], outcomes[ours, classes] - predicted[theirs])


def _are_correlated(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether two matrices are materially correlated, by a test that allows for unequal variances."""
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    products = (first * second).sum(axis=1)
    material = thresholds.MIN_NEIGHBOUR_CORRELATION * np.linalg.norm(first) * np.linalg.norm(second)
    return bool(products.sum() > max(material, thresholds.MIN_NEIGHBOUR_Z * np.linalg.norm(products - products.mean())))

"""Entities, such as patients or customers, that occur in two sets."""

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.registry import Evidence, NotApplicable, analysis, check
from auditor.card.data import SET_NAMES
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.leakage import overlaps
from auditor.sections.leakage.fold_splits import could_be_fitted
from auditor.sections.leakage.overlaps import RolePair, RowMask
from auditor.sections.leakage.results import EntityOverlap, LeakageTag, SharedEntities
from auditor.sections.leakage.thresholds import OVERLAP_LIMIT
from auditor.sections.leakage.trained_on_test import trained_on_test
from auditor.stats.merging import Distinct
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study


@memoize
def _shared_entities(study: Study, role: str, against: str) -> Distinct:
    if study.folds and against == "train":
        refitting = study.folds.refitting
        return Distinct(np.zeros(0, np.uint64)) if refitting and refitting.new_entities else _in_several_folds(study)
    return study.sets[role].in_common(study.sets[against], lambda rows: rows.entities[rows.entities != 0])


def _in_several_folds(study: Study) -> Distinct:
    def spans(rows: Rows) -> list[pd.DataFrame]:
        named = (rows.entities != 0) & could_be_fitted(rows)
        return [pd.Series(rows.cv_fold[named]).groupby(rows.entities[named]).agg(["min", "max"])]

    folds = pd.concat(study.test.as_read.fold(spans)).groupby(level=0).agg({"min": "min", "max": "max"})
    return Distinct.of(folds.index[folds["min"] < folds["max"]].to_numpy(np.uint64))


def _mask_of(entities: Distinct) -> RowMask:
    return lambda rows: entities.holds(rows.entities)


def shared_entity_masks(study: Study) -> dict[RolePair, RowMask]:
    """Return, for each pair of sets, the mask of rows whose entity is in the earlier set."""
    if study.traits.has_series and not study.card.deployment.new_entities:
        raise NotApplicable("A forecast is tested on the series that it has learnt from.")
    pairs = overlaps.role_pairs(study, needs.column(study, "entity"))
    return {pair: _mask_of(_shared_entities(study, *pair)) for pair in pairs}


@analysis("design.shared_entities", "Entities in several sets")
def shared_entities(study: Study) -> Evidence[SharedEntities]:
    masks = shared_entity_masks(study)
    part = SharedEntities(overlaps=[_overlap(study, *pair, mask) for pair, mask in masks.items()])
    return Evidence(part, workpapers={"entity-overlap": overlaps.workpaper(study, masks)})


def _overlap(study: Study, role: str, against: str, mask: RowMask) -> EntityOverlap:
    entities = len(_shared_entities(study, role, against))
    return EntityOverlap(**dict(overlaps.measure(study, role, against, mask)), entities=entities)


@check(
    "entity-overlap",
    "Is the model tested on new entities, if it will be used on them?",
    reads=shared_entities,
    limit=OVERLAP_LIMIT,
    related=[trained_on_test],
    explains=[Tag.CALIBRATION],
    tags=[Tag.LEAK, Tag.LEAK_SEARCH, LeakageTag.DEPENDENT_ROWS],
    enforces="deployment.new_entities",
    fault="{entities} shared with training",
)
def entity_overlap(found: SharedEntities, record: Record, limit: float) -> list[Finding]:
    """Counts the rows whose `columns.entity` is in an earlier set. It passes if `deployment.new_entities` is false.

    In a cross-validation it counts those whose entity is in another fold.
    Up to the limit, a share of the later set, the finding is low, as it is when the test set is not involved. It is
    high when a tenth of the test rows belong to training entities, or those rows score clearly better than the rest.
    """
    worst = overlaps.most_severe(found.overlaps, lambda each: overlaps.severity(each, limit))
    if worst is None or not record.card.expects_new_entities:
        return []
    entities, column = record.terms.entities, str(record.card.columns.entity)
    later, earlier = SET_NAMES[worst.dataset], SET_NAMES[worst.against]
    sets, other = f"{later} and {earlier} sets", f"the {earlier} set"
    if overlaps.is_between_folds(worst, record):
        sets, other = "folds", "another fold"
    return [
        Finding(
            severity=overlaps.severity(worst, limit),
            title=f"The {sets} share {wording.number(worst.entities)} of their {entities}",
            message=f"{overlaps.describe_share(worst, record)} belong to {entities} that are also in "
            f"{other}. The model is meant for new {entities}, and may only recognise these."
            f"{overlaps.describe_extent(found.overlaps, worst, record)}",
            advice=f"Ask for a model fitted and tested on a split by “{column}”. If it will serve the same "
            f"{entities}, set `deployment.new_entities: false`.",
            columns=[column],
        )
    ]

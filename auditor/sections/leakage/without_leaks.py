"""The headline metric on the test rows that no leak affects."""

from contextlib import suppress

from auditor.analysis.registry import Evidence, NotApplicable, NotAssessed, analysis
from auditor.sections.leakage import duplicate_rows, entity_overlap, overlaps, target_leakage, time_overlap
from auditor.sections.leakage.overlaps import RowMask
from auditor.sections.leakage.results import WithoutLeaks
from auditor.study.study import Study


@analysis("design.without_leaks", "The result without the affected rows")
def without_leaks(study: Study) -> Evidence[WithoutLeaks]:
    card, masks = study.card, list[RowMask]()
    for masks_of, is_fault in (
        (duplicate_rows.counted_copy_masks, True),
        (entity_overlap.shared_entity_masks, card.expects_new_entities),
        (time_overlap.early_row_masks, card.expects_future),
    ):
        if is_fault:
            with suppress(NotAssessed):
                masks += [mask for (role, _), mask in masks_of(study).items() if role == "test"]
    with suppress(NotAssessed):
        masks += target_leakage.leaking_category_masks(study)
    mask = overlaps.union_of(masks)
    if not (affected := overlaps.count(study.test, mask)):
        raise NotApplicable("No leak was traced to particular rows.")
    effect = overlaps.effect(study, mask)
    with suppress(NotAssessed):
        effect = None if duplicate_rows.oversampled_classes(study) else effect
    return Evidence(WithoutLeaks(affected=affected, total=len(study.test), effect=effect))

"""The headline result on the test rows that no leak touches."""

from contextlib import suppress

from auditor.analyses.design import copies, entities, giveaways, overlaps, periods
from auditor.analyses.design.overlaps import Marker
from auditor.analyses.registry import Evidence, NotApplicable, NotAssessed, analysis
from auditor.record.sections.design import WithoutLeaks
from auditor.study.study import Study


@analysis("The result without the affected rows")
def without_leaks(study: Study) -> Evidence[WithoutLeaks]:
    card, markers = study.card, list[Marker]()
    for module, is_fault in ((copies, True), (entities, card.expects_new_entities), (periods, card.expects_future)):
        if is_fault:
            with suppress(NotAssessed):
                markers += [marks for (role, _), marks in module.markers(study).items() if role == "test"]
    with suppress(NotAssessed):
        markers += giveaways.markers(study)
    marks = overlaps.any_of(markers)
    if not (affected := overlaps.count(study.test, marks)):
        raise NotApplicable("No leak was traced to particular rows.")
    return Evidence(WithoutLeaks(affected=affected, total=len(study.test), effect=overlaps.effect(study, marks)))

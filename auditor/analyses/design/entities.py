"""People or things that are in two sets."""

from auditor import wording
from auditor.analyses import needs
from auditor.analyses.design import overlaps, verdicts
from auditor.analyses.design.overlaps import Marker, Pair
from auditor.analyses.registry import Evidence, NotApplicable, analysis, check
from auditor.card.data import SET_NAMES
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.sections.design import Shared, SharedEntities
from auditor.stats.merging import Distinct
from auditor.study.once import once
from auditor.study.study import Study


@once
def _in_both(study: Study, role: str, against: str) -> Distinct:
    return study.sets[role].in_common(study.sets[against], lambda rows: rows.entity[rows.entity != 0])


def _marker(entities: Distinct) -> Marker:
    return lambda rows: entities.holds(rows.entity)


def markers(study: Study) -> dict[Pair, Marker]:
    """The rows of each set whose entity is in an earlier one."""
    if study.task.name == "forecast" and not study.card.deployment.new_entities:
        raise NotApplicable("A forecast is tested on the series that it has learnt from.")
    pairs = overlaps.pairs_with(study, needs.column(study, "entity"))
    return {pair: _marker(_in_both(study, *pair)) for pair in pairs}


@analysis("Entities in several sets")
def shared_entities(study: Study) -> Evidence[SharedEntities]:
    marked = markers(study)
    part = SharedEntities(overlaps=[_overlap(study, *pair, marks) for pair, marks in marked.items()])
    return Evidence(part, workpapers={"entity-overlap": overlaps.workpaper(study, marked)})


def _overlap(study: Study, role: str, against: str, marks: Marker) -> Shared:
    return Shared(**dict(overlaps.overlap(study, role, against, marks)), entities=len(_in_both(study, role, against)))


@check(
    "entity-overlap",
    "Is the model tested on new entities, if it will be used on them?",
    reads=shared_entities,
    limit=0.01,
    related=["trained-on-test"],
)
def entity_overlap(found: SharedEntities, record: Record, limit: float) -> list[Finding]:
    """Counts the rows whose `columns.entity` is in an earlier set. It passes if `deployment.new_entities` is false.

    Up to the limit, a share of the later set, the finding is low, as it is when the test set is not involved. It is
    high when a tenth of the test rows belong to training entities, or those rows score clearly better than the rest.
    """
    told = verdicts.gravest(found.overlaps, lambda each: verdicts.severity(each, limit))
    if told is None or not record.card.expects_new_entities:
        return []
    entities, column = record.terms.entities, str(record.card.columns.entity)
    later, earlier = SET_NAMES[told.dataset], SET_NAMES[told.against]
    return [
        Finding(
            severity=verdicts.severity(told, limit),
            title=f"The {later} and {earlier} sets share {wording.number(told.entities)} of their {entities}",
            message=f"{verdicts.share_of(told, record)} belong to {entities} that are also in the {earlier} set. The "
            f"model is meant for new {entities}, and may only recognise these."
            f"{verdicts.extent(found.overlaps, told, record)}",
            advice=f"Split by “{column}”, then fit and test again. If the model will serve the same {entities}, set "
            "`deployment.new_entities: false`.",
            columns=[column],
        )
    ]

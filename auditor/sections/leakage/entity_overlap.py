"""People or things that are in two sets."""

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.registry import Evidence, NotApplicable, analysis, check
from auditor.card.data import SET_NAMES
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.leakage import overlap_findings, overlaps
from auditor.sections.leakage.overlaps import Marker, Pair
from auditor.sections.leakage.results import Shared, SharedEntities
from auditor.stats.merging import Distinct
from auditor.study.memoize import memoize
from auditor.study.study import Study


@memoize
def _in_both(study: Study, role: str, against: str) -> Distinct:
    return study.sets[role].in_common(study.sets[against], lambda rows: rows.entity[rows.entity != 0])


def _marker(entities: Distinct) -> Marker:
    return lambda rows: entities.holds(rows.entity)


def markers(study: Study) -> dict[Pair, Marker]:
    """The rows of each set whose entity is in an earlier one."""
    if study.traits.has_series and not study.card.deployment.new_entities:
        raise NotApplicable("A forecast is tested on the series that it has learnt from.")
    pairs = overlaps.pairs_with(study, needs.column(study, "entity"))
    return {pair: _marker(_in_both(study, *pair)) for pair in pairs}


@analysis("design.shared_entities", "Entities in several sets")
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
    tags=[Tag.LEAK, Tag.LEAK_SEARCH],
    enforces="deployment.new_entities",
    fault="{entities} shared with training",
)
def entity_overlap(found: SharedEntities, record: Record, limit: float) -> list[Finding]:
    """Counts the rows whose `columns.entity` is in an earlier set. It passes if `deployment.new_entities` is false.

    Up to the limit, a share of the later set, the finding is low, as it is when the test set is not involved. It is
    high when a tenth of the test rows belong to training entities, or those rows score clearly better than the rest.
    """
    told = overlap_findings.gravest(found.overlaps, lambda each: overlap_findings.severity(each, limit))
    if told is None or not record.card.expects_new_entities:
        return []
    entities, column = record.terms.entities, str(record.card.columns.entity)
    later, earlier = SET_NAMES[told.dataset], SET_NAMES[told.against]
    return [
        Finding(
            severity=overlap_findings.severity(told, limit),
            title=f"The {later} and {earlier} sets share {wording.number(told.entities)} of their {entities}",
            message=f"{overlap_findings.share_of(told, record)} belong to {entities} that are also in the {earlier} set. The "
            f"model is meant for new {entities}, and may only recognise these."
            f"{overlap_findings.extent(found.overlaps, told, record)}",
            advice=f"Split by “{column}”, then fit and test again. If the model will serve the same {entities}, set "
            "`deployment.new_entities: false`.",
            columns=[column],
        )
    ]

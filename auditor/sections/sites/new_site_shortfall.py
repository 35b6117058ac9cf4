"""The check that the requirements would hold at a site that was not tested."""

from auditor import wording
from auditor.analysis.measures import is_significant
from auditor.analysis.registry import Inconclusive, NotApplicable, NotAssessed, check
from auditor.card.schema import Requirement
from auditor.record.record import Record
from auditor.record.rows import Finding, PooledMeasure, margin
from auditor.record.tags import Tag
from auditor.sections.sites.by_site import by_site
from auditor.sections.sites.results import Sites


@check(
    "new-site-shortfall",
    "Would the requirements be met at a new site?",
    reads=by_site,
    tags=[Tag.NEW_SITE],
    related=[Tag.REQUIREMENT, Tag.GROUP_GAP],
)
def new_site_shortfall(found: Sites, record: Record, limit: None) -> list[Finding]:
    """Holds each requirement against the range to expect at a new site: the random-effects prediction interval.

    It takes the requirements on all cases and those by site, unless they are already not met. The finding is medium
    when the range passes the limit and the sites differ by more than chance, by Cochran's Q. A range that is wide only
    because the sites are few or small is inconclusive, as is a study of fewer than three sites. So is a range
    that leaves out more sites than it may miss: one with no events has no estimate, and may well be the worst.
    """
    failed = {row.index for row in record.requirements if row.status == "not_met"}
    general = {
        index: each
        for index, each in enumerate(record.card.requirements)
        if each.by in (None, record.card.columns.site)
        and not each.scenario
        and record.pooled_measure(each.metric, each.at)
    }
    if not general:
        raise NotAssessed("No requirement on all cases, or by site, could be measured. Give `requirements`.")
    if set(general) <= failed:
        raise NotApplicable("The requirements are not met at the tested sites.")
    findings: dict[str, Finding] = {}
    unsettled, partial = [], []
    tested = len(found.sites) + found.left_out
    for required in (each for index, each in general.items() if index not in failed):
        pooled = record.pooled_measure(required.metric, required.at)
        label = record.label(required.metric, required.at)
        if pooled is None or pooled.new_site_low is None:
            unsettled.append(label)
        elif min(margin(end, required.min, required.max) for end in (pooled.new_site_low, pooled.new_site_high)) < 0:
            if is_significant(pooled.p_value):
                findings.setdefault(label, _finding(record, label, required, pooled))
            else:
                unsettled.append(label)
        if pooled and tested - pooled.sites > (1 - record.provenance.confidence) * tested:
            partial.append(label)
    if partial and not findings:
        labels = wording.listed(dict.fromkeys(partial), last="or")
        raise Inconclusive(f"Not every site has a result on {labels}, so the range at a new one may be too narrow.")
    if unsettled and not findings:
        labels = wording.listed(dict.fromkeys(unsettled))
        raise Inconclusive(
            f"The sites are too few or too small to show that a new one would meet the limit on {labels}."
        )
    return list(findings.values())


def _finding(record: Record, label: str, required: Requirement, pooled: PooledMeasure) -> Finding:
    return Finding(
        severity="medium",
        title=f"A new site may miss the requirement on {label}: expect {wording.span(pooled.at_new_site)}",
        message=f"The {pooled.sites:,} sites differ by more than chance. Their mean {label} is "
        f"{wording.estimate(pooled)}, but a site like them may have anything from {wording.span(pooled.at_new_site)}, "
        f"where {wording.between(required.min, required.max)} is required.",
        advice="Test the model on each new site's own data before using it there, and find out why the sites differ.",
        columns=[str(record.card.columns.site)],
        about=label,
    )

"""The declared requirements, and the check that they are met."""

from itertools import groupby

from auditor import wording
from auditor.analysis.measures import describe_size_needed
from auditor.analysis.registry import Evidence, Inconclusive, NotAssessed, analysis, check
from auditor.analysis.requirements import UNNAMED, results_of
from auditor.record.base import Group
from auditor.record.record import Record
from auditor.record.rows import Finding, RequirementResult, failing, margin
from auditor.record.tags import Tag
from auditor.study.study import Study

NONE_DECLARED = "No requirement is declared. Give `requirements`."


@analysis("performance.requirements", "Declared requirements")
def requirements(study: Study) -> Evidence[None]:
    """Measure the declared requirements. The stress section measures those that name a scenario."""
    if not study.card.requirements:
        raise NotAssessed(NONE_DECLARED)
    plain = [index for index, required in enumerate(study.card.requirements) if required.scenario is None]
    return Evidence(None, requirements=[row for index in plain for row in results_of(study, index, study.test)])


@check(
    "requirement-not-met",
    "Are the declared requirements met?",
    reads=requirements,
    always=True,
    tags=[Tag.REQUIREMENT, Tag.DECLARED_LIMIT, Tag.GROUP_RESULT],
)
def requirement_not_met(found: None, record: Record, limit: None) -> list[Finding]:
    """A requirement is met when its whole interval is within the limit, and not met when all of it is outside.

    One that is not met, overall or for any group, is a high finding. Where the interval spans the limit, the
    requirement is inconclusive, and the dossier says how many cases would settle it. A case that the model did not
    answer counts at its worst. A policy's requirement is stricter: it is not met as soon as its estimate misses the
    limit, and one that cannot be measured is a high finding too.
    """
    if not record.requirements:
        raise NotAssessed(NONE_DECLARED)
    if failed := failing(record.requirements):
        by_requirement = (list(rows) for _, rows in groupby(failed, lambda row: row.index))
        return [
            (_not_met_finding if rows[0].measured else _unmeasured_finding)(record, rows) for rows in by_requirement
        ]
    if unsure := [row for row in record.requirements if row.status == "inconclusive"]:
        count = wording.counted(len({row.index for row in unsure}), "requirement")
        needed = [row.needed / row.n for row in unsure if row.needed]
        more = describe_size_needed(record, max(needed, default=0) * record.study.sets["test"].rows)
        settle = f" About {more} would settle it, if the estimates hold." if needed else ""
        raise Inconclusive(f"{count} could be neither confirmed nor refuted.{settle}")
    return []


def _not_met_finding(record: Record, failed: list[RequirementResult]) -> Finding:
    """Return the finding for one requirement, from its failing groups, the worst first."""
    worst = failed[0]
    label, when = record.label(worst.metric, worst.at), wording.under(worst.scenario)
    whom = f" {_group_phrase(record, worst.group)}" if worst.group else ""
    others = wording.listed(_group_phrase(record, row.group) for row in failed[1:])
    advice = (
        f"Do not rely on the model{' for this group' if whom else ''}{' in this scenario' if when else ''} until it is "
        "improved, or record who accepts the shortfall and why."
    )
    if worst.set_aside:
        advice += " If the card's setting is right, the reviewers can list it under `accepts` in the policy."
    return Finding(
        severity="high",
        title=wording.capital(f"{label} {_shortfall(worst)}{whom}{when}"),
        message=wording.paragraph(
            _evidence_sentence(record, worst), worst.reason, others and f"It also fails {others}."
        ),
        advice=advice,
        columns=list(worst.group),
        group=worst.group,
        requirement=worst.index,
        about=f"{label}{when}",
    )


def _group_phrase(record: Record, group: Group) -> str:
    if UNNAMED in group.values():
        return f"in a withheld group of “{record.column_label(*group)}”"
    return record.where(group)


def _shortfall(result: RequirementResult) -> str:
    """Return how the limit is missed. Where unanswered cases count at their worst, it only "may be" missed."""
    verb, value, least, most = "may be" if result.unanswered else "is", result.value, result.min, result.max
    if least is not None and (most is None or (value is not None and value < least)):
        return f"{verb} below the required {wording.exact(least)}"
    if most is not None and (least is None or (value is not None and value > most)):
        return f"{verb} above the allowed {wording.exact(most)}"
    return f"{verb} outside the required {wording.between(least, most)}"


def _evidence_sentence(record: Record, result: RequirementResult) -> str:
    if result.value is None:
        return ""
    seen = f"On {record.cases(result.n)} it is {wording.estimate(result)}"
    if margin(result.value, result.min, result.max) >= 0:
        return f"{seen}."
    if min(margin(result.high, result.min, None), margin(result.low, None, result.max)) < 0:
        return f"{seen}, and chance does not explain the shortfall."
    if result.by_policy:
        return f"{seen}. Chance may explain the shortfall, but a policy's requirement is not excused by that."
    return f"{seen}."


def _unmeasured_finding(record: Record, failed: list[RequirementResult]) -> Finding:
    """Return the finding for a requirement that could not be measured."""
    first, by = failed[0], record.card.requirements[failed[0].index].by
    label, when = record.label(first.metric, first.at), wording.under(first.scenario)
    required = f"{label}{f' by “{record.column_label(by)}”' if by else ''}{when}"
    whose = "The policy" if first.by_policy else "The card"
    return Finding(
        severity="high",
        requirement=first.index,
        title=f"The requirement on {required} {'is not met' if first.status == 'not_met' else 'could not be measured'}",
        message=wording.paragraph(
            first.reason, f"{whose} requires {wording.between(first.min, first.max)}, and the burden is on the model."
        ),
        advice="Supply what the measure needs and audit again, or have the reviewers waive the requirement.",
        columns=[by] if by else [],
        about=f"{label}{when}",
    )

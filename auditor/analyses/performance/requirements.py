"""The declared requirements, and the check that they are met."""

from itertools import groupby

from auditor import wording
from auditor.analyses.judging import size_needed
from auditor.analyses.registry import Evidence, Inconclusive, NotAssessed, analysis, check
from auditor.analyses.requirements import results_of
from auditor.record.record import Record
from auditor.record.rows import Finding, RequirementResult
from auditor.study.study import Study


@analysis("Declared requirements")
def requirements(study: Study) -> Evidence[None]:
    """Those under a scenario are measured with the stress tests."""
    if not study.card.requirements:
        raise NotAssessed("No requirement is declared. Give `requirements`.")
    plain = [index for index, required in enumerate(study.card.requirements) if required.scenario is None]
    return Evidence(None, requirements=[row for index in plain for row in results_of(study, index, study.test)])


@check("requirement-not-met", "Are the declared requirements met?", reads=requirements)
def requirement_not_met(found: None, record: Record, limit: None) -> list[Finding]:
    """A requirement is met when its whole interval is within the limit, and not met when all of it is outside.

    One that is not met, overall or for any group, is a high finding. Where the interval spans the limit, the
    requirement is inconclusive, and the dossier says how many cases would settle it.
    """
    failed = [row for row in record.requirements if row.status == "not_met"]
    if failed:
        return [_finding(record, list(rows)) for _, rows in groupby(failed, lambda row: row.index)]
    if unsure := [row for row in record.requirements if row.status == "inconclusive"]:
        count = wording.counted(len({row.index for row in unsure}), "requirement")
        needed = [row.needed / row.n for row in unsure if row.needed]
        more = size_needed(record, max(needed, default=0) * record.study.sets["test"].rows)
        settle = f" About {more} would settle it, if the estimates hold." if needed else ""
        raise Inconclusive(f"{count} could be neither confirmed nor refuted.{settle}")
    return []


def _finding(record: Record, failed: list[RequirementResult]) -> Finding:
    worst = failed[0]
    label = record.label(worst.metric, worst.at)
    is_short = worst.min is not None and (worst.value or 0) < worst.min
    limit = wording.exact((worst.min if is_short else worst.max) or 0)
    whom = f" for {wording.group(worst.group)}" if worst.group else ""
    when = wording.under(worst.scenario)
    others = wording.listed(wording.group(row.group) for row in failed[1:])
    side = "below the required" if is_short else "above the allowed"
    return Finding(
        severity="high",
        title=wording.capital(f"{label} is {side} {limit}{whom}{when}"),
        message=f"On {worst.n:,} {record.terms.cases} it is {wording.estimate(worst)}, and chance does not explain "
        f"the shortfall.{f' It also fails for {others}.' if others else ''}",
        advice=f"Do not rely on the model{' for this group' if whom else ''}{' in this scenario' if when else ''} "
        "until it is improved, or record who accepts the shortfall and why.",
        columns=list(worst.group),
        group=worst.group,
        about=f"{label}{when}",
    )

"""Whether a prediction means the same in every group."""

import numpy as np

from auditor import wording
from auditor.analyses import needs
from auditor.analyses.gathering import gatherer
from auditor.analyses.judging import size_needed
from auditor.analyses.measures import two_digits
from auditor.analyses.registry import Evidence, Inconclusive, analysis, check
from auditor.analyses.subgroups.breakdowns import groupings
from auditor.analyses.subgroups.residuals import SHIFT_LIMIT, departure_sums, departures
from auditor.analyses.subgroups.search import Hit, search
from auditor.analyses.subgroups.sentences import WITHHELD, and_others, only_there
from auditor.analyses.subgroups.tracing import causes, membership
from auditor.record.base import Group
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.sections.subgroups import Miscalibrated, Miscalibration
from auditor.stats.significance import rows_to_settle
from auditor.study.groups import Grouping
from auditor.study.privacy import Disclosure
from auditor.study.study import Study

CODE = "subgroup-miscalibration"


@analysis("Calibration within groups")
def miscalibration(study: Study) -> Evidence[Miscalibration]:
    every = groupings(study)
    needs.task(study, "binary", "multiclass", "regression", "forecast")
    needs.cases(study, "actual", {"binary": "score", "multiclass": "probability"}.get(study.task.name, "predicted"))
    found, limit = departures(study), study.card.limits.get(CODE, SHIFT_LIMIT)
    contrasts = dict.fromkeys(every, (found.level, found.slope))
    hits, comparisons = search(contrasts, lambda grouping: departure_sums(study, grouping), limit)
    reported, more = causes(study, [hit for hit in hits if not _is_mirror_image(study, hit, hits)], limit)
    part = Miscalibration(
        comparisons=comparisons,
        groups=[_described(study, hit, wider) for hit, wider in reported.items()],
        more=more,
        needed=max(_needed(study, grouping, limit) for grouping in every if len(grouping.columns) == 1) or None,
    )
    return Evidence(part, workpapers={CODE: gatherer(study, membership(list(reported)))})


def _is_mirror_image(study: Study, hit: Hit, hits: list[Hit]) -> bool:
    """Of two groups, each departs from the other. The fault is with the one whose predictions are further off."""
    if hit.grouping.size != 2 or (study.task.classes and not study.test.example.cases.has("probability")):
        return False
    if sum(other.compared is hit.compared for other in hits) != 2:
        return False
    term = departures(study).at_face_value[hit.contrast]
    return bool(np.abs(study.test.tally([term], hit.grouping).mean(term)).argmax() != hit.index)


def _needed(study: Study, grouping: Grouping, limit: float) -> int:
    """The test rows at which the typical case's group would show a shift of twice the limit; 0 if it does now."""
    level = departure_sums(study, grouping).measure(departures(study).level.metric)
    reach = np.where(grouping.has_results, level.reach, np.nan)
    reach = np.where(np.isnan(reach), 4 / np.sqrt(grouping.rows), reach)  # as at even odds
    median = np.quantile(reach, 0.5, weights=grouping.rows, method="inverted_cdf")
    typical = max(median, np.sort(reach)[:2].max())  # a comparison takes two groups
    return (rows_to_settle(len(study.test), typical, 2 * limit) or 0) if typical > 2 * limit else 0


def _described(study: Study, hit: Hit, explains: list[Group]) -> Miscalibrated:
    found, sums, how = departures(study), departure_sums(study, hit.grouping), hit.grouping.disclosure[hit.index]
    figures: dict[str, float | None] = {"size": None, "least_size": None}
    if how <= Disclosure.ROUNDED:
        means = {
            prefix + name: each.mean(term)[hit.index]
            for prefix, each in (("", sums), ("rest_", sums.rest()))
            for name, term in (("observed", found.outcome), ("expected", found.expected))
        }
        figures = {name: two_digits(value) if how else value for name, value in means.items()}
        figures |= {"size": hit.size, "least_size": hit.compared.least_size[hit.index], "p_value": hit.p_value}
    upwards, downwards = (
        ("understated", "overstated") if hit.contrast is found.level else ("too_cautious", "too_extreme")
    )
    return Miscalibrated.model_validate(
        {
            "group": hit.group,
            "rows": hit.grouping.rows[hit.index],
            "fault": upwards if hit.gap > 0 else downwards,
            "explains": explains,
        }
        | figures
    )


@check(CODE, "Does a prediction mean the same in every group?", reads=miscalibration, limit=SHIFT_LIMIT)
def subgroup_miscalibration(found: Miscalibration, record: Record, limit: float) -> list[Finding]:
    """Compares each group's outcomes with those of the other cases that got the same predictions.

    A fault that the model has everywhere is therefore not counted, and a score need not be a probability. Both the
    level of the predictions and their spread are tested, with a correction over all groups and intersections.
    The limit is the typical shift in log odds: 0.25 is about a quarter more cases of a rare outcome. For a
    predicted number it is in standard deviations of the error. The finding is medium, or high when the whole
    interval is past twice the limit.
    """
    if found.groups:
        return [_finding(record, each, limit, found.more if each is found.groups[-1] else 0) for each in found.groups]
    if found.needed or not found.comparisons:
        more = f" About {size_needed(record, found.needed)} would settle it." if found.needed else ""
        raise Inconclusive(f"The groups are too small to compare.{more}")
    return []


def _finding(record: Record, found: Miscalibrated, limit: float, more: int) -> Finding:
    task, whom = record.study.task, wording.group(found.group)
    output = {"binary": "risks", "multiclass": "chances of being right"}.get(task, "outcomes")
    titles = {
        "understated": f"The model understates the {output} for {whom}",
        "overstated": f"The model overstates the {output} for {whom}",
        "too_extreme": f"The predictions are too extreme for {whom}",
        "too_cautious": f"The predictions are too cautious for {whom}",
    }
    return Finding(
        severity="high" if (found.least_size or 0) >= 2 * limit else "medium",
        title=titles[found.fault],
        message=f"{_seen(record, found)} The same prediction therefore means something else in this group."
        + only_there(found.explains)
        + and_others(more),
        advice="Look for an input that is missing or recorded differently for this group. Failing that, recalibrate "
        "within groups where the law allows it, or warn those who use the predictions.",
        columns=list(found.group),
        group=found.group,
    )


def _seen(record: Record, found: Miscalibrated) -> str:
    these, task = f"these {found.rows:,} {record.terms.cases}", record.study.task
    if found.observed is None:
        return WITHHELD
    if found.fault.startswith("too"):
        follow = "less" if found.fault == "too_extreme" else "more"
        return f"Among {these}, outcomes rise {follow} steeply with the prediction than among the others."
    written = wording.percent if record.study.classes else wording.number
    what = {"binary": f"the share of {record.terms.events}", "multiclass": "the share of right answers"}
    return (
        f"Among {these}, {what.get(task, 'the mean outcome')} is {written(found.observed)}, where such predictions "
        f"usually bring {written(found.expected)}. Among the others it is {written(found.rest_observed)}, against "
        f"{written(found.rest_expected)}."
    )

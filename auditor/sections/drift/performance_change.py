"""The check that performance holds over time."""

from auditor.analysis.registry import Inconclusive, check
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.drift.changes import changes
from auditor.sections.drift.results import Change
from auditor.wording import capital, day, decimals_of, estimate, group, listed, number, point


@check(
    "performance-change",
    "Does performance hold over time?",
    reads=changes,
    limit=0.05,
    related=("prevalence-shift", "monitoring-limit"),
    tags=[Tag.DRIFT, Tag.LATER_RESULTS],
)
def performance_change(found: list[Change], record: Record, limit: float) -> list[Finding]:
    """Looks for a lasting step in the headline metric, in calibration, or in a group's recall, through the test set
    and the later cases whose outcomes are known. It also holds the whole monitoring set against the test set.

    The limit is in points of a measure that runs from 0 to 1, such as ROC AUC. A group's measure must move twice as
    far. At the default of 0.05, an error must grow by 10%, and calibration must move by 20%. Evidence is corrected for
    every date and measure tried. A step for the worse is medium, or low where the mix of cases alone explains it.
    """
    first_of_each: dict[str, Change] = {}  # a step in time and the monitoring set often show the same fall
    for each in found:
        if each.is_past(limit):
            first_of_each.setdefault(_named(record, each), each)
    if not (worse := list(first_of_each.values())):
        overall = [each for each in found if each.metric == record.study.headline and not each.group]
        if not overall or not all(each.is_within(2 * limit) for each in overall):
            raise Inconclusive(
                f"A fall in performance is neither shown nor ruled out. More {record.terms.cases} would tell."
            )
        return []
    change, cause = worse[0], worse[0].cause
    when = f"from {'period ' * (day(change.at) == change.at)}{day(change.at)}" if change.at else "in the monitoring set"
    others = [f"{_named(record, each)} ({point(each.before)} to {point(each.after)})" for each in worse[1:]]
    also = f"It also shows in {listed(others, 3)}. " * bool(others)
    before = number(change.before.value, decimals_of(change.after))
    is_mix = cause.relationship_changed is False
    return [
        Finding(
            severity="low" if is_mix else "medium",
            title=capital(f"{when}, {_named(record, change)} is {point(change.after)}, against {before}"),
            message=f"On the {change.rows_after:,} later {record.terms.cases} it is {estimate(change.after)}, against "
            f"{estimate(change.before)} before. {also}{cause.reading(record.terms.cases)}".strip(),
            advice="Quote the results for the mix of cases that the model now meets."
            if is_mix
            else "Find out what changed then, in practice or in the data. Rely on the later results, and mend the "
            "feed or refit the model on recent cases.",
            columns=list(change.group),
            group=change.group,
            dataset="monitoring" if change.reaches_monitoring else "test",
        )
    ]


def _named(record: Record, change: Change) -> str:
    return record.label(change.metric) + (f" for {group(change.group)}" if change.group else "")

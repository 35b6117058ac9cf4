"""Keeps a version from gaining by the cases that it does not answer."""

from math import sqrt

from auditor.record.changes import MeasureChange
from auditor.record.record import Record
from auditor.record.rows import HANDFUL, Measure

NO_PREDICTION = "The prediction is blank"  # as every record gives the reason for excluding them
LEAST_RISE = 0.001  # of the test cases: the least change in any measure that is ever material
UNBOUNDED = ("r2", "expected_value")  # among the measures in which higher is better
CHANCE = 3  # standard deviations of a Poisson count, for another sample of cases


def blanks(record: Record) -> int:
    """Return the number of test cases without a prediction."""
    return sum(each.rows for each in record.study.sets["test"].excluded if each.reason == NO_PREDICTION)


def cases_asked(record: Record) -> int:
    return record.study.sets["test"].rows + blanks(record)


def answers_fewer(old: Record, new: Record) -> bool:
    """Whether the share of unanswered cases rose by more than a handful of cases, and by more than chance."""
    expected = blanks(old) * cases_asked(new) / cases_asked(old)
    return blanks(new) - expected > max(HANDFUL, LEAST_RISE * cases_asked(new), CHANCE * sqrt(2 * expected))


def discounted(change: MeasureChange, row: Measure, old: Record, new: Record) -> MeasureChange:
    """Take back a "better" that the unanswered cases could explain: any, if the new version answers fewer.

    Otherwise they can move a bounded measure by about their share of its cases, and an error without limit.
    """
    if change.change != "better" or change.dataset != "test" or change.low is None or change.high is None:
        return change
    facts, unanswered = new.metrics[row.metric], blanks(new)
    is_bounded = facts.is_share or (facts.sign > 0 and facts.name not in UNBOUNDED)
    reach = unanswered / (unanswered + (row.n if row.count is None else row.count))
    is_beyond_reach = min(abs(change.low), abs(change.high)) > reach if is_bounded else unanswered <= HANDFUL
    if is_beyond_reach and not answers_fewer(old, new):
        return change
    reason = "The cases that the new version does not answer could explain the gain."
    return change.model_copy(update={"change": "changed", "reason": reason})

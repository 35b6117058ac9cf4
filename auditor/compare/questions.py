"""The questions of two audits: new, answered and remaining."""

from auditor.compare.matching import matched, overlaps
from auditor.record.changes import QuestionChange, QuestionChanges
from auditor.record.record import Record
from auditor.record.rows import Question


def question_changes(old: Record, new: Record) -> QuestionChanges:
    earlier = matched(old.questions, new.questions, new)
    now = [QuestionChange(**dict(each)) for each in new.questions]
    remaining, answered = [each for at, each in enumerate(now) if at in earlier], []
    for question in (each for at, each in enumerate(old.questions) if at not in earlier.values()):
        if (check := new.check(question.code)) and check.was_made:
            answered.append(QuestionChange(**dict(question), note=_how_answered(question, new)))
        else:
            remaining.append(QuestionChange(**dict(question), note="The new audit did not make its check."))
    fresh = [each for at, each in enumerate(now) if at not in earlier]
    return QuestionChanges(new=fresh, answered=answered, remaining=remaining)


def _how_answered(question: Question, new: Record) -> str:
    is_finding = any(overlaps(question, each, new) for each in new.findings_of(question.code))
    return "It is now a finding." if is_finding else "The new audit no longer asks it."

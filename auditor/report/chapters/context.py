"""What the card declares, and what it leaves out."""

from auditor.record.record import Record
from auditor.report.chapter import Chapter
from auditor.report.declared import assumption_tests, blocks, failed_assumptions
from auditor.report.phrases import spelled
from auditor.wording import capital


def compose(record: Record) -> Chapter:
    topics, tests = blocks(record), assumption_tests(record)
    asked, answered = sum(topic.asked for topic in topics), sum(topic.answered for topic in topics)
    if failed := failed_assumptions(record):
        heading = capital(
            f"{spelled(failed)} declared {'assumption fails its' if failed == 1 else 'assumptions fail their'} test"
        )
    elif answered == asked:
        heading = "The card declares all that a review asks for"
    else:
        heading = f"The card declares {answered or 'none'} of the {asked} things that a review asks for"
    lead = (
        "These are the words of the model’s owners. The audit does not verify them, except where a test is named."
        if answered
        else "What the model is for, and how it is governed, only its owners can say."
    )
    return Chapter(heading, lead, values={"tests": tests})

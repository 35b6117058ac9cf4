"""What the card declares, and what it leaves out."""

from auditor.record.record import Record
from auditor.report.chapter import Chapter
from auditor.report.declared import assumption_tests, blocks, failed_assumptions
from auditor.report.phrases import shortened, spelled
from auditor.report.prose import plain
from auditor.wording import capital


def compose(record: Record) -> Chapter:
    topics, tests = blocks(record), assumption_tests(record)
    asked, answered = sum(topic.asked for topic in topics), sum(topic.answered for topic in topics)
    if failed := failed_assumptions(record):
        fail = "assumptions fail their" if failed[1:] else "assumption fails its"
        heading = capital(f"{spelled(len(failed))} declared {fail} test")
    elif answered == asked:
        heading = "The card declares all that a review asks for"
    else:
        heading = f"The card declares {answered or 'none'} of the {asked} things that a review asks for"
    lead = (
        "Below are the words of the model’s owners. The audit does not verify them, except where a test is named."
        if record.card.assumptions or any(topic.given for topic in topics)
        else "Only its owners can say what the model is for and how it is governed. The card has a key for each."
    )
    if failed:
        lead = f"The test does not bear out “{shortened(plain(failed[0].statement).rstrip('.'), 160)}”. {lead}"
    return Chapter(heading, lead, values={"tests": tests})

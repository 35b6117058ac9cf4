"""The context chapter: what the card declares, and what it leaves out."""

from auditor.record.facts import UNDECLARED
from auditor.record.record import Record
from auditor.report.chapter import Chapter
from auditor.report.declarations import assumption_tests, failed_assumptions, topic_summaries
from auditor.report.phrases import shortened, spelled_count
from auditor.report.prose import plain
from auditor.wording import capital

LONGEST_QUOTE = 160


def compose(record: Record) -> Chapter:
    topics, tests = topic_summaries(record), assumption_tests(record)
    asked, answered = sum(topic.asked for topic in topics), sum(topic.answered for topic in topics)
    if failed := failed_assumptions(record):
        fail = spelled_count(len(failed), "declared assumption fails its", "declared assumptions fail their")
        heading = capital(f"{fail} test")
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
        lead = (
            f"The test does not bear out “{shortened(plain(failed[0].statement).rstrip('.'), LONGEST_QUOTE)}”. {lead}"
        )
    return Chapter(heading, lead, values={"tests": tests, "undeclared_codes": [UNDECLARED]})

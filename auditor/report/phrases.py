"""Words that several parts of the documents share."""

from auditor.card.data import SET_NAMES
from auditor.record.record import Record
from auditor.record.rows import MODEL
from auditor.wording import counted, period

NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
SETS = {role: name.capitalize() for role, name in SET_NAMES.items()}


def spelled(count: int) -> str:
    return NUMBERS[count] if count < len(NUMBERS) else f"{count:,}"


def shortened(text: str, most: int) -> str:
    """At most so many letters, ending on a whole word where there is one."""
    if len(text) <= most:
        return text
    head = text[: most - 1]
    return (head.rsplit(" ", 1)[0] if " " in head[most // 2 :] else head).rstrip(" ,;:.") + "…"


def level(record: Record) -> str:
    """95%"""
    return f"{100 * record.provenance.confidence:g}%"


def subject_label(record: Record, subject: str) -> str:
    """The model or a baseline, inside a sentence."""
    baselines = record.sections.performance.baselines
    labels = {baseline.name: baseline.label for baseline in baselines.baselines} if baselines else {}
    return "the model" if subject == MODEL else labels.get(subject, subject)


def tested_on(record: Record) -> str:
    """8,000 admissions (1,020 readmissions), 1 January to 30 June 2026"""
    test = record.study.sets["test"]
    events = "" if test.events is None else f" ({test.events:,} {record.terms.events})"
    performance, size = record.sections.performance, f"{test.rows:,} {record.terms.cases}{events}"
    if performance.rankings:
        size = f"{counted(performance.rankings.queries, 'query', 'queries')} ({size})"
    elif performance.forecasts:
        size += f" of {performance.forecasts.design.series:,} series"
    return ", ".join(filter(None, [size, period(test.period)]))

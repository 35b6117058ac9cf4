"""Phrases that several parts of the documents share."""

from auditor.card.data import SET_NAMES
from auditor.record.record import Record
from auditor.record.rows import MODEL
from auditor.wording import counted, exact_percent, period

NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
SETS = {role: name.capitalize() for role, name in SET_NAMES.items()}


def spelled(count: int) -> str:
    """Return a count as a word below ten, and otherwise in digits."""
    return NUMBERS[count] if count < len(NUMBERS) else f"{count:,}"


def spelled_count(count: int, singular: str, plural: str | None = None) -> str:
    """Return a count with its noun, such as "one finding" or "two findings"."""
    return f"{spelled(count)} {counted(count, singular, plural).partition(' ')[2]}"


def shortened(text: str, most: int) -> str:
    """Truncate a text to `most` characters with an ellipsis, at a word boundary if possible."""
    if len(text) <= most:
        return text
    head = text[: most - 1]
    return (head.rsplit(" ", 1)[0] if " " in head[most // 2 :] else head).rstrip(" ,;:.") + "…"


def as_sentence(title: str, most: int) -> str:
    """Return a finding's or a question's title as a sentence."""
    short = shortened(title.rstrip("."), most)
    return short if short.endswith(("?", "…")) else f"{short}."


def level(record: Record) -> str:
    """Return the confidence level, such as "95%"."""
    return exact_percent(record.provenance.confidence)


def subject_label(record: Record, subject: str) -> str:
    """Return the name of the model or of a baseline, for use inside a sentence."""
    baselines = record.sections.performance.baselines
    labels = {baseline.name: baseline.label for baseline in baselines.baselines} if baselines else {}
    return "the model" if subject == MODEL else labels.get(subject, subject)


def size_of_test(record: Record) -> str:
    """Return the size of the test set, such as "8,000 admissions (1,020 readmissions)"."""
    test, performance = record.study.sets["test"], record.sections.performance
    size = f"{test.rows:,} {record.terms.cases}"
    if performance.rankings:
        return f"{counted(performance.rankings.queries, 'query', 'queries')} ({size})"
    if performance.forecasts and performance.forecasts.design.series > 1:
        return f"{size} of {performance.forecasts.design.series:,} series"
    return size if test.events is None else f"{size} ({test.events:,} {record.terms.events})"


def tested_on(record: Record) -> str:
    """Return the size of the test set and its period, if known."""
    test, size = record.study.sets["test"], size_of_test(record)
    if test.events is not None and not record.card.terms.events:  # "positive cases" does not say which they are
        target, positive = (shortened(each, 30) for each in (record.card.columns.target, record.study.classes[1]))
        size = f"{size.removesuffix(')')}, where {target} is “{positive}”)"
    return ", ".join(filter(None, [size, period(test.period)]))

"""Phrases that several parts of the documents share."""

from auditor import wording
from auditor.card.data import SET_NAMES
from auditor.record.facts import OutputFacts, StudyFacts
from auditor.record.record import Record
from auditor.record.rows import MODEL
from auditor.wording import counted, exact_percent, period

NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
SETS = {role: name.capitalize() for role, name in SET_NAMES.items()}
READINGS: dict[str | None, str] = {
    "rate": "It is a rate, and was multiplied by the exposure.",
    "rate_from_margin": "The logarithm of the exposure was its base margin.",
    "total": "It is a total over the exposure.",
}
OUTPUT_KINDS = {
    "probability": "Read as probabilities",
    "score": "Read as scores, which rank cases and are no probabilities",
    "label": "Read as labels",
    "number": "Read as amounts",
}
CLASS_SOURCES = {
    "model": "as the model names them",
    "card": "as the card says",
    "training": "as its results on the training set show",
    "convention": "by convention, since the model does not name them",
}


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


def as_sentence(title: str, most: int | None = None) -> str:
    """Return a finding's or a question's title as a sentence."""
    short = shortened(title.rstrip("."), most or len(title))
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
    size = wording.count_of(test.rows, record.terms.cases)
    if performance.rankings:
        return f"{counted(performance.rankings.queries, 'query', 'queries')} ({size})"
    if performance.forecasts and performance.forecasts.design.series > 1:
        return f"{size} of {performance.forecasts.design.series:,} series"
    return size if test.events is None else f"{size} ({wording.count_of(test.events, record.terms.events)})"


def tested_on(record: Record) -> str:
    """Return the size of the test set and its period, if known."""
    test, size = record.study.sets["test"], size_of_test(record)
    if test.events is not None and not record.card.terms.events:  # "positive cases" does not say which they are
        target, positive = record.card.columns.target, record.study.classes[1]
        size = f"{size.removesuffix(')')}, where {target} is “{positive}”)"
    if test.events is not None and record.horizon:
        size = f"{size.removesuffix(')')} by {record.horizon})"
    return ", ".join(filter(None, [size, period(test.period)]))


def readings(study: StudyFacts) -> str:
    """Describe how the output of the model, and of each baseline model, was interpreted.

    Stored predictions that needed no conversion are not described.
    """
    own = study.output if study.output and (study.model or study.output.scale) else None
    others = (
        f"Baseline “{name}”: {wording.lower_first(_describe_output(each))}"
        for name, each in study.baseline_outputs.items()
    )
    return wording.paragraph(_describe_output(own) if own else None, *others)


def _describe_output(output: OutputFacts) -> str:
    scale = f" on the scale of {output.scale}, and converted back" if output.scale else ""
    return wording.paragraph(
        f"{OUTPUT_KINDS[output.kind]}{scale}.",
        READINGS.get(output.predicts),
        _describe_classes(output),
        _describe_decision_rule(output),
    )


def _describe_classes(output: OutputFacts) -> str:
    if not output.class_source:
        return ""
    if all(own == name for own, name in output.classes.items()):
        return f"Its classes are {wording.in_quotes(output.classes)}, {CLASS_SOURCES[output.class_source]}."
    pairs = wording.listed(f"{own} for “{name}”" for own, name in output.classes.items())
    source = "as their values show" if output.class_source == "model" else CLASS_SOURCES[output.class_source]
    return f"Its classes are {pairs}, {source}."


def _describe_decision_rule(output: OutputFacts) -> str:
    if not output.has_own_rule:
        return ""
    if output.threshold is None:
        return "It decides by a rule of its own, which is not the likeliest class."
    return f"It carries a threshold, which is {wording.number(output.threshold)} for the positive class."

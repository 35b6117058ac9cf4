"""Says how a model's output was read."""

from auditor import wording
from auditor.record.facts import OutputFacts, StudyFacts

KINDS = {
    "probability": "Read as probabilities",
    "score": "Read as scores, which rank cases and are no probabilities",
    "label": "Read as labels",
    "number": "Read as amounts",
}
SOURCES = {
    "model": "as the model names them",
    "card": "as the card says",
    "training": "as its results on the training set show",
    "convention": "by convention, since the model does not name them",
}


def readings(study: StudyFacts) -> str:
    """Return a paragraph on the model, and on each baseline that is a model. Plain stored columns need none."""
    own = study.output if study.output and (study.model or study.output.scale) else None
    others = (
        f"Baseline “{name}”: {wording.lower_first(_reading(each))}" for name, each in study.baseline_outputs.items()
    )
    return wording.paragraph(_reading(own) if own else None, *others)


def _reading(output: OutputFacts) -> str:
    scale = f" on the scale of {output.scale}, and converted back" if output.scale else ""
    return wording.paragraph(f"{KINDS[output.kind]}{scale}.", _classes(output), _decisions(output))


def _classes(output: OutputFacts) -> str:
    if not output.class_source:
        return ""
    if all(own == name for own, name in output.classes.items()):
        return f"Its classes are {wording.in_quotes(output.classes)}, {SOURCES[output.class_source]}."
    pairs = wording.listed(f"{own} for “{name}”" for own, name in output.classes.items())
    source = "as their values show" if output.class_source == "model" else SOURCES[output.class_source]
    return f"Its classes are {pairs}, {source}."


def _decisions(output: OutputFacts) -> str:
    if not output.has_own_rule:
        return ""
    if output.threshold is None:
        return "It decides by a rule of its own, which is not the likeliest class."
    return f"It carries a threshold, which is {wording.number(output.threshold)} for the positive class."

"""Describes how a model's output was interpreted."""

from auditor import wording
from auditor.record.facts import OutputFacts, StudyFacts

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
        f"{OUTPUT_KINDS[output.kind]}{scale}.", _describe_classes(output), _describe_decision_rule(output)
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

"""The eight kinds of leakage of Kapoor and Narayanan (2023), each as tested, declared or unknown."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from auditor.record.record import Record
from auditor.record.rows import SEVERITIES
from auditor.report.prose import sentences
from auditor.wording import lower_first


@dataclass(frozen=True)
class Kind:
    name: str
    basis: Literal["tested", "declared", "unknown"]
    state: str  # a finding's severity, "passed", or "neutral" where nothing is known
    note: str


class _Declared(NamedTuple):
    is_fault: bool
    words: str


@dataclass(frozen=True)
class _Sources:
    name: str
    checks: tuple[str, ...]
    clear: str  # what a pass of the first of them shows
    key: str  # of the card, which would make it known
    declared: _Declared | None = None


_POPULATION = {
    True: _Declared(False, "It is drawn from the population in use."),
    False: _Declared(True, "It is not drawn from the population in use."),
}


def kinds_of_leakage(record: Record) -> list[Kind]:
    return [_kind(record, sources) for sources in _sources(record)]


def _sources(record: Record) -> list[_Sources]:
    card, entities = record.card, record.terms.entities
    said, use = card.validation, card.deployment

    def chosen(role: str | None, what: str) -> _Declared | None:
        return None if role is None else _Declared(role == "test", f"{what} on the {role} set.")

    def split(how: str) -> _Declared | None:
        return _Declared(False, f"The split was made {how.replace('_', ' ')}.") if how in said.split else None

    not_later = _Declared(False, "The model will not be used on later data.")
    the_same = _Declared(False, f"The model will serve the same {'series' if card.columns.series else entities}.")
    serves_the_same = use.new_entities is False or (card.traits.has_series and not use.new_entities)
    return [
        _Sources(
            "No separate test set",
            ("trained-on-test",),
            "No sign that the model has learnt the test rows.",
            "validation.tuned_on",
            chosen(said.tuned_on, "The model was tuned"),
        ),
        _Sources(
            "Preprocessing fitted on test rows",
            ("preprocessing-leakage",),
            "What it stored matches the data without the test set.",
            "validation.preprocessing_fitted_on",
            chosen(said.preprocessing_fitted_on, "It was fitted"),
        ),
        _Sources(
            "Features selected on test rows",
            (),
            "",
            "validation.features_selected_on",
            chosen(said.features_selected_on, "They were selected"),
        ),
        _Sources("Duplicates", ("duplicate-rows",), "No copies beyond chance.", "columns.features"),
        _Sources(
            "Features that should not be known",
            ("target-leakage", "identifier-feature", "late-feature"),
            "No feature gives the outcome away or names a row.",
            "columns.features",
        ),
        _Sources(
            "Training on the future",
            () if use.future is False else ("time-overlap", "horizon-gap"),
            "The test period is later.",
            "validation.split",
            not_later if use.future is False else split("by_time"),
        ),
        _Sources(
            "Dependent rows",
            () if use.new_entities is False else ("entity-overlap",),
            f"The sets share no {entities}.",
            "validation.split",
            the_same if serves_the_same else split("by_entity"),
        ),
        _Sources(
            "A test set unlike the population",
            ("selective-outcomes",) if record.findings_of("selective-outcomes") else (),  # its pass would show nothing
            "",
            "validation.representative",
            None if said.representative is None else _POPULATION[said.representative],
        ),
    ]


def _kind(record: Record, sources: _Sources) -> Kind:
    """A fault outranks a pass, and a test outranks a declaration."""
    name, declared = sources.name, sources.declared
    worst = min(record.findings_of(*sources.checks), key=lambda each: SEVERITIES.index(each.severity), default=None)
    is_tested = worst is not None and worst.code != "late-feature"  # which only the card can tell
    if declared and declared.is_fault and not (worst and worst.is_serious and is_tested):
        return Kind(name, "declared", "flagged", declared.words)
    if worst:
        return Kind(name, "tested" if is_tested else "declared", worst.severity, f"{worst.title}.")
    check = record.check(sources.checks[0]) if sources.checks else None
    if check and check.status == "passed":
        return Kind(name, "tested", "passed", sources.clear)
    if question := next((each for each in record.questions if each.code in sources.checks), None):
        return Kind(name, "unknown", "neutral", f"An open question: {lower_first(question.title)}")
    if declared:
        return Kind(name, "declared", "passed", declared.words)
    reason = (check.reason if check and check.applies else None) or f"Give `{sources.key}`."
    remedy = sentences(reason)[-1]
    return Kind(name, "unknown", "neutral", remedy if remedy.startswith("Give") else reason)

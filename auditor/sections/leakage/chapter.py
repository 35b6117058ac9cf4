"""The eight kinds of leakage of Kapoor and Narayanan (2023), each as tested, declared or unknown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from auditor.record.record import Record
from auditor.record.rows import SEVERITIES, Finding
from auditor.report.prose import sentences
from auditor.sections.leakage.results import LeakageTag
from auditor.wording import lower_first


@dataclass(frozen=True)
class Kind:
    """One row of the dossier's table of the kinds of leakage."""

    name: str
    basis: Literal["tested", "declared", "unknown"]
    state: str  # a finding's severity, "passed", or "neutral" where nothing is known
    note: str


class _Declaration(NamedTuple):
    is_fault: bool
    note: str


@dataclass(frozen=True)
class _KindEvidence:
    name: str
    codes: Sequence[str]  # of the checks for it; the first is the one that can rule it out
    pass_note: str
    card_key: str  # that would make it known
    declared: _Declaration | None = None


_POPULATION = {
    True: _Declaration(False, "It is drawn from the population in use."),
    False: _Declaration(True, "It is not drawn from the population in use."),
}


def kinds_of_leakage(record: Record, sampling_bias: Sequence[Finding]) -> list[Kind]:
    """Return a row for each kind. `sampling_bias` holds the findings that the test set is unlike the population."""
    return [_kind(record, evidence) for evidence in _evidence(record, sampling_bias)]


def _evidence(record: Record, sampling_bias: Sequence[Finding]) -> list[_KindEvidence]:
    card, entities = record.card, record.terms.entities
    validation, use, tagged = card.validation, card.deployment, record.codes_tagged

    def chosen(role: str | None, what: str) -> _Declaration | None:
        return None if role is None else _Declaration(role == "test", f"{what} on the {role} set.")

    def split(how: str) -> _Declaration | None:
        return _Declaration(False, f"The split was made {how.replace('_', ' ')}.") if how in validation.split else None

    not_later = _Declaration(False, "The model will not be used on later data.")
    the_same = _Declaration(False, f"The model will serve the same {'series' if card.columns.series else entities}.")
    serves_the_same = use.new_entities is False or (card.traits.has_series and not use.new_entities)
    return [
        _KindEvidence(
            "No separate test set",
            tagged(LeakageTag.NO_TEST_SET),
            "No sign that the model has learnt the test rows.",
            "validation.tuned_on",
            chosen(validation.tuned_on, "The model was tuned"),
        ),
        _KindEvidence(
            "Preprocessing fitted on test rows",
            tagged(LeakageTag.PREPROCESSING),
            "What it stored matches the data without the test set.",
            "validation.preprocessing_fitted_on",
            chosen(validation.preprocessing_fitted_on, "It was fitted"),
        ),
        _KindEvidence(
            "Features selected on test rows",
            (),
            "",
            "validation.features_selected_on",
            chosen(validation.features_selected_on, "They were selected"),
        ),
        _KindEvidence("Duplicates", tagged(LeakageTag.DUPLICATES), "No copies beyond chance.", "columns.features"),
        _KindEvidence(
            "Features that should not be known",
            tagged(LeakageTag.ILLEGITIMATE_FEATURES),
            "No feature gives the outcome away or names a row.",
            "columns.features",
        ),
        _KindEvidence(
            "Training on the future",
            () if use.future is False else tagged(LeakageTag.TEMPORAL),
            "The test period is later.",
            "validation.split",
            not_later if use.future is False else split("by_time"),
        ),
        _KindEvidence(
            "Dependent rows",
            () if use.new_entities is False else tagged(LeakageTag.DEPENDENT_ROWS),
            f"The sets share no {entities}.",
            "validation.split",
            the_same if serves_the_same else split("by_entity"),
        ),
        _KindEvidence(
            "A test set unlike the population",
            [finding.code for finding in sampling_bias],  # only a finding counts: a pass does not rule this kind out
            "",
            "validation.representative",
            None if validation.representative is None else _POPULATION[validation.representative],
        ),
    ]


def _kind(record: Record, evidence: _KindEvidence) -> Kind:
    """Combine the evidence on one kind. A fault outranks a pass, and a test outranks a declaration."""
    name, declared = evidence.name, evidence.declared
    worst = min(record.findings_of(*evidence.codes), key=lambda each: SEVERITIES.index(each.severity), default=None)
    is_tested = worst is not None and worst.code not in record.codes_tagged(LeakageTag.DECLARED)
    if declared and declared.is_fault and not (worst and worst.is_serious and is_tested):
        return Kind(name, "declared", "flagged", declared.note)
    if worst:
        return Kind(name, "tested" if is_tested else "declared", worst.severity, f"{worst.title}.")
    check = record.check(evidence.codes[0]) if evidence.codes else None
    if check and check.status == "passed":
        return Kind(name, "tested", "passed", evidence.pass_note)
    if question := next((each for each in record.questions if each.code in evidence.codes), None):
        return Kind(name, "unknown", "neutral", f"An open question: {lower_first(question.title)}")
    if declared:
        return Kind(name, "declared", "passed", declared.note)
    reason = (check.reason if check and check.applies else None) or f"Give `{evidence.card_key}`."
    remedy = sentences(reason)[-1]
    return Kind(name, "unknown", "neutral", remedy if remedy.startswith("Give") else reason)

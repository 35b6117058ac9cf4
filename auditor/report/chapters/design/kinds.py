"""The eight kinds of leakage of Kapoor and Narayanan (2023), each as tested, declared or unknown."""

from dataclasses import dataclass
from typing import Literal

from auditor.record.record import Record
from auditor.record.rows import SEVERITIES, Finding
from auditor.report.prose import sentences


@dataclass(frozen=True)
class Kind:
    name: str
    basis: Literal["tested", "declared", "unknown"]
    state: str  # a finding's severity, "passed", or "neutral" where nothing is known
    note: str


@dataclass(frozen=True)
class _Sources:
    name: str
    checks: tuple[str, ...]
    clear: str  # what a pass of the first of them that ran shows
    key: str  # of the card, which would make it known
    declared: tuple[bool, str] | None = None  # whether the card owns to the fault, and what it says


def kinds_of_leakage(record: Record) -> list[Kind]:
    return [_kind(record, sources) for sources in _sources(record)]


def _sources(record: Record) -> list[_Sources]:
    card, entities = record.card, record.terms.entities
    said, use = card.validation, card.deployment

    def chosen(role: str | None, what: str) -> tuple[bool, str] | None:
        return None if role is None else (role == "test", f"{what} on the {role} set.")

    population = None
    if said.representative is not None:
        population = (
            not said.representative,
            f"It is {'' if said.representative else 'not '}drawn from the population in use.",
        )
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
            (False, "The model will not be used on later data.") if use.future is False else _split(record, "by_time"),
        ),
        _Sources(
            "Dependent rows",
            () if use.new_entities is False else ("entity-overlap",),
            f"The sets share no {entities}.",
            "validation.split",
            (False, f"The model will serve the same {'series' if card.columns.series else entities}.")
            if use.new_entities is False or (card.task == "forecast" and not use.new_entities)
            else _split(record, "by_entity"),
        ),
        _Sources(
            "A test set unlike the population",
            ("selective-outcomes",) * any(each.code == "selective-outcomes" for each in record.findings),
            "",
            "validation.representative",
            population,
        ),
    ]


def _split(record: Record, how: str) -> tuple[bool, str] | None:
    return (False, f"The split was made {how.replace('_', ' ')}.") if how in record.card.validation.split else None


def _kind(record: Record, sources: _Sources) -> Kind:
    """A fault outranks a pass, and a test outranks a declaration."""
    findings: list[Finding] = [each for each in record.findings if each.code in sources.checks]
    worst = min(findings, key=lambda each: SEVERITIES.index(each.severity), default=None)
    if worst and worst.severity != "low" and worst.code != "late-feature":
        return Kind(sources.name, "tested", worst.severity, f"{worst.title}.")
    if sources.declared and sources.declared[0]:
        return Kind(sources.name, "declared", "flagged", sources.declared[1])
    if worst:
        return Kind(
            sources.name, "declared" if worst.code == "late-feature" else "tested", worst.severity, f"{worst.title}."
        )
    if any(check.code in sources.checks[:1] and check.status == "passed" for check in record.checks):
        return Kind(sources.name, "tested", "passed", sources.clear)
    if sources.declared:
        return Kind(sources.name, "declared", "passed", sources.declared[1])
    reasons = (check.reason for check in record.checks if check.code in sources.checks[:1] and check.applies)
    reason = next(reasons, None) or ""
    remedy = sentences(reason)[-1]
    return Kind(
        sources.name, "unknown", "neutral", remedy if remedy.startswith("Give") else reason or f"Give `{sources.key}`."
    )

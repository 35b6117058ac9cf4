"""Sentences on a reliability diagram, for findings and the chapter alike."""

from auditor import wording
from auditor.record.record import Record
from auditor.record.rows import MODEL
from auditor.sections.calibration.results import TOP_LABEL, Diagram, Grade, Grades

RARE = 0.01  # an outcome this rare needs more than one decimal of a per cent


def mean_names(record: Record) -> tuple[str, str]:
    return ("predicted rate", "observed rate") if record.card.columns.exposure else ("mean prediction", "mean outcome")


def share_texts(diagram: Diagram) -> tuple[str, str]:
    """Return the predicted and the observed share, with the digits to tell them apart."""
    decimals = None if diagram.observed is not None and diagram.observed < RARE else 1
    predicted, observed = (
        wording.NO_VALUE if share is None else f"{wording.number(100 * share, decimals)}%"
        for share in (diagram.predicted, diagram.observed)
    )
    return predicted, observed


def widest_gap_sentence(record: Record, diagram: Diagram) -> str:
    """Describe the widest gap in counts: Of 100 cases given about 30%, 19 had the outcome."""
    band = diagram.widest
    predicted, observed = band.predicted, band.observed.value
    if predicted is None or observed is None:
        return ""
    # The smallest round number of cases among which the outcome, and the gap, come to several people.
    of = next((n for n in (100, 1000, 10_000) if n * max(predicted, observed) >= 5 and n * abs(band.gap) >= 2), 10**5)
    given = f"Of {record.cases(of)} given about {wording.number(100 * predicted, len(str(of)) - 3)}%"
    if diagram.label == TOP_LABEL:
        return f"{given} for their likeliest class, {round(of * observed):,} were of that class."
    if diagram.label == MODEL:
        return f"{given}, {round(of * observed):,} had the outcome."
    return f"{given} for “{diagram.label}”, {round(of * observed):,} were of that class."


def grade_noun(record: Record, found: Grades) -> str:
    return "pool" if record.traits.predicts_amounts else "grade" if found.column else "score band"


def name_grades(record: Record, found: Grades, grades: list[Grade]) -> str:
    """Return a phrase such as: grades “A” and “B”."""
    return f"{grade_noun(record, found)}{'s' * (len(grades) > 1)} {wording.in_quotes(grade.label for grade in grades)}"

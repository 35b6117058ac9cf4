"""The calibration chapter's tables of a rating system: grades or pools, their concentration, and migration."""

from collections import Counter
from collections.abc import Callable
from math import floor, log10
from typing import NamedTuple

from auditor.record.record import Record
from auditor.record.tags import Tag
from auditor.sections.calibration import thresholds
from auditor.sections.calibration.results import CalibrationTag, Concentration, Grade, Grades, Migration
from auditor.sections.calibration.sentences import grade_noun, name_grades
from auditor.wording import (
    capital,
    exact,
    exact_percent,
    listed,
    number,
    p_value,
    paragraph,
    percent,
    with_unit,
)

MAX_PRINTED_GRADES = 14  # the columns of a migration matrix that fit on a page
MOST_DECIMALS = 4

Cell = str | tuple[str, str]  # a value, or one with its interval


class GradeTable(NamedTuple):
    heading: str
    lead: str
    columns: list[tuple]
    rows: list[tuple[Grade, list[Cell]]]  # each grade, with its cells between its size and its light
    has_lights: bool
    note: str


class MigrationTable(NamedTuple):
    heading: str
    lead: str
    columns: list[tuple]
    rows: list[list[str]]
    note: str
    fits_a_page: bool


def grade_tables(record: Record, found: Grades) -> list[GradeTable]:
    """Return the test set's table, and the monitoring set's if it has one."""
    test = _table(record, found, found.grades, "test")
    spread = _concentration_sentence(record, found, found.concentration) if found.concentration else ""
    note = paragraph(_test_note(record, found), _gaps_note(record, found), _index_note(found.concentration))
    test = test._replace(lead=paragraph(test.lead, spread), note=note)
    return [test, _table(record, found, found.monitoring, "monitoring")] if found.monitoring else [test]


def _table(record: Record, found: Grades, grades: list[Grade], role: str) -> GradeTable:
    heading = f"By {grade_noun(record, found)}" + ", in the monitoring data" * (role == "monitoring")
    if role in {each.dataset for each in record.findings_tagged(Tag.GRADE_CALIBRATION)}:
        heading += ": predictions are too low" if record.traits.predicts_amounts else ": risk is understated"
    elif role == "test" and record.passed_tagged(CalibrationTag.GRADE_ORDER):
        heading += ": none is shown to be out of order"
    amount = capital(record.column_label(record.card.calibration.amount or ""))
    write, unit = _rate_writer(record, grades), record.unit_of("mean_prediction")

    def observed(grade: Grade) -> tuple[str, str]:
        ends = (grade.observed.low, grade.observed.high)
        return write(grade.observed.value), "" if None in ends else " to ".join(map(write, ends))

    cells: dict[str, tuple[str, Callable[[Grade], Cell]]] = {
        "events": (capital(record.terms.events), lambda each: number(each.events)),
        "amount": (with_unit(amount, record.card.decision.currency), lambda each: number(each.amount, 0)),
        "master_scale": (
            with_unit("Master scale", unit),
            lambda each: "none" if each.master_scale is None else write(each.master_scale),
        ),
        "predicted": (with_unit("Model", unit), lambda each: write(each.predicted)),
        "observed": (with_unit("Observed", unit), observed),
        "jeffreys_p": ("Jeffreys test", lambda each: p_value(each.jeffreys_p)),
        "t_test_p": ("t-test", lambda each: p_value(each.t_test_p)),
    }
    used = [cell for name, cell in cells.items() if any(getattr(each, name) is not None for each in grades)]
    has_lights = any(each.light for each in grades)
    columns: list[tuple] = [(capital(record.column_label(found.column or "band")), 12)]
    columns += [(capital(record.terms.cases), 10, "num")]
    columns += [(title, 28 if cell is observed else 12, "num") for title, cell in used] + [("Light", 12)] * has_lights
    listed_grades = [*grades, *([found.overall] if found.overall and role == "test" else [])]
    rows = [(each, [cell(each) for _, cell in used]) for each in listed_grades]
    return GradeTable(heading, _lights_sentence(record, found, grades), columns, rows, has_lights, "")


def _rate_writer(record: Record, grades: list[Grade]) -> Callable[[float | None], str]:
    """Return one format for the estimates and the outcomes of all grades, so that the eye can compare them.

    A probability is in percent. The smallest estimate keeps two digits, and a pool's loss three.
    """
    scale, unit, digits = (1, "", 3) if record.traits.predicts_amounts else (100, "%", 2)
    sizes = [scale * abs(value) for each in grades for value in (each.master_scale, each.predicted) if value]
    decimals = min(max(digits - 1 - floor(log10(min(sizes, default=1))), 2 if unit else 0), MOST_DECIMALS)
    return lambda value: number(None) if value is None else number(scale * value, decimals) + unit


def _lights_sentence(record: Record, found: Grades, grades: list[Grade]) -> str:
    if not (lights := Counter(each.light for each in grades if each.light)):
        return ""
    if set(lights) == {"green"}:
        return f"The light is green for every {grade_noun(record, found)} that was tested."
    parts = (
        f"{light} for {name_grades(record, found, [each for each in grades if each.light == light])}"
        for light in ("red", "amber")
        if lights[light]
    )
    return f"The light is {', and '.join(parts)}."


def _concentration_sentence(record: Record, found: Grades, spread: Concentration) -> str:
    amount = record.card.calibration.amount
    index, of_amount, even = (
        number(each, thresholds.INDEX_DECIMALS) for each in (spread.herfindahl, spread.of_amount, 1 / spread.grades)
    )
    by_amount = f" ({of_amount} by {record.column_label(amount)})" if amount and spread.of_amount else ""
    return (
        f"The concentration of {record.terms.cases} (Herfindahl index) is {index}{by_amount}, "
        f"where an even spread over the {spread.grades} {grade_noun(record, found)}s would give {even}."
    )


def _index_note(spread: Concentration | None) -> str:
    index = spread and number(spread.log_index, thresholds.INDEX_DECIMALS)
    return f"The ECB’s form of the Herfindahl index, from 0 to 1, is {index}." if index else ""


def _test_note(record: Record, found: Grades) -> str:
    if not any(each.p_value is not None for each in found.grades):
        return ""
    test = "t-test" if record.traits.predicts_amounts else "Jeffreys test"
    whose = "the master scale’s value" if found.has_master_scale else "the model’s prediction"
    return (
        f"The {test} asks whether {whose} is too low: amber at p ≤ {exact(thresholds.AMBER_P)}, red at "
        f"p ≤ {exact(thresholds.RED_P)}. Lights allow neither for the number of tests nor for the size of the gap; "
        "findings allow for both."
    )


def _gaps_note(record: Record, found: Grades) -> str:
    """Return sentences on grades that the master scale lacks, on blank amounts, and on overrides."""
    off_scale = [each for each in found.grades if each.reason is None and each.master_scale is None]
    has_scale = found.has_master_scale or (found.column and record.card.calibration.master_scale)
    stored = record.sections.design.stored_scores
    return paragraph(
        f"The master scale has no value for {name_grades(record, found, off_scale)}."
        if has_scale and off_scale
        else "",
        f"The amount is blank for {record.cases(found.blank_amounts)}." if found.blank_amounts else "",
        f"The {grade_noun(record, found)}s depart from the model’s order for "
        f"{percent(stored.differing / stored.compared)} of {record.terms.cases}, which overrides may explain."
        if stored and stored.is_master_scale and stored.differing
        else "",
    )


def migration_table(record: Record, found: Grades, moves: Migration) -> MigrationTable:
    noun, cases = grade_noun(record, found), record.terms.cases
    if moves.riskier is None or moves.safer is None:
        lead = f"It needs at least two {noun}s, and enough {cases} that had one of them in “{moves.column}”."
        return MigrationTable("Migration could not be measured", lead, [], [], "", True)
    widths = (
        f"{number(value, 2)} towards {side} {noun}s"
        for side, value in (("riskier", moves.upper_bandwidth), ("safer", moves.lower_bandwidth))
        if value is not None
    )
    reach = listed(widths)
    is_withheld = any(None in row.cases for row in moves.rows)

    def share(value: float) -> str:
        return percent(value) if not is_withheld else exact_percent(value) if value else "under 1%"

    riskier, safer = capital(share(moves.riskier)), share(moves.safer)
    return MigrationTable(
        f"{riskier} of {cases} moved to a riskier {noun}, and {safer} to a safer one",
        f"The matrix-weighted bandwidth is {reach}. The nearer it is to 1, the further they moved." if reach else "",
        [("From", 10), (capital(cases), 10, "num"), *((f"To {label}", 10, "num") for label in moves.grades)],
        [
            [row.label, number(row.n)]
            + ["*" if n is None else percent(each) for n, each in zip(row.cases, row.shares, strict=True)]
            for row in moves.rows
        ],
        paragraph(
            f"Each row shows where the {cases} of an earlier {noun} are now.",
            "* Withheld: too few, or it would give such a number away." if is_withheld else "",
            f"It leaves out {record.cases(moves.unrated)} with no earlier {noun} on this scale."
            if moves.unrated
            else "",
        ),
        len(moves.grades) <= MAX_PRINTED_GRADES,
    )

"""The table of a transparent model: its coefficients, its points or its rules."""

from math import exp, log
from typing import NamedTuple

from auditor import wording
from auditor.record.record import Record
from auditor.report.phrases import level
from auditor.sections.explanations.results import Coefficient, Equation, Transparent, TreeRules

MAX_ROWS_IN_BODY = 32  # about half a page, which holds a scorecard of a few banded characteristics
# The usual scale of a scorecard (Siddiqi 2006): 600 points at odds of 50 to 1, and 20 more double the odds.
BASE_POINTS, BASE_ODDS, POINTS_TO_DOUBLE = 600, 50, 20
POINTS_PER_LOG_ODDS = POINTS_TO_DOUBLE / log(2)
MAX_EXPONENT = 20  # a larger coefficient comes from separation, and its ratio means nothing


class ModelTable(NamedTuple):
    heading: str
    text: str
    columns: list[tuple]
    rows: list[list[str]]
    note: str

    @property
    def is_short(self) -> bool:
        return len(self.rows) <= MAX_ROWS_IN_BODY


def model_tables(record: Record) -> list[ModelTable]:
    if (found := record.sections.explanations.transparent) is None:
        return []
    return (
        [_rules(record, found, found.tree)]
        if found.tree
        else [_equation(record, found, each) for each in found.equations]
    )


def _proof(record: Record, found: Transparent, parts: str) -> str:
    return (
        f"This is the model itself, not an imitation: before rounding, its {parts} gave the model’s output for "
        f"each of {record.cases(found.checked_rows)} tried."
    )


def _rules(record: Record, found: Transparent, tree: TreeRules) -> ModelTable:
    rows = [
        [
            "; ".join(f"{record.column_label(each.name)} {each.words}" for each in rule.conditions),
            f"{rule.label}: " * bool(rule.label) + _digits(rule.output),
        ]
        for rule in tree.rules
    ]
    output = f"Output for “{record.study.classes[-1]}”" if record.traits.has_positive_class else "Output"
    return ModelTable(
        f"The model is a tree of {len(rows) + tree.withheld} rules",
        _proof(record, found, "rules"),
        [("When all of these hold", 78), (output, 22, "num")],
        rows,
        _withheld(tree.withheld, "rule"),
    )


def _withheld(count: int, noun: str) -> str:
    return f"Withheld, since too few people are concerned: {wording.counted(count, noun)}." * bool(count)


def _scale(record: Record, equation: Equation) -> tuple[str, str]:
    """Return what the coefficients add up to, and the name of their exponential, if it has a meaning."""
    outcome = f"“{record.study.classes[-1]}”" if record.traits.has_positive_class else "the outcome"
    if equation.classes:
        outcome = "“{}” against “{}”".format(*equation.classes)
    elif record.horizon:
        outcome = f"the event by {record.horizon}"
    elif record.traits.has_positive_class and record.card.columns.target:
        outcome = f"{record.column_label(record.card.columns.target)} being {outcome}"
    ratio = "Risk ratio" if record.traits.has_classes else "Rate ratio" if record.traits.has_rates else "Ratio"
    return {
        "identity": (f"the score for {outcome}" if record.traits.has_classes else "the prediction", ""),
        "logit": (f"the log odds of {outcome}", "Odds ratio"),
        "log": (f"the logarithm of the {'rate' if record.card.columns.exposure else 'prediction'}", ratio),
        "probit": (f"the probit of {outcome}", ""),
        "cloglog": (f"the log cumulative hazard of {outcome}", "Hazard ratio"),
    }[equation.link]


def _equation(record: Record, found: Transparent, equation: Equation) -> ModelTable:
    (total, ratio), terms = _scale(record, equation), equation.coefficients
    has_errors = any(each.standard_error is not None for each in terms)
    rows, previous = [], None
    for term, compared in _described(terms):
        step, value = 1 if term.step is None else term.step, term.estimate.value
        scaled = term.estimate.mapped(lambda each, step=step: each * step)  # type: ignore[misc]
        cells = ["" if term.name == previous else record.column_label(term.name), compared]
        if equation.is_scorecard:
            cells.append("" if value is None else wording.number(-value * POINTS_PER_LOG_ODDS, 1, signed=True))
        else:
            cells.append(_digits(scaled.value))
        if has_errors:
            cells.append("" if term.standard_error is None else _digits(term.standard_error * step, 3))
        if ratio:
            is_usable = scaled.value is not None and all(
                abs(end) < MAX_EXPONENT for _, end in scaled if end is not None
            )
            shown = scaled.mapped(exp) if is_usable else None
            cells.append("" if shown is None else wording.estimate(shown) if shown.low else _digits(shown.value, 3))
        elif has_errors:
            cells.append(wording.span(scaled))
        rows.append(cells)
        previous = term.name
    titles = ["Points" if equation.is_scorecard else "Coefficient", "Standard error" * has_errors]
    titles.append(ratio or f"{level(record)} interval" * has_errors)
    heading = f"The model’s coefficients{f' and {ratio.lower()}s' * bool(ratio)}"
    if equation.is_scorecard and equation.intercept is not None:
        start = BASE_POINTS - POINTS_PER_LOG_ODDS * (equation.intercept + log(BASE_ODDS))
        heading = "The model as a scorecard"
        how = (
            f"Start from {wording.number(start, 1)} points. Fewer points raise {total.replace('log ', '', 1)}: they "
            f"are 1 to {BASE_ODDS} at {BASE_POINTS} points, and double with each {POINTS_TO_DOUBLE} lost. That scale "
            "is a convention, and the owner’s may differ."
        )
    elif equation.intercept is None:
        how = f"With a baseline, the coefficients add up to {total}."
    else:
        how = f"With a constant of {_digits(equation.intercept)}, the coefficients add up to {total}."
    return ModelTable(
        heading + (" for “{}” against “{}”".format(*equation.classes) if equation.classes else ""),
        wording.paragraph(_proof(record, found, "terms"), how),
        [("Feature", 30), ("Value", 26), *((title, 15 + 6 * (title == ratio), "num") for title in titles if title)],
        rows,
        wording.paragraph(
            f"{ratio}s above 1 raise the output, with the other features held fixed." * bool(ratio),
            f"Standard errors and {level(record)} intervals are those of the model’s own fit." * has_errors,
            _withheld(equation.withheld, "term"),
        ),
    )


def _described(terms: list[Coefficient]) -> list[tuple[Coefficient, str]]:
    """Return each row's term and its words. A feature with two values takes one row."""
    rows = []
    for term in terms:
        own = [each for each in terms if each.name == term.name]
        reference = next((each for each in own if each.is_reference), None) if len(own) == 2 else None
        of_shape = f" of {term.compared}" * bool(term.compared)
        if term.blank_as is not None:
            rows.append((term, f"a blank counts as {_digits(term.blank_as)}{of_shape}"))
        elif term.step is not None:
            rows.append((term, f"per {wording.exact(term.step)}{of_shape}"))
        elif reference is None:
            rows.append((term, term.compared + " (reference)" * term.is_reference))
        elif term is not reference:
            rows.append((term, f"{term.compared}, against {reference.compared}"))
    return rows


def _digits(value: float | None, digits: int = 4) -> str:
    """Format a number to significant digits, with no exponent."""
    if value is None:
        return ""
    return wording.number(value, max(0, digits - 1 - int(f"{value:.{digits - 1}e}".partition("e")[2])) if value else 0)

"""The subgroups chapter: the gaps between groups, the evidence for them, and the remedies."""

from auditor import wording
from auditor.record.record import Record
from auditor.record.rows import Finding, Question
from auditor.report.chapter import Chapter
from auditor.report.prose import sentences
from auditor.sections.subgroups.figures import overview, raised_about_groups, side_by_side
from auditor.sections.subgroups.tables import group_rows, impact_note, pair_tables, price_rows


def compose(record: Record) -> Chapter | None:
    found = record.sections.subgroups
    if found.by_group is None and found.representation is None:
        return None
    breakdowns = found.by_group.breakdowns if found.by_group else []
    raised = raised_about_groups(record)
    pairs, remedies = pair_tables(record), found.remedies.remedies if found.remedies else []
    column = remedies[0].column if remedies else pairs[0].column if pairs else ""
    has_gap = any(column in each.group for each in raised)
    priced = [remedy for remedy in remedies if remedy.column == column and has_gap]
    are_alike = not has_gap and all(row.tone == "good" for pair in pairs for row in pair.rows)
    heading, lead = _result(record, raised, [each.columns[0] for each in breakdowns if len(each.columns) == 1])
    return Chapter(
        heading=heading,
        lead=lead,
        figures={
            "groups": overview(record, breakdowns),
            "side_by_side": None if are_alike else side_by_side(record, column),
        },
        values={
            "found": found,
            "breakdowns": breakdowns,
            "pairs": pairs,
            "group_rows": group_rows(record, breakdowns),
            "impact_note": impact_note(record),
            "priced": priced,
            "prices": price_rows(record, priced),
        },
    )


def _result(record: Record, raised: list[Finding | Question], columns: list[str]) -> tuple[str, str]:
    """Return the heading and the lead, in which every column gets its verdict."""
    gaps = record.sections.subgroups.gaps
    if gaps is None:
        return "The groups’ results could not be compared", "Only their sizes and the model’s output are shown."
    named = {column for each in raised for column in each.group}
    doubted = [*gaps.unsettled_columns, *gaps.undecided_columns] if gaps.comparisons else columns
    if calibration := record.sections.subgroups.miscalibration:
        doubted = [*doubted, *calibration.doubtful_columns]
    others = [column for column in columns if column not in named]
    unequal = [column for column in others if _breaks_a_criterion(record, column)]
    unsettled = [column for column in others if column in doubted and column not in unequal]
    clear = [column for column in others if column not in (*unsettled, *unequal)]
    has_outcomes = record.study.sets["test"].has_outcomes
    closing = wording.paragraph(
        f"No material gap was found by {_names(clear, 'or')}." if clear and clear != columns else "",
        f"Some fairness criteria do not hold between the groups of {_names(unequal)}." if unequal else "",
        f"By {_names(unsettled)}, the data cannot rule out a material gap." if unsettled else "",
        "" if has_outcomes else "Without outcomes, only the model’s output could be compared.",
    )
    if raised:
        first = raised[0]
        more = [column for column in columns if column in named and column not in first.group]
        also = f"Gaps were also found by {_names(more)}." if more else ""
        return first.title, wording.paragraph(sentences(first.message)[0], also, closing)
    if not (clear or unequal):
        heading = "The groups are too small to judge"
    elif has_outcomes:
        heading = "No group is shown to be served materially worse"
    else:
        heading = "How well each group is served is not known yet"
    opening = f"The audit compared each group with all the other {record.terms.cases}, by {_names(columns)}."
    return heading, wording.paragraph(opening, closing)


def _breaks_a_criterion(record: Record, column: str) -> bool:
    pairs = criteria.pairs if (criteria := record.sections.subgroups.criteria) else []
    return column in record.card.columns.sensitive and any(column in pair.group and pair.is_unequal for pair in pairs)


def _names(columns: list[str], last: str = "and") -> str:
    return wording.listed(map(wording.spaced, columns), last=last)

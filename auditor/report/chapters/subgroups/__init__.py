"""The subgroups chapter: the gaps between groups, the evidence for them, and the remedies."""

from auditor import wording
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.report.chapter import Chapter
from auditor.report.chapters.subgroups.figures import overview, side_by_side
from auditor.report.chapters.subgroups.tables import group_rows, pair_tables, price_rows
from auditor.report.prose import sentences

GAPS = ("subgroup-gap", "subgroup-miscalibration")


def compose(record: Record) -> Chapter | None:
    found = record.sections.subgroups
    if found.by_group is None and found.representation is None:
        return None
    breakdowns = found.by_group.breakdowns if found.by_group else []
    findings = record.findings_of(*GAPS)
    pairs, remedies = pair_tables(record), found.remedies.remedies if found.remedies else []
    column = remedies[0].column if remedies else pairs[0].column if pairs else ""
    has_gap = any(column in finding.group for finding in findings)
    priced = [remedy for remedy in remedies if remedy.column == column and has_gap]
    are_alike = not has_gap and all(row.reading == "small" for pair in pairs for row in pair.rows)
    heading, lead = _result(record, findings, [each.columns[0] for each in breakdowns if len(each.columns) == 1])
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
            "priced": priced,
            "prices": price_rows(record, priced),
        },
    )


def _result(record: Record, findings: list[Finding], columns: list[str]) -> tuple[str, str]:
    gaps = record.sections.subgroups.gaps
    if gaps is None:
        return "The groups’ results could not be compared", "Only their sizes and the model’s output are shown."
    named = {column for each in findings for column in each.group}
    unsettled = gaps.unsettled_columns if gaps.comparisons else columns
    unequal = [column for column in columns if column not in named and _breaks_a_criterion(record, column)]
    clear = [column for column in columns if column not in (*unsettled, *named, *unequal)]
    has_outcomes = record.study.sets["test"].has_outcomes
    closing = wording.paragraph(
        f"No material gap was found by {_names(clear, 'or')}." if clear and clear != columns else "",
        f"Some fairness criteria do not hold between the groups of {_names(unequal)}." if unequal else "",
        f"The groups of {_names(unsettled)} are too small or too few to judge." if unsettled else "",
        "" if has_outcomes else "Without outcomes, only the model’s output could be compared.",
    )
    if findings:
        others = len({wording.group(each.group) for each in findings}) - 1
        more = f"Gaps were found for {wording.counted(others, 'other group')} too." if others else ""
        return findings[0].title, wording.paragraph(sentences(findings[0].message)[0], more, closing)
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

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
    unsettled = gaps.unsettled_columns if gaps.comparisons else columns
    criteria, named = record.sections.subgroups.criteria, {column for each in findings for column in each.group}
    pairs = [pair for pair in criteria.pairs if "material" in pair.criteria.values()] if criteria else []
    sensitive = [column for column in columns if column in record.card.columns.sensitive and column not in named]
    unequal = [column for column in sensitive if any(column in pair.group for pair in pairs)]
    clear = [column for column in columns if column not in (*unsettled, *named, *unequal)]
    closing = [
        f"No material gap was found by {_names(clear, 'or')}." if clear else "",
        f"Some fairness criteria do not hold between the groups of {_names(unequal)}." if unequal else "",
        f"The groups of {_names(unsettled)} are too small or too few to judge." if unsettled else "",
    ]
    if findings:
        first, others = findings[0], dict.fromkeys(wording.group(each.group) for each in findings)
        opening = sentences(first.message)[0]
        more = f"Gaps were found for {wording.counted(len(others) - 1, 'other group')} too." if len(others) > 1 else ""
        return first.title, wording.paragraph(opening, more, *closing)
    heading = "The groups are too small to judge"
    if clear or unequal:
        heading = "No group is shown to be served materially worse"
    opening = f"The audit compared each group with all the other {record.terms.cases}, by {_names(columns)}."
    return heading, opening if clear == columns else wording.paragraph(opening, *closing)


def _names(columns: list[str], last: str = "and") -> str:
    return wording.listed(map(wording.spaced, columns), last=last)

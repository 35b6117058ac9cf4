"""The subgroups chapter: the gaps between groups, the evidence for them, and the remedies."""

from typing import Any

from auditor import wording
from auditor.record.record import Record
from auditor.record.rows import Finding, Question
from auditor.record.tags import Tag
from auditor.report.chapter import Chapter
from auditor.report.prose import sentences
from auditor.sections.subgroups.figures import overview, raised_about_groups, side_by_side
from auditor.sections.subgroups.results import GroupBreakdown, GroupEvidence
from auditor.sections.subgroups.tables import group_rows, impact_note, pair_tables, remedy_columns, remedy_rows
from auditor.sections.subgroups.thresholds import WEAK_PROXY_AUC


def compose(record: Record) -> Chapter | None:
    found = record.sections.subgroups
    if found.by_group is None and found.representation is None:
        return None
    breakdowns = found.by_group.breakdowns if found.by_group else []
    raised = raised_about_groups(record)
    pairs, remedies = pair_tables(record), found.remedies.remedies if found.remedies else []
    column = remedies[0].column if remedies else pairs[0].column if pairs else ""
    has_gap = any(column in each.group for each in raised)
    shown_remedies = [remedy for remedy in remedies if remedy.column == column and has_gap]
    rows = remedy_rows(record, shown_remedies)
    are_alike = not has_gap and all(row.tone == "good" for pair in pairs for row in pair.rows)
    heading, lead = _heading_and_lead(
        record, raised, [each.columns[0] for each in breakdowns if len(each.columns) == 1]
    )
    return Chapter(
        heading=heading,
        lead=lead,
        figures={
            "groups": overview(record, breakdowns),
            "side_by_side": None if are_alike else side_by_side(record, column),
        },
        values={
            "found": found,
            "pairs": pairs,
            "gap_codes": record.codes_tagged(Tag.GROUP_GAP),
            "calibration_codes": record.codes_tagged(Tag.GROUP_CALIBRATION),
            "remedies": shown_remedies,
            "remedy_rows": rows,
            "remedy_columns": remedy_columns(record, rows),
            "left_out": sum(each.groups_left_out for each in breakdowns),
            "unformed": found.by_group.intersections_left_out if found.by_group else [],
            "scarcity": record.findings_tagged(GroupEvidence.REPRESENTATION),
            **_feature_values(record),
            **_appendix_values(record, breakdowns),
        },
    )


def _feature_values(record: Record) -> dict[str, Any]:
    """Return the template's values about proxies and the direct use of sensitive attributes."""
    found = record.sections.subgroups
    recoveries, flips = found.proxies.recoveries if found.proxies else [], found.flips.flips if found.flips else []
    best_auc = max(filter(None, (each.auc.value for each in recoveries)), default=None)
    effects = [effect for flip in flips for effect in (flip.changed, flip.movement) if effect]
    return {
        "feature_codes": [*record.codes_tagged(GroupEvidence.PROXY), *record.codes_tagged(GroupEvidence.DIRECT_USE)],
        "recoveries": recoveries,
        "recovered_columns": _names([column for each in recoveries for column in each.group], "or"),
        "weak_auc": best_auc if best_auc is not None and best_auc < WEAK_PROXY_AUC else None,
        "flips": flips,
        "flipped_columns": _names([flip.column for flip in flips], "or"),
        "flips_have_effect": any(effect.value for effect in effects),
        "decision_flips": [flip for flip in flips if flip.changed],
        "output_flips": [flip for flip in flips if flip.movement],
    }


def _appendix_values(record: Record, breakdowns: list[GroupBreakdown]) -> dict[str, Any]:
    """Return the template's values for the table of decisions in each group."""
    rows = group_rows(record, breakdowns)
    has_cells, has_ratios = any(facts.cells for facts, _ in rows), any(impact for _, impact in rows)
    cells = [("Found", 8, "num"), ("Missed", 8, "num"), ("False alarms", 8, "num"), ("Left alone", 9, "num")]
    counts = cells if has_cells else [(wording.capital(record.terms.cases), 12, "num")]
    ratios = [("Rate", 20, "num"), ("Impact ratio", 17, "num")] if has_ratios else []
    return {
        "group_rows": rows,
        "group_columns": [("Group", 28), *counts, *ratios],
        "has_cells": has_cells,
        "has_ratios": has_ratios,
        "impact_note": impact_note(record),
    }


def _heading_and_lead(record: Record, raised: list[Finding | Question], columns: list[str]) -> tuple[str, str]:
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

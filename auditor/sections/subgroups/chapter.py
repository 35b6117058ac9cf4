"""The subgroups chapter: the gaps between groups, the evidence for them, and the remedies."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from auditor import wording
from auditor.card.data import SET_NAMES
from auditor.record.base import Interval, side_of
from auditor.record.record import Record
from auditor.record.rows import Finding, Question
from auditor.record.tags import Tag
from auditor.report.chapter import Chapter
from auditor.report.phrases import spelled_count
from auditor.report.prose import plain
from auditor.sections.subgroups.figures import GAP_TAGS, name_of, overview, raised_about_groups, side_by_side
from auditor.sections.subgroups.results import (
    GroupBreakdown,
    GroupEvidence,
    GroupFacts,
    GroupPair,
    GroupRemedy,
    Impact,
    Parity,
    Reading,
    RemedyEffect,
)
from auditor.sections.subgroups.thresholds import WEAK_PROXY_AUC
from auditor.tasks.traits import Criterion

RATE_WORDS = {
    ("selection", "positive"): "flagged",
    ("selection", "negative"): "not flagged",
    ("scoring", "positive"): "scored above the median",
    ("scoring", "negative"): "scored at or below the median",
}
MOST_UNSETTLED = 5
REMEDY_METRICS_SHOWN = ("recall", "fpr", "precision", "expected_value")


class CriterionRow(NamedTuple):
    name: str
    is_chosen: bool
    parity: Parity
    values: str  # of the group and of the reference
    tone: str
    reading: str  # of the whole criterion


class PairNote(NamedTuple):
    point: str
    grounds: str


@dataclass(frozen=True)
class PairTable:
    column: str
    group: str
    reference: str
    rows: list[CriterionRow]
    notes: list[PairNote]

    @property
    def has_fpr(self) -> bool:
        return any(row.parity.metric == "fpr" for row in self.rows)


class RemedyCell(NamedTuple):
    metric: str
    before: str
    after: str
    is_significant: bool


class RemedyRow(NamedTuple):
    remedy: str  # blank after its first row
    group: str
    cells: list[RemedyCell]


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
    rows = _remedy_rows(record, shown_remedies)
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
            "has_gap": has_gap,
            "pairs": pairs,
            "raised_columns": {column for each in raised for column in each.group},
            "criterion_note": _criterion_note(record),
            "gap_codes": record.codes_tagged(Tag.GROUP_GAP),
            "calibration_codes": record.codes_tagged(Tag.GROUP_CALIBRATION),
            "remedies": shown_remedies,
            "remedy_rows": rows,
            "remedy_columns": _remedy_columns(record, rows),
            "unsettled": _unsettled_sentences(record),
            "left_out": _left_out_sentences(record, breakdowns),
            "scarcity": _scarcity_sentence(record),
            "scarcity_codes": record.codes_tagged(GroupEvidence.REPRESENTATION),
            **_feature_values(record),
            **_appendix_values(record, breakdowns),
        },
    )


def _feature_values(record: Record) -> dict[str, Any]:
    """Return the template's values about proxies and the direct use of sensitive attributes."""
    found = record.sections.subgroups
    recoveries = found.proxies.recoveries if found.proxies else []
    best_auc = max(filter(None, (each.auc.value for each in recoveries)), default=None)
    are_weak = best_auc is not None and best_auc < WEAK_PROXY_AUC
    weak = (
        f"The other features say little about {_names(record, [c for each in recoveries for c in each.group], 'or')}: "
        f"they tell a group from the rest with a ROC AUC of {wording.number(best_auc, 2)} at best, where 0.5 is chance."
    )
    return {
        "feature_codes": record.codes_tagged(GroupEvidence.PROXY, GroupEvidence.DIRECT_USE),
        "recoveries": [] if are_weak else recoveries,
        "feature_text": wording.paragraph(weak if are_weak else "", _flips_sentence(record)),
    }


def _flips_sentence(record: Record) -> str:
    """Say what changing a sensitive attribute, and nothing else, does to the decisions or else to the output."""
    if not (flips := found.flips if (found := record.sections.subgroups.flips) else []):
        return ""
    if not any(effect and effect.value for flip in flips for effect in (flip.changed, flip.movement)):
        return f"Changing only {_names(record, [flip.column for flip in flips], 'or')} does not change the output."
    effects = [
        f"{_names(record, [flip.column])} changes {wording.percent_estimate(flip.changed)} of the decisions"
        for flip in flips
        if flip.changed
    ] or [
        f"{_names(record, [flip.column])} moves the output by {wording.estimate(flip.movement)} on average"
        for flip in flips
        if flip.movement and flip.movement.value
    ]
    return f"Changing only {'; changing only '.join(effects)}."


def _criterion_note(record: Record) -> str:
    fairness = record.card.fairness
    chosen = "The owners have not said which criterion matters for this use (`fairness.criterion`)."
    if fairness.criterion:
        reason = f". {plain(fairness.reason)}" if fairness.reason else ", and give no reason."
        chosen = f"The owners chose {fairness.criterion.replace('_', ' ')}{reason}"
    return f"{chosen} A table shows a column’s clearest pair; its other groups were tested too."


def _unsettled_sentences(record: Record) -> str:
    """Name the groups that are too small to judge, with their sizes and the sizes that they need."""
    if not ((gaps := record.sections.subgroups.gaps) and gaps.unsettled):
        return ""
    groups = [
        f"{record.cases(each.rows)} {record.where(each.group)}"
        + (f" (about {wording.about(each.needed)} are needed)" if each.needed else "")
        for each in gaps.unsettled[:MOST_UNSETTLED]
    ]
    rest = "others" if len(gaps.unsettled) == gaps.unsettled_count else f"largest {len(gaps.unsettled)}"
    return wording.paragraph(
        f"Too small to judge: {wording.counted(gaps.unsettled_count, 'group')}. The test set has {'; '.join(groups)}.",
        f"The {rest} are in audit.json." if gaps.unsettled_count > MOST_UNSETTLED else "",
    )


def _left_out_sentences(record: Record, breakdowns: list[GroupBreakdown]) -> str:
    left_out, by_group = sum(each.groups_left_out for each in breakdowns), record.sections.subgroups.by_group
    smallest = "group was" if left_out == 1 else f"{left_out:,} groups were"
    unformed = [_names(record, columns) for columns in by_group.intersections_left_out] if by_group else []
    return wording.paragraph(
        f"The smallest {smallest} tested like the others, and left out of this document and of audit.json."
        if left_out
        else "",
        f"Too fine to form: the intersection of {wording.listed(unformed, 4, 'and of')}." if unformed else "",
    )


def _scarcity_sentence(record: Record) -> str:
    found = record.sections.subgroups.representation
    if not (found and record.findings_tagged(GroupEvidence.REPRESENTATION)):
        return ""
    scarcest = found.shares[0]
    against = "test set" if scarcest.against == "test" else "declared population"
    return (
        f"The scarcest {record.terms.cases} in the {SET_NAMES[scarcest.dataset]} set are those "
        f"{record.where(scarcest.group)}: {wording.percent(scarcest.share.value)} of it, against "
        f"{wording.percent(scarcest.expected)} of the {against}."
    )


def _appendix_values(record: Record, breakdowns: list[GroupBreakdown]) -> dict[str, Any]:
    """Return the template's values for the table of decisions in each group."""
    rows = _group_rows(record, breakdowns)
    has_cells, has_ratios = any(facts.cells for facts, _ in rows), any(impact for _, impact in rows)
    cells = [("Found", 8, "num"), ("Missed", 8, "num"), ("False alarms", 8, "num"), ("Left alone", 9, "num")]
    counts = cells if has_cells else [(wording.capital(record.terms.cases), 12, "num")]
    ratios = [("Rate", 20, "num"), ("Impact ratio", 17, "num")] if has_ratios else []
    return {
        "group_rows": rows,
        "group_columns": [("Group", 28), *counts, *ratios],
        "has_cells": has_cells,
        "has_ratios": has_ratios,
        "impact_note": _impact_note(record),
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
    with_gaps = [column for column in columns if column in named]
    lead = wording.paragraph(
        f"The audit compared each group with all the other {record.terms.cases}.",
        f"There are material gaps between the groups of {_names(record, with_gaps)}." if with_gaps else "",
        f"No material gap was found by {_names(record, clear, 'or')}." if clear else "",
        f"Some fairness criteria do not hold between the groups of {_names(record, unequal)}." if unequal else "",
        f"By {_names(record, unsettled)}, the data cannot rule out a material gap." if unsettled else "",
        wording.capital(f"{spelled_count(gaps.unsettled_count, 'group is', 'groups are')} too small to judge.")
        if gaps.unsettled_count and not unsettled
        else "",
        "" if has_outcomes else "Without outcomes, only the model’s output could be compared.",
    )
    if raised:
        return raised[0].title, lead
    if not (clear or unequal):
        heading = "The groups are too small to judge"
    elif has_outcomes:
        heading = "No group is shown to be served materially worse"
    else:
        heading = "How well each group is served is not known yet"
    return heading, lead


def _breaks_a_criterion(record: Record, column: str) -> bool:
    pairs = record.sections.subgroups.pairs
    return column in record.card.columns.sensitive and any(column in pair.group and pair.is_unequal for pair in pairs)


def _names(record: Record, columns: list[str], last: str = "and") -> str:
    return wording.listed((f"“{record.column_label(column)}”" for column in columns), last=last)


def pair_tables(record: Record) -> list[PairTable]:
    """Return a table for each column: of the pair that a finding or a question is about, or else of its first."""
    found = record.sections.subgroups
    gaps, raised = found.listed_gaps, [each.group for each in raised_about_groups(record)]
    about = [{name_of(gap.group), name_of(gap.against)} for group in raised for gap in gaps if gap.group == group]

    def rank(pair: GroupPair) -> tuple[int, bool]:
        names = {name_of(pair.group), name_of(pair.reference)}
        return about.index(names) if names in about else len(about), pair.group not in raised

    by_column: dict[str, list[GroupPair]] = defaultdict(list)
    for pair in found.pairs:
        by_column[next(iter(pair.group))].append(pair)
    named = [column for group in raised for column in group]
    order = dict.fromkeys([*named, *(record.card.columns.sensitive or by_column)])
    tables = [_pair_table(record, column, min(by_column[column], key=rank)) for column in order if column in by_column]
    explained = max(tables, key=lambda table: len(table.notes), default=None)  # the criteria's conflict is told once
    return [table if table is explained else replace(table, notes=[]) for table in tables]


def _pair_table(record: Record, column: str, pair: GroupPair) -> PairTable:
    rows = [
        CriterionRow(
            wording.capital(criterion.replace("_", " ")),
            criterion == record.card.fairness.criterion,
            parity,
            " / ".join(_value(each.value) for each in (parity.own, parity.reference)),
            *_mark(record, column, criterion, reading),
        )
        for (criterion, reading), parity in zip(pair.criteria.items(), pair.parities, strict=True)
    ]
    notes = [*_error_rate_notes(pair), *_base_rate_notes(record, pair)]
    return PairTable(column, name_of(pair.group), name_of(pair.reference), rows, notes)


def _value(value: float | None) -> str:
    return "–" if value is None else wording.number(value, 2 if 0.1 <= abs(value) < 10 else None)


def _mark(record: Record, column: str, criterion: Criterion, reading: Reading) -> tuple[str, str]:
    """Return a reading's tone and label. The tone is "bad" only if the column has a medium or high finding."""
    if reading != "material":
        return ("good", "Small gap") if reading == "small" else ("caution", "Inconclusive")
    if criterion != "calibration" and record.card.fairness.criterion not in (None, criterion):
        return "neutral", "Gap, not chosen"
    has_finding = any(each.is_serious and list(each.group) == [column] for each in record.findings_tagged(*GAP_TAGS))
    return "bad" if has_finding else "caution", "Material gap"


def _two_shares(pair: GroupPair, parity: Parity, *, complement: bool = False) -> str:
    shares = (parity.own.value, parity.reference.value)
    own, reference = (wording.percent(1 - each if complement and each is not None else each) for each in shares)
    return f"{own} for “{name_of(pair.group)}” and {reference} for “{name_of(pair.reference)}”"


def _error_rate_notes(pair: GroupPair) -> list[PairNote]:
    """Return the notes for unequal error rates with equal precision, the conflict of Chouldechova (2017)."""
    by_metric = {parity.metric: parity for parity in pair.parities}
    if pair.criteria.get("equalised_odds") != "material" or not {"fpr", "precision"} <= set(by_metric):
        return []
    recall, fpr, precision = (by_metric[name] for name in ("recall", "fpr", "precision"))
    if None in (recall.own.value, recall.reference.value) or precision.reading != "small":
        return []
    return [
        PairNote(
            "The errors fall unequally.",
            f"Of those without the outcome, the share wrongly flagged is {_two_shares(pair, fpr)}. "
            f"Of those with it, the share missed is {_two_shares(pair, recall, complement=True)}.",
        ),
        PairNote(
            "Yet a flag means about the same.", f"The share of flags that are right is {_two_shares(pair, precision)}."
        ),
    ]


def _base_rate_notes(record: Record, pair: GroupPair) -> list[PairNote]:
    """Return a note that unequal base rates keep the criteria from all holding, if some does not."""
    rates = pair.base_rates
    all_hold = all(reading == "small" for reading in pair.criteria.values())
    if all_hold or rates is None or not side_of(rates.difference):
        return []
    text = (
        f"The share of {record.terms.events} is {_two_shares(pair, rates)}. No imperfect model can then give "
        "both groups equal error rates and equally reliable flags, so these criteria cannot all hold: "
        "one must be chosen."
    )
    return [PairNote("The base rates differ.", text)]


def _group_rows(record: Record, breakdowns: list[GroupBreakdown]) -> list[tuple[GroupFacts, Impact | None]]:
    """Return the groups of single columns that have a confusion matrix or an impact ratio."""

    def as_measured(impact: Impact) -> Impact:
        """Use the ratio to the card's reference group, which is the one that requirements judge."""
        row = record.measure("impact_ratio", group=impact.group)
        if row is None or impact.note:
            return impact
        ends = {} if row.low == row.high else {"low": row.low, "high": row.high}
        return impact.model_copy(update={"ratio": Interval(value=row.value, **ends)})

    tables = ratios.tables if (ratios := record.sections.subgroups.impact_ratios) else []
    of_one_rate = [table for table in tables if table.rate == tables[0].rate]
    impacts = {frozenset(each.group.items()): as_measured(each) for table in of_one_rate for each in table.categories}
    singles = [facts for each in breakdowns if len(each.columns) == 1 for facts in each.groups]
    rows = [(facts, impacts.get(frozenset(facts.group.items()))) for facts in singles]
    return [(facts, impact) for facts, impact in rows if facts.cells or impact]


def _impact_note(record: Record) -> str:
    """Say what the rates and ratios of `_group_rows` are."""
    every = ratios.tables if (ratios := record.sections.subgroups.impact_ratios) else []
    if not (tables := [table for table in every if table.rate == every[0].rate and len(table.columns) == 1]):
        return ""
    sides = {side: [each.columns[0] for each in tables if each.of == side] for side in ("positive", "negative")}
    counted = [
        RATE_WORDS[tables[0].rate, side] + (f" by {_names(record, columns)}" if all(sides.values()) else "")
        for side, columns in sides.items()
        if columns
    ]
    is_measured = any(row.metric == "impact_ratio" for row in record.measures)
    base = "that of its declared reference group, or else " if is_measured and record.card.fairness.reference else ""
    unknown = "; ".join(f"{_names(record, each.columns)}, {each.unknown:,}" for each in tables if each.unknown)
    return wording.paragraph(
        f"The rate is the share {', and the share '.join(counted)}.",
        f"An impact ratio is a group’s rate over {base}the highest in its column.",
        "The card does not say which decision people want, so the ratios that look worse are shown."
        if is_measured and not record.card.decision.favourable and "local_law_144" not in record.card.appendices
        else "",
        "Under 0.8 is a sign to look closer, not a pass mark; groups under 2% of the data have none.",
        f"Unknown: {unknown}." if unknown else "",
        "The ratios of intersections are in audit.json; `appendices: [local_law_144]` in the card prints those that "
        "New York City asks for.",
    )


def _remedy_rows(record: Record, remedies: list[GroupRemedy]) -> list[RemedyRow]:
    """Return a row for each remedy and group."""
    rows = []
    for remedy in remedies:
        name = f"Equalise {record.label(remedy.equalises)}" if remedy.equalises else "Recalibrate each"
        for place, group in enumerate(dict.fromkeys(name_of(effect.group) for effect in remedy.effects)):
            cut = remedy.thresholds.get(group)
            label = (group or "Together") + ("" if cut is None else f", at {wording.exact(cut)}")
            effects = [
                each for each in remedy.effects if name_of(each.group) == group and each.metric in REMEDY_METRICS_SHOWN
            ]
            rows.append(RemedyRow("" if place else name, label, list(map(_remedy_cell, effects))))
    return rows


def _remedy_cell(effect: RemedyEffect) -> RemedyCell:
    digits = 0 if effect.before is not None and abs(effect.before) >= 10 else 2
    before, after = wording.number(effect.before, digits), wording.number(effect.after, digits)
    return RemedyCell(effect.metric, before, after, side_of(effect.change) != 0)


def _remedy_columns(record: Record, rows: list[RemedyRow]) -> list[tuple]:
    cells = rows[0].cells if rows else []
    metrics = [(record.table_label(cell.metric), 64 / len(cells), "num") for cell in cells]
    return [("Remedy", 15), ("Group", 21), *metrics]

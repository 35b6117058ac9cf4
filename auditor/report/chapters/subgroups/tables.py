"""The rows and notes of the subgroups chapter's tables."""

from dataclasses import dataclass
from typing import NamedTuple

from auditor import wording
from auditor.record.base import side_of
from auditor.record.record import Record
from auditor.record.sections.subgroups import Breakdown, Effect, GroupFacts, Impact, Pair, Parity, Reading, Remedy
from auditor.report.chapters.subgroups.figures import name_of

MOST_PAIRS = 2
PRICES = ("recall", "fpr", "precision", "expected_value")


class CriterionRow(NamedTuple):
    name: str
    is_chosen: bool
    parity: Parity
    reading: Reading  # of the whole criterion


class Note(NamedTuple):
    point: str
    grounds: str


@dataclass(frozen=True)
class PairTable:
    column: str
    group: str
    reference: str
    rows: list[CriterionRow]
    notes: list[Note]


class PriceRow(NamedTuple):
    remedy: str  # blank after its first row
    group: str
    effects: list[Effect]


def pair_tables(record: Record) -> list[PairTable]:
    """The clearest pair of each column with a finding of its own, or else of the first sensitive column."""
    pairs = record.sections.subgroups.criteria.pairs if record.sections.subgroups.criteria else []
    findings = record.findings_of("subgroup-gap")
    named = [each.group for each in findings]
    pairs = sorted(pairs, key=lambda pair: named.index(pair.group) if pair.group in named else len(named))
    first: dict[str, Pair] = {}
    for pair in pairs:
        first.setdefault(next(iter(pair.group)), pair)
    worth_it = [pair for pair in first.values() if pair.group in named or pair.reference in named]
    worth_it.sort(key=lambda pair: min(named.index(each) for each in (pair.group, pair.reference) if each in named))
    sensitive = [pair for column, pair in first.items() if column in record.card.columns.sensitive]
    sensitive.sort(key=lambda pair: not pair.is_unequal)
    is_serious = any(each.is_serious and len(each.group) == 1 for each in findings)
    return [_table(record, pair) for pair in worth_it[: MOST_PAIRS if is_serious else 1] or sensitive[:1]]


def _table(record: Record, pair: Pair) -> PairTable:
    rows = []
    for (criterion, reading), parity in zip(pair.criteria.items(), pair.parities, strict=True):
        name, is_chosen = wording.capital(criterion.replace("_", " ")), criterion == record.card.fairness.criterion
        rows.append(CriterionRow(name, is_chosen, parity, reading))
    notes = [*_both_sides(pair), *_base_rates(record, pair)]
    return PairTable(next(iter(pair.group)), name_of(pair.group), name_of(pair.reference), rows, notes)


def _against(pair: Pair, parity: Parity, *, complement: bool = False) -> str:
    shares = [1 - (each.value or 0) if complement else each.value for each in (parity.own, parity.reference)]
    own, reference = map(wording.percent, shares)
    return f"{own} for “{name_of(pair.group)}” and {reference} for “{name_of(pair.reference)}”"


def _both_sides(pair: Pair) -> list[Note]:
    by_metric = {parity.metric: parity for parity in pair.parities}
    if pair.criteria.get("equalised_odds") != "material" or not {"fpr", "precision"} <= set(by_metric):
        return []
    recall, fpr, precision = (by_metric[name] for name in ("recall", "fpr", "precision"))
    if None in (recall.own.value, recall.reference.value) or precision.reading != "small":
        return []
    return [
        Note(
            "The errors fall unequally.",
            f"Of those without the outcome, the share wrongly flagged is {_against(pair, fpr)}. "
            f"Of those with it, the share missed is {_against(pair, recall, complement=True)}.",
        ),
        Note("Yet a flag means about the same.", f"The share of flags that are right is {_against(pair, precision)}."),
    ]


def _base_rates(record: Record, pair: Pair) -> list[Note]:
    rates = pair.base_rates
    all_hold = all(reading == "small" for reading in pair.criteria.values())
    if all_hold or rates is None or not side_of(rates.difference):
        return []
    text = (
        f"The share of {record.terms.events} is {_against(pair, rates)}. No imperfect model can then give both groups "
        "equal error rates and equally reliable flags, so these criteria cannot all hold: one must be chosen."
    )
    return [Note("The base rates differ.", text)]


def group_rows(record: Record, breakdowns: list[Breakdown]) -> list[tuple[GroupFacts, Impact | None]]:
    """The groups of single columns that have decisions or an impact ratio."""
    tables = ratios.tables if (ratios := record.sections.subgroups.impact_ratios) else []
    of_one_rate = [table for table in tables if table.rate == tables[0].rate]
    impacts = {frozenset(each.group.items()): each for table in of_one_rate for each in table.categories}
    singles = [facts for each in breakdowns if len(each.columns) == 1 for facts in each.groups]
    rows = [(facts, impacts.get(frozenset(facts.group.items()))) for facts in singles]
    return [(facts, impact) for facts, impact in rows if facts.cells or impact]


def price_rows(record: Record, remedies: list[Remedy]) -> list[PriceRow]:
    rows = []
    for remedy in remedies:
        name = f"Equalise {record.label(remedy.equalises)}" if remedy.equalises else "Recalibrate each"
        for place, group in enumerate(dict.fromkeys(name_of(effect.group) for effect in remedy.effects)):
            cut = remedy.thresholds.get(group)
            label = (group or "Together") + ("" if cut is None else f", at {wording.exact(cut)}")
            effects = [each for each in remedy.effects if name_of(each.group) == group and each.metric in PRICES]
            rows.append(PriceRow("" if place else name, label, effects))
    return rows

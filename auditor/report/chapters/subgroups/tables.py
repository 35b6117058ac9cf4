"""The rows and notes of the subgroups chapter's tables."""

from dataclasses import dataclass
from typing import NamedTuple

from auditor import wording
from auditor.record.record import Record
from auditor.record.sections.subgroups import Effect, Pair, Parity, Reading, Remedy
from auditor.report.chapters.subgroups.figures import name_of

MOST_PAIRS = 2
PRICES = ("recall", "fpr", "precision", "expected_value")


class CriterionRow(NamedTuple):
    name: str
    is_chosen: bool
    parity: Parity
    reading: Reading  # of the whole criterion


@dataclass(frozen=True)
class PairTable:
    column: str
    group: str
    reference: str
    rows: list[CriterionRow]
    note: str


class PriceRow(NamedTuple):
    remedy: str  # blank after its first row
    group: str
    effects: list[Effect]


def pair_tables(record: Record) -> list[PairTable]:
    """The clearest pair of each column with a finding of its own, or else of the first sensitive column."""
    pairs = record.sections.subgroups.criteria.pairs if record.sections.subgroups.criteria else []
    findings = [each for each in record.findings if each.code == "subgroup-gap"]
    named = [each.group for each in findings]
    pairs = sorted(pairs, key=lambda pair: named.index(pair.group) if pair.group in named else len(named))
    first: dict[str, Pair] = {}
    for pair in pairs:
        first.setdefault(next(iter(pair.group)), pair)
    worth_it = [pair for pair in first.values() if pair.group in named or pair.reference in named]
    worth_it.sort(key=lambda pair: min(named.index(each) for each in (pair.group, pair.reference) if each in named))
    sensitive = [pair for column, pair in first.items() if column in record.card.columns.sensitive]
    is_serious = any(each.severity != "low" and len(each.group) == 1 for each in findings)
    return [_table(record, pair) for pair in worth_it[: MOST_PAIRS if is_serious else 1] or sensitive[:1]]


def _table(record: Record, pair: Pair) -> PairTable:
    rows = []
    for (criterion, reading), parity in zip(pair.criteria.items(), pair.parities, strict=True):
        name, is_chosen = wording.capital(criterion.replace("_", " ")), criterion == record.card.fairness.criterion
        rows.append(CriterionRow(name, is_chosen, parity, reading))
    note = " ".join(filter(None, [_both_sides(pair), _base_rates(record, pair)]))
    return PairTable(next(iter(pair.group)), name_of(pair.group), name_of(pair.reference), rows, note)


def _against(parity: Parity) -> str:
    return f"{wording.percent(parity.own.value)} against {wording.percent(parity.reference.value)}"


def _both_sides(pair: Pair) -> str:
    by_metric = {parity.metric: parity for parity in pair.parities}
    if pair.criteria.get("equalised_odds") != "material" or not {"fpr", "precision"} <= set(by_metric):
        return ""
    recall, fpr, precision = (by_metric[name] for name in ("recall", "fpr", "precision"))
    if None in (recall.own.value, recall.reference.value) or precision.reading != "small":
        return ""
    missed = " against ".join(wording.percent(1 - (each.value or 0)) for each in (recall.own, recall.reference))
    return (
        f"Both of these are true. The errors fall unequally: of the negative cases {_against(fpr)} are wrongly "
        f"flagged, and of the positive ones {missed} are missed. Yet a flag means about the same: it is right for "
        f"{_against(precision)}."
    )


def _base_rates(record: Record, pair: Pair) -> str:
    rates = pair.base_rates
    if rates is None or rates.difference.low is None or rates.difference.low <= 0 <= (rates.difference.high or 0):
        return ""
    return (
        f"The groups’ base rates differ ({_against(rates)} are {record.terms.events}). No imperfect model can then "
        "give them both equal error rates and equal predictive values, so these criteria cannot all hold: one must "
        "be chosen."
    )


def price_rows(record: Record, remedies: list[Remedy]) -> list[PriceRow]:
    rows = []
    for remedy in remedies:
        name = (
            "Recalibrate each" if remedy.kind == "recalibration" else f"Equalise {record.label(remedy.equalises or '')}"
        )
        for place, group in enumerate(dict.fromkeys(name_of(effect.group) for effect in remedy.effects)):
            cut = remedy.thresholds.get(group)
            label = (group or "Together") + ("" if cut is None else f", at {wording.exact(cut)}")
            effects = [each for each in remedy.effects if name_of(each.group) == group and each.metric in PRICES]
            rows.append(PriceRow("" if place else name, label, effects))
    return rows

"""The table of who was tested."""

from collections.abc import Iterator
from typing import NamedTuple

from auditor import wording
from auditor.record.record import Record
from auditor.report.phrases import SETS
from auditor.sections.data.results import Characteristic, CharacteristicInSet
from auditor.sections.data.thresholds import NOTABLE_DIFFERENCE, SKEWED


class SummaryCell(NamedTuple):
    text: str
    aside: str = ""
    is_notable: bool = False


class TableRow(NamedTuple):
    title: str
    cells: list[SummaryCell]
    is_level: bool = False


class WhoWasTested(NamedTuple):
    heading: str
    columns: list[tuple]
    rows: list[TableRow]
    note: str


def who_was_tested(record: Record) -> WhoWasTested | None:
    if not (found := record.sections.data.characteristics):
        return None
    roles = [role for role in SETS if any(role in each.sets for each in found)]
    others = [role for role in roles if role != "test"]
    rows = [row for each in found for row in _rows(record, each, roles, others)]
    columns: list[tuple] = [("Characteristic", 36), *((SETS[role], 20, "num") for role in roles)]
    columns += [(f"{SETS[role]} SMD" if others[1:] else "SMD", 11, "num") for role in others]
    note = wording.paragraph(
        "Percentages are of the rows that have a value."
        * any(each.levels and own.blank for each in found for own in each.sets.values()),
        "All but the counts are weighted." * bool(record.card.columns.weight),
        "The outcome’s percentage allows for follow-up that ended early." * bool(record.horizon),
        f"SMD is the standardised difference from the test set, in standard deviations; from {NOTABLE_DIFFERENCE}, "
        "in bold, it is commonly taken to matter." * bool(others),
    )
    return WhoWasTested("Who was tested", columns, rows, note)


def _rows(record: Record, found: Characteristic, roles: list[str], others: list[str]) -> Iterator[TableRow]:
    name, sets = record.column_label(found.name), [*map(found.sets.get, roles)]
    name += " (outcome)" * (found.is_outcome and "outcome" not in name.lower())
    gaps = [own.difference if (own := found.sets.get(role)) else None for role in others]
    differences = [SummaryCell("" if gap is None else wording.number(gap, 2), "", _is_notable(gap)) for gap in gaps]
    empty = [SummaryCell("")] * len(others)
    if len(found.levels) > 2:
        yield TableRow(f"{name}, n (%)", [SummaryCell("")] * len(roles) + differences)
        for place, level in enumerate(found.levels):
            yield TableRow(level, [_count(own, place) for own in sets] + empty, is_level=True)
    elif found.levels:
        place = 0 if found.levels[-1].startswith("(") else -1
        level = f" by {record.horizon}" if found.is_outcome and record.horizon else f": “{found.levels[place]}”"
        yield TableRow(f"{name}{level}, n (%)", [_count(own, place) for own in sets] + differences)
    else:
        described = [own for own in sets if own and own.mean is not None]
        by_median = all(own.quartiles for own in described) and any(map(_is_skewed, described))
        title = f"{name}, {'median (quartiles)' if by_median else 'mean (SD)'}"
        yield TableRow(title, [_centre(own, by_median) for own in sets] + differences)
    if any(own and own.blank for own in sets):
        blanks = [
            SummaryCell(f"{own.blank:,}", f"({wording.percent(own.blank / record.study.sets[role].rows)})")
            if own
            else SummaryCell("–")
            for role, own in zip(roles, sets, strict=True)
        ]
        yield TableRow("blank", blanks + empty, is_level=True)


def _is_notable(difference: float | None) -> bool:
    return difference is not None and round(difference, 2) >= NOTABLE_DIFFERENCE


def _is_skewed(own: CharacteristicInSet) -> bool:
    median = own.quartiles[1]
    return own.mean is not None and median is not None and bool(own.sd and abs(own.mean - median) > SKEWED * own.sd)


def _count(own: CharacteristicInSet | None, place: int) -> SummaryCell:
    return (
        SummaryCell(f"{own.counts[place]:,}", f"({wording.percent(own.shares[place])})")
        if own and own.counts
        else SummaryCell("–")
    )


def _centre(own: CharacteristicInSet | None, by_median: bool) -> SummaryCell:
    if own is None or own.mean is None:
        return SummaryCell("–")
    if by_median:
        low, median, high = map(wording.amount, own.quartiles)
        return SummaryCell(median, f"({low} to {high})")
    return SummaryCell(wording.amount(own.mean), f"({wording.amount(own.sd)})")

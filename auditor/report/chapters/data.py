"""The data chapter: what each set holds, what was excluded, and what its columns are like."""

from auditor.record.facts import SetFacts
from auditor.record.record import Record
from auditor.record.sections.data import ColumnInSet, ColumnProfile
from auditor.report.chapter import Chapter
from auditor.report.charts import Figure, Heatmap
from auditor.report.phrases import SETS, shortened, spelled
from auditor.wording import capital, counted, listed, number, percent, period

MOST_GAPS_DRAWN = 8
COMMONEST_SHOWN = 3
NOTABLE_SPREAD = 0.02  # between the shares of blanks


def compose(record: Record) -> Chapter | None:
    if "data" not in record.provenance.sections:
        return None
    profiles = record.sections.data.profiles
    columns = profiles.columns if profiles else []
    used = [column for column in columns if column.roles and not _is_derived(record, column)]
    sets = record.study.sets
    return Chapter(
        heading=_heading(record),
        lead=" ".join(filter(None, [_sizes(record), _exclusions(sets["test"]), _gaps(record, used)])),
        figures={"gaps": _gaps_figure(record, used)},
        values={
            "exclusions": [(role, exclusion) for role, facts in sets.items() for exclusion in facts.excluded],
            "oddities": _oddities(record, used),
            "columns": [(column, column.sets["test"], _typical(column.sets["test"])) for column in _tested(used)],
            "unused": [column.name for column in columns if not column.roles],
        },
    )


def _is_derived(record: Record, column: ColumnProfile) -> bool:
    """A forecast adds segments of its own, such as the horizon. They are not the user's data."""
    return column.roles == ["segment"] and column.name not in record.card.columns.segments


def _tested(columns: list[ColumnProfile]) -> list[ColumnProfile]:
    return [column for column in columns if "test" in column.sets]


def _heading(record: Record) -> str:
    test, terms = record.study.sets["test"], record.terms
    if not test.has_outcomes:
        return f"The test set holds {test.rows:,} {terms.cases}, without outcomes"
    events = "" if test.events is None else f", with {test.events:,} {terms.events}"
    return f"The test rests on {test.rows:,} {terms.cases}{events}"


def _sizes(record: Record) -> str:
    sets, terms = record.study.sets, record.terms
    test = sets["test"]
    facts = [
        f"come from {test.entities:,} {terms.entities}" if test.entities else "",
        f"cover {period(test.period)}" if test.period else "",
    ]
    sentences = [
        f"They {listed(filter(None, facts))}." * any(facts),
        f"The outcome occurred in {percent(test.events / test.rows)} of them." if test.events is not None else "",
        f"They were read from {test.source}." * (len(sets) == 1),
        "No training data was given." * ("train" not in sets),
    ]
    return " ".join(filter(None, sentences))


def _exclusions(test: SetFacts) -> str:
    if not (lost := test.rows_read - test.rows):
        return "No test row was excluded."
    return f"Of the {test.rows_read:,} test rows that were read, {lost:,} {'was' if lost == 1 else 'were'} excluded."


def _blank_share(record: Record, column: ColumnProfile, role: str) -> float:
    return column.sets[role].missing / max(record.study.sets[role].rows, 1)


def _gaps(record: Record, columns: list[ColumnProfile]) -> str:
    gappy = [column for column in _tested(columns) if column.sets["test"].missing]
    if not gappy:
        return "No test column that is used has blanks." if columns else ""
    worst = max(gappy, key=lambda column: column.sets["test"].missing)
    share = f"“{worst.name}” is blank in {percent(_blank_share(record, worst, 'test'))} of test rows"
    return f"{capital(spelled(len(gappy)))} columns have blanks; {share}." if len(gappy) > 1 else f"The column {share}."


def _gaps_figure(record: Record, columns: list[ColumnProfile]) -> Figure | None:
    def worst(column: ColumnProfile) -> float:
        return max((_blank_share(record, column, role) for role in column.sets), default=0)

    gappy = sorted(filter(worst, columns), key=worst, reverse=True)
    shown, roles = gappy[:MOST_GAPS_DRAWN], list(record.study.sets)
    shares = [[_blank_share(record, one, role) if role in one.sets else None for role in roles] for one in shown]
    known = [share for row in shares for share in row if share is not None]
    if max(known, default=0) - min(known, default=0) < NOTABLE_SPREAD:  # the lead has said it
        return None
    uncounted = " Excluded rows are not counted, though the drift chapter compares those that await an outcome."
    uncounted *= bool(record.sections.drift.pending)
    texts = [["absent" if share is None else percent(share) for share in row] for row in shares]
    capped = f" These are the {MOST_GAPS_DRAWN} emptiest of {len(gappy)}." * (len(gappy) > MOST_GAPS_DRAWN)
    return Figure(
        Heatmap([column.name for column in shown], [SETS[role] for role in roles], shares, texts),
        f"The share of rows in which each column is blank. A row with a blank input is kept.{uncounted}{capped}",
        f"A grid of the share of blank rows. The emptiest column is {gappy[0].name}, at {percent(worst(gappy[0]))}.",
    )


def _oddities(record: Record, columns: list[ColumnProfile]) -> list[tuple[str, str]]:
    """Columns that are empty, constant or infinite somewhere, each with the sets in which it is."""
    found: dict[str, list[str]] = {}
    for column in columns:
        for role, seen in column.sets.items():
            empty = seen.missing == record.study.sets[role].rows
            faults = {"Empty": empty, "Constant": seen.constant and not empty, "With infinities": seen.infinite}
            for fault in filter(faults.get, faults):
                found.setdefault(f"{fault} in the {SETS[role].lower()} set", []).append(column.name)
    return [(fault, listed(names, most=10)) for fault, names in found.items()]


def _typical(seen: ColumnInSet) -> str:
    if seen.percentiles:
        low, _, median, _, high = map(number, seen.percentiles)
        return f"median {median}; nine in ten from {low} to {high}"
    commonest = sorted((seen.shares or {}).items(), key=lambda pair: -(pair[1] or 0))[:COMMONEST_SHOWN]
    shares = ", ".join(f"{shortened(value, 30)} ({percent(share)})" for value, share in commonest)
    return "; ".join(filter(None, [counted(seen.distinct, "value"), shares]))

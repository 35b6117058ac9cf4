"""The data chapter: what each set holds, what was excluded, and what its columns are like."""

from auditor.record.facts import SetFacts
from auditor.record.record import Record
from auditor.report.chapter import Chapter
from auditor.report.charts import Figure, Heatmap
from auditor.report.phrases import SETS, shortened, size_of_test, spelled
from auditor.sections.data.results import ColumnInSet, ColumnProfile
from auditor.wording import capital, counted, group, listed, number, paragraph, percent, period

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
        lead=paragraph(_sizes(record), _exclusions(sets["test"]), _gaps(record, used)),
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
    if serious := [each for each in record.findings_of("unusable-column") if each.is_serious]:
        return serious[0].title
    if not record.study.sets["test"].has_outcomes:
        return f"The test set holds {size_of_test(record)}, without outcomes"
    return f"The test rests on {size_of_test(record)}"


def _sizes(record: Record) -> str:
    sets, terms, test = record.study.sets, record.terms, record.study.sets["test"]
    facts = [
        f"were read from {test.source}" if len(sets) == 1 else "",
        f"come from {test.entities:,} {terms.entities}" if test.entities else "",
        f"cover {period(test.period)}" if test.period else "",
    ]
    return paragraph(
        f"The {terms.cases} {listed(filter(None, facts))}." if any(facts) else "",
        "" if test.events is None else f"{capital(percent(test.events / test.rows))} had the outcome.",
        "" if "train" in sets else "No training data was given.",
    )


def _exclusions(test: SetFacts) -> str:
    if not (lost := test.rows_read - test.rows):
        return "No test row was excluded."
    return f"Of the {test.rows_read:,} test rows that were read, {lost:,} {'was' if lost == 1 else 'were'} excluded."


def _blank_share(record: Record, column: ColumnProfile, role: str) -> float:
    return column.sets[role].missing / max(record.study.sets[role].rows, 1)


def _gaps(record: Record, columns: list[ColumnProfile]) -> str:
    gappy = [column for column in _tested(columns) if column.sets["test"].missing]
    if not gappy:
        return "The columns that the test uses have no blanks." if columns else ""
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
    texts = [["absent" if share is None else percent(share) for share in row] for row in shares]
    caption = "The share of rows in which each column is blank. A row with a blank input is kept."
    if record.sections.drift.pending:
        caption += " Excluded rows are not counted, though the drift chapter compares those that await an outcome."
    if len(gappy) > MOST_GAPS_DRAWN:
        caption += f" These are the {MOST_GAPS_DRAWN} emptiest of {len(gappy):,}."
    return Figure(
        Heatmap([column.name for column in shown], [SETS[role] for role in roles], shares, texts),
        caption,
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
    profiles, reported = record.sections.data.profiles, [each.columns for each in record.findings_of("unusable-column")]
    for each in profiles.stuck if profiles else ():
        if [each.column, *each.group] in reported:
            fault = (
                f"{'Empty' if each.value == 'blank' else 'Constant'} in part of the {SETS[each.dataset].lower()} set"
            )
            found.setdefault(fault, []).append(f"{each.column} ({group(each.group)})")
    return [(fault, listed(names, most=10)) for fault, names in found.items()]


def _typical(seen: ColumnInSet) -> str:
    if seen.percentiles:
        low, _, median, _, high = map(number, seen.percentiles)
        return f"median {median}; nine in ten from {low} to {high}"
    commonest = sorted((seen.shares or {}).items(), key=lambda pair: -(pair[1] or 0))[:COMMONEST_SHOWN]
    shares = ", ".join(f"{shortened(value, 30)} ({percent(share)})" for value, share in commonest)
    return "; ".join(filter(None, [counted(seen.distinct, "value"), shares]))

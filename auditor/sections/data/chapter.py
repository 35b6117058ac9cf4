"""The data chapter: what each set holds, what was excluded, and what its columns are like."""

from collections.abc import Mapping

from auditor.record.facts import SetFacts
from auditor.record.record import Record
from auditor.report.chapter import Chapter, Exhibit
from auditor.report.charts import Axis, Figure, Forest, ForestPanel, ForestRow, Heatmap
from auditor.report.phrases import SETS, shortened, size_of_test, spelled
from auditor.sections.data.results import ColumnInSet, ColumnProfile, DataTag
from auditor.sections.data.tables import who_was_tested
from auditor.wording import capital, count_of, counted, group, listed, number, paragraph, percent, period

MAX_COLUMNS_DRAWN = 8
TOP_VALUES_SHOWN = 3
NOTABLE_SPREAD = 0.02  # the range of the shares of blanks, from which they are drawn


def compose(record: Record) -> Chapter | None:
    if "data" not in record.provenance.sections:
        return None
    profiles = record.sections.data.profiles
    columns = profiles.columns if profiles else []
    used = [column for column in columns if column.roles and not _is_derived(record, column)]
    sets = record.study.sets
    return Chapter(
        heading=_heading(record),
        lead=paragraph(_size_sentences(record), _exclusion_sentence(sets["test"]), _blanks_sentence(record, used)),
        figures={"gaps": _blanks_figure(record, used)},
        values={
            "sets": list(sets.items()) if len(sets) > 1 else [],
            "exclusions": _exclusion_rows(sets),
            "leaves_out_test_rows": bool(sets["test"].excluded or sets["test"].skipped),
            "who": who_was_tested(record),
            "has_events": not record.sections.data.characteristics
            and any(facts.events is not None for facts in sets.values()),
            "has_entities": any(facts.entities for facts in sets.values()),
            "has_periods": any(facts.period for facts in sets.values()),
            "column_codes": record.codes_tagged(DataTag.COLUMN_VALUES),
            "oddities": _suspect_columns(record, used),
            "columns": [
                (column, column.sets["test"], _typical_values(column.sets["test"])) for column in _in_test_set(used)
            ],
            "columns_note": _columns_note(record),
        },
        exhibits=_range_exhibits(record),
    )


def _exclusion_rows(sets: Mapping[str, SetFacts]) -> list[tuple[str, int | None, int, str, int | None]]:
    """Return each exclusion's set, rows read, rows excluded, reason and rows kept. A set's totals are given once."""
    return [
        (
            SETS[role],
            facts.rows_read if place == 1 else None,
            each.rows,
            capital(each.reason),
            facts.rows if place == len(facts.excluded) else None,
        )
        for role, facts in sets.items()
        for place, each in enumerate(facts.excluded, 1)
    ]


def _columns_note(record: Record) -> str:
    if (profiles := record.sections.data.profiles) is None:
        return ""
    is_sampled = profiles.profiled_rows < record.study.sets["test"].rows
    unused = [column.name for column in profiles.columns if not column.roles]
    return paragraph(
        f"Typical values are from a seeded sample of {profiles.profiled_rows:,} rows." if is_sampled else "",
        f"Not used by the audit: {listed(unused, most=12)}." if unused else "",
    )


def _is_derived(record: Record, column: ColumnProfile) -> bool:
    """Return whether the task added the column, as a forecast adds the horizon. It is not the user's data."""
    return column.roles == ["segment"] and column.name not in record.card.columns.segments


def _in_test_set(columns: list[ColumnProfile]) -> list[ColumnProfile]:
    return [column for column in columns if "test" in column.sets]


def _heading(record: Record) -> str:
    if serious := [each for each in record.findings_in("data") if each.is_serious]:
        return serious[0].title
    if not record.study.sets["test"].has_outcomes:
        return f"The test set holds {size_of_test(record)}, without outcomes"
    return f"The test rests on {size_of_test(record)}"


def _size_sentences(record: Record) -> str:
    sets, test = record.study.sets, record.study.sets["test"]
    facts = [
        f"was read from {test.source}" if len(sets) == 1 else "",
        f"comes from {count_of(test.entities, record.terms.entities)}" if test.entities else "",
        f"covers {period(test.period)}" if test.period else "",
    ]
    prevalence = None if test.events is None else percent(test.events / test.rows)
    rate = f"The outcome’s rate in it (the prevalence) is {prevalence}."
    if record.horizon:
        rate = f"The event was seen in {prevalence} by {record.horizon}; others may have had it after follow-up ended."
    return paragraph(
        f"The test set {listed(filter(None, facts))}." if any(facts) else "",
        rate if prevalence else "",
        "" if "train" in sets or record.study.cross_validation else "No training data was given.",
    )


def _exclusion_sentence(test: SetFacts) -> str:
    if not (excluded := test.rows_read - test.rows):
        return "No test row was excluded."
    return f"Of the {test.rows_read:,} test rows that were read, {counted(excluded, 'was', 'were')} excluded."


def _blank_share(record: Record, column: ColumnProfile, role: str) -> float:
    return column.sets[role].missing / max(record.study.sets[role].rows, 1)


def _blanks_sentence(record: Record, columns: list[ColumnProfile]) -> str:
    with_blanks = [column for column in _in_test_set(columns) if column.sets["test"].missing]
    if not with_blanks:
        return "No value that the test uses is missing." if columns else ""
    worst = max(with_blanks, key=lambda column: column.sets["test"].missing)
    share = (
        f"“{record.column_label(worst.name)}” is blank in {percent(_blank_share(record, worst, 'test'))} of test rows"
    )
    if len(with_blanks) == 1:
        return f"The column {share}."
    return f"{capital(spelled(len(with_blanks)))} columns have missing values; {share}."


def _blanks_figure(record: Record, columns: list[ColumnProfile]) -> Figure | None:
    def worst(column: ColumnProfile) -> float:
        return max((_blank_share(record, column, role) for role in column.sets), default=0)

    with_blanks = sorted(filter(worst, columns), key=worst, reverse=True)
    shown, roles = with_blanks[:MAX_COLUMNS_DRAWN], list(record.study.sets)
    shares = [[_blank_share(record, one, role) if role in one.sets else None for role in roles] for one in shown]
    known = [share for row in shares for share in row if share is not None]
    if max(known, default=0) - min(known, default=0) < NOTABLE_SPREAD:  # the lead paragraph says enough
        return None
    texts = [["absent" if share is None else percent(share) for share in row] for row in shares]
    caption = "The share of rows in which each column is blank. A row with a blank input is kept."
    if record.sections.drift.pending:
        caption += " Excluded rows are not counted, though the drift chapter compares those that await an outcome."
    if len(with_blanks) > MAX_COLUMNS_DRAWN:
        caption += f" These are the {MAX_COLUMNS_DRAWN} emptiest of {len(with_blanks):,}."
    return Figure(
        Heatmap([column.name for column in shown], [SETS[role] for role in roles], shares, texts),
        caption,
        f"A grid of the share of blank rows. The emptiest column is {shown[0].name}, at {percent(worst(shown[0]))}.",
    )


def _suspect_columns(record: Record, columns: list[ColumnProfile]) -> list[tuple[str, str]]:
    """Return pairs of a fault (empty, constant or infinite in a set) and the columns that have it."""
    found: dict[str, list[str]] = {}
    for column in columns:
        for role, summary in column.sets.items():
            empty = summary.missing == record.study.sets[role].rows
            faults = {"Empty": empty, "Constant": summary.constant and not empty, "With infinities": summary.infinite}
            for fault in filter(faults.get, faults):
                found.setdefault(f"{fault} in the {SETS[role].lower()} set", []).append(column.name)
    profiles = record.sections.data.profiles
    reported = [each.columns for each in record.findings_tagged(DataTag.COLUMN_VALUES)]
    for each in profiles.stuck if profiles else ():
        if [each.column, *each.group] in reported:
            fault = "Empty" if each.value == "blank" else "Constant"
            where = f"in part of the {SETS[each.dataset].lower()} set"
            found.setdefault(f"{fault} {where}", []).append(f"{each.column} ({group(each.group)})")
    return [(fault, listed(names, most=10)) for fault, names in found.items()]


def _typical_values(summary: ColumnInSet) -> str:
    if summary.words:
        low, _, median, _, high = (number(each, 0) for each in summary.words)
        return f"length in words: median {median}; nine in ten from {low} to {high}"
    if summary.percentiles:
        low, _, median, _, high = map(number, summary.percentiles)
        return f"median {median}; nine in ten from {low} to {high}"
    known = [(value, share) for value, share in (summary.shares or {}).items() if share is not None]
    commonest = sorted(known, key=lambda pair: -pair[1])[:TOP_VALUES_SHOWN]
    shares = ", ".join(f"{shortened(value, 30)} ({percent(share)})" for value, share in commonest)
    return "; ".join(filter(None, [counted(summary.distinct, "value"), shares]))


def _range_exhibits(record: Record) -> list[Exhibit]:
    flagged = {(each.dataset, *each.columns) for each in record.findings_tagged(DataTag.VALUE_RANGE)}
    found = [each for each in record.sections.data.out_of_range or [] if (each.dataset, each.column) in flagged]
    if not found:
        return []
    rows = [ForestRow(each.column, [each.share], SETS[each.dataset], flagged=[0]) for each in found[:MAX_COLUMNS_DRAWN]]
    figure = Figure(
        Forest(rows, [ForestPanel("Share of rows", reference=0, axis=Axis(kind="percent"))]),
        "The share of rows whose value lies far outside the training values (by their whole range), with its interval.",
        f"Shares by column. In {found[0].column}, {percent(found[0].share.value)} of rows are out of range.",
    )
    return [Exhibit("Values outside the training range", record.codes_tagged(DataTag.VALUE_RANGE), figure)]

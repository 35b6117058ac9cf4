"""The check that every feature holds usable values, in every set and group."""

from auditor.analysis.needs import NO_FEATURES
from auditor.analysis.registry import NotAssessed, check
from auditor.card.data import SET_NAMES
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.data import thresholds
from auditor.sections.data.profiles import profiles
from auditor.sections.data.results import ColumnInSet, DataTag, Profiles, StuckValue
from auditor.wording import counted, listed, paragraph, percent

STATES = {"blank": "is blank", "zero": "is 0", "other": "has one value"}


@check(
    "unusable-column",
    "Does every feature hold usable values?",
    reads=profiles,
    explains=[Tag.GROUP_GAP, Tag.GROUP_CALIBRATION],
    tags=[Tag.EXTRACT_FAULT, DataTag.COLUMN_VALUES],
)
def unusable_column(found: Profiles, record: Record, limit: None) -> list[Finding]:
    """Looks for features that are empty or constant in a set, or that hold infinite values or words among numbers.

    These are usually faults of the extract, and the test says nothing of how the model responds to such a feature. The
    finding is low.

    It also looks for a feature that is blank or has one value throughout a segment or a sensitive group, and varies in
    at least as many others. That is medium if the same group had other values in an earlier set, too often for
    chance to explain their absence, or if a segment is stuck on a number that is rare in the others. It is not reported
    where the group can explain it, as when no man is pregnant: a usual value in a sensitive group, or in a segment that
    differs from just one other.
    """
    if not record.study.features:
        raise NotAssessed(NO_FEATURES)
    by_pair: dict[tuple[str, ...], list[StuckValue]] = {}
    for each in found.stuck:
        if not _is_structural(each, record):
            by_pair.setdefault((each.column, *each.group), []).append(each)
    return [*(_group_finding(each, found, record) for each in by_pair.values()), *_whole_set_findings(found, record)]


def _is_filler(stuck: StuckValue) -> bool:
    return stuck.elsewhere is not None and stuck.elsewhere < thresholds.FILLER_SHARE


def _is_sensitive(stuck: StuckValue, record: Record) -> bool:
    return bool(stuck.group.keys() & set(record.card.columns.sensitive))


def _is_structural(stuck: StuckValue, record: Record) -> bool:
    """Return whether the group itself can explain the value, as when no man is pregnant."""
    if stuck.varied_in:
        return False
    if _is_sensitive(stuck, record):
        return stuck.value == "blank" or not _is_filler(stuck)
    return not _is_filler(stuck) and stuck.groups_varying <= stuck.groups_stuck


def _is_fault(stuck: StuckValue, found: Profiles, record: Record) -> bool:
    """Return whether the value points to a broken feed, which makes the finding medium."""
    is_number = any(each.name == stuck.column and each.kind == "number" for each in found.columns)
    is_placeholder = is_number and stuck.value != "blank" and _is_filler(stuck) and not _is_sensitive(stuck, record)
    return bool(stuck.varied_in) or is_placeholder


def _group_finding(stuck: list[StuckValue], found: Profiles, record: Record) -> Finding:
    """Return one finding for a feature and a grouping column, worded for its gravest and then newest case."""
    worst = max(reversed(stuck), key=lambda each: _is_fault(each, found, record))
    alike = [each for each in stuck if (each.dataset, each.value) == (worst.dataset, worst.value)]
    ((by, _),), cases = worst.group.items(), record.terms.cases
    where = f"where {by} is {listed((f'“{each.group[by]}”' for each in alike), 3, 'or')}"
    return Finding(
        severity="medium" if _is_fault(worst, found, record) else "low",
        title=f"The feature “{worst.column}” {STATES[worst.value]} {where}, "
        f"throughout the {SET_NAMES[worst.dataset]} set",
        message=paragraph(
            f"That is so for all {sum(each.rows for each in alike):,} such {cases} that were examined, against "
            f"{percent(worst.elsewhere)} in a typical other group.",
            worst.varied_in and f"In the {SET_NAMES[worst.varied_in]} set it still varied in this group.",
            "Unless that is how things are, the values were not recorded, and the model decides without them.",
        ),
        advice=f"Ask whoever supplies the data whether “{worst.column}” is recorded there. If not, mend the feed, or "
        f"do not use the model for these {cases}.",
        columns=[worst.column, by],
        group=worst.group if len(alike) == 1 else {},
        dataset="monitoring" if worst.dataset == "monitoring" else "test",
    )


def _whole_set_findings(found: Profiles, record: Record) -> list[Finding]:
    faults: dict[str, str] = {}
    for column in (each for each in found.columns if "feature" in each.roles):
        for role, summary in column.sets.items():
            if fault := _describe_fault(summary, role, record.study.sets[role].rows):
                faults.setdefault(column.name, f"{column.name} {fault}")
    if not faults:
        return []
    return [
        Finding(
            severity="low",
            title=f"{counted(len(faults), 'feature is', 'features are')} empty, constant, infinite or unreadable",
            message=f"The feature {listed(faults.values())}. The test cannot show what such values do to the model.",
            advice="Ask whoever extracted the data whether this is intended.",
            columns=list(faults),
        )
    ]


def _describe_fault(summary: ColumnInSet, role: str, rows: int) -> str | None:
    if summary.missing == rows:
        return f"is empty in the {role} set"
    if summary.constant and not summary.missing:
        return f"has one value throughout the {role} set"
    if summary.infinite:
        return f"is infinite in {counted(summary.infinite, f'{role} row')}"
    if summary.not_numbers:
        return f"has words among its numbers in {counted(summary.not_numbers, f'{role} row')}, so it is text"
    return None

"""Decides whether two audits can be compared, and lists how their settings and test populations differ."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from auditor.errors import InputError
from auditor.record.changes import Condition, Shift
from auditor.record.record import Record
from auditor.sections.data.results import ColumnInSet
from auditor.wording import exact, exact_percent, listed, where

READ_SEPARATELY = "Their measures mean different things; read each dossier on its own."
MOST_SHIFTS = 10
LEAST_SHIFT = 0.01  # of the cases
CASES_PER_SPREAD = 0.4  # moving the median by the interquartile range carries about this share of the cases past it


def are_paired(old: Record, new: Record) -> bool:
    """Return whether both audits resampled the same test cases in the same way."""
    was, now = old.provenance, new.provenance
    # Without outcomes or names, any two tables of one length have the same key.
    is_known = new.study.sets["test"].has_outcomes or bool(new.card.columns.identifiers)
    is_same_file = was.digests.get("test") == now.digests.get("test")
    return bool(was.pairing) and was.pairing == now.pairing and (is_known or is_same_file)


def check_comparable(old: Record, new: Record) -> None:
    """Raise `InputError` if the audits have different tasks, outcomes or positive classes."""
    if old.study.task != new.study.task:
        raise InputError(
            f"These audits cannot be compared: the earlier one is of a {old.study.task} task, and the later one of "
            f"a {new.study.task} task. {READ_SEPARATELY}"
        )
    was, now = old.card.columns.target, new.card.columns.target
    if was.casefold() != now.casefold() and not are_paired(old, new):  # paired audits have the same outcomes
        raise InputError(
            f"These audits cannot be compared: the earlier one predicts the outcome '{was}', and the later one "
            f"'{now}'. {READ_SEPARATELY} If the column was only renamed, audit again under its earlier name."
        )
    if old.horizon and old.card.evaluation.horizon != new.card.evaluation.horizon:
        raise InputError(
            f"These audits cannot be compared: the earlier one is of the risk by {old.horizon}, and the later one by "
            f"{new.horizon}. Audit again with the same `evaluation.horizon`."
        )
    before, after = old.study.classes, new.study.classes
    if old.traits.has_positive_class and before != after and (before[:1] == after[1:] or before[1:] == after[:1]):
        raise InputError(
            f"These audits cannot be compared: the earlier one looks for the outcome '{_positive(old)}', and the "
            f"later one for '{_positive(new)}'. Audit again with the same `columns.positive`."
        )


def conditions(old: Record, new: Record) -> list[Condition]:
    """Return the test cases and each setting, with its old and new value and the effect of a difference."""
    return [_cases(old, new), *_settings(old, new)]


def _cases(old: Record, new: Record) -> Condition:
    was, now = (f"{record.study.sets['test'].rows:,} {record.terms.cases}" for record in (old, new))
    if are_paired(old, new):
        return Condition(name="test cases", old=was, new=now, same=True)
    if was == now:
        now += ", not shown to be the same ones"
    return Condition(name="test cases", old=was, new=now, same=False, effect=_why_unpaired(old, new))


def _why_unpaired(old: Record, new: Record) -> str:
    population = f"A change in the {new.terms.cases} tested, and not in the model, may explain any difference."
    was, now = old.study.sets["test"], new.study.sets["test"]
    if was.rows != now.rows:
        return population
    if old.provenance.seed != new.provenance.seed:
        return f"{population} If they are the same ones, use the same `evaluation.seed` to pair them."
    if was.events == now.events and not (old.card.columns.id and new.card.columns.id):
        return f"{population} If they are the same ones in another order, give `columns.id` to pair them."
    return population


def _positive(record: Record) -> str:
    return "".join(record.study.classes[1:])


def _settings(old: Record, new: Record) -> Iterator[Condition]:
    for name, read, effect in SETTINGS:
        was, now = read(old), read(new)
        if was or now:
            same = was == now
            yield Condition(name=name, old=was or "none", new=now or "none", same=same, effect="" if same else effect)


def _decision_values(record: Record) -> str:
    value = record.card.decision.value
    amounts = value.model_dump(exclude_defaults=True) if value else {}
    return ", ".join(f"{name} {each if isinstance(each, str) else exact(each)}" for name, each in amounts.items())


# Each setting's name, how to read it from a record, and the effect of a difference on the comparison.
SETTINGS: tuple[tuple[str, Callable[[Record], str | None], str], ...] = (
    ("task", lambda r: r.study.task, ""),
    ("outcome column", lambda r: r.card.columns.target, "It is taken to be the same outcome under another name."),
    (
        "positive class",
        lambda r: _positive(r) if r.traits.has_positive_class else None,
        "It is taken to be the same outcome in another spelling; check that it is.",
    ),
    (
        "classes",
        lambda r: listed(sorted(r.study.classes), most=1000) if r.traits.has_output_per_class else None,
        "Averages over the classes do not mean the same.",
    ),
    (
        "threshold",
        lambda r: None if r.study.threshold is None else exact(r.study.threshold),
        "Measures of decisions, such as recall and precision, move with the threshold even for the same model.",
    ),
    (
        "number of sites",
        lambda r: f"{r.study.sites.tested:,}" if r.study.sites else None,
        "The overall measures stand for different sites.",
    ),
    (
        "competing events",
        lambda r: listed(sorted(r.card.columns.competing)) if r.traits.has_censoring else None,
        "A competing event that is taken for censoring raises the observed risk.",
    ),
    (
        "cross-validation",
        lambda r: f"{r.study.cross_validation.folds:,} folds" if r.study.cross_validation else None,
        "The results come from models that were fitted on different amounts of data.",
    ),
    ("weights", lambda r: r.card.columns.weight, "The measures stand for different populations."),
    ("count column", lambda r: r.card.columns.count, "A row does not stand for the same number of cases."),
    ("exposure", lambda r: r.card.columns.exposure, "Rates, the Gini index and the baseline are on different bases."),
    ("deviance", lambda r: str(r.card.evaluation.deviance or ""), "Deviances of different powers cannot be compared."),
    ("values of decisions", _decision_values, "The expected value or cost moves with them even for the same model."),
    ("season", lambda r: str(r.card.evaluation.season or ""), "Scaled errors are on different scales."),
    (
        "repeating unit",
        lambda r: r.card.columns.entity,
        "The intervals rest on different units, and one of them may be too narrow.",
    ),
    (
        "confidence level",
        lambda r: exact_percent(r.provenance.confidence),
        "The intervals here are at the higher of the two levels.",
    ),
    ("seed", lambda r: str(r.provenance.seed), "Samples and searches differ by chance."),
    ("auditor version", lambda r: r.provenance.version, "A check or a method may have changed between them."),
)


class GroupLevel(NamedTuple):
    """One value of a single grouping column."""

    column: str
    value: str


class SizedShift(NamedTuple):
    """A shift, with a size by which to rank it."""

    size: float  # the share of the cases that moved
    column: str
    shift: Shift


def population_shifts(old: Record, new: Record) -> list[Shift]:
    """Return the change in prevalence, and the largest shift of each of the columns that moved most."""
    largest: dict[str, Shift] = {}
    shifts = [*_group_shifts(old, new), *_column_shifts(old, new)]
    for size, column, shift in sorted(shifts, key=lambda each: -each.size):
        if size >= LEAST_SHIFT:
            largest.setdefault(column, shift)
    was, now = old.measure("prevalence"), new.measure("prevalence")
    rate = [Shift(name=f"Share that are {new.terms.events}", old=was.value, new=now.value)] if was and now else []
    if rate:
        largest.pop(new.card.columns.target, None)
    return [*rate, *largest.values()][:MOST_SHIFTS]


def group_sizes(record: Record) -> dict[GroupLevel, int]:
    """Return the number of test rows in each single-column group."""
    rows = (row for row in record.measures if row.is_plain and len(row.group) == 1)
    return {GroupLevel(*item): row.n for row in rows for item in row.group.items()}


def _group_shifts(old: Record, new: Record) -> Iterator[SizedShift]:
    before, after = group_sizes(old), group_sizes(new)
    for level in (each for each in before if each in after):
        yield _level_shift(*level, _share(before[level], old), _share(after[level], new))


def _column_shifts(old: Record, new: Record) -> Iterator[SizedShift]:
    before, after = _profiles(old), _profiles(new)
    for column in (name for name in before if name in after):
        was, now = before[column], after[column]
        yield _share_shift(column, f"Share with no {column}", _share(was.missing, old), _share(now.missing, new))
        for value, share in (was.shares or {}).items():
            if share is not None and (new_share := (now.shares or {}).get(value)) is not None:
                yield _level_shift(column, value, share, new_share)
        match was.percentiles, now.percentiles:
            case [_, float(low), float(first), float(high), _], [_, _, float(second), _, _] if high > low:
                shift = Shift(name=f"Median {column}", old=first, new=second, is_share=False)
                yield SizedShift(CASES_PER_SPREAD * abs(second - first) / (high - low), column, shift)


def _share_shift(column: str, name: str, was: float, now: float) -> SizedShift:
    return SizedShift(abs(now - was), column, Shift(name=name, old=was, new=now))


def _level_shift(column: str, value: str, was: float, now: float) -> SizedShift:
    return _share_shift(column, f"Share {where({column: value})}", was, now)


def _profiles(record: Record) -> dict[str, ColumnInSet]:
    """Return the test set's profiles of the features, the grouping columns and the outcome."""
    profiles, given = record.sections.data.profiles, record.card.columns
    used = {*record.study.features, *given.grouped_by, given.target}
    columns = profiles.columns if profiles else []
    return {each.name: each.sets["test"] for each in columns if each.name in used and "test" in each.sets}


def _share(rows: int, record: Record) -> float:
    return rows / max(record.study.sets["test"].rows, 1)

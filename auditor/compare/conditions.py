"""Decides whether two audits can be compared, and lists the settings in which they differ."""

from collections.abc import Callable, Iterator

from auditor.errors import InputError
from auditor.record.changes import Condition
from auditor.record.record import Record
from auditor.wording import exact, exact_percent, listed

READ_SEPARATELY = "Their measures mean different things; read each dossier on its own."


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
    ("weights", lambda r: r.card.columns.weight, "The measures stand for different populations."),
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

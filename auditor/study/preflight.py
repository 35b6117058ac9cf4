"""Finds all of a card's mistakes at once, from the tables' headers alone. Imports nothing slow."""

from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from typing import Any, Literal

from auditor.card.base import Names
from auditor.card.data import Role, TableFile
from auditor.card.read import CardFile
from auditor.card.schema import Card
from auditor.card.tree import MAX_MISTAKES
from auditor.errors import InputError, nearest
from auditor.inputs.files import column_names, is_url, resolve_location
from auditor.inputs.header import name_key

Key = tuple[str | int, ...]
Mistakes = Iterator[tuple[Key, str]]
BUILT_IN_SUBJECTS = ("model", "majority", "mean", "naive", "seasonal_naive", "random")


def check_card(
    card_file: CardFile,
    tables: Mapping[str, Any],
    has_model: bool,
    known: Mapping[Names, Collection[str]],
    allow_urls: bool,
) -> None:
    """Raise InputError with all of the card's mistakes.

    `tables` are those passed as objects, and `known` holds the metrics and checks that the card may name.
    """
    missing = [*_missing_files(card_file, tables, allow_urls)]
    mistakes = [*missing, *_unknown_names(card_file, known), *_conflicts(card_file, has_model)]
    mistakes += _fold_conflicts(card_file, tables, has_model)
    problems = list(card_file.mistakes)
    if not any(key[0] == "data" for key, _ in missing):
        try:
            mistakes += islice(_unknown_columns(card_file, tables), MAX_MISTAKES)
        except InputError as error:
            problems += error.problems
    if problems := problems + [card_file.problem(key, message) for key, message in mistakes]:
        raise InputError(*problems)


def tested_role(card: Card, tables: Collection[str]) -> Role:
    """Return the set that is audited: the training set where there is no other, to be cross-validated."""

    def is_given(role: Role) -> bool:
        return role in tables or bool((declared := getattr(card.data, role)) and declared.has_file)

    is_split = card.data.split and card.data.split.path
    return "train" if is_given("train") and not (is_given("test") or is_split) else "test"


def out_of_fold_source(card: Card, tables: Collection[str], has_model: bool) -> Literal["stored", "fitted"] | None:
    """Return where a cross-validation's predictions come from; None for a study with a test set of its own."""
    named, can_fit = card.columns, card.evaluation.refit and (has_model or card.model.path)
    is_training_set = tested_role(card, tables) == "train"
    if can_fit and not named.repeat and (is_training_set or (named.fold and not named.stored)):
        return "fitted"
    return "stored" if named.fold and named.stored else None


def _fold_conflicts(card_file: CardFile, tables: Collection[str], has_model: bool) -> Mistakes:
    card, named = card_file.card, card_file.card.columns
    source, role = out_of_fold_source(card, tables, has_model), tested_role(card, tables)
    if source and not card.traits.has_exchangeable_rows:
        key = ("columns", "fold") if named.fold else ("data", "test")
        yield key, f"the rows of a {card.task} task depend on each other, and are not cross-validated. Give a test set."
    if named.repeat and not named.id:
        remedy = "Give `columns.id`, or each repeat would be counted as more cases."
        yield ("columns", "repeat"), f"repeats hold the same cases again, and nothing says which is which. {remedy}"
    if named.repeat and not (named.fold and named.stored):
        yield ("columns", "repeat"), "repeats are of stored out-of-fold predictions. Name those, and `columns.fold`."
    elif named.fold and not source:
        remedy = "Name the column of out-of-fold predictions, or set `evaluation.refit: true` to have them made."
        yield ("columns", "fold"), f"a model cannot be tested on the rows that it learnt from. {remedy}"
    elif role == "train" and not source:
        remedy = "To cross-validate on `data.train`, give the model and set `evaluation.refit: true`."
        yield ("data", "test"), f"name the table to test on, as `data: {{test: test.csv}}`. {remedy}"
    if named.repeat and (declared := getattr(card.data, role)) and declared.predictions:
        yield (
            ("data", role, "predictions"),
            "repeated predictions are not joined. Put them in one table with the cases.",
        )


def named_columns(card_file: CardFile) -> list[str]:
    return list(dict.fromkeys(name for _, name in card_file.references(Names.COLUMN)))


def _missing_files(card_file: CardFile, tables: Mapping[str, Any], allow_urls: bool) -> Mistakes:
    data = card_file.card.data
    has_test = "test" in tables or (data.test and data.test.has_file) or (data.split and data.split.path)
    if not has_test and tested_role(card_file.card, tables) == "test":
        yield ("data", "test"), "name the table to test on, as `data: {test: test.csv}`."
    for key, path in card_file.references(Names.FILE):
        is_replaced = key[0] == "data" and key[1] in tables and "predictions" not in key
        if is_replaced:
            continue
        if is_url(path):
            if not (allow_urls and key[0] == "data"):
                remedy = "If you trust it, add --allow-urls." if key[0] == "data" else "Download it, and give its path."
                yield key, f"this is a URL, and nothing is fetched on a card's word alone. {remedy}"
        elif key[0] == "data" and not (full := card_file.folder / path).exists():
            beside = [each.name for each in full.parent.iterdir()] if full.parent.is_dir() else []
            hint = nearest(full.name, beside) if beside else ""
            yield key, f"there is no '{path}'. Paths start from the card's folder. {hint * hint.endswith('?')}".strip()


def _unknown_names(card_file: CardFile, known: Mapping[Names, Collection[str]]) -> Mistakes:
    for kind, names in known.items():
        for key, name in card_file.references(kind):
            if name not in names:
                scope = f" of a {card_file.card.task} task" * (kind is Names.METRIC)
                yield key, f"'{name}' is no {kind.value}{scope}. {nearest(name, names)}"


def _conflicts(card_file: CardFile, has_model: bool) -> Mistakes:
    card, columns = card_file.card, card_file.card.columns
    if not (has_model or card.model.path or columns.stored or card_file.mistakes):
        remedy = "Give `model.path`, or name a column of `probability`, `score` or `prediction` under `columns`."
        yield ("model", "path"), f"there is nothing to audit. {remedy}"
    if bool(columns.lower) != bool(columns.upper):
        yield ("columns", "lower" if columns.lower else "upper"), "an interval needs both `lower` and `upper`."
    if columns.target in columns.stored:
        yield ("columns", "target"), f"'{columns.target}' is named as the outcome and as the prediction."
    yield from _size_conflicts(card_file)
    yield from _follow_up_conflicts(card_file)
    grouped: list[tuple[Key, str | None]] = [
        *((("columns", "sensitive", index), name) for index, name in enumerate(columns.sensitive)),
        *((("columns", "segments", index), name) for index, name in enumerate(columns.segments)),
        (("columns", "site"), columns.site),
        *((("requirements", index, "by"), each.by) for index, each in enumerate(card.requirements)),
        *(
            (("stress", "scenarios", i, "group"), name)
            for i, each in enumerate(card.stress.scenarios)
            for name in each.group
        ),
    ]
    for key, name in grouped:
        if name in columns.identifiers:
            yield key, f"'{name}' is an identifier, and no document shows those. Group by another column."
        elif name == columns.target and key[0] == "columns":
            yield key, f"'{name}' is the outcome, and any model looks biased within one outcome. Leave it out here."
    criteria = card.traits.group_metrics.criteria
    if card.fairness.criterion not in (None, *criteria):
        problem = f"'{card.fairness.criterion}' has no meaning for a {card.task} task."
        yield ("fairness", "criterion"), f"{problem} Choose from: {', '.join(criteria)}."
    taken = set(BUILT_IN_SUBJECTS)
    for index, baseline in enumerate(card.baselines):
        if baseline.name in taken:
            yield ("baselines", index, "name"), f"the name '{baseline.name}' is taken. Choose another."
        taken.add(baseline.name)
    scenarios = card.stress.names(columns.grouped_by)
    for index, required in enumerate(card.requirements):
        if required.scenario and required.scenario not in scenarios:
            problem = f"'{required.scenario}' is no scenario. {nearest(required.scenario, scenarios)}"
            yield ("requirements", index, "scenario"), problem
    for key, name in card_file.references(Names.METRIC):
        if name == "impact_ratio" and not (key[0] == "requirements" and card.requirements[int(key[1])].by):
            remedy = "Name it in a requirement with `by`, such as `{metric: impact_ratio, min: 0.8, by: sex}`."
            yield key, f"an impact ratio compares groups, and has no value for all rows. {remedy}"
    if isinstance(scale := card.calibration.master_scale, dict) and card.traits.has_positive_class:
        for grade in (grade for grade, value in scale.items() if not 0 <= value <= 1):
            yield ("calibration", "master_scale", grade), "a probability lies between 0 and 1. Write 2% or 0.02."
    if card.explanations.cases and not columns.id:
        yield ("explanations", "cases"), "cases are named by their id. Give `columns.id`."


def _size_conflicts(card_file: CardFile) -> Mistakes:
    """Check the count and the exposure, which would change every result if they were ignored or misapplied."""
    card, columns = card_file.card, card_file.card.columns
    if columns.count and not card.traits.has_exchangeable_rows:
        yield ("columns", "count"), f"the rows of a {card.task} task cannot be repeated. Leave this out."
    if columns.exposure and not card.traits.has_rates:
        yield ("columns", "exposure"), f"a {card.task} task has no exposure. Leave this out, or set `task: regression`."
    roles = dict.fromkeys(columns.stored, "prediction") | {columns.target: "outcome", columns.weight: "weight"}
    for key, name in (("exposure", columns.exposure), ("count", columns.count)):
        if name and name in roles:
            yield ("columns", key), f"'{name}' is also named as the {roles[name]}. Give it one role."
        roles[name] = key


def _follow_up_conflicts(card_file: CardFile) -> Mistakes:
    card, columns = card_file.card, card_file.card.columns
    if not card.traits.has_censoring or card_file.mistakes:
        return
    if not columns.duration:
        yield ("columns", "duration"), "name the column that holds the time to the event, or to the end of follow-up."
    elif columns.duration in (columns.target, columns.time, *columns.stored, *columns.grouped_by):
        yield ("columns", "duration"), f"'{columns.duration}' is part of the outcome. Give it no other role."
    if not card.evaluation.horizon:
        yield ("evaluation", "horizon"), "say by which time the risk is predicted, in the units of `columns.duration`."
    if card.decision.other_outcomes:
        yield ("decision", "other_outcomes"), "another event has its own durations. Audit it with a card of its own."


def _unknown_columns(card_file: CardFile, tables: Mapping[str, Any]) -> Mistakes:
    card = card_file.card
    source, present = _header(card_file, tables, tested_role(card, tables))
    known = set(map(name_key, present))
    for key, name in card_file.references(Names.COLUMN):
        if name_key(name) in known or (card.traits.has_series and key[-1] == "by"):
            continue
        problem = f"{source} has no column '{name}'. {nearest(name, present)}"
        if key not in (("columns", "target"), ("columns", "duration")):
            yield key, problem
        elif not _outcomes_are_pending(card_file, tables, present):
            yield key, f"{problem} If no outcome is known yet, set `columns.outcomes_pending: true`."


def _outcomes_are_pending(card_file: CardFile, tables: Mapping[str, Any], present: list[str]) -> bool:
    """Return whether the target is absent from the test set on purpose, and not misspelt."""
    columns = card_file.card.columns
    could_be_meant = set(map(name_key, present)) - set(map(name_key, named_columns(card_file)))
    in_training = name_key(columns.target) in map(name_key, _header(card_file, tables, "train")[1])
    is_misspelt = nearest(columns.target, could_be_meant).endswith("?")
    return columns.outcomes_pending or not could_be_meant or (in_training and not is_misspelt)


def _header(card_file: CardFile, tables: Mapping[str, Any], role: str) -> tuple[str, list[str]]:
    """Return a set's name and its columns, including those of its predictions file."""
    data = card_file.card.data
    declared = getattr(data, role)

    def names_in(file: TableFile | None) -> list[str]:
        if file is None or file.path is None:
            return []
        path, expected = resolve_location(card_file.folder, file.path), named_columns(card_file)
        return column_names(path, expected=expected, header=file.columns, sheet=file.sheet)

    joined = names_in(declared and declared.predictions)
    if role in tables:
        names = getattr(tables[role], "column_names", None) or getattr(tables[role], "columns", None)
        if names is None:
            raise InputError(f"The {role} table must be a pandas or Polars DataFrame, or an Arrow table.")
        index = filter(None, getattr(getattr(tables[role], "index", None), "names", ()))
        return f"the {role} table", [*map(str, (*names, *index)), *joined]
    if declared and declared.sites:
        files = list(declared.site_files.values())
        names = [str(card_file.card.columns.site), *(name for file in files for name in names_in(file)), *joined]
        return files[0].path or "", list(dict.fromkeys(names))
    file = declared if declared and declared.path else data.split
    return (file.path or "") if file else "", names_in(file) + joined

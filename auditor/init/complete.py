"""Completes a partial card, or none, by the guesses of `init`; and writes it with all that it takes to run again."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from auditor.card.base import Names
from auditor.card.data import DataSet, TableFile
from auditor.card.read import REQUIRED, CardFile, Source, read_card
from auditor.errors import InputError, nearest
from auditor.init.arrays import TableBuilder, as_column, class_probabilities, free_name, has_names
from auditor.init.context import GuessContext
from auditor.init.design import CROSS_VALIDATE
from auditor.init.draft import Draft, Unsettled
from auditor.init.write import SplitColumn, create_file, find_split, path_from, propose_card, read_excerpt
from auditor.inputs.files import is_url, resolve_location
from auditor.inputs.models import Model, adapt, load_model
from auditor.inputs.models.skops_file import REVIEWED_TYPES
from auditor.inputs.table import plain_frame
from auditor.inputs.values import as_labels
from auditor.study.preflight import named_columns
from auditor.tasks.labels import normalise_label

# All that is guessed for a card that has the required keys: what its arrays leave open.
ABOUT_ARRAYS = tuple(
    f"columns.{key}" for key in ("duration", "features", "probability", "score", "score_direction", "prediction")
)


@dataclass
class Completion:
    """A card with its guesses, and the objects that stand in for its files."""

    source: Source
    draft: Draft
    model: Any
    tables: dict[str, pd.DataFrame]
    notes: list[str]
    doubtful: list[str]  # the keys that were guessed, but for mere names

    def summary(self) -> str:
        lines = [f"  {key}: {guess}" for key, guess in self.draft.guesses.items()]
        lead = (
            ["Guessed as follows. Correct it with a partial card, or keep it with .save_card(folder)."] if lines else []
        )
        return "\n".join([*lead, *lines, *self.notes, *self.draft.to_do])

    def save(self, card: Path) -> None:
        """Write the card, and beside it the tables and the model that were given as objects. Overwrites nothing."""
        prefix = "" if card.stem == "card" else f"{card.stem}-"
        files = {f"{prefix}{role}.parquet": table.to_parquet(index=False) for role, table in self.tables.items()}
        card_file = read_card(self.source)
        content: Any = card_file.card.model_dump(mode="json", exclude_unset=True)
        for (*parents, name), path in card_file.references(Names.FILE):
            reduce(getitem, parents, content)[name] = path if is_url(path) else path_from(card, path, card_file.folder)
        for role, name in zip(self.tables, files, strict=True):
            declared = content.setdefault("data", {}).get(role, {})
            sheet = {key: value for key, value in declared.items() if key not in TableFile.model_fields}
            content["data"][role] = {"path": name, **sheet} if sheet else name
        if self.model is not None:
            suffix, serialized = _serialized(self.model)
            content["model"]["path"] = f"{prefix}model.{suffix}"
            files[content["model"]["path"]] = serialized
        if taken := next((path for path in (card, *map(card.with_name, files)) if path.exists()), None):
            raise InputError(f"{taken} already exists, and is never overwritten. Choose another name, or move it away.")
        draft = Draft(dict(self.draft.entries), self.draft.guesses)
        for key, value in _by_dotted_key(content, card_file.card).items():
            if key not in draft.guesses:
                draft.set_value(key, value)
        for name, stored in (files | {card.name: draft.to_yaml().encode()}).items():
            create_file(card.with_name(name), stored)


def complete(
    source: Source,
    model: Any,
    given: Mapping[str, Any],
    predictions: Any,
    groups: Any,
    *,
    trust: bool,
    allow_urls: bool,
) -> Completion:
    """Guess what the card leaves out. Raise `Unsettled` where only the user can know."""
    partial = read_card(source.with_values({key: value for key, value in REQUIRED.items() if not source.has(key)}))
    if partial.mistakes:
        raise InputError(*partial.mistakes)
    card, draft = partial.card, Draft()
    for key, value in _by_dotted_key(card.model_dump(mode="json", exclude_unset=True), card).items():
        draft.set_value(key, value if source.has(key) else None)
    if model is not None:
        loaded: Model | None = adapt(model)
    else:
        loaded = load_model(card.model.path, trust=trust, folder=source.folder) if card.model.path else None
    stem = Path(card.model.path).name.partition(".")[0] if card.model.path and model is None else None
    draft.guess("model.name", stem or (loaded.algorithm if loaded else "Stored predictions"), "for want of a name")

    builder = TableBuilder(loaded, card.columns.features or [], draft.stated("columns.target"))
    tables = builder.tables(given)
    if builder.function:
        model, loaded = builder.function, adapt(builder.function)
    if builder.target:
        draft.guess("columns.target", builder.target, "the name for y")
    if builder.duration:
        draft.guess("columns.duration", builder.duration, "the durations in y")
    if groups is not None:
        names = _add_groups(builder, tables, groups, given.get("test"))
        draft.set_value("columns.sensitive", names)
        source = source.with_values({"columns.sensitive": names})
    is_alone = list(given) == ["test"] and not isinstance(given["test"], tuple) and not card.data.train
    if is_alone and (predictions is None or isinstance(predictions, str)) and (split := find_split(tables["test"])):
        tables = {role: split.rows(tables["test"], role) for role in split.labels}
        builder.notes.append(f"The column '{split.column}' is taken to say which set each row belongs to.")
    expected = [*((loaded and loaded.features) or []), *named_columns(partial)]
    read, is_whole = _read_files(partial, {"train", "test"} - set(tables), expected, allow_urls)
    if "test" not in (known := read | tables) and "train" in known and (loaded or card.columns.fold):
        known = {"test": known["train"]}
        if loaded:
            draft.guess("evaluation.refit", True, CROSS_VALIDATE)
    if "test" not in known:
        raise Unsettled("data.test", "There is nothing to test on.", "Name the table under `data.test`.")

    context = GuessContext(known["test"], known.get("train"), loaded, is_whole, inputs=builder.inputs)
    context.predictions = card.columns.stored
    if predictions is not None:
        _add_predictions(context, draft, builder, predictions, given.get("test"))
        tables |= {} if isinstance(predictions, str) else {"test": context.test}
    context.assigned |= {*filter(None, [card.columns.id, card.columns.entity, card.columns.weight])}
    context.assigned |= {name for each in (card.columns, *card.baselines) for name in each.stored}
    propose_card(context, draft, builder.target)
    if all(map(source.has, REQUIRED)):
        for key in [key for key in draft.guesses if key not in ABOUT_ARRAYS]:
            del draft.guesses[key], draft.entries[key]
        draft.to_do.clear()
    if draft.unsettled:
        raise next(iter(draft.unsettled.values()))
    guessed = {key: draft.entries[key].value for key in draft.guesses}
    names = ["model.name", *["columns.target"] * any(isinstance(each, tuple) for each in given.values())]
    doubtful = [key for key in guessed if key not in names]
    return Completion(source.with_values(guessed), draft, model, tables, builder.notes, doubtful)


def _by_dotted_key(content: Mapping[str, Any], card: BaseModel) -> dict[str, Any]:
    """Return a card's content by keys such as `task` and `columns.target`."""
    values: dict[str, Any] = {}
    for name, value in content.items():
        is_section = isinstance(getattr(card, name), BaseModel)
        values |= {f"{name}.{key}": each for key, each in value.items()} if is_section else {name: value}
    return values


def _add_groups(builder: TableBuilder, tables: dict[str, pd.DataFrame], groups: Any, test: Any) -> list[str]:
    """Make the values of the sensitive attributes columns of the test table, and return their names."""
    if "test" not in tables:
        raise InputError("sensitive: its values need a test set in memory. Otherwise give the names of columns.")
    table, x = tables["test"], test[0] if isinstance(test, tuple) else test
    builder.check_rows("test", len(table), {"X": x, "sensitive": groups})
    if not has_names(groups):
        column = as_column(groups, "sensitive")
        groups = column.to_frame(column.name if isinstance(column.name, str) else "group")
    frame = plain_frame(groups, "sensitive", ())
    columns = {
        name if name in table and table[name].equals(frame[name]) else free_name(name, table): frame[name]
        for name in groups.columns
    }
    tables["test"] = table.assign(**columns)
    return list(columns)


def _add_predictions(context: GuessContext, draft: Draft, builder: TableBuilder, predictions: Any, test: Any) -> None:
    """Make the predictions columns of the test table, unless they name one."""
    if context.model:
        raise InputError("Give `model` or `predictions`, and not both. To reconcile them, name the column in a card.")
    if isinstance(predictions, str):
        if predictions not in context.test:
            raise InputError(f"predictions: there is no column '{predictions}'. {nearest(predictions, context.test)}")
        context.predictions = [predictions]
        return
    if not context.is_whole:
        raise InputError("predictions: the test set is too large to hold. Give a file as `data.test.predictions`.")
    if np.shape(predictions)[1:] in ((), (1,)):
        columns = {free_name("prediction", context.test): as_column(predictions, "predictions").array}
    elif builder.target in context.test:
        outcomes = pd.concat([table[builder.target] for table in context.tables if builder.target in table])
        by_class = class_probabilities(predictions, outcomes)
        columns = {free_name(f"probability of {label}", context.test): each for label, each in by_class.items()}
        named = dict(zip(by_class, columns, strict=True))
        draft.guess("columns.probability", named, "the columns of the predictions, in the order of the classes")
        context.assigned.update(columns)
    else:
        raise Unsettled("columns.target", "Which column holds the classes that these probabilities are of?", "")
    x, y = test if isinstance(test, tuple) else (test, None)
    rows = {"test": x} if y is None else {"y": y}
    builder.check_rows("test", len(context.test), {**rows, "predictions": predictions})
    context.test = builder.tables({"test": context.test.assign(**columns)})["test"]
    context.predictions = list(columns)


def _read_files(
    partial: CardFile, roles: set[str], expected: list[str], allow_urls: bool
) -> tuple[dict[str, pd.DataFrame], bool]:
    """Return what can be read of these sets from the card's files, and whether that is all their rows."""
    data, tables, are_whole = partial.card.data, {}, []

    def read(file: TableFile) -> pd.DataFrame:
        if isinstance(file, DataSet) and file.sites:  # the first site will do to guess from
            are_whole.append(False)
            file = file.site_files[next(iter(file.sites))]
        if is_url(file.path or "") and not allow_urls:
            raise InputError(f"{partial.name} names its data by URL. If you trust it, add allow_urls=True.")
        frame, rows = read_excerpt(
            resolve_location(partial.folder, file.path or ""), expected, file.columns, file.sheet
        )
        are_whole.append(len(frame) == rows)
        return frame

    if roles and data.split and data.split.path and data.split.column in (whole := read(data.split)):
        levels = as_labels(whole[data.split.column]).categories
        marks = {role: set(map(normalise_label, getattr(data.split, role))) for role in roles}
        labels = {role: [each for each in levels if normalise_label(each) in marks[role]] for role in roles}
        tables = {role: SplitColumn(data.split.column, labels).rows(whole, role) for role in roles if labels[role]}
    for role in roles:
        if (declared := getattr(data, role)) and declared.has_file:
            tables[role] = read(declared)
            if role == "test" and not data.train and (split := find_split(tables[role])):
                problem = f"its column '{split.column}' names several sets. Give the file under `data.split`."
                raise InputError(partial.problem(("data", "test"), problem))
        if role in tables and declared and declared.predictions and (key := partial.card.columns.id) in tables[role]:
            stored = read(declared.predictions)
            if key in stored and stored[key].dtype == tables[role][key].dtype:
                tables[role] = tables[role].merge(stored, "left", key, suffixes=(None, " (predictions)"))
    return tables, all(are_whole)


def _serialized(model: Any) -> tuple[str, bytes]:
    """Return a suffix and the model's file: skops if that loads without consent, and otherwise a pickle."""
    import cloudpickle  # unlike pickle, it keeps the functions and classes that a notebook defines
    import skops.io

    with suppress(Exception):  # skops refuses in many ways, and a pickle may still do
        content = skops.io.dumps(model)
        if REVIEWED_TYPES.issuperset(skops.io.get_untrusted_types(data=content)):
            return "skops", content
    try:
        return "pkl", cloudpickle.dumps(model)
    except Exception as error:
        raise InputError(f"The model cannot be saved ({error}). Audit its `predictions`, and keep those.") from error

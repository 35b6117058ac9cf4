"""Reads enough of the user's files to guess from, and writes a first card for them."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditor.errors import InputError, nearest
from auditor.init.column_roles import propose_groups, propose_identifiers
from auditor.init.context import GuessContext, holds_numbers
from auditor.init.design import CROSS_VALIDATE, propose_design
from auditor.init.draft import Draft
from auditor.init.follow_up import propose_follow_up, propose_horizon
from auditor.init.predictions import propose_predictions, refuse_stacked
from auditor.init.ratings import propose_ratings
from auditor.init.sizes import exposure_candidate, propose_count, propose_exposure
from auditor.init.target import guess_target
from auditor.init.task import propose_labels, propose_positive, propose_task
from auditor.init.time_columns import propose_time
from auditor.inputs import columnar
from auditor.inputs.files import read_table, reading
from auditor.inputs.free_text import is_free_text
from auditor.inputs.header import name_key, spelled_as_in
from auditor.inputs.models import Model, load_model
from auditor.inputs.numbers import parse_numbers
from auditor.inputs.strings import is_string
from auditor.inputs.table import plain_frame
from auditor.inputs.values import as_labels
from auditor.study.identifiers import name_matches
from auditor.study.tables import blank_likely_missing
from auditor.tasks.traits import Traits

MAX_CELLS = 20_000_000  # of a Parquet set, which may be larger than memory

ROLE_LABELS = {
    "train": r"train|training|dev|development|in sample",
    "validation": r"val|valid|validate|validation",
    "test": r"test|testing|hold ?out|out of sample",
}


def write_card(
    card: Path,
    *,
    test: Path | None = None,
    sites: Sequence[Path] = (),
    train: Path | None = None,
    model: str | None = None,
    target: str | None = None,
    header: list[str] | None = None,
    sheet: str | None = None,
    trust: bool = False,
) -> str:
    """Write a new card, never overwriting one, and return a plain-text summary of the guesses.

    `sites` are files to test on, one for each site. A model and `train` without any are to be cross-validated.
    """
    if card.exists():
        raise InputError(f"{card} already exists, and is never overwritten. Choose another name, or move it away.")
    loaded = load_model(model, trust=trust, folder=Path.cwd()) if model else None
    draft = Draft()
    source = Path(model.rpartition(":")[0] if model and not Path(model).exists() else model or test or sites[0])
    draft.guess("model.name", source.name.partition(".")[0] or source.resolve().name, "from the file's name")
    draft.suggest("model.version", "1.0", "which version this is")
    draft.set_value("model.path", model and path_from(card, model))
    tables: dict[str, pd.DataFrame] = {}
    sampling_notes = []
    for role, path in {"train": train, "test": sites[0] if sites else test}.items():
        if path is None:
            continue
        expected = [*((loaded and loaded.features) or []), *tables.get("train", [])]
        tables[role], rows = read_excerpt(path, expected or ([target] if target else []), header, sheet)
        if len(tables[role]) < rows:
            sampling_notes.append(f"The guesses rest on {len(tables[role]):,} of the {rows:,} rows of {path.name}.")
        split = find_split(tables[role]) if train is None and not sites else None
        files = {"sites": _by_site(sites, card)} if sites and role == "test" else {"path": _relative(path, card)}
        for key, value in {**files, "sheet": sheet, "columns": header}.items():
            draft.set_value(f"data.{'split' if split else role}.{key}", value)
    if split:
        draft.guess("data.split.column", split.column, "its values name the sets")
        for role, labels in split.labels.items():
            draft.set_value(f"data.split.{role}", labels)
        tables = {role: split.rows(tables["test"], role) for role in split.labels}
    if "train" not in tables:
        draft.suggest("data.train", "train.csv", "enables the checks for leakage and drift")
    if "test" not in tables:
        draft.guess("evaluation.refit", True, CROSS_VALIDATE)
        tables = {"test": tables["train"]}
    propose_card(GuessContext(tables["test"], tables.get("train"), loaded, is_whole=not sampling_notes), draft, target)
    create_file(card, draft.to_yaml().encode())
    return "\n".join([*sampling_notes, _summary(card, draft, trust)])


def _by_site(files: Sequence[Path], card: Path) -> dict[str, str]:
    """Name each site after its file or, where those are named alike, after its folder."""
    for names in ([each.name.partition(".")[0] for each in files], [each.resolve().parent.name for each in files]):
        if len(set(names)) == len(files):
            return {name: _relative(each, card) for name, each in zip(names, files, strict=True)}
    raise InputError("The sites are named after their files, and two have the same name. Give each its own.")


def _relative(path: Path, card: Path) -> str:
    try:
        return Path(os.path.relpath(path.parent.resolve() / path.name, card.parent.resolve())).as_posix()
    except ValueError:  # on another drive
        return path.resolve().as_posix()


def path_from(card: Path, written: str, folder: Path = Path()) -> str:
    """Return a path in `folder` relative to the card. An installed `module:function` is left as it is."""
    module, _, function = written.rpartition(":")
    if not module or (folder / written).exists():
        return _relative(folder / written, card)
    top = (folder / module).with_name(Path(module).name.partition(".")[0])
    is_local = top.is_dir() or top.with_suffix(".py").exists()
    return f"{_relative(folder / module, card)}:{function}" if is_local else written


def create_file(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}). Choose another name or folder.") from None


def _summary(card: Path, draft: Draft, trust: bool) -> str:
    lines = [f"Wrote {card}. Check these guesses:", *(f"  {key}: {guess}" for key, guess in draft.guesses.items())]
    if tasks := [*draft.unsettled.values(), *draft.to_do]:
        lines += ["", "Left for you to settle in the card:", *(f"  {task}" for task in tasks)]
    return "\n".join([*lines, "", f"Then run: auditor run {shlex.quote(str(card))}{' --trust-model' * trust}"])


def propose_card(context: GuessContext, draft: Draft, stated_target: str | None) -> None:
    """Fill in the draft. The order matters: each guess chooses from the columns that earlier ones left."""
    propose_count(context, draft, stated_target)
    status = propose_follow_up(context, draft, stated_target)
    exposure = None if status else exposure_candidate(context, draft, stated_target)
    if context.model:
        _bind_model(context, draft, context.model)
    context.assign_first(filter(None, [exposure]))  # so that it is not taken for the outcome
    target = _propose_target(context, draft, status or stated_target)
    propose_exposure(context, draft, target, exposure)
    traits = propose_task(context, draft, target, propose_time(context, draft))
    if traits.has_positive_class and not traits.has_censoring:
        propose_positive(context, draft, target)
    if traits.has_exchangeable_rows:
        propose_design(context, draft)
    is_named = any(f"columns.{key}" in draft.values() for key in ("probability", "score", "prediction"))
    is_stored = context.model is None and (is_named or propose_predictions(context, draft, traits, target))
    if is_stored and "columns.count" not in draft.values():
        refuse_stacked(context, target)
    if traits.has_censoring:
        propose_horizon(context, draft)
    elif traits.has_classes:
        propose_labels(context, draft, target)
    if traits.has_exchangeable_rows:
        propose_identifiers(context, draft)
    propose_ratings(context, draft, traits)
    if not (context.features or draft.stated("columns.features")):
        _propose_features(context, draft)
    texts = [name for name in context.shared() if is_free_text(context.sample[name])]
    if texts := [name for name in texts if name in (context.features or draft.values().get("columns.features", texts))]:
        draft.suggest("columns.text", texts, "free text, which is recognised unless this says otherwise")
    propose_groups(context, draft)
    draft.suggest("columns.known_after_prediction", ["COLUMN"], "not yet recorded when the prediction is needed")
    if traits.has_positive_class:
        draft.suggest("decision.threshold", 0.5, "a case is positive at this probability or score, or more")
    if traits.has_positive_class and "columns.sensitive" in draft.guesses and not draft.stated("decision.favourable"):
        draft.suggest("decision.favourable", "negative", "or positive: the decision that a person wants")
        draft.to_do.append(
            "Does a person want a positive decision, such as a job offer, or a negative one, such as no flag for "
            "default? Say so as `favourable` under `decision`, so that groups are compared the right way round."
        )
    requirement = _example_requirement(traits)
    draft.suggest("requirements", [requirement], "acceptance criteria; choose them before you see the results")


def _example_requirement(traits: Traits) -> dict[str, str | float]:
    if traits.has_classes:
        return {"metric": "roc_auc" if traits.has_positive_class else "recall", "min": 0.7}
    if traits.has_rates:
        return {"metric": "observed_expected", "min": 0.9, "max": 1.1}
    if traits.predicts_amounts:
        return {"metric": "mase", "max": 1} if traits.has_series else {"metric": "r2", "min": 0.5}
    return {"metric": "map", "min": 0.3}


def _propose_target(context: GuessContext, draft: Draft, stated: str | None) -> str:
    if stated is None:
        target, reason = guess_target(context)
        draft.guess("columns.target", target, reason)
    else:
        names = [name for table in context.tables for name in table]
        target = stated if stated in names else next((name for name in names if name_key(name) == name_key(stated)), "")
        if not target:
            raise InputError(f"There is no column '{stated}' for the target. {nearest(stated, names)}")
        if not context.column(target).count():
            raise InputError(f"The target column '{target}' is empty. Give a training table that has outcomes.")
        if "columns.target" not in draft.guesses:
            draft.set_value("columns.target", target)
    context.assign_first([target])
    return target


def _bind_model(context: GuessContext, draft: Draft, model: Model) -> None:
    """Make the model ready to predict, if its features are known."""
    if not model.features and context.inputs and model.width in (None, len(context.inputs)):
        draft.guess("columns.features", context.inputs, "the columns of X, in their order")
    features = spelled_as_in(context.test.columns, model.features or draft.values().get("columns.features", []))
    if not features:
        return
    train = context.train if context.train is not None and set(features) <= set(context.train) else None
    model.bind(features, context.test if train is None else train, training=train is not None)


def _propose_features(context: GuessContext, draft: Draft) -> None:
    model, rest = context.model, context.shared()
    if model is None and (inputs := [name for name in rest if name in context.inputs]):
        draft.guess("columns.features", inputs, "the columns of X")
    elif model is None:
        draft.suggest("columns.features", rest or ["COLUMN"], "the model's inputs; enables the checks that need them")
    elif rest and model.width in (None, len(rest)):
        draft.guess("columns.features", rest, "the model does not name its inputs; keep them in its order")
    elif model.width == 1 and len(texts := [name for name in rest if is_free_text(context.sample[name])]) == 1:
        draft.guess("columns.features", texts, "the model takes one input, and this is the only free text")
    else:
        draft.suggest("columns.features", rest, "the model's inputs, in its order")
        draft.ask(
            "columns.features",
            f"The model does not name its {model.width} inputs, and {len(rest)} columns are left for them.",
            "List them, in the model's order, as `features` under `columns`.",
        )


class Excerpt(NamedTuple):
    frame: pd.DataFrame
    rows: int  # of the whole table


def read_excerpt(path: Path, expected: list[str], header: list[str] | None, sheet: str | None) -> Excerpt:
    if excerpt := _sample_row_groups(path, expected):
        return excerpt
    frame = blank_likely_missing(read_table(path, expected=expected, header=header, sheet=sheet))
    if header is None and not set(expected) & set(frame) and _lacks_header(frame):
        raise InputError(
            f"{path.name} seems to have no header: its first row looks like data. Name its columns with --columns."
        )
    return Excerpt(frame, len(frame))


def _sample_row_groups(path: Path, expected: list[str]) -> Excerpt | None:
    """Return evenly spaced row groups, since rows are often sorted, or None if the table can be read whole."""
    with reading(path) as reader:
        groups = [group for group in columnar.row_groups(path) if group.rows] if reader is columnar else []
        rows = sum(group.rows for group in groups)
        if not rows or (share := MAX_CELLS / (rows * len(columnar.names(path)))) >= 1:
            return None
        chosen = np.unique(np.linspace(0, len(groups) - 1, max(2, int(share * len(groups))), dtype=int))
        table = columnar.read_fragments(path, [groups[index] for index in chosen], columnar.numeric_keys(path))
    return Excerpt(plain_frame(table, path.name, expected), rows)


def _lacks_header(frame: pd.DataFrame) -> bool:
    """Return whether most names are numbers, other than 0, 1, 2 and so on, or recur as values of their own column."""
    is_number = ~parse_numbers(frame.columns.to_series())[1]
    like_data = [
        (number and name != str(position)) or (is_string(frame[name].dtype) and (frame[name].str.strip() == name).any())
        for position, (name, number) in enumerate(zip(frame, is_number, strict=True))
    ]
    return sum(like_data) > len(like_data) / 2


@dataclass(frozen=True)
class SplitColumn:
    """A column that says which set each row of a single table belongs to."""

    column: str
    labels: dict[str, list[str]]  # the column's labels for each role

    def rows(self, table: pd.DataFrame, role: str) -> pd.DataFrame:
        return table[as_labels(table[self.column]).isin(self.labels[role])].drop(columns=self.column)


def find_split(table: pd.DataFrame) -> SplitColumn | None:
    """Return the column that splits a table into sets, if any. Without a test set, the validation set serves as one.

    Auditing such a table whole would score the model on its own training rows.
    """
    for name, values in table.items():
        if holds_numbers(values) or not 1 < values.nunique() <= len(ROLE_LABELS):
            continue
        levels = list(as_labels(values).categories)
        matching = {role: [each for each in levels if name_matches(each, ROLE_LABELS[role])] for role in ROLE_LABELS}
        labels = {role: found for role, found in matching.items() if found}
        if len(labels) > 1 and sum(map(len, labels.values())) == len(levels):
            if "test" not in labels:
                labels["test"] = labels.pop("validation")
            return SplitColumn(str(name), labels)
    return None

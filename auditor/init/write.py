"""Writes a first card for the files that the user has."""

import os
import shlex
from pathlib import Path

import pandas as pd

from auditor.errors import InputError
from auditor.init.draft import Draft
from auditor.init.evidence import Evidence
from auditor.init.guesses import propose_card
from auditor.init.split import find_split
from auditor.init.tables import read_excerpt
from auditor.inputs.models import load_model


def write_card(
    card: Path,
    *,
    test: Path,
    train: Path | None = None,
    model: str | None = None,
    target: str | None = None,
    header: list[str] | None = None,
    sheet: str | None = None,
    trust: bool = False,
) -> str:
    """Writes a card that does not yet exist. Returns a summary, as plain text."""
    if card.exists():
        raise InputError(f"{card} already exists, and is never overwritten. Choose another name, or move it away.")
    loaded = load_model(model, trust=trust, folder=Path.cwd()) if model else None
    draft = Draft()
    source = Path(model.rpartition(":")[0] if model and not Path(model).exists() else model or test)
    draft.guess("model.name", source.name.partition(".")[0] or source.resolve().name, "from the file's name")
    draft.offer("model.version", "1.0", "which version this is")
    draft.state("model.path", model and _model_path(model, card))
    tables: dict[str, pd.DataFrame] = {}
    in_part = []
    for role, path in {"train": train, "test": test}.items():
        if path is None:
            continue
        expected = [*((loaded and loaded.features) or []), *tables.get("train", [])]
        tables[role], rows = read_excerpt(path, expected or ([target] if target else []), header, sheet)
        if len(tables[role]) < rows:
            in_part.append(f"The guesses rest on {len(tables[role]):,} of the {rows:,} rows of {path.name}.")
        split = find_split(tables[role]) if train is None else None
        for key, value in {"path": _relative(path, card), "sheet": sheet, "columns": header}.items():
            draft.state(f"data.{'split' if split else role}.{key}", value)
    if split:
        draft.guess("data.split.column", split.column, "its values name the sets")
        for role, marks in split.marks.items():
            draft.state(f"data.split.{role}", marks)
        tables = {role: split.rows(tables["test"], role) for role in split.marks}
    if "train" not in tables:
        draft.offer("data.train", "train.csv", "enables the checks for leakage and drift")
    propose_card(Evidence(tables["test"], tables.get("train"), loaded, is_whole=not in_part), draft, target)
    _create(card, draft.text())
    return "\n".join([*in_part, _summary(card, draft, trust)])


def _relative(path: Path, card: Path) -> str:
    try:
        return Path(os.path.relpath(path.parent.resolve() / path.name, card.parent.resolve())).as_posix()
    except ValueError:  # on another drive
        return path.resolve().as_posix()


def _model_path(model: str, card: Path) -> str:
    """A file, or `module:function`, whose module may be in the working folder or installed."""
    if Path(model).exists():
        return _relative(Path(model), card)
    module, _, function = model.rpartition(":")
    top = Path(module).with_name(Path(module).name.partition(".")[0])
    return f"{_relative(Path(module), card)}:{function}" if top.is_dir() or top.with_suffix(".py").exists() else model


def _create(card: Path, text: str) -> None:
    try:
        card.parent.mkdir(parents=True, exist_ok=True)
        with card.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"{card}: cannot be written ({error.strerror}). Choose another name or folder.") from None


def _summary(card: Path, draft: Draft, trust: bool) -> str:
    lines = [f"Wrote {card}. Check these guesses:", *(f"  {key}: {guess}" for key, guess in draft.guesses.items())]
    if draft.to_do:
        lines += ["", "Left for you to settle in the card:", *(f"  {task}" for task in draft.to_do)]
    return "\n".join([*lines, "", f"Then run: auditor run {shlex.quote(str(card))}{' --trust-model' * trust}"])

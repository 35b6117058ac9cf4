"""Reads what the user has, gathers the guesses, and writes the card."""

import os
import shlex
from pathlib import Path

import pandas as pd

from auditor.errors import InputError, nearest
from auditor.inputs.files import read_table
from auditor.inputs.header import folded
from auditor.inputs.models import Model, load_model
from auditor.inputs.numbers import plain_numbers
from auditor.starter.clock import propose_time
from auditor.starter.draft import Draft
from auditor.starter.evidence import Evidence
from auditor.starter.outcome import propose_labels, propose_positive, propose_task
from auditor.starter.predictions import propose_predictions
from auditor.starter.target import guess_target
from auditor.starter.units import propose_groups, propose_identifiers

REQUIREMENTS = {
    "binary": {"metric": "roc_auc", "min": 0.7},
    "multiclass": {"metric": "recall", "min": 0.7},
    "regression": {"metric": "r2", "min": 0.5},
    "forecast": {"metric": "mase", "max": 1},
    "ranking": {"metric": "map", "min": 0.3},
}


def write_starter(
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
    for role, path in {"train": train, "test": test}.items():
        if path:
            expected = [*((loaded and loaded.features) or []), *tables.get("train", [])]
            tables[role] = _read(path, expected or ([target] if target else []), header, sheet)
            for key, value in {"path": _relative(path, card), "sheet": sheet, "columns": header}.items():
                draft.state(f"data.{role}.{key}", value)
    if train is None:
        draft.offer("data.train", "train.csv", "enables the checks for leakage and drift")
    _propose(Evidence(tables["test"], tables.get("train"), loaded), draft, target)
    _create(card, draft.text())
    return _summary(card, draft, trust)


def _propose(evidence: Evidence, draft: Draft, stated_target: str | None) -> None:
    if evidence.model and evidence.features:
        _bind(evidence, evidence.model)
    target = _target(evidence, draft, stated_target)
    task = propose_task(evidence, draft, target, propose_time(evidence, draft))
    positive = propose_positive(evidence, draft, target) if task == "binary" else None
    if evidence.model is None:
        propose_predictions(evidence, draft, task, target, positive)
    if task in ("binary", "multiclass"):
        propose_labels(evidence, draft, target)
    if task not in ("forecast", "ranking"):
        propose_identifiers(evidence, draft)
    if not evidence.features:
        _propose_features(evidence, draft)
    propose_groups(evidence, draft)
    draft.offer("columns.known_after_prediction", ["COLUMN"], "not yet recorded when the prediction is needed")
    if task == "binary":
        draft.offer("decision.threshold", 0.5, "a case is positive at this probability or score, or more")
    draft.offer("requirements", [REQUIREMENTS[task]], "acceptance criteria; choose them before you see the results")


def _target(evidence: Evidence, draft: Draft, stated: str | None) -> str:
    if stated is None:
        target, reason = guess_target(evidence)
        draft.guess("columns.target", target, reason)
    else:
        names = [name for table in evidence.tables for name in table]
        target = next((name for name in sorted(names, key=stated.__ne__) if folded(name) == folded(stated)), "")
        if not target:
            raise InputError(f"--target: there is no column '{stated}'. {nearest(stated, names)}")
        if evidence.labels(target).empty:
            raise InputError(f"--target: the column '{target}' is empty. Give a training table that has outcomes.")
        draft.state("columns.target", target)
    evidence.take([target])
    return target


def _bind(evidence: Evidence, model: Model) -> None:
    train = evidence.train if evidence.train is not None and set(evidence.features) <= set(evidence.train) else None
    model.bind([], evidence.test if train is None else train, training=train is not None)


def _propose_features(evidence: Evidence, draft: Draft) -> None:
    model, rest = evidence.model, evidence.shared()
    if model is None:
        draft.offer("columns.features", rest or ["COLUMN"], "the model's inputs; enables the checks that need them")
    elif rest and model.width in (None, len(rest)):
        draft.guess("columns.features", rest, "the model does not name its inputs; keep them in its order")
    else:
        draft.offer("columns.features", rest, "the model's inputs, in its order")
        draft.to_do.append(
            f"The model does not name its {model.width} inputs, and {len(rest)} columns are left for them. "
            "List them, in the model's order, as `features` under `columns`."
        )


def _read(path: Path, expected: list[str], header: list[str] | None, sheet: str | None) -> pd.DataFrame:
    frame = read_table(path, expected=expected, header=header, sheet=sheet).frame
    if header is None and not set(expected) & set(frame) and _lacks_header(frame):
        raise InputError(
            f"{path.name} seems to have no header: its first row looks like data. Name its columns with --columns."
        )
    return frame


def _lacks_header(frame: pd.DataFrame) -> bool:
    """Whether most names are numbers, other than 0, 1, 2 and so on, or recur as values of their own column."""
    is_number = ~plain_numbers(frame.columns.to_series())[1]
    like_data = [
        (number and name != str(position)) or (frame[name].dtype == "str" and (frame[name].str.strip() == name).any())
        for position, (name, number) in enumerate(zip(frame, is_number, strict=True))
    ]
    return sum(like_data) > len(like_data) / 2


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

"""Builds a study from a checked card, and refuses inputs that do not fit together."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from auditor.card.read import CardFile
from auditor.errors import InputError, nearest
from auditor.inputs.header import folded
from auditor.inputs.models import Model, load_model
from auditor.inputs.partitions import Partitions
from auditor.inputs.table import Table
from auditor.inputs.values import gist, label_of, quoted
from auditor.stats.metric import Metric
from auditor.study.dataset import Dataset
from auditor.study.partitioned import Partitioned
from auditor.study.parts import InMemory
from auditor.study.predictor import Predictor, unpredicted
from auditor.study.preflight import Mistakes, named_columns
from auditor.study.preparation import Preparation
from auditor.study.rows import Rows
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study
from auditor.study.tables import REPEATED_IDS, TableReader, distinct_keys
from auditor.tasks import TASKS
from auditor.tasks.columns import refuse
from auditor.wording import counted
from auditor.workers.base import Workers


def load_study(
    card_file: CardFile,
    workers: Workers,
    *,
    model_object: Any = None,
    tables: Mapping[str, Any] = {},
    trust: bool = False,
    metrics: Sequence[Metric] = (),
) -> Study:
    card = card_file.card
    source = card.model.path if model_object is None else model_object
    model = None if source is None else load_model(source, trust=trust, folder=card_file.folder)
    rival_models = {b.name: load_model(b.path, trust=trust, folder=card_file.folder) for b in card.baselines if b.path}
    models = [*filter(None, [model]), *rival_models.values()]

    expected = [*named_columns(card_file), *(name for each in models for name in each.features or [])]
    text = {name for each in models for name in each.text_features}
    text |= {*card.columns.identifiers} - {name for each in models for name in each.features or []}
    tabled = TableReader(card_file, expected, text, workers).sets(tables)
    read = {role: each.sample for role, each in tabled.items()}
    features = _features(card_file, model, read["test"])
    history = ("train", "validation") if card.task == "forecast" else ()  # of the outcome alone
    _require({role: table for role, table in read.items() if role not in history}, features)
    for each in models:
        own = features if each is model else _spelled_as_in(read["test"], each.features) or features
        _require({"test": read["test"]}, own)
        reference = _reference(read, own)
        each.bind(own, reference.frame, training=reference is read.get("train") and not reference.is_part)

    task = TASKS[card.task](card_file, tabled, model)
    task.metrics += tuple(metrics)
    tabled = dict(task.arrange(tabled))
    predictor = Predictor(task, card.columns, model, task.threshold)
    sets = {role: _dataset(role, tabled.pop(role), sample, predictor) for role, sample in read.items()}
    rivals = {b.name: Predictor(task, b, rival_models.get(b.name), b.threshold) for b in card.baselines}
    study = Study(card_file, task, predictor, features, sets, rivals, workers)
    _check_predictions(study)
    _check_times(study)
    if problems := [*_unmeasured_requirements(study), *_unknown_groups(study)]:
        raise InputError(*(card_file.problem(key, message) for key, message in problems))
    return study


def _dataset(role: str, table: Partitions, sample: Table, predictor: Predictor) -> Dataset:
    preparation, column = Preparation.of(predictor, sample), predictor.task.columns.id
    if table.workers is None:
        if column in sample.frame:
            distinct_keys(table.sample, column)
        return Dataset(role, InMemory(table.sample, preparation))
    dataset = Dataset(role, Partitioned(table, sample, preparation, table.workers))
    every = dataset.as_read if column in sample.frame else None
    if every and (repeats := len(every) - every.count_distinct(lambda rows: rows.key)):
        raise InputError(f"{sample.name}, column '{column}': {counted(repeats, 'row')} repeat an id. {REPEATED_IDS}")
    return dataset


def _spelled_as_in(table: Table, names: list[str] | None) -> list[str]:
    """LightGBM and ONNX store a name's spaces as underscores."""
    spellings = {folded(name): name for name in table.frame}
    return [name if name in table.frame else spellings.get(folded(name), name) for name in names or []]


def _features(card_file: CardFile, model: Model | None, test: Table) -> list[str]:
    columns, key = card_file.card.columns, ("columns", "features")
    carried = _spelled_as_in(test, model.features if model else None)
    listed = set(map(folded, columns.features or []))
    if listed and (absent := [name for name in carried if folded(name) not in listed]):
        raise InputError(card_file.problem(key, f"the model also needs {quoted(absent)}. Leave this key out."))
    features = list(carried or dict.fromkeys(columns.features or []))
    if model and not features:
        raise InputError(card_file.problem(key, "the model does not name its inputs. List them here, in its order."))
    return features


def _reference(tables: Mapping[str, Table], features: list[str]) -> Table:
    train = tables.get("train")
    return train if train and set(features) <= set(train.frame) else tables["test"]


def _require(tables: Mapping[str, Table], features: list[str]) -> None:
    problems = [
        f"{table.name}: the model's feature '{name}' is missing. {nearest(name, table.frame.columns)}"
        for table in tables.values()
        for name in features
        if name not in table.frame
    ]
    if problems:
        raise InputError(*problems[:20])


def _check_predictions(study: Study) -> None:
    """Score the test and validation sets now, so that a model that cannot is refused before any analysis runs."""
    if not study.test.has_predictions:
        stored = ", ".join(f"'{name}'" for name in study.card.columns.stored)
        raise InputError(f"{study.test.name}: the predictions in {stored} are all blank. Fill them in.")
    stored_rivals = {name: rival for name, rival in study.rivals.items() if rival.model is None}

    def score(rows: Rows) -> int:
        for name, rival in stored_rivals.items():
            blank = unpredicted(rival(rows.facts, rows.table)) & (not study.task.may_lack_predictions)
            problem = f"the baseline '{name}' is blank. Fill it in, since it is compared on the same cases."
            refuse(rows.table, rival.stored.stored[0], blank, problem)
        if study.model and study.predictor.has_columns_in(rows.table):
            study.predictor.from_columns(rows.facts, rows.table)
        return len(rows.cases)

    study.test.fold(score)
    if (validation := study.sets.get("validation")) and validation.has_predictions:
        validation.fold(lambda rows: len(rows.cases))


def _check_times(study: Study) -> None:
    """Dates in one set cannot be put in order with the numbers of periods in another."""
    times = {
        dataset.name: dataset.sample(SEARCH_ROWS).time for dataset in study.sets.values() if study.card.columns.time
    }
    holding = {each.dtype.kind: name for name, each in times.items() if each is not None and not np.isnan(each).all()}
    if len(holding) > 1:
        problem = f"{holding['M']} holds dates here, but {holding['f']} holds numbers. Write both as 2024-01-31."
        raise InputError(study.card_file.problem(("columns", "time"), problem))


def _unknown_groups(study: Study) -> Mistakes:
    fairness = study.card.fairness
    for column, named in fairness.reference.items():
        labels = [group[column] for group in study.grouping(column).groups]
        if gist(label_of(named)) not in map(gist, labels):
            yield ("fairness", "reference", column), f"'{named}' is no group of '{column}'. {nearest(named, labels)}"
    for column in fairness.bands:
        if study.test.example.frame[column].dtype.kind not in "iuf":
            yield ("fairness", "bands", column), f"'{column}' does not hold numbers, so it has no bands. Leave it out."


def _unmeasured_requirements(study: Study) -> Mistakes:
    for index, required in enumerate(study.card.requirements):
        if required.at is not None and study.task.metric(required.metric, required.at) is None:
            measured = [f"{m.at:g}" for m in study.task.metrics if m.name == required.metric and m.at is not None]
            remedy = f"It is measured at {', '.join(measured)}." if measured else "Leave `at` out."
            yield ("requirements", index, "at"), f"{required.metric} is not measured at {required.at:g}. {remedy}"
        if required.by and required.by not in study.test.columns:
            problem = f"there is no column '{required.by}'. {nearest(required.by, study.test.columns)}"
            yield ("requirements", index, "by"), problem

"""Builds a study from a checked card."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from auditor.card.read import CardFile
from auditor.errors import InputError
from auditor.inputs.models import Model, load_model
from auditor.inputs.partitions import Partitions
from auditor.inputs.table import Table
from auditor.stats.metric import Metric
from auditor.study.binding import bind_models
from auditor.study.consistency import check_study
from auditor.study.dataset import Dataset
from auditor.study.exclusions import Exclusion
from auditor.study.missing_values import MissingValues
from auditor.study.partitioned import Partitioned
from auditor.study.parts import InMemory
from auditor.study.predictor import Predictor
from auditor.study.preflight import named_columns
from auditor.study.preparation import Preparation
from auditor.study.study import Study
from auditor.study.tables import REPEATED_IDS, TableReader, distinct_keys
from auditor.tasks.catalogue import TASKS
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
    read = _reader(card_file, model, rival_models.values(), workers).sets(tables)
    features = bind_models(card_file, read, model, rival_models.values())
    samples = {role: each.sample for role, each in read.items()}

    task = TASKS[card.task](card_file, read, model)
    task.metrics += tuple(metrics)
    read = dict(task.arrange(read))  # what the workers hold is let go with the last reference to it
    predictor = Predictor.of_model(task, model)
    rivals = {
        each.name: Predictor.of_baseline(task, place, rival_models.get(each.name), read)
        for place, each in enumerate(card.baselines)
    }
    test = _dataset("test", read.pop("test"), samples["test"], predictor, True)
    # The other sets are scored only when needed, unless the model is seen to leave cases unanswered.
    eager = samples if Exclusion.NO_PREDICTION in test.excluded else ["validation"]
    sets = {
        role: test if role == "test" else _dataset(role, read.pop(role), sample, predictor, role in eager)
        for role, sample in samples.items()
    }
    pa.default_memory_pool().release_unused()  # reading leaves Arrow with much that it will not need again

    study = Study(card_file, task, predictor, features, sets, rivals, workers)
    check_study(study)
    return study


def _reader(card_file: CardFile, model: Model | None, rivals: Iterable[Model], workers: Workers) -> TableReader:
    models = [*filter(None, [model]), *rivals]
    features = [name for each in models for name in each.features or []]
    text = {name for each in models for name in each.text_features}
    text |= set(card_file.card.columns.identifiers) - set(features)
    missing = MissingValues.of(card_file.card, model)
    return TableReader(card_file, [*named_columns(card_file), *features], text, missing, workers)


def _dataset(role: str, table: Partitions, sample: Table, predictor: Predictor, scores_on_load: bool) -> Dataset:
    preparation = Preparation.of(predictor, sample, scores_on_load or table.workers is not None)
    named = predictor.task.columns
    column = named.id if named.id in sample.frame else None
    if table.workers is None:
        if column:
            distinct_keys(table.sample, column)
        return Dataset(role, InMemory(table.sample, preparation))
    dataset = Dataset(role, Partitioned(table, sample, preparation, table.workers))
    if column and (repeats := len(dataset.as_read) - dataset.as_read.count_distinct(lambda rows: rows.key)):
        raise InputError(f"{sample.name}, column '{column}': {counted(repeats, 'row')} repeat an id. {REPEATED_IDS}")
    return dataset

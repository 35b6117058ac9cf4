"""Builds a study from a card: reads the tables, binds the models, and checks that everything fits together."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from auditor.card.data import Columns
from auditor.card.read import CardFile
from auditor.errors import InputError, nearest
from auditor.inputs.header import name_key, spelled_as_in
from auditor.inputs.models import Model, load_model
from auditor.inputs.models.saved_versions import advising_on_versions
from auditor.inputs.partitions import Partitions
from auditor.inputs.table import SourceTable
from auditor.inputs.values import label_key, label_of, quoted
from auditor.record.rows import MODEL
from auditor.stats.metric import Metric
from auditor.study.dataset import SEARCH_ROWS, Dataset, InMemoryStore, PartitionedStore
from auditor.study.folds import Folds, folds_in_column
from auditor.study.levels import levels_of
from auditor.study.predictor import Predictor, unpredicted
from auditor.study.preflight import Mistakes, named_columns, out_of_fold_source
from auditor.study.preparation import ExclusionReason, Preparation
from auditor.study.repeats import refuse_undeclared_repeats, typical_repeat
from auditor.study.rows import NO_FOLD, Rows
from auditor.study.study import Study
from auditor.study.tables import REPEATED_IDS, MissingValues, TableReader, distinct_keys
from auditor.study.texts import text_columns
from auditor.tasks.base import Sets, Task
from auditor.tasks.binary import Binary
from auditor.tasks.columns import finite_numbers, probabilities, refuse
from auditor.tasks.forecast import Forecast
from auditor.tasks.multiclass import Multiclass
from auditor.tasks.ranking import Ranking
from auditor.tasks.rates import regression_task
from auditor.tasks.survival import Survival
from auditor.wording import counted
from auditor.workers.base import Workers

MAX_PROBLEMS = 20  # in one error message
TASKS: dict[str, Callable[[CardFile, Sets, Model | None], Task]] = {
    **{task.name: task for task in (Binary, Multiclass, Forecast, Ranking, Survival)},
    "regression": regression_task,
}


def load_study(
    card_file: CardFile,
    workers: Workers,
    *,
    model_object: Any = None,
    tables: Mapping[str, Any] = {},
    trust: bool = False,
    metrics: Sequence[Metric] = (),
    cross_fit: Callable[[Study], Folds] | None = None,
) -> Study:
    """Return the study. `cross_fit` fits a copy of the model for each fold, where the card asks for that."""
    card = card_file.card
    out_of_fold = out_of_fold_source(card, tables, model_object is not None)
    source = card.model.path if model_object is None else model_object
    is_unused = source is None or out_of_fold == "stored"  # the model itself has learnt the rows of every fold
    model = None if is_unused else load_model(source, trust=trust, folder=card_file.folder)
    baseline_models = {
        b.name: load_model(b.path, trust=trust, folder=card_file.folder) for b in card.baselines if b.path
    }
    with advising_on_versions([each.file for each in (model, *baseline_models.values()) if each]):
        reader = _reader(card_file, model, baseline_models.values(), workers)
        if out_of_fold is None:
            return _study_of(card_file, workers, model, baseline_models, metrics, reader.sets(tables))
        study_of = partial(_study_of, card_file, workers, model, baseline_models, metrics)
        return _cross_validated(card.columns, reader.sets(tables), study_of, cross_fit if model else None)


def _cross_validated(
    named: Columns,
    read: dict[str, Partitions],
    study_of: Callable[..., Study],
    cross_fit: Callable[[Study], Folds] | None,
) -> Study:
    """Return a study of out-of-fold predictions. It has no training set: each fold's is the other folds."""
    read.pop("train", None)
    repeats = None
    if named.repeat:
        read["test"], repeats = typical_repeat(read["test"], named.repeat, lambda rows: study_of({"test": rows}))
    elif named.fold and not named.id:  # an id that repeats is refused anyway
        refuse_undeclared_repeats(read["test"], named)
    folds = replace(folds_in_column(read["test"], named.fold), repeats=repeats) if named.fold else None
    if cross_fit is None:
        return study_of(read, folds)
    return study_of(read, cross_fit(study_of({"test": read["test"]}, folds, is_training_set=True)))


def _study_of(
    card_file: CardFile,
    workers: Workers,
    model: Model | None,
    baseline_models: Mapping[str, Model],
    metrics: Sequence[Metric],
    read: dict[str, Partitions],
    folds: Folds | None = None,
    is_training_set: bool = False,
) -> Study:
    """Assemble a study. Where the test set `is_training_set`, it is only to be fitted on, and is not scored."""
    card, copies = card_file.card, folds.copies if folds else {}
    learnt = {"train": read["test"]} if is_training_set or copies else {}
    features = bind_models(card_file, read | learnt, model, baseline_models.values())
    samples = {role: each.sample for role, each in read.items()}
    if not any(sample.is_part for sample in samples.values()):  # partitions are scored side by side already
        for scorer in filter(None, [model, *baseline_models.values()]):
            scorer.threads = workers.jobs
    texts = text_columns(card, model, features, samples["test"].frame)
    if model and set(texts) & set(features):
        model.note_free_text()

    task = TASKS[card.task](card_file, read, model)
    task.metrics += tuple(metrics)
    read = dict(task.arrange(read))  # what the workers hold is let go with the last reference to it
    predictor = replace(Predictor.of_model(task, model), copies=copies.get(MODEL, ()))
    rivals = {
        each.name: replace(
            Predictor.of_baseline(task, place, baseline_models.get(each.name), read), copies=copies.get(each.name, ())
        )
        for place, each in enumerate(card.baselines)
    }
    dataset = partial(_dataset, texts=texts)
    test = dataset("test", read.pop("test"), samples["test"], predictor, not is_training_set, folds)
    # The other sets are scored only when needed, unless the model is seen to leave cases unanswered.
    eager = samples if ExclusionReason.NO_PREDICTION in test.excluded else ["validation"]
    sets = {
        role: test if role == "test" else dataset(role, read.pop(role), sample, predictor, role in eager, folds)
        for role, sample in samples.items()
    }
    pa.default_memory_pool().release_unused()  # reading leaves Arrow with much that it will not need again

    study = Study(card_file, task, predictor, features, sets, rivals, workers, folds)
    if not is_training_set:
        _check_study(study)
    _check_rating_columns(study)
    return study


def _check_rating_columns(study: Study) -> None:
    """Refuse an amount or a master-scale value that cannot be read, while its place can still be named."""
    named = study.card.calibration
    read_scale = probabilities if study.traits.has_positive_class else finite_numbers
    for column, read in ((named.amount, finite_numbers), (named.master_scale, read_scale)):
        for dataset in (study.test, study.sets.get("monitoring")):
            if named.grade and dataset and isinstance(column, str) and column in dataset.columns:
                dataset.fold(lambda rows, read=read, column=column: len(read(rows.table, column)))  # type: ignore[misc]


def _reader(card_file: CardFile, model: Model | None, rivals: Iterable[Model], workers: Workers) -> TableReader:
    models = [*filter(None, [model]), *rivals]
    features = [name for each in models for name in each.features or []]
    text = {name for each in models for name in each.text_features}
    text |= set(card_file.card.columns.identifiers) - set(features)
    missing = MissingValues.of(card_file.card, model)
    return TableReader(card_file, [*named_columns(card_file), *features], text, missing, workers)


def _dataset(
    role: str,
    table: Partitions,
    sample: SourceTable,
    predictor: Predictor,
    scores_on_load: bool,
    folds: Folds | None,
    texts: tuple[str, ...],
) -> Dataset:
    preparation = replace(Preparation.of(predictor, sample, scores_on_load or table.workers is not None), texts=texts)
    if folds:
        fold_of = folds.of if role == "test" else lambda rows: np.full(len(rows), NO_FOLD)
        preparation = replace(preparation, fold_of=fold_of, needs_fold=role == "test")
    named = predictor.task.columns
    column = named.id if named.id in sample.frame else None
    if table.workers is None:
        if column:
            distinct_keys(table.sample, column)
        return Dataset(role, InMemoryStore(table.sample, preparation))
    dataset = Dataset(role, PartitionedStore(table, sample, preparation, table.workers))
    if column and (repeats := len(dataset.as_read) - dataset.as_read.count_distinct(lambda rows: rows.key)):
        raise InputError(f"{sample.name}, column '{column}': {counted(repeats, 'row')} repeat an id. {REPEATED_IDS}")
    return dataset


def _check_study(study: Study) -> None:
    """Raise InputError if the card, the tables and the predictions do not fit together."""
    _check_predictions(study)
    _check_times(study)
    if problems := [*_unmeasured_requirements(study), *_unknown_groups(study), *_numbers_as_text(study)]:
        raise InputError(*(study.card_file.problem(key, message) for key, message in problems))


def _check_predictions(study: Study) -> None:
    """Score the test and validation sets now, so that a failing model is reported before any analysis."""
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
    """Refuse dates in one set and period numbers in another, which cannot be ordered together."""
    times = {
        dataset.name: dataset.sample(SEARCH_ROWS).time for dataset in study.sets.values() if study.card.columns.time
    }
    set_by_kind = {
        each.dtype.kind: name for name, each in times.items() if each is not None and not np.isnan(each).all()
    }
    if len(set_by_kind) > 1:
        problem = (
            f"{set_by_kind['M']} holds dates here, but {set_by_kind['f']} holds numbers. Write both as 2024-01-31."
        )
        raise InputError(study.card_file.problem(("columns", "time"), problem))


def _unknown_groups(study: Study) -> Mistakes:
    fairness = study.card.fairness
    for column, named in fairness.reference.items():
        labels = [group[column] for group in study.grouping(column).groups]
        if label_key(label_of(named)) not in {*map(label_key, labels), *levels_of(study.test, column).unnamed}:
            yield ("fairness", "reference", column), f"'{named}' is no group of '{column}'. {nearest(named, labels)}"
    for column in fairness.bands:
        if study.test.example.frame[column].dtype.kind not in "iuf" and column not in study.test.texts:
            yield ("fairness", "bands", column), f"'{column}' does not hold numbers, so it has no bands. Leave it out."


def _numbers_as_text(study: Study) -> Mistakes:
    for index, name in enumerate(study.card.columns.text or []):
        if (values := study.test.example.frame[name]).dtype.kind != "O" and values.count():
            yield ("columns", "text", index), f"'{name}' does not hold text. Leave it out here."


def _unmeasured_requirements(study: Study) -> Mistakes:
    for index, required in enumerate(study.card.requirements):
        if required.at is not None and study.task.metric(required.metric, required.at) is None:
            measured = [f"{m.at:g}" for m in study.task.metrics if m.name == required.metric and m.at is not None]
            remedy = f"It is measured at {', '.join(measured)}." if measured else "Leave `at` out."
            yield ("requirements", index, "at"), f"{required.metric} is not measured at {required.at:g}. {remedy}"
        if required.by and required.by not in study.test.columns:
            problem = f"there is no column '{required.by}'. {nearest(required.by, study.test.columns)}"
            yield ("requirements", index, "by"), problem


def bind_models(card_file: CardFile, sets: Sets, model: Model | None, rivals: Iterable[Model]) -> list[str]:
    """Fix each model's feature order and types, and return the audited model's features.

    A baseline model that does not name its features gets the same ones.
    """
    test = sets["test"].sample
    features = _feature_names(card_file, model, test)
    history = ("train", "validation") if card_file.card.traits.has_series else ()  # these need only the outcome
    _require_features([each.sample for role, each in sets.items() if role not in history], features)
    if not card_file.card.columns.exposure and any(each and each.log_offset for each in (model, *rivals)):
        problem = "the model was fitted with an offset or exposure. Name the column of exposures here, not their logs."
        raise InputError(card_file.problem(("columns", "exposure"), problem))
    if model:
        _bind(model, features, sets)
    for rival in rivals:
        own = spelled_as_in(test.frame.columns, rival.features or []) or features
        _require_features([test], own)
        _bind(rival, own, sets)
    return features


def _bind(model: Model, features: list[str], sets: Sets) -> None:
    train = sets.get("train")
    if train is None or not set(features) <= set(train.sample.frame):
        model.bind(features, sets["test"].sample.frame)
        return
    # Some models encode categories by position among all training levels, and a sample may miss a level.
    positional = [
        name
        for place, name in enumerate(features)
        if (kind := model.kinds.get(place)) and kind.name == "category" and kind.levels is None
    ]
    missed = map(train.every_value, positional if train.sample.is_part else ())
    model.bind(features, SourceTable.joined([train.sample, *missed]).frame, training=True)


def _feature_names(card_file: CardFile, model: Model | None, test: SourceTable) -> list[str]:
    columns, key = card_file.card.columns, ("columns", "features")
    of_model = spelled_as_in(test.frame.columns, model.features or []) if model else []
    listed = set(map(name_key, columns.features or []))
    if listed and (absent := [name for name in of_model if name_key(name) not in listed]):
        raise InputError(card_file.problem(key, f"the model also needs {quoted(absent)}. Leave this key out."))
    features = list(of_model or dict.fromkeys(columns.features or []))
    if model and not features:
        raise InputError(card_file.problem(key, "the model does not name its inputs. List them here, in its order."))
    return features


def _require_features(tables: list[SourceTable], features: list[str]) -> None:
    problems = [
        f"{table.name}: the model's feature '{name}' is missing. {nearest(name, table.frame.columns)}"
        for table in tables
        for name in features
        if name not in table.frame
    ]
    if problems:
        raise InputError(*problems[:MAX_PROBLEMS])

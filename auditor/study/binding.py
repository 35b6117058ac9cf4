"""Finds the models' features in the tables, and fixes their order and types."""

from collections.abc import Iterable

from auditor.card.read import CardFile
from auditor.errors import InputError, nearest
from auditor.inputs.header import folded, spelled_as_in
from auditor.inputs.models import Model
from auditor.inputs.table import Table
from auditor.inputs.values import quoted
from auditor.tasks.base import Sets

MAX_PROBLEMS = 20  # in one error message


def bind_models(card_file: CardFile, sets: Sets, model: Model | None, rivals: Iterable[Model]) -> list[str]:
    """Fix each model's feature order and types, and return the audited model's features.

    A baseline model that does not name its features gets the same ones.
    """
    test = sets["test"].sample
    features = _feature_names(card_file, model, test)
    history = ("train", "validation") if card_file.card.traits.has_series else ()  # these need only the outcome
    _require_features([each.sample for role, each in sets.items() if role not in history], features)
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
    model.bind(features, Table.joined([train.sample, *missed]).frame, training=True)


def _feature_names(card_file: CardFile, model: Model | None, test: Table) -> list[str]:
    columns, key = card_file.card.columns, ("columns", "features")
    of_model = spelled_as_in(test.frame.columns, model.features or []) if model else []
    listed = set(map(folded, columns.features or []))
    if listed and (absent := [name for name in of_model if folded(name) not in listed]):
        raise InputError(card_file.problem(key, f"the model also needs {quoted(absent)}. Leave this key out."))
    features = list(of_model or dict.fromkeys(columns.features or []))
    if model and not features:
        raise InputError(card_file.problem(key, "the model does not name its inputs. List them here, in its order."))
    return features


def _require_features(tables: list[Table], features: list[str]) -> None:
    problems = [
        f"{table.name}: the model's feature '{name}' is missing. {nearest(name, table.frame.columns)}"
        for table in tables
        for name in features
        if name not in table.frame
    ]
    if problems:
        raise InputError(*problems[:MAX_PROBLEMS])

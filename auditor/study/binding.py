"""Finds the models' features in the tables, and fixes their order and types."""

from collections.abc import Iterable

from auditor.card.read import CardFile
from auditor.errors import InputError, nearest
from auditor.inputs.header import folded, spelled_as_in
from auditor.inputs.models import Model
from auditor.inputs.table import Table
from auditor.inputs.values import quoted
from auditor.tasks.base import Sets

MOST_PROBLEMS = 20  # in one refusal


def bind_models(card_file: CardFile, sets: Sets, model: Model | None, rivals: Iterable[Model]) -> list[str]:
    """Gives the study's features. A rival that does not name its own gets these."""
    test = sets["test"].sample
    features = _features(card_file, model, test)
    history = ("train", "validation") if card_file.card.traits.has_series else ()  # of the outcome alone
    _require([each.sample for role, each in sets.items() if role not in history], features)
    if model:
        _bind(model, features, sets)
    for rival in rivals:
        own = spelled_as_in(test.frame.columns, rival.features or []) or features
        _require([test], own)
        _bind(rival, own, sets)
    return features


def _bind(model: Model, features: list[str], sets: Sets) -> None:
    train = sets.get("train")
    if train is None or not set(features) <= set(train.sample.frame):
        model.bind(features, sets["test"].sample.frame)
        return
    # Some models know categories only by their place among all those in training, of which a sample may miss one.
    numbered = [
        name
        for place, name in enumerate(features)
        if (kind := model.kinds.get(place)) and kind.name == "category" and kind.levels is None
    ]
    missed = map(train.every_value, numbered if train.sample.is_part else ())
    model.bind(features, Table.joined([train.sample, *missed]).frame, training=True)


def _features(card_file: CardFile, model: Model | None, test: Table) -> list[str]:
    columns, key = card_file.card.columns, ("columns", "features")
    carried = spelled_as_in(test.frame.columns, model.features or []) if model else []
    listed = set(map(folded, columns.features or []))
    if listed and (absent := [name for name in carried if folded(name) not in listed]):
        raise InputError(card_file.problem(key, f"the model also needs {quoted(absent)}. Leave this key out."))
    features = list(carried or dict.fromkeys(columns.features or []))
    if model and not features:
        raise InputError(card_file.problem(key, "the model does not name its inputs. List them here, in its order."))
    return features


def _require(tables: list[Table], features: list[str]) -> None:
    problems = [
        f"{table.name}: the model's feature '{name}' is missing. {nearest(name, table.frame.columns)}"
        for table in tables
        for name in features
        if name not in table.frame
    ]
    if problems:
        raise InputError(*problems[:MOST_PROBLEMS])

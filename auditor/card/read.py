"""Reads a card or a policy against its schema, reporting every mistake in plain words; and the schema for editors."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, Self, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import ErrorDetails

from auditor.card.base import Names
from auditor.card.schema import Card
from auditor.card.shape import NUMBER, Shape, Speller, loosely
from auditor.card.tree import MAX_MISTAKES, Key, Mistake, Node, read_yaml
from auditor.errors import InputError, nearest
from auditor.tasks.traits import TaskName

Schema = TypeVar("Schema", bound=BaseModel)
Advice = Mapping[Key, Callable[[str], str | None]]  # for a key, a better message about a wrong choice

REQUIRED = {"model.name": "model", "task": "binary", "columns.target": "outcome"}  # each with a stand-in
MAX_QUOTED = 60
BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
NOT_COVERED = {  # a pattern of the task as written, and its name
    r"multi_?label": "multilabel",
    r"multi_?(output|target)": "multi-output",
    r"cluster|unsupervised": "clustering",
    r"generat|llm|language_model|summari|translat|chat": "generative",
    r"segmentation|object_detection": "object detection and segmentation",
    r"reinforcement|bandit": "reinforcement learning",
    r"uplift|causal": "uplift and causal",
}
SYNONYMS = {
    r"surviv|time_?to_?event|hazard|^cox": "Write `survival`.",
    r"binary|logistic|two_class|anomal|outlier": "Write `binary` where each case has one of two known outcomes.",
    r"multi_?(class|nomial)|ordinal": "Write `multiclass`.",
    r"classif": "Write `binary` for two classes, or `multiclass` for more.",
    r"time_?series|forecast|demand": "Write `forecast`.",
    r"rank|retriev|recommend|search": "Write `ranking`.",
    r"regress|continuous|numeric": "Write `regression`.",
}


@dataclass(frozen=True)
class Source:
    """A file or a dict, read and respelled but not yet validated."""

    name: str
    folder: Path
    tree: Node
    mistakes: list[Mistake]

    @classmethod
    def read(cls, source: Path | str | Mapping, schema: type[BaseModel], noun: str) -> Self:
        if isinstance(source, Mapping):
            name, folder, tree, found = f"the {noun}", Path.cwd(), Node.of(source), list[Mistake]()
        else:
            path = Path(source).expanduser()
            name, folder, (tree, found) = path.name, path.absolute().parent, read_yaml(path)
        shape = Shape.of(schema)
        if not tree.value or not isinstance(tree.value, dict):
            state = f"this is no {noun}" if tree.value else "there is nothing in it"
            raise InputError(Mistake(tree.line, (), f"{state}. A {noun} has {_outline(shape)}.").sentence(name))
        speller = Speller(shape)
        return cls(name, folder, speller.respell(tree, shape), [*found, *speller.mistakes])

    def has(self, dotted_key: str) -> bool:
        node: Node | None = self.tree
        for step in dotted_key.split("."):
            node = node and node.child(step)
        return node is not None

    def with_values(self, values: Mapping[str, Any]) -> Self:
        """Return a copy with these values, by dotted key. A section that is no mapping is left to be refused."""
        tree = deepcopy(self.tree)
        for key, value in values.items():
            *parents, name = key.split(".")
            node = tree
            for parent in parents:
                node = node.value.setdefault(parent, Node({})) if isinstance(node.value, dict) else node
            if isinstance(node.value, dict):
                node.value[name] = Node.of(value)
        return replace(self, tree=tree)


Written = Path | str | Mapping | Source


@dataclass(frozen=True)
class Document(Generic[Schema]):
    """Validated content that still knows where it was written."""

    content: Schema
    name: str
    folder: Path
    """What relative paths start from."""
    mistakes: list[str]
    """What had to be left out. The caller adds its own problems, and raises them together."""
    tree: Node

    @classmethod
    def read(cls, source: Written, schema: type[Schema], noun: str, advice: Advice | None = None) -> Self:
        """Read and validate a source, and raise only if nothing usable is left. `noun` names one that is no file."""
        read = source if isinstance(source, Source) else Source.read(source, schema, noun)
        content, wrong = _validate(read.tree, schema, advice or {})
        mistakes = _sentences([*read.mistakes, *wrong], read.name)
        if content is None:
            raise InputError(*mistakes)
        return cls(content, read.name, read.folder, mistakes, read.tree)

    @property
    def digest(self) -> str:
        return digest_of(self.content)

    def problem(self, key: Key, message: str) -> str:
        """Return the message, prefixed with the file, line and key that it is about."""
        return Mistake(self.tree.closest(key).line, key, message).sentence(self.name)

    def references(self, kind: Names) -> list[tuple[Key, str]]:
        """Return every column, metric, check or file that is named, with its key."""
        return list(Shape().references(self.content, kind))


def digest_of(content: BaseModel) -> str:
    """Return the SHA-256 of the content: comments, line endings, key order and spelt-out defaults do not count."""
    meaning = content.model_dump(mode="json", exclude_defaults=True)
    return hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()


def _sentences(mistakes: list[Mistake], name: str) -> list[str]:
    ordered = sorted(dict.fromkeys(mistakes), key=lambda mistake: -1 if mistake.line is None else mistake.line)
    rest = [f"{name}: and {len(ordered) - MAX_MISTAKES:,} more."] if len(ordered) > MAX_MISTAKES else []
    return [mistake.sentence(name) for mistake in ordered[:MAX_MISTAKES]] + rest


def _validate(tree: Node, schema: type[Schema], advice: Advice) -> tuple[Schema | None, list[Mistake]]:
    """Prune the tree until it is valid. Only the first round is reported, since pruning causes the rest."""
    mistakes: list[Mistake] = []
    while True:
        try:
            return schema.model_validate(tree.plain()), mistakes
        except ValidationError as failure:
            errors = _one_for_each_place(failure.errors(), tree)
        mistakes = mistakes or [_mistake(error, key, tree, Shape.of(schema), advice) for key, error in errors]
        places = dict.fromkeys(key for key, _ in errors)
        if () in places:
            return None, mistakes
        invalid = [(tree.closest(key[:-1]), key[-1]) for key in places]
        for parent, step in sorted(invalid, key=lambda pair: -pair[1] if isinstance(pair[1], int) else 0):
            del parent.value[step]


def _one_for_each_place(errors: list[ErrorDetails], tree: Node) -> list[tuple[Key, ErrorDetails]]:
    """Of the errors from the alternatives of a union, keep the most specific."""
    located = [(_written_key(error, tree), error) for error in errors]
    specific = {key for key, error in located if not _is_wrong_kind(error)}
    specific |= {key[:length] for key, _ in located for length in range(len(key))}
    return [(key, error) for key, error in located if not (_is_wrong_kind(error) and key in specific)]


def _is_wrong_kind(error: ErrorDetails) -> bool:
    return error["type"].endswith(("_type", "_parsing", "_from_float", "_inexact")) or error["type"] == "finite_number"


def _written_key(error: ErrorDetails, node: Node) -> Key:
    """Return the steps of an error's location that are in the tree. The others name unions and shorthands."""
    key: Key = ()
    for step in error["loc"]:
        if child := node.child(step):
            key, node = (*key, step), child
    return key


def _mistake(error: ErrorDetails, key: Key, tree: Node, shape: Shape, advice: Advice) -> Mistake:
    line = tree.closest(key).line
    if error["type"] == "missing":
        key = (*key, error["loc"][-1])
    for step in key[:-1]:
        shape = shape.child(step)
    if key:
        shape = shape.single.keys if error["loc"][-1] == "[key]" else shape.child(key[-1])
    special = advice[key](error["input"]) if key in advice and isinstance(error["input"], str) else None
    return Mistake(line, key, special or _in_words(error, shape))


def _in_words(error: ErrorDetails, shape: Shape) -> str:
    given, context = error["input"], error.get("ctx", {})
    expected = shape if error["type"] == "list_type" or not shape.single.types else shape.single
    if error["type"] == "missing":
        return f"this key is missing. It takes {_outline(expected)}."
    if error["type"] == "literal_error" and isinstance(given, str) and len(expected.choices) > 2:
        return f"{_quoted(given)} is not known. {nearest(given, expected.choices)}"
    if _is_wrong_kind(error) or error["type"] == "literal_error":
        is_bare_list = shape.items.types and isinstance(given, str) and "," in given
        hint = " Put a list in square brackets." if is_bare_list else ""
        if isinstance(given, dict) and str in expected.types:
            hint = " Put text that holds a colon in quotes."
        return f"expected {expected.words}, but found {_quoted(given)}.{hint}"
    if "max_length" in context:
        return f"this is longer than the limit of {context['max_length']:,}. Shorten it."
    if bound := next((name for name in BOUNDS if name in context), None):
        is_percentage = bound in ("lt", "le") and context[bound] <= 1 < float(given) <= 100
        hint = f" For a percentage, write {given}%." if is_percentage else ""
        return f"must be {BOUNDS[bound]} {context[bound]:.15g}, but is {given}.{hint}"
    message = str(context.get("error", error["msg"])).rstrip(".")
    return f"{message[:1].lower()}{message[1:]}."


def _outline(shape: Shape) -> str:
    required = [
        f"`{name}`" for kind in shape.sections for name, field in kind.model_fields.items() if field.is_required()
    ]
    return f"the key{'s' * (len(required) > 1)} {', '.join(required)}" if required else shape.words


def _quoted(value: Any) -> str:
    if isinstance(value, list):
        return "a list"
    if isinstance(value, dict):
        return "`key: value` pairs"
    if not isinstance(value, str | int | float):
        return f"a {type(value).__name__}"
    return f"'{str(value)[:MAX_QUOTED]}{'…' * (len(str(value)) > MAX_QUOTED)}'"


class CardFile(Document[Card]):
    @property
    def card(self) -> Card:
        return self.content


def read_card(source: Written) -> CardFile:
    """Read a card from a YAML file or a dict. It may come with `mistakes`, which the caller must raise."""
    return CardFile.read(source, Card, "card", advice={("task",): _about_task})


def card_schema() -> dict[str, Any]:
    """Return the JSON Schema with which editors complete and check a card."""
    return Card.model_json_schema(schema_generator=EditorSchemaGenerator)


def _about_task(written: str) -> str | None:
    for pattern, name in NOT_COVERED.items():
        if re.search(pattern, loosely(written)):
            return f"{name} models are not covered. The tasks are {', '.join(get_args(TaskName))}."
    hints = (hint for pattern, hint in SYNONYMS.items() if re.search(pattern, loosely(written)))
    return next((f"'{written}' is not the name of a task. {hint}" for hint in hints), None)


SHORTHANDS = {"string": "text", "array": [0, 1]}  # what may stand for a section, each with an example


class EditorSchemaGenerator(GenerateJsonSchema):
    """A schema generator that also allows numbers and booleans for text: editors type `1.10` and `no` as those."""

    def generate(self, schema: Any, mode: Any = "validation") -> JsonSchemaValue:
        return {"$schema": self.schema_dialect, **super().generate(schema, mode)}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def float_schema(self, schema: Any) -> JsonSchemaValue:
        return super().float_schema(schema) | {"type": ["number", "string"], "pattern": f"^{NUMBER.pattern}$"}

    def bool_schema(self, schema: Any) -> JsonSchemaValue:
        return {"enum": [True, False, "yes", "no"]}

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        """Any key with a default may be left blank."""
        described = self.generate_inner(schema["schema"])
        default = schema.get("default")
        shown = {"default": default} if isinstance(default, str | int | float) else {}
        return self.get_flattened_anyof([*described.get("anyOf", [described]), {"type": "null"}]) | shown

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        """Allow the shorthands that a validator expands, found by calling it on a sample of each."""
        described = super().function_before_schema(schema)
        expand = schema["function"]["function"]
        if described.get("type") == "array" and isinstance(expand("text"), list):
            return {"anyOf": [described, described["items"]]}
        if described.get("type") == "object":
            others = [kind for kind, trial in SHORTHANDS.items() if isinstance(expand(trial), dict)]
            return described | {"type": ["object", *others]}
        return described

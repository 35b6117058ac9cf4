"""The schema that editors get, judged by an independent validator on YAML as an editor types it."""

import pytest
import yaml
from jsonschema import Draft202012Validator

from auditor.card.read import card_schema, read_card
from auditor.environment import bundled

SMALLEST = {"model": {"name": "m"}, "task": "binary", "columns": {"target": "y"}}


class EditorLoader(yaml.SafeLoader):
    """Editors leave dates as text."""


EditorLoader.add_constructor("tag:yaml.org,2002:timestamp", yaml.SafeLoader.construct_scalar)


@pytest.fixture(scope="module")
def editor():
    Draft202012Validator.check_schema(card_schema())
    return Draft202012Validator(card_schema())


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [
        ("data: {test: a.csv, train: {path: b.xlsx, sheet: 2024, predictions: p.csv}}", True),
        ("model: {name: m, version: 1.10}", True),
        ("columns: {target: y, positive: true, sensitive: sex, segments: [a, 1]}", True),
        ("requirements: {metric: recall, min: 60%}", True),
        ("evaluation: {top_k: 5}", True),
        ("decision:", True),
        ("task: survival", True),
        ("explanations: {ranges: {age: [18, 90]}}", True),
        ("decision: {capacity: 20}", False),
        ("decision: {threshold: high}", False),
        ("data: {test: {pth: a.csv}}", False),
        ("task: clustering", False),
        ("columns: {}", False),
    ],
)
def test_editors_agree_with_the_reader(editor, text, is_valid):
    card = SMALLEST | yaml.load(text, EditorLoader)
    assert editor.is_valid(card) == is_valid
    if is_valid:
        assert read_card(card).mistakes == []


@pytest.mark.parametrize("path", sorted(bundled("examples").glob("*/card*.yaml")), ids=lambda path: path.parent.name)
def test_example_cards_are_valid(editor, path):
    editor.validate(yaml.load(path.read_bytes(), EditorLoader))
    assert read_card(path).mistakes == []

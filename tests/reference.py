"""Writes the pages of docs/ that come from the code: `python -m tests.reference`."""

import inspect
import json
import re
import textwrap
from pathlib import Path

import auditor
from auditor.card.read import card_schema
from auditor.card.schema import Card
from auditor.sections.catalogue import catalogue

DOCS = Path(__file__).parents[1] / "docs"
ORIGIN = "<!-- Written by `python -m tests.reference`. Edit the docstrings, not this page. -->"
CHECKS = """# Checks

`auditor checks` lists these, and `auditor checks CODE` explains one.

A check is `passed`, `flagged`, `inconclusive` (with the number of cases that would decide it), `not_assessed` (with
the card key to add) or `error`. [Verdicts](verdicts.md) has the severities, and the evidence that a finding needs.
`limits: {CODE: value}` in the card changes a check's limit, and the dossier shows that it did.
"""
TYPES = {"string": "text", "number": "number", "integer": "whole number", "boolean": "true or false", "null": ""}


def checks_page():
    lines, section = [CHECKS], None
    for rule in catalogue():
        if rule.section != section:
            lines.append(f"## {(section := rule.section).capitalize()}\n")
        limit = "" if rule.limit is None else f"\nDefault limit: {rule.limit:g}.\n"
        lines.append(f"### `{rule.code}`\n\n**{rule.question}** {rule.explanation}\n{limit}")
    return "\n".join(lines)


def keys_page():
    schema = Card.model_json_schema()

    def options(node):
        node = schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        return [each for option in node["anyOf"] for each in options(option)] if "anyOf" in node else [node]

    def kind(node):
        if "enum" in node:
            return ", ".join(f"`{choice}`" for choice in node["enum"])
        return (
            {"array": "list", "object": "mapping"}.get(node.get("type"))
            or node.get("format")
            or TYPES.get(node.get("type"), "")
        )

    def rows(section, prefix, seen):
        for name, node in section["properties"].items():
            default = node.get("default")
            default = "required" if name in section.get("required", []) else default
            shown = "" if default in (None, [], {}) or isinstance(default, dict) else default
            shown = shown if shown in ("", "required") else f"`{json.dumps(shown)}`"
            inner = [(each, "") for each in options(node)]
            inner += [
                (item, "[]")
                for each, _ in inner
                if isinstance(each.get("items"), dict)
                for item in options(each["items"])
            ]
            inner += [
                (item, ".*")
                for each, _ in inner
                if isinstance(each.get("additionalProperties"), dict)
                for item in options(each["additionalProperties"])
            ]
            nested, step = next(((each, step) for each, step in inner if "properties" in each), ({}, ""))
            meaning = " ".join((node.get("description") or nested.get("description", "")).split()).replace("|", "\\|")
            earlier = seen.setdefault(nested["title"], prefix + name) if nested else prefix + name
            again = "" if earlier == prefix + name else f" The same keys as `{earlier}`."
            kinds = " or ".join(dict.fromkeys(filter(None, map(kind, options(node)))))
            yield f"| `{prefix}{name}` | {kinds} | {shown} | {(meaning + again).strip()} |"
            if nested and not again:
                yield from rows(nested, f"{prefix}{name}{step}.", seen)

    first = ("model", "task", "data", "columns")
    ordered = schema | {"properties": {name: schema["properties"][name] for name in first} | schema["properties"]}
    head = "# Every key of the card\n\n[The card](card.md) explains how to write one.\n\n"
    return head + "| Key | Value | Default | Meaning |\n|---|---|---|---|\n" + "\n".join(rows(ordered, "", {})) + "\n"


def python_page():
    parts = ["# The Python interface", "All are in `auditor`. The examples follow on from the [tutorial](tutorial.md)."]
    for name in auditor.__all__[:-1]:
        member = getattr(auditor, name)
        parts += [f"## `{name}`", *described(name, member)]
        if name in ("Audit", "Diff", "Inventory"):
            for key, each in vars(member).items():
                if not key.startswith("_"):
                    parts += [f"### `{name}.{key}`", *described(key, each)]
    return "\n\n".join(parts) + "\n"


def described(name, member):
    """Yield a function's signature and its Google-style docstring, as Markdown."""
    if inspect.isfunction(member):
        signature = inspect.signature(member)
        bare = [each.replace(annotation=each.empty) for key, each in signature.parameters.items() if key != "self"]
        yield f"`{name}{inspect.Signature(bare)}`"
    for block in inspect.getdoc(member).split("\n\n"):
        title, _, body = block.partition(":\n    ")
        body = textwrap.dedent(f"    {body}")
        if title == "Examples":
            yield "```python\n" + re.sub(r"(?m)^(>>>|\.\.\.) ", "", body) + "\n```"
        elif title in ("Args", "Attributes", "Raises"):
            rows = (" ".join(entry.split()).split(": ", 1) for entry in re.split(r"\n(?=\S)", body))
            head = {"Args": "Parameter", "Attributes": "Attribute"}.get(title, title)
            yield f"| {head} | Meaning |\n|---|---|\n" + "\n".join(f"| `{key}` | {text} |" for key, text in rows)
        else:
            yield f"**Returns.** {body}" if title == "Returns" else block


def pages():
    return {
        "checks.md": f"{ORIGIN}\n{checks_page()}",
        "python.md": f"{ORIGIN}\n{python_page()}",
        "card-keys.md": f"{ORIGIN}\n{keys_page()}",
        "card.schema.json": json.dumps(card_schema(), indent=1) + "\n",
    }


if __name__ == "__main__":
    for name, text in pages().items():
        (DOCS / name).write_text(text, encoding="utf-8")

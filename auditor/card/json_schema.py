"""A JSON Schema for editors, which accepts the shorthand that the reader accepts."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from auditor.card.spelling import NUMBER

SHORTHANDS = {"string": "text", "array": [0, 1]}  # what may stand for a section, each with an example


class ForEditors(GenerateJsonSchema):
    """An editor types `1.10` as a number and `no` as a boolean, where the reader sees text."""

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
        return self.get_union_of_schemas([*described.get("anyOf", [described]), {"type": "null"}]) | shown

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        """Finds a shorthand by trying it: what comes back as a list or a mapping may stand for one."""
        described = super().function_before_schema(schema)
        expand = schema["function"]["function"]
        if described.get("type") == "array" and isinstance(expand("text"), list):
            return {"anyOf": [described, described["items"]]}
        if described.get("type") == "object":
            others = [kind for kind, trial in SHORTHANDS.items() if isinstance(expand(trial), dict)]
            return described | {"type": ["object", *others]}
        return described

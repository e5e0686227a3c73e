"""Reads the JSON schemas in which a method's annotations reach the optimizer."""

from typing import Any

Schema = dict[str, Any]

ANY: Schema = {}


def inlined(schema: Schema) -> Schema:
    """The schema with its references written out. Where a type refers to itself, anything is allowed."""

    def expand(node: Any, within: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [expand(item, within) for item in node]
        if not isinstance(node, dict):
            return node
        if isinstance(reference := node.get("$ref"), str):
            name = reference.rpartition("/")[2]
            return ANY if name in within else expand(schema["$defs"][name], (*within, name))
        return {key: expand(value, within) for key, value in node.items() if key != "$defs"}

    expanded: Schema = expand(schema, ())
    return expanded


def options(schema: Schema) -> list[Schema]:
    """The members of a union, or the schema alone."""
    members = schema.get("anyOf") or schema.get("oneOf")
    return [option for member in members for option in options(member)] if members else [schema]


def kind(schema: Schema) -> str:
    """`label`, a JSON type's name, or `any`."""
    return "label" if "enum" in schema or "const" in schema else str(schema.get("type", "any"))


def kinds(schema: Schema) -> set[str]:
    return {kind(option) for option in options(schema)}


def may_be_empty(schema: Schema) -> bool:
    """Whether an empty cell is a value of this type."""
    return not kinds(schema).isdisjoint({"null", "array"})


def option_of(schema: Schema, wanted: str) -> Schema:
    return next((option for option in options(schema) if kind(option) == wanted), ANY)


def labels(schema: Schema) -> list[Any]:
    return list(schema["enum"]) if "enum" in schema else [schema["const"]]


def item(schema: Schema, index: int = 0) -> Schema:
    fixed = schema.get("prefixItems", ())
    return dict(fixed[index] if index < len(fixed) else schema.get("items") or ANY)


def member(schema: Schema, name: str) -> Schema:
    found = schema.get("properties", {}).get(name, schema.get("additionalProperties"))
    return found if isinstance(found, dict) else ANY

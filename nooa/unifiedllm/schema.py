"""JSON schemas in the narrow form that every provider takes."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from pydantic import BaseModel

Schema = dict[str, Any]

_DROPPED = {"title", "discriminator", "$defs"}
_NOT_STRICT = {"prefixItems", "uniqueItems", "patternProperties", "propertyNames", "allOf", "not", "contentMediaType"}
_STRICT_FORMATS = {None, "date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}


@lru_cache(maxsize=512)
def schema_of(model: type[BaseModel]) -> Schema:
    """With references inlined. Only a recursive type keeps them, and then its `$defs` stand at the root."""
    schema = model.model_json_schema()
    definitions, recursive = schema.get("$defs", {}), []

    def inline(node: Schema, inside: tuple[str, ...]) -> Schema:
        if name := node.get("$ref", "").rpartition("/")[2]:
            if name in inside:
                recursive.append(name)
                return {"$ref": node["$ref"]}
            return inline(definitions[name] | {key: node[key] for key in node if key != "$ref"}, (*inside, name))
        kept = {key.replace("oneOf", "anyOf"): value for key, value in node.items() if key not in _DROPPED}
        if "const" in kept:
            kept["enum"] = [kept.pop("const")]
        if kept.get("type") == "array":
            kept.setdefault("items", {})
        return _map_children(kept, lambda child: inline(child, inside))

    root = inline(schema, ())
    for name in recursive:  # the list grows as definitions are inlined
        if name not in root.setdefault("$defs", {}):
            root["$defs"][name] = inline(definitions[name], (name,))
    return root


@lru_cache(maxsize=512)
def response_format(model: type[BaseModel]) -> Schema:
    """Strict where strict mode can express the schema. `model` must describe an object."""
    schema = schema_of(model)
    try:
        schema, strict = _strict(schema), True
    except _Inexpressible:
        strict = False
    name = re.sub(r"[^A-Za-z0-9_-]", "_", model.__name__)[:64]
    return {"type": "json_schema", "json_schema": {"name": name, "strict": strict, "schema": schema}}


class _Inexpressible(Exception):
    pass


def _strict(node: Schema) -> Schema:
    typed = node.keys() & {"type", "anyOf", "$ref"}
    if not typed or node.keys() & _NOT_STRICT or node.get("format") not in _STRICT_FORMATS:
        raise _Inexpressible
    node = {key: value for key, value in node.items() if key != "default"}
    if node.get("type") == "object":
        if "properties" not in node or node.get("additionalProperties"):
            raise _Inexpressible
        node |= {"required": list(node["properties"]), "additionalProperties": False}
    return _map_children(node, _strict)


def _map_children(node: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """Only where a schema can stand, since a property may well be named `title` or `default`."""
    changed = dict(node)
    for key, value in node.items():
        if key in ("properties", "patternProperties", "$defs"):
            changed[key] = {name: change(child) for name, child in value.items()}
        elif key in ("anyOf", "allOf", "prefixItems"):
            changed[key] = list(map(change, value))
        elif key in ("items", "additionalProperties", "propertyNames") and isinstance(value, dict):
            changed[key] = change(value)
    return changed

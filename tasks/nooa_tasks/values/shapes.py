"""Adds to a return type what only the expected answers show: whether order matters, and which fields are labelled."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from nooa_tasks.values import schemas
from nooa_tasks.values.schemas import Schema

ORDERED = "ordered"  # the mark on a list of labels that is a sequence or a ranking, and no set


def shaped(schema: Schema, answers: Sequence[Any]) -> Schema:
    for union in ("anyOf", "oneOf"):
        if union in schema:
            return schema | {union: [shaped(option, answers) for option in schema[union]]}
    kind = schemas.kind(schema)
    if kind == "array" and not schema.get("uniqueItems") and schemas.kind(schema.get("items") or {}) == "label":
        return schema | {ORDERED: True} if _are_sequences([x for x in answers if isinstance(x, list)]) else schema
    if kind not in ("object", "any") or not (records := [x for x in answers if isinstance(x, dict)]):
        return schema
    if "properties" in schema:
        known = schema["properties"]
    elif _have_fixed_fields(schema, records):
        known = {name: {} for name in sorted(set().union(*records))}
    else:
        return schema
    return schema | {"properties": {name: shaped(part, [x.get(name) for x in records]) for name, part in known.items()}}


def _are_sequences(lists: Sequence[list[Any]]) -> bool:
    """A label comes twice in one, or they are equally long and disagree on which of two labels comes first."""
    if any(len(set(map(str, labels))) < len(labels) for labels in lists):
        return True
    steps = {pair for labels in lists for pair in pairwise(map(str, labels))}
    return len(set(map(len, lists))) == 1 and any((second, first) in steps for first, second in steps)


def _have_fixed_fields(schema: Schema, records: Sequence[dict[str, Any]]) -> bool:
    """Whether the keys name fields. In a mapping, such as counts by word, they are part of the answer."""
    if isinstance(schema.get("additionalProperties"), dict):
        return False
    shared = set(records[0]).intersection(*records)
    # A type that has no schema, as a TypedDict before Python 3.12, may be labelled more fully in some rows.
    return bool(shared) and (schemas.kind(schema) == "any" or all(len(record) == len(shared) for record in records))

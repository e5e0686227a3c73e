"""Turns the values of a Python suite into JSON, the same way in every process."""

import json
import math
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_jsonable_python

_SCALARS = {str, int, bool, type(None)}


def as_plain(value: Any) -> Any:
    """Raises ValueError for a value that JSON cannot hold."""
    if type(value) in _SCALARS or (type(value) is float and math.isfinite(value)):
        return value
    try:
        return json.loads(_ENCODER.encode(value))
    except (TypeError, RecursionError) as error:
        raise ValueError(error) from error


def encode(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, Iterator | bytes):
        raise ValueError(f"a {type(value).__name__} has no form in JSON")
    if type(value).__module__ == "numpy" and value.shape == ():
        return value.item()
    return to_jsonable_python(value)


_ENCODER = json.JSONEncoder(default=encode, allow_nan=False)

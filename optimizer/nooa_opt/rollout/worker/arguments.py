"""Turns a task's inputs, as they came over the wire, into the entry method's arguments."""

import typing
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import TypeAdapter

Ask = Callable[[str, Any], Awaitable[Any]]


def build_arguments(method: Callable[..., Any], inputs: dict[str, Any], ask: Ask) -> dict[str, Any]:
    """`ask(kind, body)` reaches the handler of that kind in the optimizer."""
    hints = typing.get_type_hints(method, include_extras=True)
    return {name: TypeAdapter(hints.get(name, Any)).validate_python(value) for name, value in inputs.items()}

"""Turns a task's inputs, as they came over the wire, into the entry method's arguments."""

import base64
import contextlib
import inspect
import json
import pickle
import sys
import typing
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import PydanticSchemaGenerationError, TypeAdapter
from pydantic_core import to_jsonable_python

Ask = Callable[[str, Any], Awaitable[Any]]


def build_arguments(method: Callable[..., Any], inputs: dict[str, Any], ask: Ask) -> dict[str, Any]:
    """`ask(kind, body)` reaches the handler of that kind in the optimizer."""
    hints = typing.get_type_hints(method, include_extras=True)
    arguments = {}
    for key, value in inputs.items():
        form, _, name = key.rpartition(":")
        if form == "live":
            arguments[name] = _built(value)
        elif form == "hosted":
            arguments[name] = _proxy(name, value, ask)
        else:
            arguments[name] = _validated(value, hints.get(name, Any))
    return arguments


def _validated(value: Any, hint: Any) -> Any:
    with contextlib.suppress(PydanticSchemaGenerationError):
        return TypeAdapter(hint).validate_json(json.dumps(value))
    return value


def _built(live: dict[str, Any]) -> Any:
    if list(sys.version_info[:2]) != live["python"]:
        raise RuntimeError("Live inputs need --python to be Python {}.{}, as nooa-opt's is.".format(*live["python"]))
    return pickle.loads(base64.b64decode(live["pickle"]))()


class _Written(str):
    """Source text, which a signature shows without quotes."""

    __repr__ = str.__str__


def _proxy(name: str, environment: dict[str, Any], ask: Ask) -> Any:
    methods = {called: _remote(name, called, action, ask) for called, action in environment["actions"].items()}
    return type(environment["name"], (), {"__doc__": environment["doc"], **methods})()


def _remote(name: str, called: str, action: dict[str, Any], ask: Ask) -> Callable[..., Any]:
    async def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        body = {"input": name, "action": called, "args": args, "kwargs": kwargs}
        # Arrays and their scalars are what a model's code most often has in hand.
        reply = await ask("action", to_jsonable_python(body, fallback=lambda value: value.tolist()))
        if "refused" in reply:
            raise ValueError(reply["refused"])
        return reply["result"]

    parameters = [
        inspect.Parameter(
            p["name"],
            getattr(inspect.Parameter, p["kind"]),
            default=_Written(p["default"]) if "default" in p else inspect.Parameter.empty,
            annotation=_Written(p["annotation"]),
        )
        for p in action["parameters"]
    ]
    own = inspect.Parameter("self", min([inspect.Parameter.POSITIONAL_OR_KEYWORD, *(p.kind for p in parameters)]))
    call.__signature__ = inspect.Signature([own, *parameters], return_annotation=_Written(action["returns"]))  # type: ignore[attr-defined]
    call.__name__ = call.__qualname__ = called
    call.__doc__, call.__annotations__ = action["doc"], {}
    return call

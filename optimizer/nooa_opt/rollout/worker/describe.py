"""Finds the agents in a loaded file, and the methods that a suite could call."""

import contextlib
import importlib.util
import inspect
import sys
import typing
from collections.abc import Callable
from types import ModuleType
from typing import Any

from pydantic import PydanticUserError, TypeAdapter

import nooa

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def agents_in(module: ModuleType) -> dict[str, type]:
    """The agent classes that the file defines, as only those can be rewritten."""
    classes = {name: value for name, value in vars(module).items() if isinstance(value, type)}
    own = {name: cls for name, cls in classes.items() if cls.__module__ == module.__name__ and cls.__name__ == name}
    return {name: cls for name, cls in own.items() if issubclass(cls, nooa.Agent) and not inspect.isabstract(cls)}


def needs(agent: type) -> list[str]:
    """The arguments that its constructor cannot do without."""
    return _required(list(inspect.signature(agent.__init__).parameters.values())[1:])  # type: ignore[misc]


def described(agents: list[type], needy: dict[str, list[str]]) -> dict[str, Any]:
    """The fields of a `Description`."""
    methods = [method for agent in agents for method in methods_of(agent)]
    return {"methods": methods, "needy": needy, "has_recipes": importlib.util.find_spec("nooa.recipes") is not None}


def methods_of(agent: type) -> list[dict[str, Any]]:
    """Its methods, its own and those from the user's base classes, as the fields of `Signature`s."""
    bases = [base for base in agent.__mro__[:-1] if base.__module__.partition(".")[0] not in ("nooa", "nooa_memory")]
    names = dict.fromkeys(name for base in bases for name in vars(base) if not name.startswith("__"))
    members = {name: inspect.getattr_static(agent, name) for name in names}
    return [_signature(agent, name, member) for name, member in members.items() if inspect.isfunction(member)]


def _required(parameters: list[inspect.Parameter]) -> list[str]:
    return [p.name for p in parameters if p.default is p.empty and p.kind not in _VARIADIC]


def _signature(agent: type, name: str, method: Callable[..., Any]) -> dict[str, Any]:
    signature = inspect.signature(method)
    parameters = [p for p in list(signature.parameters.values())[1:] if p.kind not in _VARIADIC]
    scope = vars(sys.modules[method.__module__]) | dict(vars(agent))
    return {
        "owner": agent.__name__,
        "method": name,
        "parameters": {p.name: _schema(p.annotation, scope) for p in parameters},
        "required": _required(parameters),
        "returns": _schema(signature.return_annotation, scope),
    }


def _schema(annotation: Any, scope: dict[str, Any]) -> dict[str, Any]:
    """A schema that carries its own `$defs`, or `{}` for a type that has none."""
    holder = type("Holder", (), {"__annotations__": {"value": annotation}})
    with contextlib.suppress(PydanticUserError, NameError, TypeError, AttributeError, SyntaxError):
        return TypeAdapter(typing.get_type_hints(holder, scope, include_extras=True)["value"]).json_schema()
    return {}

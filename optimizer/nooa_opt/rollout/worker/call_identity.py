"""Says what tells one call of a marked tool from another: its arguments, and the data that it reads from `self`."""

import ast
import hashlib
import inspect
import io
import sys
import textwrap
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import is_dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from functools import cache
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any
from uuid import UUID

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from nooa_opt.rollout.worker.paths import SITE_FOLDERS

Function = Callable[..., Any]
Chain = tuple[str, ...]  # of attributes, from `self`
_SIMPLE = (str, bytes, int, float, Decimal, Enum, UUID, date, PurePath)
_COLLECTIONS = (list, tuple, set, frozenset, deque)
_ADDING = {"append", "add", "extend", "update", "insert"}


def is_method(function: Function) -> bool:
    return next(iter(inspect.signature(function).parameters), None) in ("self", "cls")


class _Rereadable:
    """Takes the place of an iterator, which reading would use up."""

    def __init__(self, items: Iterator[Any]) -> None:
        self.items = list(items)
        self._unread = iter(self.items)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return next(self._unread)


def rereadable(argument: Any) -> Any:
    return _Rereadable(argument) if isinstance(argument, Iterator) and not isinstance(argument, io.IOBase) else argument


def identify(function: Function, args: Any, kwargs: Any) -> dict[str, Any]:
    bound, secrets = inspect.signature(function).bind(*args, **kwargs), list[str]()
    bound.apply_defaults()
    arguments, state = dict(bound.arguments), dict[str, Any]()
    if is_method(function):
        owner = arguments.pop(next(iter(arguments)))
        state = {"type": type(owner).__name__, "self": _as_json(_state_read(owner, function), secrets)}
    return {"arguments": _as_json(arguments, secrets), "state": state | {"secrets": secrets}}


def _state_read(owner: Any, method: Function) -> dict[str, Any]:
    """`Account(7).close()` is not `Account(8).close()`. But a counter or a log that it keeps makes no call new."""
    found, written, seen = dict[Chain, Any](), set[Chain](), set()
    pending: list[tuple[Chain, Any, Function]] = [((), owner, inspect.unwrap(method))]
    for start, holder, function in pending:
        if (id(holder), function) in seen:
            continue
        seen.add((id(holder), function))
        reads, writes = _uses(function)
        written |= {(*start, *path) for path in writes}
        for path in reads:
            value, place = holder, start
            for name in path:
                member: Any = getattr(type(value), name, None)
                if inspect.isfunction(called := inspect.unwrap(getattr(member, "fget", member))):
                    pending.append((place, value, called))
                    break
                value, place = getattr(value, name, None), (*place, name)
                if not _is_users(value) or place == (*start, *path):
                    found |= {} if path[-1] in _ADDING and path[-1] != name else {place: value}
                    break
    return {".".join(path): value for path, value in found.items() if path not in written and _is_data(value)}


@cache
def _uses(function: Function) -> tuple[set[Chain], set[Chain]]:
    """The attributes of `self` that it reads, and those that it sets. Emptying one after use does not count."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    except (OSError, TypeError, SyntaxError):  # It has no source of its own, so any field may matter.
        return {(name,) for name in getattr(getattr(function, "__code__", None), "co_names", ())}, set()
    reads, writes, pending = set[Chain](), set[Chain](), list[ast.AST]([tree])
    for node in pending:
        match node:
            case ast.Assign(value=value) if ast.unparse(value) in ("None", "''", "0", "[]", "{}"):
                continue
            case ast.Subscript(value=holder, ctx=ast.Store()) if _path_of(holder):
                pending.append(node.slice)
            case ast.Attribute(ctx=context) if path := _path_of(node):
                (reads if isinstance(context, ast.Load) else writes).add(path)
            case _:
                pending += ast.iter_child_nodes(node)
    return reads, writes


def _path_of(node: ast.expr) -> Chain:
    first, *names = ast.unparse(node).split(".")
    return tuple(names) if first in ("self", "cls") and all(map(str.isidentifier, names)) else ()


def _is_users(value: Any) -> bool:
    """A library's object, such as a client, is full of state that has nothing to do with the call."""
    module = type(value).__module__
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    is_library = module.partition(".")[0] in {*sys.stdlib_module_names, "nooa"} or any(x in file for x in SITE_FOLDERS)
    return not (is_library or isinstance(value, (*_SIMPLE, *_COLLECTIONS, Mapping, type)))


def _is_data(value: Any) -> bool:
    kinds = (*_SIMPLE, *_COLLECTIONS, Mapping, BaseModel, SimpleNamespace)
    return isinstance(value, kinds) or is_dataclass(value) or _is_users(value) or hasattr(value, "get_secret_value")


def _as_json(values: dict[str, Any], secrets: list[str]) -> Any:
    """An object stands as its type and the data that it holds. The digest of each secret joins `secrets`."""

    def plain(value: Any, within: frozenset[int]) -> Any:
        inner = within | {id(value)}
        match value:
            case _ if value is None or isinstance(value, _SIMPLE):
                return value
            case _ if id(value) in within or isinstance(value, type):
                return getattr(value, "__name__", "...")
            case _ if hasattr(type(value), "get_secret_value"):
                secrets.append(hashlib.sha256(repr(value.get_secret_value()).encode()).hexdigest())
                return str(value)
            case Mapping() | BaseModel():
                return {str(key): plain(item, inner) for key, item in dict(value).items()}
            case list() | tuple() | deque():
                return [plain(item, inner) for item in value]
            case _Rereadable():
                return plain(value.items, inner)
            case set() | frozenset():
                return sorted((plain(item, inner) for item in value), key=repr)
            case io.IOBase() if value.readable() and value.seekable():
                place, content = value.tell(), value.read()
                value.seek(place)
                return ["file", hashlib.sha256(repr(content).encode()).hexdigest()]
            case _ if hasattr(type(value), "tolist") or hasattr(type(value), "to_dict"):
                return plain(value.tolist() if hasattr(value, "tolist") else value.to_dict(), inner)
            case _ if _is_data(value):
                return [type(value).__name__, plain({k: v for k, v in _fields(value).items() if _is_data(v)}, inner)]
            case Iterator():
                return type(value).__name__
        return to_jsonable_python(value, fallback=simple_fields, bytes_mode="base64")

    def simple_fields(value: Any) -> Any:
        return [type(value).__name__, {k: v for k, v in _fields(value).items() if isinstance(v, _SIMPLE)}]

    return to_jsonable_python(plain(values, frozenset()), bytes_mode="base64", inf_nan_mode="strings")


def _fields(value: Any) -> dict[str, Any]:
    slots = (name for name, x in inspect.getmembers(type(value), inspect.ismemberdescriptor) if name[-2:] != "__")
    return {name: getattr(value, name, None) for name in slots} | dict(getattr(value, "__dict__", {}))

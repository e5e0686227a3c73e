"""Writes what a tool returned or raised as JSON, and makes it again in any worker."""

import base64
import contextlib
import functools
import sys
from typing import Any

from pydantic import TypeAdapter

_SEQUENCES = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_UNRECORDABLE = (TypeError, ValueError, LookupError, AttributeError, RuntimeError)  # pydantic's errors among them


def returned(tool: str, value: Any) -> dict[str, Any]:
    if (form := _exactly(value)) is None:
        why = f"{tool} returned a {type(value).__name__}, which cannot be recorded as JSON."
        return {"kind": "unrecordable", "shown": why}
    return {"kind": "returned", "shown": repr(value), "value": form}


def raised(error: Exception) -> dict[str, Any]:
    """Of its arguments and attributes, only those that are data are kept."""
    arguments = _exactly(error.args) or _write((str(error),))
    fields = {name: form for name, value in vars(error).items() if (form := _exactly(value))}
    value = {"types": list(map(_name, type(error).__mro__)), "args": arguments, "fields": fields, "text": str(error)}
    return {"kind": "raised", "shown": f"{type(error).__name__}: {error}", "value": value}


def enact(outcome: dict[str, Any]) -> Any:
    """Returns or raises as the tool did."""
    if outcome["kind"] == "returned":
        return _read(outcome["value"])
    raise _error(outcome["value"]) if outcome["kind"] == "raised" else RuntimeError(outcome["shown"])


def _error(value: dict[str, Any]) -> Exception:
    """Its constructor is not called, as that may take anything."""
    for name in value["types"]:
        with contextlib.suppress(*_UNRECORDABLE):
            kind, arguments = _named(name), _read(value["args"])
            spelt = {"__module__": kind.__module__, "__str__": lambda _: value["text"]}
            error: Exception = kind.__new__(type(kind.__name__, (kind,), spelt), *arguments)
            error.args = arguments
            vars(error).update({field: _read(form) for field, form in value["fields"].items()})
            return error
    return RuntimeError(value["text"])


def _exactly(value: Any) -> list[Any] | None:
    """Its form, if the same value can be made from that."""
    with contextlib.suppress(*_UNRECORDABLE):
        again = _read(form := _write(value))
        if again == value or repr(again) == repr(value):
            return form
    return None


def _write(value: Any) -> list[Any]:
    kind = type(value)
    if value is None or kind in (str, int, bool):
        return ["plain", value]
    if kind is float:
        return ["float", repr(value)]
    if kind is bytes:
        return ["bytes", base64.b64encode(value).decode()]
    if kind is dict:
        return ["dict", [[_write(key), _write(item)] for key, item in value.items()]]
    if kind in _SEQUENCES.values():
        return [kind.__name__, list(map(_write, value))]
    return [_name(kind), TypeAdapter(kind).dump_python(value, mode="json", by_alias=True, round_trip=True)]


def _read(form: list[Any]) -> Any:
    match form:
        case ["plain", value]:
            return value
        case ["float", text]:
            return float(text)
        case ["bytes", text]:
            return base64.b64decode(text)
        case ["dict", pairs]:
            return {_read(key): _read(item) for key, item in pairs}
        case [kind, items] if kind in _SEQUENCES:
            return _SEQUENCES[kind](map(_read, items))
    return TypeAdapter(_named(form[0])).validate_python(form[1], strict=False)


def _name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _named(name: str) -> Any:
    """The tool may have imported its module only as it ran."""
    module, _, dotted = name.partition(":")
    with contextlib.suppress(ImportError):
        __import__(module)
    return functools.reduce(getattr, dotted.split("."), sys.modules[module])

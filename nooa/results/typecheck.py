"""Turns any annotation into a pydantic model, and pydantic's complaints into short text."""

import dataclasses
import sys
import typing
from contextlib import suppress
from typing import Any

import pydantic
import typing_extensions
from pydantic_core import SchemaError

from nooa.agentdoc import pformat

_MOST_PROBLEMS = 8


@typing.runtime_checkable
class _AnyObject(typing.Protocol):
    """Every object is one, and it has no schema."""


def holder_of(annotation: Any, name: str) -> type[pydantic.BaseModel]:
    """A model with one field, `value`. A class that pydantic does not know is checked with `isinstance`."""
    if sys.version_info < (3, 12):
        for cls in filter(typing.is_typeddict, classes_in(annotation)):
            _support_typed_dict(cls)
    config = pydantic.ConfigDict(arbitrary_types_allowed=True)
    try:
        return pydantic.create_model(name, __config__=config, value=(annotation, ...))
    except SchemaError:
        if not any(map(typing_extensions.is_protocol, classes_in(annotation))):
            raise
        # Most protocols are for type checkers only, and refuse `isinstance`.
        return pydantic.create_model(name, __config__=config, value=(_AnyObject, ...))


def classes_in(annotation: Any) -> set[type]:
    """The classes that an annotation mentions, and those that their fields mention."""
    found: set[type] = set()
    pending = [annotation]
    while pending:
        part = pending.pop()
        pending += [*typing.get_args(part), *filter(None, [typing.get_origin(part)])]
        if isinstance(part, type) and part not in found:
            found.add(part)
            if issubclass(part, pydantic.BaseModel):
                pending += [field.annotation for field in part.model_fields.values()]
            elif dataclasses.is_dataclass(part) or typing_extensions.is_typeddict(part) or hasattr(part, "_fields"):
                with suppress(NameError):
                    pending += typing.get_type_hints(part, localns={part.__name__: part}).values()
    return found


def _support_typed_dict(cls: Any) -> None:
    """Before Python 3.12 pydantic refuses `typing.TypedDict`, so the class is told to validate as a twin."""
    fields = {}
    for name, hint in typing.get_type_hints(cls, localns={cls.__name__: cls}, include_extras=True).items():
        is_marked = typing.get_origin(hint) in (typing.Required, typing.NotRequired)
        fields[name] = hint if is_marked or name in cls.__required_keys__ else typing.NotRequired[hint]
    twin = getattr(typing_extensions, "TypedDict")(cls.__name__, fields)  # noqa: B009
    twin.__doc__ = cls.__doc__
    cls.__get_pydantic_core_schema__ = staticmethod(lambda _, handler: handler.generate_schema(twin))


def explain(error: pydantic.ValidationError, subject: str) -> str:
    """One line for each problem with a holder's value, which is called `subject`."""
    lines = []
    for problem in error.errors(include_url=False)[:_MOST_PROBLEMS]:
        place = ".".join(map(str, [subject, *problem["loc"][1:]]))
        given = pformat(problem["input"], max_length=5, max_string=80, max_depth=2)
        lines.append(f"{place}: {problem['msg']}" + ("" if problem["type"] == "missing" else f" (got {given})"))
    if more := error.error_count() - len(lines):
        lines.append(f"and {more} more")
    return "\n".join(lines)

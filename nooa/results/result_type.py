"""The one path that every result takes, however a call ends."""

import ast
import inspect
import itertools
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from types import NoneType
from typing import Annotated, Any, get_args, get_origin

import pydantic

from nooa.agentdoc import spec_of, type_name
from nooa.common.text import unfenced
from nooa.errors import ValidationError
from nooa.results.typecheck import classes_in, explain, holder_of
from nooa.unifiedllm.schema import schema_of

_UNREADABLE = (ValueError, SyntaxError, TypeError, KeyError, RecursionError)


class ResultType:
    """A return annotation, and how what a model gives is made to fit it."""

    def __init__(self, annotation: Any, method_name: str) -> None:
        self.annotation, self.name = annotation, type_name(annotation)
        self.description = spec_of(annotation).description
        self.bare = get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation
        self.holder = holder_of(annotation, f"{method_name.title().replace('_', '')}Response")
        self.holder.model_rebuild()  # raises if a name is still undefined

    @property
    def is_none(self) -> bool:
        return self.bare is NoneType

    @cached_property
    def has_schema(self) -> bool:
        """False for live objects, which only code can build."""
        try:
            schema_of(self.holder)
        except pydantic.PydanticUserError:
            return False
        return True

    def validate(self, given: Any, variables: Mapping[str, Any] | None = None) -> Any:
        """The first reading of `given` that fits. Text may name one of `variables`, or spell out a value."""
        if inspect.iscoroutine(given):
            given.close()
            raise ValidationError(f"{given.__name__} is async, and has not run. Put `await` before the call.")
        complaints = []
        for reading in self._readings(given, variables or {}):
            try:
                return _unless_all_ignored(reading, self._fit(reading))
            except pydantic.ValidationError as error:
                complaints.append(explain(error, "result"))
                if (spelt := _with_numbers_as_text(reading, error)) is not reading:
                    with suppress(pydantic.ValidationError):
                        return self._fit(spelt)
        # The last reading is the most specific: text that parsed is faulted for its content, not for being text.
        raise ValidationError(f"The result must be {self.name}.\n{complaints[-1]}")

    def _fit(self, value: Any) -> Any:
        try:
            return vars(self.holder.model_validate({"value": value}))["value"]
        except pydantic.ValidationError as error:
            if any(problem["type"].endswith(("_type", "is_instance_of")) for problem in error.errors()):
                with suppress(TypeError, ValueError):  # a strict model takes a date or a tuple only from JSON
                    return vars(self.holder.model_validate_json(json.dumps({"value": value})))["value"]
            raise

    def _readings(self, given: Any, variables: Mapping[str, Any]) -> Iterator[Any]:
        if not isinstance(given, str) or self.bare is str:
            yield given
            return
        text = unfenced(given)
        takes_anything = self.bare in (Any, object)
        if not (takes_anything and text in variables):
            yield given
        if text in variables:
            yield variables[text]
        for read in (json.loads, lambda source: self._literal(ast.parse(source, mode="eval").body, variables)):
            try:
                parsed = read(text)
            except _UNREADABLE:
                continue
            yield parsed
            return

    def _literal(self, node: ast.expr, variables: Mapping[str, Any]) -> Any:
        """Literals, variables and calls of the result's own classes. Anything more belongs in a cell."""

        def read(part: Any) -> Any:
            return self._literal(part, variables)

        match node:
            case ast.Name(name):
                return variables[name]
            case ast.List(items):
                return list(map(read, items))
            case ast.Dict(keys, values):
                return dict(zip(map(read, keys), map(read, values), strict=True))
            case ast.Call(ast.Name(name), args, keywords):
                cls = {c.__name__: c for c in classes_in(self.annotation) if c.__module__ != "builtins"}[name]
                fields = {str(keyword.arg): read(keyword.value) for keyword in keywords}
                with suppress(pydantic.ValidationError):
                    return cls(*map(read, args), **fields)
                return fields  # so that the complaint names the field
        return ast.literal_eval(node)


def _unless_all_ignored(given: Any, result: Any) -> Any:
    """A model whose fields all have defaults takes any object, and would come back empty."""
    is_model = isinstance(result, pydantic.BaseModel) and not isinstance(result, pydantic.RootModel)
    if is_model and isinstance(given, dict) and given and type(result).model_fields and not result.model_fields_set:
        fields = ", ".join(field.alias or name for name, field in type(result).model_fields.items())
        raise ValidationError(f"The result has none of the fields of {type(result).__name__}: {fields}.")
    return result


def _with_numbers_as_text(value: Any, error: pydantic.ValidationError) -> Any:
    """Where text was due and an integer came. A float is left to fail, as 3.1 may have been written as version 3.10.

    Pydantic's own setting for this does not reach into an author's models.
    """
    places = {
        problem["loc"][1:]
        for problem in error.errors()
        if problem["type"] in ("string_type", "literal_error", "enum") and type(problem["input"]) is int
    }
    return _spelt(value, places)


def _spelt(value: Any, places: set[tuple[int | str, ...]]) -> Any:
    """A place may also hold the names of a union's members, which are no keys of the value."""
    if places and type(value) is int:
        return str(value)
    if not places or type(value) not in (list, dict):
        return value
    keys = range(len(value)) if isinstance(value, list) else value.keys()
    inside: dict[Any, set[tuple[int | str, ...]]] = {}
    for place in places:
        if path := tuple(itertools.dropwhile(lambda step: step not in keys, place)):
            inside.setdefault(path[0], set()).add(path[1:])
    copy = value.copy()
    for key, deeper in inside.items():
        copy[key] = _spelt(value[key], deeper)
    return copy

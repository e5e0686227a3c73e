"""What is fixed about a model-driven function: its signature, types, task and examples."""

import inspect
import sys
import typing
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from types import FrameType, SimpleNamespace
from typing import Any

import pydantic

from nooa.agentdoc import Spec, spec_of, type_name
from nooa.agentdoc.members import resolve
from nooa.errors import GenerationError
from nooa.prompting.examples import Example, split_examples
from nooa.prompting.templates import names_in
from nooa.results.result_type import ResultType
from nooa.results.typecheck import explain, holder_of

# Strict validation wants an exact instance for these, where a subclass or a dict of the fields will do.
_STRUCTURES = {"model_type", "dataclass_type", "dataclass_exact_type"}


class Method:
    """Types are resolved at the first call, when the names that they refer to exist."""

    def __init__(self, function: Callable[..., Any], prelude: str) -> None:
        self.function, self.prelude, self.name = function, prelude, function.__name__
        self.docstring = inspect.cleandoc(function.__doc__ or "")
        self.task, self.examples = split_examples(self.docstring, self.name)
        signature = inspect.signature(function)
        parameters = list(signature.parameters.values())
        self.takes_self = bool(parameters) and parameters[0].name == "self"
        self.signature = signature.replace(parameters=parameters[self.takes_self :])
        self.local_names = _enclosing_locals(function)
        self._holders: dict[str, type[pydantic.BaseModel] | None] = {}

    @cached_property
    def result_type(self) -> ResultType:
        where = self.function.__qualname__
        if "return" not in self.function.__annotations__:
            raise GenerationError(
                f"{where} needs a return annotation, such as `-> str`, to say what a model must give."
            )
        try:
            return ResultType(self._resolve(self.function.__annotations__["return"]), self.name)
        except (NameError, pydantic.PydanticUserError) as error:
            raise GenerationError(f"The return type of {where} cannot be used: {error}") from error

    @cached_property
    def hints(self) -> dict[str, Any]:
        """The parameters' types. One that names what only a type checker imports is left out."""
        hints = {}
        for name, parameter in self.signature.parameters.items():
            if parameter.annotation is not parameter.empty:
                with suppress(NameError):
                    hints[name] = self._resolve(parameter.annotation)
        return hints

    @cached_property
    def specs(self) -> dict[str, Spec]:
        """How each parameter is shown."""
        scope = self.function.__globals__ | self.local_names
        return {name: spec_of(resolve(p.annotation, scope)) for name, p in self.signature.parameters.items()}

    @cached_property
    def names_in_task(self) -> set[str]:
        """Those in the docstring's `{expressions}`."""
        return names_in(self.task)

    def bind(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """Every parameter's value, defaults included. Values are checked, and never copied or converted."""
        try:
            bound = self.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self.function.__qualname__}(): {error}") from None
        for name, value in bound.arguments.items():
            if name in self.hints and value is not self.signature.parameters[name].default:
                self._check(name, value)
        bound.apply_defaults()
        return dict(bound.arguments)

    def arguments_of(self, example: Example) -> dict[str, Any]:
        """An example's arguments as a real call would have them: by name, in order, with defaults."""
        given = dict(zip(self.signature.parameters, example.args, strict=False)) | example.kwargs
        with suppress(TypeError):  # an example may be older than the signature
            bound = self.signature.bind_partial(*example.args, **example.kwargs)
            bound.apply_defaults()
            given = dict(bound.arguments)
        return given

    def _check(self, name: str, value: Any) -> None:
        holder = self._holder(name)
        try:
            if holder:
                _validate_strictly(holder, value)
        except pydantic.ValidationError as error:
            wanted = f"{self.function.__qualname__}() takes {name}: {type_name(self.hints[name])}"
            raise TypeError(f"{wanted}.\n{explain(error, name)}") from None

    def _holder(self, name: str) -> type[pydantic.BaseModel] | None:
        if name not in self._holders:
            hint, kind = self.hints[name], self.signature.parameters[name].kind
            packed = {"VAR_POSITIONAL": tuple[hint, ...], "VAR_KEYWORD": dict[str, hint]}  # type: ignore[valid-type]
            self._holders[name] = None
            with suppress(NameError, pydantic.PydanticUserError):
                self._holders[name] = holder_of(packed.get(kind.name, hint), "Argument")
        return self._holders[name]

    def _resolve(self, annotation: Any) -> Any:
        carrier = SimpleNamespace(__annotations__={"hint": annotation})
        hint = typing.get_type_hints(carrier, self.function.__globals__, self.local_names, include_extras=True)["hint"]
        return self.local_names.get("Self", Any) if hint is typing.Self else hint


def _validate_strictly(holder: type[pydantic.BaseModel], value: Any) -> None:
    try:
        holder.model_validate({"value": value}, strict=True)
    except pydantic.ValidationError as error:
        if not any(problem["type"] in _STRUCTURES for problem in error.errors()):
            raise
        holder.model_validate({"value": value})


def _enclosing_locals(function: Callable[..., Any]) -> dict[str, Any]:
    """What annotations may name besides globals: the locals of the class and function that define it."""
    names: dict[str, Any] = {}
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_globals is function.__globals__ and function.__qualname__.startswith(f"{frame.f_code.co_qualname}."):
            names = dict(frame.f_locals) | names
        frame = frame.f_back
    return {name: value for name, value in names.items() if not inspect.isfunction(value)}

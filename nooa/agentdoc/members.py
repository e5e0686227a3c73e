"""Which members of a class, an instance or a module are visible."""

import ast
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import (
    Annotated,
    Any,
    ClassVar,
    Final,
    ForwardRef,
    NamedTuple,
    NotRequired,
    Required,
    TypeVar,
    get_args,
    get_origin,
)

from nooa.agentdoc.marks import HIDDEN, UNMARKED, Spec, function_of, hidden, member_specs, own_spec, spec

T = TypeVar("T", bound=type)

MISSING: Any = inspect.Parameter.empty
_FIELD_TABLES = ("__dataclass_fields__", "__pydantic_fields__")
_FRAMEWORKS = {"builtins", "abc", "typing", "typing_extensions", "enum", "pydantic"}


class Field(NamedTuple):
    """A visible attribute and its present value."""

    name: str
    value: Any
    spec: Spec


class Member(NamedTuple):
    """A field or, when it has a function, a method."""

    annotation: Any = MISSING
    default: Any = MISSING
    function: Any = None
    spec: Spec = UNMARKED


_PLAIN = Member()


def visible_fields(instance: object) -> list[Field]:
    """The data that an instance shows, in order of declaration. Properties are not evaluated."""
    state = instance_state(instance)
    return [
        Field(name, value, member.spec)
        for name, member in visible_members(instance).items()
        if member.function is None and (value := state.get(name, member.default)) is not MISSING
    ]


def visible_members(owner: object) -> dict[str, Member]:
    """The fields and methods that a class or an instance shows."""
    cls = owner if isinstance(owner, type) else type(owner)
    members = dict(_declared(cls))
    holders: list[object] = list(reversed(cls.__mro__))
    if owner is not cls:
        members |= {name: _PLAIN for name in instance_state(owner) if name not in members}
        holders.append(owner)
    for holder in holders:
        for name, mark in member_specs(holder).items():
            if member := members.get(name):
                members[name] = member._replace(spec=member.spec.updated(mark))
    return {
        name: member
        for name, member in members.items()
        if not (name.startswith("_") if member.spec.hidden is None else member.spec.hidden)
    }


def visible_globals(module: ModuleType) -> dict[str, Any]:
    """The names of a module that cells may use: all but dunders and hidden ones."""
    scope = vars(module)
    marks = {name: spec_of(resolve(hint, scope)) for name, hint in inspect.get_annotations(module).items()}
    marks |= member_specs(module)
    return {
        name: value
        for name, value in scope.items()
        if not name.startswith("__")
        and not marks.get(name, UNMARKED).hidden
        and not (callable(value) and own_spec(value).hidden)
    }


def hide_members(cls: T) -> T:
    """Hide all that a framework's base class defines, and nothing that its subclasses add."""
    for name in _own_members(cls):
        if not name.startswith("_"):
            spec(cls, name, hidden=True)
    return cls


def spec_of(annotation: Any) -> Spec:
    """What the metadata of an `Annotated` type says of showing it. Plain text is a description."""
    origin, found = get_origin(annotation), UNMARKED
    if origin is not Annotated:
        parts = [spec_of(part) for part in get_args(annotation)]
        if origin in (ClassVar, Final, Required, NotRequired):
            return parts[0]
        return HIDDEN if any(part.hidden for part in parts) else UNMARKED
    for note in annotation.__metadata__:
        if note is hidden:
            found = found.updated(HIDDEN)
        elif isinstance(note, Spec):
            found = found.updated(note)
        elif text := note if isinstance(note, str) else getattr(note, "description", None):
            found = found._replace(description=text)
    return found


class _Unresolved(type):
    """Stands for a name that exists only for type checkers, so that the marks beside it still count."""

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return _Unresolved(name, (), {"__module__": "builtins"})

    def __getitem__(cls, parameters: object) -> Any:
        return cls


def resolve(annotation: Any, scope: Mapping[str, Any]) -> Any:
    """Evaluate a postponed annotation as far as it can be."""
    if isinstance(annotation, ForwardRef):
        annotation = annotation.__forward_arg__
    if not isinstance(annotation, str):
        return annotation
    names = {"Annotated": Annotated, "hidden": hidden, "spec": spec, **scope}
    while True:
        try:
            value = eval(annotation, names)
        except NameError as error:
            if not error.name or error.name in names:
                break
            names[error.name] = _Unresolved(error.name, (), {"__module__": "builtins"})
        except (SyntaxError, TypeError, AttributeError, ValueError):
            break
        else:
            return resolve(value, scope) if value != annotation else value
    # A mark that cannot be evaluated must still hide.
    return Annotated[Any, hidden] if "hidden" in annotation else annotation


def is_record(cls: type) -> bool:
    """Whether it is a dataclass or a pydantic model."""
    return any(hasattr(cls, table) for table in _FIELD_TABLES)


def scope_of(cls: type) -> dict[str, Any]:
    """The names that a class's annotations may use."""
    return {**getattr(sys.modules.get(cls.__module__), "__dict__", {}), cls.__name__: cls}


def instance_state(instance: object) -> Mapping[str, Any]:
    """The attributes that an instance stores, in its dictionary, its slots or a named tuple's places."""
    state = getattr(instance, "__dict__", {})
    cls: type = type(instance)
    if isinstance(instance, tuple) and hasattr(cls, "_fields"):
        return dict(zip(cls._fields, instance, strict=True))
    if not hasattr(cls, "__slots__"):
        return state
    slots = {name: getattr(instance, name) for name in _slots(cls) if hasattr(instance, name)}
    return {**slots, **state, **(getattr(instance, "__pydantic_extra__", None) or {})}


@lru_cache(maxsize=1024)
def _slots(cls: type) -> list[str]:
    attributes = (item for base in cls.__mro__ for item in vars(base).items())
    return [name for name, value in attributes if isinstance(value, MemberDescriptorType) and name[0] != "_"]


@lru_cache(maxsize=1024)
def _declared(cls: type) -> dict[str, Member]:
    members: dict[str, Member] = {}
    for base in reversed(cls.__mro__):
        if base is not cls and base.__module__.partition(".")[0] in _FRAMEWORKS:
            continue
        for name, new in _own_members(base).items():
            old = members.get(name, _PLAIN)
            members[name] = Member(
                old.annotation if new.annotation is MISSING else new.annotation,
                old.default if new.default is MISSING else new.default,
                new.function,
                old.spec.updated(new.spec),
            )
    if hasattr(cls, "__pydantic_fields__"):
        members.pop("model_config", None)
        members.pop("model_post_init", None)
    for name, field in record_fields(cls).items():
        if name in members:
            members[name] = _with_options(members[name], field)
    return members


def record_fields(cls: type) -> dict[str, Any]:
    return {name: field for table in _FIELD_TABLES for name, field in getattr(cls, table, {}).items()}


def _with_options(member: Member, field: Any) -> Member:
    """Add what a dataclass's `field()` or pydantic's `Field()` says."""
    mark = Spec(hidden=None if field.repr else True, description=getattr(field, "description", None))
    if hasattr(field, "is_required"):
        default = MISSING if field.is_required() or field.default_factory else field.default
        member = member._replace(annotation=field.rebuild_annotation(), default=default)
    return member._replace(spec=mark.updated(member.spec))


@lru_cache(maxsize=1024)
def _own_members(cls: type) -> dict[str, Member]:
    scope = scope_of(cls)
    hints = {name: resolve(hint, scope) for name, hint in inspect.get_annotations(cls).items()}
    initializer = vars(cls).get("__init__")
    if isinstance(initializer, FunctionType):
        for name, hint in _assigned_in(initializer, scope):
            if hints.get(name, MISSING) is MISSING:
                hints[name] = hint
    members = {name: Member(hint, spec=spec_of(hint)) for name, hint in hints.items()}
    for name, value in vars(cls).items():
        function = function_of(value)
        if name.startswith("__") or isinstance(value, type):
            continue
        if isinstance(value, property | cached_property):
            hint = resolve(getattr(function, "__annotations__", {}).get("return", MISSING), scope)
            summary = (function.__doc__ or "").strip().partition("\n")[0]
            members[name] = Member(hint, spec=Spec(description=summary or None).updated(own_spec(value)))
        elif isinstance(function, FunctionType) or hasattr(function, "__wrapped__") or inspect.isbuiltin(function):
            members[name] = Member(function=value, spec=own_spec(value))
        elif hasattr(type(value), "__get__"):
            members.setdefault(name, Member(function=value if callable(value) else None))
        else:
            members[name] = members.get(name, _PLAIN)._replace(default=value)
    return members


def _assigned_in(initializer: FunctionType, scope: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The attributes that `__init__` sets on `self`, each with its annotation or its evident class."""
    with suppress(OSError, SyntaxError):  # generated and interactive code has no source
        source = inspect.getsource(initializer)
        tree = ast.parse(f"if 1:\n{source}" if source[:1].isspace() else source)
        statements = [node for node in ast.walk(tree) if isinstance(node, ast.Assign | ast.AnnAssign)]
        for node in sorted(statements, key=lambda node: node.lineno):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                match target:
                    case ast.Attribute(value=ast.Name(id="self"), attr=name):
                        yield name, _evident_type(node, initializer, scope)


def _evident_type(node: ast.Assign | ast.AnnAssign, initializer: FunctionType, scope: Mapping[str, Any]) -> Any:
    match node:
        case ast.AnnAssign(annotation=annotation):
            return resolve(ast.unparse(annotation), scope)
        case ast.Assign(value=ast.Name(id=parameter)):
            return resolve(initializer.__annotations__.get(parameter, MISSING), scope)
        case ast.Assign(value=ast.Call(func=ast.Name(id=name))) if isinstance(scope.get(name), type):
            return scope[name]
    return MISSING

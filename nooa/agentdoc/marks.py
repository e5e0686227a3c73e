"""`hidden` and `spec`: how an author says what a model sees of a name."""

import sys
from contextvars import ContextVar
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

OWN_SPEC = "__own_spec__"
MEMBER_SPECS = "__member_specs__"


class Spec(NamedTuple):
    """How one thing is shown. `None` leaves a choice to whatever applied before."""

    hidden: bool | None = None
    description: str | None = None
    expand: bool | None = None
    concise: bool | None = None
    max_length: int | None = None
    max_string: int | None = None
    max_depth: int | None = None

    def __call__(self, target: T) -> T:
        setattr(function_of(target), OWN_SPEC, own_spec(target).updated(self))
        return target

    @property
    def limits(self) -> dict[str, int]:
        """The preview limits that are set, as keywords for `pformat`."""
        return {name: value for name in self._fields[4:] if (value := getattr(self, name)) is not None}

    def updated(self, later: "Spec") -> "Spec":
        if later is UNMARKED:
            return self
        return Spec._make(old if new is None else new for old, new in zip(self, later, strict=True))


UNMARKED = Spec()
HIDDEN = Spec(hidden=True)


def spec(target: object = None, name: str | None = None, /, **options: Any) -> Spec:
    """Say how something is shown: in `Annotated`, as a decorator, or as `spec(owner, "name", ...)`."""
    if unknown := options.keys() - Spec._fields:
        raise TypeError(f"spec() has no option {min(unknown)!r}. Its options are {', '.join(Spec._fields)}.")
    if isinstance(target, str):
        raise TypeError(f"spec() takes its options by name, as in spec(description={target!r}).")
    mark = Spec(**options)
    if name is not None:
        marks = member_specs(target)
        setattr(target, MEMBER_SPECS, {**marks, name: marks.get(name, UNMARKED).updated(mark)})
    elif target is not None:
        mark(target)
    return mark


class Hidden:
    """Keeps a name from the model: as a decorator, in `Annotated[T, hidden]`, or as `with hidden:`."""

    _before: ContextVar[tuple[dict[str, Any], ...]] = ContextVar("names_before_hidden", default=())

    def __call__(self, target: T) -> T:
        return HIDDEN(target)

    def __enter__(self) -> None:
        self._before.set((*self._before.get(), dict(sys._getframe(1).f_locals)))

    def __exit__(self, *error: object) -> None:
        *outer, before = self._before.get()
        self._before.set(tuple(outer))
        scope = sys._getframe(1).f_locals
        bound = [name for name, value in scope.items() if name not in before or before[name] is not value]
        scope[MEMBER_SPECS] = {**scope.get(MEMBER_SPECS, {}), **dict.fromkeys(bound, HIDDEN)}

    def __repr__(self) -> str:
        return "hidden"


hidden = Hidden()


def function_of(member: Any) -> Any:
    """The function inside a property, static method or class method; anything else as it is."""
    if isinstance(member, property):
        return member.fget
    if isinstance(member, cached_property):
        return member.func
    return member.__func__ if isinstance(member, staticmethod | classmethod) else member


def own_spec(target: object) -> Spec:
    """What decorators have said of a function or class."""
    mark: Spec = getattr(function_of(target), "__dict__", {}).get(OWN_SPEC, UNMARKED)
    return mark


def member_specs(owner: object) -> dict[str, Spec]:
    """What `spec(owner, name)` and `with hidden:` have said of the names in a module, class or instance."""
    marks: dict[str, Spec] = getattr(owner, "__dict__", {}).get(MEMBER_SPECS, {})
    return marks

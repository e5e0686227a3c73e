"""Previews of values: the true type and size, the head and the tail, at a cost set by the limits alone."""

import inspect
import sys
from array import array
from collections import UserList, deque
from collections.abc import Callable, ItemsView, Iterable, KeysView, Mapping, Reversible, ValuesView
from enum import Enum
from functools import lru_cache
from itertools import islice
from types import ModuleType, SimpleNamespace
from typing import Any

from nooa.agentdoc.members import Field, is_record, visible_fields
from nooa.common.text import without_addresses

# Limits on length and depth multiply, so a bounded preview also stops opening containers after this much text.
_BUDGET = 50_000
_DEEPEST = 80
_LARGEST_SORTED_SET = 5_000
_TABLE_ROWS = 6  # or a quarter of the length limit, if that is more
_NO_EFFECT = {"concise", "expand_all", "indent_guides", "instance_mode"}  # NVIDIA's options of layout
_PLAIN_CONTAINERS = (list, tuple, set, dict)
_SEQUENCES = (list, tuple, deque, array, UserList, KeysView, ValuesView, ItemsView)


def pformat(
    obj: object,
    *,
    max_length: int | None = None,
    max_string: int | None = None,
    max_depth: int | None = None,
    **layout: Any,
) -> str:
    """A value as text. Whole values look like literals; a cut one states its size and what is shown."""
    if unknown := layout.keys() - _NO_EFFECT:
        raise TypeError(f"A preview has no option {min(unknown)!r}. Its limits are max_length, max_string, max_depth.")
    return _Preview(max_length, max_string, max_depth).render(obj)


def preview(
    obj: object, *, max_length: int | None = None, max_string: int | None = None, max_depth: int | None = None
) -> str:
    """Like `pformat`, for a prompt: a part is cut only where that makes it shorter."""
    return _Thrifty(max_length, max_string, max_depth).render(obj)


def pprint(
    obj: object,
    *,
    max_length: int | None = None,
    max_string: int | None = None,
    max_depth: int | None = None,
    **layout: Any,
) -> None:
    """Print a value, cut to the given limits."""
    print(pformat(obj, max_length=max_length, max_string=max_string, max_depth=max_depth, **layout))


def truncating_pformat(obj: object, *, max_chars: int | None = None, **limits: int | None) -> str:
    """Like `pformat`, but a string stays unquoted and the text keeps at most `max_chars` characters."""
    if max_chars is not None:
        if max_chars <= 0:
            raise ValueError(f"max_chars must be positive, not {max_chars}.")
        limits = {"max_length": max_chars, "max_string": max_chars} | limits
    return _cut(obj if isinstance(obj, str) else pformat(obj, **limits), max_chars)


def _cut(text: str, limit: int | None) -> str:
    if limit is None or len(text) <= limit:
        return text
    head, tail = _halves(limit)
    return f"{text[:head]}...[{len(text) - limit} characters cut]...{text[len(text) - tail :]}"


def _halves(limit: int) -> tuple[int, int]:
    return (limit + 1) // 2, limit // 2


def _ends(head: int, first: str, tail: int, last: str) -> str:
    return f"[:{head}]={first}" + (f", [-{tail}:]={last}" if tail else "")


def _first_of(shown: list[str], size: int) -> str:
    return ", ".join(shown if len(shown) == size else [*shown, "..."])


class _Preview:
    def __init__(self, max_length: int | None, max_string: int | None, max_depth: int | None) -> None:
        self.max_length = sys.maxsize if max_length is None else max(max_length, 0)
        self.max_string = sys.maxsize if max_string is None else max(max_string, 0)
        self.max_depth = _DEEPEST if max_depth is None else min(max_depth, _DEEPEST)
        self.budget = sys.maxsize if max_length is None else max(_BUDGET, max_length)
        self.open: list[int] = []

    def render(self, value: Any) -> str:
        cls: type = type(value)
        if id(value) in self.open:
            return f"<cycle: {cls.__name__}>"
        self.open.append(id(value))
        budget = self.budget
        try:
            text = _renderer(cls)(self, value)
        except Exception as error:  # a user's __repr__, __len__ or __iter__ may raise anything
            text = f"<{cls.__name__}: repr raised {type(error).__name__}>"
        self.open.pop()
        self.budget = budget - len(text) - 2
        return text

    @property
    def exhausted(self) -> bool:
        return len(self.open) > self.max_depth or self.budget <= 0

    def join(self, values: Iterable[Any], render: Callable[[Any], str] | None = None) -> str:
        return ", ".join(map(render or self.render, values))

    def elided(self, values: Any, render: Callable[[Any], str] | None = None) -> str:
        """The items, with `...` in place of the middle ones."""
        if len(values) <= self.max_length:
            return self.join(values, render)
        first, last = self.head_and_tail(values)
        return ", ".join(filter(None, [self.join(first, render), "...", self.join(last, render)]))

    def head_and_tail(self, values: Any) -> tuple[list[Any], list[Any]]:
        if not isinstance(values, Reversible | array) and not hasattr(values, "shape"):
            return list(islice(values, self.max_length)), []
        head, tail = _halves(self.max_length)
        return list(islice(values, head)), list(islice(reversed(values), tail))[::-1]

    def integer(self, value: int) -> str:
        return repr(value) if value.bit_length() < 10_000 else f"int(bits={value.bit_length()})"

    def text(self, value: Any) -> str:
        if len(value) <= self.max_string:
            return repr(value)
        head, tail = _halves(self.max_string)
        ends = _ends(head, repr(value[:head]), tail, repr(value[len(value) - tail :]))
        return f"{type(value).__name__}(len={len(value)}, {ends})"

    def sequence(self, value: Any) -> str:
        name, size = type(value).__name__, len(value)
        if size and self.exhausted:
            return f"[{name}: {size} items]"
        if size > self.max_length:
            first, last = self.head_and_tail(value)
            ends = _ends(len(first), f"[{self.join(first)}]", len(last), f"[{self.join(last)}]")
            return f"{name}(len={size}, {ends})"
        items = self.join(value)
        if type(value) is tuple:
            return f"({items},)" if size == 1 else f"({items})"
        return f"[{items}]" if type(value) is list else f"{name}([{items}])"

    def mapping(self, value: Mapping[Any, Any]) -> str:
        if value and self.exhausted:
            return f"{{{type(value).__name__}: {len(value)} items}}"
        return self.braces(value, self.elided(value.items(), lambda item: ": ".join(map(self.render, item))))

    def set(self, value: Any) -> str:
        if not value:
            return f"{type(value).__name__}()"
        if self.exhausted:
            return f"{{{type(value).__name__}: {len(value)} items}}"
        # Hash order differs between processes, so every set small enough to sort quickly is sorted.
        items = list(value if len(value) <= _LARGEST_SORTED_SET else islice(value, self.max_length))
        kinds = set(map(type, items))
        items.sort(key=None if kinds <= {int, float} or kinds == {str} else self.sort_key)
        shown = [self.render(item) for item in items[: self.max_length]]
        return self.braces(value, _first_of(shown, len(value)))

    def sort_key(self, value: Any) -> str:
        return _Preview(self.max_length, self.max_string, self.max_depth - len(self.open)).render(value)

    def braces(self, value: Any, items: str) -> str:
        name = type(value).__name__
        if len(value) > self.max_length:
            return f"{name}(len={len(value)}, items={{{items}}})"
        return f"{{{items}}}" if type(value) in (dict, set) else f"{name}({{{items}}})"

    def record(self, value: Any) -> str:
        name = type(value).__name__
        if self.exhausted:
            return f"{name}(...)"
        # Declared fields are the type's shape, so a small limit on lengths does not cut them.
        fields = visible_fields(value)
        shown = [f"{field.name}={self.field(field)}" for field in fields[: max(self.max_length, 50)]]
        return f"{name}({_first_of(shown, len(fields))})"

    def field(self, field: Field) -> str:
        outer = self.max_length, self.max_string, self.max_depth
        vars(self).update(field.spec.limits)
        if field.spec.max_depth is not None:
            self.max_depth = min(self.max_depth + len(self.open), _DEEPEST)
        text = self.render(field.value)
        self.max_length, self.max_string, self.max_depth = outer
        return text

    def ndarray(self, value: Any) -> str:
        header = f"{type(value).__name__}(shape={value.shape}, dtype={value.dtype}"
        rows = value.A if _is_a(type(value), "numpy", "matrix") else value  # a matrix's rows are matrices again
        return f"{header})" if self.exhausted else f"{header}, {self.axis(rows)})"

    def axis(self, value: Any) -> str:
        if not _is_a(type(value), "numpy", "ndarray") or not value.ndim:
            return self.render(value[()] if _is_a(type(value), "numpy", "ndarray") else value)
        return "[...]" if self.budget <= 0 else f"[{self.elided(value, self.axis)}]"

    def numpy_scalar(self, value: Any) -> str:
        return self.render(value.item()) if value.dtype.kind in "USO" else str(value)

    def series(self, value: Any) -> str:
        named = "" if getattr(value, "name", None) is None else f"name={self.render(value.name)}, "
        header = f"{type(value).__name__}({named}len={len(value)}, dtype={value.dtype}"
        if self.exhausted:
            return f"{header})"
        if not hasattr(value, "iloc"):
            return f"{header}, [{self.elided(range(len(value)), lambda row: self.render(value[row]))}])"
        return f"{header}, {self.labelled(value, lambda row: self.render(value.iloc[row]))})"

    def frame(self, value: Any) -> str:
        header = f"{type(value).__name__}(shape={value.shape}"
        if self.exhausted:
            return f"{header})"
        places = range(value.shape[1])
        columns = self.elided(places, lambda at: f"{self.render(value.columns[at])}: {value.iloc[:0, at].dtype}")
        rows = self.labelled(value, lambda row: f"[{self.elided(places, lambda at: self.render(value.iat[row, at]))}]")
        return f"{header}, columns={{{columns}}}, rows={rows})"

    def labelled(self, table: Any, render_row: Callable[[int], str]) -> str:
        preview = _Preview(max(min(self.max_length, _TABLE_ROWS), self.max_length // 4), 0, 0)
        rows = preview.elided(range(len(table)), lambda at: f"{self.render(table.index[at])}: {render_row(at)}")
        return f"{{{rows}}}"

    def own_repr(self, value: Any) -> str:
        text = _cut(without_addresses(repr(value)), max(self.max_string, 80))
        shape = getattr(value, "shape", None) if hasattr(type(value), "shape") else None
        return f"{type(value).__name__}(shape={tuple(shape)}, {text})" if isinstance(shape, tuple) else text


class _Thrifty(_Preview):
    def render(self, value: Any) -> str:
        text = super().render(value)
        if type(value) in (str, bytes):
            is_cut = len(value) > self.max_string
        else:
            too_deep = len(self.open) >= self.max_depth
            is_cut = type(value) in _PLAIN_CONTAINERS and (too_deep or len(value) > self.max_length)
        return min(pformat(value), text, key=len) if is_cut and _is_plain_within(value, len(text)) else text


def _is_plain_within(value: Any, room: int) -> bool:
    """False as soon as it is clear that the value is no literal of at most `room` characters."""
    pending = [value]
    while pending and room >= 0:
        part = pending.pop()
        if type(part) in _PLAIN_CONTAINERS:
            room -= 2 * max(1, len(part))
            if room >= 0:
                pending += [*part, *part.values()] if type(part) is dict else part
        elif type(part) in (str, bytes, int, float, bool, type(None)):
            room -= len(part) if type(part) in (str, bytes) else 1
        else:
            return False
    return room >= 0


def _is_a(cls: type, library: str, *names: str) -> bool:
    """Whether a class comes from a library, which is never imported just to ask."""
    return any(issubclass(cls, getattr(sys.modules.get(library), name, ())) for name in names)


def _has_written_repr(cls: type) -> bool:
    """Whether the class's author wrote its `__repr__`, rather than Python or a record library."""
    method = inspect.unwrap(cls.__repr__)
    if not inspect.isfunction(method) or method.__module__ in ("collections", "collections.abc", "pydantic.main"):
        return False
    return not (hasattr(cls, "__dataclass_fields__") and method.__code__.co_filename == "<string>")


@lru_cache(maxsize=1024)
def _renderer(cls: type) -> Callable[[_Preview, Any], str]:
    plain_reprs: tuple[object, ...] = (object.__repr__, SimpleNamespace.__repr__)
    has_fields = cls.__repr__ in plain_reprs or is_record(cls)
    choices: list[tuple[bool, Callable[[_Preview, Any], str]]] = [
        (issubclass(cls, Enum), lambda _, value: f"{cls.__name__}.{value.name}"),
        (issubclass(cls, type), lambda _, value: value.__name__),
        (issubclass(cls, ModuleType), lambda _, value: f"<module {value.__name__}>"),
        (_is_a(cls, "numpy.ma.core", "MaskedConstant"), lambda _, value: "masked"),
        (_is_a(cls, "numpy", "ndarray"), _Preview.ndarray),
        (_is_a(cls, "numpy", "generic"), _Preview.numpy_scalar),
        (_is_a(cls, "pandas", "DataFrame"), _Preview.frame),
        (_is_a(cls, "pandas", "Series", "Index"), _Preview.series),
        (_has_written_repr(cls), _Preview.own_repr),
        (issubclass(cls, int), _Preview.integer),
        (issubclass(cls, str | bytes | bytearray), _Preview.text),
        (issubclass(cls, tuple) and hasattr(cls, "_fields"), _Preview.record),
        (issubclass(cls, _SEQUENCES), _Preview.sequence),
        (issubclass(cls, Mapping), _Preview.mapping),
        (issubclass(cls, set | frozenset), _Preview.set),
        (has_fields and cls.__module__ not in ("builtins", "itertools"), _Preview.record),
    ]
    return next((renderer for applies, renderer in choices if applies), _Preview.own_repr)

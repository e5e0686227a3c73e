"""Named pieces of text that stand in every request."""

from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from contextvars import ContextVar
from typing import Any, Self

from nooa.agentdoc import hidden
from nooa.errors import NemoOOAgentsRuntimeError, require_kind
from nooa.events import EventQuery

__all__ = ["Context", "ContextBlocks", "DynamicContext", "ScopedContext"]


class Context:
    """A block: a value, or an expression over `self` that is evaluated before every request.

    With `prefix` it goes in the system message, which suits text that seldom changes.
    """

    def __init__(self, value: Any = None, *, expr: str | None = None, prefix: bool = False) -> None:
        if (value is None) == (expr is None):
            raise TypeError("A Context takes exactly one of a value and expr=.")
        require_kind("expr", expr, str)
        self.value, self.expr, self.prefix = value, expr, prefix
        self.code = None if expr is None else compile(expr.strip(), f"<context block {expr!r}>", "eval")

    def __repr__(self) -> str:
        return f"Context({self.value!r})" if self.expr is None else f"Context(expr={self.expr!r})"


class DynamicContext(Context):
    """The same as `Context(expr=...)`."""

    def __init__(self, expr: str) -> None:
        super().__init__(expr=expr)


Blocks = dict[str, Context | None]  # None switches a block off


def as_blocks(values: Mapping[str, Any] | None) -> Blocks:
    require_kind("context", values, Mapping)
    return {key: v if v is None or isinstance(v, Context) else Context(v) for key, v in (values or {}).items()}


class ContextBlocks(MutableMapping[str, Any]):
    """Notes that are shown on every turn. `context[key] = value` sets one, and `del context[key]` removes it."""

    def __init__(self, blocks: Mapping[str, Any] | None = None) -> None:
        self._blocks = as_blocks(blocks)
        self._evaluated: dict[str, Any] = {}

    def set(self, key: str, value: Any = None, *, expr: str | None = None, prefix: bool = False) -> None:
        """Set a block to a value, or to an expression over `self` that is evaluated on every turn."""
        plain = expr is None and (value is None or isinstance(value, Context))
        self[key] = value if plain else Context(value, expr=expr, prefix=prefix)

    def __setitem__(self, key: str, value: Any) -> None:
        self._blocks |= as_blocks({key: value})
        self._evaluated.pop(key, None)

    def __getitem__(self, key: str) -> Any:
        block = self._blocks.get(key)
        if block is None:
            raise KeyError(key)
        if block.expr is not None and key not in self._evaluated:
            raise _NotEvaluated(f"The block {key!r} has no value until a request evaluates it.")
        return self._evaluated.get(key, block.value)

    def __delitem__(self, key: str) -> None:
        del self._blocks[key]
        self._evaluated.pop(key, None)

    def pop(self, key: str, *default: Any) -> Any:
        """Remove a block, and give its value."""
        if key not in self and default:
            return default[0]
        value = self.get(key)
        del self[key]
        return value

    def clear(self) -> None:
        """Remove all blocks."""
        for key in list(self):
            del self[key]

    @hidden
    def within(self, scopes: Iterable["ScopedContext"]) -> Blocks:
        """These blocks, overlaid with those of each scope in turn."""
        blocks = dict(self._blocks)
        for scope in scopes:
            blocks |= scope.context
        return blocks

    @hidden
    def note_value(self, key: str, block: Context, value: Any) -> None:
        """Keep what an expression gave, unless the block is a scope's or has been replaced."""
        if block.expr is not None and self._blocks.get(key) is block:
            self._evaluated[key] = value

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and self._blocks.get(key) is not None

    def __iter__(self) -> Iterator[str]:
        return iter([key for key in self._blocks if key in self])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"ContextBlocks({list(self)})"


class _NotEvaluated(NemoOOAgentsRuntimeError, KeyError):
    """A KeyError too, so that `get` gives its default."""


class ScopedContext:
    """Blocks and a history query for the calls inside a `with` block, or for a method given it by `@strategy`."""

    def __init__(self, context: Mapping[str, Any] | None = None, events: EventQuery | None = None) -> None:
        require_kind("events", events, EventQuery)
        self.context, self.events = as_blocks(context), events

    def __enter__(self) -> Self:
        open_scopes.set((*open_scopes.get(), self))
        return self

    def __exit__(self, *error: object) -> None:
        open_scopes.set(open_scopes.get()[:-1])


open_scopes: ContextVar[tuple[ScopedContext, ...]] = ContextVar("open_scopes", default=())

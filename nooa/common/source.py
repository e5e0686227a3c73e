"""Reads a function's source, to learn whether a model is to implement it."""

import ast
import dis
import inspect
import linecache
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

Definition = ast.FunctionDef | ast.AsyncFunctionDef


def ends_in_ellipsis(definition: Definition) -> bool:
    last = definition.body[-1]
    return isinstance(last, ast.Expr) and getattr(last.value, "value", None) is ...


def prelude_of(function: Callable[..., Any]) -> str | None:
    """The statements before a function's closing `...`, or None if it is ordinary Python."""
    if getattr(function, "__isabstractmethod__", False):
        return None
    definition = _definition(function)
    if definition is None:
        return "" if _looks_empty(function) else None
    if not ends_in_ellipsis(definition) or any(ast.unparse(d).endswith("overload") for d in definition.decorator_list):
        return None
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(
            f"{function.__qualname__} both yields and ends in `...`. A model returns one result: use a list."
        )
    has_docstring = ast.get_docstring(definition) is not None
    return "\n".join(map(ast.unparse, definition.body[has_docstring:-1]))


def _definition(function: Callable[..., Any]) -> Definition | None:
    code = function.__code__
    linecache.checkcache(code.co_filename)
    lines = _Lines(linecache.getlines(code.co_filename, function.__globals__))
    return _definitions(lines).get((code.co_name, code.co_firstlineno))


@dataclass(frozen=True)
class _Lines:
    """A cache key that does not read the file again: linecache gives the same list for as long as it is unchanged."""

    lines: list[str]

    def __hash__(self) -> int:
        return id(self.lines)


@lru_cache(maxsize=8)
def _definitions(source: _Lines) -> dict[tuple[str, int], Definition]:
    """Each function by its name and first line. A file is parsed once, however many methods it has."""
    try:
        pending: list[ast.AST] = [ast.parse("".join(source.lines))]
    except SyntaxError:  # a notebook's cell, with its magics
        return {}
    found = {}
    while pending:
        node = pending.pop()
        if isinstance(node, Definition):
            found[node.name, min(part.lineno for part in (node, *node.decorator_list))] = node
        pending += [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]
    return found


def _looks_empty(function: Callable[..., Any]) -> bool:
    """With no source (`python -c`, the REPL), a body that does nothing yet promises a result can only be `...`."""
    idle = {"RETURN_GENERATOR", "POP_TOP", "RESUME", "NOP", "RETURN_VALUE", "CALL_INTRINSIC_1", "RERAISE"}
    steps = [(step.opname, step.argval) for step in dis.get_instructions(function) if step.opname not in idle]
    promises = function.__annotations__.get("return") not in (None, "None")
    return promises and steps in ([("LOAD_CONST", None)], [("RETURN_CONST", None)])

"""Says which part of an agent's design a piece of code belongs to."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, get_args

from nooa_opt.rewrite.syntax import outline as read
from nooa_opt.rewrite.syntax.outline import Symbol, called, dump

Surface = Literal["docstring", "signature", "helper", "strategy", "context", "model"]
SURFACES: tuple[Surface, ...] = get_args(Surface)

_Piece = tuple[Surface, str]
_KEYWORDS: dict[str | None, Surface] = {
    "llm": "model",
    "context": "context",
    "truncation": "context",
    "event_query": "context",
    "execution": "strategy",
}
_NAMES: dict[Surface, set[str]] = {
    "model": {"get_llm_client", "set_llm", "CompletionClient"},
    "strategy": {"PredictStrategy", "CodeActStrategy", "PredictConfig", "CodeActConfig"},
    "context": {"Context", "DynamicContext", "ScopedContext", "EventQuery", "TruncationConfig", "spec", "hidden"}
    | {"TokenBudgetSummarizer", "MethodSummarizer", "self.context", "self.events"},
}
_SURFACE_OF = {name: surface for surface, names in _NAMES.items() for name in names}
_TYPE_FORMS = {"Literal", "Annotated", "Optional", "Union", "list", "dict", "tuple", "set"}


def surfaces_changed(before: Symbol | None, after: Symbol | None) -> tuple[Surface, ...]:
    """The surfaces on which two versions of a symbol differ. Imports, comments and layout are on none."""
    old, new = _by_surface(before), _by_surface(after)
    changed = [surface for surface in SURFACES if old[surface] != new[surface]]
    if before is None or after is None:  # a whole new function is not also a new docstring and a new signature
        changed = [surface for surface in changed if surface not in ("docstring", "signature")] or changed
    return tuple(changed)


def _by_surface(symbol: Symbol | None) -> dict[Surface, list[str]]:
    found = defaultdict(list)
    for node in symbol.nodes if symbol else ():
        for surface, text in _pieces(node):
            found[surface].append(text)
    return found


def _pieces(node: ast.stmt) -> Iterator[_Piece]:
    if isinstance(node, read.Definition):
        if docstring := ast.get_docstring(node):
            yield "docstring", docstring
        for decorator in node.decorator_list:
            yield from _decorator(decorator)
        yield from _class(node) if isinstance(node, ast.ClassDef) else _function(node)
    elif read.is_docstring(node):
        yield "docstring", dump(node)
    elif _declares_a_type(node):
        yield "signature", dump(node)
    elif not isinstance(node, read.Import):
        yield from _statement(node)


def _class(node: ast.ClassDef) -> Iterator[_Piece]:
    yield "signature", dump(*node.bases)
    yield from ((_KEYWORDS.get(keyword.arg, "signature"), dump(keyword)) for keyword in node.keywords)
    if not read.members_of(node):
        for statement in read.code_of(node):
            yield from _pieces(statement)


def _function(node: read.Function) -> Iterator[_Piece]:
    yield "signature", type(node).__name__ + dump(node.args, node.returns)
    code = read.code_of(node)
    if read.is_model_driven(node):
        code = code[:-1]
        yield "strategy", "..."
    for statement in code:
        if not ast.unparse(statement).startswith("super().__init__("):
            yield from _statement(statement)
        else:
            yield "signature", dump(statement)
            yield from _settings_in(statement)


def _decorator(node: ast.expr) -> Iterator[_Piece]:
    if called(node) != "strategy" or not isinstance(node, ast.Call):
        yield _SURFACE_OF.get(called(node), "helper"), dump(node)
        return
    for place, value in enumerate(node.args):
        if ast.unparse(value) != "CodeActStrategy()":  # spelling out the default changes nothing
            yield "context" if place else "strategy", dump(value)
    yield from ((_KEYWORDS.get(keyword.arg, "strategy"), dump(keyword)) for keyword in node.keywords)


def _statement(node: ast.stmt) -> Iterator[_Piece]:
    """A statement that only configures the runtime is on that surface. Any other is a helper's code."""
    if isinstance(node, ast.Expr | ast.Delete | read.Assignment):
        targets = getattr(node, "targets", ())
        surfaces = filter(None, (_surface_named(part) for part in (*targets, getattr(node, "value", None)) if part))
        if surface := next(surfaces, None):
            yield surface, dump(node)
            return
    yield "helper", dump(node)
    yield from _settings_in(node)


def _settings_in(node: ast.AST) -> Iterator[_Piece]:
    for part in ast.walk(node):
        if isinstance(part, ast.keyword) and part.arg == "llm":
            yield "model", dump(part)
        elif isinstance(part, ast.Call | ast.Subscript) and (surface := _surface_named(part)):
            yield surface, dump(part)


def _surface_named(node: ast.AST) -> Surface | None:
    """The surface of an expression such as `self.context[key]` or `MethodSummarizer.install(self)`."""
    while isinstance(node, ast.Call | ast.Subscript | ast.Attribute | ast.Name):
        name = f"self.{node.attr}" if isinstance(node, ast.Attribute) and called(node.value) == "self" else called(node)
        if surface := _SURFACE_OF.get(name) or _SURFACE_OF.get(name.removeprefix("self.")):
            return surface
        if isinstance(node, ast.Name):
            break
        node = node.func if isinstance(node, ast.Call) else node.value
    return None


def _declares_a_type(node: ast.stmt) -> bool:
    if isinstance(node, ast.AnnAssign):
        return node.value is None or called(node.value) == "Field" or called(node.annotation) == "TypeAlias"
    if isinstance(node, ast.Assign):
        return isinstance(node.value, ast.Subscript) and called(node.value.value) in _TYPE_FORMS
    return type(node).__name__ == "TypeAlias"

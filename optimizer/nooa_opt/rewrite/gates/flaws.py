"""Finds what would crash a file, or make it run differently on NVIDIA's runtime, without running it."""

import ast
import re
import string
from collections.abc import Container, Iterator, Sequence

from nooa_opt.rewrite.edits.imports import HOMES, undefined_names
from nooa_opt.rewrite.syntax import outline as read
from nooa_opt.rewrite.syntax.members import missing_members


def flaws(source: str, models: Sequence[str]) -> Iterator[str]:
    """A sentence for each flaw. None gives a line number, so a flaw of the seed reads the same in its rewrites."""
    for name in undefined_names(source):
        yield f"The name {name} is used, but is neither defined nor imported."
    for name in missing_members(source):
        owner, _, member = name.partition(".")
        yield f"{owner} uses self.{member}, which is not defined."
    for name, symbol in read.outline(source).items():
        if isinstance(symbol.node, read.Function):
            yield from _function(name, symbol.node, read.outline(source))
    for node in ast.walk(read.parse(source)):
        yield from _use(node, models)


def _function(name: str, node: read.Function, module_names: Container[str]) -> Iterator[str]:
    if not read.is_model_driven(node):
        if _promises_a_value(node) and not _gives_a_value(node):
            yield f"{name} ends without returning anything, as if it was cut short. End it with `return` or `...`."
        return
    if not isinstance(node, ast.AsyncFunctionDef):
        yield f"{name} ends in `...`, so it must be `async def`."
    if node.returns is None:
        yield f"{name} ends in `...`, so it needs a return type."
    if any(isinstance(line, ast.Expr) and isinstance(line.value, ast.JoinedStr) for line in node.body):
        yield f"{name} starts with an f-string, not a docstring. A plain docstring fills in {{self.name}} by itself."
    try:
        fields = [field for _, field, _, _ in string.Formatter().parse(ast.get_docstring(node) or "") if field]
    except ValueError:
        yield f"The docstring of {name} has an unmatched brace. Write a literal one as {{{{ or }}}}."
        return
    parameters = {part.arg for part in ast.walk(node.args) if isinstance(part, ast.arg)}
    for field in fields:
        if (root := re.split(r"\W", field)[0]) in module_names and root not in parameters:
            yield f"The docstring of {name} cannot see {root}, as it is a global. Make it an attribute of the class."


def _promises_a_value(node: read.Function) -> bool:
    declared = read.decorator(node, "overload") or read.decorator(node, "abstractmethod")
    return node.returns is not None and "None" not in ast.unparse(node.returns) and not declared


def _gives_a_value(node: read.Function) -> bool:
    return any(isinstance(part, ast.Return | ast.Raise | ast.Yield | ast.YieldFrom) for part in ast.walk(node))


def _use(node: ast.AST, models: Sequence[str]) -> Iterator[str]:
    match node:
        case ast.ImportFrom(module="nooa"):
            for name in (alias.name for alias in node.names if HOMES.get(alias.name, "nooa") != "nooa"):
                yield f"{name} is imported from {HOMES[name]}, not from nooa."
        case ast.Call(args=[ast.Constant(value=str(model)), *_]) if read.called(node) == "get_llm_client":
            if models and model not in models:
                yield f"The model {model} is not allowed. Choose from: {', '.join(models)}."

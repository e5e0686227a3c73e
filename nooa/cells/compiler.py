"""Compiles a cell so that it can await, return and show its last value, and cannot swallow a stop."""

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any

from nooa.cells.capture import in_cell
from nooa.common.source import Definition, ends_in_ellipsis

LAST_VALUE = "__last_value__"


class Stop(BaseException):
    """Ends a cell. Not even a bare `except` in the cell catches it."""


@contextmanager
def exit_contained() -> Iterator[None]:
    """SystemExit that leaves a task ends the event loop and all its tasks. Under a cell it is an ordinary error."""
    try:
        yield
    except SystemExit as error:
        if not in_cell():
            raise
        raise RuntimeError(f"The code tried to exit the process, with {error.code!r}.") from error


SUPPORT = {"__stop__": Stop, "__exit_contained__": exit_contained}


def is_from_cell(function: Callable[..., Any]) -> bool:
    return SUPPORT.keys() <= function.__globals__.keys()


def compile_cell(tree: ast.Module, filename: str) -> CodeType:
    """The code needs SUPPORT among its globals, and leaves its last expression's value in LAST_VALUE."""
    for statement in tree.body:
        if isinstance(statement, Definition) and ends_in_ellipsis(statement) and not statement.decorator_list:
            statement.decorator_list = [_call("__strategy__")]
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        tree.body[-1] = ast.copy_location(ast.Assign([ast.Name(LAST_VALUE, ast.Store())], last.value), last)
    tree = ast.fix_missing_locations(_Rewriter().visit(tree))
    code: CodeType = compile(tree, filename, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    return code


def _call(name: str, *args: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name, ast.Load()), list(args), [])


class _Rewriter(ast.NodeTransformer):
    depth = 0

    def visit_FunctionDef(self, node: Any) -> Any:
        self.depth += 1
        self.generic_visit(node)
        self.depth -= 1
        return node

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> Any:
        self.visit_FunctionDef(node)
        start = int(ast.get_docstring(node) is not None)
        if node.body[start:]:
            node.body[start:] = [ast.With([ast.withitem(_call("__exit_contained__"))], node.body[start:])]
        return node

    def visit_Return(self, node: ast.Return) -> Any:
        if self.depth:
            return node
        return ast.copy_location(ast.Expr(_call("__return__", node.value or ast.Constant(None))), node)

    def visit_Try(self, node: ast.Try) -> Any:
        self.generic_visit(node)
        if node.handlers:
            node.handlers.insert(0, ast.ExceptHandler(ast.Name("__stop__", ast.Load()), None, [ast.Raise()]))
        return node

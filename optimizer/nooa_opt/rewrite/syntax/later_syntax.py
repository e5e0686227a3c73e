"""Respells the syntax of Python 3.12 so that 3.11's `ast` can read it. The result is only read, and never run."""

import ast
from collections.abc import Iterator
from typing import Any

import libcst as cst

_PLAIN = cst.Module([])


def respelt(source: str) -> str:
    """The same names on the same lines. A file that no Python can parse comes back as it is."""
    try:
        return cst.parse_module(source).visit(_Respeller()).code
    except (cst.ParserSyntaxError, cst.CSTValidationError):
        return source


class _Respeller(cst.CSTTransformer):
    def leave_TypeAlias(self, original_node: cst.TypeAlias, updated_node: cst.TypeAlias) -> cst.Assign:
        return cst.Assign([cst.AssignTarget(updated_node.name)], updated_node.value)

    def leave_ClassDef(self, original_node: cst.ClassDef, updated_node: cst.ClassDef) -> Any:
        return _without_type_parameters(updated_node)

    def leave_FunctionDef(self, original_node: cst.FunctionDef, updated_node: cst.FunctionDef) -> Any:
        return _without_type_parameters(updated_node)

    def visit_ConcatenatedString(self, node: cst.ConcatenatedString) -> bool:
        return False

    def leave_ConcatenatedString(
        self, original_node: cst.ConcatenatedString, updated_node: cst.ConcatenatedString
    ) -> cst.BaseExpression:
        return _readable(updated_node)

    def visit_FormattedString(self, node: cst.FormattedString) -> bool:
        return False

    def leave_FormattedString(self, original_node: cst.FormattedString, updated_node: cst.FormattedString) -> Any:
        return _readable(updated_node)


def _readable(text: cst.BaseExpression) -> cst.BaseExpression:
    """An f-string that nests its own quotes, or breaks a line in its braces, becomes a call with the same parts."""
    code = _PLAIN.code_for_node(text)
    try:
        ast.parse(f"({code})")
    except SyntaxError:
        call = f"str({', '.join(_pieces(text))}"
        padding = "\n" * (code.count("\n") - call.count("\n"))
        return cst.parse_expression(f"{call}{padding})")
    return text


def _pieces(node: cst.CSTNode) -> Iterator[str]:
    match node:
        case cst.ConcatenatedString(left=left, right=right):
            yield from (*_pieces(left), *_pieces(right))
        case cst.FormattedString(parts=parts):
            yield from (piece for part in parts for piece in _pieces(part))
        case cst.FormattedStringText(value=value) | cst.SimpleString(raw_value=value):
            yield repr(value)
        case cst.FormattedStringExpression():
            yield f"({_PLAIN.code_for_node(node.expression.visit(_Respeller()))}, {node.conversion!r})"  # type: ignore[arg-type]
            yield from (piece for part in node.format_spec or () for piece in _pieces(part))


def _without_type_parameters(node: cst.ClassDef | cst.FunctionDef) -> cst.CSTNode:
    if not node.type_parameters:
        return node
    continued = cst.SimpleWhitespace("\\\n" * _PLAIN.code_for_node(node.type_parameters).count("\n"))
    return node.with_changes(type_parameters=None, whitespace_after_name=continued)

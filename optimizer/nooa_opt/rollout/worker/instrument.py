"""Compiles the user's code so that its functions count their calls, and its marked tools are wrapped.

It is done in the syntax tree, so that no alias or registry can hold the bare function. Lines and source stay the same.
"""

import ast
from collections.abc import Collection, Iterator
from types import CodeType

Function = ast.FunctionDef | ast.AsyncFunctionDef
COUNT, MARK = "__nooa_count__", "__nooa_mark__"  # built-in names in a worker
_NO_TOOLS = ("property", "setter", "validator", "serializer", "computed_field")


def definitions(holder: ast.AST, prefix: str = "") -> Iterator[tuple[str, ast.stmt]]:
    """The functions, classes, methods and variables of a module, by dotted name."""
    for node in ast.iter_child_nodes(holder):
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                yield prefix + node.name, node
            case ast.ClassDef():
                yield prefix + node.name, node
                yield from definitions(node, f"{prefix}{node.name}.")
            case ast.Assign([ast.Name(name), *_]) | ast.AnnAssign(ast.Name(name)):
                yield prefix + name, node
            case ast.stmt() | ast.ExceptHandler():
                yield from definitions(node, prefix)


def compiled(text: str, file: str, marked: Collection[str]) -> CodeType:
    """`marked` holds tools as `file:name`."""
    tree = ast.parse(text, file)
    for name, node in definitions(tree):
        if not isinstance(node, Function):
            continue
        if f"{file}:{name}" in marked:
            node.decorator_list.append(_call(MARK, f"{file}:{name}", node))
        elif _is_tool(node):
            first = int(ast.get_docstring(node, clean=False) is not None)
            node.body.insert(first, ast.copy_location(ast.Expr(_call(COUNT, name, node)), node))
    return compile(tree, file, "exec", dont_inherit=True)


def _is_tool(function: Function) -> bool:
    """A method that a model runs shows in the trace by its requests."""
    last = function.body[-1]
    is_empty = isinstance(last, ast.Expr) and isinstance(last.value, ast.Constant)
    decorators = (ast.unparse(node).partition("(")[0] for node in function.decorator_list)
    return not (function.name.startswith("_") or is_empty or any(name.endswith(_NO_TOOLS) for name in decorators))


def _call(function: str, argument: str, where: ast.stmt) -> ast.expr:
    call = ast.Call(ast.Name(function, ast.Load()), [ast.Constant(argument)], [])
    for node in (call, call.func, *call.args):
        node.lineno = node.end_lineno = where.lineno
        node.col_offset = node.end_col_offset = 0
    return call

"""Reads, without running it, which files, variables, connections and programs a file's code asks for."""

import ast
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from nooa_opt.broker.declared import module_constants, variable_read
from nooa_opt.rewrite.syntax import outline as read

_CALLS_FOR = {
    "--allow-net": re.compile(
        r"(httpx|requests)\.(get|post|put|patch|delete|head|request|stream|Client|AsyncClient|Session)"
        r"|aiohttp\.(ClientSession|request)|urllib\.request\.url(open|retrieve)|http\.client\.HTTPS?Connection"
        r"|socket\.(socket|create_connection)|asyncio\.open_connection|smtplib\.SMTP\w*"
    ),
    "--allow-exec": re.compile(
        r"subprocess\.(run|call|check_\w+|Popen|get\w*output)|os\.(system|popen)|asyncio\.create_subprocess_\w+"
        r"|nooa\.tools\.(\w+\.)?(ShellTools|BashTool)"
    ),
}
_READS_ITS_ARGUMENT = re.compile(r"open|listdir|scandir|walk|exists|isfile|isdir|connect|load|loadtxt|read_\w+")
_READS_ITS_OWNER = re.compile(r"open|read_text|read_bytes|iterdir|exists|is_file|is_dir")
_SAME_PATH = ("resolve", "absolute", "expanduser")


def mentioned(file: str, text: str) -> Iterator[tuple[str, str]]:
    """Kinds and names, as a worker reports its misses."""
    if read.syntax_error(text):
        return
    tree = read.parse(text)
    constants = {"__file__": ast.Constant(file), **module_constants(tree)}
    imported = dict(pair for node in ast.walk(tree) for pair in _imported_names(node))
    statements = [x for x in tree.body if not (isinstance(x, ast.If) and "__name__" in read.names_in(x.test))]
    for node in (node for statement in statements for node in ast.walk(statement)):
        if variable := variable_read(node):
            yield "variable", variable
        elif isinstance(node, ast.Call):
            first, dot, rest = ast.unparse(node.func).partition(".")
            callee = imported.get(first, "") + dot + rest
            yield from (("option", option) for option, calls in _CALLS_FOR.items() if calls.fullmatch(callee))
            yield from _reads(node, constants)


def _imported_names(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, and what it stands for."""
    if isinstance(node, read.Import):
        for alias in node.names:
            name = read.bound_by(alias)
            if isinstance(node, ast.ImportFrom):
                yield name, f"{node.module}.{alias.name}"
            else:
                yield name, alias.name if alias.asname else name


def _reads(call: ast.Call, constants: Mapping[str, ast.expr]) -> Iterator[tuple[str, str]]:
    name = read.called(call)
    owner = _path(call.func.value, constants) if isinstance(call.func, ast.Attribute) else None
    argument = _path(call.args[0], constants) if call.args else None
    modes = [*call.args[0 if owner else 1 :][:1], *(x.value for x in call.keywords if x.arg == "mode")]
    if name == "open" and any(isinstance(mode, ast.Constant) and "r" not in str(mode.value) for mode in modes):
        return
    if name in ("glob", "iglob", "rglob") and argument:
        yield "pattern", os.path.normpath(Path(owner or "", "**" if name == "rglob" else "", argument))
    elif owner and _READS_ITS_OWNER.fullmatch(name):
        yield "path", owner
    elif argument and _READS_ITS_ARGUMENT.fullmatch(name):
        yield "path", argument


def _path(node: ast.expr, constants: Mapping[str, ast.expr]) -> str | None:
    """The path that an expression spells out, or None if only running it would tell."""

    def joined(*parts: ast.expr, by: str = "/") -> str | None:
        texts = [_path(part, constants) for part in parts]
        return by.join(filter(None, texts)) if all(texts) else None

    match node:
        case ast.Constant(str(text)):
            return text
        case ast.Name(name) if name in constants:
            return _path(constants[name], {key: value for key, value in constants.items() if key != name})
        case ast.BinOp(left, ast.Div() | ast.Add() as operator, right):
            return joined(left, right, by="/" if isinstance(operator, ast.Div) else "")
        case ast.Attribute(path, "parent"):
            return joined(path, ast.Constant(".."))
        case ast.Call(_, [path]) if read.called(node) == "dirname":
            return joined(path, ast.Constant(".."))
        case ast.Call(ast.Attribute(path, "with_name"), [name_given]):
            return joined(path, ast.Constant(".."), name_given)
        case ast.Call(ast.Attribute(path, method), []) if method in _SAME_PATH:
            return joined(path)
        case ast.Call(_, [_, *_] as parts) if read.called(node) in ("Path", "join", "abspath", "realpath", "str"):
            return joined(*parts)
    return None

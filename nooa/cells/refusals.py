"""Refuses cells that would hang, exit or go astray, and tells the model what to do instead."""

import ast
import inspect
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from nooa.config import RestrictionsConfig
from nooa.errors import RestrictedCodeError

_BUILTINS = {"eval", "exec", "compile", "__import__", "input", "breakpoint", "globals", "locals", "vars"}
_EXITS = {"exit", "quit", "sys.exit", "os._exit", "os.abort", "os.kill"}
_DUNDERS = {
    f"__{name}__"
    for name in ("class", "base", "bases", "mro", "subclasses", "globals", "builtins", "code", "closure", "dict")
} | {"__getattribute__", "__import__", "__loader__", "__spec__"}
_LOOP_RUNNERS = {"run_until_complete", "run_forever"}
_NEED_A_VALUE = {"print", "pprint", "return_result", "len", "str", "int", "list"}
_Scope = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def refuse(tree: ast.Module, namespace: Mapping[str, Any], restrictions: RestrictionsConfig, running: str) -> None:
    """Raises RestrictedCodeError. `running` is the name of the method that the cell implements."""
    problems = dict.fromkeys(_Inspection(tree, namespace, restrictions, running).problems())
    if problems:
        raise RestrictedCodeError("\n".join(["The cell was not run.", *problems]))


class _Inspection:
    def __init__(self, tree: ast.Module, namespace: Mapping[str, Any], rules: RestrictionsConfig, running: str) -> None:
        self.namespace, self.rules, self.running = namespace, rules, running
        self.nodes = list(ast.walk(tree))
        self.parents = {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}
        self.imported = {name: path for node in self.nodes for name, path, _ in _imports(node)}
        self.functions = {n.name for n in self.nodes if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)}
        stored = {n.id for n in self.nodes if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Load)}
        self.bound = stored | self.functions | {node.arg for node in self.nodes if isinstance(node, ast.arg)}
        self.blocked_calls = {f"{module}.{name}" for module, names in rules.blocked_calls.items() for name in names}

    def problems(self) -> Iterator[str]:
        for node in self.nodes:
            if problem := self._import(node) or self._use(node) or self._statement(node) or self._method_call(node):
                yield f"Line {getattr(node, 'lineno', 1)}: {problem}"

    def _import(self, node: ast.AST) -> str | None:
        for name, _, module in _imports(node):
            if name == "*":
                return "`import *` is not allowed. Import the names that you need."
            if blocked := _within(module, self.rules.blocked_modules | self.rules.restricted_imports):
                return f"the module {blocked} is not available."
        return None

    def _use(self, node: ast.AST) -> str | None:
        match node:
            case (
                ast.Attribute(attr=name)
                | ast.Name(name)
                | ast.Call(ast.Name("getattr"), [_, ast.Constant(str(name)), *_])
            ) if name in _DUNDERS:
                return f"{name} is not allowed. Use type(x) or doc(x)."
            case ast.Attribute(attr=name) if name in _LOOP_RUNNERS:
                return "an event loop is already running. Use `await`."
            case ast.Name(ctx=ast.Load()) | ast.Attribute(ctx=ast.Load()):
                path = self._path(node).removeprefix("builtins.")
                if path in _BUILTINS:
                    return f"{path} is not allowed. Write the code out; variables() lists what is defined."
                if path in _EXITS:
                    return f"{path} is not allowed. Finish with return_result(value)."
                if path in self.blocked_calls:
                    return f"{path} is not allowed. Nothing may block: use `await`, as in `await asyncio.sleep(1)`."
                if blocked := _within(path, self.rules.blocked_modules):
                    return f"the module {blocked} is not available."
        return None

    def _statement(self, node: ast.AST) -> str | None:
        match node:
            case ast.Raise(ast.Name(name) | ast.Call(ast.Name(name))) if name in ("SystemExit", "KeyboardInterrupt"):
                return f"raising {name} is not allowed. Finish with return_result(value)."
            case ast.While(ast.Constant(forever)) if forever and not self._can_end(node):
                return "this loop has no break, return or raise, so it never ends."
            case ast.Assign([ast.Attribute(ast.Name("self") | ast.Call(ast.Name("type")))], value) if (
                isinstance(value, ast.Lambda) or getattr(value, "id", None) in self.functions
            ):
                return "functions cannot be attached to the agent. Call the function directly."
        return None

    def _method_call(self, node: ast.AST) -> str | None:
        match node:
            case ast.Call(ast.Attribute(ast.Name("self"), name)) if not self._has_own_self(node):
                if name == self.running:
                    return f"self.{name} is the method that you are running. Do its work here."
                method = inspect.getattr_static(self.namespace.get("self"), name, None)
                if inspect.iscoroutinefunction(method) and self._is_never_awaited(node):
                    return f"self.{name} is async. Write `await self.{name}(...)`."
        return None

    def _path(self, node: ast.AST) -> str:
        """The dotted name that an expression refers to, through any alias; empty for the cell's own values."""
        if isinstance(node, ast.Attribute):
            return f"{base}.{node.attr}" if (base := self._path(node.value)) else ""
        if not isinstance(node, ast.Name) or node.id in self.bound:
            return ""
        if node.id in self.imported or node.id not in self.namespace:
            return self.imported.get(node.id, node.id if node.id in _BUILTINS | _EXITS else "")
        value = self.namespace[node.id]
        if inspect.ismodule(value):
            return value.__name__
        known = (path.rpartition(".") for path in self.blocked_calls | _EXITS if inspect.isroutine(value))
        return next(("".join(path) for path in known if getattr(sys.modules.get(path[0]), path[2], None) is value), "")

    def _ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def _can_end(self, loop: ast.While) -> bool:
        for node in ast.walk(loop):
            if isinstance(node, ast.Return | ast.Raise | ast.Yield | ast.YieldFrom):
                return True
            if isinstance(node, ast.Name) and node.id in ("return_result", "next"):
                return True
            if isinstance(node, ast.Break):
                loops = (each for each in self._ancestors(node) if isinstance(each, ast.While | ast.For | ast.AsyncFor))
                if next(loops) is loop:
                    return True
        return isinstance(self.parents[loop], ast.Try)  # it is meant to end by an exception

    def _has_own_self(self, node: ast.AST) -> bool:
        return any(isinstance(each, ast.ClassDef) for each in self._ancestors(node))

    def _is_never_awaited(self, call: ast.AST) -> bool:
        match self.parents[call]:
            case ast.Call(ast.Name(name)) if name in _NEED_A_VALUE:
                return True
            case ast.Await() | ast.Call():
                return False
            case ast.Expr() | ast.Attribute() | ast.Subscript() | ast.BinOp() | ast.Compare() | ast.FormattedValue():
                return True
        deferred = any(isinstance(each, _Scope) for each in self._ancestors(call))
        return not deferred and not any(isinstance(node, ast.Await) for node in self.nodes)


def _imports(node: ast.AST) -> Iterator[tuple[str, str, str]]:
    """For each name that a statement imports: the name, what it refers to, and what is loaded for it."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            top = alias.name.partition(".")[0]
            yield alias.asname or top, alias.name if alias.asname else top, alias.name
    elif isinstance(node, ast.ImportFrom):
        for alias in node.names:
            yield alias.asname or alias.name, f"{node.module}.{alias.name}", f"{node.module}.{alias.name}"


def _within(path: str, modules: frozenset[str]) -> str | None:
    return min((module for module in modules if f"{path}.".startswith(f"{module}.")), default=None) if path else None

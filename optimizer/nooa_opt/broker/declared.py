"""Reads where the user's own agent file sends its model calls, without running it.

A worker has no keys and cannot be trusted with endpoints, so both come from here.
"""

import ast
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from nooa_opt.errors import BadInput
from nooa_opt.rewrite.syntax.clients import ROUTE_KEYWORDS
from nooa_opt.rewrite.syntax.outline import parse
from nooa_opt.rewrite.trees.local_modules import follow_imports

_MAKERS = ("get_llm_client", "CompletionClient", "register_alias")
_GETTERS = ("os.getenv", "getenv", "os.environ.get", "environ.get")


@dataclass(frozen=True)
class Declared:
    """One place that makes a client."""

    maker: str
    names: list[ast.expr]  # the model's, with an alias before it if one is being registered
    keywords: list[ast.keyword]
    file: str
    constants: Mapping[str, ast.expr]
    in_class: bool

    def model(self, environment: Mapping[str, str] = os.environ) -> str | None:
        return _text(self.names[-1], self.constants, environment) if self.names else None

    def variables(self) -> set[str]:
        """The environment variables without which its endpoint and key cannot even be looked up."""
        return set(filter(None, map(_required_variable, self._nodes([]))))

    def settings(self) -> set[str]:
        """The environment variables that its model, endpoint and key are read from, even if they have a default."""
        return set(filter(None, map(variable_read, self._nodes(self.names))))

    def _nodes(self, also: list[ast.expr]) -> list[ast.AST]:
        parts = [*also, *(keyword.value for keyword in self.keywords if keyword.arg in ROUTE_KEYWORDS)]
        nodes = [node for part in parts for node in ast.walk(part)]
        for node in nodes:
            if isinstance(node, ast.Name) and (value := self.constants.get(node.id)) and value not in nodes:
                nodes += ast.walk(value)
        return nodes

    def route(self) -> dict[str, str]:
        """Its endpoint and key. One that cannot be worked out is an error, or calls would go somewhere else."""
        route = {}
        for keyword in self.keywords:
            name = "api_base" if keyword.arg == "base_url" else keyword.arg
            if name not in (*ROUTE_KEYWORDS, None) or ast.unparse(keyword.value) == "None":
                continue
            value = _text(keyword.value, self.constants, os.environ)
            if not (name and value):
                written = self.constants.get(ast.unparse(keyword.value), keyword.value)
                raise BadInput(
                    f"{self.file}, line {keyword.lineno}: cannot tell the client's {name or 'endpoint'} from "
                    f"`{ast.unparse(written)}`. If that reads an environment variable, set it. "
                    "Otherwise give --model, with --api-base if it needs one."
                )
            route[name] = value
        return route


def declared_clients(agent: Path, factory: str | None) -> list[Declared]:
    """Those in the agent file, and then those in the local modules that it imports."""
    sources = follow_imports(agent.resolve(), set(), factory).sources
    return _through_aliases([client for file, text in sources.items() for client in _clients_in(file, text)])


def _clients_in(file: str, text: str) -> Iterator[Declared]:
    if not any(maker in text for maker in _MAKERS):
        return
    try:
        tree = parse(text)
    except SyntaxError:  # reported when the agent is loaded, if it matters
        return
    constants = module_constants(tree)
    for statement in tree.body:
        for call in (node for node in ast.walk(statement) if isinstance(node, ast.Call)):
            if (maker := ast.unparse(call.func).rpartition(".")[2]) in _MAKERS:
                names = [*call.args, *(x.value for x in call.keywords if x.arg in ("alias", "name", "model"))]
                yield Declared(maker, names, call.keywords, file, constants, isinstance(statement, ast.ClassDef))


def _through_aliases(found: list[Declared]) -> list[Declared]:
    """A client made from an alias has the alias's model and settings, and then its own."""
    aliases = {_text(x.names[0], x.constants, {}): x for x in found if x.maker == "register_alias" and x.names}
    clients = []
    for client in (x for x in found if x.maker != "register_alias"):
        if alias := aliases.get(client.model({})):
            keywords, constants = alias.keywords + client.keywords, {**client.constants, **alias.constants}
            client = replace(client, names=alias.names, keywords=keywords, constants=constants)
        clients.append(client)
    return clients


def module_constants(tree: ast.Module) -> dict[str, ast.expr]:
    """The module's names that are assigned once, and so have one meaning."""
    stores = Counter(x.id for x in ast.walk(tree) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store))
    constants = {}
    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                if stores[name] == 1:
                    constants[name] = value
    return constants


def variable_read(node: ast.AST) -> str | None:
    """NAME, if this is `os.environ["NAME"]`, `os.getenv("NAME")` or the like."""
    match node:
        case ast.Call(getter, [ast.Constant(str(name)), *_]) if ast.unparse(getter) in _GETTERS:
            return name
    return _required_variable(node)


def _required_variable(node: ast.AST) -> str | None:
    """NAME, if this is `os.environ["NAME"]`."""
    match node:
        case ast.Subscript(owner, ast.Constant(str(name))) if ast.unparse(owner) in ("os.environ", "environ"):
            return name
    return None


def _text(node: ast.expr, constants: Mapping[str, ast.expr], environment: Mapping[str, str]) -> str | None:
    """The value of a literal, a constant or an environment variable. It is "" if unset, and None if unknown."""

    def text(part: ast.expr) -> str | None:
        return _text(part, constants, environment)

    match node:
        case ast.Constant(str(value)):
            return value
        case ast.Name(name) if name in constants:
            return _text(constants[name], {key: constants[key] for key in constants if key != name}, environment)
        case ast.Subscript() if variable := _required_variable(node):
            return environment.get(variable, "")
        case ast.Call(getter, [ast.Constant(str(name)), *default], []) if ast.unparse(getter) in _GETTERS:
            return environment.get(name) or next(map(text, default), "")
        case ast.BoolOp(ast.Or(), choices):
            return next((value for value in map(text, choices) if value != ""), "")
        case ast.FormattedValue(value, -1, None):
            return text(value)
        case ast.JoinedStr(parts):
            texts = list(map(text, parts))
            return "".join(filter(None, texts)) if all(texts) else None
    return None

"""Follows a class's members through its bases, as far as the file shows them."""

import ast
from collections.abc import Iterator

from nooa_opt.rewrite.syntax.outline import Function, called, is_model_driven, name_of, parse

_FROM_AGENT = {"runtime", "context", "events", "event_manager", "context_manager", "event_query", "render_config"}
_FROM_AGENT |= {"llm", "set_llm", "agent_id", "context_stats"}


def classes(source: str) -> dict[str, ast.ClassDef]:
    return {node.name: node for node in parse(source).body if isinstance(node, ast.ClassDef)}


def agents(source: str) -> list[str]:
    """The classes that have a method which the model implements."""
    return [name for name, node in classes(source).items() if any(map(is_model_driven, node.body))]


def lineage(source: str, name: str) -> list[ast.ClassDef]:
    """The class, and then its bases in this file."""
    known, found, wanted = classes(source), [], [name]
    while wanted:
        if node := known.pop(wanted.pop(0), None):
            found.append(node)
            wanted += map(called, node.bases)
    return found


def find_method(source: str, owner: str, method: str) -> Function | None:
    members = (member for node in lineage(source, owner) for member in reversed(node.body))
    return next((member for member in members if isinstance(member, Function) and member.name == method), None)


def missing_members(source: str) -> list[str]:
    """Each `self.name` that an agent reads but nothing defines, as `Class.name`.

    A class with a base from another file may inherit anything, so it is passed over.
    """
    known = classes(source)
    missing = []
    defined = _FROM_AGENT | {name_of(member) for node in known.values() for member in node.body}
    defined |= {x.attr for x in ast.walk(parse(source)) if isinstance(x, ast.Attribute) and type(x.ctx) is ast.Store}
    for name, node in known.items():
        if {called(base) for part in lineage(source, name) for base in part.bases} - set(known) == {"Agent"}:
            missing += [f"{name}.{used}" for used in _uses(node) if used not in defined]
    return missing


def _uses(node: ast.ClassDef) -> Iterator[str]:
    for part in ast.walk(node):
        match part:
            case ast.Attribute(value=ast.Name(id="self")) if not part.attr.startswith("__"):
                yield part.attr

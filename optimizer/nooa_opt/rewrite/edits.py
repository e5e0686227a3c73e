"""Merges changed definitions into a file by qualified name. Everything else keeps its bytes."""

import re
from collections.abc import Sequence
from typing import Any

import libcst as cst

_FENCED = re.compile(r"^(`{3,})(?:python|py)?\n(.*?)^\1$", re.S | re.M)


class EditError(ValueError):
    """A reply holds no edit that can be applied. The message goes back to the reflector."""


def apply_reply(source: str, reply: str) -> tuple[str, str]:
    """The file after the edit in a reflector's reply, and the reason that the reply gives."""
    blocks = _FENCED.findall(reply)
    if not blocks:
        raise EditError("The reply holds no complete fenced block of Python.")
    try:
        edit = cst.parse_module(blocks[-1][1])
    except cst.ParserSyntaxError as error:
        raise EditError(f"The code does not parse: {error}") from error
    module = cst.parse_module(source)
    return module.with_changes(body=_merge(module.body, edit.body)).code, _FENCED.sub("", reply).strip()


def _name(node: Any) -> str:
    return node.name.value if isinstance(node, cst.FunctionDef | cst.ClassDef) else cst.Module([node]).code.strip()


def _merge(old: Sequence[Any], new: Sequence[Any]) -> list[Any]:
    merged = {_name(node): node for node in old}
    for node in new:
        before = merged.get(_name(node))
        if isinstance(before, cst.ClassDef):
            node = node.with_deep_changes(node.body, body=_merge(before.body.body, node.body.body))
        merged[_name(node)] = node
    return list(merged.values())

"""A module or class body as named libcst statements, which can be swapped without touching their neighbours' bytes."""

import ast
import re
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

import libcst as cst

from nooa_opt.rewrite.syntax import outline as read

_PLAIN = cst.Module([])
_parse_module = lru_cache(maxsize=4)(cst.parse_module)  # It is slow, and each operator parses the same parent.
_LINE_END = re.compile(r"(\r\n|\r|\n)")


@dataclass(frozen=True)
class Part:
    """One statement, as libcst keeps it and as `ast` understands it."""

    node: Any
    trees: tuple[ast.stmt, ...]
    inner: "Block | None" = None  # its body, once that holds statements from more than one file

    @property
    def tree(self) -> ast.stmt:
        return self.trees[0]

    @property
    def code(self) -> str:
        return code_for(self.node)

    @property
    def meaning(self) -> str:
        return read.dump(*self.trees)

    @property
    def is_open_class(self) -> bool:
        """Whether it is a class whose members have lines of their own."""
        return isinstance(self.node, cst.ClassDef) and isinstance(self.node.body, cst.IndentedBlock)

    def block(self) -> "Block":
        """The statements of a compound statement's first suite."""
        if self.inner is not None:
            return dict(self.inner)
        suite = self.node.body
        lines = suite.body if isinstance(suite, cst.IndentedBlock) else [cst.SimpleStatementLine(suite.body)]
        return _block(lines, getattr(self.tree, "body", ()))

    def with_block(self, block: "Block") -> "Part":
        suite = self.node.body if isinstance(self.node.body, cst.IndentedBlock) else cst.IndentedBlock([])
        node = self.node.with_changes(body=suite.with_changes(body=[part.node for part in block.values()]))
        tree: Any = copy(self.tree)
        tree.body = [inner for part in block.values() for inner in part.trees]
        return Part(node, (tree,), dict(block))

    def with_decorators_of(self, other: "Part") -> "Part":
        tree: Any = copy(self.tree)
        tree.decorator_list = getattr(other.tree, "decorator_list", [])
        return replace(self, node=self.node.with_changes(decorators=other.node.decorators), trees=(tree,))

    def changed(self, **fields: Any) -> "Part":
        return replace(self, node=self.node.with_changes(**fields))


Block = dict[str, Part]


class File:
    """A parsed file that writes itself back with its own line ends, indentation and byte-order mark."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.module = _parse_module(source.removeprefix(read.BOM))
        self.block = _block(self.module.body, read.parse(source).body)

    def adopt(self, source: str) -> "File":
        """Another file, parsed so that its statements can move into this one."""
        return File(_LINE_END.sub(self.module.default_newline, source))

    def write(self, block: Block, **fields: Any) -> str:
        module = self.module.with_changes(body=[part.node for part in block.values()], **fields)
        return with_line_ends_of(self.source, (read.BOM if self.source.startswith(read.BOM) else "") + module.code)


def with_line_ends_of(old: str, new: str) -> str:
    """`new`, where a line that stays keeps its end, and any other ends as the line whose place it takes."""
    (was, ends), (now, _) = ((pieces[::2], pieces[1::2]) for pieces in map(_LINE_END.split, (old, new)))
    if len(set(ends)) < 2:
        return (ends or ["\n"])[0].join(now)
    chosen = []
    for _, start, stop, low, high in SequenceMatcher(None, was, now).get_opcodes():
        chosen += [ends[max(0, min(start + step, stop - 1, len(ends) - 1))] for step in range(high - low)]
    return "".join(line + end for line, end in zip(now[:-1], chosen, strict=False)) + now[-1]


def _block(nodes: Sequence[Any], trees: Sequence[ast.stmt]) -> Block:
    return {name: Part(node, group) for node, (name, group) in zip(nodes, read.named(trees).items(), strict=True)}


def code_for(node: cst.CSTNode) -> str:
    return _PLAIN.code_for_node(node)


def statement(code: str) -> Part:
    (part,) = File(code + "\n").block.values()
    return part


def inserted(block: Block, place: int, name: str, part: Part) -> Block:
    items = list(block.items())
    return dict([*items[:place], (name, part), *items[place:]])


def spaced(part: Part, blank_lines: int) -> Part:
    """The statement with this many blank lines above it and its comments."""
    kept = list(part.node.leading_lines)
    while kept and not kept[0].comment:
        del kept[0]
    return part.changed(leading_lines=[*[cst.EmptyLine(indent=False)] * blank_lines, *kept])

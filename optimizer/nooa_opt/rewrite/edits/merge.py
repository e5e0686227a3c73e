"""Merges two rewrites of one file, three-way and by symbol."""

import ast
from collections.abc import Sequence
from typing import Any

import libcst as cst

from nooa_opt.rewrite.edits.blocks import Block, File, Part, code_for, inserted, spaced
from nooa_opt.rewrite.edits.imports import aliases, undefined_names, with_aliases, with_missing_imports
from nooa_opt.rewrite.edits.prose import blended
from nooa_opt.rewrite.syntax import outline as read
from nooa_opt.rewrite.syntax.members import missing_members

_OURS, _THEIRS = 1, 2  # their places after the base


class MergeConflict(ValueError):
    """Both sides changed these symbols in different ways, or one removed what the other now uses."""

    def __init__(self, symbols: Sequence[str]) -> None:
        self.symbols = tuple(dict.fromkeys(symbols))
        super().__init__(f"Both sides changed {', '.join(self.symbols)}.")


def merge(base: str, ours: str, theirs: str, *, blend: bool = False) -> str:
    """`ours` with the changes that `theirs` made to `base`. It keeps our line ends and our order of definitions.

    With `blend`, a function's decorators, docstring and code merge apart, and a docstring line by line. That makes
    text which neither side wrote, so it suits a candidate that will be scored, but not a user's own file.
    """
    if base in (ours, theirs) or ours == theirs:
        return theirs if ours == base else ours
    file = File(ours)
    old, other = file.adopt(base), file.adopt(theirs)
    merger = _Merger(file.module, blend)
    block = merger.block(old.block, file.block, other.block, "")
    margins = {
        side: merger.comments([old.module, file.module, other.module], side, f"the file's {side} comments")
        for side in ("header", "footer")
    }
    if merger.conflicts:
        raise MergeConflict(merger.conflicts)
    merged = file.write(block, **margins)
    if _dangling(merged):
        excused = _dangling(ours) | _dangling(theirs)
        merged = with_missing_imports(merged, but=excused)
        if lost := _dangling(merged) - excused:
            raise MergeConflict(sorted(lost))
    return merged


def _dangling(source: str) -> set[str]:
    return {*undefined_names(source), *missing_members(source)}


class _Merger:
    def __init__(self, module: cst.Module, blend: bool) -> None:
        self.module, self.blend = module, blend
        self.conflicts: list[str] = []

    def block(self, base: Block, ours: Block, theirs: Block, prefix: str) -> Block:
        merged: Block = {}
        for name in ours:
            if part := self.part(base.get(name), ours[name], theirs.get(name), prefix + name):
                merged[name] = part
        place = 0
        for name in theirs:
            if name not in ours and (part := self.part(base.get(name), None, theirs[name], prefix + name)):
                merged = inserted(merged, _after_preamble(merged, place, name, part), name, part)
            if name in merged:
                place = list(merged).index(name) + 1
        return merged

    def part(self, base: Part | None, ours: Part | None, theirs: Part | None, name: str) -> Part | None:
        if _content(theirs) in (_content(base), _content(ours)):
            return ours
        if base and ours and theirs and all(part.is_open_class for part in (base, ours, theirs)):
            return self.members(base, ours, theirs, name)
        if _content(ours) == _content(base):
            return theirs
        if ours and theirs and isinstance(ours.tree, ast.ImportFrom) and "*" not in aliases(ours) + aliases(theirs):
            dropped = set(aliases(base) if base else ()) - (set(aliases(ours)) & set(aliases(theirs)))
            names = [alias for alias in dict.fromkeys(aliases(ours) + aliases(theirs)) if alias not in dropped]
            return with_aliases(ours, names) if names else None
        if self.blend and base and ours and theirs and (part := self.within(base, ours, theirs, name)):
            return part
        self.conflicts.append(name.removesuffix(f".{read.DOCSTRING}"))
        return ours

    def within(self, base: Part, ours: Part, theirs: Part, name: str) -> Part | None:
        sides = base, ours, theirs
        if all(read.is_docstring(part.tree) for part in sides):
            indent = self.module.default_indent * name.count(".")
            return blended(base, ours, theirs, indent, self.module.default_newline)
        if not all(isinstance(part.tree, read.Function) for part in sides):
            return None
        # Where one side has moved the prompt to another method, the other's edit of it would reach no model.
        if len({read.is_model_driven(part.tree) for part in sides if isinstance(part.tree, read.Function)}) > 1:
            return None
        docstrings = [part.block().get(read.DOCSTRING) for part in sides]
        docstring = self.part(docstrings[0], docstrings[1], docstrings[2], f"{name}.{read.DOCSTRING}")
        decorated = sides[self.side([read.dump(*getattr(part.tree, "decorator_list", ())) for part in sides], name)]
        coded = sides[self.side([_signature_and_code(part.tree) for part in sides], name)]
        code = {key: part for key, part in coded.block().items() if key != read.DOCSTRING}
        merged = coded.with_block(({read.DOCSTRING: docstring} if docstring else {}) | code)
        return merged.with_decorators_of(decorated)

    def members(self, base: Part, ours: Part, theirs: Part, name: str) -> Part:
        nodes = base.node, ours.node, theirs.node
        heads = [node.with_changes(body=node.body.with_changes(body=[], footer=[]), leading_lines=[]) for node in nodes]
        head = heads[self.side([code_for(head) for head in heads], name)]
        footer = self.comments([node.body for node in nodes], "footer", name)
        above = self.comments(nodes, "leading_lines", name)
        node = head.with_changes(leading_lines=above, body=head.body.with_changes(footer=footer))
        block = self.block(base.block(), self.in_field_order(base, ours, theirs, name), theirs.block(), f"{name}.")
        return Part(node, ours.trees).with_block(block)

    def in_field_order(self, base: Part, ours: Part, theirs: Part, name: str) -> Block:
        """Our members, with the fields in the order of the side that changed it."""
        fields = [read.fields_of(part.tree) for part in (base, ours, theirs)]
        shared = set.intersection(*map(set, fields))
        orders = [[field for field in side if field in shared] for side in fields]
        block = ours.block()
        if self.side([" ".join(order) for order in orders], name) == _OURS:
            return block
        taker = dict(zip(orders[_OURS], orders[_THEIRS], strict=True))
        moved = {place: spaced(block[field], _blank_lines(block[place])) for place, field in taker.items()}
        return {taker.get(place, place): moved.get(place, part) for place, part in block.items()}

    def comments(self, nodes: Sequence[Any], field: str, name: str) -> Any:
        """One side's run of comment lines."""
        texts = ["".join(map(code_for, getattr(node, field))).strip() for node in nodes]
        return getattr(nodes[self.side(texts, name)], field)

    def side(self, texts: Sequence[str], name: str) -> int:
        """Which of base, ours and theirs to take."""
        base, ours, theirs = texts
        if theirs in (base, ours):
            return _OURS
        if ours != base:
            self.conflicts.append(name)
        return _THEIRS


def _content(part: Part | None) -> tuple[str, list[str]] | None:
    """What counts as a change: code and comments, but not what a formatter does."""
    return (part.meaning, read.comments(part.code)) if part else None


def _blank_lines(part: Part) -> int:
    return sum(not line.comment for line in part.node.leading_lines)


def _signature_and_code(node: Any) -> str:
    return type(node).__name__ + read.dump(node.args, node.returns, *read.code_of(node))


def _after_preamble(block: Block, place: int, name: str, new: Part) -> int:
    """Nothing may go above a docstring or a `__future__` import, and only imports go among the imports."""
    if name == read.DOCSTRING:
        return 0
    for key, part in list(block.items())[place:]:
        among_imports = isinstance(part.tree, read.Import) and not isinstance(new.tree, read.Import)
        if key not in (read.DOCSTRING, "from __future__ import") and not among_imports:
            break
        place += 1
    return place

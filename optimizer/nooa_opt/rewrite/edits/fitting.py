"""Makes a model's statement at home in the user's file: its comments, its margins and its place."""

import ast
import re

import libcst as cst

from nooa_opt.rewrite.edits.blocks import Block, Part, inserted, spaced
from nooa_opt.rewrite.edits.placeholders import is_placeholder
from nooa_opt.rewrite.edits.prose import reindented
from nooa_opt.rewrite.syntax import outline as read


def gist(*nodes: ast.stmt) -> str:
    """Equal for code that differs only in layout, comments and the margins of its strings."""
    return re.sub(r"\\n(?: |\\t)+", r"\\n", read.dump(*nodes))


def fitted(old: Part | None, new: Part, depth: int, module: cst.Module) -> Part:
    """`new` at this depth, with the bytes of each statement that it shares with `old`, and old's comments."""
    if old and (old.node is new.node or gist(*old.trees) == gist(*new.trees)):
        return old
    if read.is_docstring(new.tree):
        new = reindented(new, module.default_indent * depth, module.default_newline)
    elif _has_own_body(new):
        before = _counterparts(old, new) if old and _has_own_body(old) else {}
        new = new.with_block({key: fitted(before.get(key), x, depth + 1, module) for key, x in new.block().items()})
    lines = [line for line in new.node.leading_lines if not (line.comment and is_placeholder(line.comment.value))]
    new = new.changed(leading_lines=lines)
    return _with_comments_of(old, new) if old else new


def _counterparts(old: Part, new: Part) -> Block:
    """For each statement in new's body, the old one of that name, or else the next that is of its kind and is gone."""
    before, after = old.block(), new.block()
    gone = [part for key, part in before.items() if key not in after]
    for key, part in after.items():
        if key not in before and (like := next((x for x in gone if type(x.tree) is type(part.tree)), None)):
            gone.remove(like)
            before[key] = like
    # Where the reply has a statement's comments itself, it has put them where they now belong.
    written = set(read.comments(new.code))
    return {key: x for key, x in before.items() if not (held := read.comments(x.code)) or not written.issuperset(held)}


def _has_own_body(part: Part) -> bool:
    return isinstance(getattr(part.node, "body", None), cst.IndentedBlock)


def _commented(part: Part) -> bool:
    return any(line.comment for line in part.node.leading_lines)


def _with_comments_of(old: Part, new: Part) -> Part:
    """`new` under the comments that stood above `old`, and with those at the end of its first line and its body."""
    if _commented(old) or not _commented(new):
        new = new.changed(leading_lines=old.node.leading_lines)
    if isinstance(old.node, cst.SimpleStatementLine) and isinstance(new.node, cst.SimpleStatementLine):
        ending = old.node.trailing_whitespace
        return new.changed(trailing_whitespace=ending) if ending.comment else new
    if _has_own_body(old) and _has_own_body(new):
        header = old.node.body.header if old.node.body.header.comment else new.node.body.header
        return new.changed(body=new.node.body.with_changes(header=header, footer=old.node.body.footer))
    return new


def placed(block: Block, name: str, new: Part, order: list[str], depth: int) -> Block:
    """The block with a new statement, beside the neighbours that it has in the reply's `order`."""
    names = list(block)
    anchors = {key for key, part in block.items() if key != read.DOCSTRING and not isinstance(part.tree, read.Import)}
    before = [key for key in order[: order.index(name)] if key in anchors]
    after = [key for key in order[order.index(name) + 1 :] if key in anchors]
    if name == read.DOCSTRING:
        place = 0
    elif before:
        place = names.index(before[-1]) + 1
    elif after:
        place = names.index(after[0])
    else:
        place = _usual_place(block, new, depth)
    block = inserted(block, place, name, new)
    parts = list(block.items())
    for index in range(place, min(place + 2, len(parts))):
        key, part = parts[index]
        block[key] = spaced(part, _gap(parts[index - 1][1], part, depth) if index else 0)
    return block


def _usual_place(block: Block, new: Part, depth: int) -> int:
    """A method goes last. Anything else goes before the class's methods, or before the file's first agent."""
    if depth and isinstance(new.tree, read.Function):
        return len(block)
    trees = [part.tree for part in block.values()]
    firsts = (isinstance(x, read.Function if depth else ast.ClassDef) and not read.is_record(x) for x in trees)
    return next((place for place, first in enumerate(firsts) if first), len(block))


def _gap(above: Part, below: Part, depth: int) -> int:
    if isinstance(above.tree, read.Definition) or isinstance(below.tree, read.Definition):
        return 1 if depth else 2
    return int(not isinstance(above.tree, read.Assignment))


def in_working_order(block: Block, before: Block) -> Block:
    """The module's statements, with any that the edit needs before its definition moved up."""
    ordered: Block = {}
    started = set()

    def add(name: str) -> None:
        if name not in started:
            started.add(name)
            known = _needed_at_once(before[name].tree) if name in before else set()
            for needed in sorted((_needed_at_once(block[name].tree) - known) & block.keys()):
                add(needed)
            ordered[name] = block[name]

    for name in block:
        add(name)
    return ordered


def _needed_at_once(node: ast.AST) -> set[str]:
    """The names that running this statement looks up. A function's body runs only later."""
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    children = ast.iter_child_nodes(node)
    if isinstance(node, read.Function | ast.Lambda):
        children = (x for x in children if isinstance(x, ast.arguments | ast.expr) and x is not node.body)
    return {name for child in children for name in _needed_at_once(child)}

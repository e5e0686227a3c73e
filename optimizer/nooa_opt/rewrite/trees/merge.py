"""Merges two rewrites of a tree, three-way and file by file."""

import re

from nooa_opt.rewrite.edits.blocks import with_line_ends_of
from nooa_opt.rewrite.edits.merge import MergeConflict, merge
from nooa_opt.rewrite.edits.prose import merge_lines
from nooa_opt.rewrite.syntax.markdown import sections
from nooa_opt.rewrite.trees.kinds import is_prose, is_python, language_of
from nooa_opt.tree import Tree, qualified


def merge_trees(base: Tree, ours: Tree, theirs: Tree, *, blend: bool = False) -> Tree:
    """`ours` with the changes that `theirs` made to `base`. See `merge` for `blend`."""
    merged, conflicts = {}, list[str]()
    for path, text in theirs.since(base).items():
        try:
            merged[path] = merge_file(path, base.get(path, ""), ours.get(path, ""), text, blend=blend)
        except MergeConflict as conflict:
            conflicts += conflict.symbols
    if conflicts:
        raise MergeConflict(conflicts)
    return ours | merged


def merge_file(path: str, base: str, ours: str, theirs: str, *, blend: bool = False) -> str:
    if base in (ours, theirs) or ours == theirs:
        return theirs if ours == base else ours
    try:
        if is_python(path, base, ours, theirs):
            return merge(base, ours, theirs, blend=blend)
        sides = [_parts(path, re.sub(r"\r\n?", "\n", text)) for text in (base, ours, theirs)]
        return with_line_ends_of(ours, _merge_parts(sides[0], sides[1], sides[2], blend and is_prose(path)))
    except MergeConflict as conflict:
        raise MergeConflict([qualified(path, symbol) for symbol in conflict.symbols]) from None


def _parts(path: str, text: str) -> dict[str, str]:
    return {name: x.text for name, x in sections(text).items()} if language_of(path) == "markdown" else {"": text}


def _merge_parts(base: dict[str, str], ours: dict[str, str], theirs: dict[str, str], blend: bool) -> str:
    order = _order(list(base), list(ours), list(theirs))
    texts, conflicts = [], []
    for name in order:
        was, mine, other = (side.get(name, "") for side in (base, ours, theirs))
        if other.rstrip() in (was.rstrip(), mine.rstrip()):
            texts.append(mine)
        elif mine.rstrip() == was.rstrip():
            texts.append(other)
        elif blend and was and mine and other and (lines := merge_lines(*map(_lines, (was, mine, other)))):
            texts.append("\n".join(lines) + mine[len(mine.rstrip()) :])
        else:
            conflicts.append(name)
    if conflicts:
        raise MergeConflict(conflicts)
    *inner, last = [text for text in texts if text] or [""]
    # A section that ended its file needs room before the heading that now follows it.
    endings = {text for side in (ours, theirs) for text in list(side.values())[-1:]}
    return "".join(x.rstrip() + "\n\n" if x in endings or not x.endswith("\n") else x for x in inner) + last


def _order(base: list[str], ours: list[str], theirs: list[str]) -> list[str]:
    """That of the side which moved sections, with the other side's own after their neighbours."""
    moved = [name for name in theirs if name in base] != [name for name in base if name in theirs]
    order, others = (list(theirs), ours) if moved else (list(ours), theirs)
    place = 0
    for name in others:
        if name not in order:
            order.insert(place, name)
        place = order.index(name) + 1
    return order


def _lines(text: str) -> list[str]:
    return text.rstrip().split("\n")
